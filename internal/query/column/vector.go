package column

import (
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"
)

// MaxRows bounds a block. A vector of this many words fits the first-level cache.
// It is part of the stored formats.
const MaxRows = 4096

// MaxDictionary is the most entries that 16-bit codes can tell apart.
const MaxDictionary = 1 << 16

// Vector is a column of values, in one of two shapes.
//
// A flat vector has one word per row: the bits of a bool or number, zero for
// null, or for text its place in Data (see TextWord). So selecting rows moves
// words and never bytes.
//
// A coded vector has one code per row, an index into the flat vector Dict, which
// may hold nulls, unused entries and repeats. A constant is a Dict of one entry.
type Vector struct {
	Kind  Kind   // of every row, when Kinds is nil
	Kinds []Kind // of each row, when they may differ
	Words []uint64
	Data  []byte

	Codes []uint16
	Dict  *Vector

	// Stamp identifies the contents of a dictionary, so that work done on it can
	// be reused for later vectors that share it. Zero promises nothing.
	Stamp uint64
}

var (
	lastStamp atomic.Uint64
	zeroCodes [MaxRows]uint16
	nullDict  = Of(Value{})
)

// NewStamp returns a stamp that no other contents have.
func NewStamp() uint64 { return lastStamp.Add(1) }

// Of returns a stamped flat vector of the values.
func Of(values ...Value) *Vector {
	v := &Vector{Stamp: NewStamp()}
	for _, value := range values {
		v.Append(value)
	}
	return v
}

// Repeat returns n rows, at most MaxRows, of the only entry of dict.
func Repeat(dict *Vector, n int) Vector { return Vector{Codes: zeroCodes[:n:n], Dict: dict} }

// Constant returns n rows, at most MaxRows, of value.
func Constant(value Value, n int) *Vector {
	dict := nullDict
	if !value.IsNull() {
		dict = Of(value)
	}
	v := Repeat(dict, n)
	return &v
}

// FromInts returns a flat vector that shares ints.
func FromInts(ints []int64) *Vector { return &Vector{Kind: Int, Words: reinterpret[uint64](ints)} }

// TextWord is the word for Data[offset : offset+length].
func TextWord(offset, length int) uint64 { return uint64(offset)<<32 | uint64(length) }

func reinterpret[To, From int64 | uint64 | float64](s []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s))
}

// View returns b as a string without copying. It is valid until b changes.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Resize returns s with length n, reusing its array if it can. The contents are arbitrary.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Len is the number of rows.
func (v *Vector) Len() int {
	if v.Dict != nil {
		return len(v.Codes)
	}
	return len(v.Words)
}

// IsConstant reports whether the shape of v guarantees that all rows are equal.
func (v *Vector) IsConstant() bool { return v.Dict != nil && len(v.Dict.Words) == 1 }

// All reports whether v is flat and every row is known to have this kind.
func (v *Vector) All(kind Kind) bool { return v.Dict == nil && v.Kinds == nil && v.Kind == kind }

// Ints views the words of a flat vector as integers.
func (v *Vector) Ints() []int64 { return reinterpret[int64](v.Words) }

// Floats views the words of a flat vector as floats.
func (v *Vector) Floats() []float64 { return reinterpret[float64](v.Words) }

// KindAt returns the kind of row i of a flat vector.
func (v *Vector) KindAt(i int) Kind {
	if v.Kinds != nil {
		return v.Kinds[i]
	}
	return v.Kind
}

// TextAt returns the text in row i of a flat vector.
func (v *Vector) TextAt(i int) string {
	word := v.Words[i]
	return View(v.Data[word>>32 : word>>32+word&0xffffffff])
}

// At returns row i.
func (v *Vector) At(i int) Value {
	if v.Dict != nil {
		v, i = v.Dict, int(v.Codes[i])
	}
	kind := v.KindAt(i)
	if kind.IsText() {
		return Value{kind: kind, text: v.TextAt(i)}
	}
	return Value{kind: kind, word: v.Words[i]}
}

// Reset empties a flat vector that was filled by Append, keeping its buffers.
func (v *Vector) Reset() { *v = Vector{Words: v.Words[:0], Data: v.Data[:0]} }

// Append adds a row to a flat vector, copying its text. The caller keeps Data under 4 GiB.
func (v *Vector) Append(value Value) {
	switch {
	case v.Kinds != nil:
		v.Kinds = append(v.Kinds, value.kind)
	case len(v.Words) == 0:
		v.Kind = value.kind
	case v.Kind != value.kind:
		v.listKinds()
		v.Kinds = append(v.Kinds, value.kind)
	}
	if value.kind.IsText() {
		value.word = TextWord(len(v.Data), len(value.text))
		v.Data = append(v.Data, value.text...)
	}
	v.Words = append(v.Words, value.word)
}

// AppendAll adds every row of from to a flat vector.
func (v *Vector) AppendAll(from *Vector) {
	entries, before, n := cmp.Or(from.Dict, from), len(v.Words), from.Len()
	v.Words = slices.Grow(v.Words, n)
	if len(entries.Data) > n && len(entries.Data) > from.TextBytes() {
		// The rows use only some of the text, so it is copied value by value.
		for i := range n {
			v.Append(from.At(i))
		}
		return
	}
	v.appendKinds(from, entries)
	if from.Dict == nil {
		v.Words = append(v.Words, from.Words...)
	} else {
		gather(v.Words[before:before+n], entries.Words, from.Codes)
		v.Words = v.Words[:before+n]
	}
	if shift := TextWord(len(v.Data), 0); shift != 0 && len(entries.Data) > 0 {
		for i := before; i < before+n; i++ {
			if v.KindAt(i).IsText() {
				v.Words[i] += shift
			}
		}
	}
	v.Data = append(v.Data, entries.Data...)
}

// appendKinds records the kinds of rows that are about to be added.
func (v *Vector) appendKinds(from, entries *Vector) {
	before, n := len(v.Words), from.Len()
	if v.Kinds == nil && entries.Kinds == nil && (before == 0 || v.Kind == entries.Kind) {
		v.Kind = entries.Kind
		return
	}
	if v.Kinds == nil {
		v.listKinds()
	}
	v.Kinds = slices.Grow(v.Kinds, n)[:before+n]
	switch added := v.Kinds[before:]; {
	case entries.Kinds == nil:
		fill(added, entries.Kind)
	case from.Dict == nil:
		copy(added, from.Kinds)
	default:
		gather(added, entries.Kinds, from.Codes)
	}
}

func (v *Vector) listKinds() {
	v.Kinds = make([]Kind, len(v.Words), cap(v.Words)+1)
	fill(v.Kinds, v.Kind)
}

func fill(kinds []Kind, kind Kind) {
	for i := range kinds {
		kinds[i] = kind
	}
}

// TextBytes is the length of all the rows' text, counting shared text each time.
func (v *Vector) TextBytes() (size int) {
	entries := cmp.Or(v.Dict, v)
	if len(entries.Data) == 0 {
		return 0
	}
	if v.Dict == nil && v.Kinds == nil && v.Kind.IsText() {
		for _, word := range v.Words {
			size += int(uint32(word))
		}
		return size
	}
	for i := range v.Len() {
		if v.Dict != nil {
			i = int(v.Codes[i])
		}
		if entries.KindAt(i).IsText() {
			size += int(uint32(entries.Words[i]))
		}
	}
	return size
}

// Slice returns rows [start, end), sharing their storage.
func (v *Vector) Slice(start, end int) Vector {
	if v.Dict != nil {
		return Vector{Codes: v.Codes[start:end], Dict: v.Dict}
	}
	part := Vector{Kind: v.Kind, Words: v.Words[start:end], Data: v.Data}
	if v.Kinds != nil {
		part.Kinds = v.Kinds[start:end]
	}
	return part
}

// Bytes estimates the memory that v holds, its dictionary included.
func (v *Vector) Bytes() int64 {
	size := int64(unsafe.Sizeof(*v)) + int64(cap(v.Kinds)+8*cap(v.Words)+cap(v.Data)+2*cap(v.Codes))
	if v.Dict != nil {
		size += v.Dict.Bytes()
	}
	return size
}
