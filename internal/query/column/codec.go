package column

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/codec"
)

// Shapes of an encoded vector. Below these, the byte is the kind of every row.
const (
	shapeMixed = 0x80
	shapeCoded = 0x81
)

// AppendValue appends the encoding of v: its kind, then its payload.
func AppendValue(dst []byte, v Value) []byte { return appendPayload(append(dst, byte(v.kind)), v) }

func appendPayload(dst []byte, v Value) []byte {
	switch v.kind {
	case Null:
		return dst
	case Bool, Int:
		return binary.AppendVarint(dst, int64(v.word))
	case Uint, Float:
		return binary.LittleEndian.AppendUint64(dst, v.word)
	}
	return codec.AppendString(dst, v.text)
}

// ReadValue decodes what AppendValue wrote. Text points into the reader's data.
func ReadValue(r *codec.Reader) Value { return readPayload(r, Kind(r.Byte())) }

func readPayload(r *codec.Reader, kind Kind) Value {
	switch kind {
	case Null:
		return Value{}
	case Bool:
		return BoolValue(r.Varint() != 0)
	case Int:
		return IntValue(r.Varint())
	case Uint:
		return UintValue(r.Uint64())
	case Float:
		return Value{kind: Float, word: r.Uint64()}
	case String, JSON:
		return Value{kind: kind, text: View(r.Bytes())}
	}
	r.Fail("unknown kind %d", kind)
	return Value{}
}

// AppendVector appends the encoding of v, without its length.
func AppendVector(dst []byte, v *Vector) []byte {
	switch {
	case v.Dict != nil:
		dst = AppendVector(codec.AppendCount(append(dst, shapeCoded), v.Dict.Len()), v.Dict)
		dst = appendCodes(dst, v.Codes, v.Dict.Len() <= 256)
	case v.Kinds != nil || v.Kind == Null:
		dst = append(dst, shapeMixed)
		for i := range v.Words {
			dst = AppendValue(dst, v.At(i))
		}
	case v.Kind.IsText():
		dst = appendTexts(append(dst, byte(v.Kind)), v)
	case v.Kind == Int:
		dst = slices.Grow(append(dst, byte(Int)), len(v.Words))
		for _, i := range v.Ints() {
			dst = binary.AppendVarint(dst, i)
		}
	case v.Kind == Float:
		dst = append(dst, byte(Float))
		for _, word := range v.Words {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
	default:
		dst = append(dst, byte(v.Kind))
		for _, word := range v.Words {
			dst = appendPayload(dst, Value{kind: v.Kind, word: word})
		}
	}
	return dst
}

// ReadVector decodes a vector of n rows into storage of its own. It is valid only if r.Err is nil.
func ReadVector(r *codec.Reader, n int) *Vector {
	shape := r.Byte()
	if shape != shapeCoded {
		return readFlat(r, shape, n)
	}
	entries := r.Index(MaxDictionary + 1)
	v := &Vector{Dict: readFlat(r, r.Byte(), entries)}
	v.Dict.Stamp = NewStamp()
	width := 1
	if entries > 256 {
		width = 2
	}
	packed := r.Take(n * width)
	v.Codes = make([]uint16, len(packed)/width)
	for i := range v.Codes {
		code := uint16(packed[i*width])
		if width == 2 {
			code |= uint16(packed[2*i+1]) << 8
		}
		if int(code) >= entries {
			r.Fail("code %d is outside a dictionary of %d", code, entries)
			break
		}
		v.Codes[i] = code
	}
	return v
}

func readFlat(r *codec.Reader, shape byte, n int) *Vector {
	if n > r.Remaining() {
		r.Fail("the data ends early")
		return new(Vector)
	}
	if v := readUniform(r, Kind(shape), n); v != nil {
		return v
	}
	v := &Vector{Words: make([]uint64, 0, n)}
	for range n {
		if shape == shapeMixed {
			v.Append(ReadValue(r))
		} else {
			v.Append(readPayload(r, Kind(shape)))
		}
	}
	if len(v.Data) > math.MaxUint32 {
		r.Fail("a vector holds more than 4 GiB of text")
	}
	return v
}

// AppendBatch appends the encoding of b, without its sequence numbers.
func AppendBatch(dst []byte, b *Batch) []byte {
	dst = codec.AppendCount(codec.AppendString(dst, b.Source), b.Len())
	previous := MinTime
	for _, t := range b.Times {
		dst, previous = binary.AppendUvarint(dst, uint64(t-previous)), t
	}
	dst = codec.AppendCount(dst, len(b.Fields))
	for _, f := range b.Fields {
		dst = AppendVector(codec.AppendBool(codec.AppendString(dst, f.Name), f.Tag), f.Values)
	}
	if dst = codec.AppendBool(dst, b.Rare != nil); b.Rare != nil {
		dst = AppendVector(dst, b.Rare)
	}
	return dst
}

// ReadBatch decodes a batch into storage of its own, and checks every invariant
// of Batch. It is valid only if r.Err is nil.
func ReadBatch(r *codec.Reader) *Batch {
	b := &Batch{Source: r.Text(), Times: make([]int64, r.Index(MaxRows+1))}
	if b.Len() == 0 {
		r.Fail("a batch has no rows")
	}
	previous := MinTime
	for i := range b.Times {
		step := r.Uvarint()
		if step >= uint64(MaxTime-previous) {
			r.Fail("a time is out of range")
		}
		previous += int64(step)
		b.Times[i] = previous
	}
	b.Fields = make([]Field, r.Index(MaxFields+1))
	for i := range b.Fields {
		b.Fields[i] = Field{r.Text(), r.Bool(), ReadVector(r, b.Len())}
		if name := b.Fields[i].Name; IsReserved(name) || i > 0 && name <= b.Fields[i-1].Name {
			r.Fail("field %q is reserved or out of order", name)
		}
	}
	if r.Bool() {
		b.Rare = ReadVector(r, b.Len())
		checkRare(r, b)
	}
	return b
}

func checkRare(r *codec.Reader, b *Batch) {
	var names []string
	for row := 0; row < b.Len() && r.Err() == nil; row++ {
		packed := b.Rare.At(row)
		names = names[:0]
		misplaced := false
		err := scanRare(packed.Text(), func(name string, role byte, v Value) {
			f := b.Field(name)
			misplaced = misplaced || IsReserved(name) || role > rareRepeat || (f != nil) != (role == rareRepeat) ||
				f != nil && (f.Tag || f.Values.At(row) != v)
			names = append(names, name)
		})
		slices.Sort(names)
		if err != nil || packed.kind != Null && packed.kind != String || misplaced || len(slices.Compact(names)) != len(names) {
			r.Fail("row %d of the overflow column is invalid", row)
		}
	}
}
