package simd

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
)

// inBothForms runs a test on many lengths, with the assembly if there is any, and without.
func inBothForms(t *testing.T, test func(r *rand.Rand, n int)) {
	t.Helper()
	defer func(had bool) { useAVX2 = had }(useAVX2)
	for _, useAVX2 = range []bool{useAVX2, false} {
		r := rand.New(rand.NewPCG(1, 2))
		for n := range 200 {
			test(r, n)
			test(r, 4096-n)
		}
	}
}

func random[T uint8 | uint16 | uint32](r *rand.Rand, n int, limit uint64) []T {
	list := make([]T, n)
	for i := range list {
		list[i] = T(r.Uint64N(limit))
	}
	return list
}

func TestMerging(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, n int) {
		wide, small, limit := random[uint32](r, n+1, 1<<32), random[uint8](r, n+1, 128), 128+r.Uint64N(2)
		from, fromBytes, fromSmall, ranks := random[uint32](r, n, 1<<32), random[uint8](r, n, 256), random[uint8](r, n, limit), random[uint8](r, n, 128)
		gotWide, gotSums, gotMax := slices.Clone(wide), slices.Clone(small), slices.Clone(small)
		Add(gotWide, from)
		AddWidened(gotWide, fromBytes)
		Max(gotMax, ranks)
		done := AddSmall(gotSums, fromSmall)

		sums, greatest := slices.Clone(small), slices.Clone(small)
		for i := range n {
			wide[i], greatest[i] = wide[i]+from[i]+uint32(fromBytes[i]), max(small[i], ranks[i])
			if i < done {
				sums[i] += fromSmall[i]
			}
		}
		if large := slices.Index(fromSmall, 128); large < 0 && done != n || large >= 0 && (done > large || done < large-31) {
			t.Fatalf("AddSmall stopped at %d of %d, with a large byte at %d", done, n, large)
		}
		if !slices.Equal(gotWide, wide) || !slices.Equal(gotSums, sums) || !slices.Equal(gotMax, greatest) {
			t.Fatalf("wrong results for length %d, AVX2 %v", n, useAVX2)
		}
	})
}

func TestPick(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, n int) {
		var set CodeSet
		members, codes := random[uint8](r, r.IntN(300), 256), random[uint16](r, n, 256)
		for _, code := range members {
			set.Add(code)
		}
		var want []uint16
		for i, code := range codes {
			if slices.Contains(members, uint8(code)) {
				want = append(want, 7+uint16(i))
			}
		}
		got := make([]uint16, n+1)
		if picked := Pick(got, codes, &set, 7); !slices.Equal(got[:picked], want) || got[n] != 0 {
			t.Fatalf("wrong rows of %d, AVX2 %v", n, useAVX2)
		}
	})
}

func TestUnpack(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, n int) {
		width := r.IntN(17)
		want, packed := random[uint16](r, n, 1<<width), make([]byte, (n*width+7)/8)
		for i, code := range want {
			for bit := range width {
				packed[(i*width+bit)/8] |= byte(code>>bit&1) << ((i*width + bit) % 8)
			}
		}
		got := make([]uint16, n)
		if greatest := Unpack(got, packed, width); !slices.Equal(got, want) || greatest != slices.Max(append(want, 0)) {
			t.Fatalf("wrong codes for %d of %d bits, AVX2 %v", n, width, useAVX2)
		}
	})
}

func TestMayHold(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, n int) {
		n %= 200
		word := strings.Repeat("ab1", 30)[:1+r.IntN(80)]
		text := bytes.Repeat([]byte("x"), n)
		if MayHold(string(text), word) {
			t.Fatalf("%q in %q", word, text)
		}
		for at := range n {
			with := slices.Clone(text)
			if copy(with[at:], strings.ToUpper(word)); MayHold(string(with), word) != (at+len(word) <= n) {
				t.Fatalf("%q in %q, AVX2 %v", word, with, useAVX2)
			}
			with = slices.Clone(text)
			if with[at] = 0xc5; !MayHold(string(with), word) || IsASCII(with) || !IsASCII(text) {
				t.Fatalf("%q is not ASCII, AVX2 %v", with, useAVX2)
			}
		}
	})
}

func TestClassify(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, _ int) {
		text := random[uint8](r, 64, 256)
		alphanumeric, high := Classify((*[64]byte)(text))
		for i, c := range text {
			if is := c < 0x80 && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))); is != (alphanumeric>>i&1 == 1) || uint64(c>>7) != high>>i&1 {
				t.Fatalf("byte %#x at %d, AVX2 %v", c, i, useAVX2)
			}
		}
	})
}

func TestSumPowers(t *testing.T) {
	inBothForms(t, func(r *rand.Rand, n int) {
		ranks := random[uint8](r, n, 1+r.Uint64N(128))
		var sum uint64
		for _, rank := range ranks {
			if rank > 0 {
				sum += 1 << 15 >> rank
			}
		}
		if zeros, got := SumPowers(ranks); got != sum || int(zeros) != bytes.Count(ranks, []byte{0}) {
			t.Fatalf("%d zeros and %d for %v, AVX2 %v", zeros, got, ranks, useAVX2)
		}
	})
}
