package agg

import (
	"encoding/binary"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// The values at the earliest and latest times. Of values with one time, the larger wins.
var (
	First = &Function{"first", Earliest, finishSample}
	Last  = &Function{"last", Latest, finishSample}
)

func finishSample(s States, slot uint32) column.Value { return s.(*samples).states[slot].value }

type sample struct {
	time  int64
	value column.Value
}

type samples struct {
	slab[sample]
	latest bool
}

func (s *samples) beats(candidate sample, slot uint32) bool {
	switch held := &s.states[slot]; {
	case candidate.value.IsNull():
		return false
	case held.value.IsNull():
		return true
	case candidate.time == held.time:
		return column.CompareExact(candidate.value, held.value) > 0
	default:
		return candidate.time > held.time == s.latest
	}
}

func (s *samples) put(winner sample, slot uint32) {
	s.extra += int64(len(winner.value.Text()) - len(s.states[slot].value.Text()))
	s.states[slot] = winner
}

func (s *samples) Update(in *Input) {
	for n := range in.Rows {
		// Rows usually come in time order. Starting from the wanted end copies text once a slot, not once a row.
		i := n
		if s.latest {
			i = in.Rows - 1 - n
		}
		if candidate := (sample{in.Times[i], in.Values.At(i)}); s.beats(candidate, in.Slot(i)) {
			s.put(sample{candidate.time, candidate.value.Clone()}, in.Slot(i))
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
	return column.AppendValue(binary.AppendVarint(dst, s.states[slot].time), s.states[slot].value)
}

func (s *samples) Read(r *codec.Reader, slot int) {
	s.put(sample{r.Varint(), column.ReadValue(r).Clone()}, uint32(slot))
}
