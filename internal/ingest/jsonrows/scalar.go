package jsonrows

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/weirdb/weir/internal/query/column"
)

// plainEnd returns the position of the first quote, backslash or control character
// from i on, or the end of text.
func plainEnd(text string, i int) int {
	i = plainWords(text, i)
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// plainWords is plainEnd eight bytes at a time, so it may stop short in the last seven.
// It is small enough to be inlined.
func plainWords(text string, i int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		x := load(text, i)
		// Flipping bit 1 puts the quote just above the control characters, so one
		// subtraction finds both. A borrow can only mark bytes after a true match.
		if x = (((x ^ 2*ones) - 0x21*ones) | ((x ^ '\\'*ones) - ones)) &^ x & highBits; x != 0 {
			return i + bits.TrailingZeros64(x)>>3
		}
	}
	return i
}

// load returns the eight bytes at text[i]. The caller has checked that they exist.
func load(text string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(text)), i))[:])
}

// string reads the string at text[i]. The result may point into scratch.
func (r *Reader) string(text string, i int) (string, int) {
	end := plainEnd(text, i+1)
	if end < len(text) && text[end] == '"' {
		return text[i+1 : end], end + 1
	}
	return r.unescape(text, i+1, end)
}

// unescape reads a string whose characters from start to i need no work.
func (r *Reader) unescape(text string, start, i int) (string, int) {
	r.scratch = append(r.scratch[:0], text[start:i]...)
	i = r.appendUnescaped(text, i)
	return column.View(r.scratch), i
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// appendUnescaped appends the rest of a string to scratch, from a position that plainEnd gave.
func (r *Reader) appendUnescaped(text string, i int) int {
	for {
		switch {
		case i < len(text) && text[i] == '"':
			return i + 1
		case i+1 >= len(text) || text[i] != '\\':
			return r.fail(i, "a closing quote or an escape")
		case unescaped[text[i+1]] != 0:
			r.scratch = append(r.scratch, unescaped[text[i+1]])
			i += 2
		default:
			char, ok := codeUnit(text[i:])
			if !ok {
				return r.fail(i, "a valid escape")
			}
			i += len(`\u0000`)
			if utf16.IsSurrogate(char) {
				low, _ := codeUnit(text[i:])
				if char = utf16.DecodeRune(char, low); char != utf8.RuneError {
					i += len(`\u0000`)
				}
			}
			r.scratch = utf8.AppendRune(r.scratch, char)
		}
		end := plainEnd(text, i)
		r.scratch, i = append(r.scratch, text[i:end]...), end
	}
}

func codeUnit(text string) (rune, bool) {
	if len(text) < len(`\u0000`) || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// number reads the number at text[start], or returns null and where a digit is missing.
// One that no kind can hold is kept as a string.
func number(text string, start int) (column.Value, int) {
	first := start
	if text[start] == '-' {
		first++
	}
	digits, i := accumulate(0, text, first)
	whole := i - first
	switch {
	case whole == 0:
		return column.Value{}, i
	case whole > 1 && text[first] == '0':
		return column.IntValue(0), first + 1 // The caller rejects the digit that follows.
	}
	places := 0
	if i < len(text) && text[i] == '.' {
		point := i
		digits, i = accumulate(digits, text, point+1)
		if places = i - point - 1; places == 0 {
			return column.Value{}, i
		}
	}
	switch {
	case i < len(text) && text[i]|0x20 == 'e':
		if i++; i < len(text) && (text[i] == '+' || text[i] == '-') {
			i++
		}
		exponent := i
		if _, i = accumulate(0, text, i); i == exponent {
			return column.Value{}, i
		}
	case places == 0 && whole <= 18:
		if first > start {
			digits = -digits
		}
		return column.IntValue(digits), i
	case places == 0:
		if v := column.ParseNumber(text[start:i]); v.IsNull() || v.Kind() == column.Float {
			return column.StringValue(text[start:i]), i
		} else {
			return v, i
		}
	case whole+places <= 15:
		f := float64(digits) / powersOfTen[places] // Both are exact, so the quotient is correctly rounded.
		if first > start {
			f = -f
		}
		return column.FloatValue(f), i
	}
	if f, err := strconv.ParseFloat(text[start:i], 64); err == nil {
		return column.FloatValue(f), i
	}
	return column.StringValue(text[start:i]), i
}

// accumulate appends the digits at text[i] to n, which wraps if there are too many.
func accumulate(n int64, text string, i int) (int64, int) {
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = 10*n + int64(text[i]-'0')
	}
	return n, i
}
