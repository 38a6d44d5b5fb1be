package dql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/scalar"
)

var scalars = map[string]*expr.Function{
	"int": scalar.ToInt, "uint": scalar.ToUint, "float": scalar.ToFloat, "string": scalar.ToString, "bool": scalar.ToBool,
	"abs": scalar.Abs, "ceil": scalar.Ceil, "floor": scalar.Floor, "round": scalar.Round,
	"log": scalar.Log, "log2": scalar.Log2, "log10": scalar.Log10,
	"lower": scalar.Lower, "upper": scalar.Upper, "trim": scalar.Trim, "ltrim": scalar.LTrim, "rtrim": scalar.RTrim,
	"length": scalar.Length, "substr": scalar.Substr, "concat": scalar.Concat, "md5": scalar.MD5, "set": scalar.Set,
	"regexp_extract": scalar.RegexpExtract, "regexp_extract_all": scalar.RegexpExtractAll, "regexp_replace": scalar.RegexpReplace,
}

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

// unsupportedFunctions are part of DQL but not of this version.
var unsupportedFunctions = strings.Fields(`
	count_filter last_row any default rate_over_sum rate_over_count count_series histogram_auto histogram
	histogram_quantile top bottom distinct distinct_by_collapse mode collect_distinct collect field_values corr
	difference deriv derivative irate increase non_negative_difference rate non_negative_derivative slope zscore
	ewma moving_average mad_score change_score drain unwrap cumsum fill series_sum eval window dbscan`)

// otherSpellings maps what other query languages call a function to DQL's name.
var otherSpellings = map[string]string{
	"mean": "avg", "average": "avg", "quantile": "percentile", "uniq": "count_distinct", "distinct_count": "count_distinct",
	"contains": "match", "like": "wildcard", "len": "length", "substring": "substr", "std": "stddev", "ln": "log",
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

// arguments returns a call's arguments. None here has a name, so f(a = 1) holds a comparison.
func (c *compiler) arguments(n *syntax.Call) []syntax.Expr {
	args := make([]syntax.Expr, len(n.Args))
	for i, arg := range n.Args {
		if args[i] = arg.Value; arg.Name != nil {
			args[i] = &syntax.Binary{Span: arg.Span, Op: syntax.OpEq, Left: arg.Name, Right: arg.Value}
		}
		if arg.Alias != nil {
			c.fail(arg.Alias, "an alias cannot stand inside "+n.Func.Text+"(...)", "move AS after the closing parenthesis")
		}
	}
	return args
}

func (c *compiler) function(n *syntax.Call, s scope) *expr.Expr {
	name := n.Func.Text
	switch {
	case isAggregate(name):
		return c.aggregateCall(n, s)
	case scalars[name] != nil:
		var args []*expr.Expr
		for _, arg := range c.arguments(n) {
			args = append(args, c.lower(arg, s))
		}
		return c.call(n, scalars[name], args...)
	case matchers[name] != nil:
		args := c.arguments(n)
		if len(args) == 1 {
			args = slices.Insert(args, 0, syntax.Expr(defaultTextField(n)))
		} else if len(args) != 2 {
			c.fail(n, name+" takes a field and a pattern", "write "+name+"(message, '...')")
		}
		return c.call(n, c.matcherFunc(name), c.lower(asField(args[0]), s), c.pattern(args[1]))
	case name == "now":
		if len(n.Args) > 0 {
			c.fail(n.Args[0], "now takes no arguments", "")
		}
		return intLiteral(c.request.Now.UnixMilli())
	case name == "exists":
		c.fail(n, "exists() takes no argument and stands on the right of = or !=", "write field = exists()")
	}
	c.refuseFunction(n.Func)
	return nil
}

func (c *compiler) refuseFunction(name *syntax.Name) {
	if slices.Contains(unsupportedFunctions, name.Text) {
		c.unsupported(name, name.Text+"()")
	}
	known := slices.Concat(slices.Sorted(maps.Keys(aggregates)), []string{"percentile", "spread", "now", "exists"},
		slices.Sorted(maps.Keys(scalars)), slices.Sorted(maps.Keys(matchers)))
	hint := didYouMean(name.Text, known)
	if other := otherSpellings[name.Text]; other != "" {
		hint = "did you mean " + other + "?"
	}
	c.fail(name, "unknown function "+strconv.Quote(name.Text), hint)
}

func (c *compiler) refuseOuter(name *syntax.Name) {
	if isAggregate(name.Text) || scalars[name.Text] != nil {
		c.fail(name, "this version of Weir does not support functions around a whole query",
			"put it in the select list, as in L::source:("+name.Text+"(field))")
	}
	c.refuseFunction(name)
}

func (c *compiler) aggregateCall(n *syntax.Call, s scope) *expr.Expr {
	name, args := n.Func.Text, c.arguments(n)
	if s.groups == nil {
		hint := ""
		if s.place == whereClause {
			hint = "test an aggregate with HAVING, after BY"
		}
		c.fail(n, name+"() cannot stand in "+s.place, hint)
	}
	c.countTerms(n, 1)
	chosen := aggregates[name]
	if p, ok := percentileIn(name); ok && p > 100 {
		c.fail(n.Func, "a percentile runs from 0 to 100", "write percentile(field, "+name[1:3]+"."+name[3:]+")")
	} else if ok {
		chosen = aggregate{agg.Percentile(float64(p)), scalar.Numeric}
	} else if name == "percentile" {
		chosen, args = aggregate{agg.Percentile(c.percentile(n, args)), scalar.Numeric}, args[:1]
	}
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
	value := c.lower(arg, scope{place: "another aggregate"})
	if name == "spread" {
		value = c.call(n, scalar.Numeric, value)
		return c.call(n, scalar.Subtract, s.groups.add(agg.Max, value), s.groups.add(agg.Min, value))
	} else if chosen.convert != nil {
		value = c.call(n, chosen.convert, value)
	}
	return s.groups.add(chosen.fn, value)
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
