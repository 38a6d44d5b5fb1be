package segment

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

var everything = column.Selection{Times: column.Ranges{column.AllTime}}

// row is the plain form in which tests compare what went in with what came out.
type row struct {
	source string
	time   int64
	seq    uint64
	fields map[string]column.Value
	tags   map[string]bool
}

func (r row) equal(o row) bool {
	return r.source == o.source && r.time == o.time && r.seq == o.seq && maps.Equal(r.fields, o.fields)
}

// rowsOf returns the rows of batches in file order, and the source and name of every tag.
func rowsOf(t testing.TB, batches []*column.Batch) (rows []row, tags map[[2]string]bool) {
	t.Helper()
	tags = map[[2]string]bool{}
	for _, b := range batches {
		first := len(rows)
		for i, time := range b.Times {
			rows = append(rows, row{b.Source, time, b.Seq(i), map[string]column.Value{}, map[string]bool{}})
		}
		set := func(i int, name string, tag bool, v column.Value) {
			if rows[first+i].fields[name] = v; tag {
				tags[[2]string{b.Source, name}], rows[first+i].tags[name] = true, true
			}
		}
		for _, f := range b.Fields {
			for i := range b.Len() {
				if v := f.Values.At(i); !v.IsNull() {
					set(i, f.Name, f.Tag, v)
				}
			}
		}
		check(t, eachRare(b.Rare, set))
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(strings.Compare(a.source, b.source), cmp.Compare(a.time, b.time), cmp.Compare(a.seq, b.seq))
	})
	return rows, tags
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writer collects numbered batches.
type writer struct {
	*column.Builder
	batches []*column.Batch
	rows    uint64
}

func newWriter(source string) *writer {
	w := new(writer)
	w.Builder = column.NewBuilder(source, w.keep)
	return w
}

func (w *writer) keep(b *column.Batch) error {
	b.Number(w.rows + 1)
	w.batches, w.rows = append(w.batches, b), w.rows+uint64(b.Len())
	return nil
}

func (w *writer) set(name string, v column.Value) { w.Set(w.Slot(name), v) }

func (w *writer) setText(name, format string, args ...any) {
	w.set(name, column.StringValue(fmt.Sprintf(format, args...)))
}

// The builder fails only if keep does.
func (w *writer) end(time int64) { _ = w.EndRow(time) }

func (w *writer) from(source string) {
	_ = w.Flush()
	w.Reuse(source, w.keep)
}

func (w *writer) finish() []*column.Batch {
	_ = w.Flush()
	return w.batches
}

var awkwardValues = []column.Value{
	column.BoolValue(false), column.BoolValue(true),
	column.IntValue(0), column.IntValue(math.MinInt64), column.IntValue(math.MaxInt64), column.IntValue(1<<53 + 1),
	column.UintValue(1 << 63), column.UintValue(math.MaxUint64),
	column.FloatValue(0), column.FloatValue(math.Copysign(0, -1)), column.FloatValue(math.Inf(1)), column.FloatValue(math.Inf(-1)),
	column.FloatValue(math.NaN()), column.WordValue(column.Float, 0xfff8_0000_dead_beef), column.FloatValue(5e-324),
	column.StringValue(""), column.StringValue("503"), column.StringValue("数据 库 Größe"), column.StringValue("caf\xe9 \xff\x00"),
	column.StringValue(strings.Repeat("é", 40)), column.StringValue(strings.Repeat("z", 70)),
	column.JSONValue("[1,2]"), column.JSONValue("{}"), column.JSONValue("[\"\xff\"]"),
}

// valueMakers are the kinds of field in random data. Each takes the number of the row.
var valueMakers = []func(r *rand.Rand, n int) column.Value{
	func(r *rand.Rand, _ int) column.Value { return awkwardValues[r.IntN(len(awkwardValues))] },
	func(r *rand.Rand, _ int) column.Value { return column.BoolValue(r.IntN(3) == 0) },
	func(r *rand.Rand, _ int) column.Value { return column.IntValue(int64(r.IntN(9))) },
	func(r *rand.Rand, _ int) column.Value { return column.UintValue(r.Uint64()) },
	func(_ *rand.Rand, n int) column.Value { return column.IntValue(int64(n)) },
	func(_ *rand.Rand, n int) column.Value { return column.IntValue(int64(n / 700)) },
	func(r *rand.Rand, _ int) column.Value { return column.WordValue(column.Float, r.Uint64()) },
	func(r *rand.Rand, _ int) column.Value { return column.FloatValue(float64(r.IntN(300)) / 4) },
	func(*rand.Rand, int) column.Value { return column.StringValue("constant") },
	func(r *rand.Rand, _ int) column.Value { return column.StringValue(fmt.Sprint("host-", r.IntN(300))) },
	func(r *rand.Rand, _ int) column.Value { return column.StringValue(fmt.Sprintf("id %x", r.Uint64())) },
	func(_ *rand.Rand, n int) column.Value { return column.JSONValue(fmt.Sprintf("[%d]", n)) },
}

// shape describes random data.
type shape struct {
	rows, batchRows, sources int
	fields                   int // that rows often have
	strayNames               int // of which each row has two
	timeUnit                 int64
}

func randomBatches(seed uint64, s shape) []*column.Batch {
	r := rand.New(rand.NewPCG(seed, 1))
	w := newWriter("")
	presence := make([]float64, s.fields)
	for i := range presence {
		presence[i] = []float64{1, 1, 0.8, 0.2, 0.002}[r.IntN(5)]
	}
	for n := 0; n < s.rows; {
		source := r.IntN(s.sources)
		w.from(fmt.Sprint("source-", source))
		missing := r.IntN(2*s.fields + 1)
		for end := min(s.rows, n+1+r.IntN(s.batchRows)); n < end; n++ {
			for i, p := range presence {
				if i != missing && r.Float64() < p {
					w.set(fmt.Sprint("f", i), valueMakers[i%len(valueMakers)](r, n))
				}
			}
			if source%2 == 0 {
				w.SetTag(w.Slot("zone"), "tagged")
			} else {
				w.setText("zone", "plain")
			}
			if source == 1 && missing%2 == 0 && r.IntN(1+missing%4) == 0 {
				w.SetTag(w.Slot("role"), []string{"", "a", "b"}[r.IntN(3)])
			} else if source == 1 && r.IntN(1+s.strayNames) == 0 {
				w.setText("role", "a")
			}
			if s.strayNames > 0 {
				w.setText(fmt.Sprint("label", s.strayNames+r.IntN(2)), "x")
				w.SetTag(w.Slot(fmt.Sprint("label", s.strayNames+r.IntN(2))), "y")
				w.set(fmt.Sprint("stray", r.IntN(s.strayNames)), valueMakers[0](r, n))
				w.SetTag(w.Slot(fmt.Sprint("label", r.IntN(s.strayNames))), "x")
			}
			w.end((int64(n/3) - 1000 - r.Int64N(2)*r.Int64N(2000)) * s.timeUnit)
		}
	}
	batches := w.finish()
	r.Shuffle(len(batches), func(i, j int) { batches[i], batches[j] = batches[j], batches[i] })
	return batches
}

// stored is an encoded file that counts how it is read.
type stored struct {
	data             []byte
	info             Info
	reads, bytesRead atomic.Int64
}

func encode(t testing.TB, batches []*column.Batch) *stored {
	t.Helper()
	data, info, err := Encode(batches)
	check(t, err)
	return &stored{data: data, info: info}
}

func (s *stored) read(_ context.Context, offset, length int64) ([]byte, error) {
	s.reads.Add(1)
	s.bytesRead.Add(length)
	return s.data[offset : offset+length], nil
}

func (s *stored) open(cache *Cache) *Segment {
	return Open(File{Name: "the-object", Info: s.info, Read: s.read}, cache)
}

func (s *stored) blocks(t testing.TB, cache *Cache) []column.Block {
	t.Helper()
	blocks, err := s.open(cache).Blocks(t.Context(), nil, everything)
	check(t, err)
	return blocks
}

// compareBlocks reads everything as a query would. It returns errors from the
// segment, and fails the test if the segment says anything untrue.
func compareBlocks(t testing.TB, s *Segment, want []row) error {
	blocks, err := s.Blocks(t.Context(), nil, everything)
	if err != nil {
		return err
	}
	for _, b := range blocks {
		if err := compareBlock(t, b, want[:b.Len()]); err != nil {
			return err
		}
		want = want[b.Len():]
	}
	if len(want) > 0 {
		t.Errorf("%d rows are missing", len(want))
	}
	return nil
}

func compareBlock(t testing.TB, b column.Block, want []row) error {
	listed, err := b.FieldNames(t.Context())
	if err != nil {
		return err
	}
	var bounds column.Bounds
	present := map[string]bool{}
	for _, r := range want {
		bounds = bounds.Union(column.Bounds{Source: r.source, Rows: 1, MinTime: r.time, MaxTime: r.time, MinSeq: r.seq, MaxSeq: r.seq})
		for name := range r.fields {
			present[name] = true
		}
	}
	if b.Bounds() != bounds || b.Len() > column.MaxRows || !slices.IsSorted(listed) {
		t.Errorf("a block has bounds %+v and names %q, want bounds %+v", b.Bounds(), listed, bounds)
	}
	tagNames, err := b.TagNames(t.Context())
	if err != nil {
		return err
	}
	for _, r := range want {
		for name := range column.Tags(r.value(column.SeriesName).Text()) {
			if !slices.Contains(tagNames, name) {
				t.Errorf("tag %q is not listed", name)
			}
		}
	}
	for name := range present {
		if _, found := slices.BinarySearch(listed, name); !found {
			t.Errorf("field %q is not listed", name)
		}
	}
	for _, name := range append(listed, column.TimeName, column.SourceName, column.SeqName, column.SeriesName, "absent") {
		if err := compareColumn(t, b, name, want); err != nil {
			return err
		}
	}
	return nil
}

func (r row) value(name string) column.Value {
	switch name {
	case column.TimeName:
		return column.IntValue(r.time)
	case column.SourceName:
		return column.StringValue(r.source)
	case column.SeqName:
		return column.UintValue(r.seq)
	case column.SeriesName:
		var series []byte
		for _, name := range slices.Sorted(maps.Keys(r.tags)) {
			series = column.AppendTag(series, name, r.fields[name].Text())
		}
		return column.StringValue(string(series))
	}
	return r.fields[name]
}

func compareColumn(t testing.TB, b column.Block, name string, want []row) error {
	got, err := b.Column(t.Context(), name)
	if err != nil {
		return err
	}
	if got.Len() != len(want) || (name == column.TimeName || name == column.SeqName) && !got.All(column.Int) {
		t.Errorf("column %q has the wrong length or shape", name)
		return nil
	}
	stats := b.Stats(name)
	var hashes []uint64
	for i, r := range want {
		v := r.value(name)
		if got.At(i) != v {
			t.Errorf("%q of row %d is %.80v, want %.80v", name, r.seq, got.At(i), v)
			return nil
		}
		if !stats.Kinds.Has(v.Kind()) || v.Kind().IsNumber() && (v.Float() < stats.Min || v.Float() > stats.Max) {
			t.Errorf("statistics %+v of %q rule out %.80v", stats, name, v)
			return nil
		}
		hashes = column.AppendIndexHashes(hashes[:0], v)
		if found, err := b.MayContain(t.Context(), name, v.Kind(), hashes); err != nil {
			return err
		} else if !found {
			t.Errorf("the filter of %q rules out %.80v", name, v)
			return nil
		}
	}
	return nil
}
