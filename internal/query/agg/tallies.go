package agg

import (
	"slices"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Mode is the commonest value, and the smallest of those that tie.
var Mode = &Function{Name: "mode", State: Frequencies, Finish: func(s States, slot uint32) column.Value {
	var best mark
	for _, m := range s.(*tallies).states[slot].marks {
		if m.total() > best.total() || m.total() == best.total() && column.CompareExact(m.value, best.value) < 0 {
			best = m
		}
	}
	return best.value
}}

var allDistinct = &Function{Name: "collect_distinct", State: Frequencies, Finish: func(s States, slot uint32) column.Value {
	marks := slices.Clone(s.(*tallies).states[slot].marks)
	slices.SortFunc(marks, func(a, b mark) int { return column.CompareExact(a.value, b.value) })
	return array(marks, func(m mark) column.Value { return m.value })
}}

// mark is a value, and how often it occurred or the sum of its weights.
type mark struct {
	value  column.Value
	weight compensated
}

func (m mark) total() float64 {
	if sum := m.weight.sum; sum-sum != 0 {
		return sum
	}
	return m.weight.sum + m.weight.lost
}

type tally struct {
	marks  []mark
	places map[column.Value]uint32 // once there are too many marks to search
}

const (
	maxSearchedMarks = 8
	markBytes        = int64(unsafe.Sizeof(mark{}))
	placeBytes       = 72
)

type tallies struct {
	slab[tally]
	weighted bool
	longest  int
}

// weightOf returns the weight of a value, adding it if it is new.
func (s *tallies) weightOf(slot uint32, v column.Value) *compensated {
	t := &s.states[slot]
	if t.places != nil {
		if at, found := t.places[v]; found {
			return &t.marks[at].weight
		}
	} else if at := slices.IndexFunc(t.marks, func(m mark) bool { return m.value == v }); at >= 0 {
		return &t.marks[at].weight
	}
	before := cap(t.marks)
	t.marks = append(t.marks, mark{value: v.Clone()})
	s.extra += markBytes*int64(cap(t.marks)-before) + int64(len(v.Text()))
	s.longest = max(s.longest, len(t.marks))
	if t.places == nil && len(t.marks) > maxSearchedMarks {
		t.places = map[column.Value]uint32{}
	}
	for at := len(t.places); t.places != nil && at < len(t.marks); at++ {
		t.places[t.marks[at].value] = uint32(at)
		s.extra += placeBytes
	}
	return &t.marks[len(t.marks)-1].weight
}

func (s *tallies) add(slot uint32, v column.Value, weight compensated) {
	w := s.weightOf(slot, v)
	*w = w.plus(weight.sum)
	w.lost += weight.lost
}

func (s *tallies) Update(in *Input) {
	for i := range in.Rows {
		weight, ok := 1.0, true
		if s.weighted {
			weight, ok = numberAt(in.Second, i)
		}
		if v := in.Values.At(i); ok && !v.IsNull() {
			s.add(in.Slot(i), v, compensated{sum: weight})
		}
	}
}

func (s *tallies) Merge(from States, moves []Move) {
	other := from.(*tallies).states
	for _, m := range moves {
		for _, o := range other[m.From].marks {
			s.add(m.To, o.value, o.weight)
		}
	}
}

func (s *tallies) Longest() int { return s.longest }

func (s *tallies) Append(dst []byte, slot int) []byte {
	dst = codec.AppendCount(dst, len(s.states[slot].marks))
	for _, m := range s.states[slot].marks {
		dst = codec.AppendFloat(codec.AppendFloat(column.AppendValue(dst, m.value), m.weight.sum), m.weight.lost)
	}
	return dst
}

func (s *tallies) Read(r *codec.Reader, slot int) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		s.add(uint32(slot), column.ReadValue(r), compensated{r.Float(), r.Float()})
	}
}
