package exec

import (
	"cmp"
	"context"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// Grouping says how rows are folded into a grid.
type Grouping struct {
	Buckets plan.Buckets
	Keys    []*expr.Expr
	States  []plan.State
}

// NewGrid returns an empty grid for this grouping.
func (g Grouping) NewGrid() *grid.Grid {
	return grid.New(grid.NewGroups(len(g.Keys)), plan.Types(g.States))
}

// Accumulate returns the states of the rows in some pieces of a scan.
func (r *Run) Accumulate(ctx context.Context, n *plan.Scan, pieces []*Piece, by Grouping) (*grid.Grid, error) {
	states := by.NewGrid()
	return states, r.accumulate(ctx, states, 0, by, func(to sink) error { return r.scan(ctx, n, pieces, to) })
}

// accumulate folds the rows that feed pushes into a grid for which some bytes are already charged.
func (r *Run) accumulate(ctx context.Context, into *grid.Grid, charged int64, by Grouping, feed func(sink) error) error {
	var workers []*accumulator
	open := func() *accumulator {
		states, held := into, meter{r.Account, charged}
		if len(workers) > 0 {
			states, held.charged = by.NewGrid(), 0
		}
		worker := newAccumulator(by, states, held, expr.Compile)
		worker.useSubtotals()
		workers = append(workers, worker)
		return worker
	}
	err := feed(sink{inOrder: into.IsOrdered(), open: func() consumer { return open().consume }, groups: &groupSink{by: by, open: open}})
	for i := 0; i < len(workers) && err == nil; i++ {
		err = workers[i].flushSubtotals()
	}
	if err == nil {
		err = absorb(ctx, workers)
	}
	into.Sort()
	return err
}

// absorb merges every worker's grid into that of the first.
func absorb(ctx context.Context, workers []*accumulator) (err error) {
	for i := 1; i < len(workers) && err == nil; i++ {
		workers[0].grid.Absorb(workers[i].grid)
		workers[i].grid = nil
		workers[i].meter.release()
		if err = workers[0].charge(); err == nil {
			err = ctx.Err()
		}
	}
	return err
}

var timeColumn = expr.Column(column.TimeName)

// accumulator is one worker's share of an aggregation.
type accumulator struct {
	buckets plan.Buckets
	grid    *grid.Grid
	meter   meter

	keys  []expr.Evaluator
	args  [][]expr.Evaluator // for each state
	slow  []bool             // likewise
	times expr.Evaluator
	timed bool
	// observe, if set, sees what each state has just been given.
	observe func(state int, in *agg.Input)

	bucket  column.Range // of cell
	cell    *grid.Cell
	vectors []*column.Vector
	slots   []uint32
	input   agg.Input

	subtotaller *subtotaller

	flatTimes column.Scratch
	flatArgs  []column.Scratch
}

func newAccumulator(by Grouping, into *grid.Grid, held meter, compile func(*expr.Expr) expr.Evaluator) *accumulator {
	compileAll := func(list []*expr.Expr) (evaluators []expr.Evaluator) {
		for _, e := range list {
			evaluators = append(evaluators, compile(e))
		}
		return evaluators
	}
	a := &accumulator{buckets: by.Buckets, grid: into, meter: held, keys: compileAll(by.Keys), times: compile(timeColumn)}
	for _, state := range by.States {
		a.args, a.timed = append(a.args, compileAll(state.Args)), a.timed || state.Type.Timed
		a.slow = append(a.slow, state.Type.Slow)
	}
	return a
}

func (a *accumulator) charge() error { return a.meter.set(a.grid.BytesWithGroups()) }

func (a *accumulator) moveTo(t int64) {
	if t < a.bucket.Start || t >= a.bucket.End {
		a.bucket = a.buckets.Of(t)
		a.cell = a.grid.Cell(a.bucket.Start)
	}
}

// oneBucket reports, without reading times, whether all the rows share a bucket, and moves there if so.
func (a *accumulator) oneBucket(rows expr.Rows) bool {
	var span column.Range
	if block, ok := rows.From.(column.Block); ok {
		span = block.Bounds().Times()
	} else if table, ok := rows.From.(*Table); ok && !table.times.Empty() {
		span = table.times
	} else if a.buckets.Divides() {
		return false
	}
	if a.buckets.Of(span.Start).End < span.End {
		return false
	}
	a.moveTo(span.Start)
	return true
}

// place finds the slot of each row, for the input.
func (a *accumulator) place(ctx context.Context, rows expr.Rows) error {
	in := &a.input
	*in = agg.Input{Rows: rows.Len()}
	together := a.oneBucket(rows)
	if a.timed || !together {
		times, err := a.times.Eval(ctx, rows)
		if err != nil {
			return err
		}
		in.Times = a.flatTimes.Flatten(times).Ints()
	}
	if together && len(a.keys) == 0 {
		in.Only = a.grid.Slot(a.cell, 0, 0)
	} else if err := a.assignSlots(ctx, rows, together); err != nil {
		return err
	}
	a.grid.Grow()
	return nil
}

func (a *accumulator) consumeGroups(ctx context.Context, groups Groups) error {
	if err := a.place(ctx, groups.Rows()); err != nil {
		return err
	}
	for i, states := range a.grid.States {
		if err := groups.Fold(ctx, i, states, &a.input); err != nil {
			return err
		}
	}
	return a.charge()
}

func (a *accumulator) consume(ctx context.Context, rows expr.Rows) error {
	in := &a.input
	if done, err := a.subtotal(ctx, rows); done || err != nil {
		return err
	} else if err := a.place(ctx, rows); err != nil {
		return err
	}
	for i, args := range a.args {
		var err error
		if a.vectors, err = expr.EvalAll(ctx, a.vectors[:0], args, rows); err != nil {
			return err
		}
		a.flatArgs = column.Resize(a.flatArgs, max(len(a.flatArgs), len(args)))
		in.SetArgs(a.vectors, a.flatArgs)
		if err := a.update(ctx, i); err != nil {
			return err
		} else if a.observe != nil {
			a.observe(i, in)
		}
	}
	return a.charge()
}

func (a *accumulator) update(ctx context.Context, state int) error {
	if !a.slow[state] {
		a.grid.States[state].Update(&a.input)
		return nil
	}
	return a.updateInParts(ctx, a.grid.States[state])
}

func (a *accumulator) updateInParts(ctx context.Context, states agg.States) error {
	for _, part := range a.input.Parts() {
		states.Update(part)
		if err := cmp.Or(ctx.Err(), a.charge()); err != nil {
			return err
		}
	}
	return nil
}

func (a *accumulator) assignSlots(ctx context.Context, rows expr.Rows, together bool) (err error) {
	a.slots = column.Resize(a.slots, rows.Len())
	a.input.Slots = a.slots
	if len(a.keys) == 0 {
		clear(a.slots)
	} else if a.vectors, err = expr.EvalAll(ctx, a.vectors[:0], a.keys, rows); err != nil {
		return err
	} else if together {
		a.grid.PlaceKeys(a.cell, a.slots, a.vectors)
		return nil
	} else {
		a.grid.Groups.Assign(a.slots, a.vectors)
	}
	times := a.input.Times
	for start := 0; start < len(times); {
		a.moveTo(times[start])
		end, bucket := start+1, a.bucket
		for end < len(times) && times[end] < bucket.End && times[end] >= bucket.Start {
			end++
		}
		a.grid.Place(a.cell, a.slots[start:end])
		start = end
	}
	return nil
}
