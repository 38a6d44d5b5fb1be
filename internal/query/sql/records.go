package sql

import (
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// records binds jsonb_to_record or jsonb_to_recordset, whose columns are defined after the call.
func (s *scope) records(written *pg.Node, definitions []*pg.Node) *query {
	name := strings.Replace(columnName(written), "json_", "jsonb_", 1)
	if written.GetFuncCall() == nil || name != "jsonb_to_record" && name != "jsonb_to_recordset" {
		s.fail(locate(written), types.SyntaxError, "a column definition list is only allowed for jsonb_to_record and jsonb_to_recordset")
	}
	c := s.callee(written.GetFuncCall())
	s.checkPlain(c)
	args := s.arguments(c)
	if len(args) != 1 || c.Over != nil || !c.mayBeBuiltIn() || !builtin.CanCast(args[0].Type, types.JSONB, builtin.Implicit) {
		s.failOnCall(c, args)
	}
	object := s.cast(args[0], types.JSONB, builtin.Implicit, c.Location)
	if name == "jsonb_to_recordset" {
		elements := s.tableCall(&callee{FuncCall: c.FuncCall, name: Name{Name: "jsonb_array_elements"}}, []typed{object})
		s.addSet(elements, c.Location)
		object = elements.outputs[0].typed
	}
	object = s.builtin("json record", c.Location, object)
	q := &query{}
	for _, node := range definitions {
		defined := s.columnDefinition(node.GetColumnDef())
		if slices.ContainsFunc(q.outputs, func(o output) bool { return o.name == defined.Name }) {
			s.fail(nowhere, types.DuplicateColumn, "column name %q specified more than once", defined.Name)
		}
		q.outputs = append(q.outputs, output{name: defined.Name, typed: s.recordField(object, defined, locate(node))})
	}
	return q
}

func (b *binder) recordField(object typed, c Column, location int32) typed {
	_, isArray := c.Type.Element()
	b.refuse(isArray, location, "an array as a column of a JSON record")
	key := text(c.Name, types.Text)
	spelled := b.operator("->>", location, object, key)
	if c.Type == types.JSONB {
		return typed{Expr: call(expr.CaseFunc, b.anyNull([]typed{spelled}), null(c.Type).Expr, b.operator("->", location, object, key).Expr), Type: c.Type}
	}
	return b.cast(b.cast(spelled, c.Type.Base(), builtin.Explicit, location), c.Type, builtin.Assignment, location)
}
