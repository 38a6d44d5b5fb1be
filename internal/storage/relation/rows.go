package relation

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// What is charged for a value beside its text, for a vector, and for indexing a row.
const (
	valueBytes  = 8
	vectorBytes = 64
	keyBytes    = 96
	idBytes     = 16
)

func sizeOf(vectors ...*column.Vector) (size int64) {
	for _, v := range vectors {
		if v != nil {
			size += int64(vectorBytes + valueBytes*v.Len() + v.TextBytes())
		}
	}
	return size
}

// Insert adds a copy of rows, which may be any number. A keyed table needs keys, of kind String.
// If one is taken the error is a *DuplicateError.
func (tx *Tx) Insert(table uint64, keys *column.Vector, rows *column.Changes) error {
	return tx.insert(table, keys, rows, true)
}

// Adopt is Insert without the copy. The vectors and their storage must never change again,
// since the follower is given them too.
func (tx *Tx) Adopt(table uint64, keys *column.Vector, rows *column.Changes) error {
	return tx.insert(table, keys, rows, false)
}

func (tx *Tx) insert(id uint64, keys *column.Vector, rows *column.Changes, copied bool) error {
	t, err := tx.open(id)
	if err != nil || rows.Rows == 0 {
		return err
	}
	if err := t.checkRows(keys, rows); err != nil {
		return fmt.Errorf("insert into table %d: %w", id, err)
	}
	var seen []uint64
	if t.Keyed {
		if seen, err = tx.checkKeys(t, keys); err != nil {
			return err
		}
	}
	if err := tx.charge(sizeOf(rows.Vectors...)+sizeOf(keys), int64(keyBytes*len(seen))); err != nil {
		return err
	}
	w := tx.touch(t)
	for start := 0; start < rows.Rows; start += column.MaxRows {
		end := min(start+column.MaxRows, rows.Rows)
		part := func(v *column.Vector) *column.Vector {
			if end-start < rows.Rows || !copied {
				v = new(v.Slice(start, end))
			}
			if !copied {
				return v
			}
			clone := new(column.Vector)
			clone.AppendAll(v)
			return clone
		}
		batch := &column.Changes{Rows: end - start, Vectors: make([]*column.Vector, t.Width)}
		for i, v := range rows.Vectors {
			batch.Vectors[i] = part(v)
		}
		o := &op{kind: opInsert, table: id, width: t.Width, keyed: t.Keyed, count: batch.Rows, rows: batch}
		if tx.own.ops = append(tx.own.ops, o); !t.Keyed {
			w.batches, w.starts, w.count = append(w.batches, batch), append(w.starts, w.count), w.count+int64(batch.Rows)
			continue
		}
		o.ids = part(keys)
		for row := range batch.Rows {
			w.keys[o.ids.At(row).Text()] = keyWrite{batch, row, seen[start+row]}
		}
	}
	return nil
}

// checkRows refuses what would be acknowledged now and then fail in replay.
func (t *tableView) checkRows(keys *column.Vector, rows *column.Changes) error {
	switch {
	case len(rows.Vectors) != t.Width:
		return fmt.Errorf("the rows have %d columns, not %d", len(rows.Vectors), t.Width)
	case t.Keyed != (keys != nil):
		return errors.New("keys are needed for a keyed table, and only for one")
	case rows.Rows < 0 || keys != nil && keys.Len() != rows.Rows:
		return errors.New("the keys and rows differ in number")
	case slices.ContainsFunc(rows.Weights, func(weight int64) bool { return weight != 1 }):
		return errors.New("a row has a weight other than 1")
	}
	for i, v := range rows.Vectors {
		if v.Len() != rows.Rows {
			return fmt.Errorf("column %d has %d rows, not %d", i, v.Len(), rows.Rows)
		}
		if err := v.Err(); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys makes sure that keys are free, and returns what each held before the transaction touched it.
func (tx *Tx) checkKeys(t *tableView, keys *column.Vector) ([]uint64, error) {
	var own map[string]keyWrite
	if w := tx.own.tables[t.id]; w != nil {
		own = w.keys
	}
	var r rowReader
	seen, repeated := make([]uint64, keys.Len()), repeats{keys: keys}
	for row := range seen {
		key := keys.At(row)
		if key.Kind() != column.String {
			return nil, fmt.Errorf("the key of row %d is not a string", row)
		}
		w, taken := own[key.Text()]
		if taken {
			seen[row], taken = w.seen, w.batch != nil
		} else if _, exists, err := t.serialOf(&r, key.Text()); err != nil {
			return nil, err
		} else {
			taken = exists
		}
		if taken || repeated.has(row) {
			return nil, &DuplicateError{Row: row}
		}
	}
	return seen, nil
}

// repeats finds the keys of a vector that an earlier row has. Rows are asked about in order.
type repeats struct {
	keys *column.Vector
	set  map[string]struct{} // nil while the keys ascend, as they often do
}

func (r *repeats) has(row int) bool {
	key := r.keys.At(row).Text()
	if r.set == nil {
		if row == 0 || r.keys.At(row-1).Text() < key {
			return false
		}
		r.set = make(map[string]struct{}, r.keys.Len())
		for earlier := range row {
			r.set[r.keys.At(earlier).Text()] = struct{}{}
		}
	}
	before := len(r.set)
	r.set[key] = struct{}{}
	return len(r.set) == before
}

// Delete removes rows by RowID, and returns how many there were. An id that has no row is skipped.
func (tx *Tx) Delete(table uint64, ids *column.Vector) (deleted int, err error) {
	t, err := tx.open(table)
	if err != nil {
		return 0, err
	}
	var ops []*op
	var size int64
	g := newGatherer(tx.ctx, t, append(allColumns(t.Width), RowID), func(found *column.Changes) error {
		rows := &column.Changes{Rows: found.Rows, Vectors: found.Vectors[:t.Width:t.Width], Weights: retractions(found.Rows)}
		ops = append(ops, &op{kind: opDelete, table: table, width: t.Width, keyed: t.Keyed, count: rows.Rows, ids: found.Vectors[t.Width], rows: rows})
		size, deleted = size+sizeOf(found.Vectors...), deleted+rows.Rows
		return nil
	})
	g.keep = true
	serials, err := t.find(ids, g)
	if err == nil && deleted > 0 {
		err = tx.charge(size, int64(idBytes*deleted+keyBytes*len(serials)))
	}
	if err != nil || deleted == 0 {
		return 0, err
	}
	w := tx.touch(t)
	for _, o := range ops {
		for row := range o.count {
			if !t.Keyed {
				w.dead.add(o.ids.Ints()[row])
				continue
			}
			key, seen := o.ids.TextAt(row), serials[0]
			if earlier, touched := w.keys[key]; touched {
				seen = earlier.seen
			}
			w.keys[key], serials = keyWrite{seen: seen}, serials[1:]
		}
	}
	tx.own.ops = append(tx.own.ops, ops...)
	return deleted, nil
}

// find gathers each row of ids once. For a keyed table it returns their serial numbers.
func (t *tableView) find(ids *column.Vector, g *gatherer) (serials []uint64, err error) {
	var keys []string
	var numbers []int64
	for row := range ids.Len() {
		switch id := ids.At(row); {
		case t.Keyed && id.Kind() == column.String:
			keys = append(keys, id.Text())
		case !t.Keyed && id.Kind() == column.Int:
			numbers = append(numbers, id.Int())
		default:
			return nil, fmt.Errorf("id %d is not of the kind that table %d has", row, t.id)
		}
	}
	if !t.Keyed {
		slices.Sort(numbers)
		return nil, t.fetch(slices.Compact(numbers), g)
	}
	slices.Sort(keys)
	err = t.lookup(slices.Compact(keys), g, func(serial uint64) { serials = append(serials, serial) })
	return serials, err
}
