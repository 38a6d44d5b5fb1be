package scalar

import (
	"math"
	"math/big"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Arithmetic. Two integers give an integer unless it would overflow, and a result that is not finite is null.
var (
	Add = arithmetic("add", func(a, b float64) float64 { return a + b }, func(a, b int64) (int64, bool) {
		return a + b, (a+b > a) == (b > 0)
	}, (*big.Int).Add)
	Subtract = arithmetic("subtract", func(a, b float64) float64 { return a - b }, func(a, b int64) (int64, bool) {
		return a - b, (a-b < a) == (b > 0)
	}, (*big.Int).Sub)
	Multiply = arithmetic("multiply", func(a, b float64) float64 { return a * b }, func(a, b int64) (int64, bool) {
		return a * b, a == 0 || (a*b)/a == b && (a != -1 || b != math.MinInt64)
	}, (*big.Int).Mul)
	Modulo = arithmetic("modulo", math.Mod, func(a, b int64) (int64, bool) {
		if b == 0 {
			return 0, false
		}
		return a % b, true
	}, (*big.Int).Rem)
	Divide = arithmetic("divide", func(a, b float64) float64 { return a / b }, nil, nil)
	Power  = arithmetic("power", math.Pow, nil, nil)
)

// Functions of a number.
var (
	Abs = unary("abs", func(v value, _ *expr.Scratch) value {
		switch v = number(v); {
		case v.Kind() == column.Float:
			return finite(math.Abs(v.Float()))
		case v.Kind() == column.Int && v.Int() < 0:
			return column.UintValue(-v.Word())
		}
		return v
	})
	Ceil  = unary("ceil", func(v value, _ *expr.Scratch) value { return whole(v, math.Ceil) })
	Floor = unary("floor", func(v value, _ *expr.Scratch) value { return whole(v, math.Floor) })
	Round = rowwise("round", 1, 2, round)
	Log2  = unary("log2", func(v value, _ *expr.Scratch) value { return finite(math.Log2(floatOrNaN(v))) })
	Log10 = unary("log10", func(v value, _ *expr.Scratch) value { return logarithm(floatOrNaN(v), 10) })
	Log   = rowwise("log", 1, 2, func(args []value, _ *expr.Scratch) value {
		if len(args) == 2 {
			return logarithm(floatOrNaN(args[0]), floatOrNaN(args[1]))
		}
		return finite(math.Log(floatOrNaN(args[0])))
	})
)

// BucketBound takes a number, the ends of a range and a width. It gives the upper bound of the number's bucket, or null outside the range.
var BucketBound = rowwise("bucket_bound", 4, 4, func(args []value, _ *expr.Scratch) value {
	f, low, high, width := floatOrNaN(args[0]), args[1].Float(), args[2].Float(), args[3].Float()
	if !(f >= low && f <= high) {
		return value{}
	}
	bound := func(n float64) float64 {
		// Fifteen digits make three times 0.1 the 0.3 that was meant.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(low+n*width, 'e', 14, 64), 64)
		return rounded
	}
	n := max(1, math.Round((f-low)/width))
	if width == math.Trunc(width) && low == math.Trunc(low) {
		bound = func(n float64) float64 { return low + n*width }
	}
	if f > bound(n) {
		n++
	}
	return exactKey(finite(min(bound(n), high)))
})

func finite(f float64) value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return value{}
	}
	return column.FloatValue(f + 0) // Adding zero turns -0 into 0.
}

func floatOrNaN(v value) float64 {
	if v = number(v); v.IsNull() {
		return math.NaN()
	}
	return v.Float()
}

func arithmetic(name string, onFloats func(a, b float64) float64, onInts func(a, b int64) (int64, bool), onWide func(z, a, b *big.Int) *big.Int) *expr.Function {
	return rowwise(name, 2, 2, func(args []value, _ *expr.Scratch) value {
		a, b := number(args[0]), number(args[1])
		if a.IsNull() || b.IsNull() {
			return value{}
		}
		if onInts != nil && a.Kind() == column.Int && b.Kind() == column.Int {
			if result, fits := onInts(a.Int(), b.Int()); fits {
				return column.IntValue(result)
			}
		}
		if onWide != nil && a.Kind() != column.Float && b.Kind() != column.Float && (a.Kind() == column.Uint || b.Kind() == column.Uint) {
			// big.Int panics on the remainder by zero, which is NaN for floats.
			if !math.IsNaN(onFloats(a.Float(), b.Float())) {
				return narrowed(onWide(new(big.Int), widened(a), widened(b)))
			}
		}
		return finite(onFloats(a.Float(), b.Float()))
	})
}

func widened(v value) *big.Int {
	if v.Kind() == column.Uint {
		return new(big.Int).SetUint64(v.Word())
	}
	return big.NewInt(v.Int())
}

func narrowed(n *big.Int) value {
	if n.IsInt64() {
		return column.IntValue(n.Int64())
	} else if n.IsUint64() {
		return column.UintValue(n.Uint64())
	}
	f, _ := n.Float64()
	return column.FloatValue(f)
}

func whole(v value, toWhole func(float64) float64) value {
	if v = number(v); v.Kind() == column.Float {
		return finite(toWhole(v.Float()))
	}
	return v
}

func round(args []value, _ *expr.Scratch) value {
	v, digits := number(args[0]), column.IntValue(0)
	if len(args) == 2 {
		digits = truncate(args[1])
	}
	if v.IsNull() || digits.Kind() != column.Int {
		return value{}
	}
	places := int(min(max(digits.Int(), -308), 308))
	if places < 0 {
		return finite(math.Round(v.Float()/math.Pow10(-places)) * math.Pow10(-places))
	}
	scaled := v.Float() * math.Pow10(places)
	if v.Kind() != column.Float || math.Abs(scaled) >= 0x1p53 {
		return whole(v, func(f float64) float64 { return f }) // It has no digits that far down.
	}
	return finite(math.Round(scaled) / math.Pow10(places))
}

// logarithm is exact for whole powers of the base, where dividing two logarithms often is not.
func logarithm(x, base float64) value {
	if base <= 0 {
		return value{}
	}
	result := math.Log(x) / math.Log(base)
	if nearest := math.Round(result); math.Pow(base, nearest) == x {
		result = nearest
	}
	return finite(result)
}
