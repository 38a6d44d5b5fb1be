package sqltest

import (
	"fmt"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
)

// rowCounter is a client that only counts.
type rowCounter struct{ Answer }

func (*rowCounter) Rows(*column.Changes) error { return nil }

// BenchmarkPanel asks for 12 hours of 10 million rows a day, by service and 5 minutes, with bounds that move on each call.
func BenchmarkPanel(b *testing.B) {
	r := Open(b, db.Options{Manual: true, Now: new(clock).now, Memory: 4 << 30, DisableSampling: true})
	r.logAccess(defaultLogs, 10_000_000)
	r.Must(r.DB.Store.Seal(b.Context()))
	r.Must(r.DB.Store.Compact(b.Context()))
	calls := 0
	bounds := func() (start, end time.Time) {
		calls++
		end = r.DB.Now().Add(-time.Duration(calls%3000) * 1001 * time.Millisecond)
		return end.Add(-12 * time.Hour), end
	}
	const panel = "L::access:(count(*), avg(duration_ms)) { status >= 500 } [::5m] BY service"
	inSQL := func(format string) func() bool {
		return func() (accelerated bool) {
			start, end := bounds()
			r.Must(r.Session.Script(b.Context(), fmt.Sprintf(format, start.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano)), new(rowCounter), func(o session.Outcome) error {
				accelerated = o.Accelerated
				return nil
			}))
			return accelerated
		}
	}
	grafana := inSQL(`SELECT floor(extract(epoch from "time")/300)*300 AS "time", service, count(*), avg(duration_ms) FROM logs
		WHERE "time" BETWEEN '%s' AND '%s' AND source = 'access' AND status >= 500 GROUP BY 1, 2 ORDER BY 1`)
	grafana()
	grafana()
	r.settleSummaries()
	for _, way := range []struct {
		name, summaries string
		ask             func() bool
	}{
		{"sql/scan", "off", grafana},
		{"sql/summary", "on", grafana},
		{"dql()/summary", "on", inSQL("SELECT * FROM dql('" + panel + "', '%s', '%s') ORDER BY 1")},
		{"dql/summary", "on", func() bool {
			start, end := bounds()
			return r.dqlIsAccelerated(dql.Request{Text: panel, Start: start, End: end})
		}},
	} {
		b.Run(way.name, func(b *testing.B) {
			r.Exec("SET streaming_aggregation = " + way.summaries)
			for b.Loop() {
				if way.ask() != (way.summaries == "on") {
					b.Fatal("the answer came from elsewhere")
				}
			}
		})
	}
	b.Run("fields after a restart", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			r.Restart()
			b.StartTimer()
			r.Exec("EXPLAIN SELECT * FROM logs")
		}
	})
}
