package relation

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// written returns the latest write of a key that is not yet durable, and the serial number it gives the row.
func (t *tableView) written(key string) (w keyWrite, serial uint64, found bool) {
	for _, o := range slices.Backward(t.overlays) {
		if w, found = o.keys[key]; found && w.batch != nil {
			return w, o.serial, true
		} else if found {
			return w, 0, true
		}
	}
	return w, 0, false
}

// rowReader reads stored rows into buffers that it reuses.
type rowReader struct{ key, record []byte }

func (r *rowReader) read(t *tableView, key string) (found bool, err error) {
	if !t.stored || t.Rows == 0 {
		return false, nil
	}
	r.key = appendRowKey(r.key[:0], t.id, key)
	r.record, found, err = t.base.data.Get(r.record[:0], r.key)
	return found, err
}

// serialOf reports whether a row has this key, and which commit wrote it.
func (t *tableView) serialOf(r *rowReader, key string) (serial uint64, exists bool, err error) {
	if w, serial, found := t.written(key); found {
		return serial, w.batch != nil, nil
	}
	if exists, err = r.read(t, key); exists {
		serial, _ = binary.Uvarint(r.record)
	}
	return serial, exists, err
}

// lookup gathers the rows with these keys, and tells each one's serial number to note, if that is not nil.
func (t *tableView) lookup(keys []string, g *gatherer, note func(serial uint64)) error {
	type resolved struct {
		keyWrite
		serial uint64
		found  bool
	}
	var writes []resolved // as they are now, since visit may write
	if len(t.overlays) > 0 {
		writes = make([]resolved, len(keys))
		for i, key := range keys {
			writes[i].keyWrite, writes[i].serial, writes[i].found = t.written(key)
		}
	}
	var r rowReader
	for i, key := range keys {
		var serial uint64
		var found bool
		var err error
		if writes != nil && writes[i].found {
			serial, found, err = writes[i].serial, writes[i].batch != nil, g.addWritten(key, writes[i].keyWrite)
		} else if found, err = r.read(t, key); found {
			serial, err = g.addRecord(key, r.record)
		}
		if err != nil {
			return err
		}
		if found && note != nil {
			note(serial)
		}
	}
	return g.flush()
}

func (t *tableView) scanKeyed(g *gatherer) error {
	writes := map[string]keyWrite{}
	for _, o := range t.overlays {
		maps.Copy(writes, o.keys)
	}
	keys := slices.Sorted(maps.Keys(writes))
	if t.stored {
		it := t.base.data.Iterate(partKey(t.id, rowsPart), partKey(t.id, rowsPart+1))
		defer it.Close()
		for it.Next() {
			key, replaced := column.View(it.Key()[partKeyBytes:]), false
			for ; len(keys) > 0 && keys[0] <= key; keys = keys[1:] {
				if err := g.addWritten(keys[0], writes[keys[0]]); err != nil {
					return err
				}
				replaced = keys[0] == key
			}
			if replaced {
				continue
			}
			if _, err := g.addRecord(key, it.Value()); err != nil {
				return err
			}
		}
		if err := it.Close(); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if err := g.addWritten(key, writes[key]); err != nil {
			return err
		}
	}
	return g.flush()
}

func (t *tableView) validateKeys(writes map[string]keyWrite) error {
	var r rowReader
	for key, w := range writes {
		if serial, _, err := t.serialOf(&r, key); err != nil {
			return err
		} else if serial != w.seen {
			return ErrConflict
		}
	}
	return nil
}
