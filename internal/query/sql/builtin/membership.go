package builtin

import (
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func isVariable(arg Typed) bool { return len(arg.Expr.Columns()) > 0 }

// In tests whether left equals anything in a list.
func (e Env) In(left Typed, list []Typed) (Typed, error) {
	all := append([]Typed{left}, list...)
	if _, err := commonType("IN", baseTypes(all)); err == nil && len(list) > 1 && !slices.ContainsFunc(list, isVariable) {
		if all, err = e.Unify("IN", all); err != nil {
			return Typed{}, err
		}
		// A cast to the common type might fail where a comparison of two types would not.
		if all[0].Expr.MayFail() == left.Expr.MayFail() && !slices.ContainsFunc(all[1:], func(item Typed) bool { return item.Expr.MayFail() }) {
			return e.lookUp(all)
		}
	}
	tests := []*expr.Expr{expr.Literal(boolean(false))}
	for _, item := range list {
		test, err := e.compare("=", left, item)
		if err != nil {
			return Typed{}, err
		}
		tests = append(tests, test.Expr)
	}
	test, err := call(expr.OrFunc, tests...)
	return Typed{Expr: test, Type: types.Bool}, err
}

// lookUp tests whether the first of some values of one type is among the rest, which are literals.
func (e Env) lookUp(all []Typed) (Typed, error) {
	keys := make([]*expr.Expr, len(all))
	for i, arg := range all {
		keys[i] = Key(arg)
	}
	slices.SortFunc(keys[1:], func(a, b *expr.Expr) int { return strings.Compare(a.String(), b.String()) })
	test, err := e.apply("in", keys...)
	return Typed{Expr: test, Type: types.Bool}, err
}

func bindIn(args []*expr.Expr) (expr.Kernel, error) {
	words, texts, otherwise := map[uint64]bool{}, map[string]bool{}, boolean(false)
	for _, arg := range args[1:] {
		switch v, ok := arg.AsLiteral(); {
		case !ok:
			return expr.Kernel{}, types.Errorf(types.InternalError, "a set may hold only literals")
		case isAbsent(v):
			otherwise = firstFailure([]value{otherwise, v})
		case v.Kind().IsText():
			texts[v.Text()] = true
		default:
			words[v.Word()] = true
		}
	}
	return expr.Kernel{Unary: func(v value, _ *scratch) value {
		switch {
		case isAbsent(v):
			return v
		case v.Kind().IsText() && texts[v.Text()], !v.Kind().IsText() && words[v.Word()]:
			return boolean(true)
		}
		return otherwise
	}}, nil
}

// Quantified is left op ANY (array), or ALL.
func (e Env) Quantified(op string, all bool, left, array Typed) (Typed, error) {
	element, ok := array.Type.Base().Element()
	if array.Type == types.Unknown {
		element = types.Unknown
	} else if !ok {
		return Typed{}, types.Errorf(types.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	sides := []Typed{input(0, left.Type.Base()), input(1, element)}
	for i := range sides {
		sides[i].Infer = func(t types.Type) { sides[i].Type = t }
	}
	test, err := e.Operator(op, slices.Clone(sides)...)
	if err != nil {
		return Typed{}, err
	} else if test.Type != types.Bool {
		return Typed{}, types.Errorf(types.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	arrayType, err := types.ArrayOf(sides[1].Type)
	if err == nil {
		left, err = e.Cast(left, sides[0].Type, Implicit)
	}
	if err == nil {
		array, err = e.Cast(array, arrayType, Implicit)
	}
	if err != nil {
		return Typed{}, err
	}
	sameForm := left.Type == sides[1].Type || left.Type.IsInteger() && sides[1].Type.IsInteger() || left.Type == types.Varchar && sides[1].Type == types.Text
	if v, _ := array.Expr.AsLiteral(); v.Kind() == column.String && v.Text() != "" && sameForm && !array.Expr.IsTransient() && (op == "=" && !all || op == "<>" && all) {
		items := []Typed{left}
		for item := range types.EachElement(v) {
			items = append(items, literal(item, left.Type))
		}
		if test, err = e.lookUp(items); err == nil && all {
			test.Expr, err = call(expr.NotFunc, test.Expr)
		}
		return test, err
	}
	test.Expr, err = e.apply("quantified", left.Expr, array.Expr, expr.Literal(text(op)), expr.Literal(boolean(all)), typeLiteral(left.Type), typeLiteral(sides[1].Type))
	return test, err
}

// elementTest builds what a call of "quantified" asks of each element.
func elementTest(args []*expr.Expr) (Typed, error) {
	known, _ := literalsAt(args, nil)
	zone, err := lastZone(known)
	if err != nil {
		return Typed{}, err
	}
	return Env{Zone: zone}.Operator(known[2].Text(), input(0, typeOf(known[4])), input(1, typeOf(known[5])))
}

func bindQuantified(args []*expr.Expr) (expr.Kernel, error) {
	test, err := elementTest(args)
	return expr.Kernel{Row: unfailing(func(a []value, _ *scratch) value {
		if a[1].IsNull() {
			return null
		}
		neutral := a[3]
		result := neutral
		for element := range types.EachElement(a[1]) {
			if v := interpret(test.Expr, a[0], element); v.IsNull() {
				result = null
			} else if v != neutral {
				return v
			}
		}
		return result
	})}, err
}

func init() {
	register("in", ^2, body{bind: bindIn})
	register("quantified", 6, body{bind: bindQuantified}.withZone().slow().failingUnless(func(args []*expr.Expr) bool {
		test, err := elementTest(args)
		return err == nil && !test.Expr.MayFail()
	}))
}
