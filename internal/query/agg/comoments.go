package agg

import (
	"math"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Correlation is Pearson's, over the rows in which both arguments are numbers.
var Correlation = &Function{Name: "corr", State: Comoments, Mass: pairMass, Finish: func(s States, slot uint32) column.Value {
	c := &s.(*comoments).states[slot]
	return finite(min(max(c.products/math.Sqrt(c.x.squares)/math.Sqrt(c.y.squares), -1), 1))
}}

// Functions of Trend.
var (
	// Slope is that of the least-squares line, for each second.
	Slope = &Function{Name: "slope", State: Trend, Finish: func(s States, slot uint32) column.Value {
		t := &s.(*trends).states[slot]
		return finite(t.products / t.x.squares * 1e9)
	}}
	// ZScore is how many standard deviations the last sample lies above the mean.
	ZScore = &Function{Name: "zscore", State: Trend, Finish: func(s States, slot uint32) column.Value {
		t := &s.(*trends).states[slot]
		return finite(((t.last.Value - t.y.origin) - t.y.mean) / math.Sqrt(t.y.squares/t.y.n))
	}}
)

// comoment is the moments of two variables, and the sum of the products of their deviations.
type comoment struct {
	x, y     moment
	products float64
}

func pair(x, y float64) comoment {
	return comoment{x: moment{n: 1, origin: x}, y: moment{n: 1, origin: y}}
}

func (c *comoment) merge(o comoment) {
	if c.x.n > 0 && o.x.n > 0 {
		c.products += c.x.distanceTo(o.x) * c.y.distanceTo(o.y) * c.x.n * o.x.n / (c.x.n + o.x.n)
	}
	c.products += o.products
	c.x.merge(o.x)
	c.y.merge(o.y)
}

func (c *comoment) append(dst []byte) []byte {
	return codec.AppendFloat(c.y.append(c.x.append(dst)), c.products)
}

func readComoment(r *codec.Reader) comoment { return comoment{readMoment(r), readMoment(r), r.Float()} }

type comoments struct{ slab[comoment] }

func (s *comoments) Update(in *Input) {
	for i := range in.Rows {
		x, hasX := in.number(i)
		if y, hasY := numberAt(in.Second, i); hasX && hasY {
			s.states[in.Slot(i)].merge(pair(x, y))
		}
	}
}

func (s *comoments) Merge(from States, moves []Move) {
	other := from.(*comoments).states
	for _, m := range moves {
		s.states[m.To].merge(other[m.From])
	}
}

func (s *comoments) Append(dst []byte, slot int) []byte { return s.states[slot].append(dst) }
func (s *comoments) Read(r *codec.Reader, slot int)     { s.states[slot] = readComoment(r) }

// trend is the comoment of time and value, and the last sample.
type trend struct {
	comoment
	last Point
}

func (t *trend) merge(o trend) {
	if o.x.n > 0 && (t.x.n == 0 || o.last.after(t.last)) {
		t.last = o.last
	}
	t.comoment.merge(o.comoment)
}

type trends struct{ slab[trend] }

func (s *trends) Prepend(slot uint32, p Point) {
	// A float cannot hold a time exactly, but its origin and mean together can.
	one := pair(float64(p.Time>>16<<16), p.Value)
	one.x.mean = float64(p.Time & 0xffff)
	s.states[slot].merge(trend{one, p})
}

func (s *trends) Last(slot uint32) (Point, bool) { return s.states[slot].last, s.states[slot].x.n > 0 }

func (s *trends) Update(in *Input) {
	for i, time := range in.Times {
		if f, ok := in.number(i); ok {
			s.Prepend(in.Slot(i), Point{time, f})
		}
	}
}

func (s *trends) Merge(from States, moves []Move) {
	other := from.(*trends).states
	for _, m := range moves {
		s.states[m.To].merge(other[m.From])
	}
}

func (s *trends) Append(dst []byte, slot int) []byte {
	return appendPoint(s.states[slot].append(dst), s.states[slot].last)
}

func (s *trends) Read(r *codec.Reader, slot int) {
	s.states[slot] = trend{readComoment(r), readPoint(r)}
}
