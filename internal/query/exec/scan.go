package exec

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// rowsPerWorker is the least work that repays waking another core and merging its state.
	rowsPerWorker = 128 << 10
	// maxTasksPerTurn neighbouring blocks go to one worker, since they tend to share dictionaries and reads.
	maxTasksPerTurn = 32
)

type task struct {
	block  column.Block
	bounds column.Bounds
	piece  *Piece
}

// Blocks lists the blocks that a piece of a scan may need, before its filter is considered.
func (r *Run) Blocks(ctx context.Context, n *plan.Scan, piece *Piece) ([]column.Block, error) {
	return r.blocks(ctx, n, piece, sourceTest(n))
}

func sourceTest(n *plan.Scan) func(string) bool {
	if n.Sources == nil {
		return nil
	}
	return expr.Matcher(n.Sources)
}

func (r *Run) blocks(ctx context.Context, n *plan.Scan, piece *Piece, source func(string) bool) (all []column.Block, _ error) {
	for _, table := range n.Tables {
		blocks, err := r.Storage(ctx, table, column.Selection{Source: source, Times: piece.Times, AfterSeq: piece.AfterSeq})
		if err != nil {
			return nil, err
		}
		if slices.Contains(n.Columns, column.TableName) {
			index := column.Of(column.StringValue(table.Index))
			for i, block := range blocks {
				blocks[i] = &indexedBlock{block, index}
			}
		}
		all = append(all, blocks...)
	}
	return all, nil
}

// indexedBlock adds the column that names a block's table.
type indexedBlock struct {
	column.Block
	index *column.Vector
}

func (b *indexedBlock) Column(ctx context.Context, name string) (*column.Vector, error) {
	if name != column.TableName {
		return b.Block.Column(ctx, name)
	}
	v := column.Repeat(b.index, b.Len())
	return &v, nil
}

func (r *Run) scan(ctx context.Context, n *plan.Scan, pieces []*Piece, to sink) error {
	r.Pieces = append(r.Pieces, pieces...)
	var tasks []task
	rows, source := 0, sourceTest(n)
	for _, piece := range pieces {
		blocks, err := r.blocks(ctx, n, piece, source)
		if err != nil {
			return err
		}
		tasks = slices.Grow(tasks, len(blocks))
		for _, block := range blocks {
			tasks = append(tasks, task{block, block.Bounds(), piece})
			rows += block.Len()
		}
	}
	workers := min(r.workers(), 1+rows/rowsPerWorker)
	turn := min(max(1, len(tasks)/(4*workers)), maxTasksPerTurn)
	switch n.Prefer {
	case plan.NewestFirst:
		turn = 1
		slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(b.bounds.MaxTime, a.bounds.MaxTime) })
	case plan.OldestFirst:
		turn = 1
		slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(a.bounds.MinTime, b.bounds.MinTime) })
	}

	var taken atomic.Int64
	to = filtered(n.Filter, to)
	work := func(ctx context.Context, s *scanner) error {
		for {
			end := int(taken.Add(int64(turn)))
			if end-turn >= len(tasks) {
				return nil
			}
			for i := end - turn; i < min(end, len(tasks)); i++ {
				if to.wants != nil && !to.wants(tasks[i].bounds) {
					continue
				}
				if err := s.read(ctx, &tasks[i]); err != nil {
					return err
				}
			}
		}
	}
	if len(tasks) == 0 {
		return ctx.Err()
	} else if workers == 1 {
		return work(ctx, &scanner{filter: n.Filter, next: to.open()})
	}
	group, ctx := errgroup.WithContext(ctx)
	for range workers {
		s := &scanner{filter: n.Filter, next: to.open()}
		group.Go(func() (err error) {
			defer CatchPanic(&err)
			return work(ctx, s)
		})
	}
	return group.Wait()
}

// PanicError is a bug met while running a query.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("internal error: %v\n%s", e.Value, e.Stack) }

// CatchPanic, when deferred, turns a panic into an error, so that a bug fails one query and not the server.
func CatchPanic(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{value, debug.Stack()}
	}
}

// scanner is one worker of a scan.
type scanner struct {
	filter *expr.Expr
	next   consumer
	picked []uint16
}

func (s *scanner) read(ctx context.Context, t *task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if may, err := expr.MayMatch(ctx, s.filter, t.block); err != nil || !may {
		t.piece.SkippedRows.Add(int64(t.bounds.Rows))
		return err
	}
	span := t.bounds.Times()
	for _, wanted := range t.piece.Times.Overlapping(span) {
		rows := expr.All(t.block)
		if wanted.Intersect(span) != span {
			times, err := t.block.Column(ctx, column.TimeName)
			if err != nil {
				return err
			}
			rows.Start, _ = slices.BinarySearch(times.Ints(), wanted.Start)
			rows.End, _ = slices.BinarySearch(times.Ints(), wanted.End)
		}
		if t.bounds.MinSeq <= t.piece.AfterSeq && rows.Len() > 0 {
			if err := s.keepNewer(ctx, &rows, t.piece.AfterSeq); err != nil {
				return err
			}
		}
		if rows.Len() == 0 {
			continue
		}
		t.piece.Rows.Add(int64(rows.Len()))
		if err := s.next(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) keepNewer(ctx context.Context, rows *expr.Rows, afterSeq uint64) error {
	seqs, err := rows.From.Column(ctx, column.SeqName)
	if err != nil {
		return err
	}
	s.picked = slices.Grow(s.picked[:0], 1) // Never nil, which would pick every row.
	for row := rows.Start; row < rows.End; row++ {
		if seqs.Words[row] > afterSeq {
			s.picked = append(s.picked, uint16(row))
		}
	}
	rows.Picked = s.picked
	return nil
}
