package segment

import (
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		// Without entropy coding of all literals, the fastest level leaves hexadecimal ids as they are.
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20)))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)))
	})
)

// must is for library calls that fail only when this package misuses them.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Compress appends src to dst as one zstd frame.
func Compress(dst, src []byte) []byte { return compressor().EncodeAll(src, dst) }

// Decompress expands src, which must come to exactly length bytes, reusing dst if it can.
func Decompress(dst, src []byte, length int) ([]byte, error) {
	const slack = 64 // lets the decoder copy in whole registers
	dst, err := decompressor().DecodeAll(src, slices.Grow(dst[:0], length+slack))
	if err == nil && len(dst) != length {
		err = errors.New("it decompresses to the wrong length")
	}
	return dst, err
}
