package db

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// BenchmarkRatePanel asks for the rates of 2,000 counters over a day, summed for each of 100 hosts.
func BenchmarkRatePanel(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	db, err := Open(b.Context(), objstore.NewMemory(), Options{Manual: true, Now: func() time.Time { return testTime }})
	must(err)
	defer db.Abandon()
	start := testTime.Add(-24 * time.Hour)
	for hour := range 24 {
		_, err := db.Write(b.Context(), metrics, "", func(emit func(*column.Batch) error) ([]byte, error) {
			rows := column.NewBuilder("cpu", emit)
			for n := hour * 120 * 2000; n < (hour+1)*120*2000; n++ {
				scrape, host, core := n/2000, n%2000/20, n%20
				rows.SetTag(rows.Slot("host"), fmt.Sprint("h", host))
				rows.SetTag(rows.Slot("core"), fmt.Sprint(core))
				rows.Set(rows.Slot("value"), column.FloatValue(float64(scrape*(core+host)+rand.IntN(core+host+1))/100))
				must(rows.EndRow(start.Add(time.Duration(scrape)*30*time.Second + time.Duration(host)*290*time.Millisecond).UnixNano()))
			}
			return nil, rows.Flush()
		})
		must(err)
		must(db.Store.Seal(b.Context()))
	}
	must(db.Store.Compact(b.Context()))
	for _, raw := range []bool{true, false} {
		ask := func() {
			jitter := func() time.Duration { return rand.N(time.Hour).Truncate(time.Millisecond) }
			request := dql.Request{Text: "M::cpu:(sum(value)) [::10m:rate] BY host", Start: start.Add(jitter()), End: testTime.Add(-jitter())}
			answer, err := db.Query(b.Context(), Query{Request: request, DisableSummaries: raw})
			must(err)
			answer.Release()
			b.ReportMetric(float64(answer.RowsScanned), "rows")
		}
		for range 4 {
			for ask(); db.Summaries.Step(b.Context()); {
			}
		}
		b.Run(fmt.Sprint("raw=", raw), func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); {
				ask()
			}
		})
	}
	b.Logf("%+v", db.Summaries.Report().Summaries[0].Tiers)
}
