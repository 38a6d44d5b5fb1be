package sql

import (
	"math"
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/optimize"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// There is no type of rows. Where one is written, its fields are used apart.

// composite is the fields of a row.
type composite struct {
	fields []output
	// of is the table whose row it is, if any.
	of *item
}

// composite binds t, t.* or ROW(...), and returns false for any other expression.
func (s *scope) composite(n *pg.Node) (c composite, ok bool) {
	if n.GetRowExpr() != nil {
		for i, value := range s.row(n) {
			c.fields = append(c.fields, output{name: "f" + strconv.Itoa(i+1), typed: value})
		}
		return c, true
	}
	ref := n.GetColumnRef()
	if ref == nil {
		return c, false
	}
	table, name := s.reference(ref)
	if name != "" && (table != "" || s.isColumn(name, ref.Location)) {
		return c, false
	} else if name != "" {
		table = name
	}
	it, owner := s.itemNamed(table)
	if it == nil || table == "" {
		return c, false
	}
	return composite{owner.useAll(it.columns, ref.Location), it}, true
}

func (s *scope) isColumn(name string, location int32) (found bool) {
	for owner := s; owner != nil && !found; owner = owner.parent {
		_, found = s.find(owner.items, name, false, location)
	}
	if s.function != nil && !found {
		_, found = s.find([]*item{s.function}, name, true, location)
	}
	return found
}

// present tests that an outer join did not make the row up. It is nil if none can have.
func (s *scope) present(c composite) *expr.Expr {
	if c.of == nil || c.of.witness == nil {
		return nil
	}
	return negatedIf(true, s.builtin("is null", nowhere, c.of.witness()).Expr).Expr
}

// nullable prepares the side of an outer join that may be filled with nulls.
func (s *scope) nullable(side source) source {
	var mark string
	marked := func() typed {
		if mark == "" {
			mark = s.name("matched")
			s.level.labels[mark] = "*"
		}
		return columnOf(mark, types.Bool)
	}
	for _, it := range side.items {
		if len(it.key) > 0 {
			it.witness = func() typed { return it.key[0] }
		} else if it.witness == nil {
			it.witness = marked
		}
	}
	build := side.build
	side.build = func() plan.Node {
		if mark == "" {
			return build()
		}
		return optimize.Extend(build(), plan.Named{Name: mark, Expr: expr.Literal(column.BoolValue(true))})
	}
	return side
}

// takesRows reports whether a function turns rows among its arguments into JSON objects.
func takesRows(name string) bool {
	return slices.Contains([]string{"to_json", "row_to_json", "json_agg", "json_object_agg", "json_build_object", "json_build_array"}, strings.Replace(name, "jsonb", "json", 1))
}

// jsonArgument binds an expression, or makes an object of a row.
func (s *scope) jsonArgument(n *pg.Node) typed {
	c, ok := s.composite(n)
	if !ok {
		return s.expr(n)
	}
	var args []typed
	for _, f := range c.fields {
		args = append(args, text(f.name, types.Text), f.typed)
	}
	object := s.builtin("jsonb_build_object", locate(n), args...)
	if present := s.present(c); present != nil {
		object.Expr = call(expr.CaseFunc, present, object.Expr, null(object.Type).Expr)
	}
	return object
}

// fieldsOf binds what stands before .name or .*: a row, or a function that makes rows of several columns.
func (s *scope) fieldsOf(n *pg.Node) []output {
	if c, ok := s.composite(n); ok {
		return c.fields
	}
	if written := n.GetFuncCall(); written != nil && written.Over == nil {
		if c := s.callee(written); c.isTable() {
			s.checkPlain(c)
			if columns := s.setColumns(c); len(columns) > 1 {
				return slices.Clone(columns)
			}
		}
	}
	s.fail(locate(n), types.WrongObjectType, "type %s is not composite, so it has no fields", s.expr(n).Type)
	return nil
}

func (s *scope) field(of *pg.Node, name string) typed {
	row := []*item{{columns: s.fieldsOf(of)}}
	value, ok := s.find(row, name, true, locate(of))
	if !ok {
		s.failOnColumn(row, strconv.Quote(name), name, locate(of))
	}
	return value
}

// rowKeys sorts by each field in turn. NULLS FIRST and LAST are about the row, which is never null.
func (s *scope) rowKeys(by *pg.SortBy) []plan.SortKey {
	each := &pg.SortBy{SortbyDir: by.SortbyDir, UseOp: by.UseOp, Location: by.Location}
	return mapList(s.row(by.Node), func(value typed) plan.SortKey { return s.sortKey(each, value) })
}

// subscripts binds .name, [i] and [i:j].
func (s *scope) subscripts(n *pg.A_Indirection) (value typed) {
	parts, location := n.Indirection, locate(n.Arg)
	if name := parts[0].GetString_(); name != nil {
		value, parts = s.field(n.Arg, name.Sval), parts[1:]
	} else {
		value = s.expr(n.Arg)
	}
	for _, part := range parts {
		index := part.GetAIndices()
		s.refuse(index == nil, location, "a field of a composite value")
		bound := func(n *pg.Node, otherwise int64) typed {
			if n == nil {
				return integer(otherwise, types.Int4)
			}
			return s.coerced(n, types.Int4, "a subscript")
		}
		switch _, isArray := value.Type.Element(); {
		case value.Type == types.JSONB && !index.IsSlice:
			value = s.operator("->", location, value, s.expr(index.Uidx))
		case !isArray:
			s.fail(location, types.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", value.Type)
		case index.IsSlice:
			s.refuse(len(parts) > 1, location, "an array of several dimensions")
			value = s.builtin("array slice", location, value, bound(index.Lidx, 1), bound(index.Uidx, math.MaxInt32))
		default:
			value = s.builtin("subscript", location, value, bound(index.Uidx, 0))
		}
	}
	return value
}

func (s *scope) rowOrValue(n *pg.Node) []typed {
	if n.GetRowExpr() != nil {
		return s.row(n)
	}
	return []typed{s.expr(n)}
}
