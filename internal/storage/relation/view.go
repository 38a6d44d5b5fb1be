package relation

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// ownIDs is the first id of the rows that a transaction inserts into a table without a key,
// as it sees them and logs them. Applying the commit moves them to the table's next ids.
const ownIDs = 1 << 62

// writes is what a transaction has done: in order for the log, and indexed for reading.
// It never changes once it is queued.
type writes struct {
	ops     []*op
	tables  map[uint64]*tableWrites
	entries map[string][]byte
	// seen has the serial number that each entry had when it was first set or required.
	seen  map[string]uint64
	bytes int64 // about what the log record will take
}

type tableWrites struct {
	seen    uint64 // the table's Born when it was first touched
	fresh   bool   // it was created or dropped, so nothing older shows through
	dropped bool
	shape   table // if it was created

	keys map[string]keyWrite

	batches []*column.Changes
	starts  []int64 // how many rows precede each batch
	count   int64
	dead    idSet
}

// keyWrite is the latest row with a key. Its batch is nil if the row is deleted.
type keyWrite struct {
	batch *column.Changes
	row   int
	seen  uint64 // the serial number of the row that had the key at first
}

type idSet map[int64]*bitmap

func (s idSet) has(id int64) bool { return s[id/column.MaxRows].has(int(id % column.MaxRows)) }

func (s idSet) add(id int64) {
	page := s[id/column.MaxRows]
	if page == nil {
		page = new(bitmap)
		s[id/column.MaxRows] = page
	}
	page.add(int(id % column.MaxRows))
}

func (s idSet) clone() idSet {
	clone := maps.Clone(s)
	for at, page := range clone {
		clone[at] = new(*page)
	}
	return clone
}

// layer is writes that are not yet durable. Its serial number is zero if they are the reader's own.
type layer struct {
	*writes
	serial uint64
}

// view is a version and the layers above it, oldest first.
type view struct {
	base   *version
	layers []layer
}

func (v view) entry(name string) entry {
	found := v.base.entries[name]
	for _, l := range v.layers {
		if value, set := l.entries[name]; set && value == nil {
			found = entry{}
		} else if set {
			found = entry{value, l.serial}
		}
	}
	return found
}

func (v view) entries(prefix string) map[string][]byte {
	found := map[string][]byte{}
	for name, e := range v.base.entries {
		if strings.HasPrefix(name, prefix) {
			found[name] = e.value
		}
	}
	for _, l := range v.layers {
		for name, value := range l.entries {
			if value == nil {
				delete(found, name)
			} else if strings.HasPrefix(name, prefix) {
				found[name] = value
			}
		}
	}
	return found
}

// tableView is one table of a view.
type tableView struct {
	table
	id       uint64
	exists   bool
	base     *version
	stored   bool // base has rows that count
	overlays []overlay
}

type overlay struct {
	*tableWrites
	serial  uint64
	firstID int64
}

// resolve returns ErrConflict if the reader has written to a table that has since been replaced.
func (v view) resolve(id uint64) (*tableView, error) {
	t := &tableView{id: id, base: v.base}
	t.table, t.exists = v.base.tables[id]
	t.stored = t.exists
	for _, l := range v.layers {
		w := l.tables[id]
		if w == nil {
			continue
		}
		if w.seen != t.Born {
			return nil, ErrConflict
		}
		if w.fresh {
			if *t = (tableView{table: w.shape, id: id, base: v.base, exists: !w.dropped}); t.exists {
				t.Born = l.serial
			}
		}
		o := overlay{w, l.serial, t.NextID}
		if l.serial == 0 {
			o.firstID = ownIDs
		}
		t.overlays, t.NextID = append(t.overlays, o), t.NextID+w.count
	}
	return t, nil
}

// open is resolve for a table that must exist and have these columns.
func (v view) open(id uint64, columns []int) (*tableView, error) {
	t, err := v.resolve(id)
	if err != nil {
		return nil, err
	}
	if !t.exists {
		return nil, fmt.Errorf("%w: %d", ErrNoTable, id)
	}
	for _, place := range columns {
		if place < RowID || place >= t.Width {
			return nil, fmt.Errorf("table %d has no column %d", id, place)
		}
	}
	return t, nil
}

func (v view) scan(ctx context.Context, id uint64, columns []int, visit func(*column.Changes) error) error {
	t, err := v.open(id, columns)
	if err != nil {
		return err
	}
	if t.Keyed {
		return t.scanKeyed(newGatherer(ctx, t, columns, visit))
	}
	return t.scanChunks(ctx, columns, visit)
}

func (v view) lookup(ctx context.Context, id uint64, keys []string, columns []int, visit func(*column.Changes) error) error {
	t, err := v.open(id, columns)
	if err != nil {
		return err
	}
	if !t.Keyed {
		return fmt.Errorf("table %d has no key", id)
	}
	return t.lookup(keys, newGatherer(ctx, t, columns, visit), nil)
}

// validate returns ErrConflict unless all that w relied on is still so.
func (v view) validate(ctx context.Context, w *writes) error {
	for name, serial := range w.seen {
		if v.entry(name).serial != serial {
			return ErrConflict
		}
	}
	for id, written := range w.tables {
		t, err := v.resolve(id)
		switch {
		case err != nil:
		case t.Born != written.seen:
			err = ErrConflict
		case written.fresh:
		case t.Keyed:
			err = t.validateKeys(written.keys)
		default:
			err = t.validateDeletes(ctx, written.dead)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
