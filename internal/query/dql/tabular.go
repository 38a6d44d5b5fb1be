package dql

import (
	"math"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/scalar"
)

// tabulars are the aggregates that give several rows or columns, and so stand alone in a select list.
var tabulars = []string{"distinct", "distinct_by_collapse", "top", "bottom", "histogram", "histogram_auto"}

// tabular returns the columns of such an aggregate. One without a name takes the item's.
func (c *compiler) tabular(n *syntax.Call, s scope) []plan.Named {
	name, args, g := n.Func.Text, c.positional(n), s.groups
	if len(args) == 0 {
		c.fail(n, name+" takes a field", "write "+name+"(field)")
	} else if len(c.query.Select) > 1 && name != "histogram_auto" {
		c.fail(n, name+" gives rows of its own, so it must be alone in the select list", "")
	}
	s.keepsText = slices.Contains(listingAggregates, name)
	b, value := c.aggregated(args[0], s)
	switch parameters := args[1:]; name {
	case "top", "bottom":
		pick := map[string]func(int) *agg.Function{"top": agg.Top, "bottom": agg.Bottom}[name]
		fn := pick(c.size(n, c.parameter(n, parameters, "the number of rows")))
		g.time, g.picks = expr.Column(column.TimeName), n
		return []plan.Named{{Expr: g.add(b.groups, fn, c.call(n, scalar.Numeric, value))}}
	case "histogram":
		return c.fixedHistogram(n, parameters, g, b, value)
	case "histogram_auto":
		c.noParameters(n, parameters)
		value = c.call(n, scalar.Numeric, value)
		columns := []plan.Named{
			{Name: "lower_bounds", Expr: g.add(b.groups, agg.LowerBounds, value)}, {Name: "upper_bounds", Expr: g.add(b.groups, agg.UpperBounds, value)},
			{Name: "counts", Expr: g.add(b.groups, agg.BucketSizes, value)}, {Name: "min", Expr: g.add(b.groups, agg.Percentile(0), value)},
		}
		for _, p := range []int{50, 75, 90, 95, 99} {
			columns = append(columns, plan.Named{Name: "p" + strconv.Itoa(p), Expr: g.add(b.groups, agg.Percentile(float64(p)), value)})
		}
		return append(columns, plan.Named{Name: "max", Expr: g.add(b.groups, agg.Percentile(100), value)})
	case "distinct":
		c.noParameters(n, parameters)
	}
	c.rowForEach(n, g, b, c.call(n, scalar.Canonical, value))
	columns := []plan.Named{{Expr: g.add(b.groups, agg.Last, value)}}
	for _, parameter := range args[1:] {
		for _, field := range itemsOf(parameter) {
			from, value := c.aggregated(field, s)
			columns = append(columns, plan.Named{Name: syntax.ColumnName(asField(field)), Expr: g.add(from.groups, agg.Last, value)})
		}
	}
	return columns
}

func (c *compiler) noParameters(n *syntax.Call, parameters []syntax.Expr) {
	if len(parameters) > 0 {
		c.fail(n, n.Func.Text+" takes one argument", "write "+n.Func.Text+"(field)")
	}
}

// rowForEach divides each point by a further key, and returns that key's column.
func (c *compiler) rowForEach(n *syntax.Call, g *grouping, b *branch, value *expr.Expr) *expr.Expr {
	const name = "#row"
	b.groups.Keys, b.groups.Fill = append(b.groups.Keys, plan.Named{Name: name, Expr: value}), column.Range{}
	g.rowKey, g.picks = expr.Column(name), n
	g.rowFilter = c.call(n, scalar.Present, g.rowKey)
	return g.rowKey
}

func (c *compiler) fixedHistogram(n *syntax.Call, parameters []syntax.Expr, g *grouping, b *branch, value *expr.Expr) []plan.Named {
	if len(parameters) < 3 || len(parameters) > 4 {
		c.fail(n, "histogram takes a field, its lowest and highest values, the width of a bucket, and perhaps the least count", "write histogram(field, 0, 1000, 100)")
	}
	low := c.number(n, parameters[0], "the lowest value", -math.MaxFloat64, math.MaxFloat64)
	high := c.number(n, parameters[1], "the highest value", low, math.MaxFloat64)
	width := c.number(n, parameters[2], "the width", math.SmallestNonzeroFloat64, math.MaxFloat64)
	args := []*expr.Expr{value}
	for _, f := range []float64{low, high, width} {
		args = append(args, expr.Literal(column.FloatValue(f)))
	}
	bound, count := c.rowForEach(n, g, b, c.call(n, scalar.BucketBound, args...)), g.add(b.groups, agg.CountRows)
	if len(parameters) == 4 {
		least := column.FloatValue(c.number(n, parameters[3], "the least count", 0, math.MaxFloat64))
		g.rowFilter = expr.And(g.rowFilter, c.call(n, scalar.GreaterOrEqual, count, expr.Literal(least)))
	}
	return []plan.Named{{Name: "bucket_le", Expr: bound}, {Name: "count", Expr: count}}
}

// checkTabular refuses what cannot be lined up with the rows of a tabular aggregate.
func (c *compiler) checkTabular(g *grouping) {
	if g.picks == nil {
		return
	}
	calls := g.branches[0].groups.Calls
	if len(g.branches) > 1 || len(g.passes) > 0 || len(calls) > 1 && slices.ContainsFunc(calls, func(call plan.Call) bool { return call.Func.Samples != nil }) {
		c.fail(g.picks, g.picks.Func.Text+" gives rows of its own, so it cannot be combined with other aggregates", "give it an alias, and use that in HAVING or ORDER BY")
	}
}
