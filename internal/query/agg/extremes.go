package agg

import (
	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Extremes. They keep the kind of the number they choose.
var (
	Min = &Function{Name: "min", State: Extremes, Finish: func(s States, slot uint32) column.Value { return s.(*extremes).states[slot].least() }}
	Max = &Function{Name: "max", State: Extremes, Finish: func(s States, slot uint32) column.Value { return s.(*extremes).states[slot].greatest() }}
)

type extreme struct {
	min, max         uint64
	minKind, maxKind column.Kind
}

func (e *extreme) least() column.Value    { return column.WordValue(e.minKind, e.min) }
func (e *extreme) greatest() column.Value { return column.WordValue(e.maxKind, e.max) }

func (e *extreme) add(v column.Value) {
	if v.IsNull() {
		return
	}
	if e.minKind == column.Null || column.CompareExact(v, e.least()) < 0 {
		e.min, e.minKind = v.Word(), v.Kind()
	}
	if column.CompareExact(v, e.greatest()) > 0 {
		e.max, e.maxKind = v.Word(), v.Kind()
	}
}

type extremes struct{ slab[extreme] }

func (s *extremes) Update(in *Input) {
	for i, word := range in.Values.Words {
		f, ok := in.number(i)
		if !ok {
			continue
		}
		// Most values lie strictly between the extremes, which rounding to floats cannot fake.
		if e := &s.states[in.Slot(i)]; f <= e.least().Float() || f >= e.greatest().Float() {
			e.add(column.WordValue(in.Values.KindAt(i), word))
		}
	}
}

func (s *extremes) Merge(from States, moves []Move) {
	other := from.(*extremes).states
	for _, m := range moves {
		s.states[m.To].add(other[m.From].least())
		s.states[m.To].add(other[m.From].greatest())
	}
}

func (s *extremes) Append(dst []byte, slot int) []byte {
	return column.AppendValue(column.AppendValue(dst, s.states[slot].least()), s.states[slot].greatest())
}

func (s *extremes) Read(r *codec.Reader, slot int) {
	for range 2 {
		v := column.ReadValue(r)
		if !v.IsNull() && !v.Kind().IsNumber() {
			r.Fail("an extreme is not a number")
			return
		}
		s.states[slot].add(v)
	}
}
