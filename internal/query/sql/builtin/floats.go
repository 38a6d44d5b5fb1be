package builtin

import (
	"math"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

var (
	floatOverflow  = fail(types.NumericValueOutOfRange, "value out of range: overflow")
	floatUnderflow = fail(types.NumericValueOutOfRange, "value out of range: underflow")
	outOfDomain    = fail(types.NumericValueOutOfRange, "input is out of range")
)

func isInfinite(f float64) bool { return math.IsInf(f, 0) }

// inRange fails for a result that is infinite or zero when its arguments do not account for that.
func inRange(f float64, mayBeInfinite, mayBeZero bool) value {
	if isInfinite(f) && !mayBeInfinite {
		return floatOverflow
	} else if f == 0 && !mayBeZero {
		return floatUnderflow
	}
	return float(f)
}

// narrowed rounds to a real.
func narrowed(f float64) value { return inRange(float64(float32(f)), isInfinite(f), f == 0) }

// floatOperator is an operator and its loop, which declines any result that might be out of range.
type floatOperator struct {
	row  func(a, b float64) value
	loop func(r, a, b []float64) bool
}

var floatOperators = map[string]floatOperator{
	"+": {func(a, b float64) value { return inRange(a+b, isInfinite(a) || isInfinite(b), true) }, func(r, a, b []float64) bool {
		for i := range r {
			r[i] = a[i] + b[i]
		}
		return true
	}},
	"-": {func(a, b float64) value { return inRange(a-b, isInfinite(a) || isInfinite(b), true) }, func(r, a, b []float64) bool {
		for i := range r {
			r[i] = a[i] - b[i]
		}
		return true
	}},
	"*": {func(a, b float64) value { return inRange(a*b, isInfinite(a) || isInfinite(b), a == 0 || b == 0) }, func(r, a, b []float64) bool {
		for i := range r {
			x, y := a[i], b[i]
			if r[i] = x * y; x*y == 0 && x != 0 && y != 0 {
				return false
			}
		}
		return true
	}},
	"/": {func(a, b float64) value {
		if b == 0 && a == a {
			return divisionByZero
		}
		return inRange(a/b, isInfinite(a), a == 0 || isInfinite(b))
	}, func(r, a, b []float64) bool {
		for i := range r {
			x := a[i]
			if r[i] = x / b[i]; r[i] == 0 && x != 0 {
				return false
			}
		}
		return true
	}},
}

func allFinite(v *column.Vector) bool {
	var carried uint64 // Adding one to an exponent of all ones carries into the sign.
	for _, word := range v.Words {
		carried |= word&(0x7ff<<52) + 1<<52
	}
	return carried>>63 == 0
}

func mathFunc(f func(float64) float64) body {
	return unary(func(v value, _ *scratch) value { return float(f(v.Float())) })
}

func failingMath(f func(float64) value) body {
	return unary(func(v value, _ *scratch) value { return f(v.Float()) }).failing()
}

// within is for a function that has no value for some numbers.
func within(f func(float64) float64) body {
	return failingMath(func(x float64) value {
		if y := f(x); y == y || x != x {
			return float(y)
		}
		return outOfDomain
	})
}

func logarithm(f func(float64) float64) body {
	return failingMath(func(x float64) value {
		if x == 0 {
			return failure(numeric.ErrLogarithmOfZero)
		} else if x < 0 {
			return failure(numeric.ErrNegativeLogarithm)
		}
		return float(f(x))
	})
}

// ln scales a tiny number first, since math.Log mistakes it on some processors.
func ln(x float64) float64 {
	if x < 0x1p-1000 {
		return math.Log(x*0x1p100) - 100*math.Ln2
	}
	return math.Log(x)
}

// log10 is exact for powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	y := ln(x) / math.Ln10
	if whole := math.Round(y); math.Abs(whole) < 400 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func power(a []value, _ *scratch) value {
	x, y := a[0].Float(), a[1].Float()
	switch {
	case x == 0 && y < 0:
		return failure(numeric.ErrZeroToNegative)
	case x < 0 && y == y && y != math.Floor(y):
		return failure(numeric.ErrComplexPower)
	}
	if x > 0 && x < 0x1p-1000 && math.Abs(y) < 1 {
		return inRange(math.Pow(x*0x1p100, y)*math.Pow(0x1p-100, y), false, false) // See ln.
	}
	unbounded := isInfinite(x) || isInfinite(y)
	return inRange(math.Pow(x, y), unbounded, unbounded || x == 0)
}

var (
	badBucketCount = fail(types.InvalidArgumentForBucket, "count must be greater than zero")
	badBucketRange = fail(types.InvalidArgumentForBucket, "lower and upper bounds must be finite and unequal, and the operand cannot be NaN")
)

func floatBucket(a []value, _ *scratch) value {
	x, low, high, count := a[0].Float(), a[1].Float(), a[2].Float(), a[3].Int()
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case count <= 0:
		return badBucketCount
	case x != x || low-low != 0 || high-high != 0 || low == high:
		return badBucketRange
	case x < low:
		return integer(0)
	case x >= high:
		return int4Width.checked(count + 1)
	}
	bucket := float64(count) * (x - low) / (high - low)
	if bucket-bucket != 0 || isInfinite(high-low) {
		bucket = float64(count) * ((x/2 - low/2) / (high/2 - low/2))
	}
	return integer(min(int64(bucket)+1, count))
}

func init() {
	for name, op := range floatOperators {
		define(name+"(float8,float8) float8", row(func(a []value, _ *scratch) value { return op.row(a[0].Float(), a[1].Float()) }).failing().
			vector(eachPair(column.Float, column.Float, func(out, a, b *column.Vector) bool { return op.loop(floats(out, a, b)) && allFinite(out) })))
		// A double has over twice the digits of a real, so rounding twice gives what rounding once would.
		define(name+"(float4,float4) float4", row(func(a []value, _ *scratch) value {
			v := op.row(a[0].Float(), a[1].Float())
			if v.Failed() {
				return v
			}
			return narrowed(v.Float())
		}).failing())
		for _, params := range []string{"(float4,float8)", "(float8,float4)"} {
			lower(name+params+" float8", casting(as(name), types.Float8, types.Float8))
		}
	}
	for _, t := range []types.Type{types.Float4, types.Float8} {
		define(of(t, "-(T) T"), mathFunc(func(x float64) float64 { return -x }))
		lower(of(t, "+(T) T"), itself)
		define(of(t, "abs,@(T) T"), mathFunc(math.Abs))
	}
	const degree = math.Pi / 180
	for name, b := range map[string]body{
		"ceil,ceiling": mathFunc(math.Ceil), "floor": mathFunc(math.Floor), "round": mathFunc(math.RoundToEven), "trunc": mathFunc(math.Trunc),
		"sign": mathFunc(func(x float64) float64 { return float64(bit(x > 0) - bit(x < 0)) }), "cbrt,||/": mathFunc(math.Cbrt),
		"ln": logarithm(ln), "log,log10": logarithm(log10),
		"sin": within(math.Sin), "cos": within(math.Cos), "tan": within(math.Tan), "cot": within(func(x float64) float64 { return 1 / math.Tan(x) }),
		"asin": within(math.Asin), "acos": within(math.Acos), "atan": mathFunc(math.Atan),
		"sinh": mathFunc(math.Sinh), "tanh": mathFunc(math.Tanh), "cosh": mathFunc(math.Cosh),
		"asinh": mathFunc(math.Asinh), "acosh": within(math.Acosh), "atanh": within(math.Atanh),
		"exp":     failingMath(func(x float64) value { return inRange(math.Exp(x), isInfinite(x), isInfinite(x)) }),
		"degrees": failingMath(func(x float64) value { return floatOperators["/"].row(x, degree) }),
		"radians": failingMath(func(x float64) value { return floatOperators["*"].row(x, degree) }),
		"sqrt,|/": failingMath(func(x float64) value {
			if x < 0 {
				return failure(numeric.ErrNegativeRoot)
			}
			return float(math.Sqrt(x))
		}),
	} {
		define(name+"(float8) float8", b)
	}
	define("pi() float8", row(func([]value, *scratch) value { return float(math.Pi) }))
	define("atan2(float8,float8) float8", row(func(a []value, _ *scratch) value { return float(math.Atan2(a[0].Float(), a[1].Float())) }))
	define("power,pow,^(float8,float8) float8", row(power).failing())
	define("width_bucket(float8,float8,float8,int4) int4", row(floatBucket).failing())
}
