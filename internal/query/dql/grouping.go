package dql

import (
	"slices"
	"strconv"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// key is one item of BY.
type key struct {
	name    string     // of its tag
	text    string     // of the expression it stands for
	ofRow   *expr.Expr // computes it from a stored row
	ofGroup *expr.Expr // reads it from the aggregate's output
}

// grouping collects the keys and aggregate calls of a query while its expressions are lowered.
type grouping struct {
	times   column.Range
	buckets plan.Buckets
	sliding int64
	time    *expr.Expr // of a point

	keys    []key
	columns []plan.Named // the different keys

	branches []*branch
	passes   []pass
	named    int

	// picks is the aggregate that gives a point several rows, if any. Unless it picks samples,
	// rowKey tells them apart and rowFilter says which count.
	picks             *syntax.Call
	rowKey, rowFilter *expr.Expr
}

func (c *compiler) keys(implied []string) []key {
	var keys []key
	for _, name := range implied {
		keys = append(keys, key{name: name, text: name, ofRow: expr.Column(name)})
	}
	for _, item := range c.query.By {
		node := asField(item.Expr)
		name := syntax.ColumnName(node)
		if item.Alias != nil {
			name = item.Alias.Text
		}
		if slices.ContainsFunc(keys, func(k key) bool { return k.name == name }) {
			if item.Alias != nil {
				c.fail(item.Alias, "two BY keys are named "+strconv.Quote(name), "")
			}
			continue
		}
		if ref, ok := node.(*syntax.Name); ok {
			for _, selected := range c.query.Select {
				if selected.Alias != nil && selected.Alias.Text == ref.Text && !c.hasAggregate(selected.Expr) {
					node = selected.Expr
				}
			}
		}
		if isTime(node, scope{}) {
			c.fail(node, "rows are grouped in time by a step, not with BY", "write a step before BY, as in [::1m]")
		}
		keys = append(keys, key{name: name, text: syntax.ColumnName(node), ofRow: c.call(item, scalar.GroupKey, c.lower(node, scope{place: "BY"}))})
	}
	return keys
}

// newGrouping divides the query's range, aligning its start if asked.
func (c *compiler) newGrouping(q *Query, clause *syntax.Time, keys []key) *grouping {
	g := &grouping{keys: keys, buckets: c.buckets(clause, q.Times), time: expr.Column(column.TimeName)}
	if g.buckets.Step == 0 {
		end := q.Times.End
		if end >= column.MaxTime {
			end = c.closed(q.Times).End - 1
		}
		g.time = intLiteral(end)
	} else if c.request.AlignTime && q.Times.Start > column.MinTime {
		q.Times.Start = max(g.buckets.Of(q.Times.Start).Start, column.MinTime)
	}
	g.times = q.Times
	q.Step, q.Window = time.Duration(g.buckets.Step), time.Duration(g.buckets.Step)
	if c.sliding != nil {
		c.slide(q, g)
	}
	if clause.Rollup != nil {
		c.rollup = c.rollupOf(clause.Rollup, c.arguments(clause.Rollup))
	}
	for i := range keys {
		keys[i].ofGroup = keyColumn(&g.columns, "#key", keys[i].ofRow)
	}
	return g
}

func (c *compiler) slide(q *Query, g *grouping) {
	if g.buckets.Step == 0 {
		c.needsStep()
	}
	q.Window, g.sliding, g.times = c.sliding.Value, int64(c.sliding.Value), c.closed(q.Times)
	if q.Window < time.Millisecond || g.sliding > plan.MaxStep {
		c.fail(c.slidingPlace(), "a sliding range must be between 1ms and 10y", "")
	} else if g.buckets.Count(g.times) > MaxPoints {
		panic(refusal{c.tooManyPoints(g.times)})
	}
}

func (c *compiler) needsStep() {
	c.fail(c.slidingPlace(), "a sliding range needs a step", "write both, as in [::1m:10m]")
}

// slidingPlace is where the sliding range is written, unless window() gave it.
func (c *compiler) slidingPlace() syntax.Node {
	if c.sliding.End == 0 {
		return c.query
	}
	return c.sliding
}

// windowSeconds returns how long a point's rows had to arrive, which is less at the ends of the range.
func (c *compiler) windowSeconds(g *grouping) *expr.Expr {
	windows := plan.Windows{Range: g.times, Width: g.sliding}
	if g.buckets.Step == 0 {
		windows.Range = c.closed(g.times)
	}
	return c.call(c.query, expr.Custom("window_seconds", expr.Kernel{Unary: func(t column.Value, _ *expr.Scratch) column.Value {
		rows := windows.Of(g.buckets, t.Int()).Rows
		return column.FloatValue(float64(uint64(max(rows.End, rows.Start)-rows.Start)) / 1e9)
	}}), g.time)
}

// keyFor returns the key that a node names or repeats, or nil.
func (g *grouping) keyFor(node syntax.Expr) *key {
	if g == nil || len(g.keys) == 0 {
		return nil
	}
	at := -1
	switch n := node.(type) {
	case *syntax.Name:
		at = slices.IndexFunc(g.keys, func(k key) bool { return k.name == n.Text || k.text == n.Text })
	case *syntax.Call, *syntax.Binary, *syntax.Unary, *syntax.Logical, *syntax.Case:
		text := syntax.ColumnName(node)
		at = slices.IndexFunc(g.keys, func(k key) bool { return k.text == text })
	}
	if at < 0 {
		return nil
	}
	return &g.keys[at]
}
