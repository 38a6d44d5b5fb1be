package column

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/codec"
)

// moveBytes is the length up to which one fixed move copies a text, which is much faster than a call.
const moveBytes = 32

// appendTexts appends the payloads of a flat vector of one kind of text.
func appendTexts(dst []byte, v *Vector) []byte {
	at, data := len(dst), v.Data
	dst = slices.Grow(dst, v.TextBytes()+binary.MaxVarintLen32*len(v.Words)+moveBytes)
	dst = dst[:cap(dst)]
	for _, word := range v.Words {
		start, size := int(word>>32), int(uint32(word))
		if size <= moveBytes && start+moveBytes <= len(data) {
			dst[at] = byte(size)
			*(*[moveBytes]byte)(dst[at+1:]) = [moveBytes]byte(data[start:])
			at += 1 + size
			continue
		}
		at += binary.PutUvarint(dst[at:], uint64(size))
		at += copy(dst[at:], data[start:start+size])
	}
	return dst[:at]
}

func appendCodes(dst []byte, codes []uint16, narrow bool) []byte {
	if !narrow {
		for _, code := range codes {
			dst = binary.LittleEndian.AppendUint16(dst, code)
		}
		return dst
	}
	dst = slices.Grow(dst, len(codes))
	added := dst[len(dst):][:len(codes)]
	for i, code := range codes {
		added[i] = byte(code)
	}
	return dst[:len(dst)+len(codes)]
}

// readUniform is readFlat for the commonest kinds. For others, and for invalid input, it reads nothing and returns nil.
func readUniform(r *codec.Reader, kind Kind, n int) *Vector {
	if n == 0 || kind != Int && kind != String && kind != JSON {
		return nil
	}
	ahead := *r
	data := ahead.Take(ahead.Remaining())
	data = data[:min(uint64(len(data)), math.MaxUint32)]
	v, at, textBytes := &Vector{Kind: kind, Words: make([]uint64, n)}, 0, 0
	for i := range v.Words {
		u, size := binary.Uvarint(data[at:])
		if at += size; size <= 0 {
			return nil
		}
		if kind == Int {
			v.Words[i] = u>>1 ^ -(u & 1)
			continue
		}
		if u > uint64(len(data)-at) {
			return nil
		}
		v.Words[i] = TextWord(at, int(u))
		at, textBytes = at+int(u), textBytes+int(u)
	}
	if r.Take(at); kind == Int {
		return v
	}
	text, end := make([]byte, textBytes), 0
	for i, word := range v.Words {
		start, size := int(word>>32), int(uint32(word))
		if size <= moveBytes && start+moveBytes <= len(data) && end+moveBytes <= len(text) {
			*(*[moveBytes]byte)(text[end:]) = [moveBytes]byte(data[start:])
		} else {
			copy(text[end:], data[start:start+size])
		}
		v.Words[i] = TextWord(end, size)
		end += size
	}
	v.Data = text
	return v
}
