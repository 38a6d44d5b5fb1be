package agg

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// A summary's state grows by many small merges, and so passes through every form.
func TestAPackedStateEqualsOnePassAtEverySize(t *testing.T) {
	for seed := range uint64(6) {
		r := rand.New(rand.NewPCG(seed, 2))
		scale := math.Pow10(int(seed) - 1)
		for _, fn := range []*Function{CountDistinct, Percentile(99), Percentile(20)} {
			var all []column.Value
			packed := fn.State.New()
			packed.(Packer).Pack()
			packed.Grow(1)
			for len(all) < 12_000 {
				part := floats(1+r.IntN(20+len(all)/8), func() float64 { return math.Round(300*r.NormFloat64()*scale) / scale })
				all = append(all, part...)
				packed.Merge(stateOf(fn.State, part, nil), []Move{{}})

				decoded, reader := fn.State.New(), codec.NewReader(packed.Append(nil, 0))
				decoded.Grow(1)
				if decoded.Read(reader, 0); reader.Close() != nil {
					t.Fatal(reader.Err())
				}
				if got, want := fn.Finish(decoded, 0), fn.Finish(stateOf(fn.State, all, nil), 0); got != want {
					t.Fatalf("seed %d: %s of %d is %v, want %v", seed, fn.Name, len(all), got, want)
				}
			}
		}
	}
}
