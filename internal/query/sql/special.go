package sql

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
	"slices"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// special binds the functions whose results do not follow from the values of their arguments.
func (s *scope) special(c *callee, args []typed) (typed, bool) {
	if !c.mayBeBuiltIn() {
		return typed{}, false
	}
	switch name := c.name.Name; {
	case len(args) == 0 && slices.Contains([]string{"now", "transaction_timestamp", "statement_timestamp", "clock_timestamp"}, name):
		return s.now(c.Location), true
	case len(args) == 1 && name == "age":
		return s.builtin(name, c.Location, s.cast(s.now(c.Location), types.Date, builtin.Explicit, c.Location), args[0]), true
	case len(args) == 1 && name == "row_to_json" && c.Args[0].GetRowExpr() != nil:
		return args[0], true
	case len(args) == 1 && name == "row_to_json":
		_, isRow := s.composite(c.Args[0])
		return args[0], isRow
	case len(args) == 1 && name == "pg_typeof":
		return integer(int64(args[0].Type.OID), types.RegType), true
	case len(args) == 0 && name == "random":
		return s.volatile(c, types.Float8, func() column.Value { return column.FloatValue(rand.Float64()) }), true
	case len(args) == 0 && name == "gen_random_uuid":
		return s.volatile(c, types.UUID, randomUUID), true
	}
	return typed{}, false
}

func randomUUID() column.Value {
	id := make([]byte, 16)
	cryptorand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, variant 1
	return column.StringValue(string(id))
}

// volatile makes a value for each row by an Expand, since an expression must give equal rows equal values.
func (s *scope) volatile(c *callee, t types.Type, next func() column.Value) typed {
	if s.maintained {
		s.fail(c.Location, types.FeatureNotSupported, "%s() cannot be used in a materialized view, whose rows must follow from its inputs", c.name)
	}
	name := s.name(c.name.Name)
	fn := &expr.TableFunction{Name: name, Volatile: true, Rows: func(_ []column.Value, emit func([]column.Value) error) error { return emit([]column.Value{next()}) }}
	s.addStep(volatileStep, &plan.Expand{Func: fn, Names: []string{name}}, c.name.Name+"()", c.Location, name)
	return columnOf(name, t)
}

func (s *scope) now(location int32) typed {
	l := s.level
	switch {
	case !s.maintained:
		return typed{Expr: expr.Transient(column.IntValue(s.Now.UnixMicro())), Type: types.TimestampTZ}
	case !l.clause.rowOnly && (!l.clause.clock || l.within.aggregate):
		err := s.errorAt(location, types.FeatureNotSupported, "a materialized view can use the current time only in WHERE, HAVING and ON")
		err.Hint = "Compute it in the query that reads the view."
		raise(err)
	case l.clock == "":
		l.clock = s.name("now")
		s.addStep(valueStep, &plan.Join{Right: &plan.Clock{Name: l.clock}}, "the current time", location, l.clock)
		s.markRising(expr.Column(l.clock))
	}
	return columnOf(l.clock, types.TimestampTZ)
}

func valueFunctionName(n *pg.SQLValueFunction) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(n.Op.String(), "SVFOP_"), "_N"))
}

// valueFunction binds those that are written without parentheses.
func (s *scope) valueFunction(n *pg.SQLValueFunction) typed {
	name := valueFunctionName(n)
	s.refuse(name == "current_time", n.Location, "time with time zone")
	if typeName, ok := map[string]string{"current_date": "date", "current_timestamp": "timestamptz", "localtimestamp": "timestamp", "localtime": "time"}[name]; ok {
		var precision []int32
		if n.Typmod >= 0 {
			precision = append(precision, n.Typmod)
		}
		t, err := types.Named(typeName, precision)
		s.check(err, n.Location)
		return s.cast(s.now(n.Location), t, builtin.Explicit, n.Location)
	}
	switch name {
	case "current_role", "user":
		name = "current_user"
	case "current_catalog":
		name = "current_database"
	}
	return s.funcCall(&pg.FuncCall{Funcname: []*pg.Node{pg.MakeStrNode(name)}, Location: n.Location})
}
