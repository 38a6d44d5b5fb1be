package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// inputsOf takes an Events for a leaf, since the nodes within it read stored columns.
func inputsOf(node plan.Node) []plan.Node {
	if _, ok := node.(*plan.Events); ok {
		return nil
	}
	return node.Inputs()
}

func mapList[From, To any](list []From, f func(From) To) []To {
	if list == nil {
		return nil
	}
	mapped := make([]To, len(list))
	for i, item := range list {
		mapped[i] = f(item)
	}
	return mapped
}

// Rebuild copies a node with other inputs, and with each of its own expressions passed through change, unless that is nil.
func Rebuild(node plan.Node, inputs []plan.Node, change func(*expr.Expr) *expr.Expr) plan.Node {
	one := func(e *expr.Expr) *expr.Expr {
		if e == nil || change == nil {
			return e
		}
		return change(e)
	}
	named := func(n plan.Named) plan.Named { return plan.Named{Name: n.Name, Expr: one(n.Expr)} }
	sortKey := func(key plan.SortKey) plan.SortKey { key.Expr = one(key.Expr); return key }
	switch n := node.(type) {
	case *plan.Shared:
		return &plan.Shared{Input: inputs[0]}
	case *plan.Union:
		return &plan.Union{Of: inputs, Names: n.Names}
	case *plan.Filter:
		return &plan.Filter{Input: inputs[0], Condition: one(n.Condition)}
	case *plan.Project:
		return &plan.Project{Input: inputs[0], Columns: mapList(n.Columns, named)}
	case *plan.Aggregate:
		c := *n
		c.Input, c.Keys = inputs[0], mapList(n.Keys, named)
		c.Calls = mapList(n.Calls, func(call plan.Call) plan.Call {
			call.Args, call.Filter = mapList(call.Args, one), one(call.Filter)
			call.Distinct, call.Order = mapList(call.Distinct, one), mapList(call.Order, sortKey)
			return call
		})
		return &c
	case *plan.Sort:
		c := *n
		c.Input, c.Partition, c.Keys = inputs[0], mapList(n.Partition, one), mapList(n.Keys, sortKey)
		return &c
	case *plan.Over:
		c := *n
		c.Input, c.Partition, c.Order = inputs[0], mapList(n.Partition, one), mapList(n.Order, sortKey)
		c.Calls = mapList(n.Calls, func(call plan.OverCall) plan.OverCall {
			call.Args, call.Filter = mapList(call.Args, one), one(call.Filter)
			call.Frame.Start.Reach, call.Frame.End.Reach = one(call.Frame.Start.Reach), one(call.Frame.End.Reach)
			return call
		})
		return &c
	case *plan.Join:
		c := *n
		c.Left, c.Right, c.Condition = inputs[0], inputs[1], one(n.Condition)
		c.Keys = mapList(n.Keys, func(key plan.JoinKey) plan.JoinKey { key.Left, key.Right = one(key.Left), one(key.Right); return key })
		return &c
	case *plan.Threshold:
		c := *n
		c.Input, c.Limit, c.Value, c.Bound = inputs[0], inputs[1], one(n.Value), one(n.Bound)
		return &c
	case *plan.Expand:
		c := *n
		c.Input, c.Args = inputs[0], mapList(n.Args, one)
		return &c
	}
	return node
}

// Exprs returns a node's own expressions.
func Exprs(node plan.Node) (exprs []*expr.Expr) {
	Rebuild(node, inputsOf(node), func(e *expr.Expr) *expr.Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

// over copies a node of one input onto another.
func over(node, input plan.Node) plan.Node { return Rebuild(node, []plan.Node{input}, nil) }

// transform rebuilds a plan from its leaves up. It gives change each node, once, on its new inputs.
func transform(root plan.Node, change func(old, rebuilt plan.Node) plan.Node) plan.Node {
	done := map[plan.Node]plan.Node{}
	var visit func(plan.Node) plan.Node
	visit = func(node plan.Node) plan.Node {
		if done[node] == nil {
			done[node] = change(node, Rebuild(node, mapList(inputsOf(node), visit), nil))
		}
		return done[node]
	}
	return visit(root)
}

// countReaders returns how many nodes each node feeds.
func countReaders(root plan.Node) map[plan.Node]int {
	readers := map[plan.Node]int{}
	var visit func(plan.Node)
	visit = func(node plan.Node) {
		if readers[node]++; readers[node] == 1 {
			for _, input := range inputsOf(node) {
				visit(input)
			}
		}
	}
	visit(root)
	return readers
}

// Unit returns one row without columns.
func Unit() plan.Node { return &plan.Values{Batches: []*column.Changes{{Rows: 1}}} }

func isUnit(node plan.Node) bool {
	values, ok := node.(*plan.Values)
	return ok && len(values.Names) == 0 && ExactlyOneRow(values)
}

// Filter keeps the rows that meet all the conditions.
func Filter(input plan.Node, conditions ...*expr.Expr) plan.Node {
	if condition := expr.And(conditions...); condition != nil {
		return &plan.Filter{Input: input, Condition: condition}
	}
	return input
}

// Extend adds columns to those of its input.
func Extend(input plan.Node, more ...plan.Named) plan.Node {
	return &plan.Project{Input: input, Columns: append(passOn(plan.Columns(input)), more...)}
}

func passOn(names []string) []plan.Named {
	return mapList(names, func(name string) plan.Named { return plan.Named{Name: name, Expr: expr.Column(name)} })
}

// only gives just these columns, in this order.
func only(input plan.Node, names []string) plan.Node {
	if slices.Equal(plan.Columns(input), names) {
		return input
	}
	return &plan.Project{Input: input, Columns: passOn(names)}
}

// Join keeps every column that a join of its kind can. Only a MarkJoin has a mark.
func Join(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) *plan.Join {
	join := &plan.Join{Kind: kind, Left: left, Right: right, Condition: condition, Mark: mark, Keep: plan.Columns(left)}
	if kind == plan.MarkJoin {
		join.Keep = append(join.Keep, mark)
	} else if pairs(kind) {
		join.Keep = append(join.Keep, plan.Columns(right)...)
	}
	return join
}

// pairs reports whether a kind of join gives the columns of both inputs.
func pairs(kind plan.JoinKind) bool { return kind <= plan.FullJoin }

// ExactlyOneRow reports whether a node is known always to give one row.
func ExactlyOneRow(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Values:
		return len(n.Batches) == 1 && n.Batches[0].Rows == 1
	case *plan.Clock:
		return true
	case *plan.Aggregate:
		return len(n.Keys) == 0
	case *plan.Project, *plan.Shared, *plan.Over:
		return ExactlyOneRow(n.Inputs()[0])
	}
	return false
}

// AtMostOneRow reports whether a node is known never to give two rows.
func AtMostOneRow(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Sort:
		return n.Limit == 1 && len(n.Partition) == 0 && n.Ranking == plan.RowNumber || AtMostOneRow(n.Input)
	case *plan.Project, *plan.Shared, *plan.Over, *plan.Filter, *plan.Threshold:
		return AtMostOneRow(n.Inputs()[0])
	}
	return ExactlyOneRow(node)
}
