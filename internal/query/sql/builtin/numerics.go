package builtin

import (
	"math/big"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

type decimal = numeric.Number

// number returns a numeric that is known not to be too large.
func number(s *scratch, n decimal) value { return kept(s, n.Append(s.Text[:0])) }

func checkedNumber(s *scratch, n decimal, err error) value {
	if err == nil {
		err = n.Check()
	}
	if err != nil {
		return failure(err)
	}
	return number(s, n)
}

func numericUnary(f func(decimal) decimal) body {
	return unary(func(v value, s *scratch) value { return number(s, f(types.NumericOf(v))) })
}

func numericMath(f func(decimal) (decimal, error)) body {
	return unary(func(v value, s *scratch) value {
		n, err := f(types.NumericOf(v))
		return checkedNumber(s, n, err)
	}).failing().slow()
}

func numericBinary(f func(a, b decimal) (decimal, error)) body {
	return row(func(a []value, s *scratch) value {
		n, err := f(types.NumericOf(a[0]), types.NumericOf(a[1]))
		return checkedNumber(s, n, err)
	}).failing()
}

// numericArithmetic decodes a literal only once.
func numericArithmetic(f func(a, b decimal) decimal) body {
	b := numericBinary(func(a, b decimal) (decimal, error) { return f(a, b), nil })
	for _, at := range []int{0, 1} {
		general := b.bind
		b.bind = func(args []*expr.Expr) (expr.Kernel, error) {
			known, ok := literalsAt(args, []int{at})
			if !ok {
				return general(args)
			}
			fixed := types.NumericOf(known[at])
			return expr.Kernel{Row: strict(func(a []value, s *scratch) value {
				if at == 0 {
					return checkedNumber(s, f(fixed, types.NumericOf(a[1])), nil)
				}
				return checkedNumber(s, f(types.NumericOf(a[0]), fixed), nil)
			})}, nil
		}
	}
	return b
}

func rounding(f func(decimal, int) decimal) body {
	return row(func(a []value, s *scratch) value {
		return checkedNumber(s, f(types.NumericOf(a[0]), int(a[1].Int())), nil)
	}).failing()
}

func numericScale(f func(decimal) decimal) body {
	return unary(func(v value, _ *scratch) value {
		if n := types.NumericOf(v); n.IsFinite() {
			return integer(f(n).Scale())
		}
		return null
	})
}

func numericBucket(a []value, _ *scratch) value {
	x, low, high, count := types.NumericOf(a[0]), types.NumericOf(a[1]), types.NumericOf(a[2]), a[3].Int()
	if numeric.Compare(low, high) > 0 {
		x, low, high = x.Neg(), low.Neg(), high.Neg()
	}
	switch {
	case count <= 0:
		return badBucketCount
	case x.IsNaN() || !low.IsFinite() || !high.IsFinite() || numeric.Compare(low, high) == 0:
		return badBucketRange
	case numeric.Compare(x, low) < 0:
		return integer(0)
	case numeric.Compare(x, high) >= 0:
		return int4Width.checked(count + 1)
	}
	bucket, _ := x.Sub(low).Mul(numeric.FromInt(count)).DivWhole(high.Sub(low))
	before, _ := bucket.Int()
	return integer(before + 1)
}

// prettySize keeps one more bit than it shows, with which to round.
func prettySize(v value, s *scratch) value {
	size, unit := types.NumericOf(v), " bytes"
	divide := func(by int64) { size, _ = size.DivWhole(numeric.FromInt(by)) }
	below := func(limit int64) bool { return numeric.Compare(size.Abs(), numeric.FromInt(limit)) < 0 }
	if !below(10 << 10) {
		divide(1 << 9)
		for _, unit = range []string{" kB", " MB", " GB", " TB", " PB"} {
			if below(20<<10-1) || unit == " PB" {
				break
			}
			divide(1 << 10)
		}
		size = size.Add(numeric.FromInt(int64(size.Sign())))
		divide(2)
	}
	return kept(s, append(size.AppendText(s.Text[:0]), unit...))
}

func init() {
	define("+(numeric,numeric) numeric", numericArithmetic(decimal.Add))
	define("-(numeric,numeric) numeric", numericArithmetic(decimal.Sub))
	define("*(numeric,numeric) numeric", numericArithmetic(decimal.Mul))
	define("/(numeric,numeric) numeric", row(func(a []value, s *scratch) value {
		var err error
		s.Text, err = numeric.AppendQuotient(s.Text[:0], types.NumericOf(a[0]), types.NumericOf(a[1]))
		return orFailure(text(column.View(s.Text)), err)
	}).failing())
	define("%,mod(numeric,numeric) numeric", numericBinary(decimal.Mod))
	define("div(numeric,numeric) numeric", numericBinary(decimal.DivWhole))
	define("power,pow,^(numeric,numeric) numeric", numericBinary(decimal.Pow).slow())
	define("log(numeric,numeric) numeric", numericBinary(decimal.Log).slow())
	lower("+(numeric) numeric", itself)
	for name, b := range map[string]body{
		"-": numericUnary(decimal.Neg), "abs,@": numericUnary(decimal.Abs), "ceil,ceiling": numericUnary(decimal.Ceil), "floor": numericUnary(decimal.Floor),
		"trim_scale": numericUnary(decimal.Trimmed),
		"sqrt":       numericMath(decimal.Sqrt), "exp": numericMath(decimal.Exp), "ln": numericMath(decimal.Ln), "log,log10": numericMath(numeric.FromInt(10).Log),
		"sign": numericUnary(func(n decimal) decimal {
			if n.IsNaN() {
				return n
			}
			return numeric.FromInt(int64(n.Sign()))
		}),
	} {
		define(name+"(numeric) numeric", b)
	}
	define("round(numeric,int4=0) numeric", rounding(decimal.Round))
	define("trunc(numeric,int4=0) numeric", rounding(decimal.Truncate))
	define("scale(numeric) int4", numericScale(func(n decimal) decimal { return n }))
	define("min_scale(numeric) int4", numericScale(decimal.Trimmed))
	define("width_bucket(numeric,numeric,numeric,int4) int4", row(numericBucket).failing())
	define("pg_size_pretty(numeric) text", unary(prettySize))
	define("factorial(int8) numeric", unary(func(v value, s *scratch) value {
		const largest = 32177 // whose factorial fits a numeric
		if v.Int() < 0 || v.Int() > largest {
			return fail(types.NumericValueOutOfRange, "factorial is defined from 0 to %d", largest)
		}
		return number(s, numeric.FromBig(new(big.Int).MulRange(1, v.Int()), 0))
	}).failing().slow())
}
