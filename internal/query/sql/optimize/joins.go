package optimize

import (
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// maxReordered is how many inputs of inner joins are ordered at once; each is a bit of a word.
const maxReordered = 64

// join is push for a Join. It may give more columns, in another order.
func (p *pusher) join(n *plan.Join, conditions []*expr.Expr) plan.Node {
	kind := narrowedKind(n, conditions)
	if kind == plan.InnerJoin {
		return p.innerJoins(n, conditions)
	}
	left, right := columnsOf(n.Left), columnsOf(n.Right)
	on := conditionsOf(n)
	var toLeft, toRight []*expr.Expr
	switch kind {
	case plan.RightJoin:
		toRight, conditions = splitSafe(conditions, right.covers)
		toLeft, on = splitSafe(on, left.covers)
	case plan.SemiJoin:
		toRight, on = splitSafe(on, right.covers)
		toLeft, on = splitSafe(on, left.covers)
		move, stay := splitSafe(conditions, left.covers)
		toLeft, conditions = append(toLeft, move...), stay
	case plan.LeftJoin, plan.AntiJoin, plan.MarkJoin:
		toLeft, conditions = splitSafe(conditions, left.covers)
		toRight, on = splitSafe(on, right.covers)
	}
	keys, rest := splitKeys(on, left, right)
	if kind != plan.FullJoin && kind != plan.RightJoin {
		toRight = append(toRight, implied(toLeft, keys)...)
	}
	join := Join(kind, p.push(n.Left, toLeft), p.push(n.Right, toRight), expr.And(rest...), n.Mark)
	join.Keys = keys
	return Filter(join, conditions...)
}

// narrowedKind leaves out the unmatched rows of an outer join, where the conditions above it would.
func narrowedKind(n *plan.Join, conditions []*expr.Expr) plan.JoinKind {
	if !pairs(n.Kind) || n.Kind == plan.InnerJoin {
		return n.Kind
	}
	rejected := func(input plan.Node) bool {
		columns := columnsOf(input)
		return slices.ContainsFunc(conditions, func(c *expr.Expr) bool { return rejectsNulls(c, columns) })
	}
	unmatchedLeft, unmatchedRight := n.Kind != plan.RightJoin && !rejected(n.Right), n.Kind != plan.LeftJoin && !rejected(n.Left)
	switch {
	case unmatchedLeft && unmatchedRight:
		return plan.FullJoin
	case unmatchedLeft:
		return plan.LeftJoin
	case unmatchedRight:
		return plan.RightJoin
	}
	return plan.InnerJoin
}

// splitKeys takes the keys out of a join's conditions. Those that may fail serve only where there are no others.
func splitKeys(conditions []*expr.Expr, left, right nameSet) (keys []plan.JoinKey, rest []*expr.Expr) {
	for _, risky := range []bool{false, true} {
		rest = nil
		for _, c := range conditions {
			if key, ok := asKey(c, left.has, right.has); ok && c.MayFail() == risky {
				keys = append(keys, key)
			} else {
				rest = append(rest, c)
			}
		}
		if len(keys) > 0 {
			break
		}
	}
	return keys, rest
}

// implied restates the conditions on the left side of a key for its right side.
func implied(conditions []*expr.Expr, keys []plan.JoinKey) (more []*expr.Expr) {
	for _, key := range keys {
		for _, c := range conditions {
			if len(c.Columns()) == 0 || c.MayFail() || key.Right.MayFail() || !cheap(c) || !determinedBy(c, []*expr.Expr{key.Left}) {
				continue
			}
			more = append(more, must(expr.Rewrite(c, func(part *expr.Expr) *expr.Expr {
				if expr.Same(part, key.Left) {
					return key.Right
				}
				return nil
			})))
		}
	}
	return more
}

// joinGraph is a tree of inner joins, taken apart.
type joinGraph struct {
	inputs []plan.Node
	owner  map[string]uint64 // for each column, the bit of its input
	edges  []edge
	joins  int
}

// edge is a condition, and the inputs that must have been joined before it is tested.
type edge struct {
	condition *expr.Expr
	after     uint64
}

// gather adds the inputs and conditions under a node, and returns the bits of those inputs.
func (g *joinGraph) gather(node plan.Node, top bool) (inputs uint64) {
	switch n := node.(type) {
	case *plan.Join:
		if (top || n.Kind == plan.InnerJoin) && g.joins < maxReordered-1 {
			g.joins++
			inputs = g.gather(n.Left, false) | g.gather(n.Right, false)
			g.require(conditionsOf(n), inputs)
			return inputs
		}
	case *plan.Filter:
		inputs = g.gather(n.Input, false)
		g.require(conjuncts(n.Condition), inputs)
		return inputs
	}
	inputs = 1 << len(g.inputs)
	g.inputs = append(g.inputs, node)
	for _, name := range plan.Columns(node) {
		g.owner[name] = inputs
	}
	return inputs
}

func (g *joinGraph) reads(e *expr.Expr) (inputs uint64) {
	for _, name := range e.Columns() {
		inputs |= g.owner[name]
	}
	return inputs
}

// require adds conditions that stood above these inputs.
func (g *joinGraph) require(conditions []*expr.Expr, inputs uint64) {
	for _, c := range conditions {
		after := g.reads(c)
		if c.MayFail() || after == 0 {
			after = inputs
		}
		g.edges = append(g.edges, edge{c, after})
	}
}

// take removes and returns the conditions that can be tested on these inputs.
func (g *joinGraph) take(inputs uint64) (conditions []*expr.Expr) {
	g.edges = keep(g.edges, func(e edge) bool {
		if e.after&^inputs == 0 {
			conditions = append(conditions, e.condition)
		}
		return e.after&^inputs != 0
	})
	return conditions
}

func (g *joinGraph) within(inputs uint64) func(string) bool {
	return func(name string) bool { return g.owner[name]&inputs != 0 }
}

// next picks the input to add: the first with a key, or failing that with a condition, or else the first.
func (g *joinGraph) next(joined uint64) int {
	const unrelated, related, riskyKey, safeKey = 0, 1, 2, 3
	best, bestTie, bestEdge := 0, -1, 0
	for i := range g.inputs {
		bit, tie, by := uint64(1)<<i, unrelated, 0
		if joined&bit != 0 {
			continue
		}
		for at, e := range g.edges {
			if _, ok := asKey(e.condition, g.within(joined), g.within(bit)); !ok {
				if e.after&^(joined|bit) == 0 {
					tie = max(tie, related)
				}
			} else if !e.condition.MayFail() {
				tie = safeKey
			} else if tie < riskyKey {
				tie, by = riskyKey, at
			}
		}
		if tie > bestTie {
			best, bestTie, bestEdge = i, tie, by
		}
	}
	if bestTie == riskyKey {
		g.edges[bestEdge].after = g.reads(g.edges[bestEdge].condition)
	}
	return best
}

// spread adds what the conditions on single inputs imply for the inputs that they are equated with.
func (g *joinGraph) spread() {
	var local []*expr.Expr
	var keys []plan.JoinKey
	for _, e := range g.edges {
		first := e.after & -e.after
		if e.after == first {
			local = append(local, e.condition)
		} else if key, ok := asKey(e.condition, g.within(first), g.within(^first)); ok {
			keys = append(keys, key, plan.JoinKey{Left: key.Right, Right: key.Left})
		}
	}
	g.require(implied(local, keys), 0)
}

// innerJoins rebuilds a tree of inner joins in an order that avoids cross products, testing each condition as early as it may.
func (p *pusher) innerJoins(top *plan.Join, conditions []*expr.Expr) plan.Node {
	g := joinGraph{owner: map[string]uint64{}}
	all := g.gather(top, true)
	g.require(conditions, all)
	g.spread()
	for i, input := range g.inputs {
		g.inputs[i] = p.push(input, g.take(1<<i))
	}
	node, joined := g.inputs[0], uint64(1)
	for joined != all {
		i := g.next(joined)
		joined |= 1 << i
		keys, rest := splitKeys(g.take(joined), columnsOf(node), columnsOf(g.inputs[i]))
		join := Join(plan.InnerJoin, node, g.inputs[i], expr.And(rest...), "")
		join.Keys, node = keys, join
	}
	return node
}
