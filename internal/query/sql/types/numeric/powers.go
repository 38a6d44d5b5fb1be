package numeric

import (
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"

	"github.com/weirdb/weir/internal/query/column"
)

// Errors for arguments outside a function's domain.
var (
	ErrNegativeRoot      = &column.RowError{Code: "2201F", Message: "cannot take square root of a negative number"}
	ErrZeroToNegative    = &column.RowError{Code: "2201F", Message: "zero raised to a negative power is undefined"}
	ErrComplexPower      = &column.RowError{Code: "2201F", Message: "a negative number raised to a non-integer power yields a complex result"}
	ErrLogarithmOfZero   = &column.RowError{Code: "2201E", Message: "cannot take logarithm of zero"}
	ErrNegativeLogarithm = &column.RowError{Code: "2201E", Message: "cannot take logarithm of a negative number"}
)

const (
	// maxExponent bounds x in e^x, and so the work of any power that is not computed exactly.
	maxExponent = 6000
	guardDigits = 12
)

var one = FromInt(1)

// Sqrt returns the square root.
func (n Number) Sqrt() (Number, error) {
	if n.Sign() < 0 {
		return n, ErrNegativeRoot
	} else if n.form != finite {
		return n, nil
	}
	weight, _ := n.leadingGroup()
	return n.SqrtAt(chooseScale(2*weight+1, n, n)), nil
}

// SqrtAt returns the square root of a finite number that is not negative, rounded to a scale.
func (n Number) SqrtAt(scale int) Number {
	square := n.Truncate(2 * (scale + 1)).coefficient()
	return FromBig(new(big.Int).Sqrt(square), scale+1).Round(scale)
}

func (n Number) decimal() *apd.Decimal {
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(n.coefficient()), -n.scale)
}

// approximate rounds to a scale what compute makes of a result with about this many digits before the point.
func approximate(digits, scale int, compute func(c *apd.ErrDecimal, result *apd.Decimal)) (Number, error) {
	c := apd.MakeErrDecimal(apd.BaseContext.WithPrecision(uint32(max(digits+scale, 0) + guardDigits)))
	var result apd.Decimal
	if compute(&c, &result); c.Err() != nil || result.Form != apd.Finite {
		return Number{}, ErrOverflow
	}
	n := FromBig(result.Coeff.MathBigInt(), int(-result.Exponent)).Round(scale)
	if result.Negative {
		n = n.Neg()
	}
	return n, nil
}

// Exp returns e^n.
func (n Number) Exp() (Number, error) {
	if n.form == negativeInfinity {
		return Number{}, nil
	} else if n.form != finite {
		return n, nil
	}
	x, _ := n.Float(64)
	digits := int(max(x, -maxExponent) * math.Log10E)
	if x >= maxExponent {
		return n, ErrOverflow
	} else if x <= -maxExponent {
		return New(0, maxChosenScale), nil
	}
	return approximate(digits, chooseScale(digits, n, n), func(c *apd.ErrDecimal, result *apd.Decimal) { c.Exp(result, n.decimal()) })
}

// lnDigits estimates the digits before the point in the logarithm of n.
func (n Number) lnDigits() int {
	switch distance := n.Sub(one); {
	case distance.Sign() == 0:
		return 0
	case Compare(distance.Abs(), New(1, 1)) <= 0:
		return distance.exponent() - 1
	}
	return int(math.Log10(math.Abs(n.log10() * math.Ln10)))
}

func (n Number) checkLogarithm() error {
	switch n.Sign() {
	case 0:
		return ErrLogarithmOfZero
	case -1:
		return ErrNegativeLogarithm
	}
	return nil
}

// Ln returns the natural logarithm.
func (n Number) Ln() (Number, error) {
	if err := n.checkLogarithm(); err != nil || n.form != finite {
		return n, err
	}
	digits := n.lnDigits()
	return approximate(digits, chooseScale(digits, n, n), func(c *apd.ErrDecimal, result *apd.Decimal) { c.Ln(result, n.decimal()) })
}

// Log returns the logarithm of x to the base n.
func (n Number) Log(x Number) (Number, error) {
	switch {
	case n.IsNaN() || x.IsNaN():
		return NaN, nil
	case n.Sign() <= 0:
		return n, n.checkLogarithm()
	case x.Sign() <= 0:
		return n, x.checkLogarithm()
	case n.form != finite || x.form != finite:
		return x.Div(n)
	case Compare(n, one) == 0:
		return n, ErrDivisionByZero
	}
	digits := x.lnDigits() - n.lnDigits()
	if digits > maxChosenScale {
		return n, ErrOverflow
	}
	return approximate(digits, chooseScale(digits, n, x), func(c *apd.ErrDecimal, result *apd.Decimal) {
		c.Quo(result, c.Ln(new(apd.Decimal), x.decimal()), c.Ln(new(apd.Decimal), n.decimal()))
	})
}

// Pow returns n^y.
func (n Number) Pow(y Number) (Number, error) {
	switch {
	case n.IsNaN() && y.Sign() == 0, y.IsNaN() && Compare(n, one) == 0:
		return one, nil
	case n.IsNaN() || y.IsNaN():
		return NaN, nil
	case n.Sign() == 0 && y.Sign() < 0:
		return n, ErrZeroToNegative
	case n.Sign() < 0 && y.form == finite && !y.IsWhole():
		return n, ErrComplexPower
	}
	result, err := n.Abs().positivePow(y)
	if parity, _ := y.Mod(FromInt(2)); n.Sign() < 0 && parity.IsFinite() && parity.Sign() != 0 {
		result = result.Neg()
	}
	return result, err
}

func (n Number) positivePow(y Number) (Number, error) {
	if n.form != finite || y.form != finite {
		switch Compare(n, one) * y.Sign() {
		case 0:
			return one, nil
		case 1:
			return Infinity(1), nil
		}
		return Number{}, nil
	}
	power, fits := y.Int()
	whole := fits && y.IsWhole() && power == int64(int32(power))
	scale := chooseScale(0, n, n)
	switch {
	case y.Sign() == 0:
		return one.Round(scale), nil
	case n.Sign() == 0 && whole:
		return n.Round(scale), nil
	case n.Sign() == 0:
		return New(0, minSignificant), nil
	case whole && int64(n.exponent()+2*int(n.scale))*max(power, -power) <= 2*MaxWholeDigits:
		count := int64(magnitude(power))
		exact := FromBig(new(big.Int).Exp(n.coefficient(), big.NewInt(count), nil), int(n.scale)*int(count))
		if power < 0 {
			return one.divide(exact, scale, true)
		}
		return exact.Round(scale), nil
	}
	size := 0.0
	if Compare(n, one) != 0 {
		ln, _ := n.Ln()
		rough := max(8-n.lnDigits(), 0) // PostgreSQL chooses the scale by an estimate with this many places.
		size, _ = ln.Round(rough).Mul(y).Round(rough).Float(64)
	}
	digits := int(max(size, -maxExponent) * math.Log10E)
	if !whole {
		scale = chooseScale(digits, n, y)
	}
	if size > maxExponent {
		return n, ErrOverflow
	} else if digits < -scale-1 {
		return New(0, scale), nil
	}
	return approximate(digits, scale, func(c *apd.ErrDecimal, result *apd.Decimal) {
		c.Exp(result, c.Mul(new(apd.Decimal), y.decimal(), c.Ln(new(apd.Decimal), n.decimal())))
	})
}
