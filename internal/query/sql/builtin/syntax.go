package builtin

import (
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

type form func(e Env, args []Typed) (Typed, error)

// forms are what Call knows that no signature can describe.
var forms = map[string]form{}

func defineForm(name string, least, most int, f form) {
	forms[name] = func(e Env, args []Typed) (Typed, error) {
		if len(args) < least || len(args) > most {
			return Typed{}, unresolved(types.UndefinedFunction, "does not exist", name, baseTypes(args))
		}
		return f(e, args)
	}
}

func (e Env) typed(result types.Type, name string, args ...*expr.Expr) (Typed, error) {
	built, err := e.apply(name, args...)
	return Typed{Expr: built, Type: result}, err
}

func init() {
	const many = 1 << 20
	defineForm("coalesce", 1, many, Env.coalesce)
	defineForm("nullif", 2, 2, Env.nullIf)
	defineForm("array", 0, many, Env.array)
	defineForm("subscript", 2, 2, Env.subscript)
	defineForm(isDistinct, 2, 2, func(e Env, args []Typed) (Typed, error) { return e.compare(isDistinct, args[0], args[1]) })
	defineForm("is null", 1, 1, func(e Env, args []Typed) (Typed, error) { return e.typed(types.Bool, "is_null", args[0].Expr) })
	register("is_null", 1, is(null).vector(func(args []*column.Vector, out *column.Vector) *column.Vector {
		v := args[0]
		if v.Dict != nil || v.MayHoldFailure() {
			return nil
		}
		out.Kind, out.Words = column.Bool, column.Resize(out.Words, v.Len())
		for i := range out.Words {
			out.Words[i] = uint64(bit(v.KindAt(i) == column.Null))
		}
		return out
	}))
	for word, truth := range map[string]bool{"true": true, "false": false} {
		register("is_"+word, 1, is(boolean(truth)))
		defineForm("is "+word, 1, 1, func(e Env, args []Typed) (Typed, error) {
			if !CanCast(args[0].Type, types.Bool, Implicit) {
				return Typed{}, types.Errorf(types.DatatypeMismatch, "argument of IS must be type boolean, not type %s", args[0].Type)
			}
			arg, err := e.Cast(args[0], types.Bool, Implicit)
			if err != nil {
				return Typed{}, err
			}
			return e.typed(types.Bool, "is_"+word, arg.Expr)
		})
	}
	for name, better := range map[string]int{"greatest": 1, "least": -1} {
		register(name, ^2, extreme(better))
		defineForm(name, 1, many, func(e Env, args []Typed) (Typed, error) {
			args, err := e.Unify(name, args)
			if err != nil {
				return Typed{}, err
			}
			return e.typed(args[0].Type, name, append(exprsOf(args), typeLiteral(args[0].Type.Base()))...)
		})
	}
	register("coalesce", ^1, fixed(expr.Kernel{Row: func(a []value, _ *scratch) value {
		for _, v := range a {
			if !v.IsNull() {
				return v
			}
		}
		return null
	}, Vector: func(args []*column.Vector, _ *column.Vector) *column.Vector {
		if first := args[0]; first.All(first.Kind) && first.Kind != column.Null {
			return first
		}
		return nil
	}}))
	register("array", ^0, lenient(func(a []value, s *scratch) value { return arrayOf(s, a...) }))
	register("subscript", 2, row(func(a []value, _ *scratch) value {
		index := a[1].Int()
		for v := range types.EachElement(a[0]) {
			if index--; index == 0 {
				return v
			}
		}
		return null
	}))
	for name, wanted := range map[string]bool{"num_nulls": true, "num_nonnulls": false} {
		define(name+"(any...) int4", lenient(func(a []value, _ *scratch) value {
			n := int64(0)
			for _, v := range a {
				n += bit(v.IsNull() == wanted)
			}
			return integer(n)
		}))
	}
}

func is(wanted value) body {
	return fixed(expr.Kernel{Unary: func(v value, _ *scratch) value {
		if v.Failed() {
			return v
		}
		return boolean(v == wanted)
	}})
}

// extreme picks among all arguments but the last, which is their type.
func extreme(better int) body {
	return body{bind: func(args []*expr.Expr) (expr.Kernel, error) {
		t, _ := args[len(args)-1].AsLiteral()
		order := orderOf(typeOf(t))
		return expr.Kernel{Row: unfailing(func(a []value, _ *scratch) (best value) {
			for _, v := range a[:len(a)-1] {
				if !v.IsNull() && (best.IsNull() || order(v, best) == better) {
					best = v
				}
			}
			return best
		})}, nil
	}}
}

func (e Env) coalesce(args []Typed) (Typed, error) {
	args, err := e.Unify("COALESCE", args)
	if err != nil {
		return Typed{}, err
	}
	return e.typed(args[0].Type, "coalesce", exprsOf(args)...)
}

func (e Env) nullIf(args []Typed) (Typed, error) {
	_, sides, _, err := comparableTypes.resolve(e, "=", args)
	if err != nil {
		return Typed{}, err
	}
	same, err := e.compare("=", sides[0], sides[1])
	if err != nil {
		return Typed{}, err
	} else if sides[0].Type == args[0].Type.Base() {
		sides[0].Type = args[0].Type
	}
	result, err := call(expr.CaseFunc, same.Expr, expr.Literal(null), sides[0].Expr)
	return Typed{Expr: result, Type: sides[0].Type}, err
}

// array makes an empty array an Unknown, which takes its type from a cast around it.
func (e Env) array(args []Typed) (Typed, error) {
	if len(args) == 0 {
		return literal(text("{}"), types.Unknown), nil
	}
	args, err := e.Unify("ARRAY", args)
	if err != nil {
		return Typed{}, err
	}
	t, err := types.ArrayOf(args[0].Type)
	if err != nil {
		return Typed{}, err
	}
	return e.typed(t, "array", exprsOf(args)...)
}

func (e Env) subscript(args []Typed) (Typed, error) {
	element, ok := args[0].Type.Element()
	switch {
	case args[0].Type == types.JSONB:
		step, err := e.Cast(args[1], types.Text, Assignment)
		if err != nil {
			return Typed{}, err
		}
		return e.Call("jsonb_extract_path", []Typed{args[0], step})
	case !ok:
		return Typed{}, types.Errorf(types.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", args[0].Type)
	case !CanCast(args[1].Type, types.Int4, Assignment):
		return Typed{}, types.Errorf(types.DatatypeMismatch, "array subscript must have type integer")
	}
	index, err := e.Cast(args[1], types.Int4, Assignment)
	if err != nil {
		return Typed{}, err
	}
	return e.typed(element, "subscript", args[0].Expr, index.Expr)
}
