// Package simd holds the few loops that profiles show to gain most from vector instructions.
// Each has an AVX2 form, chosen at start-up where the processor has it, and a portable one.
// They are assembly because Go's own intrinsics need an experiment flag, which a plain `go build` lacks.
//
// Invariants:
//   - Both forms give the same result for every input, which a test checks.
//   - The assembly is handed only whole vectors within checked bounds. Go code does the rest.
package simd

import "encoding/binary"

const highBits = 0x8080808080808080

// Add adds each of from to its place in to.
func Add(to, from []uint32) {
	to = to[:len(from)]
	done := 0
	if useAVX2 && len(from) >= 8 {
		done = len(from) &^ 7
		addAVX2(&to[0], &from[0], done)
	}
	for i := done; i < len(from); i++ {
		to[i] += from[i]
	}
}

// AddWidened is Add for bytes.
func AddWidened(to []uint32, from []uint8) {
	to = to[:len(from)]
	done := 0
	if useAVX2 && len(from) >= 8 {
		done = len(from) &^ 7
		addWidenedAVX2(&to[0], &from[0], done)
	}
	for i := done; i < len(from); i++ {
		to[i] += uint32(from[i])
	}
}

// AddSmall adds bytes to bytes, and returns how far it got. It may stop at any place where a sum could overflow, or up to 31 bytes before it.
func AddSmall(to, from []uint8) (done int) {
	if to = to[:len(from)]; useAVX2 && len(from) >= 32 {
		done = addSmallAVX2(&to[0], &from[0], len(from)&^31)
	}
	for ; done+8 <= len(from); done += 8 {
		a, b := binary.LittleEndian.Uint64(to[done:]), binary.LittleEndian.Uint64(from[done:])
		if (a|b)&highBits != 0 {
			return done
		}
		binary.LittleEndian.PutUint64(to[done:], a+b)
	}
	for ; done < len(from) && to[done]|from[done] < 0x80; done++ {
		to[done] += from[done]
	}
	return done
}

// Max raises each of to to its like in from. All are below 128.
func Max(to, from []uint8) {
	to = to[:len(from)]
	done := 0
	if useAVX2 && len(from) >= 32 {
		done = len(from) &^ 31
		maxAVX2(&to[0], &from[0], done)
	}
	for ; done+8 <= len(from); done += 8 {
		a, b := binary.LittleEndian.Uint64(to[done:]), binary.LittleEndian.Uint64(from[done:])
		keepA := (((a | highBits) - b) & highBits >> 7) * 0xff
		binary.LittleEndian.PutUint64(to[done:], a&keepA|b&^keepA)
	}
	for ; done < len(from); done++ {
		to[done] = max(to[done], from[done])
	}
}

// SumPowers returns how many bytes are zero, and the sum of 2^(15-b) over those from 1 to 15. All are below 128.
func SumPowers(ranks []uint8) (zeros, sum uint64) {
	done := 0
	if useAVX2 && len(ranks) >= 32 {
		done = len(ranks) &^ 31
		var sums [3][4]uint64
		sumPowersAVX2(&ranks[0], done, &sums)
		for lane := range 4 {
			zeros, sum = zeros+sums[0][lane], sum+sums[1][lane]<<8+sums[2][lane]
		}
	}
	const zeroUnit = 1 << 40
	var both uint64
	for _, rank := range ranks[done:] {
		both += powers[rank]
	}
	return zeros + both/zeroUnit, sum + both%zeroUnit
}

var powers = [256]uint64{1 << 40, 1 << 14, 1 << 13, 1 << 12, 1 << 11, 1 << 10, 1 << 9, 1 << 8, 128, 64, 32, 16, 8, 4, 2, 1}
