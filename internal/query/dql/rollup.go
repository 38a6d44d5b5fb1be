package dql

import (
	"math"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

// seriesFunctions reduce the samples of one series. Those that take a parameter have no function here.
var seriesFunctions = map[string]*agg.Function{
	"difference": agg.Difference, "deriv": agg.Derivative, "derivative": agg.Derivative, "irate": agg.InstantRate,
	"increase": agg.Increase, "non_negative_difference": agg.NonNegativeDifference,
	"rate": agg.Rate, "non_negative_derivative": agg.NonNegativeDerivative,
	"slope": agg.Slope, "zscore": agg.ZScore, "ewma": nil, "moving_average": nil,
}

// alongs are the functions of a finished series that take no parameter.
var alongs = map[string]along{
	"difference": change(false, false), "deriv": change(true, false), "derivative": change(true, false),
	"non_negative_difference": change(false, true), "increase": change(false, true),
	"non_negative_derivative": change(true, true), "rate": change(true, true), "irate": change(true, true),
	"cumsum": runningTotal,
}

func isSeriesFunction(name string) bool {
	_, ok := seriesFunctions[name]
	return ok
}

// rollupOf returns the function that reduces a series, given its parameters.
func (c *compiler) rollupOf(n *syntax.Call, parameters []syntax.Expr) aggregate {
	name := n.Func.Text
	switch name {
	case "ewma":
		alpha := c.number(n, c.parameter(n, parameters, "alpha, above 0 and at most 1"), "alpha", math.SmallestNonzeroFloat64, 1)
		return aggregate{agg.EWMA(alpha), scalar.Numeric}
	case "moving_average":
		return aggregate{agg.MovingAverage(c.size(n, c.parameter(n, parameters, "the number of samples"))), scalar.Numeric}
	case "percentile":
		return aggregate{agg.Percentile(c.number(n, c.parameter(n, parameters, "a number from 0 to 100"), "a percentile", 0, 100)), scalar.Numeric}
	}
	chosen := aggregate{seriesFunctions[name], scalar.Numeric}
	if chosen.fn == nil {
		chosen = c.simpleAggregate(n)
	}
	if chosen.fn == nil && isAggregate(name) {
		c.fail(n.Func, name+" is not a rollup", "put it in the select list")
	} else if chosen.fn == nil {
		c.refuseFunction(n.Func)
	} else if len(parameters) > 0 {
		c.fail(parameters[0], name+" takes no parameter", "")
	}
	return chosen
}

func (c *compiler) parameter(n *syntax.Call, parameters []syntax.Expr, what string) syntax.Expr {
	if len(parameters) != 1 {
		c.fail(n, n.Func.Text+" takes one parameter: "+what, "")
	}
	return parameters[0]
}

// rolledUp returns the column in which a branch has each series' rollup of a value.
func (c *compiler) rolledUp(at syntax.Node, s scope, chosen aggregate, value *expr.Expr) *expr.Expr {
	if chosen.convert != nil {
		value = c.call(at, chosen.convert, value)
	}
	return s.rollsUpFor.add(c.branchFor(s.rollsUpFor, true).series, chosen.fn, value)
}

// seriesCall lowers a function such as rate: of stored samples a rollup, and of an aggregate a pass along the points.
func (c *compiler) seriesCall(n *syntax.Call, s scope) *expr.Expr {
	name, args := n.Func.Text, c.positional(n)
	if len(args) == 0 {
		c.fail(n, name+" takes a field", "write "+name+"(field)")
	}
	subject := asField(args[0])
	if name == "fill" || name == "cumsum" || s.groups != nil && (c.hasAggregate(subject) || s.namesAlias(subject)) {
		return c.passAlong(n, subject, args[1:], s)
	}
	if s.groups == nil && s.rollsUpFor == nil {
		c.fail(n, name+"() cannot stand in "+s.place, "")
	} else if c.rollup.fn != nil {
		c.fail(n, "the time clause already has a rollup", "remove one, or write "+name+"(avg(field)) for the change between points")
	}
	inner := scope{rollsUpFor: s.rollsUpFor}
	if s.groups != nil {
		inner.rollsUpFor = s.groups
	}
	value := c.rolledUp(n, inner, c.rollupOf(n, args[1:]), c.lower(subject, scope{place: "a rollup"}))
	if s.groups == nil {
		return value
	}
	return s.groups.add(c.branchFor(s.groups, true).groups, agg.Avg, value)
}

func (s scope) namesAlias(node syntax.Expr) bool {
	name, ok := node.(*syntax.Name)
	return ok && s.aliases[name.Text] != nil
}

func (c *compiler) passAlong(n *syntax.Call, subject syntax.Expr, parameters []syntax.Expr, s scope) *expr.Expr {
	if n.Func.Text == "fill" && len(parameters) == 1 && fillMethod(parameters[0]) == nil {
		return c.call(n, scalar.Fill, c.lower(subject, s), expr.Literal(c.constant(parameters[0])))
	}
	change := c.alongOf(n, parameters)
	if s.groups == nil {
		c.fail(n, "this "+n.Func.Text+"() works on the points of a series, so it cannot stand in "+s.place, "give the query a step, or put "+n.Func.Text+"(...) around all of it")
	}
	c.countTerms(n, subqueryTerms)
	p := pass{input: c.lower(subject, s), change: change}
	p.name = s.groups.newColumn()
	s.groups.passes = append(s.groups.passes, p)
	return expr.Column(p.name)
}

// alongOf returns the function of a finished series that a call names.
func (c *compiler) alongOf(n *syntax.Call, parameters []syntax.Expr) along {
	switch name := n.Func.Text; {
	case name == "moving_average":
		return movingAverage(c.size(n, c.parameter(n, parameters, "the number of points")))
	case name == "fill":
		with := c.parameter(n, parameters, "a constant, PREVIOUS or LINEAR")
		if method := fillMethod(with); method != nil {
			return method
		}
		return fillWith(c.constant(with))
	case alongs[name] == nil:
		c.fail(n.Func, name+" works on stored samples, not on the points of a result", "write "+name+"(field), or use it as the rollup of a query over a subquery")
	case len(parameters) > 0:
		c.fail(parameters[0], name+" takes no parameter", "")
	}
	return alongs[n.Func.Text]
}

func fillMethod(node syntax.Expr) along {
	if name, ok := node.(*syntax.Name); ok {
		return map[string]along{"previous": fillPrevious, "linear": fillLinear}[strings.ToLower(name.Text)]
	}
	return nil
}

func (c *compiler) constant(node syntax.Expr) column.Value {
	v, ok := c.lower(node, scope{place: "a parameter"}).AsLiteral()
	if !ok {
		c.fail(node, "expected a constant", "")
	}
	return v
}

// number returns a parameter that must lie between two limits.
func (c *compiler) number(n *syntax.Call, node syntax.Expr, what string, least, most float64) float64 {
	v, _ := c.lower(node, scope{place: "a parameter of " + n.Func.Text}).AsLiteral()
	if v.Kind() == column.String {
		v = column.ParseNumber(v.Text())
	}
	if !v.Kind().IsNumber() || v.Float() < least || v.Float() > most {
		c.fail(node, what+" must be a number"+describeLimits(least, most), "")
	}
	return v.Float()
}

func describeLimits(least, most float64) string {
	spell := func(f float64) string { return string(column.FloatValue(f).AppendText(nil)) }
	switch aboveZero, open := least == math.SmallestNonzeroFloat64, most == math.MaxFloat64; {
	case least == -math.MaxFloat64:
		return ""
	case aboveZero && open:
		return " above 0"
	case aboveZero:
		return " above 0 and at most " + spell(most)
	case open:
		return " of at least " + spell(least)
	}
	return " from " + spell(least) + " to " + spell(most)
}

// maxSize bounds how many values a function can be asked to keep.
const maxSize = 1_000_000

func (c *compiler) size(n *syntax.Call, node syntax.Expr) int {
	size := c.number(n, node, "the size", 1, maxSize)
	if size != math.Trunc(size) {
		c.fail(node, "the size must be a whole number", "")
	}
	return int(size)
}
