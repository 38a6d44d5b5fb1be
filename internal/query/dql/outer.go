package dql

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

func (c *compiler) statement(statement syntax.Statement) *Query {
	switch s := statement.(type) {
	case *syntax.Query:
		return c.compile(s)
	case *syntax.Show:
		if c.parent != nil {
			c.fail(s.Call.Func, "a SHOW function cannot stand inside another function", "")
		}
		return c.show(s)
	}
	// In a chain, each call is the first argument of the next.
	calls := statement.(*syntax.Outer).Calls
	nested := calls[0]
	for _, call := range calls[1:] {
		next := *call
		next.Args = slices.Insert(slices.Clone(call.Args), 0, &syntax.Arg{Span: nested.Span, Value: nested})
		nested = &next
	}
	return c.outer(nested)
}

// argumentQuery compiles a query that is an argument: inline, quoted, or a further function of one.
func (c *compiler) argumentQuery(node syntax.Expr, request Request) *Query {
	child := c.child(node, request)
	switch n := node.(type) {
	case *syntax.Query:
		return child.compile(n)
	case *syntax.Call:
		return child.outer(n)
	case *syntax.String:
		child.text = n.Value
	case *syntax.Name:
		if child.text = n.Text; n.Quoted {
			break
		}
		c.fail(node, "expected a query, not a field", "a function of a field goes in the select list, as in M::cpu:(avg(usage))")
	default:
		c.fail(node, "expected a query", "")
	}
	child.option = "the quoted query"
	statement, err := syntax.Parse(child.text)
	if failure, ok := errors.AsType[*syntax.Error](err); ok {
		child.fail(failure, failure.Message, failure.Hint)
	}
	return child.statement(statement)
}

// outer compiles a function of a whole query.
func (c *compiler) outer(n *syntax.Call) *Query {
	name := n.Func.Text
	if name == "eval" {
		return c.eval(n)
	}
	_, isAlong := alongs[name]
	isAlong = isAlong || name == "fill" || isSeriesFunction(name)
	if !isAlong && !isAggregate(name) && scalars[name] == nil && name != "series_sum" && name != "window" {
		c.refuseFunction(n.Func)
	}
	args := c.positional(n)
	if len(args) == 0 {
		c.fail(n, name+" takes a query", "write "+name+"(M::cpu:(avg(usage)) [::1m])")
	}
	parameters := args[1:]
	if name == "window" {
		c.window = c.duration(c.parameter(n, parameters, "a duration"))
	}
	request := c.innerRequest(c.timeRange(&syntax.Time{}))
	request.SingleColumn = c.request.SingleColumn
	inner := c.argumentQuery(args[0], request)
	switch {
	case name == "window":
	case isAlong:
		change := c.alongOf(n, parameters)
		inner = inner.thenEstimable(name, func(ctx context.Context, run *exec.Run, r *Result) (*Result, error) {
			return change.applyToAll(ctx, run.Account, r)
		})
	case scalars[name] != nil:
		inner = c.eachValue(n, parameters, inner)
	case name == "series_sum":
		inner = c.seriesSum(n, parameters, inner)
	case name == "top" || name == "bottom":
		inner = keepSeries(name, c.size(n, c.parameter(n, parameters, "the number of series")), inner)
	default:
		inner = c.reduce(n, parameters, inner)
	}
	return c.page(inner)
}

// then returns the query that transforms the result of q.
func (q *Query) then(what string, transform func(context.Context, *exec.Run, *Result) (*Result, error)) *Query {
	next := *q
	next.Plan, next.joined, next.raw = &plan.Given{What: what, From: []plan.Node{q.Plan}}, false, false
	next.produce = func(ctx context.Context, run *exec.Run) (*Result, error) {
		r, err := q.produce(ctx, run)
		if err != nil {
			return nil, err
		}
		return transform(ctx, run, r)
	}
	return &next
}

func (c *compiler) duration(node syntax.Expr) *syntax.Duration {
	value := node
	if text, ok := node.(*syntax.String); ok {
		if parsed, _ := syntax.ParseConditions(text.Value); len(parsed) == 1 {
			value = parsed[0]
		}
	}
	d, ok := value.(*syntax.Duration)
	if !ok {
		c.fail(node, "expected a duration", "write '5m'")
	}
	return &syntax.Duration{Value: d.Value}
}

// eachValue applies a scalar function to every value.
func (c *compiler) eachValue(n *syntax.Call, parameters []syntax.Expr, inner *Query) *Query {
	args := []*expr.Expr{expr.Column(anyValue)}
	for _, parameter := range parameters {
		args = append(args, expr.Literal(c.constant(parameter)))
	}
	e := c.call(n, scalars[n.Func.Text], args...)
	return inner.thenEstimable(n.Func.Text, func(ctx context.Context, run *exec.Run, r *Result) (_ *Result, err error) {
		for i := 1; i < len(r.Vectors) && err == nil; i++ {
			r.Vectors[i], err = r.evaluateOn(ctx, run.Account, e, r.Vectors[i])
		}
		return r, err
	})
}

// eval is a query over the join of its named arguments.
func (c *compiler) eval(n *syntax.Call) *Query {
	const example = `write eval(A / B, A="M::disk:(avg(used))", B="M::disk:(avg(total))")`
	if len(n.Args) == 0 || n.Args[0].Name != nil {
		c.fail(n, "eval takes an expression and then named queries", example)
	}
	item := &syntax.Item{Span: n.Args[0].Span, Expr: n.Args[0].Value, Alias: n.Args[0].Alias}
	var named []*syntax.Arg
	for _, arg := range n.Args[1:] {
		if alias, ok := arg.Value.(*syntax.String); ok && arg.Name != nil && strings.EqualFold(arg.Name.Text, "alias") {
			item.Alias = &syntax.Name{Span: alias.Span, Text: alias.Value}
		} else if arg.Name == nil || slices.ContainsFunc(named, func(other *syntax.Arg) bool { return other.Name.Text == arg.Name.Text }) {
			c.fail(arg, "each query of eval needs a name of its own", example)
		} else {
			named = append(named, arg)
		}
	}
	if _, quoted := item.Expr.(*syntax.String); quoted || len(named) == 0 {
		c.fail(n, "eval takes an expression, without quotes, and then named queries", example)
	}
	c.derive = func(request Request) *Query {
		inputs := make([]*Query, len(named))
		for i, arg := range named {
			inputs[i] = c.argumentQuery(arg.Value, request)
		}
		c.checkEvalNames(item.Expr, named, inputs)
		for i, arg := range named {
			inputs[i] = inputs[i].thenEstimable("as "+arg.Name.Text, func(_ context.Context, _ *exec.Run, r *Result) (*Result, error) {
				return r.qualified(arg.Name.Text), nil
			})
		}
		return c.joined(n, inputs)
	}
	return c.compile(&syntax.Query{Span: n.Span, Select: []*syntax.Item{item}})
}

func (c *compiler) checkEvalNames(e syntax.Expr, named []*syntax.Arg, inputs []*Query) {
	syntax.Inspect(e, func(n syntax.Node) bool {
		name, ok := n.(*syntax.Name)
		if !ok || name.Text == column.TimeName {
			return true
		}
		for i, arg := range named {
			own, qualified := strings.CutPrefix(name.Text, arg.Name.Text+".")
			if name.Text == arg.Name.Text || slices.Contains(inputs[i].groupBy, name.Text) || qualified && (inputs[i].columns == nil || slices.Contains(inputs[i].columns, own)) {
				return true
			}
		}
		c.fail(name, "no query of eval has the name or the column "+name.Text, "")
		return false
	})
}

// qualified calls the first value column by a query's name, and each one by that name, a dot and its own.
func (r *Result) qualified(name string) *Result {
	columns := []string{column.TimeName}
	for _, own := range r.Columns[1:] {
		columns = append(columns, name+"."+own)
	}
	if len(columns) > 1 {
		columns, r.Vectors = append(columns, name), append(r.Vectors, r.Vectors[1])
	}
	r.Columns = columns
	return r
}
