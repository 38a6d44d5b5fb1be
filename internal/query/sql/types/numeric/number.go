// Package numeric is PostgreSQL's numeric: exact decimals that remember how many places to show.
//
// Invariants:
//   - A Number is immutable. One whose digits fit an int64 holds them there, and arithmetic that
//     stays within that allocates nothing.
//   - Arithmetic does not limit the size of its result; Check does.
//   - Errors are *column.RowError.
package numeric

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
)

// The most digits before and after the point.
const (
	MaxWholeDigits = 131072
	MaxScale       = 16383
)

// Errors of arithmetic.
var (
	ErrOverflow       = &column.RowError{Code: "22003", Message: "value overflows numeric format"}
	ErrDivisionByZero = &column.RowError{Code: "22012", Message: "division by zero"}
)

// form is in the order of the numbers.
type form int8

const (
	negativeInfinity form = iota - 1
	finite
	positiveInfinity
	notANumber
)

// Number is a coefficient divided by ten to the power of its scale. The zero Number is 0.
type Number struct {
	small int64    // never math.MinInt64, so that it can be negated
	large *big.Int // nil if small holds the coefficient
	scale int32    // not negative
	form  form
}

// NaN equals itself, and is greater than every other number.
var NaN = Number{form: notANumber}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// smallDigits is how many digits always fit an int64.
const smallDigits = len(powersOfTen) - 1

// Infinity returns the infinity with this sign.
func Infinity(sign int) Number { return Number{form: form(sign)} }

// New returns coefficient / 10^scale.
func New(coefficient int64, scale int) Number {
	if coefficient == math.MinInt64 {
		return Number{large: big.NewInt(coefficient), scale: int32(scale)}
	}
	return Number{small: coefficient, scale: int32(scale)}
}

// FromInt returns i.
func FromInt(i int64) Number { return New(i, 0) }

// FromBig returns coefficient / 10^scale, and keeps the coefficient. The scale may be negative.
func FromBig(coefficient *big.Int, scale int) Number {
	if scale < 0 {
		coefficient, scale = shifted(coefficient, -scale), 0
	}
	if coefficient.BitLen() < 64 {
		return New(coefficient.Int64(), scale)
	}
	return Number{large: coefficient, scale: int32(scale)}
}

// FromFloat rounds f to the digits that a float of this many bits is sure of.
func FromFloat(f float64, bitSize int) Number {
	switch {
	case f != f:
		return NaN
	case math.IsInf(f, 0):
		return Infinity(int(math.Copysign(1, f)))
	}
	digits := 15
	if bitSize == 32 {
		digits = 6
	}
	var buffer [32]byte
	n, _ := Parse(column.View(strconv.AppendFloat(buffer[:0], f, 'g', digits, 64)))
	return n
}

func powerOfTen(n int) *big.Int {
	if n <= smallDigits {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func shifted(i *big.Int, places int) *big.Int {
	if places == 0 {
		return i
	}
	return new(big.Int).Mul(i, powerOfTen(places))
}

func magnitude(i int64) uint64 { return uint64(max(i, -i)) }

func product(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

// smallAt returns the coefficient at a scale no less than that of n, if it is small.
func (n Number) smallAt(scale int32) (int64, bool) {
	switch places := int(scale - n.scale); {
	case n.large != nil || places > smallDigits:
		return 0, false
	case places == 0:
		return n.small, true
	default:
		return product(n.small, powersOfTen[places])
	}
}

// bigAt is smallAt for any size. The result must not be changed.
func (n Number) bigAt(scale int32) *big.Int { return shifted(n.coefficient(), int(scale-n.scale)) }

func (n Number) coefficient() *big.Int {
	if n.large != nil {
		return n.large
	}
	return big.NewInt(n.small)
}

// Scale is the number of places shown after the point.
func (n Number) Scale() int { return int(n.scale) }

// IsFinite is false for NaN and the infinities.
func (n Number) IsFinite() bool { return n.form == finite }

// IsNaN reports whether n is NaN.
func (n Number) IsNaN() bool { return n.form == notANumber }

// Sign is -1, 0 or 1. It is 1 for NaN.
func (n Number) Sign() int {
	switch {
	case n.form != finite:
		return min(int(n.form), 1)
	case n.large != nil:
		return n.large.Sign()
	}
	return cmp.Compare(n.small, 0)
}

// Bytes is the memory that n points to.
func (n Number) Bytes() int64 {
	if n.large == nil {
		return 0
	}
	return int64(32 + 8*cap(n.large.Bits()))
}

// Compare orders numbers.
func Compare(a, b Number) int {
	if a.form != finite || b.form != finite {
		return cmp.Compare(a.form, b.form)
	}
	return a.Sub(b).Sign()
}

// Int rounds n to an integer, if that fits.
func (n Number) Int() (int64, bool) {
	if n = n.Round(0); n.large != nil {
		return n.large.Int64(), n.large.IsInt64()
	}
	return n.small, n.form == finite
}

// IsWhole reports whether n is an integer.
func (n Number) IsWhole() bool { return n.form == finite && Compare(n.Truncate(0), n) == 0 }

// Float returns the nearest float of 32 or 64 bits, and false if n is too large or too small for one.
func (n Number) Float(bitSize int) (float64, bool) {
	if bitSize == 64 && n.form == finite && n.large == nil && magnitude(n.small) < 1<<53 && int(n.scale) <= smallDigits {
		return float64(n.small) / float64(powersOfTen[n.scale]), true // Both are exact, so this rounds once.
	}
	var buffer [48]byte
	f, err := strconv.ParseFloat(column.View(n.AppendText(buffer[:0])), bitSize)
	return f, err == nil && (f != 0 || n.Sign() == 0)
}

// appendDigits appends the digits of the coefficient.
func (n Number) appendDigits(dst []byte) []byte {
	if n.large != nil {
		return append(dst, new(big.Int).Abs(n.large).String()...)
	}
	return strconv.AppendUint(dst, magnitude(n.small), 10)
}

// exponent is e where n is 0.d × 10^e, and d does not start with zero. It is for n other than zero.
func (n Number) exponent() int {
	var buffer [24]byte
	return len(n.appendDigits(buffer[:0])) - int(n.scale)
}

// Check returns an error if n has too many digits to be stored.
func (n Number) Check() error {
	if n.large != nil && n.large.BitLen() > 3*MaxWholeDigits && n.exponent() > MaxWholeDigits {
		return ErrOverflow
	}
	return nil
}

// Fit rounds n to a scale, and reports whether it then has at most this many digits.
func (n Number) Fit(precision, scale int) (Number, bool) {
	n = n.Round(scale)
	return n, n.IsNaN() || n.form == finite && (n.Sign() == 0 || n.exponent() <= precision-scale)
}

// Trimmed is n without trailing zeros after the point.
func (n Number) Trimmed() Number {
	if n.Sign() == 0 {
		return Number{}
	}
	var buffer [24]byte
	digits := n.appendDigits(buffer[:0])
	return n.Truncate(max(0, int(n.scale)-(len(digits)-len(trimZeros(digits)))))
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}
