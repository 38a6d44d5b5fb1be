package dql

import (
	"context"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
)

// pairCalls returns the calls of difference and derivative, if the query has no step and no other aggregate.
// They then give a row for each pair of neighbouring samples.
func (c *compiler) pairCalls(clause *syntax.Time) (calls []*syntax.Call) {
	if c.hasStep(clause) || clause.Rollup != nil || len(c.query.Having) > 0 {
		return nil
	}
	others := slices.ContainsFunc(c.query.OrderBy, func(key *syntax.SortKey) bool { return c.hasAggregate(key.Expr) })
	for _, item := range c.query.Select {
		syntax.Inspect(item, func(n syntax.Node) bool {
			call, ok := n.(*syntax.Call)
			if ok && slices.Contains([]string{"difference", "derivative", "deriv"}, call.Func.Text) && len(call.Args) == 1 && !c.hasAggregate(call.Args[0]) {
				calls = append(calls, call)
				return false
			}
			others = others || c.makesPoints(n)
			return !others
		})
	}
	if others {
		return nil
	}
	return calls
}

// derivePairs makes the query read its own rows series by series, with a column for each of the calls.
func (c *compiler) derivePairs(calls []*syntax.Call) {
	samples, outer := *c.query, *c.query
	samples.Select, samples.Shift, samples.Paging = nil, nil, syntax.Paging{}
	outer.Where, outer.Sources, c.query = nil, nil, &outer
	c.computed = map[syntax.Expr]*expr.Expr{}
	as := func(node syntax.Expr, name string) *syntax.Item {
		return &syntax.Item{Span: node.Pos(), Expr: node, Alias: &syntax.Name{Span: node.Pos(), Text: name}}
	}
	for i, call := range calls {
		name := "#pair" + strconv.Itoa(i)
		samples.Select, c.computed[call] = append(samples.Select, as(asField(call.Args[0].Value), name)), expr.Column(name)
	}
	samples.By = []*syntax.Item{as(&syntax.Name{Text: anySourceField}, "#source"), as(&syntax.Name{Text: column.SeriesName}, "#series")}
	carry := func(n syntax.Node) bool {
		name, ok := n.(*syntax.Name)
		if ok && name.Text != column.TimeName {
			samples.Select = append(samples.Select, as(name, name.Text))
		}
		return !slices.ContainsFunc(calls, func(call *syntax.Call) bool { return call == n })
	}
	for _, item := range outer.Select {
		syntax.Inspect(item, carry)
	}
	for i, item := range outer.By {
		syntax.Inspect(asField(item.Expr), carry)
		samples.By = append(samples.By, as(item.Expr, "#key"+strconv.Itoa(i)))
	}
	for _, key := range slices.Concat(outer.OrderBy, outer.SOrderBy) {
		syntax.Inspect(asField(key.Expr), carry)
	}
	c.derive = func(request Request) *Query {
		request.Interval, request.MaxPoints = 0, 0
		inner := c.child(&samples, request).compile(&samples)
		return inner.then("pairs of neighbours", func(ctx context.Context, run *exec.Run, r *Result) (_ *Result, err error) {
			dropped := make([]bool, r.Vectors[0].Len())
			for i := 0; i < len(calls) && err == nil; i++ {
				r.Vectors[i+1], err = alongs[calls[i].Func.Text].apply(ctx, run.Account, r, r.Vectors[i+1], dropped)
			}
			if err != nil {
				return nil, err
			}
			return r.keepRows(ctx, run.Account, func(row int) bool {
				return slices.ContainsFunc(r.Vectors[1:1+len(calls)], func(v *column.Vector) bool { return !v.At(row).IsNull() })
			})
		})
	}
}
