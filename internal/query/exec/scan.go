package exec

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
)

// rowsPerWorker is the least work that repays waking another core and merging its state.
const rowsPerWorker = 128 << 10

type task struct {
	block  column.Block
	bounds column.Bounds
	piece  *Piece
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
	if len(r.Peers) == 0 {
		return r.scanOwn(ctx, n, pieces, to)
	}
	for _, piece := range pieces {
		if err := r.withPeers(ctx, n, piece, to, func(ctx context.Context, to sink) error { return r.scanOwn(ctx, n, []*Piece{piece}, to) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) scanOwn(ctx context.Context, n *plan.Scan, pieces []*Piece, to sink) error {
	var tasks []task
	var remotes []remoteTask
	selection := selectionOf(n)
	for _, piece := range pieces {
		blocks, away, err := r.offers(ctx, n, piece, selection)
		if err != nil {
			return err
		}
		tasks, remotes = slices.Grow(tasks, len(blocks)), append(remotes, away...)
		for _, block := range blocks {
			tasks = append(tasks, task{block, block.Bounds(), piece})
		}
	}
	// The newest rows are mostly at hand, and may be enough.
	if n.Prefer == plan.NewestFirst {
		if err := r.read(ctx, n, tasks, to); err != nil {
			return err
		}
		tasks = nil
	}
	for _, remote := range remotes {
		if err := r.fetch(ctx, n, remote, to); err != nil {
			return err
		}
	}
	return r.read(ctx, n, tasks, to)
}

// read sends the matching rows of some of a scan's blocks to the sink.
func (r *Run) read(ctx context.Context, n *plan.Scan, tasks []task, to sink) error {
	rows := 0
	for i := range tasks {
		rows += tasks[i].bounds.Rows
	}
	workers := min(r.workers(), 1+rows/rowsPerWorker)
	deal := evenly
	switch {
	case n.Prefer == plan.NewestFirst:
		deal = frontFirst
		slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(b.bounds.MaxTime, a.bounds.MaxTime) })
	case n.Prefer == plan.OldestFirst || to.inOrder:
		deal = frontFirst
		slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(a.bounds.MinTime, b.bounds.MinTime) })
	}

	if to.inOrder {
		deal = nil
	}
	to = filtered(n.Filter, to)
	ahead := &scouts{ctx: ctx, scan: n, tasks: tasks, wants: to.wants}
	defer ahead.stop()
	return share(ctx, workers, len(tasks), deal, func() turnTaker {
		s := &scanner{filter: n.Filter, wants: to.wants, next: to.open()}
		var at int
		var watched context.Context
		return func(ctx context.Context, start, end int) (err error) {
			if watched == nil {
				watched = column.OnWait(ctx, func() { ahead.send(at) })
			}
			for at = start; at < end && err == nil; at++ {
				err = s.readAll(watched, tasks[at:at+1])
			}
			return err
		}
	})
}
