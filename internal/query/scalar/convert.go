package scalar

import (
	"math"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Conversions that front ends insert.
var (
	// Numeric turns what reads as a number into one, and leaves anything else as it
	// is. So counts, sums and means of a field can share one state.
	Numeric = define("numeric", 1, 1, fixed(expr.Kernel{Vector: alreadyNumeric, Unary: func(v value, _ *expr.Scratch) value {
		if n := number(v); !n.IsNull() {
			return n
		}
		return v
	}}))
	// Canonical gives values that have the same text the same form, without spelling integers out.
	Canonical = define("canonical", 1, 1, fixed(expr.Kernel{Vector: alreadyCanonical, Unary: canonical}))
	// GroupKey is Canonical with the empty string as null.
	GroupKey = define("key", 1, 1, fixed(expr.Kernel{Vector: alreadyCanonical, Unary: func(v value, s *expr.Scratch) value {
		if v == column.StringValue("") {
			return value{}
		}
		return canonical(v, s)
	}}))
	// Exact gives equal numbers one form, and leaves anything else as it is.
	Exact = unary("exact", func(v value, _ *expr.Scratch) value { return exactKey(v) })
	// Present holds for any value but null.
	Present = unary("present", func(v value, _ *expr.Scratch) value { return column.BoolValue(!v.IsNull()) })
	// Truthy makes a condition of any value.
	Truthy = unary("truthy", func(v value, s *expr.Scratch) value { return column.BoolValue(toBool(v, s).IsTrue()) })
	// Milliseconds rounds nanoseconds down.
	Milliseconds = unary("milliseconds", func(v value, _ *expr.Scratch) value {
		if v.Kind() != column.Int {
			return value{}
		}
		return column.IntValue(column.Floor(v.Int(), 1e6) / 1e6)
	})
	// TextElse returns its first argument if that is a string, and otherwise its second.
	TextElse = rowwise("text_else", 2, 2, func(args []value, _ *expr.Scratch) value {
		if args[0].Kind() == column.String {
			return args[0]
		}
		return args[1]
	})
	// Fill returns its first argument, or its second in place of a gap.
	Fill = rowwise("fill", 2, 2, func(args []value, _ *expr.Scratch) value {
		if IsGap(args[0]) {
			return args[1]
		}
		return args[0]
	})
	// Coalesce returns its first argument that is not null.
	Coalesce = rowwise("coalesce", 1, -1, func(args []value, _ *expr.Scratch) value {
		for _, v := range args {
			if !v.IsNull() {
				return v
			}
		}
		return value{}
	})
)

// Casts.
var (
	ToInt = unary("int", func(v value, _ *expr.Scratch) value {
		if v = truncate(v); v.Kind() != column.Int {
			return value{}
		}
		return v
	})
	ToUint = unary("uint", func(v value, _ *expr.Scratch) value {
		if v = truncate(v); v.Kind() == column.Int && v.Int() < 0 {
			return value{}
		}
		return v
	})
	ToFloat = unary("float", func(v value, _ *expr.Scratch) value {
		if v = number(v); v.IsNull() {
			return v
		}
		return column.FloatValue(v.Float())
	})
	ToString = unary("string", func(v value, s *expr.Scratch) value {
		if v.IsNull() {
			return v
		}
		return column.StringValue(text(v, s))
	})
	ToBool = unary("bool", toBool)
)

// IsGap reports whether v is null or NaN.
func IsGap(v column.Value) bool { return v.IsNull() || isNaN(v) }

// KeyOf returns the GroupKey of the values that have this text.
func KeyOf(text string) column.Value {
	if text == "" {
		return value{}
	}
	return canonical(column.StringValue(text), nil)
}

func alreadyNumeric(args []*column.Vector, _ *column.Vector) *column.Vector {
	v, converts := args[0], func(kind column.Kind) bool { return kind == column.Bool || kind == column.String }
	if v.Dict != nil || v.Kinds == nil && converts(v.Kind) || slices.ContainsFunc(v.Kinds, converts) {
		return nil
	}
	return v
}

// alreadyCanonical passes on integers, and text that is not empty and cannot be a number.
func alreadyCanonical(args []*column.Vector, _ *column.Vector) *column.Vector {
	v := args[0]
	if v.Dict != nil {
		return nil
	} else if v.All(column.Int) {
		return v
	}
	for i := range v.Words {
		switch v.KindAt(i) {
		case column.Null, column.Int, column.Uint:
		case column.String:
			if text := v.TextAt(i); text == "" || text[0] == '-' || text[0] >= '0' && text[0] <= '9' {
				return nil
			}
		default:
			return nil
		}
	}
	return v
}

func canonical(v value, s *expr.Scratch) value {
	switch v.Kind() {
	case column.Null, column.Int, column.Uint:
		return v
	case column.Float:
		if f := v.Float(); math.Abs(f) < 0x1p53 {
			if f == math.Trunc(f) {
				return column.IntValue(int64(f))
			}
			return v
		}
	}
	spelt := text(v, s)
	var buffer [40]byte
	if n := column.ParseNumber(spelt); !n.IsNull() && string(n.AppendText(buffer[:0])) == spelt {
		return n
	}
	return column.StringValue(spelt)
}

func truncate(v value) value {
	if v = number(v); v.Kind() == column.Float {
		v, _ = column.WholeNumber(math.Trunc(v.Float()))
	}
	return v
}

func toBool(v value, _ *expr.Scratch) value {
	if v.Kind() == column.String && (strings.EqualFold(v.Text(), "true") || strings.EqualFold(v.Text(), "false")) {
		return column.BoolValue(len(v.Text()) == len("true"))
	}
	if v = number(v); v.IsNull() {
		return v
	}
	return column.BoolValue(v.Float() != 0)
}
