package column

import (
	"math/bits"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// maxIndexedValue bounds the strings that are indexed whole. Longer ones are
// mostly unique messages, which their words find well enough.
const maxIndexedValue = 48

// AppendIndexHashes appends what a Bloom filter holds for v: the hash of an
// integer; or the words of a string, and the string itself if it is short and
// has several. Equal values give equal hashes. Other kinds give none.
func AppendIndexHashes(dst []uint64, v Value) []uint64 {
	switch v.kind {
	case Int:
		return append(dst, HashWord(Int, v.word))
	case String:
		before := len(dst)
		dst = AppendWordHashes(dst, v.text)
		if len(dst)-before != 1 && len(v.text) <= maxIndexedValue {
			dst = append(dst, xxh3.HashString(v.text))
		}
	}
	return dst
}

// AppendWordHashes appends a hash for each word of s, in order, ignoring case.
// A word is a run of letters and digits, or one Chinese, Japanese or Korean character.
//
// Sealing runs this over every message, so ASCII is read eight bytes at a time.
func AppendWordHashes(dst []uint64, s string) []uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	before := len(dst)
	var hash uint64
	inWord := false
	for at := 0; at < len(s); {
		chunk := load8(s[at:])
		if chunk&highs != 0 {
			return appendUnicodeWordHashes(dst[:before], s)
		}
		lower := chunk | 0x20*ones
		letters := (lower + (0x80-'a')*ones) &^ (lower + (0x7f-'z')*ones)
		digits := (chunk + (0x80-'0')*ones) &^ (chunk + (0x7f-'9')*ones)
		length := bits.TrailingZeros64(^(letters|digits)&highs) / 8
		if length == 8 {
			hash, inWord, at = mix(hash^lower), true, at+8
			continue
		}
		if length > 0 {
			dst = append(dst, mix(hash^lower&(1<<(8*length&63)-1)))
		} else if inWord {
			dst = append(dst, hash)
		}
		hash, inWord, at = 0, false, at+length+1
	}
	if inWord {
		dst = append(dst, hash)
	}
	return dst
}

// load8 reads up to eight bytes, little-endian, padded with zeros.
func load8(s string) (chunk uint64) {
	if len(s) >= 8 {
		return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
	}
	for i := len(s) - 1; i >= 0; i-- {
		chunk = chunk<<8 | uint64(s[i])
	}
	return chunk
}

func appendUnicodeWordHashes(dst []uint64, s string) []uint64 {
	Words(s, func(word []byte) {
		var hash uint64
		for at := 0; at < len(word); at += 8 {
			hash = mix(hash ^ load8(View(word[at:])))
		}
		dst = append(dst, hash)
	})
	return dst
}

// Words visits each word of s in lower case. The slice is reused.
func Words(s string, visit func(word []byte)) {
	word := make([]byte, 0, 64)
	end := func() {
		if len(word) > 0 {
			visit(word)
			word = word[:0]
		}
	}
	for _, r := range s {
		switch {
		case r >= 0x1100 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
			end()
			word = utf8.AppendRune(word, r)
			end()
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			word = utf8.AppendRune(word, unicode.ToLower(unicode.ToUpper(r)))
		default:
			end()
		}
	}
	end()
}
