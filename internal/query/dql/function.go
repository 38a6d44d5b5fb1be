package dql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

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

// unsupportedFunctions are part of DQL, but their results are not specified.
var unsupportedFunctions = strings.Fields("mad_score change_score drain unwrap dbscan")

// outerOnly are the functions that have no meaning in a select list.
var outerOnly = []string{"series_sum", "eval", "window"}

// parameterNames lists the names that each function's arguments may have, in lower case.
var parameterNames = map[string][]string{
	"moving_average": {"size"}, "series_sum": {"sumby"}, "distinct_by_collapse": {"fields"}, "ewma": {"alpha"},
}

// otherSpellings maps what other query languages call a function to DQL's name.
var otherSpellings = map[string]string{
	"mean": "avg", "average": "avg", "quantile": "percentile", "uniq": "count_distinct", "distinct_count": "count_distinct",
	"contains": "match", "like": "wildcard", "len": "length", "substring": "substr", "std": "stddev", "ln": "log",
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

// positional is arguments for a function that lets some be named. The query, if named, comes first.
func (c *compiler) positional(n *syntax.Call) []syntax.Expr {
	args := c.arguments(n)
	for i, arg := range n.Args {
		switch {
		case arg.Name == nil:
		case strings.EqualFold(arg.Name.Text, "dql"):
			copy(args[1:i+1], args[:i])
			args[0] = arg.Value
		case slices.Contains(parameterNames[n.Func.Text], strings.ToLower(arg.Name.Text)):
			args[i] = arg.Value
		case n.Func.Text == "count_filter" && arg.Name.Text == "expr":
			c.unsupported(arg, "count_filter around a whole query")
		}
	}
	return args
}

func (c *compiler) function(n *syntax.Call, s scope) *expr.Expr {
	name := n.Func.Text
	switch {
	case isAggregate(name):
		return c.aggregateCall(n, s)
	case isSeriesFunction(name) || name == "fill" || name == "cumsum":
		return c.seriesCall(n, s)
	case slices.Contains(outerOnly, name):
		c.fail(n.Func, name+"() stands around a whole query, not inside one", "")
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
		return expr.Transient(column.IntValue(c.request.Now.UnixMilli()))
	case name == "exists":
		c.fail(n, "exists() takes no argument and stands on the right of = or !=", "write field = exists()")
	case c.userFunction(n) != nil:
		return c.userCall(n, c.userFunction(n), s)
	}
	c.refuseFunction(n.Func)
	return nil
}

func (c *compiler) refuseFunction(name *syntax.Name) {
	if slices.Contains(unsupportedFunctions, name.Text) {
		c.unsupported(name, name.Text+"()")
	} else if functions := c.root().request.Functions; functions != nil && !IsBuiltIn(name.Text) {
		if overloads, _ := functions(name.Text); len(overloads) > 0 {
			c.fail(name, name.Text+"() is a user's function, which cannot be a rollup or stand around a whole query", "put it in the select list")
		}
	}
	known := slices.Concat(slices.Sorted(maps.Keys(aggregates)), otherAggregates, tabulars, outerOnly,
		[]string{"now", "exists", "fill", "cumsum"}, slices.Sorted(maps.Keys(seriesFunctions)),
		slices.Sorted(maps.Keys(scalars)), slices.Sorted(maps.Keys(matchers)))
	hint := didYouMean(name.Text, known)
	if other := otherSpellings[name.Text]; other != "" {
		hint = "did you mean " + other + "?"
	}
	c.fail(name, "unknown function "+strconv.Quote(name.Text), hint)
}
