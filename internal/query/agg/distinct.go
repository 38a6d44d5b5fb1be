package agg

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	// exactDistinct hashes, in a half-empty table, take as much room as the registers.
	exactDistinct = 1024
	registerBits  = 14
	registerCount = 1 << registerBits
	maxRank       = 64 - registerBits + 1
)

// CountDistinct is exact up to 1,024 values, and beyond that a HyperLogLog estimate with a standard error of 0.81%.
var CountDistinct = &Function{Name: "count_distinct", State: Distinct, Finish: func(s States, slot uint32) column.Value {
	d := &s.(*distincts).states[slot]
	if d.registers == nil {
		return column.IntValue(int64(d.n))
	}
	return column.IntValue(max(exactDistinct+1, int64(math.Round(d.registers.estimate()))))
}}

// distinct is a set of hashes or, once that is too large, registers. A library's
// sketch is not used because its small form is approximate, its switch to registers
// depends on the order of insertion, and it merges a byte at a time.
type distinct struct {
	hashes    []uint64 // open-addressed; zero is free
	n         int
	registers *registers
}

type registers [registerCount]uint8

func (r *registers) add(hash uint64) {
	rank := uint8(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1))) + 1
	at := hash >> (64 - registerBits)
	r[at] = max(r[at], rank)
}

// merge takes the larger of each pair of registers, eight at a time. Ranks stay below 128.
func (r *registers) merge(o *registers) {
	const highs = 0x8080808080808080
	for at := 0; at < registerCount; at += 8 {
		a, b := binary.LittleEndian.Uint64(r[at:at+8]), binary.LittleEndian.Uint64(o[at:at+8])
		keepA := (((a | highs) - b) & highs >> 7) * 0xff
		binary.LittleEndian.PutUint64(r[at:at+8], a&keepA|b&^keepA)
	}
}

// estimate is the improved estimator of Otmar Ertl (2017), which needs no table of biases.
// Its correction for saturated registers is left out: that takes about 2^60 values.
func (r *registers) estimate() float64 {
	// Four tallies, so that equal neighbours do not wait on one counter.
	var tallies [4][64]uint16
	for at := 0; at < registerCount; at += 4 {
		tallies[0][r[at]&63]++
		tallies[1][r[at+1]&63]++
		tallies[2][r[at+2]&63]++
		tallies[3][r[at+3]&63]++
	}
	tally := func(rank int) float64 {
		return float64(tallies[0][rank] + tallies[1][rank] + tallies[2][rank] + tallies[3][rank])
	}
	z := 0.0
	for rank := maxRank; rank >= 1; rank-- {
		z = (z + tally(rank)) / 2
	}
	power, weight := tally(0)/registerCount, 1.0
	sigma := power
	for previous := -1.0; sigma != previous; weight *= 2 {
		power *= power
		previous, sigma = sigma, sigma+power*weight
	}
	return registerCount * registerCount / (2 * math.Ln2) / (z + registerCount*sigma)
}

type distincts struct{ slab[distinct] }

func (s *distincts) add(d *distinct, hash uint64) {
	if d.registers != nil {
		d.registers.add(hash)
		return
	}
	if 2*d.n >= len(d.hashes) && d.n < exactDistinct {
		old := d.hashes
		d.hashes = make([]uint64, max(4, 2*len(old)))
		s.extra += 8 * int64(len(d.hashes)-len(old))
		for _, held := range old {
			*d.place(held) = held
		}
	}
	hash = max(hash, 1)
	switch place := d.place(hash); {
	case *place == hash:
	case d.n < exactDistinct:
		*place = hash
		d.n++
	default:
		s.useRegisters(d)
		d.registers.add(hash)
	}
}

// place returns where a hash is, or the free place where it belongs.
func (d *distinct) place(hash uint64) *uint64 {
	mask := uint64(len(d.hashes) - 1)
	at := hash & mask
	for d.hashes[at] != 0 && d.hashes[at] != hash {
		at = (at + 1) & mask
	}
	return &d.hashes[at]
}

func (d *distinct) members(yield func(uint64) bool) {
	for _, hash := range d.hashes {
		if hash != 0 && !yield(hash) {
			return
		}
	}
}

func (s *distincts) useRegisters(d *distinct) {
	if d.registers != nil {
		return
	}
	r := new(registers)
	for hash := range d.members {
		r.add(hash)
	}
	s.extra += registerCount - 8*int64(len(d.hashes))
	*d = distinct{registers: r}
}

func (s *distincts) Update(in *Input) {
	if in.Slots == nil && s.states[in.Only].registers != nil && in.Values.All(column.Int) {
		r := s.states[in.Only].registers
		for _, word := range in.Values.Words {
			r.add(column.HashWord(column.Int, word))
		}
		return
	}
	for i, word := range in.Values.Words {
		var hash uint64
		switch kind := in.Values.KindAt(i); {
		case kind == column.Null:
			continue
		case kind.IsText():
			hash = column.Hash(in.Values.At(i))
		default:
			hash = column.HashWord(kind, word)
		}
		if d := &s.states[in.Slot(i)]; d.registers != nil {
			d.registers.add(hash)
		} else {
			s.add(d, hash)
		}
	}
}

func (s *distincts) Merge(from States, moves []Move) {
	other := from.(*distincts).states
	for _, m := range moves {
		d, o := &s.states[m.To], &other[m.From]
		if o.registers != nil {
			s.useRegisters(d)
			d.registers.merge(o.registers)
		}
		for hash := range o.members {
			s.add(d, hash)
		}
	}
}

func (s *distincts) Append(dst []byte, slot int) []byte {
	d := &s.states[slot]
	if dst = codec.AppendBool(dst, d.registers != nil); d.registers != nil {
		return append(dst, d.registers[:]...)
	}
	dst = codec.AppendCount(dst, d.n)
	for hash := range d.members {
		dst = binary.LittleEndian.AppendUint64(dst, hash)
	}
	return dst
}

func (s *distincts) Read(r *codec.Reader, slot int) {
	d := &s.states[slot]
	if !r.Bool() {
		for range r.Index(exactDistinct + 1) {
			s.add(d, r.Uint64())
		}
		return
	}
	s.useRegisters(d)
	if copy(d.registers[:], r.Take(registerCount)); slices.Max(d.registers[:]) > maxRank {
		r.Fail("a register is out of range")
	}
}
