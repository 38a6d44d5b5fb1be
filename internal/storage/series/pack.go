package series

import (
	"sync"

	"github.com/klauspost/compress/huff0"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

// The ways in which bytes are packed.
const (
	packedPlain = iota
	packedHuffman
	packedZstd
	numPackings
)

const (
	// minPackedBytes is the least that can repay a code table.
	minPackedBytes = 48
	// maxItemBytes bounds what a file can make a reader fetch or expand at once.
	maxItemBytes = 1 << 30
)

// packer compresses short streams of bytes, reusing its buffers.
type packer struct {
	huffman huff0.Scratch
	frame   []byte
}

// pack appends data in the smallest packing. Huffman coding alone is better for
// noise and quicker, so zstd is tried only on what may repeat.
func (p *packer) pack(dst, data []byte, mayRepeat bool) []byte {
	packing, body := packedPlain, data
	if len(data) >= minPackedBytes {
		p.huffman.Reuse = huff0.ReusePolicyNone
		coded, _, err := huff0.Compress4X(data, &p.huffman) // It fails on what it cannot shorten.
		if err == nil && len(coded) < len(data)-len(data)/16 {
			packing, body = packedHuffman, coded
		}
		if mayRepeat || err != nil || len(body) < len(data)/5 {
			if p.frame = segment.Compress(p.frame[:0], data); len(p.frame) < len(body)-len(body)/8 {
				packing, body = packedZstd, p.frame
			}
		}
	}
	if dst = codec.AppendCount(dst, len(data)*numPackings+packing); packing != packedPlain {
		dst = codec.AppendCount(dst, len(body))
	}
	return append(dst, body...)
}

// decoder holds the buffers for decoding columns.
type decoder struct {
	huffman         huff0.Scratch
	header, symbols []byte
	corrections     []int64
	runs            []int
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// unpack reads at most limit bytes that pack wrote. The result is in buffer or in r's data.
func (d *decoder) unpack(r *codec.Reader, buffer *[]byte, limit int) []byte {
	n := r.Uvarint()
	if n/numPackings > uint64(limit) {
		r.Fail("%d bytes are more than can be there", n/numPackings)
		return nil
	}
	length, packing := int(n/numPackings), n%numPackings
	if packing == packedPlain {
		return r.Take(length)
	}
	body := r.Bytes()
	var data []byte
	var err error
	switch {
	case length/(1<<15) > len(body) || packing == packedHuffman && length > huff0.BlockSizeMax: // Neither coding shrinks so much.
	case packing == packedZstd:
		data, err = segment.Decompress(*buffer, body, length)
		*buffer = data
	default:
		if _, body, err = huff0.ReadTable(body, &d.huffman); err == nil {
			*buffer = column.Resize(*buffer, length)
			data, err = d.huffman.Decoder().Decompress4X((*buffer)[:0:length], body)
		}
	}
	if err != nil || len(data) != length {
		r.Fail("%d packed bytes do not expand (%v)", length, err)
		return nil
	}
	return data
}

// nested reports the failure of a reader of unpacked bytes through the outer one.
func nested(outer, inner *codec.Reader) {
	if err := inner.Close(); err != nil {
		outer.Fail("%v", err)
	}
}
