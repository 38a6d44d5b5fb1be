// Package column is the data that every other layer passes around: values,
// vectors of values, and batches of rows.
//
// Invariants:
//   - A field has no declared type. Each row of a vector has its own kind, and a
//     missing field is the same as a null.
//   - A Block holds 1 to MaxRows rows of one source, sorted by time and then by
//     sequence number, or for metrics by series first. It never changes, and neither
//     do the vectors it returns.
//   - Text read from a vector points into that vector. Clone it to keep it beyond
//     the life of a scratch vector.
package column

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// Kind is the type of one value. The numbers are part of the stored formats.
type Kind uint8

// The kinds. Uint holds only integers above math.MaxInt64, so that each integer
// has one form. JSON holds the compact text of an array or an empty object.
const (
	Null Kind = iota
	Bool
	Int
	Uint
	Float
	String
	JSON
	NumKinds
)

func (k Kind) String() string {
	return [...]string{"null", "bool", "int", "uint", "float", "string", "json", "failure"}[k]
}

// IsNumber reports whether k is Int, Uint or Float.
func (k Kind) IsNumber() bool { return k >= Int && k <= Float }

// IsText reports whether values of this kind are held as bytes.
func (k Kind) IsText() bool { return k >= String }

// Value is one value of any kind. The zero Value is null. == compares kind and representation.
type Value struct {
	text string
	word uint64
	kind Kind
}

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{kind: Bool, word: 1}
	}
	return Value{kind: Bool}
}

// IntValue returns i as a Value.
func IntValue(i int64) Value { return Value{kind: Int, word: uint64(i)} }

// UintValue returns u as an Int if it fits, and otherwise as a Uint.
func UintValue(u uint64) Value {
	if u <= math.MaxInt64 {
		return Value{kind: Int, word: u}
	}
	return Value{kind: Uint, word: u}
}

// FloatValue returns f as a Value.
func FloatValue(f float64) Value { return Value{kind: Float, word: math.Float64bits(f)} }

// StringValue returns s as a Value.
func StringValue(s string) Value { return Value{kind: String, text: s} }

// JSONValue returns a Value holding the valid, compact JSON text s.
func JSONValue(s string) Value { return Value{kind: JSON, text: s} }

// WordValue returns the bool or number that a vector stores as word.
func WordValue(kind Kind, word uint64) Value { return Value{kind: kind, word: word} }

// Kind returns the kind of v.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.kind == Null }

// IsTrue reports whether v is the Bool true.
func (v Value) IsTrue() bool { return v.kind == Bool && v.word != 0 }

// Int returns the value of an Int.
func (v Value) Int() int64 { return int64(v.word) }

// Word returns the bits of a bool or number; for a Uint, its value.
func (v Value) Word() uint64 { return v.word }

// Float returns a number or bool as a float, rounding a large integer.
func (v Value) Float() float64 {
	switch v.kind {
	case Float:
		return math.Float64frombits(v.word)
	case Uint:
		return float64(v.word)
	}
	return float64(int64(v.word))
}

// Text returns the bytes of a String or JSON value.
func (v Value) Text() string { return v.text }

// Clone returns v with text of its own.
func (v Value) Clone() Value {
	v.text = strings.Clone(v.text)
	return v
}

// AppendText appends v as a person would write it. Null is empty.
func (v Value) AppendText(dst []byte) []byte {
	switch v.kind {
	case Bool:
		return strconv.AppendBool(dst, v.word != 0)
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Uint:
		return strconv.AppendUint(dst, v.word, 10)
	case Float:
		f := v.Float()
		if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
			return strconv.AppendFloat(dst, f, 'e', -1, 64)
		}
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return append(dst, v.text...)
}

// String spells v as a literal, keeping its kind apparent.
func (v Value) String() string {
	switch v.kind {
	case Null:
		return "null"
	case String:
		return strconv.Quote(v.text)
	case Failure:
		return "failure" + strconv.Quote(v.text)
	case JSON:
		if !strings.HasPrefix(v.text, "[") && !strings.HasPrefix(v.text, "{") {
			return "json(" + v.text + ")" // SQL's jsonb may be a scalar, which would look like another kind.
		}
	}
	text := string(v.AppendText(nil))
	if v.kind == Float && !strings.ContainsAny(text, ".eIN") {
		return text + ".0"
	}
	return text
}

// Compare orders values: null, bools, numbers by value (NaN first), strings, JSON.
func Compare(a, b Value) int {
	switch {
	case a.kind.IsNumber() && b.kind.IsNumber():
		return compareNumbers(a, b)
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	case a.kind.IsText():
		return strings.Compare(a.text, b.text)
	}
	return cmp.Compare(a.word, b.word)
}

// CompareKey orders two values of one sort key, with nulls last in either direction.
func CompareKey(a, b Value, desc bool) int {
	if desc || a.IsNull() || b.IsNull() {
		return Compare(b, a)
	}
	return Compare(a, b)
}

// CompareExact is Compare with ties such as 1 and 1.0 broken, so that choosing
// among values never depends on the order in which they were seen.
func CompareExact(a, b Value) int {
	if order := Compare(a, b); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(int64(a.word), int64(b.word)))
}

func compareNumbers(a, b Value) int {
	switch {
	case a.kind == Float && b.kind == Float:
		return cmp.Compare(a.Float(), b.Float())
	case a.kind == Float:
		return -compareIntegerToFloat(b, a.Float())
	case b.kind == Float:
		return compareIntegerToFloat(a, b.Float())
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	}
	return cmp.Compare(a.Int(), b.Int()) // Two Uints both wrap, which keeps their order.
}

// compareIntegerToFloat is exact where converting the integer would round it.
func compareIntegerToFloat(i Value, f float64) int {
	if order := cmp.Compare(i.Float(), f); order != 0 {
		return order
	}
	if whole, ok := WholeNumber(f); ok {
		return compareNumbers(i, whole)
	}
	return -1 // f is 2^64, to which the largest Uints round.
}

// WholeNumber returns f as an Int or Uint if it is exactly one.
func WholeNumber(f float64) (Value, bool) {
	switch {
	case f != math.Trunc(f) || f < -0x1p63 || f >= 0x1p64:
		return Value{}, false
	case f < 0x1p63:
		return IntValue(int64(f)), true
	}
	return UintValue(uint64(f)), true
}

// ParseNumber reads a decimal integer or a finite decimal float, or returns null.
func ParseNumber(s string) Value {
	whole, digits := true, 0
	for i := range len(s) {
		switch c := s[i]; {
		case c >= '0' && c <= '9':
			digits++
		case (c == '-' || c == '+') && (i == 0 || s[i-1]|0x20 == 'e'):
		case c == '.' || (c == 'e' || c == 'E') && digits > 0:
			whole = false
		default:
			return Value{}
		}
	}
	if digits == 0 {
		return Value{}
	}
	if whole {
		if i, err := strconv.ParseInt(s, 10, 64); err == nil {
			return IntValue(i)
		}
		if u, err := strconv.ParseUint(strings.TrimPrefix(s, "+"), 10, 64); err == nil {
			return UintValue(u)
		}
	}
	if f, err := strconv.ParseFloat(s, 64); err == nil {
		return FloatValue(f)
	}
	return Value{}
}
