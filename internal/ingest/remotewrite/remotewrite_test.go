package remotewrite

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/easyproto"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

func appendSeries(request *easyproto.MessageMarshaler, labels []string, bits ...uint64) *easyproto.MessageMarshaler {
	m := request.AppendMessage(1)
	for i := 0; i < len(labels); i += 2 {
		label := m.AppendMessage(1)
		label.AppendString(1, labels[i])
		label.AppendString(2, labels[i+1])
	}
	for i, value := range bits {
		sample := m.AppendMessage(2)
		sample.AppendFixed64(1, value)
		sample.AppendInt64(2, 1777888800000+int64(i))
	}
	return m
}

func TestVersion1KeepsEveryBitAndRefusesWhatItCannotStore(t *testing.T) {
	values := []uint64{0, 1, 1 << 63, math.Float64bits(math.NaN()), 0x7ff0000000000001, 0xfff8000000000123, math.Float64bits(math.Inf(-1))}
	var m easyproto.Marshaler
	request := m.MessageMarshaler()
	appendSeries(request, []string{"z", "1", "__name__", "up", "a", "2", "empty", ""}, append(values, staleBits)...).AppendMessage(3).AppendDouble(2, 1)
	appendSeries(request, []string{"__name__", "latency"}).AppendMessage(4)
	appendSeries(request, []string{"a", "1"}, 1, 2)
	appendSeries(request, []string{"__name__", "up", "a", "1", "b", "1", "a", "2"}, 1)
	request.AppendMessage(3).AppendString(2, "up")

	var batches []*column.Batch
	report, err := records.Write(records.Options{}, func(b *column.Batch) error {
		batches = append(batches, b)
		return nil
	}, func(out *records.Writer) { ReadV1(m.Marshal(nil), out) })
	const refusals = `1 refused (native_histogram): native histograms such as "latency" are not supported; send classic buckets; ` +
		`3 refused (invalid): the series "" has no __name__ label`
	if err != nil || len(batches) != 1 || report.Accepted != len(values) || report.Skipped != 1 || report.Refusals() != refusals {
		t.Fatalf("%d batches, %+v, %v", len(batches), report, err)
	}
	b := batches[0]
	if b.Source != "up" || len(b.Fields) != 3 || !b.Field("a").Tag || !b.Field("z").Tag || b.Field("value").Tag {
		t.Errorf("got %s with %+v", b.Source, b.Fields)
	}
	for row, bits := range values {
		if v := b.Field("value").Values.At(row); v != column.WordValue(column.Float, bits) || b.Times[row] != (1777888800000+int64(row))*1e6 {
			t.Errorf("%x became %x at %d", bits, v.Word(), b.Times[row])
		}
	}
}

type failer interface {
	Helper()
	Errorf(format string, args ...any)
}

// spell lists the rows of a request, and then its report.
func spell(t failer, body []byte, with *table) (lines []string) {
	report, err := records.Write(records.Options{}, func(b *column.Batch) error {
		if !slices.IsSorted(b.Times) || b.Len() > column.MaxRows || len(b.Fields) > column.MaxFields ||
			!slices.IsSortedFunc(b.Fields, func(x, y column.Field) int { return strings.Compare(x.Name, y.Name) }) {
			t.Errorf("the batch of %s is out of order or too large", b.Source)
		}
		for row, nanos := range b.Times {
			line := fmt.Sprint(b.Source, " ", nanos)
			for _, f := range b.Fields {
				if v := f.Values.At(row); !v.IsNull() {
					line += fmt.Sprint(" ", f.Name, f.Tag, v.Text(), v.Word())
				}
			}
			lines = append(lines, line)
		}
		return nil
	}, func(out *records.Writer) { read(out, with, func(r *reader) { r.version1(body) }) })
	slices.Sort(lines)
	return append(lines, fmt.Sprint(report, err))
}

func TestTheTableGivesTheSameRowsAsTheBuilder(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f", "", "value", "source", "source_", "__name__", "\xff", "é", strings.Repeat("x", 600)})
	rapid.Check(t, func(t *rapid.T) {
		var m easyproto.Marshaler
		for range rapid.IntRange(0, 30).Draw(t, "series") {
			labels := []string{"__name__", word.Draw(t, "name")}
			for range 2 * rapid.IntRange(0, 3).Draw(t, "labels") {
				labels = append(labels, word.Draw(t, "word"))
			}
			series := appendSeries(m.MessageMarshaler(), labels, rapid.SliceOfN(rapid.Uint64(), 0, 3).Draw(t, "values")...)
			series.AppendMessage(2).AppendInt64(2, rapid.SampledFrom([]int64{0, -5, 1777888800001, 8e12, -8e12, 9e12}).Draw(t, "time"))
		}
		wantSame(t, m.Marshal(nil))
	})
}

func wantSame(t failer, body []byte) {
	t.Helper()
	if got, want := spell(t, body, tables.Get().(*table)), spell(t, body, nil); !slices.Equal(got, want) {
		t.Errorf("got %.2000s\nwant %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestTheTableStartsAfreshAtEachOfItsLimits(t *testing.T) {
	var m easyproto.Marshaler
	for i := range maxPairs + 10 {
		appendSeries(m.MessageMarshaler(), []string{"__name__", "many", "id", fmt.Sprint(i)}, uint64(i))
	}
	for i := range 2 * column.MaxFields {
		appendSeries(m.MessageMarshaler(), []string{"__name__", fmt.Sprint("wide", i/300), fmt.Sprint("name", i), "v"}, uint64(i))
	}
	appendSeries(m.MessageMarshaler(), []string{"__name__", "long"}, make([]uint64, maxRows+10)...)
	wantSame(t, m.Marshal(nil))
}

// scrape encodes series of 40 metrics, in the order in which their hosts expose them.
func scrape(series, samples int) []byte {
	var m easyproto.Marshaler
	for i := range series {
		appendSeries(m.MessageMarshaler(), []string{
			"__name__", fmt.Sprint("node_metric_", i%40), "device", fmt.Sprint("disk", i/40%5), "instance", fmt.Sprintf("host-%04d:9100", i/200),
			"job", "node", "region", fmt.Sprint("region-", i/200%4),
		}, make([]uint64, samples)...)
	}
	return m.Marshal(nil)
}

func readAll(tb testing.TB, body []byte, want int) {
	report, err := records.Write(records.Options{}, func(*column.Batch) error { return nil }, func(out *records.Writer) { ReadV1(body, out) })
	if err != nil || report.Accepted != want {
		tb.Fatal(report, err)
	}
}

func TestNothingIsAllocatedForASample(t *testing.T) {
	const series = 20_000
	body := scrape(series, 1)
	// Batches are allocated, and a table too when the pool has dropped it.
	if allocations := testing.AllocsPerRun(20, func() { readAll(t, body, series) }); allocations > series/5 {
		t.Errorf("%v allocations for %d samples", allocations, series)
	}
}

func BenchmarkRead(b *testing.B) {
	for _, c := range []struct{ series, samples int }{{2000, 1}, {20_000, 1}, {2000, 60}} {
		b.Run(fmt.Sprintf("series=%d/samples=%d", c.series, c.samples), func(b *testing.B) {
			body := scrape(c.series, c.samples)
			b.ReportAllocs()
			for b.Loop() {
				readAll(b, body, c.series*c.samples)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.series*c.samples), "ns/sample")
		})
	}
}
