package agg

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
)

const (
	binBits       = 6 // of the mantissa: 64 bins for each power of two
	binsPerOctave = 1 << binBits
	droppedBits   = 52 - binBits
	infiniteBin   = 0x7ff << binBits
	// strayBytes estimates an entry of a map.
	strayBytes = 40
)

// histogram is a DDSketch whose bin is the float rounded to seven significant bits.
// That is within 1/128 of the value, is exact for integers up to 128, and takes a
// shift where a library's mapping takes a logarithm; BenchmarkQuantiles compares them.
// Bins are never collapsed, so merging in any order gives the same counts.
type histogram struct {
	n, zeros uint64
	min, max float64
	positive window
	negative *window
	// strays holds, by signed bin, what the windows have no room for.
	strays map[int]uint64
}

func newHistogram(bytes *int64) *histogram {
	*bytes += int64(unsafe.Sizeof(histogram{}))
	return &histogram{min: math.Inf(1), max: math.Inf(-1)}
}

func (h *histogram) bytes() int64 {
	size := int64(unsafe.Sizeof(*h)) + h.positive.bytes() + strayBytes*int64(len(h.strays))
	if h.negative != nil {
		size += int64(unsafe.Sizeof(*h.negative)) + h.negative.bytes()
	}
	return size
}

// narrowed returns a copy of one whose positive counts would fit in bytes.
func (h *histogram) narrowed() *histogram {
	rest, size := *h, int64(0)
	rest.positive = window{}
	copied := newHistogram(&size)
	copied.merge(&rest, &size)
	copied.positive = h.positive.narrowed()
	return copied
}

// binOf returns the bin of a number's size, and whether it is negative.
func binOf(f float64) (side, bin int) {
	word := math.Float64bits(f)
	return int(word >> 63), int((word&^(1<<63) + 1<<(droppedBits-1)) >> droppedBits)
}

func (h *histogram) add(f float64, bytes *int64) {
	h.n++
	if f < h.min {
		h.min = f
	}
	if f > h.max {
		h.max = f
	}
	// The sign bit puts a negative number's bin beyond any window.
	w := &h.positive
	bin := (math.Float64bits(f) + 1<<(droppedBits-1)) >> droppedBits
	if at := bin - uint64(w.first); at < uint64(len(w.wide)) && w.wide[at] < math.MaxUint32 && bin != 0 {
		w.wide[at]++
	} else if at < uint64(len(w.narrow)) && w.narrow[at] < math.MaxUint8 && bin != 0 {
		w.narrow[at]++
	} else {
		h.addCount(signed(binOf(f)), 1, bytes)
	}
}

func signed(side, bin int) int { return bin * (1 - 2*side) }

func (h *histogram) negatives(bytes *int64) *window {
	if h.negative == nil {
		h.negative = new(window)
		*bytes += int64(unsafe.Sizeof(window{}))
	}
	return h.negative
}

// addCount adds to a signed bin, leaving n alone.
func (h *histogram) addCount(bin int, count uint64, bytes *int64) {
	switch {
	case bin == 0:
		h.zeros += count
		return
	case bin > 0:
		count = h.positive.add(bin, count, bytes)
	default:
		count = h.negatives(bytes).add(-bin, count, bytes)
	}
	if count == 0 {
		return
	} else if h.strays == nil {
		h.strays = map[int]uint64{}
	}
	if h.strays[bin] == 0 {
		*bytes += strayBytes
	}
	h.strays[bin] += count
}

// bins visits the occupied bins in ascending order of value.
func (h *histogram) bins(yield func(bin int, count uint64) bool) {
	var strays []int
	if h.strays != nil {
		strays = slices.Sorted(maps.Keys(h.strays))
	}
	visit := func(bin int, count uint64) bool {
		for ; len(strays) > 0 && strays[0] <= bin; strays = strays[1:] {
			if strays[0] == bin {
				count += h.strays[bin]
			} else if !yield(strays[0], h.strays[strays[0]]) {
				return false
			}
		}
		return count == 0 || yield(bin, count)
	}
	if w := h.negative; w != nil {
		for at := w.len() - 1; at >= 0; at-- {
			if count := w.at(at); count > 0 && !visit(-(w.first+at), uint64(count)) {
				return
			}
		}
	}
	if !visit(0, h.zeros) {
		return
	}
	for at := range h.positive.len() {
		if count := h.positive.at(at); count > 0 && !visit(h.positive.first+at, uint64(count)) {
			return
		}
	}
	visit(infiniteBin+1, 0)
}

func (h *histogram) merge(o *histogram, bytes *int64) {
	h.n, h.zeros, h.min, h.max = h.n+o.n, h.zeros+o.zeros, min(h.min, o.min), max(h.max, o.max)
	if h.n > math.MaxUint32 || !h.positive.merge(&o.positive, bytes) {
		h.addEach(&o.positive, 1, bytes)
	}
	if o.negative != nil && (h.n > math.MaxUint32 || !h.negatives(bytes).merge(o.negative, bytes)) {
		h.addEach(o.negative, -1, bytes)
	}
	if o.strays == nil {
		return
	}
	for bin, count := range o.strays {
		h.addCount(bin, count, bytes)
	}
}

func (h *histogram) addEach(w *window, sign int, bytes *int64) {
	for at := range w.len() {
		if count := w.at(at); count > 0 {
			h.addCount(sign*(w.first+at), uint64(count), bytes)
		}
	}
}

func (h *histogram) atRank(rank uint64) float64 {
	if rank == 0 {
		return h.min
	}
	if rank >= h.n-1 {
		return h.max
	}
	bin := h.binAtRank(rank)
	value := math.Float64frombits(uint64(max(bin, -bin)) << droppedBits)
	return min(max(math.Copysign(value, float64(bin)), h.min), h.max)
}

func (h *histogram) binAtRank(rank uint64) (bin int) {
	// High percentiles of positive values are the common case, and are nearest the top.
	if above, w := h.n-1-rank, &h.positive; h.strays == nil {
		if at, found := fromTop(w.wide, above); found {
			return w.first + at
		} else if at, found := fromTop(w.narrow, above); found {
			return w.first + at
		}
	}
	var count uint64
	for bin, count = range h.bins {
		if rank < count {
			break
		}
		rank -= count
	}
	return bin
}

// append writes the limits, then each bin as a count and a step from the previous bin, then a zero count.
func (h *histogram) append(dst []byte) []byte {
	dst = codec.AppendFloat(codec.AppendFloat(dst, h.min), h.max)
	previous := 0
	for bin, count := range h.bins {
		if step := bin - previous; count < 0x80 && uint(step) < 0x40 {
			dst = append(dst, byte(count), byte(step<<1))
		} else {
			dst = binary.AppendVarint(binary.AppendUvarint(dst, count), int64(step))
		}
		previous = bin
	}
	return append(dst, 0)
}

// expect makes room at once for the positive bins between two numbers.
func (h *histogram) expect(least, greatest float64, bytes *int64) {
	if least > 0 && least <= greatest {
		_, first := binOf(least)
		_, last := binOf(greatest)
		h.positive.reach(first, last+1, 0, false, bytes)
	}
}

func (h *histogram) read(r *codec.Reader, bytes *int64) {
	h.min, h.max = r.Float(), r.Float()
	h.expect(h.min, h.max, bytes)
	var bin int64
	for count := r.Uvarint(); count > 0; count = r.Uvarint() {
		if bin += r.Varint(); bin < -infiniteBin || bin > infiniteBin {
			r.Fail("bin %d is out of range", bin)
			return
		}
		h.n += count
		h.addCount(int(bin), count, bytes)
		if w, at := &h.positive, int(bin)-h.positive.first; bin > 0 && at >= 0 {
			moved, sum := readSmallCounts(r, w.narrow, at)
			if w.wide != nil {
				moved, sum = readSmallCounts(r, w.wide, at)
			}
			bin, h.n = bin+int64(moved), h.n+sum
		}
	}
}

// readSmallCounts fills the empty places after one while a count and a step are a byte each. It returns how far it moved, and their sum.
// Most are, and reading them is most of what restoring percentiles, or merging another node's, costs.
func readSmallCounts[Count uint8 | uint32](r *codec.Reader, counts []Count, from int) (moved int, sum uint64) {
	rest, at, place := r.Peek(), 0, from
	for ; at+1 < len(rest); at += 2 {
		count, step := rest[at], rest[at+1]
		next := place + int(step>>1)
		if count-1 >= 0x7f || step&0x81 != 0 || next >= len(counts) || counts[next] != 0 {
			break
		}
		counts[next] = Count(count)
		place, sum = next, sum+uint64(count)
	}
	r.Take(at)
	return place - from, sum
}
