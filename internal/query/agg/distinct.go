package agg

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/simd"
)

// exactDistinct hashes, in a half-empty table, take as much room as the registers.
const exactDistinct = 1024

// CountDistinct is exact up to 1,024 values, and beyond that a HyperLogLog estimate with a standard error of 0.81%.
var CountDistinct = &Function{Name: "count_distinct", State: Distinct, Finish: func(s States, slot uint32) column.Value {
	var ranks []uint8
	switch d := &s.(*distincts).states[slot]; {
	case d.registers != nil:
		ranks = d.registers[:]
	case d.sparse != nil:
		ranks = d.sparse.ranks
	default:
		return column.IntValue(int64(d.n))
	}
	return column.IntValue(max(exactDistinct+1, int64(math.Round(estimate(ranks)))))
}}

// distinct is a set of hashes or, once that is too large, registers in one of two forms. A library's
// sketch is not used because its small form is approximate, its switch to registers
// depends on the order of insertion, and it merges a byte at a time.
type distinct struct {
	hashes []uint64 // open-addressed; zero is free
	n      int32
	sharing
	registers *registers
	sparse    *sparseRegisters
}

func (d *distinct) bytes() int64 {
	switch {
	case d.registers != nil:
		return registerCount
	case d.sparse != nil:
		return d.sparse.bytes()
	}
	return 8 * int64(len(d.hashes))
}

type distincts struct {
	slab[distinct]
	packed bool
}

// Pack implements Packer.
func (s *distincts) Pack() { s.packed = true }

func (s *distincts) replace(d *distinct, with distinct) {
	s.extra += with.bytes() - d.bytes()
	*d = with
}

// shrink gives registers their sparse form, if that is wanted and they are few enough.
func (s *distincts) shrink(d *distinct) {
	if !s.packed {
		return
	} else if sparse := pack(d.registers); sparse != nil {
		s.replace(d, distinct{sparse: sparse})
	}
}

// own lets a state be changed.
func (s *distincts) own(d *distinct) {
	if d.shared == 0 {
		return
	}
	copied := distinct{hashes: slices.Clone(d.hashes), n: d.n}
	if d.registers != nil {
		copied.registers = (*registers)(slices.Clone(d.registers[:]))
	} else if d.sparse != nil {
		copied.sparse = new(*d.sparse)
		copied.sparse.ranks = slices.Clone(d.sparse.ranks)
	}
	s.replace(d, copied)
}

func (s *distincts) add(d *distinct, hash uint64) {
	s.own(d)
	if d.sparse != nil && len(d.sparse.ranks) >= maxSparse {
		s.useRegisters(d)
	}
	if d.registers != nil {
		d.registers.add(hash)
		return
	} else if d.sparse != nil {
		before := cap(d.sparse.ranks)
		d.sparse.add(hash)
		s.extra += int64(cap(d.sparse.ranks) - before)
		return
	}
	if 2*int(d.n) >= len(d.hashes) && d.n < exactDistinct {
		growth := 4 // Where size matters less, it spares copying.
		if s.packed {
			growth = 2
		}
		s.resize(d, min(max(4, growth*len(d.hashes)), 2*exactDistinct))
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
		s.shrink(d)
	}
}

func (s *distincts) resize(d *distinct, size int) {
	old := d.hashes
	s.replace(d, distinct{hashes: make([]uint64, size), n: d.n})
	for _, held := range old {
		if held != 0 {
			*d.place(held) = held
		}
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

// useRegisters gives a state all its registers, and lets it be changed.
func (s *distincts) useRegisters(d *distinct) {
	if d.registers != nil {
		s.own(d)
		return
	}
	r := new(registers)
	d.mergeInto(r)
	s.replace(d, distinct{registers: r})
}

func (d *distinct) mergeInto(r *registers) {
	switch {
	case d.registers != nil:
		simd.Max(r[:], d.registers[:])
	case d.sparse != nil:
		d.sparse.mergeInto(r)
	}
	for hash := range d.members {
		r.add(hash)
	}
}

func (s *distincts) Update(in *Input) {
	if in.Slots == nil && s.states[in.Only].registers != nil && in.Values.All(column.Int) {
		s.own(&s.states[in.Only])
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
		if d := &s.states[in.Slot(i)]; d.registers != nil && d.shared == 0 {
			d.registers.add(hash)
		} else {
			s.add(d, hash)
		}
	}
}

func (s *distincts) Merge(from States, moves []Move) {
	other := from.(*distincts).states
	var listed [exactDistinct + 1]uint64
	for _, m := range moves {
		d, o := &s.states[m.To], &other[m.From]
		switch {
		case d.bytes() == 0:
			if s.replace(d, distinct{o.hashes, o.n, o.share(), o.registers, o.sparse}); d.registers != nil {
				s.shrink(d)
			}
		case d.registers != nil && o.hashes != nil:
			s.own(d)
			for _, hash := range o.list(&listed) {
				d.registers.add(hash)
			}
		case d.registers != nil:
			s.own(d)
			o.mergeInto(d.registers)
		case o.registers != nil || o.sparse != nil:
			s.useRegisters(d)
			o.mergeInto(d.registers)
			s.shrink(d)
		default:
			s.addAll(d, o.list(&listed))
		}
	}
}

// list packs the hashes together without a branch, which a half-empty table would mispredict.
func (d *distinct) list(into *[exactDistinct + 1]uint64) []uint64 {
	n := 0
	for _, hash := range d.hashes {
		if into[n] = hash; hash != 0 {
			n++
		}
	}
	return into[:n]
}

func (s *distincts) addAll(d *distinct, hashes []uint64) {
	s.own(d)
	const worthOnePass = 32
	if d.sparse != nil && len(hashes) >= worthOnePass && len(d.sparse.ranks)+len(hashes) <= maxSparse {
		before := cap(d.sparse.ranks)
		d.sparse.addAll(hashes)
		s.extra += int64(cap(d.sparse.ranks) - before)
		return
	}
	for _, hash := range hashes {
		s.add(d, hash)
	}
}

// The forms in which a state is encoded.
const (
	asHashes byte = iota
	asRegisters
	asSparse
)

func (s *distincts) Append(dst []byte, slot int) []byte {
	d := &s.states[slot]
	if d.registers != nil {
		return append(append(dst, asRegisters), d.registers[:]...)
	} else if d.sparse != nil {
		return d.sparse.append(append(dst, asSparse))
	}
	dst = codec.AppendCount(append(dst, asHashes), int(d.n))
	for hash := range d.members {
		dst = binary.LittleEndian.AppendUint64(dst, hash)
	}
	return dst
}

func (s *distincts) Read(r *codec.Reader, slot int) {
	d := &s.states[slot]
	switch form := r.Byte(); form {
	case asHashes:
		for range r.Index(exactDistinct + 1) {
			s.add(d, r.Uint64())
		}
	case asRegisters:
		s.useRegisters(d)
		if copy(d.registers[:], r.Take(registerCount)); slices.Max(d.registers[:]) > maxRank {
			r.Fail("a register is out of range")
		}
		s.shrink(d)
	case asSparse:
		s.replace(d, distinct{sparse: readSparse(r)})
	default:
		r.Fail("a distinct count has the unknown form %d", form)
	}
}
