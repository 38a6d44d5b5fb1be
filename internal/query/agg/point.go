package agg

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/weirdb/weir/internal/codec"
)

// Point is a numeric sample.
type Point struct {
	Time  int64
	Value float64
}

// after orders samples by time, and those of one time by value, so that arrival never matters.
func (p Point) after(o Point) bool { return p.Time > o.Time || p.Time == o.Time && p.Value > o.Value }

// secondsSince does not overflow, however far apart the times are.
func (p Point) secondsSince(earlier Point) float64 { return float64(uint64(p.Time-earlier.Time)) / 1e9 }

func appendPoint(dst []byte, p Point) []byte {
	return codec.AppendFloat(binary.AppendVarint(dst, p.Time), p.Value)
}

func readPoint(r *codec.Reader) Point { return Point{r.Varint(), r.Float()} }

// Points returns all the samples of a Trace state, in order.
func Points(s States, slot uint32) []Point {
	points := s.(*traces).states[slot]
	slices.SortFunc(points, func(a, b Point) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Value, b.Value)) })
	return points
}

// traces keeps every sample, from which a broken Ordered state is built again.
type traces struct{ slab[[]Point] }

func (s *traces) add(slot uint32, points ...Point) {
	before := cap(s.states[slot])
	s.states[slot] = append(s.states[slot], points...)
	s.extra += 16 * int64(cap(s.states[slot])-before)
}

func (s *traces) Update(in *Input) {
	for i := range in.Rows {
		if f, ok := in.number(i); ok {
			s.add(in.Slot(i), Point{in.Times[i], f})
		}
	}
}

func (s *traces) Merge(from States, moves []Move) {
	for _, m := range moves {
		s.add(m.To, from.(*traces).states[m.From]...)
	}
}

func (s *traces) Append(dst []byte, slot int) []byte {
	dst = codec.AppendCount(dst, len(s.states[slot]))
	for _, p := range s.states[slot] {
		dst = appendPoint(dst, p)
	}
	return dst
}

func (s *traces) Read(r *codec.Reader, slot int) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		s.add(uint32(slot), readPoint(r))
	}
}
