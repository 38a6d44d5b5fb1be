package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

var joinKinds = map[pg.JoinType]plan.JoinKind{
	pg.JoinType_JOIN_LEFT: plan.LeftJoin, pg.JoinType_JOIN_RIGHT: plan.RightJoin, pg.JoinType_JOIN_FULL: plan.FullJoin,
}

// join binds a JOIN. Its last item has its columns, and those before it answer only to their own names.
func (s *scope) join(n *pg.JoinExpr, before []*item) source {
	left := s.fromItem(n.Larg, before)
	right := s.fromItem(n.Rarg, slices.Concat(before, left.items))
	kind, items := joinKinds[n.Jointype], s.together(left.items, right.items)
	ofLeft, ofRight := left.items[len(left.items)-1], right.items[len(right.items)-1]

	using := stringsOf(n.UsingClause)
	for _, c := range ofLeft.columns {
		if n.IsNatural && slices.ContainsFunc(ofRight.columns, func(o output) bool { return o.name == c.name }) {
			using = append(using, c.name)
		}
	}
	merged, condition := s.using(using, kind, ofLeft, ofRight)
	if n.Quals != nil {
		condition = s.in(onClause).seeing(items).condition(n.Quals, "JOIN/ON")
	}
	if kind == plan.RightJoin || kind == plan.FullJoin {
		left = s.nullable(left)
	}
	if kind == plan.LeftJoin || kind == plan.FullJoin {
		right = s.nullable(right)
	}
	rest := slices.DeleteFunc(slices.Concat(ofLeft.columns, ofRight.columns), func(c output) bool { return slices.Contains(using, c.name) })
	joined := &item{columns: slices.Concat(merged, rest), fields: slices.Concat(ofLeft.fields, ofRight.fields)}
	for _, it := range items {
		it.qualified = true
	}
	if n.JoinUsingAlias != nil {
		items = s.together(items, []*item{{name: n.JoinUsingAlias.Aliasname, columns: merged, qualified: true}})
	}
	if n.Alias != nil {
		items, joined = nil, s.aliased(joined, n.Alias)
	}
	return source{items: append(items, joined), build: func() plan.Node { return s.joined(kind, left.build(), right.build(), condition) }}
}

// using returns the columns that USING merges, and its condition.
func (s *scope) using(names []string, kind plan.JoinKind, left, right *item) (merged []output, condition *expr.Expr) {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			s.fail(nowhere, types.DuplicateColumn, "column name %q appears more than once in USING clause", name)
		}
		from := func(it *item, side string) typed {
			value, ok := s.find([]*item{it}, name, true, nowhere)
			if !ok {
				if value, ok = s.findField([]*item{it}, name, true, nowhere); !ok {
					s.fail(nowhere, types.UndefinedColumn, "column %q specified in USING clause does not exist in %s table", name, side)
				}
			}
			return value
		}
		l, r := from(left, "left"), from(right, "right")
		both := s.unify("JOIN/USING", nowhere, l, r)
		value := both[0]
		switch kind {
		case plan.RightJoin:
			value = both[1]
		case plan.FullJoin:
			value = s.builtin("coalesce", nowhere, both...)
		}
		merged, condition = append(merged, output{name: name, typed: value}), expr.And(condition, s.operator("=", nowhere, l, r).Expr)
	}
	return merged, condition
}

func readsAny(names []string, node plan.Node) bool {
	made := plan.Columns(node)
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(made, name) })
}

func (s *scope) joined(kind plan.JoinKind, left, right plan.Node, condition *expr.Expr) plan.Node {
	if (kind == plan.RightJoin || kind == plan.FullJoin) && readsAny(s.builder.Outer(right), left) {
		s.fail(nowhere, types.InvalidColumnReference, "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}
	switch {
	case !s.needsSteps(condition):
		return s.lateral(kind, left, right, condition, "")
	case kind == plan.InnerJoin:
		return s.filter(s.lateral(kind, left, right, nil, ""), condition)
	case kind == plan.RightJoin:
		kind, left, right = plan.LeftJoin, right, left
	}
	// Each subquery joins the side whose columns it reads. If one reads both, the right side is filtered for each left row.
	var onLeft, onRight []*expr.Expr
	for _, name := range condition.Columns() {
		steps, read := s.trace(nil, expr.Column(name))
		switch {
		case len(steps) == 0:
		case kind == plan.LeftJoin && s.clockOf(name) != nil && !s.clockMeets(condition, name, left):
			return s.leftJoinFiltered(left, right, condition)
		case !readsAny(read, right):
			onLeft = append(onLeft, expr.Column(name))
		case !readsAny(read, left):
			onRight = append(onRight, expr.Column(name))
		default:
			s.refuse(kind == plan.FullJoin, nowhere, "a subquery that reads both sides of a FULL JOIN")
			return s.leftJoinFiltered(left, right, condition)
		}
	}
	ofLeft, _ := s.trace(nil, onLeft...)
	ofRight, _ := s.trace(nil, onRight...)
	if slices.ContainsFunc(ofLeft, func(st *step) bool { return slices.Contains(ofRight, st) }) {
		s.refuse(kind == plan.FullJoin, nowhere, "a subquery that both sides of a FULL JOIN need")
		return s.leftJoinFiltered(left, right, condition)
	}
	return s.lateral(kind, s.provide(left, onLeft...), s.provide(right, onRight...), condition, "")
}

// clockMeets reports whether a part of a condition reads both the clock and a node.
func (s *scope) clockMeets(condition *expr.Expr, clock string, node plan.Node) bool {
	return slices.ContainsFunc(expr.Conjuncts(condition), func(part *expr.Expr) bool {
		return slices.Contains(part.Columns(), clock) && readsAny(part.Columns(), node)
	})
}

// leftJoinFiltered tests on the right side the parts of a condition that need steps.
func (s *scope) leftJoinFiltered(left, right plan.Node, condition *expr.Expr) plan.Node {
	parts := expr.Conjuncts(condition)
	plain := expr.And(slices.DeleteFunc(slices.Clone(parts), s.needsSteps)...)
	stepped := expr.And(slices.DeleteFunc(parts, func(part *expr.Expr) bool { return !s.needsSteps(part) })...)
	if _, read := s.trace(nil, stepped); readsAny(read, left) {
		right, plain = optimize.Filter(right, plain), nil
	}
	return s.lateral(plan.LeftJoin, left, s.filter(right, stepped), plain, "")
}
