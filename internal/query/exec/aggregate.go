package exec

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/query/column"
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
