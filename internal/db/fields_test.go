package db

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

// TestManyFieldNamesCostOtherQueriesNothing counts allocated bytes, which unlike time do not depend on the machine.
func TestManyFieldNamesCostOtherQueriesNothing(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	cost := func() (bytes uint64) {
		for _, query := range []string{"L::web:(avg(ms)) {host = h1} [1h::1m] BY zone", "L::web {host = h2} LIMIT 5", "L::web:(count(*)) {absent = 1}"} {
			q := text(query)
			q.DisableSummaries = true
			f.ask(q)
			f.ask(q)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			f.ask(q)
			runtime.ReadMemStats(&after)
			bytes += after.TotalAlloc - before.TotalAlloc
		}
		return bytes
	}
	f.series("web", testTime.Add(-time.Hour), 100*time.Millisecond, 20_000, 7, requestFields)
	f.must(f.Store.Seal(t.Context()))
	alone := cost()

	// The second store has the same rows in one file with the unruly ones.
	f = newFixture(t, Options{Manual: true})
	f.series("web", testTime.Add(-time.Hour), 100*time.Millisecond, 20_000, 7, requestFields)
	var lines strings.Builder
	for i := 0; i < 100_000; i += 2 {
		fmt.Fprintf(&lines, "{\"k%d\":1,\"k%d\":\"x\"}\n", i, i+1)
	}
	f.ingest(logs, "unruly", lines.String())
	f.must(f.Store.Seal(t.Context()))
	if beside := cost(); beside > alone+alone/4 {
		t.Errorf("the queries allocate %d bytes beside the fields, and %d without", beside, alone)
	}
	if n := f.ask(text("L::unruly:(count(k99999))")).Vectors[1].At(0).Int(); n != 1 {
		t.Errorf("one of the fields has %d values", n)
	}
	if listed := f.ask(text("show_field(namespace='L', source='unruly')")).Series[0].End; listed != 100_000 {
		t.Errorf("%d fields are listed", listed)
	}
}
