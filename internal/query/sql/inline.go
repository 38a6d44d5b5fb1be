package sql

import (
	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (b *binder) body(f *Function) *pg.SelectStmt {
	source, l := f.Body, lexer{text: f.Body}
	if first := l.next(); l.is(first, "return") {
		source = "SELECT" + source[first.end:]
	}
	statements, err := Parse(source)
	b.check(err, nowhere)
	b.refuse(len(statements) != 1 || statements[0].tree.GetSelectStmt() == nil, nowhere, "a function body that is not one SELECT")
	return statements[0].tree.GetSelectStmt()
}

func argumentsOf(f *Function, args []typed) *item {
	it := &item{name: f.Name}
	for i, arg := range args {
		it.columns = append(it.columns, output{name: f.Args[i].Name, typed: arg})
	}
	return it
}

func (s *scope) inlineScalar(f *Function, args []typed, location int32) (value typed) {
	s.expand("function "+signature(f), location, func() {
		body := s.body(f)
		if e := onlyExpr(body); e != nil {
			outer := s.level.clause
			s.level.clause = clause{name: "a function without FROM", clock: outer.clock, rowOnly: outer.rowOnly}
			if outer.rowOnly {
				s.level.clause.name = outer.name
			}
			value = (&scope{binder: s.binder, level: s.level, function: argumentsOf(f, args)}).expr(e)
			value, s.level.clause = s.returned(value, f.Result), outer
			return
		}
		q := s.bodyQuery(f, body, args, []types.Column{{Type: f.Result}})
		if !optimize.AtMostOneRow(q.node) {
			q.node = &plan.Sort{Input: q.node, Keys: q.order, Limit: 1}
		}
		value = s.singleRow(q, location)[0]
	})
	return value
}

// bodyQuery binds a function's query, as a subquery that reads the arguments from the outer row.
func (s *scope) bodyQuery(f *Function, body *pg.SelectStmt, args []typed, columns []types.Column) *query {
	within := s.top()
	args = mapList(args, func(arg typed) typed { return s.computed(arg, "argument", nowhere) })
	within.function = argumentsOf(f, args)
	q := within.selectStatement(body)
	if len(q.outputs) != len(columns) {
		s.fail(nowhere, types.InvalidFunctionDefinition, "return type mismatch: the function has %d columns, and its query %d", len(columns), len(q.outputs))
	}
	for i, c := range columns {
		q.outputs[i].name, q.outputs[i].typed = c.Name, s.returned(q.outputs[i].typed, c.Type)
	}
	if f.Kind == TableFunction && f.Strict && len(args) > 0 {
		q.node = optimize.Filter(q.node, call(expr.NotFunc, s.anyNull(args)))
	}
	return q
}

func (b *binder) returned(value typed, to types.Type) typed {
	if value.Type != types.Unknown && !builtin.CanCast(value.Type, to, builtin.Assignment) {
		b.fail(nowhere, types.InvalidFunctionDefinition, "return type mismatch in function declared to return %s: it returns %s", to, value.Type)
	}
	return b.cast(value, to, builtin.Assignment, nowhere)
}
