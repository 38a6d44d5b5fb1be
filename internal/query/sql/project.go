package sql

import (
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// projected computes a query's outputs, and the keys of its order, so that each is a column and the node has no others.
func (b *binder) projected(q *query) *query {
	made := plan.Columns(q.node)
	return b.projectedAs(q, func(e *expr.Expr, label string) string {
		if name, ok := e.AsColumn(); ok && slices.Contains(made, name) {
			return name
		}
		return b.name(label)
	})
}

// renamed is projected with new names for all, as each reader of a Shared needs.
func (b *binder) renamed(q *query) *query {
	return b.projectedAs(q, func(_ *expr.Expr, label string) string { return b.name(label) })
}

func (b *binder) projectedAs(q *query, nameFor func(e *expr.Expr, label string) string) *query {
	project, names := &plan.Project{Input: q.node}, map[string]string{}
	compute := func(e *expr.Expr, label string) *expr.Expr {
		// Equal constants stay apart, since they may differ in type.
		if names[e.String()] == "" || e.Terms() == 0 {
			names[e.String()] = nameFor(e, label)
			project.Columns = append(project.Columns, plan.Named{Name: names[e.String()], Expr: e})
		}
		return expr.Column(names[e.String()])
	}
	return &query{
		node: project,
		outputs: mapList(q.outputs, func(o output) output {
			value := b.resolved(o.typed)
			o.typed = typed{Expr: compute(value.Expr, o.name), Type: value.Type}
			return o
		}),
		order: mapList(q.order, func(key plan.SortKey) plan.SortKey { key.Expr = compute(key.Expr, "order"); return key }),
	}
}

// inOrder returns a query's node, sorted if it has an order.
func (q *query) inOrder() plan.Node {
	if q.sorted || q.order == nil {
		return q.node
	}
	return &plan.Sort{Input: q.node, Keys: q.order, Limit: plan.NoLimit}
}

// project makes a column for each output, by place.
func (b *binder) project(node plan.Node, outputs []output) *plan.Project {
	return &plan.Project{Input: node, Columns: mapList(outputs, func(o output) plan.Named { return plan.Named{Name: b.name(o.name), Expr: o.Expr} })}
}
