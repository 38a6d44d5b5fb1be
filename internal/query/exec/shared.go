package exec

import (
	"context"
	"errors"
	"slices"

	"github.com/weirdb/weir/internal/priority"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// Target is one of the aggregations that share a scan.
type Target struct {
	Sources, Filter *expr.Expr
	Times           column.Ranges
	By              Grouping
	// States is the result. It stays nil if no row matched.
	States *grid.Grid

	worker *accumulator
}

// ErrRemote is AccumulateAll's refusal of rows that a remote source would rather aggregate itself.
var ErrRemote = errors.New("some of the rows are in a warehouse")

// AccumulateAll is Accumulate for many targets in one pass over the rows after one sequence number and up to another, on one core.
// A row reaches only the targets whose conditions it can meet, and a column, condition, key or argument
// that several have in common is computed once.
func (r *Run) AccumulateAll(ctx context.Context, tables []plan.Table, afterSeq, throughSeq uint64, targets []*Target) error {
	pass := &sharedPass{run: r, evaluators: map[string]*sharedEvaluator{}, block: heldBlock{columns: map[string]*heldColumn{}}}
	root, scan := newRoutes(targets), &plan.Scan{Tables: tables, Columns: columnsOf(targets)}
	piece := &Piece{Times: column.Ranges{column.AllTime}, AfterSeq: afterSeq, throughSeq: throughSeq}
	blocks, remotes, err := r.offers(ctx, scan, piece, selectionOf(scan))
	if err != nil {
		return err
	} else if len(remotes) > 0 {
		return ErrRemote
	}
	var tasks []task
	for _, block := range blocks {
		if bounds := block.Bounds(); bounds.MinSeq <= throughSeq {
			tasks = append(tasks, task{block, bounds, piece})
		}
	}
	alone := Run{Sources: r.Sources, Account: r.Account, Workers: 1}
	err = alone.read(ctx, scan, tasks, sink{inOrder: true, open: func() consumer {
		return func(ctx context.Context, rows expr.Rows) error {
			priority.YieldToQueries()
			pass.block.Block, pass.block.turn = rows.From.(column.Block), pass.block.turn+1
			rows.From = &pass.block
			return root.send(ctx, pass, rows)
		}
	}})
	for _, t := range targets {
		if t.worker = nil; t.States != nil {
			t.States.Sort()
		}
	}
	return err
}

func columnsOf(targets []*Target) (names []string) {
	seen := map[string]bool{}
	add := func(list ...*expr.Expr) {
		for _, e := range list {
			for _, name := range e.Columns() {
				if !seen[name] {
					seen[name], names = true, append(names, name)
				}
			}
		}
	}
	for _, t := range targets {
		add(t.Filter)
		add(t.By.Keys...)
		for _, state := range t.By.States {
			add(state.Args...)
		}
	}
	return names
}

// sharedPass is what the targets of one scan have in common.
type sharedPass struct {
	run        *Run
	block      heldBlock
	evaluators map[string]*sharedEvaluator
	// selection numbers the set of rows that evaluators are now asked about.
	selection uint64
	picked    []uint16
}

// deliver gives rows to the targets whose conditions they have met.
func (p *sharedPass) deliver(ctx context.Context, targets []*Target, rows expr.Rows) error {
	if len(targets) == 0 {
		return nil
	}
	stored, err := p.block.Column(ctx, column.TimeName)
	if err != nil {
		return err
	}
	times, span := stored.Ints(), p.block.Bounds().Times()
	if !p.block.Bounds().BySeries {
		span = column.Range{Start: times[rows.Row(0)], End: times[rows.Row(rows.Len()-1)] + 1}
	}
	p.selection++
	for _, t := range targets {
		switch wanted := t.Times.Overlapping(span); {
		case len(wanted) == 0:
		case wanted[0].Intersect(span) == span:
			err = p.feed(ctx, t, rows)
		default:
			p.selection++
			err = p.feed(ctx, t, p.within(rows, times, wanted))
			p.selection++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *sharedPass) within(rows expr.Rows, times []int64, wanted column.Ranges) expr.Rows {
	p.picked = slices.Grow(p.picked[:0], 1) // Never nil, which would pick every row.
	for i := range rows.Len() {
		if row := rows.Row(i); wanted.Contains(times[row]) {
			p.picked = append(p.picked, uint16(row))
		}
	}
	rows.Picked = p.picked
	return rows
}

func (p *sharedPass) feed(ctx context.Context, t *Target, rows expr.Rows) error {
	if rows.Len() == 0 {
		return nil
	} else if t.worker == nil {
		t.States = t.By.NewGrid()
		t.worker = newAccumulator(t.By, t.States, meter{account: p.run.Account}, p.compile)
	}
	return t.worker.consume(ctx, rows)
}

func (p *sharedPass) compile(e *expr.Expr) expr.Evaluator {
	if p.evaluators[e.String()] == nil {
		p.evaluators[e.String()] = &sharedEvaluator{pass: p, evaluator: expr.Compile(e)}
	}
	return p.evaluators[e.String()]
}

// sharedEvaluator computes once for each selection.
type sharedEvaluator struct {
	pass      *sharedPass
	evaluator expr.Evaluator
	selection uint64
	result    *column.Vector
}

func (s *sharedEvaluator) Eval(ctx context.Context, rows expr.Rows) (_ *column.Vector, err error) {
	if s.selection != s.pass.selection {
		s.selection = s.pass.selection
		s.result, err = s.evaluator.Eval(ctx, rows)
	}
	return s.result, err
}

// heldBlock reads each column of the current block once. It is for one worker.
type heldBlock struct {
	column.Block
	turn    uint64
	columns map[string]*heldColumn
}

type heldColumn struct {
	turn   uint64
	values *column.Vector
	buffer column.Vector
}

func (b *heldBlock) Column(ctx context.Context, name string) (_ *column.Vector, err error) {
	held := b.columns[name]
	if held == nil {
		held = new(heldColumn)
		b.columns[name] = held
	}
	if held.turn != b.turn {
		held.turn = b.turn
		held.values, err = column.Borrow(ctx, b.Block, name, &held.buffer)
	}
	return held.values, err
}
