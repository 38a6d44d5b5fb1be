package dql

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// minLookback is how far before a bucket a series' previous sample may lie, unless the step is longer.
const minLookback = int64(5 * time.Minute)

// branch is the aggregates of a query that read the same rows. Most queries have one.
type branch struct {
	shift int64
	// groups makes the query's points. It reads series, if that is set, and otherwise the rows.
	groups, series *plan.Aggregate
}

// branchFor returns the branch at the current shift that aggregates rollups, or else rows.
func (c *compiler) branchFor(g *grouping, rolled bool) *branch {
	for _, b := range g.branches {
		if b.shift == c.shift && (b.series != nil) == rolled {
			return b
		}
	}
	c.countTerms(c.query, subqueryTerms*min(1, len(g.branches)))
	b := &branch{shift: c.shift, groups: &plan.Aggregate{Buckets: g.buckets, Fill: g.times, MaxBuckets: MaxPoints}}
	if rolled {
		b.series = &plan.Aggregate{Buckets: g.buckets, MaxBuckets: 2 * MaxPoints, Feeds: true}
		b.perSeries(expr.Column(column.SeriesName))
		if c.onlySource == "" {
			b.perSeries(expr.Column(column.SourceName))
		}
	}
	for _, key := range g.columns {
		b.groups.Keys = append(b.groups.Keys, plan.Named{Name: key.Name, Expr: b.perSeries(key.Expr)})
	}
	g.branches = append(g.branches, b)
	return b
}

// perSeries returns a value of the rows that does not change within a series, as the branch's groups read it.
func (b *branch) perSeries(e *expr.Expr) *expr.Expr {
	if b.series == nil {
		return e
	}
	return keyColumn(&b.series.Keys, "#series", e)
}

// keyColumn returns the column that holds a key, adding it if it is new.
func keyColumn(keys *[]plan.Named, prefix string, e *expr.Expr) *expr.Expr {
	at := slices.IndexFunc(*keys, func(k plan.Named) bool { return expr.Same(k.Expr, e) })
	if at < 0 {
		at = len(*keys)
		*keys = append(*keys, plan.Named{Name: prefix + strconv.Itoa(at), Expr: e})
	}
	return expr.Column((*keys)[at].Name)
}

// add returns the column that holds the result of an aggregate of a node.
func (g *grouping) add(node *plan.Aggregate, fn *agg.Function, args ...*expr.Expr) *expr.Expr {
	at := slices.IndexFunc(node.Calls, func(c plan.Call) bool { return c.Func.Name == fn.Name && slices.EqualFunc(c.Args, args, expr.Same) })
	if at < 0 {
		at = len(node.Calls)
		node.Calls = append(node.Calls, plan.Call{Name: g.newColumn(), Func: fn, Args: args})
	}
	return expr.Column(node.Calls[at].Name)
}

func (g *grouping) newColumn() string {
	g.named++
	return "#value" + strconv.Itoa(g.named-1)
}

// connect gives a branch its input, once all its aggregates are known.
func (c *compiler) connect(g *grouping, b *branch) *plan.Aggregate {
	defer c.shiftTo(b.shift)()
	first := b.groups
	if b.series != nil {
		first, b.groups.Input = b.series, b.series
	}
	times := c.stored(g.times)
	first.Buckets.Shift = c.storedShift()
	if !first.Fill.Empty() {
		first.Fill = times
	}
	windows := &plan.Windows{Range: times, Width: g.sliding}
	if b.series != nil && slices.ContainsFunc(b.series.Calls, func(call plan.Call) bool { return looksBack(call.Func) }) {
		windows.Lookback = max(g.buckets.Step, minLookback)
	}
	if windows.Width != 0 || windows.Lookback != 0 {
		first.Windows, times = windows, windows.Reach(first.Buckets)
	}
	first.Input = c.read(times, true)
	return b.groups
}

func looksBack(fn *agg.Function) bool {
	_, ok := fn.State.New().(agg.Sequence)
	return ok
}

// shiftTo changes the shift, and returns what changes it back.
func (c *compiler) shiftTo(shift int64) (restore func()) {
	before := c.shift
	c.shift = shift
	return func() { c.shift = before }
}

func (c *compiler) shiftBy(by *syntax.Duration) (restore func()) {
	if int64(by.Value) > plan.MaxStep-c.shift {
		c.fail(by, "a query can be shifted by at most 10y", "")
	}
	return c.shiftTo(c.shift + int64(by.Value))
}

// points returns the node that gives a row for each group and bucket, with every column that the grouping handed out.
func (c *compiler) points(g *grouping) plan.Node {
	if len(g.branches) == 0 {
		c.branchFor(g, false)
	}
	if len(g.branches) == 1 && len(g.passes) == 0 {
		return c.connect(g, g.branches[0])
	}
	var parts []*Query
	for _, b := range g.branches {
		out, l := new(output), &layout{seriesLimit: plan.NoLimit}
		out.Input = c.connect(g, b)
		l.show(out, column.TimeName, expr.Column(column.TimeName))
		for _, call := range b.groups.Calls {
			l.show(out, call.Name, expr.Column(call.Name))
		}
		for _, key := range g.columns {
			l.groupBy, l.keys = append(l.groupBy, key.Name), append(l.keys, expr.Column(key.Name))
		}
		l.project = plan.Optimize(&out.Project).(*plan.Project)
		parts = append(parts, &Query{Plan: l.project, groupBy: l.groupBy, produce: c.collect(l)})
	}
	all := parts[0]
	if len(parts) > 1 {
		all = c.joined(c.query, parts)
	}
	return c.given("points", []*Query{all}, column.AllTime, func(ctx context.Context, run *exec.Run) (*Result, error) {
		r, err := all.produce(ctx, run)
		for i := 0; i < len(g.passes) && err == nil; i++ {
			err = g.passes[i].addTo(ctx, run.Account, r)
		}
		return r, err
	})
}
