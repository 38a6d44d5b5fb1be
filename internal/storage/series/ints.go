package series

import (
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Times, sequence numbers and values all become runs of integers, one run for each
// series. A run is predicted from its own earlier numbers, perhaps after subtracting
// a like run. What prediction misses is split as in Rice coding: low bits are stored
// as they are, and the rest as a byte that is Huffman-coded. All arithmetic wraps.

// The predictors, and the flags that share their byte.
const (
	exactLine = iota // a constant step, with nothing missed
	nearLine         // a straight line, as scrape times and steady gauges follow
	lastValue        // the last number plus a constant step
	lastStep         // the last number plus the last step

	predictorMask = 3
	hasReference  = 4
	hasDivisor    = 8
)

const (
	// maxLookBack is how many earlier runs may serve as a reference.
	maxLookBack = 128
	// escape is the symbol of a miss whose high part is in the header.
	escape     = 255
	maxLowBits = 56
	// lowPadding lets the decoder load a whole word at any bit.
	lowPadding = 8
)

// encoder holds the buffers for encoding columns.
type encoder struct {
	packer
	scaled, steps        []int64
	starts               []int
	header, symbols, low []byte
	lowWord              uint64
	lowBits              uint
	run                  runPlan

	whole, corrections []int64
	correctedRuns      []int
	scales             []byte
}

func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// appendInts appends values, which runs cuts into non-empty parts.
func (e *encoder) appendInts(dst []byte, values []int64, runs []int) []byte {
	e.scaled = column.Resize(e.scaled, len(values))
	for i, v := range values {
		e.scaled[i] = v - values[0]
	}
	unit := divideOut(e.scaled)
	e.header, e.symbols, e.low, e.starts = e.header[:0], e.symbols[:0], e.low[:0], e.starts[:0]
	start, lastFirst := 0, int64(0)
	for i, length := range runs {
		run := e.scaled[start:][:length]
		if back := e.nearestRun(runs[:i], run); back > 0 && follows(run, e.scaled[e.starts[i-back]:]) {
			e.plan(run, back, e.scaled[e.starts[i-back]:][:length], 0)
		} else {
			e.plan(run, 0, nil, lastFirst)
		}
		e.writeRun(&e.run, length)
		e.starts, start, lastFirst = append(e.starts, start), start+length, run[0]
	}
	if e.lowBits > 0 || len(e.low) > 0 {
		e.low = binary.LittleEndian.AppendUint64(e.low, e.lowWord)[:len(e.low)+int(e.lowBits+7)/8]
		e.low, e.lowWord, e.lowBits = append(e.low, make([]byte, lowPadding)...), 0, 0
	}
	dst = binary.AppendVarint(binary.AppendVarint(dst, values[0]), unit)
	dst = e.pack(e.pack(dst, e.header, true), e.symbols, false)
	return codec.AppendString(dst, column.View(e.low))
}

// divideOut divides values by their greatest common divisor, and returns it.
func divideOut(values []int64) int64 {
	var divisor uint64
	for _, v := range values {
		for rest := uint64(max(v, -v)); rest != 0; {
			if divisor != 0 {
				rest %= divisor
			}
			if rest != 0 {
				divisor, rest = rest, divisor
			}
		}
		if divisor == 1 {
			break
		}
	}
	if divisor <= 1 {
		return 1
	}
	for i := range values {
		values[i] /= int64(divisor)
	}
	return int64(divisor)
}

// nearestRun returns how far back the run of the same length is that starts nearest
// to this one, or 0. For times and sequence numbers, that is one from the same scrape.
func (e *encoder) nearestRun(earlier []int, run []int64) (back int) {
	nearest := uint64(math.MaxUint64)
	for i := len(earlier) - 1; i >= max(0, len(earlier)-maxLookBack) && nearest > 0 && len(run) > 2; i-- {
		if distance := zigzag(run[0] - e.scaled[e.starts[i]]); earlier[i] == len(run) && distance < nearest {
			nearest, back = distance, len(earlier)-i
		}
	}
	return back
}

func (e *encoder) writeRun(p *runPlan, length int) {
	at := len(e.header)
	h := append(e.header, byte(p.predictor))
	if p.reference > 0 {
		h[at] |= hasReference
		h = append(h, byte(p.reference))
	}
	if h = binary.AppendVarint(h, p.first); length > 1 {
		h = binary.AppendVarint(h, p.slope)
	}
	if p.divisor != 1 {
		h[at] |= hasDivisor
		h = binary.AppendVarint(h, p.divisor)
	}
	if p.predictor == nearLine {
		h = binary.AppendVarint(h, p.offset)
	}
	if p.predictor == exactLine {
		e.header = h
		return
	}
	h = append(h, byte(p.lowBits))
	symbols, word, held := e.symbols, e.lowWord, e.lowBits
	for _, miss := range p.misses {
		high := miss >> p.lowBits
		if symbols = append(symbols, byte(min(high, escape))); high >= escape {
			h = binary.AppendUvarint(h, high-escape)
		}
		low := miss & (1<<p.lowBits - 1)
		word |= low << held
		if held += p.lowBits; held >= 64 {
			e.low, held = binary.LittleEndian.AppendUint64(e.low, word), held-64
			word = low >> (p.lowBits - held)
		}
	}
	e.header, e.symbols, e.lowWord, e.lowBits = h, symbols, word, held
}
