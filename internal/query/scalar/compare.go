package scalar

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Comparisons. The right side picks the type: against a number, strings are
// parsed; against text, numbers compare numerically if it parses, and all else by text.
var (
	Less           = ordering("less", [3]bool{true, false, false})
	LessOrEqual    = ordering("less_or_equal", [3]bool{true, true, false})
	Greater        = ordering("greater", [3]bool{false, false, true})
	GreaterOrEqual = ordering("greater_or_equal", [3]bool{false, true, true})
	// Equal compares two computed values. Null equals nothing.
	Equal = ordering("equal", [3]bool{false, true, false})
	// In tests its first argument against the literals that follow. Null matches null and the empty string.
	In = naming(define("in", 1, -1, bindIn))
	// SortsAfter takes three arguments for each key of an order: its value, the value to follow, and whether it descends.
	SortsAfter = rowwise("sorts_after", 3, -1, func(args []value, _ *expr.Scratch) value {
		for ; len(args) >= 3; args = args[3:] {
			if order := column.CompareKey(args[0], args[1], args[2].IsTrue()); order != 0 {
				return column.BoolValue(order > 0)
			}
		}
		return column.BoolValue(false)
	})
	// Exists holds for a value that is neither null nor empty.
	Exists = unary("exists", func(v value, _ *expr.Scratch) value {
		return column.BoolValue(!v.IsNull() && v != column.StringValue("") && v != column.JSONValue("[]"))
	})
)

func isNaN(v value) bool { return v.Kind() == column.Float && math.IsNaN(v.Float()) }

// operand is the right side of a comparison, read both ways.
type operand struct {
	number value // null if it does not parse
	text   string
	isText bool
}

func newOperand(v value) operand {
	switch {
	case v.IsNull() || v.Kind().IsNumber():
		return operand{number: v}
	case v.Kind() == column.Bool:
		return operand{text: v.String(), isText: true}
	}
	return operand{number: column.ParseNumber(v.Text()), text: v.Text(), isText: true}
}

// order compares v with o, and reports whether they can be compared.
func (o *operand) order(v value, s *expr.Scratch) (int, bool) {
	if !o.isText || v.Kind().IsNumber() && !o.number.IsNull() {
		v = number(v)
		return column.Compare(v, o.number), !v.IsNull() && !o.number.IsNull() && !isNaN(v) && !isNaN(o.number)
	}
	return strings.Compare(text(v, s), o.text), !v.IsNull()
}

// ordering defines the test that holds when the left side is less, equal or greater as accepts says.
func ordering(name string, accepts [3]bool) *expr.Function {
	test := func(v value, o *operand, s *expr.Scratch) value {
		return someElement(v, s, func(v value, s *expr.Scratch) bool {
			order, ok := o.order(v, s)
			return ok && accepts[order+1]
		})
	}
	return define(name, 2, 2, func(args []*expr.Expr) (expr.Kernel, error) {
		literal, ok := args[1].AsLiteral()
		if !ok {
			return expr.Kernel{Row: func(args []value, s *expr.Scratch) value {
				o := newOperand(args[1])
				return test(args[0], &o, s)
			}}, nil
		}
		o := newOperand(literal)
		return expr.Kernel{
			Unary:  func(v value, s *expr.Scratch) value { return test(v, &o, s) },
			Vector: compareNumbers(o.number, accepts),
			MayBeTrue: func(_ context.Context, block column.Block, field string) (bool, error) {
				stats := block.Stats(field)
				if hasAny(stats, column.Bool, column.String, column.JSON) || o.number.IsNull() {
					return hasValues(stats), nil
				}
				// Rounding to floats keeps order but may create ties, so ties may match.
				limit := o.number.Float()
				below, above := stats.Min <= limit, stats.Max >= limit
				return hasValues(stats) && (accepts[0] && below || accepts[2] && above || below && above), nil
			},
		}, nil
	})
}

func hasValues(stats column.Stats) bool { return stats.Kinds&^column.KindSet(0).With(column.Null) != 0 }

func hasAny(stats column.Stats, kinds ...column.Kind) bool {
	for _, kind := range kinds {
		if stats.Kinds.Has(kind) {
			return true
		}
	}
	return false
}

// compareNumbers is the fast form of a comparison, for a vector of one numeric kind.
func compareNumbers(limit value, accepts [3]bool) func([]*column.Vector, *column.Vector) *column.Vector {
	floatIsExact := limit.Kind().IsNumber() && column.Compare(limit, column.FloatValue(limit.Float())) == 0
	return func(args []*column.Vector, out *column.Vector) *column.Vector {
		switch v := args[0]; {
		case v.All(column.Int) && limit.Kind() == column.Int:
			return compareAll(out, v.Ints(), limit.Int(), accepts)
		case v.All(column.Float) && floatIsExact:
			return compareAll(out, v.Floats(), limit.Float(), accepts)
		}
		return nil
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func compareAll[T cmp.Ordered](out *column.Vector, values []T, limit T, accepts [3]bool) *column.Vector {
	less, equal, greater := bit(accepts[0]), bit(accepts[1]), bit(accepts[2])
	out.Kind, out.Words = column.Bool, column.Resize(out.Words, len(values))
	for i, v := range values {
		out.Words[i] = bit(v < limit)&less | bit(v == limit)&equal | bit(v > limit)&greater
	}
	return out
}
