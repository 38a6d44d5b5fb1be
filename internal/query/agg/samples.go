package agg

import (
	"encoding/binary"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// The values at the earliest and latest times. Of values with one time, the larger wins.
var (
	First = &Function{Name: "first", State: Earliest, Finish: finishSample}
	Last  = &Function{Name: "last", State: Latest, Finish: finishSample}
)

func finishSample(s States, slot uint32) column.Value { return s.(*samples).states[slot].Value }

// Sample is a value and its time.
type Sample struct {
	Time  int64
	Value column.Value
}

type samples struct {
	slab[Sample]
	latest bool
}

func (s *samples) beats(candidate Sample, slot uint32) bool {
	switch held := &s.states[slot]; {
	case candidate.Value.IsNull():
		return false
	case held.Value.IsNull():
		return true
	case candidate.Time == held.Time:
		return column.CompareExact(candidate.Value, held.Value) > 0
	default:
		return candidate.Time > held.Time == s.latest
	}
}

func (s *samples) put(winner Sample, slot uint32) {
	s.extra += int64(len(winner.Value.Text()) - len(s.states[slot].Value.Text()))
	s.states[slot] = winner
}

func (s *samples) Update(in *Input) {
	for n := range in.Rows {
		// Rows usually come in time order. Starting from the wanted end copies text once a slot, not once a row.
		i := n
		if s.latest {
			i = in.Rows - 1 - n
		}
		if candidate := (Sample{in.Times[i], in.Values.At(i)}); s.beats(candidate, in.Slot(i)) {
			s.put(Sample{candidate.Time, candidate.Value.Clone()}, in.Slot(i))
		}
	}
}

func (s *samples) Merge(from States, moves []Move) {
	other := from.(*samples).states
	for _, m := range moves {
		if s.beats(other[m.From], m.To) {
			s.put(other[m.From], m.To)
		}
	}
}

func (s *samples) Append(dst []byte, slot int) []byte {
	return column.AppendValue(binary.AppendVarint(dst, s.states[slot].Time), s.states[slot].Value)
}

func (s *samples) Read(r *codec.Reader, slot int) {
	s.put(Sample{r.Varint(), column.ReadValue(r).Clone()}, uint32(slot))
}
