package exec

import (
	"context"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// pointsOf turns the states of panes into those of the points at the wanted times. It returns their
// grid, and in order of time a cell for each point, which starts at the point's label.
func (r *Run) pointsOf(ctx context.Context, n *plan.Aggregate, by Grouping, panes *grid.Grid, wanted column.Ranges) (*grid.Grid, []*grid.Cell, error) {
	if err := r.mendAggregate(ctx, n, by, panes); err != nil || n.Windows == nil {
		return panes, panes.Cells(), err
	}
	w, states, types := n.Windows, panes, plan.Types(by.States)
	var points []*grid.Cell
	if w.Width != 0 {
		states = grid.New(panes.Groups, types)
		if err := r.slide(ctx, panes, states, w.Within(n.Buckets, wanted), types); err != nil {
			return nil, nil, err
		}
		points = states.Cells()
	}
	for i := 0; i < len(wanted) && w.Width == 0; i++ {
		for _, c := range panes.Within(wanted[i]) {
			points = append(points, &grid.Cell{Start: n.Buckets.Of(c.Start).Start, Members: c.Members})
		}
	}
	for i := 0; i < len(types) && w.Lookback != 0; i++ {
		if sequence, ok := states.States[i].(agg.Sequence); ok {
			lookBack(n, panes.Cells(), panes.States[i].(agg.Sequence), points, sequence, panes.Groups.Len())
		}
	}
	return states, points, ctx.Err()
}

// slide merges panes into overlapping windows. All the windows that hold one instant
// are each a stretch before it and a stretch after, so two sweeps from there serve them all.
func (r *Run) slide(ctx context.Context, panes, into *grid.Grid, windows []plan.Window, types []*agg.Type) error {
	held := meter{account: r.Account}
	merger := grid.NewMerger(panes.Groups, panes.Groups, nil)
	var running *grid.Grid
	give := func(to plan.Window, more []*grid.Cell, backward bool) error {
		for i := range more {
			if backward {
				i = len(more) - 1 - i
			}
			merger.Add(panes, more[i], running, 0)
		}
		for _, c := range running.Cells() {
			merger.Add(running, c, into, to.Label)
		}
		merger.Flush()
		if err := ctx.Err(); err != nil {
			return err
		}
		return held.set(into.Bytes() + running.Bytes())
	}
	between := func(start, end int64) []*grid.Cell { return panes.Within(column.Range{Start: start, End: end}) }
	for len(windows) > 0 {
		pivot, count := windows[0].Rows.End, 1
		for count < len(windows) && windows[count].Rows.Start < pivot {
			count++
		}
		running = grid.New(panes.Groups, types)
		for i, reached := count-1, pivot; i >= 0; i, reached = i-1, windows[i].Rows.Start {
			if err := give(windows[i], between(windows[i].Rows.Start, reached), true); err != nil {
				return err
			}
		}
		running = grid.New(panes.Groups, types)
		for i := 1; i < count; i++ {
			if err := give(windows[i], between(windows[i-1].Rows.End, windows[i].Rows.End), false); err != nil {
				return err
			}
		}
		windows = windows[count:]
	}
	into.Sort()
	return nil
}

// lookBack puts before each point's samples the latest one of its group from an earlier pane.
func lookBack(n *plan.Aggregate, panes []*grid.Cell, ofPanes agg.Sequence, points []*grid.Cell, ofPoints agg.Sequence, groups int) {
	previous := make([]agg.Point, groups)
	for group := range previous {
		previous[group].Time = column.MinTime - 1
	}
	for _, c := range points {
		window := n.Windows.Of(n.Buckets, c.Start)
		for ; len(panes) > 0 && panes[0].Start < window.Rows.Start; panes = panes[1:] {
			for _, m := range panes[0].Members {
				if last, ok := ofPanes.Last(m.Slot); ok {
					previous[m.Group] = last
				}
			}
		}
		for _, m := range c.Members {
			if p := previous[m.Group]; p.Time >= window.Since {
				if _, occupied := ofPoints.Last(m.Slot); occupied {
					ofPoints.Prepend(m.Slot, p)
				}
			}
		}
	}
}
