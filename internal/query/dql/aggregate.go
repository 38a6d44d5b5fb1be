package dql

import (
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
	"first": {agg.First, nil}, "last": lastValue,
	"median": {agg.Percentile(50), scalar.Numeric}, "count_distinct": {agg.CountDistinct, scalar.Canonical},
}

// percentileIn reads the number in a name such as p99.
func percentileIn(name string) (uint64, bool) {
	digits, found := strings.CutPrefix(name, "p")
	p, err := strconv.ParseUint(digits, 10, 32)
	return p, found && err == nil
}

func isAggregate(name string) bool {
	_, isPercentile := percentileIn(name)
	return isPercentile || name == "percentile" || name == "spread" || aggregates[name].fn != nil
}

func hasAggregate(node syntax.Node) (found bool) {
	syntax.Inspect(node, func(n syntax.Node) bool {
		call, ok := n.(*syntax.Call)
		found = found || ok && isAggregate(call.Func.Text)
		return !found
	})
	return found
}

func (c *compiler) aggregateCall(n *syntax.Call, s scope) *expr.Expr {
	name := n.Func.Text
	if s.groups == nil {
		hint := ""
		if s.place == whereClause {
			hint = "test an aggregate with HAVING, after BY"
		}
		c.fail(n, name+"() cannot stand in "+s.place, hint)
	}
	c.countTerms(n, 1)
	chosen, args := c.aggregateOf(n)
	if name == "count" && len(args) == 0 {
		return s.groups.add(agg.CountRows, nil)
	} else if len(args) != 1 {
		c.fail(n, name+" takes one argument", "write "+name+"(field)")
	}
	arg := asField(args[0])
	if name == "count" {
		if _, all := arg.(*syntax.Star); all {
			return s.groups.add(agg.CountRows, nil)
		}
		if inner, ok := arg.(*syntax.Call); ok && inner.Func.Text == "distinct" && len(inner.Args) == 1 {
			chosen, arg = aggregates["count_distinct"], asField(c.arguments(inner)[0])
		}
	}
	if s.aliases != nil {
		c.refuseAliases(arg)
	}
	value := c.lower(arg, scope{place: "another aggregate"})
	if name == "spread" {
		value = c.call(n, scalar.Numeric, value)
		return c.call(n, scalar.Subtract, s.groups.add(agg.Max, value), s.groups.add(agg.Min, value))
	} else if chosen.convert != nil {
		value = c.call(n, chosen.convert, value)
	}
	return s.groups.add(chosen.fn, value)
}

// aggregateOf returns the function that a call names, which for spread is none, and the arguments that are not its parameters.
func (c *compiler) aggregateOf(n *syntax.Call) (aggregate, []syntax.Expr) {
	name, args := n.Func.Text, c.arguments(n)
	switch p, ok := percentileIn(name); {
	case ok && p > 100:
		c.fail(n.Func, "a percentile runs from 0 to 100", "write percentile(field, "+name[1:3]+"."+name[3:]+")")
	case ok:
		return aggregate{agg.Percentile(float64(p)), scalar.Numeric}, args
	case name == "percentile":
		return aggregate{agg.Percentile(c.percentile(n, args)), scalar.Numeric}, args[:1]
	}
	return aggregates[name], args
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

func (c *compiler) percentile(n *syntax.Call, args []syntax.Expr) float64 {
	if len(args) != 2 {
		c.fail(n, "percentile takes a field and a number from 0 to 100", "write percentile(field, 99)")
	}
	p, _ := c.lower(args[1], scope{place: "another aggregate"}).AsLiteral()
	if p.Kind() == column.String {
		p = column.ParseNumber(p.Text())
	}
	if !p.Kind().IsNumber() || p.Float() < 0 || p.Float() > 100 {
		c.fail(args[1], "a percentile must be a number from 0 to 100", "")
	}
	return p.Float()
}
