package agg

import (
	"slices"

	"github.com/weirdb/weir/internal/simd"
)

const (
	// maxWindowBins keeps one stray value, such as an infinity, from stretching a window over all that lie between.
	maxWindowBins = 64 * binsPerOctave
	// windowStep is what a window's ends are multiples of.
	windowStep = 32
)

// window holds the counts of neighbouring bins: in bytes while they are small, which most of a summary's are.
type window struct {
	first  int
	narrow []uint8
	wide   []uint32
}

func (w *window) len() int { return len(w.narrow) + len(w.wide) }

func (w *window) bytes() int64 { return int64(cap(w.narrow) + 4*cap(w.wide)) }

func (w *window) at(i int) uint32 {
	if w.wide != nil {
		return w.wide[i]
	}
	return uint32(w.narrow[i])
}

// reach stretches the window over some bins, and then up to spare more, unless it would grow too long.
func (w *window) reach(start, end, spare int, wide bool, bytes *int64) bool {
	size := w.len()
	if size == 0 {
		w.first = start &^ (windowStep - 1)
	}
	first, last := w.first, w.first+size
	if wide = wide || w.wide != nil; start >= first && end <= last && wide == (w.wide != nil) {
		return true
	}
	if start < first || size == 0 {
		first = max(0, start-spare) &^ (windowStep - 1)
	}
	if end > last {
		last = (end + spare + windowStep - 1) &^ (windowStep - 1)
	}
	if last-first > maxWindowBins && (first < w.first || last > w.first+size) {
		return false
	}
	grown := window{first: first}
	if wide {
		grown.wide = make([]uint32, last-first)
		copy(grown.wide[w.first-first:], w.wide)
		simd.AddWidened(grown.wide[w.first-first:], w.narrow)
	} else {
		grown.narrow = make([]uint8, last-first)
		copy(grown.narrow[w.first-first:], w.narrow)
	}
	*bytes += grown.bytes() - w.bytes()
	*w = grown
	return true
}

func (w *window) widen(bytes *int64) { w.reach(w.first, w.first+w.len(), 0, true, bytes) }

// fitsNarrow reports whether its counts are wide and need not be.
func (w *window) fitsNarrow() bool {
	return w.wide != nil && !slices.ContainsFunc(w.wide, func(count uint32) bool { return count > 0xff })
}

func (w *window) narrowed() window {
	narrow := make([]uint8, len(w.wide))
	for i, count := range w.wide {
		narrow[i] = uint8(count)
	}
	return window{first: w.first, narrow: narrow}
}

// add adds to a bin, and returns what it has no room for.
func (w *window) add(bin int, count uint64, bytes *int64) (left uint64) {
	if !w.reach(bin, bin+1, windowStep, false, bytes) {
		return count
	}
	at := bin - w.first
	if count += uint64(w.at(at)); w.wide == nil && count <= 0xff {
		w.narrow[at] = uint8(count)
		return 0
	}
	w.widen(bytes)
	w.wide[at] = uint32(count)
	return count - uint64(uint32(count))
}

// merge adds another window, with which no count reaches 2^32. It does nothing if they lie too far apart.
func (w *window) merge(o *window, bytes *int64) bool {
	if o.len() == 0 {
		return true
	} else if w.len() == 0 {
		*w = window{o.first, append([]uint8(nil), o.narrow...), append([]uint32(nil), o.wide...)}
		*bytes += w.bytes()
		return true
	} else if !w.reach(o.first, o.first+o.len(), 0, o.wide != nil, bytes) {
		return false
	}
	at, done := o.first-w.first, 0
	if w.wide == nil {
		if done = simd.AddSmall(w.narrow[at:], o.narrow); done == len(o.narrow) {
			return true
		}
		w.widen(bytes)
	}
	simd.Add(w.wide[at:], o.wide)
	simd.AddWidened(w.wide[at+done:], o.narrow[done:])
	return true
}

// fromTop returns the bin that has the value with this many above it, if the window does.
func fromTop[Count uint8 | uint32](counts []Count, above uint64) (at int, found bool) {
	for ; len(counts) >= 8; counts = counts[:len(counts)-8] {
		c := counts[len(counts)-8:]
		sum := uint64(c[0]) + uint64(c[1]) + uint64(c[2]) + uint64(c[3]) + uint64(c[4]) + uint64(c[5]) + uint64(c[6]) + uint64(c[7])
		if above < sum {
			break
		}
		above -= sum
	}
	for at = len(counts) - 1; at >= 0; at-- {
		if above < uint64(counts[at]) {
			return at, true
		}
		above -= uint64(counts[at])
	}
	return 0, false
}
