package expr

import (
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// The functions that the evaluator and optimizer understand. Logic has three
// values, as in SQL; a filter keeps only the rows for which it is true.
var (
	AndFunc = &Function{Name: "and", MinArgs: 1, MaxArgs: -1}
	OrFunc  = &Function{Name: "or", MinArgs: 1, MaxArgs: -1}
	NotFunc = &Function{Name: "not", MinArgs: 1, MaxArgs: 1, Bind: bindNot}
	// CaseFunc takes pairs of condition and result, and then the result otherwise.
	CaseFunc = &Function{Name: "case", MinArgs: 3, MaxArgs: -1, Bind: bindCase}
	// WithinFunc tests start <= t < end, for an integer t and literal limits.
	WithinFunc = &Function{Name: "within", MinArgs: 3, MaxArgs: 3, Bind: bindWithin}
)

// And is the conjunction of the conditions that are not nil, or nil if it always holds.
func And(conditions ...*Expr) *Expr {
	e := connect(AndFunc, slices.DeleteFunc(slices.Clone(conditions), func(e *Expr) bool { return e == nil }))
	if e.value.IsTrue() {
		return nil
	}
	return e
}

// Conjuncts splits a condition at its top-level ANDs.
func Conjuncts(e *Expr) []*Expr {
	switch {
	case e == nil:
		return nil
	case e.fn == AndFunc:
		return slices.Clone(e.args)
	}
	return []*Expr{e}
}

// connect builds an AND or OR in canonical form.
func connect(fn *Function, args []*Expr) *Expr {
	decisive := column.BoolValue(fn == OrFunc)
	neutral := column.BoolValue(fn != OrFunc)
	var operands []*Expr
	for _, arg := range args {
		switch {
		case arg.fn == fn:
			operands = append(operands, arg.args...)
		case arg.value == decisive:
			return arg
		case arg.value != neutral:
			operands = append(operands, arg)
		}
	}
	slices.SortFunc(operands, func(a, b *Expr) int { return strings.Compare(a.text, b.text) })
	operands = slices.CompactFunc(operands, func(a, b *Expr) bool { return a.text == b.text })
	switch len(operands) {
	case 0:
		return Literal(neutral)
	case 1:
		return operands[0]
	}
	e, _ := newCall(fn, connectKernel(decisive, neutral), operands) // The kernel cannot fail.
	return e
}

func connectKernel(decisive, neutral column.Value) Kernel {
	return Kernel{
		Row: func(args []column.Value, _ *Scratch) column.Value {
			result := neutral
			var failure column.Value
			for _, v := range args {
				switch {
				case v == decisive:
					return v
				case v.Failed():
					failure = v
				case v != neutral:
					result = column.Value{}
				}
			}
			// A null in an AND already rules the row out, as it would if it were tested first.
			if failure.Failed() && (decisive.IsTrue() || !result.IsNull()) {
				return failure
			}
			return result
		},
		Vector: func(args []*column.Vector, out *column.Vector) *column.Vector {
			if slices.ContainsFunc(args, func(v *column.Vector) bool { return !v.All(column.Bool) }) {
				return nil
			}
			out.Kind, out.Words = column.Bool, append(out.Words, args[0].Words...)
			flip := neutral.Word() // An AND is an OR of the negations, negated.
			for _, v := range args[1:] {
				for i, word := range v.Words {
					out.Words[i] = ((out.Words[i] ^ flip) | (word ^ flip)) ^ flip
				}
			}
			return out
		},
	}
}

func bindNot([]*Expr) (Kernel, error) {
	return Kernel{Unary: func(v column.Value, _ *Scratch) column.Value {
		if v.Failed() {
			return v
		} else if v.Kind() != column.Bool {
			return column.Value{}
		}
		return column.BoolValue(!v.IsTrue())
	}}, nil
}

func bindCase([]*Expr) (Kernel, error) {
	return Kernel{Row: func(args []column.Value, _ *Scratch) column.Value {
		for i := 0; i+1 < len(args); i += 2 {
			if args[i].IsTrue() {
				return args[i+1]
			} else if args[i].Failed() {
				return args[i]
			}
		}
		return args[len(args)-1]
	}}, nil
}

func bindWithin(args []*Expr) (Kernel, error) {
	start, end := args[1].value.Int(), args[2].value.Int()
	return Kernel{Unary: func(v column.Value, _ *Scratch) column.Value {
		if v.Kind() != column.Int {
			return column.Value{}
		}
		return column.BoolValue(v.Int() >= start && v.Int() < end)
	}}, nil
}

// MayMatch reports false only if no row of the block can satisfy the condition.
func MayMatch(ctx context.Context, e *Expr, block column.Block) (bool, error) {
	switch {
	case e == nil:
		return true, nil
	case len(e.columns) == 0:
		return e.value.IsTrue(), nil
	case e.fn == AndFunc || e.fn == OrFunc:
		decisive := e.fn == OrFunc
		for _, arg := range e.args {
			if may, err := MayMatch(ctx, arg, block); err != nil || may == decisive {
				return may, err
			}
		}
		return !decisive, nil
	case e.kernel.MayBeTrue != nil:
		if field, ok := e.args[0].AsColumn(); ok && !column.IsReserved(field) {
			return e.kernel.MayBeTrue(ctx, block, field)
		}
	}
	return true, nil
}
