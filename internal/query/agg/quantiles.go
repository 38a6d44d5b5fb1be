package agg

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// exactValues is how many values a state lists before it counts them in bins,
// which by then take about as much room.
const exactValues = 128

// Percentile estimates the value below which p percent lie, interpolating between
// the two nearest ranks. It is exact for up to 128 values and at 0 and 100;
// otherwise each rank's value is within 0.8%.
func Percentile(p float64) *Function {
	mass := numberMass
	if p == 0 || p == 100 {
		mass = nil // A sample would miss the least and the greatest.
	}
	return &Function{Name: fmt.Sprintf("percentile[%v]", p), State: Quantiles, Mass: mass, Finish: func(s States, slot uint32) column.Value {
		q := &s.(*quantiles).states[slot]
		n := uint64(len(q.values))
		if q.bins != nil {
			n = q.bins.n
		}
		if n == 0 {
			return column.Value{}
		}
		rank, fraction := math.Modf(p * float64(n-1) / 100)
		if q.bins == nil {
			sortFrom(q.values, int(rank))
		}
		value := q.atRank(uint64(rank))
		if fraction > 0 {
			if next := q.atRank(uint64(rank) + 1); next != value {
				value += next*fraction - value*fraction
			}
		}
		return column.FloatValue(value + 0) // Adding zero makes -0 and 0 one result.
	}}
}

// sortFrom puts the values from a rank on in their sorted places. For a high percentile those are few.
func sortFrom(values []float64, rank int) {
	const few = 8
	if len(values)-rank > few {
		slices.Sort(values)
		return
	}
	for ; len(values) > rank; values = values[:len(values)-1] {
		at, greatest := 0, values[0]
		for i, f := range values {
			if f > greatest {
				at, greatest = i, f
			}
		}
		values[at], values[len(values)-1] = values[len(values)-1], greatest
	}
}

// quantile lists its values, or if there are too many, has bins.
type quantile struct {
	values  []float64
	bins    *histogram
	sharing // of bins
}

func (q *quantile) atRank(rank uint64) float64 {
	if q.bins != nil {
		return q.bins.atRank(rank)
	}
	return q.values[rank]
}

type quantiles struct {
	slab[quantile]
	packed bool
}

// Pack implements Packer.
func (s *quantiles) Pack() { s.packed = true }

// list adds values to a state that has room for them in its list.
func (s *quantiles) list(q *quantile, values ...float64) {
	before, size := cap(q.values), len(q.values)+len(values)
	if s.packed && size > before {
		q.values = append(slices.Grow([]float64(nil), min(max(size, before+2+before/4), exactValues)), q.values...)
	}
	q.values = append(q.values, values...)
	s.extra += 8 * int64(cap(q.values)-before)
}

func (s *quantiles) add(q *quantile, f float64) {
	if q.bins == nil && len(q.values) < exactValues {
		s.list(q, f)
		return
	}
	// A state that is given its values one by one will mostly be given many.
	if s.useBins(q); !s.packed && len(q.bins.positive.narrow) > 0 {
		q.bins.positive.widen(&s.extra)
	}
	q.bins.add(f, &s.extra)
}

// unshare copies a state's bins. If another window is about to be merged, it makes room for that and its like at once.
func (s *quantiles) unshare(q *quantile, coming *window) {
	shared := q.bins
	s.extra -= shared.bytes()
	*q = quantile{bins: newHistogram(&s.extra)}
	if w := &shared.positive; coming != nil && coming.len() > 0 && w.len() > 0 {
		q.bins.positive.reach(min(w.first, coming.first), max(w.first+w.len(), coming.first+coming.len()), windowStep, true, &s.extra)
	}
	q.bins.merge(shared, &s.extra)
}

// useBins gives a state bins that it may change.
func (s *quantiles) useBins(q *quantile) {
	if q.shared != 0 {
		s.unshare(q, nil)
	}
	if q.bins != nil {
		return
	}
	if q.bins = newHistogram(&s.extra); len(q.values) > 0 {
		q.bins.expect(slices.Min(q.values), slices.Max(q.values), &s.extra)
	}
	for _, f := range q.values {
		q.bins.add(f, &s.extra)
	}
	s.extra -= 8 * int64(cap(q.values))
	q.values = nil
}

func (s *quantiles) Update(in *Input) {
	fast := in.Values.All(column.Float) && in.Slots != nil
	for i := 0; i < in.Rows; i++ {
		if fast {
			if i += countFloats(s.states, in.Slots[i:], in.Values.Floats()[i:]); i == in.Rows {
				return
			}
		}
		f, ok := in.number(i)
		if q := &s.states[in.Slot(i)]; ok && q.bins != nil && q.shared == 0 && q.bins.positive.wide != nil {
			q.bins.add(f, &s.extra)
		} else if ok {
			s.add(q, f)
		}
	}
}

// countFloats adds values until one needs more than a wide count raised, and returns how far it got.
// It is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func countFloats(states []quantile, slots []uint32, values []float64) int {
	values = values[:len(slots)]
	for i, slot := range slots {
		q, f := &states[slot], values[i]
		h := q.bins
		if h == nil || q.shared != 0 {
			return i
		}
		bin := (math.Float64bits(f) + 1<<(droppedBits-1)) >> droppedBits
		at := bin - uint64(h.positive.first)
		if at >= uint64(len(h.positive.wide)) || bin == 0 || !(f >= h.min && f <= h.max) || h.n >= math.MaxUint32 {
			return i
		}
		h.positive.wide[at]++
		h.n++
	}
	return len(slots)
}

func (s *quantiles) Merge(from States, moves []Move) {
	other := from.(*quantiles).states
	for _, m := range moves {
		q, o := &s.states[m.To], &other[m.From]
		if o.bins != nil && q.bins == nil && len(q.values) == 0 {
			if s.packed && o.bins.positive.fitsNarrow() {
				q.bins = o.bins.narrowed()
			} else {
				q.bins, q.sharing = o.bins, o.share()
			}
			s.extra += q.bins.bytes()
			continue
		} else if o.bins != nil {
			if q.shared != 0 && !s.packed {
				s.unshare(q, &o.bins.positive)
			}
			s.useBins(q)
			if s.packed && q.bins.positive.wide == nil && o.bins.positive.fitsNarrow() {
				q.bins.merge(o.bins.narrowed(), &s.extra)
			} else {
				q.bins.merge(o.bins, &s.extra)
			}
		} else if q.bins == nil && len(q.values)+len(o.values) <= exactValues {
			s.list(q, o.values...)
			continue
		}
		s.useBins(q)
		for _, f := range o.values {
			q.bins.add(f, &s.extra)
		}
	}
}

// The forms in which a state is encoded. Those from asDecimals on also give a number of places.
const (
	asFloats byte = iota
	asBins
	asDecimals
)

// decimalScales are for the lists that take a quarter of the room as integers. Most measurements are written with a few places.
var decimalScales = [...]float64{1, 10, 100, 1000}

func isDecimal(f, scale float64) bool {
	return math.Abs(f) < 1<<40 && math.Float64bits(float64(int64(math.RoundToEven(f*scale)))/scale) == math.Float64bits(f)
}

func (s *quantiles) Append(dst []byte, slot int) []byte {
	q := &s.states[slot]
	if q.bins != nil {
		return q.bins.append(append(dst, asBins))
	}
	for places, scale := range decimalScales {
		if !slices.ContainsFunc(q.values, func(f float64) bool { return !isDecimal(f, scale) }) {
			dst = codec.AppendCount(append(dst, asDecimals+byte(places)), len(q.values))
			for _, f := range q.values {
				dst = binary.AppendVarint(dst, int64(math.RoundToEven(f*scale)))
			}
			return dst
		}
	}
	dst = codec.AppendCount(append(dst, asFloats), len(q.values))
	for _, f := range q.values {
		dst = codec.AppendFloat(dst, f)
	}
	return dst
}

func (s *quantiles) Read(r *codec.Reader, slot int) {
	q, form := &s.states[slot], r.Byte()
	if form == asBins {
		s.useBins(q)
		q.bins.read(r, &s.extra)
		return
	} else if form >= asDecimals+byte(len(decimalScales)) {
		r.Fail("a percentile has the unknown form %d", form)
		return
	}
	var values [exactValues]float64
	n := r.Index(exactValues + 1)
	for i := range n {
		if form == asFloats {
			values[i] = r.Float()
		} else {
			values[i] = float64(r.Varint()) / decimalScales[form-asDecimals]
		}
	}
	s.list(q, values[:n]...)
}
