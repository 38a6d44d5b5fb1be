package agg

import (
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Rows and Totals.
var (
	CountRows = &Function{"count_rows", Rows, func(s States, slot uint32) column.Value {
		return column.IntValue(s.(*rowCounts).states[slot])
	}}
	// Count counts the values that are not null, numbers or not.
	Count = &Function{"count", Totals, func(s States, slot uint32) column.Value {
		t := &s.(*totals).states[slot]
		return column.IntValue(t.integers + t.floats + t.others)
	}}
	// Sum is an exact integer if every number was one and the sum fits 64 bits.
	Sum = &Function{"sum", Totals, func(s States, slot uint32) column.Value { return s.(*totals).states[slot].sum() }}
	Avg = &Function{"avg", Totals, func(s States, slot uint32) column.Value {
		t := &s.(*totals).states[slot]
		if t.integers+t.floats == 0 {
			return column.Value{}
		}
		return column.FloatValue(t.sum().Float() / float64(t.integers+t.floats))
	}}
)

type rowCounts struct{ slab[int64] }

func (c *rowCounts) Update(in *Input) {
	counts := c.states
	if in.Slots == nil {
		counts[in.Only] += int64(in.Rows)
	}
	for _, slot := range in.Slots {
		counts[slot]++
	}
}

func (c *rowCounts) Merge(from States, moves []Move) {
	other := from.(*rowCounts).states
	for _, m := range moves {
		c.states[m.To] += other[m.From]
	}
}

func (c *rowCounts) Append(dst []byte, slot int) []byte {
	return binary.AppendVarint(dst, c.states[slot])
}

func (c *rowCounts) Read(r *codec.Reader, slot int) { c.states[slot] = r.Varint() }

// total sums integers in 128 bits, and floats with their rounding error carried
// along, so that a different order almost never changes even the last digit.
type total struct {
	integers, floats, others int64
	low, high                int64 // the integers add up to high<<64 + low
	float                    compensated
}

type compensated struct{ sum, lost float64 }

func (c compensated) plus(x float64) compensated {
	sum := c.sum + x
	added := sum - c.sum
	return compensated{sum, c.lost + ((c.sum - (sum - added)) + (x - added))}
}

func (t *total) addInt(n int64) {
	sum := t.low + n
	if (sum^t.low)&(sum^n) < 0 {
		t.high += n>>63 | 1
	}
	t.low = sum
}

func (t *total) sum() column.Value {
	switch {
	case t.integers+t.floats == 0:
		return column.Value{}
	case t.floats == 0 && t.high == 0:
		return column.IntValue(t.low)
	case t.floats == 0 && t.high == 1 && t.low < 0:
		return column.UintValue(uint64(t.low))
	case math.IsInf(t.float.sum, 0) || math.IsNaN(t.float.sum):
		return column.FloatValue(t.float.sum)
	}
	// Each piece converts exactly.
	c := t.float.plus(float64(t.high) * 0x1p64).plus(float64(t.low>>32) * 0x1p32).plus(float64(uint32(t.low)))
	return column.FloatValue(c.sum + c.lost)
}

type totals struct{ slab[total] }

func (s *totals) Update(in *Input) {
	states, values := s.states, in.Values
	switch {
	case values.All(column.Int) && in.Slots == nil:
		t := states[in.Only]
		for _, n := range values.Ints() {
			t.addInt(n)
		}
		t.integers += int64(in.Rows)
		states[in.Only] = t
	case values.All(column.Int):
		addInts(states, in.Slots, values.Ints())
	case values.All(column.Float) && in.Slots == nil:
		t := &states[in.Only]
		sum, n := t.float, t.floats
		for _, f := range values.Floats() {
			if f == f {
				sum, n = sum.plus(f), n+1
			}
		}
		t.others += int64(in.Rows) - (n - t.floats)
		t.float, t.floats = sum, n
	default:
		for i, word := range values.Words {
			states[in.Slot(i)].add(values.KindAt(i), word)
		}
	}
}

// addInts is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func addInts(states []total, slots []uint32, ints []int64) {
	ints = ints[:len(slots)]
	for i, slot := range slots {
		t := &states[slot]
		t.addInt(ints[i])
		t.integers++
	}
}

func (t *total) add(kind column.Kind, word uint64) {
	switch f := math.Float64frombits(word); {
	case kind == column.Float && f == f:
		t.float = t.float.plus(f)
		t.floats++
	case kind == column.Int:
		t.addInt(int64(word))
		t.integers++
	case kind == column.Uint:
		t.addInt(int64(word))
		t.high++
		t.integers++
	case kind != column.Null:
		t.others++
	}
}

func (s *totals) Merge(from States, moves []Move) {
	other := from.(*totals).states
	for _, m := range moves {
		t, o := &s.states[m.To], &other[m.From]
		t.integers, t.others, t.high = t.integers+o.integers, t.others+o.others, t.high+o.high
		t.addInt(o.low)
		if o.floats > 0 {
			t.floats, t.float = t.floats+o.floats, t.float.plus(o.float.sum)
			t.float.lost += o.float.lost
		}
	}
}

func (s *totals) Append(dst []byte, slot int) []byte {
	t := &s.states[slot]
	for _, n := range [...]int64{t.integers, t.floats, t.others, t.low, t.high} {
		dst = binary.AppendVarint(dst, n)
	}
	if t.floats == 0 {
		return dst
	}
	return codec.AppendFloat(codec.AppendFloat(dst, t.float.sum), t.float.lost)
}

func (s *totals) Read(r *codec.Reader, slot int) {
	t := total{integers: r.Varint(), floats: r.Varint(), others: r.Varint(), low: r.Varint(), high: r.Varint()}
	if t.floats != 0 {
		t.float = compensated{r.Float(), r.Float()}
	}
	s.states[slot] = t
}
