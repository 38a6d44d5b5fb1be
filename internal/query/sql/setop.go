package sql

import (
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// setOperation binds UNION, INTERSECT and EXCEPT. The last two count each distinct row on either side.
func (s *scope) setOperation(n *pg.SelectStmt) *query {
	what := strings.TrimPrefix(n.Op.String(), "SETOP_")
	left, right := s.nested().selectStatement(n.Larg), s.nested().selectStatement(n.Rarg)
	if len(left.outputs) != len(right.outputs) {
		location := int32(nowhere)
		if len(right.outputs) > 0 {
			location = right.outputs[0].location
		}
		s.fail(location, types.SyntaxError, "each %s query must have the same number of columns", what)
	}
	union := &plan.Union{}
	q := &query{node: union}
	for i, first := range left.outputs {
		both := s.unify(what, right.outputs[i].location, first.typed, right.outputs[i].typed)
		left.outputs[i].typed, right.outputs[i].typed = both[0], both[1]
		union.Names = append(union.Names, s.name(first.name))
		q.outputs = append(q.outputs, output{first.name, columnOf(union.Names[i], both[0].Type), first.location})
	}
	isUnion := n.Op == pg.SetOperation_SETOP_UNION
	for _, side := range []*query{left, right} {
		if !isUnion {
			side.outputs = append(side.outputs, output{name: "left", typed: literal(column.BoolValue(side == left), types.Bool)})
		}
		union.Of = append(union.Of, s.project(side.node, side.outputs))
	}
	s.refuse(len(q.outputs) == 0, nowhere, what+" without columns")
	if isUnion && n.All {
		return q
	} else if isUnion {
		return s.distinct(q)
	}

	isLeft := s.name("left")
	union.Names = append(union.Names, isLeft)
	countLeft, onLeft := s.plainAggregate("count", nowhere)
	countRight, onRight := s.plainAggregate("count", nowhere)
	countLeft.Filter, countRight.Filter = expr.Column(isLeft), call(expr.NotFunc, expr.Column(isLeft))
	var g grouper
	for i, o := range q.outputs {
		g.add(s.binder, o.typed, o.name)
		q.outputs[i].Expr = g.rewrite(o.Expr)
	}
	q.node = s.group(union, g.keys, []plan.Call{countLeft, countRight})

	zero, intersect := integer(0, types.Int8), n.Op == pg.SetOperation_SETOP_INTERSECT
	if !n.All {
		inRight := negatedIf(!intersect, s.operator(">", nowhere, onRight, zero).Expr)
		q.node = optimize.Filter(q.node, s.operator(">", nowhere, onLeft, zero).Expr, inRight.Expr)
		return q
	}
	copies := s.operator("-", nowhere, onLeft, onRight)
	if intersect {
		copies = s.builtin("least", nowhere, onLeft, onRight)
	}
	series := built(s.env.Table("generate_series", []typed{integer(1, types.Int8), copies}))
	q.node = &plan.Expand{Input: q.node, Func: series.Func, Args: series.Args, Names: []string{s.name("copy")}}
	return q
}
