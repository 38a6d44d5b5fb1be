package optimize

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
)

// Builder names the columns of one plan, and joins its subqueries, which may read the columns of outer rows.
type Builder struct {
	names int
	outer map[plan.Node]nameSet
}

// Name returns a name that no other column has, such as "price#3".
func (b *Builder) Name(label string) string {
	b.names++
	label, _, _ = strings.Cut(label, "#")
	return label + "#" + strconv.Itoa(b.names)
}

// Named is how many names have been made.
func (b *Builder) Named() int { return b.names }

// Outer returns the columns that a plan reads and does not make, sorted.
func (b *Builder) Outer(node plan.Node) []string { return slices.Sorted(maps.Keys(b.outerSet(node))) }

func (b *Builder) outerSet(node plan.Node) nameSet {
	if known, ok := b.outer[node]; ok {
		return known
	}
	set := reading(nil, node)
	for _, input := range inputsOf(node) {
		for _, name := range plan.Columns(input) {
			delete(set, name)
		}
	}
	for _, input := range inputsOf(node) {
		maps.Copy(set, b.outerSet(input))
	}
	if b.outer == nil {
		b.outer = map[plan.Node]nameSet{}
	}
	b.outer[node] = set
	return set
}

// reads reports whether a plan reads any of these outer columns.
func (b *Builder) reads(node plan.Node, outer nameSet) bool {
	for name := range b.outerSet(node) {
		if outer[name] {
			return true
		}
	}
	return false
}

// Lateral is Join for a right input that may read the columns of the left, unless the kind is RightJoin or FullJoin.
// The result may have more columns than the Join would.
func (b *Builder) Lateral(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) (_ plan.Node, err error) {
	defer recoverInto(&err)
	return b.lateral(kind, left, right, expr.And(condition), mark), nil
}

func (b *Builder) lateral(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) plan.Node {
	outer := columnsOf(left)
	if kind == plan.LeftJoin && condition == nil && ExactlyOneRow(right) {
		kind = plan.InnerJoin
	}
	switch {
	case kind == plan.InnerJoin && isUnit(right):
		return Filter(left, condition)
	case kind == plan.InnerJoin && isUnit(left):
		return Filter(right, condition)
	case !b.reads(right, outer):
		return Join(kind, left, right, condition, mark)
	}
	if node := b.peel(kind, left, right, condition, mark); node != nil {
		return node
	}
	if inner, lifted, ok := b.lift(right, outer); ok {
		return Join(kind, left, inner, expr.And(append(lifted, condition)...), mark)
	}
	return b.byDomain(kind, left, right, condition, mark)
}

// peel moves the top node of a subquery above the join or into its condition. It returns nil if it cannot.
func (b *Builder) peel(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr, mark string) plan.Node {
	each := func(input plan.Node) plan.Node { return b.lateral(plan.InnerJoin, left, input, nil, "") }
	switch n := right.(type) {
	case *plan.Filter:
		return b.lateral(kind, left, n.Input, expr.And(condition, n.Condition), mark)
	case *plan.Project:
		if !pairs(kind) {
			return b.lateral(kind, left, n.Input, define(n.Columns).inline(condition), mark)
		} else if kind == plan.InnerJoin {
			return Filter(&plan.Project{Input: each(n.Input), Columns: append(passOn(plan.Columns(left)), n.Columns...)}, condition)
		}
	case *plan.Sort:
		if !pairs(kind) && condition == nil && n.Offset == 0 && n.Limit != 0 {
			return b.lateral(kind, left, n.Input, nil, mark)
		}
	case *plan.Expand:
		if kind == plan.InnerJoin {
			return Filter(over(n, each(n.Input)), condition)
		} else if kind == plan.LeftJoin && condition == nil && isUnit(n.Input) {
			outer := *n
			outer.Input, outer.Outer = left, true
			return &outer
		}
	case *plan.Aggregate:
		if kind != plan.InnerJoin || len(n.Keys) > 0 {
			break
		}
		if groups, lifted, ok := b.liftFromGroups(n, columnsOf(left)); ok {
			return Filter(b.withEmptyGroups(left, groups, expr.And(lifted...)), condition)
		}
	}
	return nil
}

// withEmptyGroups joins each left row to its group, or else to what the calls give for no rows.
func (b *Builder) withEmptyGroups(left plan.Node, groups *plan.Aggregate, condition *expr.Expr) plan.Node {
	renamed, found := *groups, b.Name("found")
	renamed.Calls = slices.Clone(groups.Calls)
	columns := passOn(plan.Columns(left))
	for i, call := range groups.Calls {
		renamed.Calls[i].Name = b.Name(call.Name)
		value, states := expr.Column(renamed.Calls[i].Name), call.Func.State.New()
		states.Grow(1)
		if empty := call.Func.Finish(states, 0); !empty.IsNull() {
			value = choose(expr.Column(found), value, expr.Literal(empty))
		}
		columns = append(columns, plan.Named{Name: call.Name, Expr: value})
	}
	right := Extend(&renamed, plan.Named{Name: found, Expr: always})
	return &plan.Project{Input: Join(plan.LeftJoin, left, right, condition, ""), Columns: columns}
}

// lift returns a plan that reads no outer column, and the conditions that pick the subquery's rows from it.
// That plan meets rows that the subquery would not, so nothing that may fail is left above a lifted condition.
func (b *Builder) lift(node plan.Node, outer nameSet) (inner plan.Node, lifted []*expr.Expr, ok bool) {
	if !b.reads(node, outer) {
		return node, nil, true
	}
	own := Exprs(node)
	plain := !slices.ContainsFunc(own, outer.touches) && !anyMayFail(own)
	divide := func(conditions []*expr.Expr) (stay []*expr.Expr) {
		stay, rest := splitSafe(conditions, func(c *expr.Expr) bool { return !outer.touches(c) })
		lifted = append(lifted, rest...)
		return stay
	}
	switch n := node.(type) {
	case *plan.Filter:
		if inner, lifted, ok = b.lift(n.Input, outer); ok {
			stay := divide(conjuncts(n.Condition))
			return Filter(inner, stay...), lifted, true
		}
	case *plan.Project:
		if inner, lifted, ok = b.lift(n.Input, outer); ok && plain {
			needed, made := nameSet{}, columnsOf(n)
			needed.add(lifted...)
			more := keep(plan.Columns(inner), func(name string) bool { return needed[name] && !made[name] })
			return &plan.Project{Input: inner, Columns: append(slices.Clip(n.Columns), passOn(more)...)}, lifted, true
		}
	case *plan.Aggregate:
		if len(n.Keys) > 0 {
			return b.liftFromGroups(n, outer)
		}
	case *plan.Sort, *plan.Over:
		if inner, lifted, ok = b.lift(n.Inputs()[0], outer); ok && plain {
			keys, ok := asKeys(lifted, outer)
			return partitioned(over(n, inner), mapList(keys, func(key plan.JoinKey) *expr.Expr { return key.Right })), lifted, ok
		}
	case *plan.Join:
		if n.Kind == plan.RightJoin || n.Kind == plan.FullJoin || n.Kind != plan.InnerJoin && (!plain || b.reads(n.Right, outer)) {
			break
		}
		left, fromLeft, leftOK := b.lift(n.Left, outer)
		right, fromRight, rightOK := b.lift(n.Right, outer)
		if leftOK && rightOK {
			lifted = append(fromLeft, fromRight...)
			stay := divide(conditionsOf(n))
			return Join(n.Kind, left, right, expr.And(stay...), n.Mark), lifted, true
		}
	}
	return nil, nil, false
}

// liftFromGroups is lift for an Aggregate, but gives no row for an empty group.
func (b *Builder) liftFromGroups(n *plan.Aggregate, outer nameSet) (*plan.Aggregate, []*expr.Expr, bool) {
	inner, lifted, ok := b.lift(n.Input, outer)
	keys, allKeys := asKeys(lifted, outer)
	if own := Exprs(n); !ok || !allKeys || anyMayFail(own) || slices.ContainsFunc(own, outer.touches) {
		return nil, nil, false
	}
	groups := *n
	groups.Input, groups.Keys = inner, slices.Clone(n.Keys)
	return &groups, mapList(keys, func(key plan.JoinKey) *expr.Expr {
		name := b.Name(key.Right.Columns()[0])
		groups.Keys, key.Right = append(groups.Keys, plan.Named{Name: name, Expr: key.Right}), expr.Column(name)
		return keyCondition(key)
	}), true
}

// asKeys succeeds if each condition equates outer columns with inner ones.
func asKeys(conditions []*expr.Expr, outer nameSet) (keys []plan.JoinKey, ok bool) {
	for _, c := range conditions {
		key, ok := asKey(c, outer.has, func(name string) bool { return !outer[name] })
		if !ok || key.Right.MayFail() {
			return nil, false
		}
		keys = append(keys, key)
	}
	return keys, true
}

// partitioned divides further a Sort or Over that is still being built.
func partitioned(node plan.Node, by []*expr.Expr) plan.Node {
	switch n := node.(type) {
	case *plan.Sort:
		n.Partition = append(n.Partition, by...)
	case *plan.Over:
		n.Partition = append(n.Partition, by...)
	}
	return node
}
