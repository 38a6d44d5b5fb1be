package dql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// aggregate is an aggregate function and the conversion that its argument goes through.
type aggregate struct {
	fn      *agg.Function
	convert *expr.Function
}

var lastValue = aggregate{agg.Last, nil}

var aggregates = map[string]aggregate{
	"count": {agg.Count, scalar.Numeric}, "sum": {agg.Sum, scalar.Numeric}, "avg": {agg.Avg, scalar.Numeric},
	"min": {agg.Min, scalar.Numeric}, "max": {agg.Max, scalar.Numeric}, "stddev": {agg.StdDev, scalar.Numeric},
	"first": {agg.First, nil}, "last": lastValue, "last_row": lastValue, "any": lastValue, "mode": {agg.Mode, scalar.Exact},
	"median": {agg.Percentile(50), scalar.Numeric}, "count_distinct": {agg.CountDistinct, scalar.Canonical},
}

// otherAggregates give one value, but take parameters or are made of several.
var otherAggregates = strings.Fields(`percentile spread count_filter count_series default rate_over_sum rate_over_count
	collect collect_distinct field_values corr histogram_quantile`)

// listingAggregates tell values apart, so they are of use on tags too.
var listingAggregates = strings.Fields("count_distinct mode collect collect_distinct field_values distinct distinct_by_collapse")

// percentileIn reads the number in a name such as p99.
func percentileIn(name string) (uint64, bool) {
	digits, found := strings.CutPrefix(name, "p")
	p, err := strconv.ParseUint(digits, 10, 32)
	return p, found && err == nil
}

func isAggregate(name string) bool {
	_, isPercentile := percentileIn(name)
	return isPercentile || aggregates[name].fn != nil || slices.Contains(otherAggregates, name) || slices.Contains(tabulars, name)
}

// makesPoints reports whether a node turns rows into a point for each group and bucket.
func (c *compiler) makesPoints(n syntax.Node) bool {
	_, isShift := n.(*syntax.Shift)
	call, isCall := n.(*syntax.Call)
	return isShift || isCall && (isAggregate(call.Func.Text) || isSeriesFunction(call.Func.Text) || c.isUserAggregate(call))
}

func (c *compiler) hasAggregate(node syntax.Node) bool {
	_, isQuery := node.(*syntax.Query)
	return !isQuery && holds(node, c.makesPoints)
}

// holds reports whether a node or a part of it, outside any subquery, passes a test.
func holds(node syntax.Node, test func(syntax.Node) bool) (found bool) {
	syntax.Inspect(node, func(n syntax.Node) bool {
		_, isQuery := n.(*syntax.Query)
		found = found || test(n)
		return !found && (!isQuery || n == node)
	})
	return found
}

// aggregated lowers an aggregate's argument, and returns the branch whose groups can read it.
func (c *compiler) aggregated(arg syntax.Expr, s scope) (*branch, *expr.Expr) {
	b, values := c.allAggregated([]syntax.Expr{arg}, s)
	return b, values[0]
}

func (c *compiler) allAggregated(args []syntax.Expr, s scope) (_ *branch, values []*expr.Expr) {
	inner := scope{place: "another aggregate", keepsText: s.keepsText}
	if c.rollup.fn != nil || slices.ContainsFunc(args, func(arg syntax.Expr) bool {
		return holds(arg, func(n syntax.Node) bool {
			call, ok := n.(*syntax.Call)
			return ok && isSeriesFunction(call.Func.Text)
		})
	}) {
		inner.rollsUpFor = s.groups
	}
	for _, arg := range args {
		if arg = asField(arg); s.aliases != nil {
			c.refuseAliases(arg)
		}
		values = append(values, c.lower(arg, inner))
	}
	return c.branchFor(s.groups, inner.rollsUpFor != nil), values
}

func isEveryRow(args []syntax.Expr) bool {
	if len(args) != 1 {
		return len(args) == 0
	}
	_, all := asField(args[0]).(*syntax.Star)
	return all
}

func (c *compiler) needGroups(n *syntax.Call, s scope) {
	if s.groups == nil {
		hint := ""
		if s.place == whereClause {
			hint = "test an aggregate with HAVING, after BY"
		}
		c.fail(n, n.Func.Text+"() cannot stand in "+s.place, hint)
	}
}

func (c *compiler) aggregateCall(n *syntax.Call, s scope) *expr.Expr {
	name, args, g := n.Func.Text, c.positional(n), s.groups
	if c.needGroups(n, s); slices.Contains(tabulars, name) {
		c.fail(n, name+" gives rows or columns of its own, so it can only be a whole item of the select list", "")
	}
	c.countTerms(n, 1)
	switch {
	case (name == "count" || name == "rate_over_count" || name == "count_series") && isEveryRow(args):
		args = []syntax.Expr{nil}
	case len(args) == 0:
		c.fail(n, name+" takes one argument", "write "+name+"(field)")
	}
	subject, parameters := args[0], args[1:]
	s.keepsText = slices.Contains(listingAggregates, name)
	of := func(chosen aggregate) *expr.Expr {
		if subject == nil {
			b, _ := c.allAggregated(nil, s)
			return g.add(b.groups, agg.CountRows)
		}
		b, value := c.aggregated(subject, s)
		if chosen.convert != nil {
			value = c.call(n, chosen.convert, value)
		}
		return g.add(b.groups, chosen.fn, value)
	}
	size := func() int {
		if len(parameters) == 0 {
			return agg.Unlimited
		}
		return c.size(n, c.parameter(n, parameters, "the most values"))
	}
	switch name {
	case "percentile":
		if len(parameters) != 1 {
			c.fail(n, "percentile takes a field and a number from 0 to 100", "write percentile(field, 99)")
		}
		return of(c.rollupOf(n, parameters))
	case "collect", "field_values":
		return of(aggregate{agg.Collect(size()), nil})
	case "collect_distinct":
		return of(aggregate{agg.CollectDistinct(size()), scalar.Exact})
	case "default":
		fallback := c.constant(c.parameter(n, parameters, "the value for a group that has none"))
		return c.call(n, scalar.Coalesce, c.lower(asField(subject), s), expr.Literal(fallback))
	case "count_filter":
		listed := &syntax.Binary{Span: n.Span, Op: syntax.OpIn, Left: subject, Right: c.parameter(n, parameters, "a list of values")}
		subject = &syntax.Case{Span: n.Span, Whens: []*syntax.When{{Span: n.Span, Condition: listed, Result: &syntax.Int{Value: 1}}}}
		return of(aggregates["count"])
	case "corr":
		b, values := c.allAggregated([]syntax.Expr{subject, c.parameter(n, parameters, "the other field")}, s)
		return g.add(b.groups, agg.Correlation, c.call(n, scalar.Numeric, values[0]), c.call(n, scalar.Numeric, values[1]))
	case "histogram_quantile":
		q := c.number(n, c.parameter(n, parameters, "a quantile from 0 to 1"), "a quantile", -math.MaxFloat64, math.MaxFloat64)
		b, count := c.aggregated(subject, s)
		bound := b.perSeries(c.call(n, scalar.Coalesce, expr.Column("le"), expr.Column("vmrange")))
		return g.add(b.groups, agg.BucketQuantile(q), bound, c.call(n, scalar.Numeric, count))
	}
	c.noParameters(n, parameters)
	switch inner, _ := subject.(*syntax.Call); {
	case name == "count" && inner != nil && inner.Func.Text == "distinct" && len(inner.Args) == 1:
		subject, s.keepsText = c.arguments(inner)[0], true
		return of(aggregates["count_distinct"])
	case name == "spread":
		return c.call(n, scalar.Subtract, of(aggregates["max"]), of(aggregates["min"]))
	case name == "rate_over_sum" || name == "rate_over_count":
		return c.call(n, scalar.Divide, of(aggregates[strings.TrimPrefix(name, "rate_over_")]), c.windowSeconds(g))
	case name == "count_series":
		return c.countSeries(n, subject, s)
	}
	return of(c.simpleAggregate(n))
}

func (c *compiler) countSeries(n *syntax.Call, having syntax.Expr, s scope) *expr.Expr {
	if having == nil {
		having = &syntax.Bool{Value: true}
	}
	b, value := c.aggregated(having, s)
	identity := b.perSeries(expr.Column(column.SeriesName))
	if c.onlySource == "" {
		identity = c.call(n, scalar.Concat, b.perSeries(expr.Column(column.SourceName)), stringLiteral("\x00"), identity)
	}
	return s.groups.add(b.groups, agg.CountDistinct, c.call(n, expr.CaseFunc, c.call(n, scalar.Present, value), identity, expr.Literal(column.Value{})))
}

// simpleAggregate returns the function that a call names, if it takes one value and no parameter.
func (c *compiler) simpleAggregate(n *syntax.Call) aggregate {
	name := n.Func.Text
	switch p, ok := percentileIn(name); {
	case ok && p > 100:
		c.fail(n.Func, "a percentile runs from 0 to 100", "write percentile(field, "+name[1:3]+"."+name[3:]+")")
	case ok:
		return aggregate{agg.Percentile(float64(p)), scalar.Numeric}
	}
	return aggregates[name]
}

// refuseAliases keeps an alias inside an aggregate from being read as a field that no row has.
func (c *compiler) refuseAliases(arg syntax.Expr) {
	for _, item := range c.query.Select {
		// In sum(bytes) AS bytes, the name is plainly a field too.
		if item.Alias == nil || findName(item.Expr, item.Alias.Text) != nil {
			continue
		}
		if name := findName(arg, item.Alias.Text); name != nil {
			c.fail(name, "an aggregate here reads stored fields, but "+name.Text+" is an alias",
				"use the alias alone, or rename it if a field has that name")
		}
	}
}

func findName(node syntax.Node, text string) (found *syntax.Name) {
	syntax.Inspect(node, func(n syntax.Node) bool {
		if name, ok := n.(*syntax.Name); ok && name.Text == text {
			found = name
		}
		return found == nil
	})
	return found
}
