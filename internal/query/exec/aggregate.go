package exec

import (
	"context"
	"fmt"
	"slices"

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
	by := Grouping{Buckets: n.Panes(), Keys: plan.Exprs(n.Keys)}
	out := finisher{node: n}
	by.States, out.stateOfCall = n.States()

	states, err := r.statesOf(ctx, n, by)
	if err != nil {
		return err
	}
	if !by.Buckets.Divides() && len(n.Keys) == 0 {
		states.Slot(states.Cell(column.MinTime), 0, 0)
		states.Grow()
	}
	states, cells, err := r.pointsOf(ctx, n, by, states, column.Ranges{n.Points()})
	if err != nil {
		return err
	}
	filled, err := r.filledBuckets(n, cells)
	if err != nil {
		return err
	}
	if out.states, out.next = states, to.open(); len(n.Calls) == 1 && n.Calls[0].Func.Samples != nil {
		return out.emitSamples(ctx, cells)
	}
	return out.emitAll(ctx, cells, filled)
}

func (r *Run) statesOf(ctx context.Context, n *plan.Aggregate, by Grouping) (*grid.Grid, error) {
	if scan, onScan := n.Input.(*plan.Scan); onScan && len(r.Peers) > 0 {
		return r.statesOfShards(ctx, n, scan, by)
	}
	if may, err := r.maySample(ctx, n); err != nil {
		return nil, err
	} else if may {
		return r.sample(ctx, n, by)
	}
	start := r.HeadStarts[n]
	if start == nil {
		states := by.NewGrid()
		return states, r.accumulate(ctx, states, 0, by, func(to sink) error { return r.push(ctx, n.Input, to) })
	}
	states := start.States
	held := meter{r.Account, states.BytesWithGroups()}
	scan, onScan := n.Input.(*plan.Scan)
	if !onScan {
		err := r.accumulate(ctx, states, held.charged, by, func(to sink) error { return r.push(ctx, n.Input, to) })
		if err == nil {
			start.Keep(states)
		}
		return states, err
	}
	if !states.IsOrdered() {
		return states, r.accumulate(ctx, states, held.charged, by, func(to sink) error { return r.scan(ctx, scan, start.Missing, to) })
	}
	// Rows on both sides of a stored state would interleave with it, so each stretch of them is folded apart.
	apart := by
	apart.Buckets.Cuts = slices.Clone(by.Buckets.Cuts)
	var unstored column.Ranges
	for _, piece := range start.Missing {
		if piece.AfterSeq == 0 {
			unstored = unstored.Union(piece.Times)
		}
	}
	for _, stretch := range unstored {
		apart.Buckets.Cuts = append(apart.Buckets.Cuts, stretch.Start, stretch.End)
	}
	slices.Sort(apart.Buckets.Cuts)
	stretches, err := r.Accumulate(ctx, scan, start.Missing, apart)
	if err != nil {
		return nil, err
	}
	merger := grid.NewMerger(stretches.Groups, states.Groups, nil)
	for _, c := range stretches.Cells() {
		merger.Add(stretches, c, states, by.Buckets.Of(c.Start).Start)
	}
	merger.Flush()
	states.Sort()
	held.charged += stretches.BytesWithGroups()
	return states, held.set(states.BytesWithGroups())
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
