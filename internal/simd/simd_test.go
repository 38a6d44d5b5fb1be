package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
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
