// Package exec runs logical plans. Operators push batches of columns upward: a
// scan feeds one consumer per core, each with state of its own, and the operator
// merges those at the end.
//
// Invariants:
//   - Nothing is allocated or boxed for each row scanned.
//   - Whatever grows with the data is charged to the query's memory account.
//   - Cancellation is noticed within one block.
package exec

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// Run is one execution. Set its first fields, call one method, then read the rest.
type Run struct {
	// Sources hold the rows of one snapshot between them, each row once.
	Sources []Datasource
	// Peers hold the rest of it, and Library has the functions that they know too.
	Peers   []Peer
	Library expr.Library
	Account *memory.Account
	// Workers bounds the cores used; zero means all.
	Workers int
	// HeadStarts holds what is already known of aggregates.
	HeadStarts map[*plan.Aggregate]*HeadStart
	// Given holds the rows of each such node, in batches of at most column.MaxRows.
	Given map[*plan.Given][]column.Columns
	// Sampling, if set, allows estimates, and tells of them afterwards.
	Sampling *Sampling

	// Pieces lists every scan made.
	Pieces []*Piece
	// Pushdowns tells what remote sources were asked, up to maxPushdowns times.
	Pushdowns []*Pushdown
	// Unfilled says that empty buckets were left out; see plan.Aggregate.Fill.
	Unfilled bool
}

// HeadStart is an aggregate's states for some of its rows, and the scans that supply the others.
type HeadStart struct {
	States  *grid.Grid // already charged to the account
	Missing []*Piece

	// Points, if set, limits an aggregate that feeds another to the points at these times. States may then be nil.
	Points *column.Ranges
	// Keep is for the aggregate that it feeds, whose States are the other points. It is shown the states of all.
	Keep func(*grid.Grid)
}

// Piece is part of a scan: the rows at these times with a later sequence number than AfterSeq.
type Piece struct {
	Reason   string
	Times    column.Ranges
	AfterSeq uint64

	// Rows counts those examined, and SkippedRows those in blocks that statistics or filters ruled out.
	Rows, SkippedRows atomic.Int64
	// RemoteRows is the part of Rows that a remote source sent or aggregated.
	RemoteRows atomic.Int64

	// throughSeq, unless zero, is the last sequence number to read of blocks.
	throughSeq uint64
	// sample, unless zero, is the share of the remote rows to read.
	sample float64
	side   side
}

// RowsScanned is the number of stored rows examined.
func (r *Run) RowsScanned() (rows int64) {
	for _, piece := range r.Pieces {
		rows += piece.Rows.Load()
	}
	return rows
}

// consumer takes batches from one worker.
type consumer func(ctx context.Context, rows expr.Rows) error

// sink is the receiving side of an operator.
type sink struct {
	// open returns a consumer for one worker. Calls to it are not concurrent.
	open func() consumer
	// wants, if set, may decline a block that can no longer change the result.
	wants func(column.Bounds) bool
	// enough is about how many rows from the preferred end will make it decline the rest.
	enough int
	// inOrder asks for rows roughly oldest first, with each consumer taking over from the one opened before it.
	inOrder bool
	// groups, if set, takes rows that a source has already aggregated.
	groups *groupSink
	// top, if set, is the Sort that takes the rows, with its whole page as its limit.
	top *plan.Sort
	// witnesses says that a row adds nothing to an earlier one that is like it; see Fetch.
	witnesses bool
}

func (r *Run) workers() int {
	if r.Workers > 0 {
		return r.Workers
	}
	return runtime.GOMAXPROCS(0)
}

// push sends every row of a node to the sink.
func (r *Run) push(ctx context.Context, node plan.Node, to sink) error {
	switch n := node.(type) {
	case *plan.Scan:
		return r.scan(ctx, n, []*Piece{wholeScan(n)}, to)
	case *plan.Given:
		next := to.open()
		for _, batch := range r.Given[n] {
			if err := cmp.Or(ctx.Err(), next(ctx, expr.All(batch))); err != nil {
				return err
			}
		}
		return nil
	case *plan.Filter:
		return r.push(ctx, n.Input, filtered(n.Condition, to))
	case *plan.Project:
		return r.push(ctx, n.Input, r.projected(n, to))
	case *plan.Aggregate:
		if n.Feeds {
			return r.feed(ctx, n, to)
		}
		return r.aggregate(ctx, n, to)
	case *plan.Sort:
		return r.sort(ctx, n, to)
	}
	return fmt.Errorf("cannot run a %T", node)
}

// Each gives the rows of a node to visit, one batch at a time.
func (r *Run) Each(ctx context.Context, node plan.Node, visit func(context.Context, expr.Rows) error) error {
	return r.push(ctx, node, oneAtATime(visit, false))
}

// Witnesses is Each for a visitor that asks only what occurs. Of the rows of a scan that have the same values in
// its Columns, and the same kinds in their other fields, it may get just one, with any values of those kinds.
func (r *Run) Witnesses(ctx context.Context, node plan.Node, visit func(context.Context, expr.Rows) error) error {
	return r.push(ctx, node, oneAtATime(visit, true))
}

func oneAtATime(visit func(context.Context, expr.Rows) error, witnesses bool) sink {
	var turn sync.Mutex
	return sink{witnesses: witnesses, open: func() consumer {
		return func(ctx context.Context, rows expr.Rows) error {
			turn.Lock()
			defer turn.Unlock()
			return visit(ctx, rows)
		}
	}}
}

func wholeScan(n *plan.Scan) *Piece {
	return &Piece{Reason: "full scan", Times: column.Ranges{}.Extend(n.Times)}
}

func filtered(condition *expr.Expr, to sink) sink {
	if condition == nil {
		return to
	}
	return sink{wants: to.wants, inOrder: to.inOrder, open: func() consumer {
		filter, next := expr.NewFilter(condition), to.open()
		return func(ctx context.Context, rows expr.Rows) error {
			rows, err := filter.Apply(ctx, rows)
			if err != nil || rows.Len() == 0 {
				return err
			}
			return next(ctx, rows)
		}
	}}
}

// meter keeps an account in step with the size of one growing structure.
type meter struct {
	account *memory.Account
	charged int64
}

func (m *meter) set(size int64) error {
	if size == m.charged {
		return nil
	}
	if err := m.account.Grow(size - m.charged); err != nil {
		return err
	}
	m.charged = size
	return nil
}

func (m *meter) release() { _ = m.set(0) } // Giving back cannot fail.
