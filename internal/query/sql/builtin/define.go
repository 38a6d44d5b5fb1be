package builtin

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// builder makes a call from arguments that have been coerced to a signature.
type builder func(e Env, args []Typed) (*expr.Expr, error)

var scalars = overloads[builder]{}

var operatorWords = map[string]string{
	"+": "add", "-": "minus", "*": "multiply", "/": "divide", "%": "modulo", "^": "raise", "||": "join",
	"&": "and", "|": "or", "#": "xor", "~": "tilde", "<<": "shift_left", ">>": "shift_right",
	"~~": "like", "~~*": "ilike", "~*": "tilde_star", "->": "field", "->>": "field_text", "#>": "path", "#>>": "path_text",
	"@>": "contains", "&&": "overlaps", "?": "has", "?|": "has_any", "?&": "has_all", "#-": "minus_path",
}

// define adds a function or operator, such as "lpad,pad(text,int4,text= ) text", which has two names and a default.
func define(declaration string, b body) {
	var f *function
	s := scalars.add(declaration, func(e Env, args []Typed) (*expr.Expr, error) { return f.call(e, exprsOf(args)...) })
	parts := []string{strings.ReplaceAll(s.name, " ", "_")}
	if word, ok := operatorWords[s.name]; ok {
		parts[0] = word
	}
	for _, param := range s.params {
		parts = append(parts, paramName(param))
	}
	arity := len(s.params)
	if s.variadic {
		arity = ^arity
	}
	f = register(strings.Join(parts, "_"), arity, b)
}

// lower adds a function or operator that is built from others.
func lower(declaration string, build builder) { scalars.add(declaration, build) }

// as builds a call of another function or operator, on the arguments at some places or else on all.
func as(name string, places ...int) builder {
	return func(e Env, args []Typed) (*expr.Expr, error) {
		if places != nil {
			all := args
			args = nil
			for _, at := range places {
				args = append(args, all[at])
			}
		}
		result, err := e.Call(name, args)
		return result.Expr, err
	}
}

// casting casts the arguments, as far as there are types for them, before it builds.
func casting(build builder, to ...types.Type) builder {
	return func(e Env, args []Typed) (_ *expr.Expr, err error) {
		for i, t := range to[:min(len(to), len(args))] {
			if args[i], err = e.Cast(args[i], t, Explicit); err != nil {
				return nil, err
			}
		}
		return build(e, args)
	}
}

func negated(build builder) builder {
	return func(e Env, args []Typed) (*expr.Expr, error) {
		test, err := build(e, args)
		if err != nil {
			return nil, err
		}
		return call(expr.NotFunc, test)
	}
}

func itself(_ Env, args []Typed) (*expr.Expr, error) { return args[0].Expr, nil }

// Call applies a function, under the name that PostgreSQL's parser gives it, or one of the forms in syntax.go.
func (e Env) Call(name string, args []Typed) (Typed, error) {
	if form := forms[name]; form != nil {
		return form(e, args)
	} else if t, err := types.Named(name, nil); err == nil && len(args) == 1 && scalars[name] == nil && CanCast(args[0].Type, t, Explicit) {
		return e.Cast(args[0], t, Explicit)
	}
	build, args, result, err := scalars.resolve(e, name, args)
	if err != nil {
		return Typed{}, err
	}
	built, err := build(e, args)
	return Typed{Expr: built, Type: result}, err
}

// Operator applies an operator, as PostgreSQL spells it, to one argument or two.
func (e Env) Operator(op string, args ...Typed) (Typed, error) {
	if op == "!=" {
		op = "<>"
	}
	if _, ok := comparisons[op]; ok && len(args) == 2 {
		return e.compare(op, args[0], args[1])
	}
	return e.Call(op, args)
}

// Names returns the sorted names of the scalar, aggregate and table functions.
func Names() []string {
	names := slices.Collect(maps.Keys(scalars))
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(aggregates)), maps.Keys(orderedSets))
	names = append(slices.AppendSeq(names, maps.Keys(tables)), "coalesce", "nullif", "greatest", "least")
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return isOperator(name) || strings.Contains(name, " ") })
}
