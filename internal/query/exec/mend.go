package exec

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

const reasonMend = "samples out of order"

// Break is an agg.Ordered state whose samples interleaved.
type Break struct {
	Cell   *grid.Cell
	Member grid.Member
	Column int
}

// Breaks lists the broken states in some cells of a grid.
func Breaks(g *grid.Grid, cells []*grid.Cell) (breaks []Break) {
	for i, states := range g.States {
		ordered, ok := states.(agg.Ordered)
		if !ok || !ordered.EverBroken() {
			continue
		}
		for _, c := range cells {
			for _, m := range c.Members {
				if ordered.Broken(m.Slot) {
					breaks = append(breaks, Break{c, m, i})
				}
			}
		}
	}
	return breaks
}

// Mend reads again the rows, at the given times of a scan, behind broken states. It only reads
// g; the function that it returns replaces those states.
func (r *Run) Mend(ctx context.Context, n *plan.Scan, within column.Ranges, by Grouping, g *grid.Grid, breaks []Break) (apply func(), err error) {
	return r.mend(ctx, by, g, breaks, func(times column.Ranges, groups *expr.Expr, to sink) error {
		narrowed := *n
		narrowed.Filter = expr.And(n.Filter, groups)
		return r.scan(ctx, &narrowed, []*Piece{{Reason: reasonMend, Times: times.Intersect(within)}}, to)
	})
}

// mendAggregate leaves none of an aggregate's states broken.
func (r *Run) mendAggregate(ctx context.Context, n *plan.Aggregate, by Grouping, g *grid.Grid) (err error) {
	breaks := Breaks(g, g.Cells())
	if len(breaks) == 0 {
		return nil
	}
	var apply func()
	if scan, ok := n.Input.(*plan.Scan); ok {
		apply, err = r.Mend(ctx, scan, wholeScan(scan).Times, by, g, breaks)
	} else {
		apply, err = r.mend(ctx, by, g, breaks, func(_ column.Ranges, groups *expr.Expr, to sink) error {
			return r.push(ctx, n.Input, filtered(groups, to))
		})
	}
	if err == nil {
		apply()
	}
	return err
}

func (r *Run) mend(ctx context.Context, by Grouping, g *grid.Grid, breaks []Break, feed func(column.Ranges, *expr.Expr, sink) error) (func(), error) {
	traced := Grouping{Buckets: by.Buckets, Keys: by.Keys}
	traceOf := map[int]int{}
	var times column.Ranges
	var groups []uint32
	for _, b := range breaks {
		trace := plan.State{Type: agg.Trace, Args: by.States[b.Column].Args}
		if _, known := traceOf[b.Column]; !known {
			traceOf[b.Column], traced.States = len(traced.States), append(traced.States, trace)
		}
		times, groups = append(times, by.Buckets.Of(b.Cell.Start)), append(groups, b.Member.Group)
	}
	slices.Sort(groups)
	wanted, err := amongGroups(by.Keys, g.Groups.Keys(slices.Compact(groups)))
	if err != nil {
		return nil, err
	}
	traces := traced.NewGrid()
	err = r.accumulate(ctx, traces, 0, traced, func(to sink) error { return feed(slices.Compact(times).Union(nil), wanted, to) })
	return func() {
		for _, b := range breaks {
			states := g.States[b.Column].(agg.Ordered)
			states.Clear(b.Member.Slot)
			if slot, ok := traces.Cell(b.Cell.Start).Find(traces.Groups.Adopt(g.Groups, b.Member.Group)); ok {
				for _, p := range slices.Backward(agg.Points(traces.States[traceOf[b.Column]], slot)) {
					states.Prepend(b.Member.Slot, p)
				}
			}
		}
	}, err
}

// amongGroups returns a condition that the rows of some groups pass, and few others.
func amongGroups(keys []*expr.Expr, values []*column.Vector) (condition *expr.Expr, _ error) {
	for k, key := range keys {
		set, texts := map[column.Value]bool{}, []string{}
		for i := range values[k].Len() {
			v := values[k].At(i)
			if !set[v] && v.Kind() == column.String {
				texts = append(texts, v.Text())
			}
			set[v] = true
		}
		kernel := expr.Kernel{Unary: func(v column.Value, _ *expr.Scratch) column.Value { return column.BoolValue(set[v]) }}
		if len(texts) == len(set) {
			kernel.Texts = texts
		}
		test, err := expr.Call(expr.Custom("among", kernel), key)
		if err != nil {
			return nil, err
		}
		condition = expr.And(condition, test)
	}
	return condition, nil
}
