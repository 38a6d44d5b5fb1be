package agg

import (
	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Ends, which need two samples.
var (
	// Difference is the last sample less the first, and Derivative the same for each second between them.
	Difference = ofEnds("difference", func(e *ends) column.Value { return finite(e.last.Value - e.first.Value) })
	Derivative = ofEnds("derivative", func(e *ends) column.Value {
		return finite((e.last.Value - e.first.Value) / e.last.secondsSince(e.first))
	})
	// InstantRate is the change each second over the last two samples, unless it is negative.
	InstantRate = ofEnds("irate", func(e *ends) column.Value {
		if e.last.Value < e.previous.Value {
			return column.Value{}
		}
		return finite((e.last.Value - e.previous.Value) / e.last.secondsSince(e.previous))
	})
)

func ofEnds(name string, finish func(*ends) column.Value) *Function {
	return &Function{Name: name, State: Ends, Finish: func(s States, slot uint32) column.Value {
		if e := &s.(*allEnds).states[slot]; e.n >= 2 {
			return finish(e)
		}
		return column.Value{}
	}}
}

// ends is the first sample and the last two.
type ends struct {
	first, previous, last Point
	n                     uint8 // at most 2
}

func (e *ends) add(p Point) {
	switch {
	case e.n == 0:
		*e = ends{first: p, last: p, n: 1}
		return
	case p.after(e.last):
		e.previous, e.last = e.last, p
	case e.n == 1 || p.after(e.previous):
		e.previous = p
	}
	if e.n = 2; e.first.after(p) {
		e.first = p
	}
}

type allEnds struct{ slab[ends] }

func (s *allEnds) Update(in *Input) {
	for i, time := range in.Times {
		if f, ok := in.number(i); ok {
			s.states[in.Slot(i)].add(Point{time, f})
		}
	}
}

func (s *allEnds) Merge(from States, moves []Move) {
	other := from.(*allEnds).states
	for _, m := range moves {
		e, o := &s.states[m.To], &other[m.From]
		if o.n > 0 {
			e.add(o.last)
		}
		if o.n > 1 {
			if e.add(o.previous); e.first.after(o.first) {
				e.first = o.first
			}
		}
	}
}

func (s *allEnds) Last(slot uint32) (Point, bool) { return s.states[slot].last, s.states[slot].n > 0 }
func (s *allEnds) Prepend(slot uint32, p Point)   { s.states[slot].add(p) }

func (s *allEnds) Append(dst []byte, slot int) []byte {
	e := &s.states[slot]
	return appendPoint(appendPoint(appendPoint(append(dst, e.n), e.first), e.previous), e.last)
}

func (s *allEnds) Read(r *codec.Reader, slot int) {
	s.states[slot] = ends{n: uint8(r.Index(3)), first: readPoint(r), previous: readPoint(r), last: readPoint(r)}
}
