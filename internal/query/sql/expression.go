package sql

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/sqlc-dev/oliphant"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/builtin"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (s *scope) exprs(nodes []*pg.Node) []typed { return mapList(nodes, s.expr) }

func (s *scope) expr(node *pg.Node) typed {
	switch n := inner(node).(type) {
	case *pg.A_Const:
		return s.literal(n)
	case *pg.ColumnRef:
		return s.column(n)
	case *pg.ParamRef:
		return s.param(n)
	case *pg.TypeCast:
		return s.writtenCast(n)
	case *pg.A_Expr:
		return s.operation(n)
	case *pg.FuncCall:
		return s.funcCall(n)
	case *pg.SubLink:
		return s.subquery(n)
	case *pg.BoolExpr:
		return s.logic(n)
	case *pg.CaseExpr:
		return s.caseExpr(n)
	case *pg.NullTest:
		return s.nullTest(n)
	case *pg.BooleanTest:
		return s.booleanTest(n)
	case *pg.CoalesceExpr:
		return s.builtin("coalesce", n.Location, s.exprs(n.Args)...)
	case *pg.MinMaxExpr:
		return s.builtin(minMaxName(n), n.Location, s.exprs(n.Args)...)
	case *pg.A_ArrayExpr:
		if len(n.Elements) == 0 {
			s.fail(n.Location, types.IndeterminateDatatype, "cannot determine type of empty array")
		}
		return s.builtin("array", n.Location, s.exprs(n.Elements)...)
	case *pg.A_Indirection:
		return s.subscripts(n)
	case *pg.CollateClause:
		s.checkCollation(n)
		return s.expr(n.Arg)
	case *pg.SQLValueFunction:
		return s.valueFunction(n)
	case *pg.GroupingFunc:
		return s.grouping(n)
	case *pg.SetToDefault:
		s.fail(n.Location, types.SyntaxError, "DEFAULT is not allowed in this context")
	case *pg.RowExpr:
		s.refuse(true, n.Location, "a row as a value")
	}
	s.refuse(true, locate(node), "this kind of expression ("+kindOf(node)+")")
	return typed{}
}

// exprText binds an expression that is not part of the statement.
func (s *scope) exprText(text string) (value typed) {
	n := onlyExpr(parseOne("SELECT " + text).tree.GetSelectStmt())
	if n == nil {
		s.fail(nowhere, types.SyntaxError, "%q is not an expression", text)
	}
	s.expand("", nowhere, func() { value = s.expr(n) })
	return value
}

// onlyExpr returns the expression of a SELECT that has nothing else, or nil.
func onlyExpr(n *pg.SelectStmt) *pg.Node {
	if len(n.GetTargetList()) != 1 || n.IntoClause != nil || n.WhereClause != nil || n.HavingClause != nil || n.WithClause != nil ||
		n.LimitCount != nil || n.LimitOffset != nil ||
		len(n.FromClause)+len(n.GroupClause)+len(n.WindowClause)+len(n.SortClause)+len(n.LockingClause)+len(n.DistinctClause) > 0 {
		return nil
	}
	return n.TargetList[0].GetResTarget().Val
}

func (s *scope) literal(n *pg.A_Const) typed {
	switch v := n.Val.(type) {
	case *pg.A_Const_Ival:
		return integer(int64(v.Ival.Ival), types.Int4)
	case *pg.A_Const_Fval:
		value, err := number(v.Fval.Fval)
		s.check(err, n.Location)
		return value
	case *pg.A_Const_Boolval:
		return literal(column.BoolValue(v.Boolval.Boolval), types.Bool)
	case *pg.A_Const_Sval:
		return text(v.Sval.Sval, types.Unknown)
	}
	s.refuse(!n.Isnull, n.Location, "a bit string")
	return null(types.Unknown)
}

func (s *scope) param(n *pg.ParamRef) typed {
	at := int(n.Number) - 1
	switch {
	case at < 0:
	case s.function != nil:
		if at < len(s.function.columns) {
			return s.function.columns[at].typed
		}
	case s.maintained:
		s.fail(n.Location, types.FeatureNotSupported, "materialized views may not be defined using bound parameters")
	case at < len(s.paramTypes):
		value := columnOf("$"+strconv.Itoa(at+1), s.paramTypes[at])
		if value.Type == types.Unknown {
			value.Infer = func(t types.Type) {
				if s.paramTypes[at] == types.Unknown {
					s.paramTypes[at] = t.Base()
				}
			}
		}
		return value
	case at < len(s.Params):
		return literal(s.Params[at].Value, s.Params[at].Type)
	}
	s.fail(n.Location, types.UndefinedParameter, "there is no parameter $%d", n.Number)
	return typed{}
}

func (b *binder) typeOf(n *pg.TypeName) types.Type {
	b.refuse(n.PctType, n.Location, "%TYPE")
	name := b.qualified(n.Names, n.Location)
	if name.Schema != "" && name.Schema != "pg_catalog" {
		b.fail(n.Location, types.UndefinedObject, "type %q does not exist", name)
	}
	t, err := types.Named(name.Name, mapList(n.Typmods, func(mod *pg.Node) int32 {
		if mod.GetAConst().GetIval() == nil {
			b.fail(n.Location, types.SyntaxError, "type modifiers must be integers")
		}
		return mod.GetAConst().GetIval().Ival
	}))
	if b.check(err, n.Location); len(n.ArrayBounds) > 0 {
		b.refuse(len(n.ArrayBounds) > 1, n.Location, "an array of several dimensions")
		t, err = types.ArrayOf(t)
		b.check(err, n.Location)
	}
	return t
}

func (s *scope) writtenCast(n *pg.TypeCast) typed {
	to := s.typeOf(n.TypeName)
	if element, ok := to.Element(); ok && n.Arg.GetAArrayExpr() != nil {
		elements := mapList(n.Arg.GetAArrayExpr().Elements, func(e *pg.Node) typed { return s.cast(s.expr(e), element, builtin.Explicit, locate(e)) })
		if len(elements) == 0 {
			return literal(types.Array(nil), to)
		}
		return s.cast(s.builtin("array", n.Location, elements...), to, builtin.Explicit, n.Location)
	}
	arg, location := s.expr(n.Arg), n.Location
	if arg.Type == types.Unknown {
		location = locate(n.Arg)
	}
	return s.cast(arg, to, builtin.Explicit, location)
}

func (b *binder) cast(arg typed, to types.Type, how builtin.Coercion, location int32) typed {
	if arg.Type == to {
		return arg
	}
	if to.NeedsCatalog() || how == builtin.Explicit && arg.Type.NeedsCatalog() {
		value, done, err := b.Catalog.Cast(arg, to)
		if b.check(err, location); done {
			return value
		}
	}
	value, err := b.env.Cast(arg, to, how)
	b.check(err, location)
	b.noteCast(arg, value)
	return value
}

// resolved makes text of a value that has no type yet.
func (b *binder) resolved(value typed) typed {
	if value.Type != types.Unknown {
		return value
	}
	return b.cast(value, types.Text, builtin.Implicit, nowhere)
}

// coerced casts the argument of some syntax, which takes one type.
func (s *scope) coerced(n *pg.Node, to types.Type, what string) typed {
	value := s.expr(n)
	if value.Type != types.Unknown && value.Type != to && !builtin.CanCast(value.Type, to, builtin.Assignment) {
		s.fail(locate(n), types.DatatypeMismatch, "argument of %s must be type %s, not type %s", what, to, value.Type.Base())
	}
	return s.cast(value, to, builtin.Assignment, locate(n))
}

// condition returns nil for none.
func (s *scope) condition(n *pg.Node, what string) *expr.Expr {
	if n == nil {
		return nil
	}
	return s.coerced(n, types.Bool, what).Expr
}

func (b *binder) builtin(name string, location int32, args ...typed) typed {
	return orAsNumbers(b, args, location, func(args []typed) (typed, error) { return b.env.Call(name, args) })
}

func (b *binder) unify(what string, location int32, values ...typed) []typed {
	return orAsNumbers(b, values, location, func(values []typed) ([]typed, error) { return b.env.Unify(what, values) })
}

func (s *scope) logic(n *pg.BoolExpr) typed {
	fn := expr.NotFunc
	switch n.Boolop {
	case pg.BoolExprType_AND_EXPR:
		fn = expr.AndFunc
	case pg.BoolExprType_OR_EXPR:
		fn = expr.OrFunc
	}
	return boolean(call(fn, mapList(n.Args, func(arg *pg.Node) *expr.Expr { return s.condition(arg, strings.ToUpper(fn.Name)) })...))
}

func negatedIf(negate bool, e *expr.Expr) typed {
	if negate {
		e = call(expr.NotFunc, e)
	}
	return boolean(e)
}

func (s *scope) caseExpr(n *pg.CaseExpr) typed {
	var subject typed
	if n.Arg != nil {
		subject = s.resolved(s.expr(n.Arg))
	}
	// ELSE comes first, since it has the first say in the type.
	var args []*expr.Expr
	results := []typed{null(types.Unknown)}
	for _, arm := range n.Args {
		when := arm.GetCaseWhen()
		if n.Arg != nil {
			args = append(args, s.operator("=", when.Location, subject, s.expr(when.Expr)).Expr, nil)
		} else {
			args = append(args, s.condition(when.Expr, "CASE/WHEN"), nil)
		}
		results = append(results, s.expr(when.Result))
	}
	if n.Defresult != nil {
		results[0] = s.expr(n.Defresult)
	}
	results = s.unify("CASE", n.Location, results...)
	for i, result := range results[1:] {
		args[2*i+1] = result.Expr
	}
	return typed{Expr: call(expr.CaseFunc, append(args, results[0].Expr)...), Type: results[0].Type}
}

func (s *scope) nullTest(n *pg.NullTest) typed {
	c, isRow := s.composite(n.Arg)
	values := valuesOf(c.fields)
	if !isRow {
		values = s.row(n.Arg)
	}
	s.refuse(len(values) == 0, n.Location, "a row without values")
	return boolean(call(expr.AndFunc, mapList(values, func(value typed) *expr.Expr {
		return negatedIf(n.Nulltesttype == pg.NullTestType_IS_NOT_NULL, s.builtin("is null", n.Location, value).Expr).Expr
	})...))
}

func (s *scope) booleanTest(n *pg.BooleanTest) typed {
	spelled := strings.ReplaceAll(n.Booltesttype.String(), "_", " ")
	test := strings.NewReplacer(" not", "", "unknown", "null").Replace(strings.ToLower(spelled))
	return negatedIf(strings.Contains(spelled, " NOT "), s.builtin(test, n.Location, s.coerced(n.Arg, types.Bool, spelled)).Expr)
}

func (b *binder) checkCollation(n *pg.CollateClause) {
	name := b.qualified(n.Collname, n.Location).Name
	if !slices.Contains([]string{"C", "POSIX", "default", "ucs_basic"}, name) {
		b.fail(n.Location, types.FeatureNotSupported, `collation %q is not supported: text sorts by its bytes, as in "C"`, name)
	}
}

func minMaxName(n *pg.MinMaxExpr) string {
	if n.Op == pg.MinMaxOp_IS_LEAST {
		return "least"
	}
	return "greatest"
}
