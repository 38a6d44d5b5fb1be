package column

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/codec"
)

// buildTagged returns batches in which a name is a tag in some rows and, if mixed,
// a field in others, and the tags of each row by its time.
func buildTagged(t *testing.T, r *rand.Rand, names int, mixed bool) (batches []*Batch, want []map[string]string) {
	next := uint64(1)
	b := NewBuilder("s", func(batch *Batch) error {
		batch.Number(next)
		batches, next = append(batches, batch), batch.MaxSeq+1
		return nil
	})
	for row := range int64(3000) {
		tags := map[string]string{}
		for _, n := range r.Perm(names)[:r.IntN(4)] {
			name, value := fmt.Sprint("n", n), []string{"", "a", "b", "\x02n1\x01a"}[r.IntN(4)]
			if mixed && r.IntN(3) == 0 {
				b.SetString(b.Slot(name), value)
			} else if b.SetTag(b.Slot(name), value); value != "" {
				tags[name] = value
			}
		}
		want = append(want, tags)
		must(t, b.EndRow(row))
		if r.IntN(600) == 0 {
			must(t, b.Flush())
		}
	}
	must(t, b.Flush())
	return batches, want
}

func TestSeriesAreExactlyTheTagsOfEachRow(t *testing.T) {
	for seed, names := range []int{3, 3, 60, 60, 900, 900} {
		batches, want := buildTagged(t, rand.New(rand.NewPCG(uint64(seed), 0)), names, seed%2 == 1)
		all := slices.Concat(batches, Merge(batches))
		for _, b := range all {
			r := codec.NewReader(AppendBatch(nil, b))
			all = append(all, ReadBatch(r))
			must(t, r.Close())
		}
		spellings := map[string]string{}
		for _, b := range all {
			series, err := b.Column(t.Context(), SeriesName)
			must(t, err)
			tagNames, err := b.TagNames(t.Context())
			must(t, err)
			for row, time := range b.Times {
				text := series.At(row).Text()
				got := maps.Collect(Tags(text))
				if earlier, seen := spellings[fmt.Sprint(got)]; !maps.Equal(got, want[time]) || seen && earlier != text {
					t.Fatalf("row %d has the series %q, want %v", time, text, want[time])
				}
				spellings[fmt.Sprint(got)] = text
				for name := range got {
					if !slices.Contains(tagNames, name) {
						t.Fatalf("tag %q is not listed", name)
					}
				}
			}
		}
	}
}

func TestSeriesKeepTheirStamp(t *testing.T) {
	batches, _ := buildTagged(t, rand.New(rand.NewPCG(1, 0)), 3, false)
	stamp := func() uint64 {
		series, err := batches[0].Column(t.Context(), SeriesName)
		must(t, err)
		return series.Dict.Stamp
	}
	first := stamp()
	runtime.GC()
	if again := stamp(); first == 0 || again != first {
		t.Fatalf("the stamp was %d and then %d", first, again)
	}
}
