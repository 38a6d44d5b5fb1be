package agg

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/simd"
)

const (
	registerBits  = 14
	registerCount = 1 << registerBits
	maxRank       = 64 - registerBits + 1
	// maxSparse registers take half the room of all.
	maxSparse = 6000
)

// registers are those of a HyperLogLog.
type registers [registerCount]uint8

// registerOf returns the register of a hash, and the rank that it raises that to.
func registerOf(hash uint64) (at uint, rank uint8) {
	return uint(hash >> (64 - registerBits)), uint8(bits.LeadingZeros64(hash<<registerBits|1<<(registerBits-1))) + 1
}

func (r *registers) add(hash uint64) {
	at, rank := registerOf(hash)
	r[at] = max(r[at], rank)
}

// estimate is the improved estimator of Otmar Ertl (2017), which needs no table of biases.
// Its correction for saturated registers is left out: that takes about 2^60 values.
// Registers that are not among ranks are zero.
func estimate(ranks []uint8) float64 {
	const summedRanks = 15
	zeros, sum := simd.SumPowers(ranks)
	z := float64(sum)/(1<<summedRanks) + math.Ldexp(float64(sumHighRanks(ranks)), -maxRank)
	power, weight := float64(int(zeros)+registerCount-len(ranks))/registerCount, 1.0
	sigma := power
	for previous := -1.0; sigma != previous; weight *= 2 {
		power *= power
		previous, sigma = sigma, sigma+power*weight
	}
	return registerCount * registerCount / (2 * math.Ln2) / (z + registerCount*sigma)
}

// sumHighRanks adds up 2^(maxRank-rank) over the ranks from 16 on, which are few.
func sumHighRanks(ranks []uint8) (sum uint64) {
	le := binary.LittleEndian
	for ; len(ranks) > 0; ranks = ranks[min(32, len(ranks)):] {
		if len(ranks) >= 32 && (le.Uint64(ranks)|le.Uint64(ranks[8:])|le.Uint64(ranks[16:])|le.Uint64(ranks[24:]))&0xf0f0f0f0f0f0f0f0 == 0 {
			continue
		}
		for _, rank := range ranks[:min(32, len(ranks))] {
			if rank >= 16 {
				sum += 1 << (maxRank - rank)
			}
		}
	}
	return sum
}

// sparseRegisters keeps only those that are not zero.
type sparseRegisters struct {
	used  [registerCount / 64]uint64
	ranks []uint8
	// before counts the ranks that come before each eight words of used.
	before [registerCount / 512]uint16
}

func (s *sparseRegisters) bytes() int64 { return int64(unsafe.Sizeof(*s)) + int64(cap(s.ranks)) }

// pack returns the sparse form of registers, or nil if too many are used.
func pack(r *registers) *sparseRegisters {
	var ranks [maxSparse + 64]uint8
	s, n := new(sparseRegisters), 0
	for word := range s.used {
		if word%8 == 0 {
			s.before[word/8] = uint16(n)
		}
		for bit, rank := range r[64*word : 64*word+64] {
			used := uint64(min(rank, 1))
			ranks[n], s.used[word], n = rank, s.used[word]|used<<bit, n+int(used)
		}
		if n > maxSparse {
			return nil
		}
	}
	s.ranks = slices.Clone(ranks[:n])
	return s
}

func (s *sparseRegisters) add(hash uint64) {
	at, rank := registerOf(hash)
	word, bit := at/64, uint64(1)<<(at%64)
	place := int(s.before[word/8]) + bits.OnesCount64(s.used[word]&(bit-1))
	for _, earlier := range s.used[word&^7 : word] {
		place += bits.OnesCount64(earlier)
	}
	if s.used[word]&bit != 0 {
		s.ranks[place] = max(s.ranks[place], rank)
		return
	}
	s.used[word], s.ranks = s.used[word]|bit, slices.Insert(s.ranks, place, rank)
	for i := word/8 + 1; i < uint(len(s.before)); i++ {
		s.before[i]++
	}
}

// addAll first raises the registers that are there, and then makes room for the others in one pass.
func (s *sparseRegisters) addAll(hashes []uint64) {
	var before [registerCount / 64]uint16
	n := 0
	for word, used := range s.used {
		before[word], n = uint16(n), n+bits.OnesCount64(used)
	}
	placeOf := func(at uint) int { return int(before[at/64]) + bits.OnesCount64(s.used[at/64]&(1<<(at%64)-1)) }
	var added [registerCount / 64]uint64
	var ranks registers
	for _, hash := range hashes {
		if at, rank := registerOf(hash); s.used[at/64]&(1<<(at%64)) != 0 {
			s.ranks[placeOf(at)] = max(s.ranks[placeOf(at)], rank)
		} else {
			added[at/64], ranks[at] = added[at/64]|1<<(at%64), max(ranks[at], rank)
		}
	}
	shift := 0
	for _, set := range added {
		shift += bits.OnesCount64(set)
	}
	s.ranks = slices.Grow(s.ranks, shift)[:n+shift]
	for word := len(added) - 1; word >= 0; word-- {
		for set := added[word]; set != 0; shift-- {
			bit := bits.Len64(set) - 1
			at := uint(64*word + bit)
			place := placeOf(at)
			copy(s.ranks[place+shift:], s.ranks[place:n])
			s.ranks[place+shift-1], n, set = ranks[at], place, set&^(1<<bit)
		}
		s.used[word] |= added[word]
	}
	s.count()
}

// count sets before, and returns how many registers are used.
func (s *sparseRegisters) count() (n int) {
	for word, used := range s.used {
		if word%8 == 0 {
			s.before[word/8] = uint16(n)
		}
		n += bits.OnesCount64(used)
	}
	return n
}

// mergeInto raises each of r to its like here.
func (s *sparseRegisters) mergeInto(r *registers) {
	next := 0
	for word, used := range s.used {
		for ; used != 0; used, next = used&(used-1), next+1 {
			at := (64*word + bits.TrailingZeros64(used)) % registerCount
			r[at] = max(r[at], s.ranks[next])
		}
	}
}

// append writes a bit for each register, and then the ranks of those that are set.
func (s *sparseRegisters) append(dst []byte) []byte {
	for _, used := range s.used {
		dst = binary.LittleEndian.AppendUint64(dst, used)
	}
	return append(dst, s.ranks...)
}

func readSparse(r *codec.Reader) *sparseRegisters {
	s := new(sparseRegisters)
	for word := range s.used {
		s.used[word] = r.Uint64()
	}
	n := s.count()
	if s.ranks = slices.Clone(r.Take(n)); r.Err() != nil || n == 0 || slices.Max(s.ranks) > maxRank {
		r.Fail("a register is out of range")
		return new(sparseRegisters)
	}
	return s
}
