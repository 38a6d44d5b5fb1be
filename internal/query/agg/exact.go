package agg

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

const (
	limbBits = 32
	limbMask = 1<<limbBits - 1
	// maxUncarried additions, each below 2^32, cannot overflow a limb.
	maxUncarried = 1 << 29
	// maxLimbs is more than the span of any sum of products of two floats.
	maxLimbs = 160
)

// ExactSum adds integers, floats and their products with no rounding at all, so that the order does
// not matter and what was added can be taken out. It holds only the limbs in use. math/big would
// allocate and carry on each addition.
type ExactSum struct {
	limbs     []int64 // limb i counts units of 2^(32×(first+i))
	first     int32
	uncarried int32
}

// term is ±magnitude × 2^exponent.
type term struct {
	magnitude uint64
	exponent  int
	sign      int64
}

// termOf is for an Int, or a finite Float.
func termOf(kind column.Kind, word uint64) term {
	sign := int64(word)>>63 | 1
	if kind == column.Int {
		return term{uint64(sign * int64(word)), 0, sign}
	}
	fraction, biased := word&(1<<52-1), int(word>>52&0x7ff)
	if biased > 0 {
		fraction |= 1 << 52
	}
	zeros := bits.TrailingZeros64(fraction)
	return term{fraction >> zeros, max(biased, 1) - 1075 + zeros, sign}
}

// add adds t × weight.
func (s *ExactSum) add(t term, weight int64) {
	if weight == 1 || weight == -1 {
		s.addWord(t.magnitude, t.exponent, t.sign*weight)
		return
	}
	w := termOf(column.Int, uint64(weight))
	high, low := bits.Mul64(t.magnitude, w.magnitude)
	s.addWord(low, t.exponent, t.sign*w.sign)
	s.addWord(high, t.exponent+64, t.sign*w.sign)
}

// addProduct adds a × b × weight.
func (s *ExactSum) addProduct(a, b term, weight int64) {
	high, low := bits.Mul64(a.magnitude, b.magnitude)
	s.add(term{low, a.exponent + b.exponent, a.sign * b.sign}, weight)
	s.add(term{high, a.exponent + b.exponent + 64, a.sign * b.sign}, weight)
}

func (s *ExactSum) addWord(word uint64, exponent int, sign int64) {
	if word == 0 {
		return
	}
	shift := uint(exponent & (limbBits - 1))
	limbs := s.reach(exponent>>5, 3)
	limbs[0] += sign * int64(word<<shift&limbMask)
	limbs[1] += sign * int64(word>>(limbBits-shift)&limbMask)
	limbs[2] += sign * int64(word>>limbBits>>(limbBits-shift))
	if s.uncarried++; s.uncarried >= maxUncarried {
		s.carry()
	}
}

// reach returns n limbs from a place, making them if need be.
func (s *ExactSum) reach(place, n int) []int64 {
	if len(s.limbs) == 0 {
		s.first = int32(place)
	}
	at := place - int(s.first)
	if at < 0 {
		s.limbs, s.first, at = slices.Insert(s.limbs, 0, make([]int64, -at)...), int32(place), 0
	}
	if missing := at + n - len(s.limbs); missing > 0 {
		s.limbs = append(s.limbs, make([]int64, missing)...)
	}
	return s.limbs[at : at+n]
}

// appendCarried appends the limbs, each made a signed 32-bit number, without zeros at either end.
// So equal sums have equal limbs. It also returns the place of the first.
func (s *ExactSum) appendCarried(dst []int64) (_ []int64, first int32) {
	first = s.first
	for i, carry := 0, int64(0); i < len(s.limbs) || carry != 0; i++ {
		if i < len(s.limbs) {
			carry += s.limbs[i]
		}
		limb := int64(int32(carry))
		if carry = (carry - limb) >> limbBits; limb == 0 && len(dst) == 0 {
			first++
		} else {
			dst = append(dst, limb)
		}
	}
	for len(dst) > 0 && dst[len(dst)-1] == 0 {
		dst = dst[:len(dst)-1]
	}
	return dst, first
}

func (s *ExactSum) carry() {
	s.limbs, s.first = s.appendCarried(s.limbs[:0])
	s.uncarried = 0
}

func (s *ExactSum) merge(o *ExactSum) {
	if len(o.limbs) == 0 {
		return
	}
	limbs := s.reach(int(o.first), len(o.limbs))
	for i, limb := range o.limbs {
		limbs[i] += limb
	}
	if s.uncarried += o.uncarried + 1; s.uncarried >= maxUncarried {
		s.carry()
	}
}

func (s *ExactSum) append(dst []byte) []byte {
	var buffer [16]int64
	limbs, first := s.appendCarried(buffer[:0])
	if dst = codec.AppendCount(dst, len(limbs)); len(limbs) > 0 {
		dst = binary.AppendVarint(dst, int64(first))
	}
	for _, limb := range limbs {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(limb))
	}
	return dst
}

func (s *ExactSum) read(r *codec.Reader) {
	n := r.Index(maxLimbs)
	if n == 0 {
		return
	}
	first, data := r.Varint(), r.Take(4*n)
	if r.Err() != nil || first < -maxLimbs || first > maxLimbs {
		r.Fail("an exact sum is out of range")
		return
	}
	s.limbs, s.first = make([]int64, n, n+2), int32(first)
	for i := range s.limbs {
		s.limbs[i] = int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	}
}

func (s *ExactSum) bytes() int64 { return 8 * int64(cap(s.limbs)) }

// Float rounds the sum to the nearest float, which may be infinite.
func (s *ExactSum) Float() float64 {
	s.carry()
	if len(s.limbs) > 3 || s.first < -30 {
		f, _ := s.Rat().Float64()
		return f
	}
	var high, low uint64
	for _, limb := range slices.Backward(s.limbs) {
		var carry uint64
		high = high<<limbBits | low>>limbBits
		low, carry = bits.Add64(low<<limbBits, uint64(limb), 0)
		high += uint64(limb>>63) + carry
	}
	sign := 1.0
	if int64(high) < 0 {
		sign, high, low = -1, ^high, -low
		if low == 0 {
			high++
		}
	}
	// The bits that do not fit a word can only break a tie, and one bit does that as well.
	extra := bits.Len64(high)
	word := high<<(64-extra) | low>>extra | min(low<<(64-extra), 1)
	return sign * math.Ldexp(float64(word), extra+limbBits*int(s.first))
}

// Rat returns the sum.
func (s *ExactSum) Rat() *big.Rat {
	var sum, next big.Int
	for _, limb := range slices.Backward(s.limbs) {
		sum.Add(sum.Lsh(&sum, limbBits), next.SetInt64(limb))
	}
	if s.first >= 0 {
		return new(big.Rat).SetInt(sum.Lsh(&sum, uint(limbBits*s.first)))
	}
	return new(big.Rat).SetFrac(&sum, next.Lsh(big.NewInt(1), uint(-limbBits*s.first)))
}
