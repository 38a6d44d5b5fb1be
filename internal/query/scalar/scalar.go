// Package scalar is the library of functions over values of undeclared type.
//
// Invariants:
//   - The function picks the type: a numeric function reads numeric strings and
//     bools, and a text function reads the text of anything.
//   - A value that does not fit gives null and never an error. Tests give false
//     instead, so that negating one is its exact complement.
//   - A test on an array holds if it holds for some element.
//   - Only a bad literal argument, such as a pattern, is an error, and it is found when the call is built.
package scalar

import (
	"fmt"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

type value = column.Value

var library = map[string]*expr.Function{}

// Lookup returns the function with this name, or nil. It is an expr.Library.
func Lookup(name string) *expr.Function { return library[name] }

func define(name string, minArgs, maxArgs int, bind func(args []*expr.Expr) (expr.Kernel, error)) *expr.Function {
	library[name] = &expr.Function{Name: name, MinArgs: minArgs, MaxArgs: maxArgs, Bind: bind}
	return library[name]
}

func costly(fn *expr.Function) *expr.Function {
	fn.Costly = true
	return fn
}

func naming(fn *expr.Function) *expr.Function {
	fn.NamesValues = true
	return fn
}

func fixed(kernel expr.Kernel) func([]*expr.Expr) (expr.Kernel, error) {
	return func([]*expr.Expr) (expr.Kernel, error) { return kernel, nil }
}

func unary(name string, fn func(v value, s *expr.Scratch) value) *expr.Function {
	return define(name, 1, 1, fixed(expr.Kernel{Unary: fn}))
}

func rowwise(name string, minArgs, maxArgs int, fn func(args []value, s *expr.Scratch) value) *expr.Function {
	return define(name, minArgs, maxArgs, fixed(expr.Kernel{Row: fn}))
}

// literalText returns an argument that must be known when the call is built.
func literalText(arg *expr.Expr, what string) (string, error) {
	v, ok := arg.AsLiteral()
	if !ok || v.IsNull() {
		return "", fmt.Errorf("%s must be a quoted string", what)
	}
	return string(v.AppendText(nil)), nil
}

// number reads v as a number, or returns null.
func number(v value) value {
	switch v.Kind() {
	case column.Int, column.Uint, column.Float:
		return v
	case column.Bool:
		return column.IntValue(v.Int())
	case column.String:
		return column.ParseNumber(v.Text())
	}
	return value{}
}

// text reads v as text, which may point into the scratch space. Null is empty.
func text(v value, s *expr.Scratch) string {
	if v.Kind().IsText() {
		return v.Text()
	}
	s.Text = v.AppendText(s.Text[:0])
	return column.View(s.Text)
}

func scratchString(s *expr.Scratch) value { return column.StringValue(column.View(s.Text)) }
