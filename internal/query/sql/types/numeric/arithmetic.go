package numeric

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// A result that is not exact has at least minSignificant digits, unless that needs more than maxChosenScale places.
const (
	minSignificant = 16
	maxChosenScale = 1000
)

// Neg returns -n.
func (n Number) Neg() Number {
	switch {
	case n.IsNaN():
	case n.large != nil:
		n.large = new(big.Int).Neg(n.large)
	default:
		n.small, n.form = -n.small, -n.form
	}
	return n
}

// Abs returns |n|.
func (n Number) Abs() Number {
	if n.Sign() < 0 {
		return n.Neg()
	}
	return n
}

// Add returns n + o, at the greater of their scales.
func (n Number) Add(o Number) Number {
	switch {
	case n.form == finite && o.form == finite:
	case n.form == finite || n.form == o.form:
		return o
	case o.form == finite:
		return n
	default:
		return NaN
	}
	scale := max(n.scale, o.scale)
	a, aFits := n.smallAt(scale)
	b, bFits := o.smallAt(scale)
	if sum := a + b; aFits && bFits && (sum^a)&(sum^b) >= 0 {
		return New(sum, int(scale))
	}
	return FromBig(new(big.Int).Add(n.bigAt(scale), o.bigAt(scale)), int(scale))
}

// Sub returns n - o.
func (n Number) Sub(o Number) Number { return n.Add(o.Neg()) }

// Mul returns n × o, at the sum of their scales.
func (n Number) Mul(o Number) Number {
	if n.form != finite || o.form != finite {
		if sign := n.Sign() * o.Sign(); sign != 0 && !n.IsNaN() && !o.IsNaN() {
			return Infinity(sign)
		}
		return NaN
	}
	scale := int(n.scale + o.scale)
	if p, fits := product(n.small, o.small); fits && n.large == nil && o.large == nil && scale <= MaxScale {
		return New(p, scale)
	}
	return FromBig(new(big.Int).Mul(n.coefficient(), o.coefficient()), scale).Round(min(scale, MaxScale))
}

// leadingGroup returns the place and value of the first group of four digits, counted from the
// point, since PostgreSQL chooses scales by those.
func (n Number) leadingGroup() (weight, group int) {
	if n.Sign() == 0 {
		return 0, 0
	}
	var buffer [24]byte
	digits := n.appendDigits(buffer[:0])
	place := len(digits) - int(n.scale) - 1
	for i := range place&3 + 1 {
		if group *= 10; i < len(digits) {
			group += int(digits[i] - '0')
		}
	}
	return place >> 2, group
}

// chooseScale returns the scale for a result of about this many digits before the point.
func chooseScale(digits int, a, b Number) int {
	return min(max(minSignificant-digits, int(a.scale), int(b.scale)), maxChosenScale)
}

func quotientScale(a, b Number) int {
	aWeight, aGroup := a.leadingGroup()
	bWeight, bGroup := b.leadingGroup()
	if aGroup <= bGroup {
		aWeight--
	}
	return chooseScale(4*(aWeight-bWeight), a, b)
}

// Div returns n / o, rounded to the scale that PostgreSQL chooses.
func (n Number) Div(o Number) (Number, error) { return n.divide(o, quotientScale(n, o), true) }

// DivWhole returns n / o without its fraction.
func (n Number) DivWhole(o Number) (Number, error) { return n.divide(o, 0, false) }

func (n Number) divide(o Number, scale int, round bool) (Number, error) {
	switch {
	case n.IsNaN() || o.IsNaN() || n.form != finite && o.form != finite:
		return NaN, nil
	case o.Sign() == 0:
		return Number{}, ErrDivisionByZero
	case n.form != finite:
		return Infinity(n.Sign() * o.Sign()), nil
	case o.form != finite:
		return Number{}, nil
	}
	places := scale + int(o.scale-n.scale)
	return FromBig(quotient(shifted(n.coefficient(), max(places, 0)), shifted(o.coefficient(), max(-places, 0)), round), scale), nil
}

func quotient(a, b *big.Int, round bool) *big.Int {
	q, rest := new(big.Int).QuoRem(a, b, new(big.Int))
	if round && rest.Lsh(rest, 1).CmpAbs(b) >= 0 {
		q.Add(q, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return q
}

// AppendQuotient appends the encoding of a.Div(b). A quotient's digits seldom fit an int64, so
// for small numbers this goes straight to the encoding by long division, without allocating.
func AppendQuotient(dst []byte, a, b Number) ([]byte, error) {
	scale := quotientScale(a, b)
	places := scale + int(b.scale-a.scale)
	if a.form != finite || b.form != finite || a.large != nil || b.large != nil || b.small == 0 || places < 0 {
		q, err := a.divide(b, scale, true)
		if err == nil {
			err = q.Check()
		}
		return q.Append(dst), err
	}
	var buffer [80]byte
	divisor := magnitude(b.small)
	digits := strconv.AppendUint(append(buffer[:0], '0'), magnitude(a.small)/divisor, 10)
	rest := magnitude(a.small) % divisor
	for ; places > 0; places -= smallDigits {
		step := min(places, smallDigits)
		high, low := bits.Mul64(rest, uint64(powersOfTen[step]))
		var part uint64
		part, rest = bits.Div64(high, low, divisor)
		// A leading 1 keeps the part's zeros. It overwrites the last digit, which is then put back.
		at := len(digits) - 1
		last := digits[at]
		digits = strconv.AppendUint(digits[:at], part+uint64(powersOfTen[step]), 10)
		digits[at] = last
	}
	if 2*rest >= divisor {
		at := len(digits) - 1
		for ; digits[at] == '9'; at-- {
			digits[at] = '0'
		}
		digits[at]++
	}
	return appendEncoded(dst, a.small^b.small < 0, digits, scale), nil
}

// Mod returns the remainder of n / o, which has the sign of n.
func (n Number) Mod(o Number) (Number, error) {
	switch {
	case o.Sign() == 0 && !n.IsNaN():
		return Number{}, ErrDivisionByZero
	case n.form != finite || o.IsNaN():
		return NaN, nil
	case o.form != finite:
		return n, nil
	}
	scale := max(n.scale, o.scale)
	a, aFits := n.smallAt(scale)
	if b, bFits := o.smallAt(scale); aFits && bFits {
		return New(a%b, int(scale)), nil
	}
	return FromBig(new(big.Int).Rem(n.bigAt(scale), o.bigAt(scale)), int(scale)), nil
}

// Round returns n with this many places, rounding halves away from zero. Negative places are before the point.
func (n Number) Round(places int) Number { return n.rescale(places, true) }

// Truncate is Round towards zero.
func (n Number) Truncate(places int) Number { return n.rescale(places, false) }

func (n Number) rescale(places int, round bool) Number {
	if n.form != finite || places == int(n.scale) {
		return n
	}
	places = min(max(places, -MaxWholeDigits-1), MaxScale)
	switch dropped := int(n.scale) - places; {
	case dropped <= 0:
		if small, fits := n.smallAt(int32(places)); fits {
			return New(small, places)
		}
		return FromBig(n.bigAt(int32(places)), places)
	case n.large == nil && dropped <= smallDigits && places >= 0:
		unit := powersOfTen[dropped]
		q := n.small / unit
		if round && 2*magnitude(n.small%unit) >= uint64(unit) {
			q += int64(n.Sign())
		}
		return New(q, places)
	default:
		return FromBig(quotient(n.coefficient(), powerOfTen(dropped), round), places)
	}
}

// Floor returns the greatest integer that is not above n.
func (n Number) Floor() Number {
	whole := n.Truncate(0)
	if Compare(whole, n) > 0 {
		return whole.Add(FromInt(-1))
	}
	return whole
}

// Ceil returns the least integer that is not below n.
func (n Number) Ceil() Number { return n.Neg().Floor().Neg() }

// log10 estimates the logarithm of |n|, which is finite and not zero.
func (n Number) log10() float64 {
	var buffer [24]byte
	digits := n.appendDigits(buffer[:0])
	used := min(len(digits), smallDigits)
	leading, _ := strconv.ParseFloat(string(digits[:used]), 64)
	return math.Log10(leading) + float64(len(digits)-used-int(n.scale))
}
