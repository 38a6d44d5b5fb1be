package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"
)

// Save is what some maps had not yet saved at one moment.
type Save struct {
	parts   []frozen
	written atomic.Bool
}

// frozen is part of a map's log, as it was in one epoch.
type frozen struct {
	prefix    []byte
	stretches [][]byte
	epoch     uint32
}

// freeze ends the epoch, and returns the log from what is not on the disk yet, or all of it.
func (m *Map) freeze(all bool) frozen {
	m.noteSaved()
	f := frozen{prefix: slices.Clone(m.diskKey(nil)), epoch: m.epoch}
	m.epoch++
	for _, c := range m.log {
		c.frozen = len(c.data)
		if all {
			f.stretches = append(f.stretches, c.data)
		} else if c.saved < len(c.data) {
			f.stretches = append(f.stretches, c.data[c.saved:])
		}
	}
	return f
}

func (m *Map) noteSaved() {
	if m.lastSave == nil || !m.lastSave.written.Load() {
		return
	}
	m.lastSave = nil
	for _, c := range m.log {
		c.saved = c.saving
	}
}

func (s *Save) take(m *Map) {
	if m.noteSaved(); m.unsaved == 0 && m.lastSave == nil {
		return
	}
	s.parts = append(s.parts, m.freeze(false))
	m.lastSave, m.unsaved = s, 0
	for _, c := range m.log {
		c.saving = len(c.data)
	}
}

// Freeze begins a save of stores given in order of prefix. The caller holds the pool's turn until Write returns.
func Freeze(stores ...*Store) *Save {
	save := new(Save)
	for _, s := range stores {
		s.eachMap(save.take)
	}
	return save
}

// sortable is a record with the start of its key at hand, which settles most comparisons.
type sortable struct {
	start  uint64
	record record
}

// Write puts the save on the disk. It may run beside any use of the stores. If it fails, the next save makes up for it.
func (s *Save) Write(disk Disk) error {
	var records []sortable
	var key []byte
	err := disk.Save(func(w Writer) error {
		for _, part := range s.parts {
			records = part.dirty(records[:0])
			for _, r := range records {
				var err error
				if key = append(append(key[:0], part.prefix...), r.record.key()...); r.record.has(flagGone) {
					err = w.Delete(key)
				} else {
					err = w.Set(key, r.record.value())
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	s.parts = nil
	s.written.Store(err == nil)
	return err
}

// dirty appends, in order of key, the records that differ from the disk's.
func (f *frozen) dirty(records []sortable) []sortable {
	_ = eachRecord(f.stretches, f.epoch, func(r record) error { // It returns only the errors of this function.
		if !r.has(flagClean) {
			var start [8]byte
			copy(start[:], r.key())
			records = append(records, sortable{binary.BigEndian.Uint64(start[:]), r})
		}
		return nil
	})
	slices.SortFunc(records, func(a, b sortable) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return bytes.Compare(a.record.key(), b.record.key())
	})
	return records
}

// Snapshot is the contents of a table at one moment. It is safe for concurrent use.
type Snapshot struct {
	parts    [Groups]frozen
	complete [Groups]bool
}

// Snapshot freezes the table. No worker may be running.
func (t *Table) Snapshot() *Snapshot {
	s := new(Snapshot)
	for group := range t.groups {
		m := &t.groups[group]
		s.parts[group], s.complete[group] = m.freeze(m.complete), m.complete
	}
	return s
}

// Each visits every key and value, in no order. saved must read the disk as it was just after the snapshot was taken.
func (s *Snapshot) Each(saved Range, visit func(key, value []byte) error) error {
	for group, part := range s.parts {
		newer := map[string]struct{}{}
		err := eachRecord(part.stretches, part.epoch, func(r record) error {
			if !s.complete[group] {
				newer[string(r.key())] = struct{}{}
			}
			if r.has(flagGone) {
				return nil
			}
			return visit(r.key(), r.value())
		})
		if err == nil && !s.complete[group] {
			err = saved(part.prefix, func(key, value []byte) error {
				if _, found := newer[string(key)]; found {
					return nil
				}
				return visit(key, value)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
