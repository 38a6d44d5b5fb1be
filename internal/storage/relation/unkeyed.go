package relation

import (
	"context"
	"maps"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// hides reports whether a write that is not yet durable deleted a row.
func (t *tableView) hides(id int64) bool {
	for _, o := range t.overlays {
		if ordinal := id - o.firstID; ordinal >= 0 && ordinal < o.count {
			if o.dead.has(ownIDs + ordinal) {
				return true
			}
		} else if id < ownIDs && o.dead.has(id) {
			return true
		}
	}
	return false
}

func (o overlay) chunk(i int) *chunk {
	batch, first := o.batches[i], o.firstID+o.starts[i]
	return &chunk{first: first, last: first + int64(batch.Rows-1), rows: batch.Rows, batch: batch}
}

func (t *tableView) scanChunks(ctx context.Context, columns []int, visit func(*column.Changes) error) error {
	var hides func(int64) bool
	for i, o := range t.overlays {
		if o.serial == 0 { // as they are now, since visit may write
			t.overlays[i].tableWrites = &tableWrites{batches: o.batches, starts: o.starts, count: o.count, dead: o.dead.clone()}
		}
		if len(o.dead) > 0 {
			hides = t.hides
		}
	}
	var buffer []uint16
	scan := func(c *chunk) error {
		var picked []uint16
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.dead != nil || hides != nil {
			if picked = c.liveRows(buffer[:0], hides); len(picked) == 0 {
				return nil
			}
			buffer = picked
		}
		rows, err := t.base.readChunk(ctx, t.id, c, columns, picked)
		if err != nil {
			return err
		}
		return visit(rows)
	}
	if t.stored {
		if err := t.base.eachChunk(t.id, 0, scan); err != nil {
			return err
		}
	}
	for _, o := range t.overlays {
		for i := range o.batches {
			if err := scan(o.chunk(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch gathers the live rows among ids, which strictly ascend.
func (t *tableView) fetch(ids []int64, g *gatherer) error {
	stored := t.base.chunksFrom(t.id, 0)
	defer stored.Close()
	var picked []uint16
	for len(ids) > 0 {
		c, err := t.chunkFor(stored, ids[0])
		if err != nil {
			return err
		}
		if c == nil {
			ids = ids[1:]
			continue
		}
		for picked = picked[:0]; len(ids) > 0 && ids[0] <= c.last; ids = ids[1:] {
			if row, live := c.find(ids[0]); live && !t.hides(ids[0]) {
				picked = append(picked, uint16(row))
			}
		}
		if len(picked) == 0 {
			continue
		}
		rows, err := t.base.readChunk(g.ctx, t.id, c, g.columns, picked)
		if err == nil {
			err = g.addBatch(rows)
		}
		if err != nil {
			return err
		}
	}
	return g.flush()
}

// chunkFor returns the only chunk that may hold an id, or nil.
func (t *tableView) chunkFor(stored chunks, id int64) (*chunk, error) {
	for _, o := range t.overlays {
		if ordinal := id - o.firstID; id >= o.firstID && ordinal < o.count {
			after, _ := slices.BinarySearch(o.starts, ordinal+1)
			return o.chunk(after - 1), nil
		}
	}
	if !t.stored || id < 0 {
		return nil, nil
	}
	return stored.seek(id)
}

// validateDeletes needs only that the rows are still there, since they never change.
func (t *tableView) validateDeletes(ctx context.Context, dead idSet) error {
	var ids []int64
	for _, page := range slices.Sorted(maps.Keys(dead)) {
		for row, rows := 0, dead[page]; row < column.MaxRows && page < ownIDs/column.MaxRows; row++ {
			if rows.has(row) {
				ids = append(ids, page*column.MaxRows+int64(row))
			}
		}
	}
	if len(ids) == 0 {
		return nil
	}
	live := 0
	err := t.fetch(ids, newGatherer(ctx, t, nil, func(rows *column.Changes) error {
		live += rows.Rows
		return nil
	}))
	if err == nil && live < len(ids) {
		return ErrConflict
	}
	return err
}
