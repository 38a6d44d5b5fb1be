package sql

import (
	"slices"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (s *scope) subquery(n *pg.SubLink) typed {
	q := s.nested().query(n.Subselect)
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return boolean(s.exists(q.node, nil, n.Location))
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		return s.quantified(n, q)
	}
	if len(q.outputs) != 1 {
		s.fail(n.Location, types.SyntaxError, "subquery must return only one column")
	} else if n.SubLinkType == pg.SubLinkType_EXPR_SUBLINK {
		return s.singleRow(q, n.Location)[0]
	}
	collect, array := s.plainAggregate("array_agg", n.Location, s.resolved(q.outputs[0].typed))
	collect.Order = q.order
	s.addStep(valueStep, &plan.Join{Right: &plan.Aggregate{Input: q.node, Calls: []plan.Call{collect}}}, "subquery", n.Location, collect.Name)
	return s.builtin("coalesce", n.Location, array, literal(types.Array(nil), array.Type))
}

// exists tests whether a subquery has a row that meets a condition.
func (s *scope) exists(rows plan.Node, condition *expr.Expr, location int32) *expr.Expr {
	mark := s.name("exists")
	s.addStep(valueStep, &plan.Join{Kind: plan.MarkJoin, Right: rows, Condition: condition, Mark: mark}, "subquery", location, mark)
	return expr.Column(mark)
}

// singleRow returns the values of a subquery's only row, or nulls.
func (s *scope) singleRow(q *query, location int32) []typed {
	if optimize.AtMostOneRow(q.node) {
		q = s.projected(&query{node: q.node, outputs: q.outputs})
		s.addStep(valueStep, &plan.Join{Kind: plan.LeftJoin, Right: q.node}, "subquery", location, plan.Columns(q.node)...)
		return valuesOf(q.outputs)
	}
	// The error comes from the expression, not the aggregate, which may meet groups that no outer row asks for.
	count, rows := s.plainAggregate("count", location)
	several := s.operator(">", location, rows, integer(1, types.Int8)).Expr
	failure := expr.Literal(column.FailureValue(types.CardinalityViolation, "more than one row returned by a subquery used as an expression"))
	summary := &plan.Aggregate{Input: q.node, Calls: []plan.Call{count}}
	values := mapList(q.outputs, func(o output) typed {
		o.typed = s.resolved(o.typed)
		pick, value := s.plainAggregate("any_value", location, o.typed)
		summary.Calls = append(summary.Calls, pick)
		return typed{Expr: call(expr.CaseFunc, several, failure, value.Expr), Type: o.Type}
	})
	s.addStep(valueStep, &plan.Join{Right: summary}, "subquery", location, plan.Columns(summary)...)
	return values
}

var opposites = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// quantified binds IN, ANY and ALL. ANY is true if the test holds for some row, and else null if it is null for one.
// ALL is the negation of ANY of the opposite test.
func (s *scope) quantified(n *pg.SubLink, q *query) typed {
	left, op, all := s.row(n.Testexpr), "=", n.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	if len(q.outputs) > len(left) {
		s.fail(n.Location, types.SyntaxError, "subquery has too many columns")
	} else if len(q.outputs) < len(left) {
		s.fail(n.Location, types.SyntaxError, "subquery has too few columns")
	} else if len(n.OperName) > 0 {
		op = s.operatorName(n.OperName, n.Location)
	}
	test := func(q *query) *expr.Expr {
		if all && opposites[op] != "" {
			return s.compareRows(opposites[op], left, valuesOf(q.outputs), n.Location).Expr
		}
		return negatedIf(all, s.compareRows(op, left, valuesOf(q.outputs), n.Location).Expr).Expr
	}
	// A Shared would hide a correlation from the simplest way of joining it.
	var again *query
	if q = s.projected(&query{node: q.node, outputs: q.outputs}); len(s.builder.Outer(q.node)) == 0 {
		q.node = &plan.Shared{Input: q.node}
		q, again = s.renamed(q), s.renamed(q)
	} else {
		again = s.nested().query(n.Subselect)
		again = s.projected(&query{node: again.node, outputs: again.outputs})
	}
	holds := s.exists(q.node, test(q), n.Location)

	rows, isNull := again.node, built(optimize.IsNull(test(again)))
	if len(left) == 1 && opposites[op] != "" {
		// Two rows at most tell all that matters, and they seldom change.
		nulls := plan.Named{Name: s.name("null"), Expr: built(optimize.IsNull(again.outputs[0].Expr))}
		rows = &plan.Aggregate{Input: rows, Keys: []plan.Named{nulls}}
		isNull = call(expr.OrFunc, expr.Column(nulls.Name), built(optimize.IsNull(left[0].Expr)))
	}
	unknown := call(expr.AndFunc, s.exists(rows, isNull, n.Location), null(types.Bool).Expr)
	return negatedIf(all, call(expr.OrFunc, holds, unknown))
}

// cte is a query named by WITH.
type cte struct {
	shared *query // nil while it is being bound
}

// with binds the queries of a WITH clause, which may be nil.
func (s *scope) with(clause *pg.WithClause) {
	for _, node := range clause.GetCtes() {
		n := node.GetCommonTableExpr()
		s.refuse(n.SearchClause != nil || n.CycleClause != nil, n.Location, "SEARCH or CYCLE")
		s.refuse(n.Ctequery.GetSelectStmt() == nil, n.Location, "a statement other than SELECT in WITH")
		if s.ctes[n.Ctename] != nil {
			s.fail(n.Location, types.DuplicateAlias, "WITH query name %q specified more than once", n.Ctename)
		} else if s.ctes == nil {
			s.ctes = map[string]*cte{}
		}
		named := &cte{}
		if clause.Recursive {
			s.ctes[n.Ctename] = named
		}
		q := s.projected(s.nested().query(n.Ctequery))
		if len(n.Aliascolnames) > len(q.outputs) {
			s.fail(n.Location, types.InvalidColumnReference, "WITH query %q has %d columns available but %d columns specified", n.Ctename, len(q.outputs), len(n.Aliascolnames))
		}
		q.outputs, q.node = withNames(q.outputs, stringsOf(n.Aliascolnames)), &plan.Shared{Input: q.node}
		named.shared, s.ctes[n.Ctename] = q, named
	}
}

// cteNamed returns nil if there is none.
func (s *scope) cteNamed(name string, location int32) *query {
	for owner := s; owner != nil; owner = owner.parent {
		if named := owner.ctes[name]; named != nil {
			s.refuse(named.shared == nil, location, "a recursive query")
			return s.renamed(named.shared)
		}
	}
	return nil
}

func withNames(outputs []output, names []string) []output {
	outputs = slices.Clone(outputs)
	for i, name := range names {
		outputs[i].name = name
	}
	return outputs
}
