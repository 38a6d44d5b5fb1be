package segment

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

func TestBlocksFollowTheSelection(t *testing.T) {
	file := encode(t, randomBatches(1, shape{30_000, 2000, 3, 1, 0, 1e6}))
	all := file.blocks(t, NewCache(1<<30))
	for name, sel := range map[string]column.Selection{
		"source": {Times: everything.Times, Source: func(name string) bool { return name == "source-1" }},
		"times":  {Times: column.Ranges{{Start: -900e6, End: -899e6}, {Start: 8900e6, End: 8901e6}}},
		"seq":    {Times: everything.Times, AfterSeq: 29_000},
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(b column.Block) bool { return !sel.MayHold(b.Bounds()) })
		s := file.open(NewCache(1 << 30))
		got, err := s.Blocks(t.Context(), nil, sel)
		check(t, err)
		if len(want) == 0 || len(want) == len(all) || !slices.EqualFunc(got, want, func(a, b column.Block) bool { return a.Bounds() == b.Bounds() }) {
			t.Errorf("%s: got %d of %d blocks, want %d", name, len(got), len(all), len(want))
		}
		if n := testing.AllocsPerRun(10, func() { got = must(s.Blocks(t.Context(), got[:0], sel)) }); n > 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestInfoRulesOutWithoutReading(t *testing.T) {
	file := encode(t, accessLogs(100))
	for name, sel := range map[string]column.Selection{
		"source": {Times: everything.Times, Source: func(name string) bool { return name == "other" }},
		"before": {Times: column.Ranges{{Start: 0, End: file.info.MinTime}}},
		"after":  {Times: column.Ranges{{Start: file.info.MaxTime + 1, End: column.MaxTime}}},
		"seq":    {Times: everything.Times, AfterSeq: file.info.MaxSeq},
	} {
		got, err := file.open(NewCache(0)).Blocks(t.Context(), nil, sel)
		if err != nil || len(got) > 0 || file.reads.Load() > 0 {
			t.Errorf("%s: %d blocks after %d reads, error %v", name, len(got), file.reads.Load(), err)
		}
	}
}

func TestAccessLogs(t *testing.T) {
	batches := accessLogs(maxGroupRows)
	file := encode(t, batches)

	t.Run("size", func(t *testing.T) {
		if perRow := float64(file.info.Size) / maxGroupRows; perRow > 39 {
			t.Errorf("%.1f bytes a row", perRow)
		}
	})
	t.Run("repeated values share a dictionary", func(t *testing.T) {
		blocks := file.blocks(t, NewCache(1<<30))
		for _, name := range []string{"service", "status", "duration_ms"} {
			first, last := must(blocks[0].Column(t.Context(), name)), must(blocks[len(blocks)-1].Column(t.Context(), name))
			if first.Dict == nil || first.Dict != last.Dict || first.Dict.Stamp == 0 {
				t.Errorf("%s has no shared, stamped dictionary", name)
			}
		}
	})
	t.Run("neighbouring pages are read together", func(t *testing.T) {
		blocks := file.blocks(t, NewCache(1<<30))
		file.reads.Store(0)
		for _, b := range blocks {
			must(b.Column(t.Context(), "path"))
		}
		if reads := file.reads.Load(); reads != 1 {
			t.Errorf("%d reads", reads)
		}
	})
	t.Run("a sparse read leaves the neighbours", func(t *testing.T) {
		read := func(ctx context.Context) (column.Value, int64) {
			block := file.blocks(t, NewCache(1<<30))[5]
			file.bytesRead.Store(0)
			return must(block.Column(ctx, "status")).At(7), file.bytesRead.Load()
		}
		want, withNeighbours := read(t.Context())
		if got, alone := read(column.Sparsely(t.Context())); got != want || alone > withNeighbours/16 {
			t.Errorf("got %v from %d bytes, want %v from far fewer than %d", got, alone, want, withNeighbours)
		}
	})
	t.Run("filters and statistics rule out", func(t *testing.T) {
		blocks := file.blocks(t, NewCache(1<<30))
		file.reads.Store(0)
		passed, probes := 0, 0
		for _, b := range blocks {
			for n := range 100 {
				for name, v := range map[string]column.Value{
					"trace_id": column.StringValue(fmt.Sprintf("%032x", n)), "user_id": column.IntValue(int64(-n - 1)),
					"path": column.StringValue(fmt.Sprint("x", n)), "message": column.IntValue(int64(n)),
				} {
					if probes++; must(b.MayContain(t.Context(), name, v.Kind(), column.AppendIndexHashes(nil, v))) {
						passed++
					}
				}
			}
			if got, want := b.Stats("status"), (column.Stats{Kinds: 1 << column.Int, Min: 200, Max: 503}); got != want || b.Stats("absent") != column.AbsentStats() {
				t.Errorf("status has %+v, want %+v; an absent field has %+v", got, want, b.Stats("absent"))
			}
		}
		if reads := file.reads.Load(); passed > probes/100 || reads != 3 {
			t.Errorf("%d of %d absent values passed, after %d reads", passed, probes, reads)
		}
	})
}

func TestAbsentNamesDoNotReadTheOverflowColumn(t *testing.T) {
	file := encode(t, samples["overflow"]())
	blocks := file.blocks(t, NewCache(1<<30))
	file.bytesRead.Store(0)
	for _, b := range blocks {
		for n := range 50 {
			if v := must(b.Column(t.Context(), fmt.Sprint("absent", n))); !v.IsConstant() || !v.At(0).IsNull() {
				t.Fatal("an absent field is not a null constant")
			}
		}
	}
	if got, want := file.bytesRead.Load(), file.parsedIndex(t).fields[rareField].leaves[0].filters[0].length; got != int64(want) {
		t.Errorf("read %d bytes, and the filter on names has %d", got, want)
	}
}

func TestSourcesInOnePageKeepTheirOwnFields(t *testing.T) {
	w := newWriter("")
	for _, source := range []string{"cpu", "disk"} {
		w.from(source)
		w.set(source+"_used", column.IntValue(1))
		w.end(0)
	}
	for _, b := range encode(t, w.finish()).blocks(t, NewCache(0)) {
		if got, want := must(b.FieldNames(t.Context())), []string{b.Bounds().Source + "_used"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
