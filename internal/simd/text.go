package simd

import (
	"encoding/binary"
	"unsafe"
)

const ones = 0x0101010101010101

// MayHold reports false only if text is ASCII, and nowhere has the first, middle and last byte of word in their places, in either case.
// The word is of lower-case ASCII letters and digits, and not empty.
func MayHold(text, word string) bool {
	middle, last := len(word)/2, len(word)-1
	if useAVX2 && last <= 32 && len(text) >= last+32 {
		return mayHoldAVX2(unsafe.StringData(text), len(text), unsafe.StringData(word), middle, last)
	}
	for i := range len(text) {
		if c := text[i]; c >= 0x80 || c|0x20 == word[0] && i+last < len(text) && text[i+middle]|0x20 == word[middle] && text[i+last]|0x20 == word[last] {
			return true
		}
	}
	return false
}

// Classify returns a bit for each byte that is an ASCII letter or digit, and one for each that is not ASCII.
func Classify(text *[64]byte) (alphanumeric, high uint64) {
	if useAVX2 {
		return classifyAVX2(text)
	}
	const gather = 0x0002040810204081 // moves the top bit of each byte into the top byte
	for at := 0; at < len(text); at += 8 {
		chunk := binary.LittleEndian.Uint64(text[at:])
		low := chunk &^ highBits
		lower := low | 0x20*ones
		letters := (lower + (0x80-'a')*ones) &^ (lower + (0x7f-'z')*ones)
		digits := (low + (0x80-'0')*ones) &^ (low + (0x7f-'9')*ones)
		alphanumeric |= ((letters | digits) &^ chunk & highBits) * gather >> 56 << at
		high |= (chunk & highBits) * gather >> 56 << at
	}
	return alphanumeric, high
}

// IsASCII reports whether no byte has its top bit set.
func IsASCII(text []byte) bool {
	var seen uint64
	for ; len(text) >= 32; text = text[32:] {
		seen |= binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:]) | binary.LittleEndian.Uint64(text[16:]) | binary.LittleEndian.Uint64(text[24:])
	}
	for _, c := range text {
		seen |= uint64(c)
	}
	return seen&highBits == 0
}
