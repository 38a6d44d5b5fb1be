package db

import (
	"testing"
	"time"
)

func TestABurstOfRowsIsAppliedInStrides(t *testing.T) {
	f := newFixture(t, Options{Manual: true, BackfillRows: 8 * 1000})
	panels := []Query{text("L::web:(count(*), p99(ms)) [5h::1h] BY host"), text("L::web:(sum(ms)) { ms > 3 } [5h::1h]")}
	f.series("web", testTime.Add(-time.Hour), time.Second, 10, 40, fleetFields)
	for _, q := range panels {
		f.warm(q)
	}
	f.series("web", testTime.Add(-4*time.Hour), time.Second, 2500, 40, fleetFields)
	f.must(f.Store.Seal(t.Context()))
	f.series("web", testTime.Add(-4*time.Hour), time.Second, 1000, 40, fleetFields)
	for _, left := range []int64{2500, 1500, 500, 0} {
		if more := f.Summaries.Step(t.Context()); more != (left > 0) {
			t.Fatalf("with %d rows left, the step reported %t", left, more)
		}
		for _, q := range panels {
			if scanned := f.expect(q, FromStates).RowsScanned; scanned != left {
				t.Fatalf("%s scanned %d rows, want %d", q.Text, scanned, left)
			}
		}
	}
}

func TestHistoryThatNoQueryReachesIsShedFirst(t *testing.T) {
	f := newFixture(t, Options{Manual: true, SummaryBytes: 3 << 20})
	panel := text("L::web:(count(*)) [6h::10s] BY host")
	for range 8 {
		f.series("web", f.Now(), 2*time.Second, 10_800, 5, fleetFields)
		f.pass(6 * time.Hour)
		for range 150 {
			f.ask(text("L::web:(count(*)) [6h::1h] BY host"))
		}
		f.warm(panel)
		if scanned := f.expect(panel, FromStates).RowsScanned; scanned != 0 {
			t.Fatalf("scanned %d rows", scanned)
		}
	}
	if tiers := f.summaries(1)[0].Tiers; tiers[len(tiers)-2].Since.IsZero() {
		t.Fatalf("no history was shed: %+v", tiers)
	}
}

func TestASummaryOfCountlessGroupsCostsTheOthersNothing(t *testing.T) {
	f := newFixture(t, Options{Manual: true, SummaryBytes: 4 << 20, BackfillRows: 8 * 1000})
	panel := text("L::web:(count(*)) [6h::1h]")
	f.series("web", testTime.Add(-6*time.Hour), time.Minute, 10, 10, `"id":"first-%d"`)
	f.warm(panel)
	f.warm(text("L::web:(count(*)) [6h] BY id"))
	f.summaries(2)
	f.series("web", testTime.Add(-6*time.Hour), 200*time.Millisecond, 100_000, 100_000, `"id":"id-%d"`)
	f.settle()
	if finest := f.summaries(1)[0].Tiers[0]; !finest.Since.IsZero() || f.Summaries.Report().Evicted != 1 {
		t.Fatalf("the panel's finest tier is %+v", finest)
	}
	f.expect(panel, FromStates)
}
