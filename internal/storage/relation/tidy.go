package relation

import (
	"context"
	"errors"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// A chunk of fewer rows and bytes than these is folded with its neighbours.
	smallRows  = column.MaxRows / 2
	smallBytes = 64 << 10
	// foldEvery is how many small chunks share the cost of rewriting the tail.
	foldEvery = 64
	// maxEvacuatedBytes bounds how long an evacuation holds writers back.
	maxEvacuatedBytes = 16 << 20
)

func (c *chunk) isSmall() bool { return c.object == 0 && c.rows < smallRows && c.bytes() < smallBytes }

// reshape rewrites chunks without changing any row. It is not logged, as replay can do without it.
func (s *Store) reshape(change func(*edit) error) error {
	e := s.newEdit()
	defer e.out.Abort()
	err := change(e)
	if err == nil {
		err = e.finish()
	}
	if err == nil {
		s.install(e)
	}
	return err
}

// tidy shrinks the sparse chunks, and folds the tails of the tables that steps wrote to.
func (s *Store) tidy(sparse map[uint64][]*chunk, steps [][]*op) (err error) {
	if len(sparse) > 0 {
		err = s.reshape(func(e *edit) error {
			for id, chunks := range sparse {
				for _, c := range chunks {
					if err := e.rewrite(s.life, id, c); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	for _, ops := range steps {
		for _, o := range ops {
			if err == nil && o.kind == opInsert && s.current.tables[o.table].Loose >= foldEvery {
				err = s.reshape(func(e *edit) error { return e.foldTail(s.life, o.table) })
			}
		}
	}
	return err
}

// foldTail joins each run of small chunks since the last fold. The tail then starts with the last run.
func (e *edit) foldTail(ctx context.Context, id uint64) error {
	var run []*chunk
	var size int64
	tail := e.base.tables[id].Tail
	endRun := func() (err error) {
		if len(run) > 1 {
			err = e.rewrite(ctx, id, run...)
		}
		run, size = nil, 0
		return err
	}
	err := e.base.eachChunk(id, tail, func(c *chunk) (err error) {
		if len(run) > 0 && (!c.isSmall() || c.last-run[0].first >= column.MaxRows || size >= 4*smallBytes) {
			err = endRun()
		}
		if tail = c.last + 1; c.isSmall() {
			run, size = append(run, c), size+c.bytes()
			tail = run[0].first
		}
		return err
	})
	if err == nil {
		err = endRun()
	}
	t := e.next.tables[id]
	t.Tail, t.Loose = tail, 0
	e.next.tables[id] = t
	return err
}

// rewrite replaces neighbouring chunks with one that holds their live rows in records.
func (e *edit) rewrite(ctx context.Context, id uint64, old ...*chunk) error {
	joined := &chunk{first: old[0].first, last: old[len(old)-1].last}
	columns := allColumns(len(old[0].columns))
	batch := column.NewChanges(len(columns))
	for _, c := range old {
		live := c.liveRows(nil, nil)
		rows, err := e.base.readChunk(ctx, id, c, columns, live)
		if err != nil {
			return err
		}
		for i, v := range batch.Vectors {
			v.AppendAll(rows.Vectors[i])
		}
		for _, row := range live {
			joined.slots = append(joined.slots, uint16(c.id(int(row))-joined.first))
		}
		e.removeChunk(id, c)
	}
	joined.rows = len(joined.slots)
	for place, v := range batch.Vectors {
		e.record = appendColumn(e.record[:0], v)
		e.out.Set(columnKey(id, joined.last, place), e.record)
		joined.columns = append(joined.columns, span{size: int64(len(e.record))})
	}
	e.addChunk(id, joined)
	return nil
}

var errEnough = errors.New("enough for now")

// evacuate copies the chunks out of these log objects, so that a few rows do not keep much from deletion.
func (e *edit) evacuate(ctx context.Context, objects map[uint64]bool) error {
	var moved int64
	for id := range e.base.tables {
		err := e.base.eachChunk(id, 0, func(c *chunk) error {
			if !objects[c.object] {
				return nil
			}
			if moved >= maxEvacuatedBytes {
				return errEnough
			}
			moved += c.bytes()
			return e.rewrite(ctx, id, c)
		})
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	return nil
}
