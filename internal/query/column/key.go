package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// First bytes of a key. An integer's tells its sign and length, and lies within eight of keyZero.
const (
	keyNullFirst = 0x00
	keyFalse     = 0x08
	keyTrue      = 0x09
	keyZero      = 0x20
	keyUint      = 0x30
	keyFloat     = 0x31
	keyString    = 0x40
	keyJSON      = 0x41
	keyNullLast  = 0xff
)

// Text in a key ends with a zero byte, and its own bytes 0 and 1 become 1 1 and 1 2.
const keyEscape = 1

// AppendKey appends an encoding of v whose bytes sort as values of its kind do, with NaN and then
// null last. No encoding is a prefix of another, so keys of several values sort by each in turn.
// It is part of the stored formats.
func AppendKey(dst []byte, v Value) []byte {
	switch v.kind {
	case Int:
		return appendIntKey(dst, int64(v.word))
	case String:
		return appendTextKey(append(dst, keyString), v.text)
	case JSON:
		return appendTextKey(append(dst, keyJSON), v.text)
	case Bool:
		return append(dst, keyFalse+byte(v.word))
	case Uint:
		return binary.BigEndian.AppendUint64(append(dst, keyUint), v.word)
	case Float:
		word := v.word
		if f := math.Float64frombits(word); f != f {
			word = math.Float64bits(math.NaN())
		}
		return binary.BigEndian.AppendUint64(append(dst, keyFloat), word^(uint64(int64(word)>>63)|1<<63))
	}
	return append(dst, keyNullLast)
}

// AppendKeyAt is AppendKey for row i of a vector.
func AppendKeyAt(dst []byte, v *Vector, i int) []byte {
	if v.Dict != nil {
		v, i = v.Dict, int(v.Codes[i])
	}
	switch v.KindAt(i) {
	case Int:
		return appendIntKey(dst, int64(v.Words[i]))
	case String:
		return appendTextKey(append(dst, keyString), v.TextAt(i))
	}
	return AppendKey(dst, v.At(i))
}

// AppendSortKey is AppendKey for any direction and place of nulls. ReadKey cannot read it.
func AppendSortKey(dst []byte, v Value, descending, nullsFirst bool) []byte {
	if v.kind == Null {
		if nullsFirst {
			return append(dst, keyNullFirst)
		}
		return append(dst, keyNullLast)
	}
	start := len(dst)
	if dst = AppendKey(dst, v); descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

func appendIntKey(dst []byte, i int64) []byte {
	size := (bits.Len64(uint64(i)) + 7) / 8
	first := keyZero + size
	if i < 0 {
		size = max(1, (bits.Len64(uint64(^i))+7)/8)
		first = keyZero - size
	}
	end := len(dst) + 1 + size
	return binary.BigEndian.AppendUint64(append(dst, byte(first)), uint64(i)<<(64-8*size))[:end]
}

func appendTextKey(dst []byte, text string) []byte {
	if !needsEscapes(text) {
		return append(append(dst, text...), 0)
	}
	for i := range len(text) {
		if c := text[i]; c <= keyEscape {
			dst = append(dst, keyEscape, c+1)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, 0)
}

func needsEscapes(text string) bool {
	const worthSearching = 16
	if len(text) >= worthSearching {
		return strings.IndexByte(text, 0) >= 0 || strings.IndexByte(text, keyEscape) >= 0
	}
	for i := range len(text) {
		if text[i] <= keyEscape {
			return true
		}
	}
	return false
}

// ReadKey decodes the value at the start of a key, and returns its length there, or zero if the key
// is invalid. Text mostly points into the key.
func ReadKey(key []byte) (Value, int) {
	if len(key) == 0 {
		return Value{}, 0
	}
	switch first := int(key[0]); {
	case first >= keyZero-8 && first <= keyZero+8:
		size, word := first-keyZero, uint64(0)
		if size < 0 {
			size, word = -size, math.MaxUint64
		}
		if len(key) <= size {
			return Value{}, 0
		}
		for _, b := range key[1 : 1+size] {
			word = word<<8 | uint64(b)
		}
		return Value{kind: Int, word: word}, 1 + size
	case first == keyString:
		return readTextKey(String, key)
	case first == keyJSON:
		return readTextKey(JSON, key)
	case first == keyNullLast:
		return Value{}, 1
	case first == keyFalse || first == keyTrue:
		return BoolValue(first == keyTrue), 1
	case first == keyUint && len(key) > 8:
		return UintValue(binary.BigEndian.Uint64(key[1:])), 9
	case first == keyFloat && len(key) > 8:
		word := binary.BigEndian.Uint64(key[1:])
		return Value{kind: Float, word: word ^ (uint64(int64(^word)>>63) | 1<<63)}, 9
	}
	return Value{}, 0
}

func readTextKey(kind Kind, key []byte) (Value, int) {
	end := bytes.IndexByte(key, 0)
	if end < 0 {
		return Value{}, 0
	}
	text := key[1:end]
	if bytes.IndexByte(text, keyEscape) >= 0 {
		plain := make([]byte, 0, len(text))
		for i := 0; i < len(text); i++ {
			if text[i] != keyEscape {
				plain = append(plain, text[i])
			} else if i++; i < len(text) {
				plain = append(plain, text[i]-1)
			}
		}
		text = plain
	}
	return Value{kind: kind, text: View(text)}, end + 1
}
