package segment

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

var errCodeRange = errors.New("a code lies outside the dictionary")

// decodeCodes fills dst from Parquet's hybrid of run-length and bit-packed runs, and
// checks that every code is below entries. parquet-go decodes to 32 bits, and
// narrowing those cost a cold scan more than any other step.
func decodeCodes(dst []uint16, data []byte, width, entries int) error {
	r := codec.NewReader(data)
	for len(dst) > 0 {
		header := r.Index(2*column.MaxRows + 2)
		count, packed := header>>1, header&1 == 1
		var run []byte
		if packed {
			run, count = r.Take(count*width), 8*count
		} else {
			run = r.Take((width + 7) / 8)
		}
		// Only the last group of eight may be padded.
		if r.Err() != nil || count == 0 || count >= len(dst)+8 {
			return errValueCount
		}
		codes := dst[:min(count, len(dst))]
		if dst = dst[len(codes):]; packed {
			if !unpack(codes, run, uint(width), entries) {
				return errCodeRange
			}
			continue
		}
		code := bitsAt(run, 0, 16)
		for i := range codes {
			codes[i] = code
		}
		if int(code) >= entries {
			return errCodeRange
		}
	}
	return r.Close()
}

// unpack reads codes of width bits, and reports whether all are below entries.
// It spreads four at a time into the lanes of one word, and tests the lanes together.
func unpack(dst []uint16, src []byte, width uint, entries int) bool {
	const lanes, highs = 0x0001000100010001, 0x8000800080008000
	var bit uint
	done := 0
	if width < 16 {
		two, one := uint64(1)<<(2*width)-1, (uint64(1)<<width-1)*(1<<32+1)
		greatest, within := uint64(min(entries, 1<<15)-1)*lanes|highs, uint64(highs)
		for ; done+4 <= len(dst) && int(bit>>3)+8 <= len(src); done, bit = done+4, bit+4*width {
			x := binary.LittleEndian.Uint64(src[bit>>3:bit>>3+8]) >> (bit & 7)
			x = x&two | (x>>(2*width&63)&two)<<32
			x = x&one | (x>>(width&63)&one)<<16
			within &= greatest - x
			four := dst[done : done+4 : done+4]
			four[0], four[1], four[2], four[3] = uint16(x), uint16(x>>16), uint16(x>>32), uint16(x>>48)
		}
		if within != highs {
			return false
		}
	}
	rest := dst[done:]
	for i := range rest {
		rest[i] = bitsAt(src, bit+uint(i)*width, width)
	}
	return len(rest) == 0 || int(slices.Max(rest)) < entries
}

// bitsAt reads up to 16 bits, as if zeros followed src.
func bitsAt(src []byte, bit, width uint) uint16 {
	var word uint32
	for i, b := range src[bit>>3 : min(int(bit>>3)+3, len(src))] {
		word |= uint32(b) << (8 * i)
	}
	return uint16(word >> (bit & 7) & (1<<width - 1))
}
