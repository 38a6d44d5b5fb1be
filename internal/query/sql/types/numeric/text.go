package numeric

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// ErrSyntax is what Parse and ParseBinary return for what is not a number.
var ErrSyntax = errors.New("not a number")

// Parse reads a decimal with an optional exponent, NaN or an infinity.
func Parse(text string) (Number, error) {
	unsigned, negative := strings.CutPrefix(text, "-")
	if !negative {
		unsigned = strings.TrimPrefix(text, "+")
	}
	n, err := parseUnsigned(unsigned)
	switch {
	case err == nil:
	case strings.EqualFold(text, "nan"):
		return NaN, nil
	case strings.EqualFold(unsigned, "inf") || strings.EqualFold(unsigned, "infinity"):
		n = Infinity(1)
	default:
		return n, err
	}
	if negative {
		n = n.Neg()
	}
	return n, nil
}

func parseUnsigned(text string) (Number, error) {
	var small int64
	digits, scale, point, end := 0, 0, false, 0
	for ; end < len(text) && text[end]|0x20 != 'e'; end++ {
		switch c := text[end]; {
		case c >= '0' && c <= '9':
			if small, digits = 10*small+int64(c-'0'), digits+1; point {
				scale++
			}
		case c == '.' && !point:
			point = true
		default:
			return Number{}, ErrSyntax
		}
	}
	if digits == 0 {
		return Number{}, ErrSyntax
	}
	if end < len(text) {
		exponent, err := strconv.ParseInt(text[end+1:], 10, 31)
		if errors.Is(err, strconv.ErrRange) {
			return Number{}, ErrOverflow
		} else if err != nil {
			return Number{}, ErrSyntax
		}
		scale -= int(exponent)
	}
	switch {
	case scale > MaxScale || digits-scale > 2*MaxWholeDigits:
		return Number{}, ErrOverflow
	case digits <= smallDigits && scale >= 0:
		return New(small, scale), nil
	}
	large, _ := new(big.Int).SetString(strings.Clone(strings.Replace(text[:end], ".", "", 1)), 10)
	n := FromBig(large, scale)
	return n, n.Check()
}

// AppendText appends n in full, without an exponent.
func (n Number) AppendText(dst []byte) []byte {
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	if n.IsNaN() {
		return append(dst, "NaN"...)
	} else if n.form != finite {
		return append(dst, "Infinity"...)
	}
	var buffer [24]byte
	digits := n.appendDigits(buffer[:0])
	whole := len(digits) - int(n.scale)
	if whole > 0 {
		dst = append(dst, digits[:whole]...)
	} else {
		dst = append(dst, '0')
	}
	if n.scale == 0 {
		return dst
	}
	for dst = append(dst, '.'); whole < 0; whole++ {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

func (n Number) String() string { return string(n.AppendText(nil)) }

// The signs of PostgreSQL's binary form.
const (
	wireNegative         = 0x4000
	wireNaN              = 0xc000
	wireInfinity         = 0xd000
	wireNegativeInfinity = 0xf000
)

// AppendBinary appends PostgreSQL's binary form: counts, and then groups of four digits.
func (n Number) AppendBinary(dst []byte) []byte {
	sign := [...]int{wireNegativeInfinity, 0, wireInfinity, wireNaN}[n.form-negativeInfinity]
	if n.form == finite && n.Sign() < 0 {
		sign = wireNegative
	}
	var buffer [32]byte
	digits, weight := buffer[:0], 0
	if n.form == finite && n.Sign() != 0 {
		place := n.exponent() - 1
		digits, weight = trimZeros(n.appendDigits(append(digits, "000"[place&3:]...))), place>>2
		digits = append(digits, "000"[:-len(digits)&3]...)
	}
	for _, field := range [...]int{len(digits) / 4, weight, sign, int(n.scale)} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	for ; len(digits) > 0; digits = digits[4:] {
		group := uint16(0)
		for _, digit := range digits[:4] {
			group = 10*group + uint16(digit-'0')
		}
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst
}

// ParseBinary reads PostgreSQL's binary form.
func ParseBinary(data []byte) (Number, error) {
	field := func(i int) int { return int(binary.BigEndian.Uint16(data[2*i:])) }
	if len(data) < 8 || len(data) != 8+2*field(0) || field(3) > MaxScale {
		return Number{}, ErrSyntax
	}
	count, weight, sign := field(0), int(int16(field(1))), field(2)
	switch sign {
	case wireNaN:
		return NaN, nil
	case wireInfinity:
		return Infinity(1), nil
	case wireNegativeInfinity:
		return Infinity(-1), nil
	case 0, wireNegative:
	default:
		return Number{}, ErrSyntax
	}
	var small int64 // It overflows only if it is not used.
	for i := range count {
		if field(4+i) > 9999 {
			return Number{}, ErrSyntax
		}
		small = 10000*small + int64(field(4+i))
	}
	places := 4 * (count - 1 - weight)
	if zeros := max(-places, 0); 4*count+zeros <= smallDigits && places <= MaxScale {
		if sign == wireNegative {
			small = -small
		}
		return Number{small: small * powersOfTen[zeros], scale: int32(places + zeros)}.Truncate(field(3)), nil
	}
	digits := []byte{'0'}
	for i := range count {
		digits = fmt.Appendf(digits, "%04d", field(4+i))
	}
	large, _ := new(big.Int).SetString(string(digits), 10)
	if sign == wireNegative {
		large.Neg(large)
	}
	return FromBig(large, places).Truncate(field(3)), nil
}
