package agg

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Totals.
var (
	// Count counts the values that are not null, numbers or not.
	Count = &Function{Name: "count", State: Totals, Mass: valueMass, Finish: func(s States, slot uint32) column.Value {
		ints, rest := s.(*totals).at(slot)
		return column.IntValue(ints.count + rest.floats + rest.others)
	}}
	// Sum is an exact integer if every number was one and the sum fits 64 bits.
	Sum = &Function{Name: "sum", State: Totals, Mass: sumMass, Finish: func(s States, slot uint32) column.Value { return sum(s.(*totals).at(slot)) }}
	Avg = &Function{Name: "avg", State: Totals, Mass: sumMass, Finish: func(s States, slot uint32) column.Value {
		ints, rest := s.(*totals).at(slot)
		if ints.count+rest.floats == 0 {
			return column.Value{}
		}
		return column.FloatValue(sum(ints, rest).Float() / float64(ints.count+rest.floats))
	}}
	// FloatSum is Sum, always as a float.
	FloatSum = &Function{Name: "float_sum", State: Totals, Mass: sumMass, Finish: func(s States, slot uint32) column.Value {
		v := sum(s.(*totals).at(slot))
		if v.IsNull() {
			return v
		}
		return column.FloatValue(v.Float())
	}}
)

// totals sums integers in 128 bits, and floats with their rounding error carried
// along, so that a different order almost never changes even the last digit.
//
// Many fields hold only small integers, so all else is in a second column that
// exists only once it is needed. That lets a summary keep a finer tier.
type totals struct {
	ints slab[intTotal]
	rest slab[restTotal]
	kept []byte // the latest block of finished text
}

// IntegerTotal returns how many Ints a state of Totals holds. They add up to high<<64 + low.
func IntegerTotal(s States, slot uint32) (count, high, low int64) {
	ints, rest := s.(*totals).at(slot)
	return ints.count, rest.high, ints.low
}

// KeepText copies a result finished from Totals. Results share blocks, so that few allocate.
func KeepText(s States, text []byte) column.Value {
	const largestBlock = 4096
	t := s.(*totals)
	if len(text) > cap(t.kept)-len(t.kept) {
		t.kept = make([]byte, 0, max(len(text), min(4*cap(t.kept), largestBlock)))
	}
	t.kept = append(t.kept, text...)
	return column.StringValue(column.View(t.kept[len(t.kept)-len(text):]))
}

type intTotal struct{ count, low int64 }

type restTotal struct {
	high           int64 // the integers add up to high<<64 + low
	floats, others int64
	float          compensated
}

type compensated struct{ sum, lost float64 }

func (c compensated) plus(x float64) compensated {
	sum := c.sum + x
	added := sum - c.sum
	return compensated{sum, c.lost + ((c.sum - (sum - added)) + (x - added))}
}

func sum(ints intTotal, rest restTotal) column.Value {
	switch {
	case ints.count+rest.floats == 0:
		return column.Value{}
	case rest.floats == 0 && rest.high == 0:
		return column.IntValue(ints.low)
	case rest.floats == 0 && rest.high == 1 && ints.low < 0:
		return column.UintValue(uint64(ints.low))
	case math.IsInf(rest.float.sum, 0) || math.IsNaN(rest.float.sum):
		return column.FloatValue(rest.float.sum)
	}
	// Each piece converts exactly.
	c := rest.float.plus(float64(rest.high) * 0x1p64).plus(float64(ints.low>>32) * 0x1p32).plus(float64(uint32(ints.low)))
	return column.FloatValue(c.sum + c.lost)
}

func (s *totals) Grow(n int)   { s.ints.Grow(n) }
func (s *totals) Bytes() int64 { return s.ints.Bytes() + s.rest.Bytes() }

func (s *totals) at(slot uint32) (intTotal, restTotal) {
	if int(slot) < len(s.rest.states) {
		return s.ints.states[slot], s.rest.states[slot]
	}
	return s.ints.states[slot], restTotal{}
}

func (s *totals) restOf(slot uint32) *restTotal {
	if int(slot) >= len(s.rest.states) {
		s.rest.Grow(len(s.ints.states))
	}
	return &s.rest.states[slot]
}

func overflows(a, b int64) bool { return ((a+b)^a)&((a+b)^b) < 0 }

func (s *totals) addInts(slot uint32, count, n int64) {
	t := &s.ints.states[slot]
	if overflows(t.low, n) {
		s.restOf(slot).high += n>>63 | 1
	}
	t.count, t.low = t.count+count, t.low+n
}

// addSmallInts adds values until one would overflow, and returns how far it got.
// It is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func addSmallInts(states []intTotal, slots []uint32, values []int64) int {
	values = values[:len(slots)]
	for i, slot := range slots {
		t := &states[slot]
		if overflows(t.low, values[i]) {
			return i
		}
		t.count, t.low = t.count+1, t.low+values[i]
	}
	return len(slots)
}

func (s *totals) Update(in *Input) {
	values, done := in.Values, 0
	switch {
	case values.All(column.Int) && in.Slots != nil:
		done = addSmallInts(s.ints.states, in.Slots, values.Ints())
	case values.All(column.Int):
		low := int64(0)
		for ints := values.Ints(); done < len(ints) && !overflows(low, ints[done]); done++ {
			low += ints[done]
		}
		s.addInts(in.Only, int64(done), low)
	case values.All(column.Float) && in.Slots == nil:
		rest := s.restOf(in.Only)
		sum := rest.float
		for floats := values.Floats(); done < len(floats) && floats[done] == floats[done]; done++ {
			sum = sum.plus(floats[done])
		}
		rest.float, rest.floats = sum, rest.floats+int64(done)
	}
	for i := done; i < in.Rows; i++ {
		word, slot := values.Words[i], in.Slot(i)
		switch kind, f := values.KindAt(i), math.Float64frombits(word); {
		case kind == column.Float && f == f:
			rest := s.restOf(slot)
			rest.float, rest.floats = rest.float.plus(f), rest.floats+1
		case kind == column.Int:
			s.addInts(slot, 1, int64(word))
		case kind == column.Uint:
			s.addInts(slot, 1, int64(word))
			s.restOf(slot).high++
		case kind != column.Null:
			s.restOf(slot).others++
		}
	}
}

// Apply is exact for counts and integers. A sum of floats that must be exact needs ExactTotals.
func (s *totals) Apply(in *Input, weights []int64) {
	values := in.Values
	for i, weight := range weights {
		word, slot := values.Words[i], in.Slot(i)
		switch kind, f := values.KindAt(i), math.Float64frombits(word); {
		case kind == column.Int && weight == 1:
			s.addInts(slot, 1, int64(word))
		case kind == column.Int || kind == column.Uint:
			// The product is made signed, and then its low word is read as signed too.
			unsigned, low := bits.Mul64(word, uint64(weight))
			high := int64(unsigned) - weight>>63&int64(word) + int64(low>>63)
			if kind == column.Int {
				high -= int64(word) >> 63 & weight
			}
			if s.addInts(slot, weight, int64(low)); high != 0 {
				s.restOf(slot).high += high
			}
		case kind == column.Float && f == f:
			rest := s.restOf(slot)
			if rest.float, rest.floats = rest.float.plus(f*float64(weight)), rest.floats+weight; rest.floats == 0 {
				rest.float = compensated{}
			}
		case kind != column.Null:
			s.restOf(slot).others += weight
		}
	}
}

func (s *totals) Merge(from States, moves []Move) {
	other := from.(*totals)
	for _, m := range moves {
		if t, o := &s.ints.states[m.To], other.ints.states[m.From]; overflows(t.low, o.low) {
			s.addInts(m.To, o.count, o.low)
		} else {
			t.count, t.low = t.count+o.count, t.low+o.low
		}
	}
	if len(other.rest.states) == 0 {
		return
	}
	for _, m := range moves {
		if _, o := other.at(m.From); o != (restTotal{}) {
			t := s.restOf(m.To)
			t.high, t.floats, t.others, t.float = t.high+o.high, t.floats+o.floats, t.others+o.others, t.float.plus(o.float.sum)
			t.float.lost += o.float.lost
		}
	}
}

func (s *totals) Append(dst []byte, slot int) []byte {
	ints, rest := s.at(uint32(slot))
	dst = codec.AppendBool(binary.AppendVarint(binary.AppendVarint(dst, ints.count), ints.low), rest != restTotal{})
	if rest == (restTotal{}) {
		return dst
	}
	for _, n := range [...]int64{rest.high, rest.floats, rest.others} {
		dst = binary.AppendVarint(dst, n)
	}
	return codec.AppendFloat(codec.AppendFloat(dst, rest.float.sum), rest.float.lost)
}

func (s *totals) Read(r *codec.Reader, slot int) {
	s.ints.states[slot] = intTotal{r.Varint(), r.Varint()}
	if r.Bool() {
		*s.restOf(uint32(slot)) = restTotal{r.Varint(), r.Varint(), r.Varint(), compensated{r.Float(), r.Float()}}
	}
}
