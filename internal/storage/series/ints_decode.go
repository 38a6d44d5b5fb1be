package series

import (
	"bytes"
	"encoding/binary"

	"github.com/weirdb/weir/internal/codec"
)

// maxHeaderBytes bounds the header for each number: a run's own fields, or an escape.
const maxHeaderBytes = 3 + 4*binary.MaxVarintLen64

// readInts decodes what appendInts wrote into out, which is as long as the runs together.
func (d *decoder) readInts(r *codec.Reader, out []int64, runs []int) {
	origin, unit := r.Varint(), r.Varint()
	header := codec.NewReader(d.unpack(r, &d.header, maxHeaderBytes*len(out)))
	misses := missReader{header: header, symbols: d.unpack(r, &d.symbols, len(out)), low: r.Bytes()}
	var starts [2 * maxLookBack]int // of the latest runs
	start, lastFirst := 0, origin
	for i, length := range runs {
		run, flags := out[start:][:length], header.Byte()
		var reference []int64
		if flags&hasReference != 0 {
			back := int(header.Byte())
			if back == 0 || back > i || runs[i-back] != length {
				r.Fail("run %d refers to no run like it", i)
				return
			}
			reference, lastFirst = out[starts[(i-back)%len(starts)]:][:length], 0
		}
		first := lastFirst + unit*header.Varint()
		if flags == exactLine|hasReference && length > 1 {
			addLine(run, reference, first, unit*header.Varint())
		} else {
			readRun(run, flags, first, unit, &misses)
			for j, v := range reference {
				run[j] += v
			}
		}
		starts[i%len(starts)], start, lastFirst = start, start+length, run[0]
	}
	if nested(r, header); len(misses.symbols) > 0 {
		r.Fail("%d symbols are left over", len(misses.symbols))
	}
}

// addLine decodes in one pass the commonest run of times or sequence numbers.
//
//go:noinline
func addLine(run, reference []int64, x, step int64) {
	run = run[:len(reference)]
	for i, v := range reference {
		run[i], x = v+x, x+step
	}
}

func readRun(run []int64, flags byte, first, unit int64, misses *missReader) {
	header := misses.header
	var slope int64
	if run[0] = first; len(run) > 1 {
		slope = header.Varint()
	}
	divisor := unit
	if flags&hasDivisor != 0 {
		divisor *= header.Varint()
	}
	x, step, rest := first, slope*divisor, run[1:]
	switch flags & predictorMask {
	case exactLine:
		for i := range rest {
			x += step
			rest[i] = x
		}
	case nearLine:
		x += header.Varint() * divisor
		misses.read(rest)
		for i, miss := range rest {
			x += step
			rest[i] = x + miss*divisor
		}
	case lastValue:
		misses.read(rest)
		for i, miss := range rest {
			x += step + miss*divisor
			rest[i] = x
		}
	case lastStep:
		misses.read(rest)
		for i, miss := range rest {
			step += miss * divisor
			x += step
			rest[i] = x
		}
	}
}

// missReader puts the misses of predictions together from their parts.
type missReader struct {
	header       *codec.Reader
	symbols, low []byte
	bit          uint
}

func (m *missReader) read(out []int64) {
	width := uint(m.header.Byte())
	end := m.bit + width*uint(len(out))
	if width > maxLowBits || len(out) > len(m.symbols) || width > 0 && int(end/8)+lowPadding > len(m.low) {
		m.header.Fail("a run has more misses than are stored")
		return
	}
	symbols := m.symbols[:len(out)]
	if width == 0 {
		for i, symbol := range symbols {
			out[i] = unzigzag(uint64(symbol))
		}
	} else {
		joinBits(out, symbols, m.low, m.bit, width)
	}
	if bytes.IndexByte(symbols, escape) >= 0 {
		for i, symbol := range symbols {
			if symbol == escape {
				out[i] = unzigzag(zigzag(out[i]) + m.header.Uvarint()<<width)
			}
		}
	}
	m.symbols, m.bit = m.symbols[len(out):], end
}

// joinBits is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func joinBits(out []int64, symbols, low []byte, bit, width uint) {
	scale := uint64(1) << width
	out = out[:len(symbols)]
	for i, symbol := range symbols {
		word := binary.LittleEndian.Uint64(low[bit/8 : bit/8+8 : bit/8+8])
		out[i] = unzigzag(uint64(symbol)*scale | word>>(bit%8)&(scale-1))
		bit += width
	}
}
