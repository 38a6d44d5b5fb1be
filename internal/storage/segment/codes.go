package segment

import (
	"errors"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/simd"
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
			if int(simd.Unpack(codes, run, width)) >= entries {
				return errCodeRange
			}
			continue
		}
		var code uint16
		for i, b := range run {
			code |= uint16(b) << (8 * i)
		}
		for i := range codes {
			codes[i] = code
		}
		if int(code) >= entries {
			return errCodeRange
		}
	}
	return r.Close()
}
