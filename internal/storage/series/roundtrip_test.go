package series

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

func checkFile(t *testing.T, file segment.File, want map[int64]row) {
	t.Helper()
	check(t, Verify(file.Name, bytesOf(t, file), file.Info))
	blocks := blocksOf(t, file, everything)
	compareRows(t, mustRows(t, blocks), want)
	compareRows(t, mustRows(t, blocks), want) // The second use takes the path through the cache.
}

// deal encodes batches as up to n files.
func deal(t *testing.T, batches []*column.Batch, n int) (inputs []Input) {
	for part := range slices.Chunk(batches, (len(batches)+n-1)/n) {
		inputs = append(inputs, Input{File: encode(t, part)})
	}
	return inputs
}

func TestRoundTripAndMerge(t *testing.T) {
	all := maps.Clone(samples)
	for seed := range 16 {
		all[fmt.Sprint("seed ", seed)] = func() []*column.Batch {
			return randomBatches(uint64(seed), shape{2 + 9*seed*seed, 1 + seed%3, 1 + seed, 9, seed % 2 * 5, 1e10})
		}
	}
	for name, build := range all {
		t.Run(name, func(t *testing.T) {
			batches := build()
			want, file := mustRows(t, batches), encode(t, batches)
			checkFile(t, file, want)
			if n := overlaps(t, blocksOf(t, file, everything)); n > 0 {
				t.Errorf("series go back in time %d times", n)
			}
			inputs := deal(t, batches, 5)
			data, _, err := Merge(t.Context(), inputs)
			if check(t, err); !bytes.Equal(data, bytesOf(t, file)) {
				t.Error("a merge differs from encoding the same rows at once")
			}
			data, info, err := merge(t.Context(), inputs, 10_000)
			checkFile(t, inMemory(t, data, info, err), want)
		})
	}
}

func TestMergeInStepsKeepsSeriesInOrder(t *testing.T) {
	batches := randomBatches(1, shape{30_000, 1, 10, 1, 0, 1e9})
	data, info, err := merge(t.Context(), deal(t, batches, 9), 200_000)
	if n := overlaps(t, blocksOf(t, inMemory(t, data, info, err), everything)); n > 0 {
		t.Errorf("series go back in time %d times", n)
	}
}

func TestMergeLeavesOutDroppedRowsAndTheirSeries(t *testing.T) {
	batches := samples["mixed"]()
	for name, isDropped := range map[string]func(row) bool{
		"a series":   func(r row) bool { return r["host"].Text() == "h0" },
		"a source":   func(r row) bool { return r[column.SourceName].Text() == "source-0" },
		"scattered":  func(r row) bool { return r[column.SeqName].Int()%3 == 0 || r[column.TimeName].Int() < 0 },
		"everything": func(row) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			want, inputs := mustRows(t, batches), deal(t, batches, 3)
			maps.DeleteFunc(want, func(_ int64, r row) bool { return isDropped(r) })
			for i := range inputs {
				inputs[i].Drops = func(ctx context.Context, b column.Block) (drops []bool, _ error) {
					seqs, err := b.Column(ctx, column.SeqName)
					for _, seq := range seqs.Ints() {
						drops = append(drops, want[seq] == nil)
					}
					return drops, err
				}
			}
			data, info, err := Merge(t.Context(), inputs)
			if check(t, err); data != nil || len(want) > 0 {
				checkFile(t, inMemory(t, data, info, err), want) // Verify refuses a series without rows.
			}
		})
	}
}

func TestEveryBitOfEveryNumberSurvives(t *testing.T) {
	var e encoder
	var d decoder
	number := rapid.OneOf(
		rapid.Int64(), rapid.SampledFrom([]int64{0, math.MinInt64, math.MaxInt64}),
		rapid.Map(rapid.SampledFrom(awkwardFloats), func(u uint64) int64 { return int64(u) }),
		rapid.Map(rapid.Int64Range(-1e6, 1e6), func(n int64) int64 { return int64(math.Float64bits(float64(n) * 0.01)) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		var words []int64
		var runs []int
		for range rapid.IntRange(1, 6).Draw(t, "runs") {
			run := rapid.SliceOfN(number, 1, 40).Draw(t, "run")
			for range rapid.IntRange(1, 2).Draw(t, "copies") {
				words, runs = append(words, run...), append(runs, len(run))
			}
		}
		for _, class := range []int{floatClass, wordClass} {
			r, got := codec.NewReader(e.appendClass(nil, class, words, runs)), make([]int64, len(words))
			if d.readClass(r, class, got, runs); r.Close() != nil || !slices.Equal(got, words) {
				t.Fatalf("class %d gave %v (%v)", class, got, r.Err())
			}
		}
	})
}

func TestSelectionsSkipOnlyUnwantedRows(t *testing.T) {
	batches := randomBatches(9, shape{20_000, 2, 5000, 1, 0, 1e9})
	all, file := mustRows(t, batches), encode(t, batches)
	is := func(name string, listed bool, values ...column.Value) column.FieldTest {
		test := column.FieldTest{Name: name, Passes: func(v column.Value) bool { return slices.Contains(values, v) }}
		for i := 0; listed && i < len(values); i++ {
			test.Texts = append(test.Texts, values[i].Text())
		}
		return test
	}
	text := column.StringValue
	oneSeries := []column.FieldTest{is("host", true, all[1]["host"]), is("host", false, all[1]["host"]), is(column.SeriesName, true, all[1][column.SeriesName])}
	tests := append(slices.Clone(oneSeries),
		is("role", true, text("db")), is("role", true, text("web")), is("role", false, column.Value{}), is("zone", true, text("")),
		is("absent", false, column.Value{}), is("absent", true, text("x")), is("f0", false, all[1]["f0"]), is(column.SourceName, true, text("source-0")))
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 2 * len(tests) {
		sel := column.Selection{Times: everything.Times, Tests: []column.FieldTest{tests[i/2]}}
		if start := r.Int64N(5000e9); i%2 == 1 {
			sel = column.Selection{Times: column.Ranges{{Start: start, End: start + 900e9}}, AfterSeq: r.Uint64N(9000), Tests: append(sel.Tests, tests[r.IntN(len(tests))])}
		}
		found := map[int64]bool{}
		for _, b := range blocksOf(t, file, sel) {
			seqs, err := b.Column(t.Context(), column.SeqName)
			check(t, err)
			for _, seq := range seqs.Ints() {
				found[seq] = true
			}
		}
		for seq, row := range all {
			time := row[column.TimeName].Int()
			fails := slices.ContainsFunc(sel.Tests, func(test column.FieldTest) bool { return !test.Passes(row[test.Name]) })
			if !fails && !found[seq] && uint64(seq) > sel.AfterSeq && sel.Times[0].Start <= time && time < sel.Times[0].End {
				t.Fatalf("selection %d skipped %v", i, row)
			}
		}
		if i/2 < len(oneSeries) && len(found) > 2*column.MaxRows {
			t.Errorf("selection %d of one series gave %d rows", i, len(found))
		}
	}
}

func TestTagsShareStampedDictionaries(t *testing.T) {
	file := encode(t, randomBatches(1, shape{20_000, 1, 9, 1, 0, 1e9}))
	blocks := blocksOf(t, file, everything)
	for _, name := range []string{"host", column.SeriesName} {
		stamps := map[uint64]bool{}
		for _, b := range blocks {
			v, err := b.Column(t.Context(), name)
			check(t, err)
			stamps[v.Dict.Stamp] = true
		}
		if len(blocks) < 2 || len(stamps) != 1 || stamps[0] {
			t.Errorf("%d blocks gave %s the stamps %v", len(blocks), name, stamps)
		}
	}
}

func TestConcurrentReadsWithTinyCaches(t *testing.T) {
	batches := randomBatches(1, shape{2500, 4, 5, 9, 0, 1e9})
	want, file := mustRows(t, batches), encode(t, batches)
	for _, limit := range []int64{0, 100 << 10} {
		cache := segment.NewCache(limit)
		s := Open(file, cache)
		var readers sync.WaitGroup
		for range 3 {
			readers.Go(func() {
				blocks, err := s.Blocks(t.Context(), nil, everything)
				got, readErr := rowsOf(t, blocks)
				if err != nil || readErr != nil || !maps.EqualFunc(got, want, maps.Equal) || cache.Stats().Bytes > limit {
					t.Errorf("read %d rows (%v, %v) with the cache at %+v", len(got), err, readErr, cache.Stats())
				}
				s.Forget()
			})
		}
		if readers.Wait(); cache.Stats().Bytes != 0 {
			t.Errorf("after forgetting everything: %+v", cache.Stats())
		}
	}
}

func TestHostMetricsAreSmall(t *testing.T) {
	if info := encode(t, newFleet(40).scrape(60)).Info; info.Size > int64(info.Rows)*11/10 {
		t.Errorf("%d samples take %d bytes", info.Rows, info.Size)
	}
}

func TestDecodedSizeCountsOnlyTheValuesThatExist(t *testing.T) {
	const rows = 5000
	b := newBatcher()
	for n := range rows {
		b.set(fmt.Sprint("f", n%250), column.IntValue(int64(n)))
		b.end(int64(n))
	}
	if got, want := encode(t, b.take()).Info.DecodedSize, int64(rows*(rowBytes+cellBytes)); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestALookUpDecodesOnlyTheSectionsThatMatch(t *testing.T) {
	b := newBatcher()
	for n := range 5*maxSectionSeries + 10 {
		b.tag("job", "pods")
		b.tag("pod", fmt.Sprintf("p%06d", n))
		if n == 3*maxSectionSeries {
			b.set("node", column.StringValue("as a field"))
		}
		b.end(0)
	}
	file := encode(t, b.take())
	key := func(pod string) string {
		return string(column.AppendTag(column.AppendTag(nil, "job", "pods"), "pod", pod))
	}
	for _, c := range []struct {
		name, text string
		want       int
	}{
		{"pod", "p005000", 1}, {"pod", "pods", 0}, {"job", "pods", 6}, {"node", "as a field", 1},
		{column.SeriesName, key("p005000"), 1}, {column.SeriesName, key("p020485"), 1}, {column.SeriesName, key("none"), 0},
	} {
		s := Open(file, segment.NewCache(1<<30))
		test := column.FieldTest{Name: c.name, Texts: []string{c.text}, Passes: func(v column.Value) bool { return v == column.StringValue(c.text) }}
		blocks, err := s.Blocks(t.Context(), nil, column.Selection{Times: everything.Times, Tests: []column.FieldTest{test}})
		check(t, err)
		r, err := s.reader(t.Context())
		check(t, err)
		decoded := 0
		for i := range r.sections {
			if r.sections[i].loaded.Load() != nil {
				decoded++
			}
		}
		if decoded != c.want || len(blocks) != c.want {
			t.Errorf("%+v decoded %d sections and gave %d blocks", c, decoded, len(blocks))
		}
	}
}
