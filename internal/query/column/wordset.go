package column

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirdb/weir/internal/simd"
)

// wordPadding is how far past a text RecentWords reads.
const wordPadding = 64 + shortTextBytes

// RecentWords indexes many texts that mostly repeat their words, as the messages of a page do. Its zero value has seen none.
type RecentWords struct {
	// seen holds words of up to 16 bytes, in lower case and padded with zeros.
	seen [1 << 11][2]uint64
}

// Reset forgets every word.
func (w *RecentWords) Reset() { clear(w.seen[:]) }

// Append is AppendIndexHashes for a row of a flat vector, except that it may leave out what it has given since Reset.
func (w *RecentWords) Append(dst []uint64, v *Vector, row int) []uint64 {
	word := v.Words[row]
	at, end := int(word>>32), int(word>>32+word&0xffffffff)
	if v.KindAt(row) != String || end-at <= maxIndexedValue || end+wordPadding > cap(v.Data) {
		return AppendIndexHashes(dst, v.At(row))
	}
	for data := v.Data[:cap(v.Data)]; at < end; {
		inWords, high := simd.Classify((*[64]byte)(data[at:]))
		taken := 64
		if end-at < 64 {
			inWords, high = inWords&(1<<(end-at)-1), high&(1<<(end-at)-1)
		} else {
			// A word that reaches the end may go on, so it is left for the next round.
			taken -= bits.LeadingZeros64(^inWords)
			inWords &= 1<<taken - 1
		}
		if high != 0 || taken == 0 {
			return AppendWordHashes(dst, View(data[at:end]))
		}
		dst, at = w.appendNew(dst, (*[wordPadding]byte)(data[at:]), inWords), at+taken
	}
	return dst
}

// appendNew takes the words at the set bits.
func (w *RecentWords) appendNew(dst []uint64, text *[wordPadding]byte, inWords uint64) []uint64 {
	const lower = 0x2020202020202020
	for starts, ends := inWords&^(inWords<<1), ^inWords&(inWords<<1); starts != 0; starts, ends = starts&(starts-1), ends&(ends-1) {
		start := bits.TrailingZeros64(starts) & 63
		length := uint(bits.TrailingZeros64(ends) - start)
		if length > shortTextBytes {
			dst = AppendWordHashes(dst, View(text[start:][:length]))
			continue
		}
		mask := &shortTextMasks[length]
		low, high := (binary.LittleEndian.Uint64(text[start:])|lower)&mask[0], (binary.LittleEndian.Uint64(text[start+8:])|lower)&mask[1]
		seen := &w.seen[(low+bits.RotateLeft64(high, 3))*0x9e3779b97f4a7c15>>53]
		if (seen[0]^low)|(seen[1]^high) == 0 {
			continue
		}
		hash := mix(low)
		if *seen = [2]uint64{low, high}; high != 0 {
			hash = mix(hash ^ high)
		}
		dst = append(dst, hash)
	}
	return dst
}
