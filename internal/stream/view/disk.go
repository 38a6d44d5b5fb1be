package view

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/storage/kv"
)

// A key on the disk starts with one of these, and the id of its view.
const (
	changelogPrefix = 'c'
	statePrefix     = 's'
)

func prefixOf(kind byte, id uint64) []byte {
	return binary.BigEndian.AppendUint32([]byte{kind}, uint32(id))
}

// endOf returns the first key after all those with a prefix.
func endOf(prefix []byte) []byte {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

// stateDisk is a state.Disk.
type stateDisk struct{ *kv.DB }

func (d stateDisk) Save(write func(state.Writer) error) error {
	w := d.NewSortedWriter()
	defer w.Abort()
	if err := write(stateWriter{w}); err != nil {
		return err
	}
	return w.Commit()
}

// stateWriter leaves errors to the commit.
type stateWriter struct{ *kv.Writer }

func (w stateWriter) Set(key, value []byte) error {
	w.Writer.Set(key, value)
	return nil
}

func (w stateWriter) Delete(key []byte) error {
	w.Writer.Delete(key)
	return nil
}

func rangeOf(snapshot *kv.Snapshot) state.Range {
	return func(prefix []byte, visit func(key, value []byte) error) (err error) {
		prefix = slices.Clone(prefix)
		records := snapshot.Iterate(prefix, endOf(prefix))
		for err == nil && records.Next() {
			err = visit(records.Key()[len(prefix):], records.Value())
		}
		if closeErr := records.Close(); err == nil {
			return closeErr
		}
		return err
	}
}

// eraseAllBut removes what a checkpoint holds of other views than these, and of their changes after a position.
func (r *Runtime) eraseAllBut(kept []*view, position uint64) (err error) {
	snapshot := r.disk.Snapshot()
	defer snapshot.Release()
	erase := func(start, end []byte) {
		records := snapshot.Iterate(start, end)
		if records.Next() {
			err = errors.Join(err, r.disk.DeleteRange(start, end))
		}
		err = errors.Join(err, records.Close())
	}
	for _, kind := range []byte{changelogPrefix, statePrefix} {
		start := []byte{kind}
		for _, v := range kept {
			erase(start, prefixOf(kind, v.ID))
			if start = prefixOf(kind, v.ID+1); kind == changelogPrefix {
				start = v.log.key(position + 1)
			}
		}
		erase(start, []byte{kind + 1})
	}
	return err
}

// base is the disk as a checkpoint has it, kept for as long as some view would restart from there.
type base struct {
	snapshot *kv.Snapshot
	users    atomic.Int32
}

func newBase(snapshot *kv.Snapshot) *base { return (&base{snapshot: snapshot}).retain() }

func (b *base) retain() *base {
	if b != nil {
		b.users.Add(1)
	}
	return b
}

func (b *base) release() {
	if b != nil && b.users.Add(-1) == 0 {
		b.snapshot.Release()
	}
}
