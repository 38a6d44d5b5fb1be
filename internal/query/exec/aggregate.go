package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// TooManyBucketsError says that the data has more occupied buckets than an aggregate allows.
type TooManyBucketsError struct{ Data column.Range }

func (e *TooManyBucketsError) Error() string {
	return fmt.Sprintf("the rows in %s fall into too many buckets", plan.FormatRange(e.Data))
}

func (r *Run) aggregate(ctx context.Context, n *plan.Aggregate, to sink) error {
	by := Grouping{Buckets: n.Buckets, Keys: plan.Exprs(n.Keys)}
	var stateOfCall []int
	by.States, stateOfCall = n.States()

	var states *grid.Grid
	var err error
	if start := r.HeadStarts[n]; start != nil {
		states = start.States
		err = r.accumulate(ctx, states, states.Bytes()+states.Groups.Bytes(), by, func(to sink) error {
			return r.scan(ctx, n.Input.(*plan.Scan), start.Missing, to)
		})
	} else {
		states = by.NewGrid()
		err = r.accumulate(ctx, states, 0, by, func(to sink) error { return r.push(ctx, n.Input, to) })
	}
	if err != nil {
		return err
	}
	if n.Buckets.Step == 0 && len(n.Keys) == 0 {
		states.Slot(states.Cell(column.MinTime), 0, 0)
		states.Grow()
	}
	filled, err := r.filledBuckets(n, states.Cells())
	if err != nil {
		return err
	}
	out := finisher{node: n, states: states, stateOfCall: stateOfCall, next: to.open()}
	return out.emitAll(ctx, filled)
}

// filledBuckets returns the start of every bucket that each group gets, newest first, or nil for only the occupied ones.
func (r *Run) filledBuckets(n *plan.Aggregate, cells []*grid.Cell) ([]int64, error) {
	if len(cells) == 0 || n.Buckets.Step == 0 {
		return nil, nil
	}
	data := column.Range{Start: cells[0].Start, End: cells[len(cells)-1].Start + 1}
	if len(cells) > n.MaxBuckets {
		return nil, &TooManyBucketsError{data}
	}
	fill := n.Fill
	if fill.Empty() {
		return nil, nil
	}
	if fill.Start <= column.MinTime {
		fill.Start = data.Start
	}
	if fill.End >= column.MaxTime {
		fill.End = data.End
	}
	count := n.Buckets.Count(fill)
	if count > uint64(n.MaxBuckets) {
		r.Unfilled = true
		return nil, nil
	}
	starts := make([]int64, 0, count)
	for t := fill.End; t > fill.Start; {
		t = n.Buckets.Of(t - 1).Start
		starts = append(starts, t)
	}
	return starts, nil
}

// noSlot marks a bucket in which a group has no rows.
const noSlot = ^uint32(0)

type point struct {
	time int64
	slot uint32
}

// finisher turns states into rows.
type finisher struct {
	node        *plan.Aggregate
	states      *grid.Grid
	stateOfCall []int
	next        consumer

	// The rows not yet sent. Codes index groups.
	times  []int64
	slots  []uint32
	codes  []uint16
	groups []uint32
}

// byGroup returns the occupied points, newest first within each group, and where each group's end.
func byGroup(states *grid.Grid) (points []point, ends []uint32) {
	ends = make([]uint32, states.Groups.Len())
	for _, c := range states.Cells() {
		for _, m := range c.Members {
			ends[m.Group]++
		}
	}
	total := uint32(0)
	for group, count := range ends {
		ends[group], total = total, total+count
	}
	points = make([]point, total)
	for _, c := range slices.Backward(states.Cells()) {
		for _, m := range c.Members {
			points[ends[m.Group]] = point{c.Start, m.Slot}
			ends[m.Group]++
		}
	}
	return points, ends
}

func (f *finisher) emitAll(ctx context.Context, filled []int64) error {
	points, ends := byGroup(f.states)
	var padded []point
	start := uint32(0)
	remaining := max(len(points), len(filled)*len(ends))
	for group, end := range ends {
		own := points[start:end]
		if start = end; len(own) > 0 && filled != nil {
			padded = pad(padded[:0], own, filled)
			own = padded
		}
		for len(own) > 0 {
			if f.times == nil {
				size := min(remaining, column.MaxRows)
				f.times, f.codes, f.slots = make([]int64, 0, size), make([]uint16, 0, size), slices.Grow(f.slots, size)
			}
			take := min(len(own), column.MaxRows-len(f.times))
			for _, p := range own[:take] {
				f.times, f.slots, f.codes = append(f.times, p.time), append(f.slots, p.slot), append(f.codes, uint16(len(f.groups)))
			}
			own, f.groups, remaining = own[take:], append(f.groups, uint32(group)), remaining-take
			if len(f.times) < column.MaxRows {
				continue
			}
			if err := f.flush(ctx); err != nil {
				return err
			}
		}
	}
	return f.flush(ctx)
}

// pad appends a point for each of the filled buckets, which include all the occupied ones.
func pad(dst, occupied []point, filled []int64) []point {
	for _, t := range filled {
		if len(occupied) > 0 && occupied[0].time == t {
			dst, occupied = append(dst, occupied[0]), occupied[1:]
		} else {
			dst = append(dst, point{t, noSlot})
		}
	}
	return dst
}

func (f *finisher) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil || len(f.times) == 0 {
		return err
	}
	out := &Table{Rows: len(f.times)}
	out.add(column.TimeName, column.FromInts(f.times))
	for k, values := range f.states.Groups.Keys(f.groups) {
		values.Stamp = column.NewStamp()
		out.add(f.node.Keys[k].Name, &column.Vector{Codes: f.codes, Dict: values})
	}
	for i, call := range f.node.Calls {
		values, states := &column.Vector{Words: make([]uint64, 0, out.Rows)}, f.states.States[f.stateOfCall[i]]
		for _, slot := range f.slots {
			if slot == noSlot {
				values.Append(column.Value{})
			} else {
				values.Append(call.Func.Finish(states, slot))
			}
		}
		out.add(call.Name, values)
	}
	f.times, f.codes, f.slots, f.groups = nil, nil, f.slots[:0], f.groups[:0]
	return f.next(ctx, expr.All(out))
}
