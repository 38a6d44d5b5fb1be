package series

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

var everything = column.Selection{Times: column.Ranges{column.AllTime}}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// row holds every column that a row has, by name.
type row map[string]column.Value

// rowsOf reads blocks as a query would, by sequence number. It returns errors from
// the blocks, and fails the test if they say anything untrue.
func rowsOf[B column.Block](t testing.TB, blocks []B) (map[int64]row, error) {
	all := map[int64]row{}
	for _, b := range blocks {
		names, err := b.FieldNames(t.Context())
		if err != nil {
			return nil, err
		}
		rows := make([]row, b.Len())
		for i := range rows {
			rows[i] = row{}
		}
		var buffer column.Vector
		for _, name := range append(names, column.TimeName, column.SeqName, column.SourceName, column.SeriesName, "absent") {
			v, err := column.Borrow(t.Context(), b, name, &buffer)
			if err != nil {
				return nil, err
			}
			stats := b.Stats(name)
			for i := range v.Len() {
				value := v.At(i)
				if !value.IsNull() {
					rows[i][name] = value
				}
				if !stats.Kinds.Has(value.Kind()) || value.Kind().IsNumber() && (value.Float() < stats.Min || value.Float() > stats.Max) {
					t.Fatalf("statistics %+v of %q rule out %.80v", stats, name, value)
				}
			}
		}
		checkBlock(t, b, rows)
		for _, r := range rows {
			if all[r[column.SeqName].Int()] != nil {
				t.Fatalf("row %v is there twice", r)
			}
			all[r[column.SeqName].Int()] = r
		}
	}
	return all, nil
}

func checkBlock(t testing.TB, b column.Block, rows []row) {
	tagNames, err := b.TagNames(t.Context())
	check(t, err)
	var bounds column.Bounds
	started := map[column.Value]bool{}
	for i, r := range rows {
		time, seq := r[column.TimeName].Int(), r[column.SeqName].Word()
		bounds = bounds.Union(column.Bounds{Source: r[column.SourceName].Text(), Rows: 1, MinTime: time, MaxTime: time, MinSeq: seq, MaxSeq: seq})
		bounds.BySeries = b.Bounds().BySeries
		if series := r[column.SeriesName]; i == 0 || bounds.BySeries && series != rows[i-1][column.SeriesName] {
			if started[series] {
				t.Fatalf("row %v lies apart from its series", r)
			}
			started[series] = true
		} else if inOrder(rows[i-1], r) >= 0 {
			t.Fatalf("row %v is out of order", r)
		}
		for name := range column.Tags(r[column.SeriesName].Text()) {
			if _, listed := slices.BinarySearch(tagNames, name); !listed {
				t.Fatalf("tag %q is not listed", name)
			}
		}
	}
	if b.Bounds() != bounds || b.Len() > column.MaxRows {
		t.Fatalf("a block has bounds %+v, want %+v", b.Bounds(), bounds)
	}
}

func mustRows[B column.Block](t testing.TB, blocks []B) map[int64]row {
	t.Helper()
	rows, err := rowsOf(t, blocks)
	check(t, err)
	return rows
}

func compareRows(t testing.TB, got, want map[int64]row) {
	t.Helper()
	for seq, r := range want {
		if !maps.Equal(got[seq], r) {
			t.Fatalf("row %d is %.200v, want %.200v", seq, got[seq], r)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d rows, want %d", len(got), len(want))
	}
}

// batcher collects numbered batches.
type batcher struct {
	*column.Builder
	batches []*column.Batch
	rows    uint64
}

func newBatcher() *batcher {
	b := new(batcher)
	b.Builder = column.NewBuilder("s", b.keep)
	return b
}

func (b *batcher) keep(batch *column.Batch) error {
	batch.Number(b.rows + 1)
	b.batches, b.rows = append(b.batches, batch), batch.MaxSeq
	return nil
}

func (b *batcher) set(name string, v column.Value) { b.Set(b.Slot(name), v) }
func (b *batcher) tag(name, value string)          { b.SetTag(b.Slot(name), value) }

// The builder fails only if keep does.
func (b *batcher) end(time int64) { _ = b.EndRow(time) }

func (b *batcher) from(source string) {
	_ = b.Flush()
	b.Reuse(source, b.keep)
}

func (b *batcher) take() (batches []*column.Batch) {
	_ = b.Flush()
	batches, b.batches = b.batches, nil
	return batches
}

var awkwardFloats = []uint64{
	0, 1 << 63, 1, 0x7ff0_0000_0000_0002, 0xfff8_0000_dead_beef, math.Float64bits(math.Inf(1)), math.Float64bits(math.Inf(-1)),
	math.Float64bits(math.MaxFloat64), math.Float64bits(0x1p63), math.Float64bits(-0x1p63), math.Float64bits(0x1p53 + 2), math.Float64bits(1e-18),
}

var awkwardValues = []column.Value{
	{}, column.BoolValue(false), column.BoolValue(true), column.IntValue(0), column.IntValue(math.MinInt64), column.IntValue(math.MaxInt64),
	column.UintValue(1 << 63), column.UintValue(math.MaxUint64), column.FloatValue(1.5), column.FloatValue(math.NaN()),
	column.StringValue(""), column.StringValue("{}"), column.StringValue("caf\xe9 \xff\x00"), column.JSONValue("[1,2]"), column.JSONValue("{}"),
}

// valueMakers are the kinds of field in random data. Each takes the number of the row.
var valueMakers = []func(r *rand.Rand, n int) column.Value{
	func(r *rand.Rand, n int) column.Value { return column.FloatValue(float64(n*30+r.IntN(9)) / 100) },
	func(r *rand.Rand, _ int) column.Value { return awkwardValues[r.IntN(len(awkwardValues))] },
	func(r *rand.Rand, n int) column.Value {
		if r.IntN(20) == 0 {
			return column.WordValue(column.Float, awkwardFloats[r.IntN(len(awkwardFloats))])
		}
		return column.FloatValue(0.1 * float64(n))
	},
	func(r *rand.Rand, _ int) column.Value { return column.WordValue(column.Float, r.Uint64()) },
	func(r *rand.Rand, _ int) column.Value { return column.IntValue(4096 * int64(r.IntN(9))) },
	func(r *rand.Rand, _ int) column.Value { return column.UintValue(r.Uint64()) },
	func(_ *rand.Rand, n int) column.Value { return column.IntValue(int64(n * n)) },
	func(r *rand.Rand, _ int) column.Value { return column.BoolValue(r.IntN(3) == 0) },
	func(r *rand.Rand, _ int) column.Value { return column.StringValue(fmt.Sprint("state-", r.IntN(300))) },
}

// shape describes random data.
type shape struct {
	rows, sources, hosts, fields int
	strayNames                   int // of which each row has a field and a tag
	step                         int64
}

func randomBatches(seed uint64, s shape) []*column.Batch {
	r, b := rand.New(rand.NewPCG(seed, 1)), newBatcher()
	presence := make([]float64, s.fields)
	for i := range presence {
		presence[i] = []float64{1, 1, 0.8, 0.2, 0.002}[r.IntN(5)]
	}
	for n := 0; n < s.rows; {
		b.from(fmt.Sprint("source-", r.IntN(s.sources)))
		for end := min(s.rows, n+1+r.IntN(700)); n < end; n++ {
			for i, p := range presence {
				if r.Float64() < p {
					b.set(fmt.Sprint("f", i), valueMakers[i%len(valueMakers)](r, n))
				}
			}
			host := r.IntN(s.hosts)
			b.tag("host", fmt.Sprint("h", host))
			b.tag("zone", []string{"a", "b", ""}[host%3])
			switch host % 5 {
			case 1:
				b.tag("role", "web")
			case 2:
				b.set("role", column.StringValue([]string{"web", "db"}[r.IntN(2)]))
			}
			if s.strayNames > 0 {
				b.set(fmt.Sprint("stray", r.IntN(s.strayNames)), valueMakers[1](r, n))
				b.tag(fmt.Sprint("stray", r.IntN(s.strayNames)), "x")
			}
			b.end((int64(n/3) - 1000 - int64(r.IntN(8)/7)*r.Int64N(2000)) * s.step)
		}
	}
	return b.take()
}

// samples are inputs that between them take every path of the format.
var samples = map[string]func() []*column.Batch{
	"one row":     func() []*column.Batch { return randomBatches(1, shape{1, 1, 1, 9, 0, 1}) },
	"mixed":       func() []*column.Batch { return randomBatches(2, shape{9000, 2, 12, 18, 0, 1e9}) },
	"one series":  func() []*column.Batch { return randomBatches(3, shape{9000, 1, 1, 3, 0, 0}) },
	"many series": func() []*column.Batch { return randomBatches(4, shape{9000, 1, 9000, 2, 0, 1e6}) },
	"overflow":    func() []*column.Batch { return randomBatches(5, shape{900, 2, 4, 9, 900, 1e3}) },
	"hosts":       func() []*column.Batch { return newFleet(2).scrape(40) },
	"extreme times and names": func() []*column.Batch {
		b := newBatcher()
		for n, time := range []int64{column.MaxTime - 1, column.MinTime, 0, -1, column.MaxTime - 1, column.MinTime} {
			b.from([]string{"", "caf\xe9"}[n/5])
			b.tag([]string{"", "time", "\xff"}[n%3], "x")
			b.end(time)
		}
		return b.take()
	},
	"huge text": func() []*column.Batch {
		b := newBatcher()
		for n := range 5 {
			b.set("body", column.StringValue(fmt.Sprint(strings.Repeat("abcdefgh", 200_000), n)))
			b.tag("label", fmt.Sprint(strings.Repeat("x", 1_500_000), n/2*n))
			b.end(int64(n))
		}
		return b.take()
	},
}

func inMemory(t testing.TB, data []byte, info segment.Info, err error) segment.File {
	t.Helper()
	check(t, err)
	file, err := segment.InMemory("the-object", data, info)
	check(t, err)
	return file
}

func encode(t testing.TB, batches []*column.Batch) segment.File {
	t.Helper()
	data, info, err := Encode(batches)
	return inMemory(t, data, info, err)
}

func bytesOf(t testing.TB, file segment.File) []byte {
	data, err := file.ReadRange(t.Context(), 0, file.Info.Size)
	check(t, err)
	return data
}

func blocksOf(t testing.TB, file segment.File, sel column.Selection) []column.Block {
	t.Helper()
	blocks, err := Open(file, segment.NewCache(1<<30)).Blocks(t.Context(), nil, sel)
	check(t, err)
	return blocks
}

// overlaps counts the times that a series goes back in time from one block to a later one.
func overlaps(t testing.TB, blocks []column.Block) (n int) {
	last := map[[2]string]row{}
	for _, b := range blocks {
		rows := mustRows(t, []column.Block{b})
		for _, r := range slices.SortedFunc(maps.Values(rows), inOrder) {
			key := [2]string{r[column.SourceName].Text(), r[column.SeriesName].Text()}
			if last[key] != nil && inOrder(last[key], r) > 0 {
				n++
			}
			last[key] = r
		}
	}
	return n
}

func inOrder(x, y row) int {
	return cmp.Or(column.Compare(x[column.TimeName], y[column.TimeName]), column.Compare(x[column.SeqName], y[column.SeqName]))
}
