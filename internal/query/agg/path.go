package agg

import (
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of the rises between neighbouring samples. Where a value falls, a counter
// has restarted from zero and its new value counts; the non-negative forms add nothing.
var (
	Increase              = &Function{Name: "increase", State: CounterPath, Finish: totalRise}
	Rate                  = &Function{Name: "rate", State: CounterPath, Finish: risePerSecond}
	NonNegativeDifference = &Function{Name: "non_negative_difference", State: Rises, Finish: totalRise}
	NonNegativeDerivative = &Function{Name: "non_negative_derivative", State: Rises, Finish: risePerSecond}
)

func totalRise(s States, slot uint32) column.Value {
	if p := &s.(*paths).states[slot]; p.n >= 2 {
		return finite(p.sum)
	}
	return column.Value{}
}

func risePerSecond(s States, slot uint32) column.Value {
	if p := &s.(*paths).states[slot]; p.n >= 2 {
		return finite(p.sum / p.last.secondsSince(p.first))
	}
	return column.Value{}
}

// EWMA is the exponentially weighted mean, seeded with the first sample. Alpha is in (0, 1].
func EWMA(alpha float64) *Function {
	return &Function{Name: withParameter("ewma", alpha), State: decayType(alpha), Finish: func(s States, slot uint32) column.Value {
		if p := &s.(*paths).states[slot]; p.n > 0 {
			return finite(p.sum + math.Pow(1-alpha, float64(p.n))*p.first.Value)
		}
		return column.Value{}
	}}
}

func decayType(alpha float64) *Type {
	return &Type{Name: withParameter("decay", alpha), Args: 1, Timed: true, New: func() States { return &paths{alpha: alpha} }}
}

// path stands for samples that follow one another, with a sum over them that depends on their order.
type path struct {
	first, last Point
	sum         float64
	n           int64 // or brokenPath
}

const brokenPath = -1

// paths sums the rises between neighbours or, if alpha is set, the samples by their decayed weights.
type paths struct {
	slab[path]
	restarts   bool
	alpha      float64
	everBroken bool
}

func (s *paths) rise(from, to float64) float64 {
	if to >= from {
		return to - from
	} else if s.restarts {
		return to
	}
	return 0
}

// joined returns the sum over two paths, of which early ends before late begins.
func (s *paths) joined(early, late *path) float64 {
	switch {
	case s.alpha == 0:
		return early.sum + s.rise(early.last.Value, late.first.Value) + late.sum
	case late.n == 1:
		return early.sum*(1-s.alpha) + late.sum
	}
	return early.sum*math.Pow(1-s.alpha, float64(late.n)) + late.sum
}

func (s *paths) merge(p, o *path) {
	switch {
	case o.n == 0:
	case p.n == 0 && o.n > 0:
		*p = *o
	case p.n > 0 && o.n > 0 && !p.last.after(o.first):
		p.sum, p.last, p.n = s.joined(p, o), o.last, p.n+o.n
	case p.n > 0 && o.n > 0 && !o.last.after(p.first):
		p.sum, p.first, p.n = s.joined(o, p), o.first, p.n+o.n
	default:
		*p, s.everBroken = path{n: brokenPath}, true
	}
}

func (s *paths) Prepend(slot uint32, p Point) {
	one := path{first: p, last: p, n: 1}
	if s.alpha != 0 {
		one.sum = s.alpha * p.Value
	}
	s.merge(&s.states[slot], &one)
}

func (s *paths) Update(in *Input) {
	for i, time := range in.Times {
		f, ok := in.number(i)
		if !ok {
			continue
		}
		if p := &s.states[in.Slot(i)]; p.n > 0 && time > p.last.Time && s.alpha == 0 {
			p.sum, p.last, p.n = p.sum+s.rise(p.last.Value, f), Point{time, f}, p.n+1
		} else {
			s.Prepend(in.Slot(i), Point{time, f}) // It takes a sample at either end.
		}
	}
}

func (s *paths) Merge(from States, moves []Move) {
	other := from.(*paths).states
	for _, m := range moves {
		s.merge(&s.states[m.To], &other[m.From])
	}
}

func (s *paths) Last(slot uint32) (Point, bool) { return s.states[slot].last, s.states[slot].n > 0 }
func (s *paths) EverBroken() bool               { return s.everBroken }
func (s *paths) Broken(slot uint32) bool        { return s.states[slot].n < 0 }
func (s *paths) Clear(slot uint32)              { s.states[slot] = path{} }

func (s *paths) Append(dst []byte, slot int) []byte {
	p := &s.states[slot]
	if dst = binary.AppendVarint(dst, p.n); p.n <= 0 {
		return dst
	}
	return codec.AppendFloat(appendPoint(appendPoint(dst, p.first), Point{p.last.Time - p.first.Time, p.last.Value}), p.sum)
}

func (s *paths) Read(r *codec.Reader, slot int) {
	p := path{n: r.Varint()}
	if p.n > 0 {
		p.first, p.last, p.sum = readPoint(r), readPoint(r), r.Float()
		p.last.Time += p.first.Time
	}
	s.merge(&s.states[slot], &p)
}
