package db

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/stream/summary"
)

const requestFields = `"host":"h%d","zone":"z","ms":%d`

func withRequests(t *testing.T, options Options) *fixture {
	f := newFixture(t, options)
	f.series("web", testTime.Add(-6*time.Hour), time.Second, 6*3600, 7, requestFields)
	return f
}

func (f *fixture) summaries(want int) []summary.Info {
	f.t.Helper()
	list := f.Summaries.Report().Summaries
	if len(list) != want {
		f.t.Fatalf("%d summaries, want %d: %+v", len(list), want, list)
	}
	return list
}

func (f *fixture) savedSummaries() []objstore.Object {
	objects, err := f.objects.List(f.t.Context(), "shards/0/"+summary.Folder)
	f.must(err)
	return objects
}

func TestTheThirdAskingIsAccelerated(t *testing.T) {
	f := withRequests(t, Options{})
	q := text("L::web:(count(*), p99(ms)) [::1h] BY host")
	bypassed := q
	bypassed.DisableSummaries = true
	f.ask(bypassed)
	f.expect(q, FromRows)
	f.summaries(0)
	f.expect(q, FromRows)
	if answer := f.expect(q, FromStates); answer.RowsScanned != 0 || answer.StatesMerged != 6*7 {
		t.Fatalf("scanned %d rows and merged %d states", answer.RowsScanned, answer.StatesMerged)
	}
	if info := f.summaries(1)[0]; info.Hits != 1 || info.Status != "ready" || info.Groups != 7 {
		t.Fatalf("%+v", info)
	}
}

func TestPanelsShareSummariesAndStates(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	f.warm(text("L::web:(avg(ms), p50(ms)) { zone = 'z', ms >= 1 } [6h::1m] BY host, zone"))
	for _, query := range []string{
		"L::web:(sum(ms) AS s, count(ms)) { ms >= 1 AND zone IN [z] } [2h::5m] BY zone, host HAVING s > 3 SORDER BY s SLIMIT 2",
		"logging::*:(round(p99(ms)), median(ms)) { source = web, (ms >= 1), `zone` = \"z\" } [3h] BY host AS h, zone LIMIT 1",
	} {
		f.expect(text(query), FromStates)
	}

	// Another aggregate joins the same summary, which serves the first panel throughout.
	other := text("L::web:(max(ms)) { zone = 'z', ms >= 1 } [1h::1m] BY host, zone")
	f.expect(other, FromRows)
	f.Summaries.Step(t.Context())
	f.expect(text("L::web:(avg(ms)) { zone = 'z', ms >= 1 } [6h::1m] BY host, zone"), FromStates)
	f.settle()
	f.expect(other, FromStates)
	if states := f.summaries(1)[0].States; len(states) != 3 {
		t.Fatalf("states %q", states)
	}
}

func TestExplanationNamesStatesAndScans(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	f.warm(text("L::web:(count(*)) [3h]"))
	f.ingest(logs, "web", `{"time":"2026-10-28T10:00:00Z"}`)
	explanation := f.expect(text("L::web:(count(*)) [4h:53m45s]"), FromStates).Explanation
	var got []string
	for _, tier := range explanation.Summaries[0].Tiers {
		got = append(got, fmt.Sprint(tier.Cells, " of ", tier.Width))
	}
	for _, scan := range explanation.Scans {
		got = append(got, fmt.Sprint(scan.Reason, ": ", scan.RowsScanned))
	}
	want := []string{"1 of 10s", "1 of 1m", "1 of 5m", "2 of 1h", "cut slices: 5", "history not yet built: 3600", "rows not yet applied: 1"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestBackfillDuringWritesCountsEachRowOnce(t *testing.T) {
	f := newFixture(t, Options{BackfillRows: 100})
	for hour := range 25 {
		f.series("web", testTime.Add(-time.Duration(hour+1)*time.Hour), time.Minute, 20, 7, requestFields)
	}
	var started, acknowledged atomic.Int64
	var group sync.WaitGroup
	for writer := range 2 {
		group.Go(func() {
			for i := range 100 {
				started.Add(1)
				f.series("web", testTime.Add(-time.Duration(writer+i*13)*time.Minute), 0, 1, 7, requestFields)
				acknowledged.Add(1)
				if i%40 == 39 {
					f.must(errors.Join(f.Store.Seal(t.Context()), f.Store.Compact(t.Context())))
				}
			}
		})
	}
	q := text("L::web:(count(*))")
	for done := false; !done; {
		least := 500 + acknowledged.Load()
		done = least == 700
		if n := f.ask(q).Vectors[1].At(0).Int(); n < least || n > 500+started.Load() {
			t.Fatalf("counted %d rows when %d were acknowledged", n, least)
		}
	}
	group.Wait()
	f.warm(q)
	if n := f.expect(q, FromStates).Vectors[1].At(0).Int(); n != 700 {
		t.Fatalf("counted %d rows", n)
	}
}

func TestARestoredSummaryCatchesUp(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	q := text("L::web:(sum(ms), count_distinct(host)) [::1h]")
	f.warm(q)
	f.series("web", testTime.Add(-30*24*time.Hour), time.Hour, 9, 9, requestFields)
	f.must(f.Store.Seal(t.Context()))
	f.crash()
	if scanned := f.expect(q, FromStates).RowsScanned; scanned != 9 {
		t.Fatalf("scanned %d rows, want only the 9 written since the save", scanned)
	}
	f.settle()
	f.restart()
	if scanned := f.expect(q, FromStates).RowsScanned; scanned != 0 || len(f.savedSummaries()) != 1 {
		t.Fatalf("scanned %d rows; saved %v", scanned, f.savedSummaries())
	}
}

func TestADamagedSummaryIsReportedAndCostsOnlySpeed(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	q := text("L::web:(avg(ms)) [::1h] BY host")
	f.warm(q)
	f.must(f.Close(t.Context()))
	saved := f.savedSummaries()[0]
	f.must(f.objects.FlipByte(saved.Name, saved.Size/2))
	report, err := Check(t.Context(), f.objects)
	if err != nil || len(report.Problems) != 1 || report.Problems[0].Object != saved.Name {
		t.Fatalf("check gave %+v, %v", report, err)
	}
	f.open()
	f.expect(q, FromRows)
	f.warm(q)
	f.expect(q, FromStates)
}

func TestSummariesSurviveAFaultAtEveryOperation(t *testing.T) {
	q := text("L::web:(count(*), max(ms)) [::1h] BY host")
	for n, reached := 1, true; reached; n++ {
		for _, when := range []objstore.Timing{objstore.Before, objstore.After} {
			f := newFixture(t, Options{Manual: true})
			f.series("web", testTime.Add(-time.Hour), time.Minute, 50, 7, requestFields)
			f.warm(q)
			f.series("web", testTime.Add(-time.Hour), time.Minute, 50, 7, requestFields)
			f.restart()
			f.series("web", testTime.Add(-5*time.Hour), time.Minute, 50, 7, requestFields)
			f.must(f.Store.Seal(t.Context()))
			f.pass(time.Hour)
			before := f.objects.Operations()
			f.objects.FailAt(n, when)
			f.settle()
			reached = f.objects.Operations()-before >= n
			f.objects.Heal()
			for range 2 {
				f.expect(q, f.ask(q).Datasource)
				f.crash()
			}
		}
	}
}

func TestTheBudgetKeepsWhatSavesMostPerByte(t *testing.T) {
	const budget = 600 << 10
	f := withRequests(t, Options{Manual: true, SummaryBytes: budget})
	small, huge := text("L::web:(count(*)) [::1h]"), text("L::web:(count(*)) [::1h] BY __docid")
	f.warm(small)
	f.warm(huge)
	f.expect(small, FromStates)
	if reason := f.expect(huge, FromRows).Explanation.Summaries[0].Reason; !strings.Contains(reason, "did not fit") {
		t.Fatalf("reason %q", reason)
	}
	f.summaries(1)

	// An aggregate that does not fit is refused without harming the summary that it would join.
	f.warm(text("L::web:(count_distinct(__docid), last(concat(md5(__docid), '" + strings.Repeat("x", 200_000) + "'))) [1m::1m]"))
	f.expect(small, FromStates)

	for i := range 100 {
		f.warm(text(fmt.Sprintf("L::web:(p99(ms)) { ms != %d } [1h::1m] BY host", 100+i)))
		f.expect(small, FromStates)
	}
	if report := f.Summaries.Report(); report.Bytes > budget || report.Evicted < 10 || len(f.savedSummaries()) > len(report.Summaries) {
		t.Fatalf("%d bytes held, %d evicted, %d saved of %d", report.Bytes, report.Evicted, len(f.savedSummaries()), len(report.Summaries))
	}
}

func TestAFineTierNoSmallerThanItsRowsKeepsOnlyItsNewestCells(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	f.series("web", testTime.Add(-time.Hour), 20*time.Millisecond, 150_000, 400, requestFields)
	q := text("L::web:(sum(ms), max(ms)) [47m13s::10m] BY host")
	f.warm(q)
	if tiers := f.summaries(1)[0].Tiers; tiers[0].Since.IsZero() || tiers[0].Bytes > 2<<20 || !tiers[1].Since.IsZero() {
		t.Fatalf("tiers %+v", tiers)
	}
	f.expect(q, FromStates)

	// More rows of the same kind show that it is not worth feeding.
	f.series("web", testTime.Add(-10*time.Minute), 20*time.Millisecond, 75_000, 400, requestFields)
	f.settle()
	if finest := f.summaries(1)[0].Tiers[0]; finest.States != 0 || finest.Since.After(testTime.Add(25*time.Hour)) {
		t.Fatalf("the finest tier is %+v", finest)
	}
	f.expect(q, FromStates)
}

func TestAWideQueryOverSparseHistoryLeavesAPanelAccelerated(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	f.series("web", testTime.Add(-29*24*time.Hour), 12*time.Second, 200_000, 50, requestFields)
	panel, wide := text("L::web:(count(*)) [1h::1m] BY host"), text("L::web:(count(*)) [30d] BY host")
	f.warm(panel)
	f.warm(wide)
	f.restart()
	if f.summaries(1)[0].Tiers[1].Since.IsZero() {
		t.Fatal("the history should have been too much for the one-minute tier")
	}
	if scanned := f.expect(panel, FromStates).RowsScanned + f.expect(wide, FromStates).RowsScanned; scanned != 0 {
		t.Fatalf("scanned %d rows", scanned)
	}
	f.expect(text("L::web:(count(*)) [30d::7m] BY host SLIMIT 1"), FromStates)
}

func TestOnlyARangeMayDependOnTheClock(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	for _, query := range []string{"(min(now() - time))", "(count(*)) { ms < now() }", "(count(*)) { time > now() - 1h OR ms = 1 }"} {
		f.warm(text("L::web:" + query))
		f.summaries(0)
	}
	moving := text("L::web:(now() - max(time)) { time > now() - 1h }")
	f.warm(moving)
	f.pass(time.Minute)
	f.expect(moving, FromStates)
}

func TestUnusedHistoryStatesAndSummariesAreRetired(t *testing.T) {
	f := withRequests(t, Options{Manual: true})
	f.warm(text("L::web:(count(*), p99(ms)) [6h::1m]"))
	f.warm(text("L::web:(count(*)) [6h] BY host"))
	recent := text("L::web:(count(*)) [1h::1m]")
	for range 12 {
		f.pass(24 * time.Hour)
		f.series("web", f.Now().Add(-time.Hour), time.Minute, 60, 7, requestFields)
		f.expect(recent, FromStates)
		f.settle()
	}
	info := f.summaries(1)[0]
	if len(info.States) != 1 || info.Coverage[0] < "2026-11-02" || len(f.savedSummaries()) != 1 {
		t.Fatalf("%+v", info)
	}
	whole := text("L::web:(count(*)) [30d::1d]")
	f.warm(whole)
	f.expect(whole, FromStates)
}
