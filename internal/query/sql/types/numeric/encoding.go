package numeric

import (
	"math/big"
	"math/bits"
	"slices"
	"strings"
)

// A number 0.d × 10^e is encoded as a byte for its sign and exponent, then d two digits to a byte,
// then its scale. What comes before the scale sorts in numeric order and is no prefix of another's.
// No byte is below 2, so that a key needs no escapes. It is part of the stored formats.
const (
	headNegativeInfinity = 2
	headZero             = 128 // a negative number is its magnitude with each byte subtracted from 256
	headTiny             = 129 // the exponent follows
	headPlain            = 180 // plus an exponent up to plainExponents either way
	headHuge             = 231 // the exponent follows
	headInfinity         = 254
	headNaN              = 255

	plainExponents = 50
	exponentBias   = 1 << 20
	leastByte      = 2

	// ScaleBytes is the length of the end of an encoding, in which alone equal numbers differ.
	ScaleBytes = 2
)

// Append appends the encoding of n.
func (n Number) Append(dst []byte) []byte {
	switch n.form {
	case negativeInfinity:
		return appendScale(append(dst, headNegativeInfinity), 0)
	case positiveInfinity:
		return appendScale(append(dst, headInfinity), 0)
	case notANumber:
		return appendScale(append(dst, headNaN), 0)
	}
	if size := magnitude(n.small); size-1 < 1e18-1 && n.scale <= plainExponents {
		return appendSmall(dst, n.small < 0, size, int(n.scale))
	}
	var buffer [24]byte
	return appendEncoded(dst, n.Sign() < 0, n.appendDigits(buffer[:0]), int(n.scale))
}

// appendSmall is appendEncoded for a plain number of 1 to 18 digits, without spelling them.
func appendSmall(dst []byte, negative bool, size uint64, scale int) []byte {
	digits := bits.Len64(size) * 1233 >> 12 // 1233/4096 is about log10(2)
	if size >= uint64(powersOfTen[digits]) {
		digits++
	}
	pairs := (digits + 1) / 2
	if digits%2 != 0 {
		size *= 10
	}
	for ; size%100 == 0; pairs-- {
		size /= 100
	}
	sign, start := byte(1), len(dst)
	if negative {
		sign = 255
	}
	dst = slices.Grow(dst, 1+pairs+ScaleBytes)[:start+1+pairs]
	dst[start] = sign * byte(headPlain+digits-scale)
	for more := byte(0); pairs > 0; pairs, size, more = pairs-1, size/100, 1 {
		dst[start+pairs] = sign * (leastByte + 2*byte(size%100) + more)
	}
	return appendScale(dst, scale)
}

func appendScale(dst []byte, scale int) []byte {
	return append(dst, byte(scale>>7)+leastByte, byte(scale&127)+leastByte)
}

func appendEncoded(dst []byte, negative bool, digits []byte, scale int) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	if len(digits) == 0 {
		return appendScale(append(dst, headZero), scale)
	}
	start, exponent := len(dst), len(digits)-scale
	if exponent >= -plainExponents && exponent <= plainExponents {
		dst = append(dst, byte(headPlain+exponent))
	} else {
		head, biased := byte(headHuge), exponent+exponentBias
		if exponent < 0 {
			head = headTiny
		}
		dst = append(dst, head, byte(biased>>14)+leastByte, byte(biased>>7&127)+leastByte, byte(biased&127)+leastByte)
	}
	// The low bit of a pair says that another follows.
	for digits = trimZeros(digits); len(digits) > 2; digits = digits[2:] {
		dst = append(dst, leastByte+2*(10*(digits[0]-'0')+digits[1]-'0')+1)
	}
	pair := 10 * (digits[0] - '0')
	if len(digits) == 2 {
		pair += digits[1] - '0'
	}
	if dst = append(dst, leastByte+2*pair); negative {
		for i := start; i < len(dst); i++ {
			dst[i] = -dst[i]
		}
	}
	return appendScale(dst, scale)
}

// Decode reads what Append wrote. What is not an encoding is some number, or NaN.
func Decode(encoded string) Number {
	end := len(encoded) - ScaleBytes
	if end < 1 {
		return NaN
	}
	scale := (int(encoded[end]-leastByte)<<7 | int(encoded[end+1]-leastByte)) & MaxScale
	n, _ := decode(encoded[:end], scale)
	return n
}

// DecodeKey reads an encoding without its scale from the start of key, and also returns its length.
func DecodeKey(key string) (Number, int) {
	n, size := decode(key, -1)
	return n.Trimmed(), size
}

// decode uses a scale that holds all the digits if it is given none.
func decode(key string, scale int) (Number, int) {
	sign := byte(1)
	switch head := key[0]; {
	case head == headZero:
		return New(0, max(scale, 0)), 1
	case head == headNaN:
		return NaN, 1
	case head == headInfinity:
		return Infinity(1), 1
	case head == headNegativeInfinity:
		return Infinity(-1), 1
	case head < headZero:
		sign = 255
	}
	head, at := key[0]*sign, 1
	exponent := int(head) - headPlain
	if head == headTiny || head == headHuge {
		for exponent = 0; at < min(4, len(key)); at++ {
			exponent = exponent<<7 | int(key[at]*sign-leastByte)&127
		}
		exponent -= exponentBias
	}
	start, small := at, int64(0)
	for more := true; more; at++ {
		if at == len(key) {
			return NaN, at
		}
		b := key[at]*sign - leastByte
		small, more = 100*small+int64(b>>1), b&1 != 0
	}
	count := 2 * (at - start)
	if scale < 0 {
		scale = max(0, count-exponent)
	}
	var n Number
	switch zeros := exponent + scale - count; {
	case zeros < -1 || exponent > MaxWholeDigits:
		return NaN, at
	case count <= smallDigits && zeros < 0:
		n = New(small/10, scale)
	case count+max(zeros, 0) <= smallDigits:
		n = New(small*powersOfTen[zeros], scale)
	default:
		var digits strings.Builder
		for i := start; i < at; i++ {
			pair := (key[i]*sign - leastByte) >> 1 % 100
			digits.WriteByte('0' + pair/10)
			digits.WriteByte('0' + pair%10)
		}
		large, _ := new(big.Int).SetString(digits.String()[:count+min(zeros, 0)], 10)
		n = FromBig(shifted(large, max(zeros, 0)), scale)
	}
	if sign != 1 {
		n = n.Neg()
	}
	return n, at
}
