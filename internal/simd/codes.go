package simd

import "encoding/binary"

// CodeSet is a set of codes below 256.
type CodeSet [32]byte

// Add puts a code in the set.
func (s *CodeSet) Add(code uint8) { s[code/8] |= 1 << (code % 8) }

// Pick writes first+i to dst for each codes[i] that is in the set, and returns how many those are.
// All codes are below 256, and dst is as long as they are.
func Pick(dst, codes []uint16, set *CodeSet, first uint16) (n int) {
	dst = dst[:len(codes)]
	done := 0
	if useAVX2 && len(codes) >= 32 {
		done = len(codes) &^ 31
		n = pickAVX2(&dst[0], &codes[0], done, set, &setBits, first)
	}
	// Writing every candidate spares a branch that would often be mispredicted.
	for i := done; i < len(codes); i++ {
		dst[n] = first + uint16(i)
		n += int(set[uint8(codes[i])/8] >> (codes[i] % 8) & 1)
	}
	return n
}

// setBits lists the positions of the bits of each byte.
var setBits = func() (table [256][8]uint16) {
	for b := range table {
		for bit, n := 0, 0; bit < 8; bit++ {
			if b>>bit&1 != 0 {
				table[b][n], n = uint16(bit), n+1
			}
		}
	}
	return table
}()

// unpackPlan says, for each of eight codes, which bytes hold it and how far into the first it starts.
type unpackPlan struct {
	bytes        [8][4]byte
	shifts, mask [8]uint32
}

var unpackPlans = func() (plans [17]unpackPlan) {
	for width := range plans {
		for i := range 8 {
			p, at := &plans[width], byte(i*width/8)
			// A shuffle reads index 16 as 0, whose bits are then masked off.
			p.bytes[i], p.shifts[i], p.mask[i] = [4]byte{at, at + 1, at + 2, 0x80}, uint32(i*width%8), 1<<width-1
		}
	}
	return plans
}()

// Unpack fills dst with codes of up to 16 bits each, packed from the lowest bit on, and returns the greatest.
// It reads as if zeros followed src.
func Unpack(dst []uint16, src []byte, width int) (greatest uint16) {
	done := 0
	if useAVX2 && width > 0 && len(src) >= 2*width+16 && len(dst) >= 16 {
		done = 16 * min(len(dst)/16, (len(src)-16)/(2*width))
		greatest = unpackAVX2(&dst[0], &src[0], done, width, &unpackPlans[width])
	}
	bit, mask := uint(done*width), uint64(1)<<width-1
	// A word holds three codes, wherever the first starts.
	for w := uint(width); done+3 <= len(dst) && int(bit/8)+8 <= len(src); done, bit = done+3, bit+3*w {
		x := binary.LittleEndian.Uint64(src[bit/8:]) >> (bit % 8)
		a, b, c := uint16(x&mask), uint16(x>>(w&31)&mask), uint16(x>>(2*w&63)&mask)
		dst[done], dst[done+1], dst[done+2], greatest = a, b, c, max(greatest, max(a, b, c))
	}
	for ; done < len(dst); done, bit = done+1, bit+uint(width) {
		var word [8]byte
		copy(word[:], src[min(int(bit/8), len(src)):])
		dst[done] = uint16(binary.LittleEndian.Uint64(word[:]) >> (bit % 8) & mask)
		greatest = max(greatest, dst[done])
	}
	return greatest
}
