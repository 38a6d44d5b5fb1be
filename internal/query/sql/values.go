package sql

import (
	"slices"
	"strconv"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// values binds the rows of VALUES.
func (s *scope) values(lists []*pg.Node) *query {
	s.in(clause{name: "VALUES"})
	rows := mapList(lists, func(list *pg.Node) []typed { return s.exprs(s.sameLength(list, lists[0])) })
	q := &query{}
	for i := range rows[0] {
		location := locate(lists[0].GetList().Items[i])
		unified := s.unify("VALUES", location, mapList(rows, func(row []typed) typed { return row[i] })...)
		for at, value := range unified {
			rows[at][i] = value
		}
		name := "column" + strconv.Itoa(i+1)
		q.outputs = append(q.outputs, output{name, columnOf(s.name(name), unified[0].Type), location})
	}
	q.node = s.rowsOf(rows, mapList(q.outputs, func(o output) string { return o.Expr.Columns()[0] }))
	return q
}

func (s *scope) sameLength(list, first *pg.Node) []*pg.Node {
	items := list.GetList().Items
	if len(items) != len(first.GetList().Items) {
		s.fail(locate(items[0]), types.SyntaxError, "VALUES lists must all be the same length")
	}
	return items
}

// rowsOf makes a plan of rows, most of which are likely to be constant.
func (s *scope) rowsOf(rows [][]typed, names []string) plan.Node {
	union := &plan.Union{Names: names}
	var run *plan.Values
	for _, row := range rows {
		exprs := exprsOf(row)
		if slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return e.Terms() > 0 || e.MayFail() }) {
			s.spend()
			project := &plan.Project{Input: s.provide(optimize.Unit(), exprs...)}
			for i, e := range exprs {
				project.Columns = append(project.Columns, plan.Named{Name: names[i], Expr: e})
			}
			union.Of, run = append(union.Of, project), nil
			continue
		} else if run == nil {
			run = &plan.Values{Names: names}
			union.Of = append(union.Of, run)
		}
		appendRow(run, mapList(exprs, func(e *expr.Expr) column.Value { v, _ := e.AsLiteral(); return v }))
	}
	if len(union.Of) == 1 {
		return union.Of[0]
	}
	return union
}
