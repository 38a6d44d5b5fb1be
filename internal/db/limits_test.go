package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
)

func TestAQueryStopsAtItsLimits(t *testing.T) {
	f := withRequests(t, Options{Manual: true, Memory: MinMemory})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	hurried := text("L::web:(count(*)) BY host")
	hurried.Timeout = time.Nanosecond
	wide := "concat(__docid, '" + strings.Repeat("x", 2000) + "')"
	for _, test := range []struct {
		ctx   context.Context
		query Query
		want  error
	}{
		{cancelled, text("L::web:(count(*))"), context.Canceled},
		{t.Context(), hurried, ErrTimeout},
		{t.Context(), text("L::web:(count(*)) [6h::1s] BY __docid"), memory.ErrTooLarge},
		{t.Context(), text("L::web:(count(*)) BY " + wide), memory.ErrTooLarge},
		{t.Context(), text("L::web:(" + wide + ") LIMIT 100000"), memory.ErrTooLarge},
	} {
		if _, err := f.Query(test.ctx, test.query); !errors.Is(err, test.want) {
			t.Errorf("%.60s gave %v, want %v", test.query.Text, err, test.want)
		}
	}
	if _, held := f.MemoryInUse(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestAPageOfManySeriesNeedsLittleMemory(t *testing.T) {
	f := newFixture(t, Options{Manual: true, Memory: MinMemory})
	f.series("web", testTime.Add(-time.Hour), time.Second, 3000, 3000, requestFields)
	top := f.ask(text("L::web:(max(ms) AS m) [1d::1m] BY host SORDER BY max(m) DESC SLIMIT 2 SOFFSET 1"))
	if len(top.Series) != 2 || top.Series[0].Tags[0] != "h2998" || top.Series[1].Tags[0] != "h2997" || top.Series[1].End-top.Series[1].Start != 1440 {
		t.Errorf("got %+v", top.Series)
	}
	peaks := f.ask(text("L::web:(max(ms) AS m) [1d::1m] BY ms ORDER BY m DESC LIMIT 1"))
	for i, s := range peaks.Series {
		if s.End-s.Start != 1 || peaks.Vectors[1].At(s.Start).Int() != int64(i) || len(peaks.Series) != 3000 {
			t.Fatalf("series %d of %d is %+v", i, len(peaks.Series), s)
		}
	}
}

func TestEveryFieldOfVeryWideRowsReadsBack(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	const width = 30_000
	for row := range 2 {
		fields := make([]string, width)
		for i := range fields {
			fields[i] = fmt.Sprintf(`"k%d":%d`, (i+row*width/2)%width, row)
		}
		f.ingest(logs, "wide", "{"+strings.Join(fields, ",")+"}")
		f.must(f.Store.Seal(t.Context()))
	}
	f.ingest(logs, "wide", `{"other":1}`)
	answer := f.ask(text("L::wide ORDER BY time"))
	for _, v := range answer.Vectors[2 : len(answer.Vectors)-1] {
		if v.At(0) != column.IntValue(0) || v.At(1) != column.IntValue(1) || !v.At(2).IsNull() || len(answer.Vectors) != width+3 {
			t.Fatalf("%d columns; one holds %v, %v, %v", len(answer.Vectors), v.At(0), v.At(1), v.At(2))
		}
	}
}

func TestLongConditionsRunOrAreRefusedByName(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	joined := func(format string) Query {
		parts := make([]string, 10_000)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, 6+i)
		}
		return text("L::web:(count(*)) {" + strings.Join(parts, " OR ") + "}")
	}
	if n := f.ask(joined("host = 'h%d'")).Vectors[1].At(0).Int(); n != 6*3600/7 {
		t.Errorf("counted %d rows", n)
	}
	if _, err := f.Query(t.Context(), joined("f%d = 1")); err == nil || !strings.Contains(err.Error(), "more than 2000 operators") {
		t.Errorf("got %.200v", err)
	}
}

func TestAWriteTooLargeForMemoryStoresNothing(t *testing.T) {
	f := newFixture(t, Options{Manual: true, Memory: MinMemory})
	_, err := f.Write(t.Context(), logs, "", func(emit func(*column.Batch) error) ([]byte, error) {
		b := column.NewBuilder("web", emit)
		for i := range int64(100) {
			b.Set(b.Slot("message"), column.StringValue(strings.Repeat(fmt.Sprint(i%10), 1<<20)))
			if err := b.EndRow(i); err != nil {
				return nil, err
			}
		}
		return nil, b.Flush()
	})
	if held, _ := f.MemoryInUse(); !errors.Is(err, memory.ErrTooLarge) || held != 0 || f.Store.Stats().Seq != 0 {
		t.Fatalf("got %v, with %d bytes held and %d rows stored", err, held, f.Store.Stats().Seq)
	}
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{
		"L::web:(count(*), p99(ms) AS p) { host =~ 'h.', ms IN [1, '2'] } [1d::1h] BY host HAVING p > 1 SORDER BY max(p) DESC SLIMIT 2",
		"L::*:(substr(host, -1), ms ^ 2, CASE WHEN search('a') THEN set([1]) END) { time > now() - 1h } ORDER BY ms LIMIT 3 OFFSET 1",
		"L::web { query_string(host, 'h* AND NOT (/x/ OR \"y\")') } [last week] BY zone SORDER BY count(*)",
		"L::web:(sum(rate(ms)), fill(max(ms) SHIFT 10m, linear), ewma(ms, 0.5), collect(host, 2)) [1h::5m:12m] BY zone",
		"L::(L::web:(top(ms, 2) AS t) [::10m] BY host), (L::web:(mode(ms) AS m)):(t / m) {host IN (L::web:(distinct(host)))}",
		`eval(A - B, A="rate(\"L::web:(count(*)) [::5m]\")", B=series_sum(L::web:(difference(ms)) [::5m:] BY host)).top(1).max()`,
		"L::web:(histogram(ms, 0, 10, 2)) [::20m:increase]", "L::web:(derivative(ms)) BY host", "show_field(namespace='L') {ms > 1} LIMIT 2",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		db := newFixture(t, Options{Manual: true, Memory: MinMemory})
		db.series("web", testTime.Add(-time.Hour), time.Minute, 40, 7, requestFields)
		answer, err := db.Query(t.Context(), text(query))
		if err == nil {
			answer.Release()
			db.warm(text(query))
			db.restart()
			raw := text(query)
			raw.DisableSummaries = true
			if problem := differenceBetween(db.ask(text(query)), db.ask(raw)); problem != "" && !strings.Contains(strings.ToLower(query), "stddev") {
				t.Fatal(problem)
			}
		} else if strings.HasPrefix(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}

func TestSubqueriesStayWithinTheLimits(t *testing.T) {
	f := withRequests(t, Options{Manual: true, Memory: MinMemory})
	copied := "L::(L::web:(count(*) AS n) [6h::1s]), (L::web:(concat(last(host), '" + strings.Repeat("x", 100_000) + "') AS m)):(length(m))"
	if _, err := f.Query(t.Context(), text(copied)); !errors.Is(err, memory.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	nested := "L::web:(distinct(host))"
	for range 20 {
		nested = "L::web:(distinct(host)) {host IN (" + nested + ")}"
	}
	if s := f.ask(text(nested)).Series[0]; s.End-s.Start != 7 {
		t.Errorf("got %+v", s)
	}
}
