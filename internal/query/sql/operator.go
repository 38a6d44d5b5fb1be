package sql

import (
	pg "github.com/sqlc-dev/oliphant"
	"slices"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (b *binder) operator(op string, location int32, args ...typed) typed {
	if op == "||" && !slices.ContainsFunc(args, func(arg typed) bool { return arg.Type.Category() == 'A' }) {
		args = b.spelled(args)
	}
	value := orAsNumbers(b, args, location, func(args []typed) (typed, error) { return b.env.Operator(op, args...) })
	b.noteOperator(op, args, value)
	return value
}

func (b *binder) operatorName(nodes []*pg.Node, location int32) string {
	name := b.qualified(nodes, location)
	if name.Schema != "" && name.Schema != "pg_catalog" {
		b.fail(location, types.UndefinedFunction, "operator does not exist: %s", name)
	}
	return name.Name
}

func (s *scope) operation(n *pg.A_Expr) typed {
	op := s.operatorName(n.Name, n.Location)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return orAsNumbers(s.binder, []typed{s.expr(n.Lexpr), s.expr(n.Rexpr)}, n.Location, func(sides []typed) (typed, error) {
			return s.env.Quantified(op, n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, sides[0], sides[1])
		})
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negatedIf(n.Kind == pg.A_Expr_Kind_AEXPR_NOT_DISTINCT, s.distinctRows(s.row(n.Lexpr), s.row(n.Rexpr), n.Location))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return s.builtin("nullif", n.Location, s.expr(n.Lexpr), s.expr(n.Rexpr))
	case pg.A_Expr_Kind_AEXPR_IN:
		return negatedIf(op == "<>", s.inList(n))
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return s.between(n)
	}
	if n.Lexpr == nil {
		return s.operator(op, n.Location, s.expr(n.Rexpr))
	} else if n.Lexpr.GetRowExpr() != nil {
		return s.compareRows(op, s.row(n.Lexpr), s.row(n.Rexpr), n.Location)
	}
	return s.operator(op, n.Location, s.expr(n.Lexpr), s.expr(n.Rexpr))
}

// row returns the values of a row or a subquery, or else the one value.
func (s *scope) row(n *pg.Node) (values []typed) {
	if link := n.GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return s.singleRow(s.nested().query(link.Subselect), link.Location)
	} else if n.GetRowExpr() == nil {
		return []typed{s.expr(n)}
	}
	for _, arg := range n.GetRowExpr().Args {
		if columns, ok := s.star(arg); ok {
			values = append(values, valuesOf(columns)...)
		} else {
			values = append(values, s.expr(arg))
		}
	}
	s.refuse(len(values) == 0, locate(n), "a row without values")
	return values
}

func (b *binder) checkWidths(left, right []typed, location int32) {
	if len(left) != len(right) {
		b.fail(location, types.SyntaxError, "unequal number of entries in row expressions")
	}
}

func (b *binder) compareRows(op string, left, right []typed, location int32) typed {
	b.checkWidths(left, right, location)
	compare := func(op string, i int) *expr.Expr {
		value := b.operator(op, location, left[i], right[i])
		if value.Type != types.Bool {
			b.fail(location, types.DatatypeMismatch, "row comparison operator must yield type boolean, not type %s", value.Type)
		}
		return value.Expr
	}
	result := compare(op, len(left)-1)
	for i := len(left) - 2; i >= 0; i-- {
		switch op {
		case "=":
			result = call(expr.AndFunc, compare(op, i), result)
		case "<>":
			result = call(expr.OrFunc, compare(op, i), result)
		case "<", "<=", ">", ">=":
			// The first pair that is not equal decides, and gives null if either is.
			result = call(expr.CaseFunc, compare("=", i), result, compare(op, i))
		default:
			b.fail(location, types.FeatureNotSupported, "could not determine interpretation of row comparison operator %s", op)
		}
	}
	return boolean(result)
}

func (b *binder) distinctRows(left, right []typed, location int32) *expr.Expr {
	b.checkWidths(left, right, location)
	differences := make([]*expr.Expr, len(left))
	for i := range left {
		differences[i] = b.builtin("is distinct from", location, left[i], right[i]).Expr
	}
	return call(expr.OrFunc, differences...)
}

func (s *scope) inList(n *pg.A_Expr) *expr.Expr {
	left, list := s.row(n.Lexpr), n.Rexpr.GetList().Items
	if n.Lexpr.GetRowExpr() != nil || len(left) > 1 {
		return call(expr.OrFunc, mapList(list, func(item *pg.Node) *expr.Expr { return s.compareRows("=", left, s.row(item), n.Location).Expr })...)
	}
	return orAsNumbers(s.binder, append(left, s.exprs(list)...), n.Location, func(all []typed) (typed, error) { return s.env.In(all[0], all[1:]) }).Expr
}

func (s *scope) between(n *pg.A_Expr) typed {
	bounds := n.Rexpr.GetList().Items
	value, low, high := s.row(n.Lexpr), s.row(bounds[0]), s.row(bounds[1])
	within := func(low, high []typed) *expr.Expr {
		return call(expr.AndFunc, s.compareRows(">=", value, low, n.Location).Expr, s.compareRows("<=", value, high, n.Location).Expr)
	}
	result := within(low, high)
	if n.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN_SYM || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		result = call(expr.OrFunc, result, within(high, low))
	}
	return negatedIf(n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || n.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM, result)
}
