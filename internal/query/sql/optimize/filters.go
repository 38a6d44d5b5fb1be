package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// maxPushedTerms stops a condition from growing without end as the definitions of its columns are inlined.
const maxPushedTerms = 1000

// pushFilters moves conditions toward the leaves, and gives joins their keys and their order.
func pushFilters(root plan.Node, _ *Options) plan.Node {
	p := pusher{shared: map[*plan.Shared]plan.Node{}}
	return only(p.push(root, nil), plan.Columns(root))
}

type pusher struct{ shared map[*plan.Shared]plan.Node }

// split returns the conditions that move and those that stay. One that may fail never leaves another behind, which could be its guard.
func split(conditions []*expr.Expr, movable func(*expr.Expr) bool) (move, stay []*expr.Expr) {
	if move = keep(conditions, movable); len(move) == len(conditions) {
		return move, nil
	}
	return splitSafe(conditions, movable)
}

// splitSafe is split for moving below a node that leaves rows out, which a condition that may fail never does.
func splitSafe(conditions []*expr.Expr, movable func(*expr.Expr) bool) (move, stay []*expr.Expr) {
	for _, c := range conditions {
		if !c.MayFail() && movable(c) {
			move = append(move, c)
		} else {
			stay = append(stay, c)
		}
	}
	return move, stay
}

func neverHolds(condition *expr.Expr) bool {
	value, ok := condition.AsLiteral()
	return ok && !value.IsTrue() && !value.Failed()
}

// push returns the rows of a node that meet the conditions, with the same columns in the same order.
func (p *pusher) push(node plan.Node, conditions []*expr.Expr) plan.Node {
	if conditions = conjuncts(expr.And(conditions...)); slices.ContainsFunc(conditions, neverHolds) {
		return &plan.Values{Names: plan.Columns(node)}
	}
	var move, stay []*expr.Expr
	switch n := node.(type) {
	case *plan.Filter:
		return p.push(n.Input, append(conditions, n.Condition))
	case *plan.Join:
		return only(p.join(n, conditions), n.Keep)
	case *plan.Shared:
		if p.shared[n] == nil {
			p.shared[n] = &plan.Shared{Input: p.push(n.Input, nil)}
		}
		return Filter(p.shared[n], conditions...)
	case *plan.Union:
		return Rebuild(n, mapList(n.Of, func(input plan.Node) plan.Node {
			renamed := definitions{}
			for i, name := range plan.Columns(input) {
				renamed[n.Names[i]] = expr.Column(name)
			}
			return p.push(input, mapList(conditions, renamed.inline))
		}), nil)
	case *plan.Threshold:
		move, stay = splitSafe(conditions, func(*expr.Expr) bool { return true })
		return Filter(Rebuild(n, []plan.Node{p.push(n.Input, move), p.push(n.Limit, nil)}, nil), stay...)
	case *plan.Project:
		move, stay = throughDefinitions(conditions, n.Columns)
	case *plan.Aggregate:
		if stay = conditions; len(n.Keys) > 0 {
			move, stay = throughDefinitions(conditions, n.Keys)
		}
	case *plan.Expand:
		move, stay = splitSafe(conditions, columnsOf(n.Input).covers)
	case *plan.Sort:
		if move = conditions; !onlyOrders(n) {
			move, stay = splitSafe(conditions, func(c *expr.Expr) bool { return determinedBy(c, n.Partition) })
		}
	case *plan.Over:
		if sort, rest, ok := topRows(n, conditions); ok {
			return p.push(sort, rest)
		}
		move, stay = split(conditions, func(c *expr.Expr) bool { return determinedBy(c, n.Partition) })
	default:
		return Filter(node, conditions...)
	}
	return Filter(over(node, p.push(node.Inputs()[0], move)), stay...)
}

// onlyOrders reports whether a Sort gives just the rows and columns of its input.
func onlyOrders(s *plan.Sort) bool {
	return s.Limit == plan.NoLimit && s.Offset == 0 && s.RankName == ""
}

// throughDefinitions restates the conditions on cheap columns in terms of what those are computed from.
func throughDefinitions(conditions []*expr.Expr, columns []plan.Named) (move, stay []*expr.Expr) {
	defined := define(columns)
	move, stay = split(conditions, func(c *expr.Expr) bool {
		return readsOnly(c, func(name string) bool {
			e := defined[name]
			return e != nil && (e.Terms() <= 1 || cheap(e) && c.Terms() < maxPushedTerms)
		})
	})
	return mapList(move, defined.inline), stay
}

// topRows turns a ranking of which the conditions want only the first rows into a Sort, and returns the conditions left.
func topRows(n *plan.Over, conditions []*expr.Expr) (*plan.Sort, []*expr.Expr, bool) {
	const maxRank = 1 << 40
	if len(n.Calls) != 1 || n.Calls[0].Func > plan.DenseRank {
		return nil, nil, false
	}
	call := n.Calls[0]
	first, last := int64(1), int64(maxRank)
	var rest []*expr.Expr
	for _, condition := range conditions {
		c, ok := Compared(condition, func(name string) bool { return name == call.Name })
		if !ok || !expr.Same(c.Left, expr.Column(call.Name)) {
			rest = append(rest, condition)
			continue
		}
		value, ok := c.Right.AsLiteral()
		if !ok || value.Kind() != column.Int || value.Int() >= maxRank {
			rest = append(rest, condition)
			continue
		}
		switch bound := max(value.Int(), 0); c.Op {
		case "<":
			last = min(last, bound-1)
		case "<=":
			last = min(last, bound)
		case "=":
			first, last = max(first, bound), min(last, bound)
		case ">=":
			first = max(first, bound)
		case ">":
			first = max(first, bound+1)
		}
	}
	return &plan.Sort{
		Input: n.Input, Partition: n.Partition, Keys: n.Order, Ranking: call.Func, RankName: call.Name,
		Offset: int(first - 1), Limit: int(max(last-first+1, 0)),
	}, rest, last < maxRank
}
