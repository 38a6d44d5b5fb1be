package db

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const fleetFields = `"host":"h%d","ms":%d`

func withFleet(t *testing.T) *fixture {
	f := newFixture(t, Options{Manual: true})
	for _, zone := range []string{"east", "west"} {
		f.series("web", testTime.Add(-6*time.Hour), 3*time.Second, 7200, 40, fleetFields+`,"zone":"`+zone+`"`)
	}
	return f
}

func onHosts(condition, by string) Query {
	return text("L::web:(count(*), p99(ms)) { ms >= 1" + condition + " } [5h::1h] " + by)
}

func TestOneSummaryServesEveryValueOfAVariable(t *testing.T) {
	f := withFleet(t)
	f.warm(onHosts(", host = 'h1'", "BY zone"))
	if reason := f.expect(onHosts(", host = 'h2'", "BY zone"), FromRows).Explanation.Summaries[0].Reason; !strings.Contains(reason, "other values of host") {
		t.Fatalf("reason %q", reason)
	}
	// The first value's own summary serves until the general one can.
	f.expect(onHosts(", host = 'h1'", "BY zone"), FromStates)
	f.settle()
	f.restart()
	general := f.summaries(1)[0]
	if !slices.Equal(general.Variables, []string{"host"}) {
		t.Fatalf("%+v", general)
	}

	for _, q := range []Query{
		onHosts(", host = 'h33'", "BY zone"), onHosts(", host = 'nobody'", "BY zone"), onHosts(", host IN ['h3', 'h4']", "BY zone"),
		onHosts(", host =~ 'h1.'", "BY zone"), onHosts(", host != 'h7'", "BY zone"),
		onHosts("", "BY zone"), onHosts("", "BY host"), onHosts(", host = 'h5'", ""), onHosts("", ""), onHosts("", "BY upper(host)"),
	} {
		answer := f.expect(q, FromStates)
		if use := answer.Explanation.Summaries[0]; answer.RowsScanned != 0 || use.Summary != general.ID || use.DerivedFrom == "" {
			t.Errorf("%s scanned %d rows, with %+v", q.Text, answer.RowsScanned, use)
		}
	}
	if merged := f.expect(onHosts(", host = 'h34'", "BY zone"), FromStates).StatesMerged; merged != 5*2 {
		t.Errorf("merged %d states for 5 hours of 2 zones", merged)
	}
	// Its keys cannot tell these.
	f.expect(onHosts(", host = 'h1'", "BY ms"), FromRows)
	f.expect(text("L::web:(count(*)) { host = 'h1' } [5h::1h] BY zone"), FromRows)
	f.settle()
	f.summaries(1)

	// A coarser grouping that recurs is worth a summary of its own.
	f.warm(onHosts("", ""))
	if use := f.expect(onHosts("", ""), FromStates).Explanation.Summaries[0]; use.DerivedFrom != "" {
		t.Errorf("%+v", use)
	}
}

func TestASecondVariableJoinsTheFirst(t *testing.T) {
	f := withFleet(t)
	for _, values := range []string{"'h1', zone = 'east'", "'h2', zone = 'east'", "'h2', zone = 'west'"} {
		f.ask(onHosts(", host = "+values, ""))
		f.settle()
	}
	id := f.expect(onHosts(", host = 'h9', zone = 'west'", ""), FromStates).Explanation.Summaries[0].Summary
	for _, s := range f.Summaries.Report().Summaries {
		if s.ID == id && !slices.Equal(s.Variables, []string{"host", "zone"}) {
			t.Fatalf("%+v", s)
		}
	}
}

func TestAnIDIsNotTakenForAVariable(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	f.series("web", testTime.Add(-time.Hour), 100*time.Millisecond, 12_000, 12_000, `"trace":"t%d"`)
	byTrace := func(n int) Query { return text(fmt.Sprintf("L::web:(count(*)) { trace = 't%d' } [1h::10m]", n)) }
	for n := range 5 {
		f.expect(byTrace(n), FromRows)
		f.settle()
	}
	if report := f.Summaries.Report(); len(report.Summaries) != 0 || report.Admitted != 1 {
		t.Fatalf("%+v", report)
	}
	f.warm(byTrace(7))
	f.expect(byTrace(7), FromStates)
}

func TestARollupOverOneHostComesFromTheGeneralSummary(t *testing.T) {
	f := newFixture(t, Options{Manual: true})
	var lines strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&lines, "net,host=h%d,nic=n%d sent=%d %d\n", i%5, i%2, i*(1+i%5), i)
	}
	f.points(metrics, testTime.Add(-time.Hour), lines.String())
	rate := func(hosts string) Query { return text("M::net:(sum(sent)) { host IN [" + hosts + "] } [1h::10m:rate]") }
	f.ask(rate("'h0'"))
	f.ask(rate("'h1'"))
	f.settle()
	for range 2 {
		f.expect(rate("'h2'"), FromStates)
		f.expect(rate("'h3', 'h4'"), FromStates)
		f.points(metrics, testTime.Add(-time.Hour), "net,host=h3,nic=n1 sent=1 700.5\n")
		f.settle()
	}
	f.summaries(1)
}

// Summaries that read new rows together must each get the rows that it would have read alone.
func TestManySummariesShareTheirNewRows(t *testing.T) {
	f, r := newFixture(t, Options{Manual: true}), rand.New(rand.NewPCG(1, 2))
	values := []string{`"a"`, `"b"`, `"7"`, `7`, `7.0`, `"07"`, `8`, `""`, `null`, `true`, `"true"`, `["a",8]`, `1e3`}
	write := func(rows int) {
		for _, source := range []string{"web", "other"} {
			var lines strings.Builder
			for range rows {
				at := testTime.Add(-time.Duration(r.Int64N(int64(5 * time.Hour)))).Format(time.RFC3339Nano)
				fmt.Fprintf(&lines, `{"time":%q,"k":%s,"id":%d,"ms":%d,"note":"x%d"}`+"\n", at, pick(r, values...), r.IntN(3*rows), r.IntN(100), r.IntN(4))
			}
			f.ingest(logs, source, lines.String())
		}
	}
	var panels []Query
	for _, condition := range []string{
		"k = 'a'", "k = 7", "k = '7'", "k = '07'", "k = ''", "k = nil", "k = true", "k IN ['b', 8, 1000]", "k != 'a'",
		"id = 1", "id = 2", "id = '3'", "id IN [4, 5]", "k = 'a', id IN [1, 2, 3, 4, 5, 6, 7, 8, 9]",
	} {
		for _, rest := range []string{"", ", search(note, 'x1')"} {
			// Each has a limit of its own, so that none is generalised.
			panels = append(panels, text(fmt.Sprintf("L::%s:(sum(ms), last(ms)) { %s, ms > %d%s } [%dh::10m] BY upper(note)", pick(r, "web", "web", "*"), condition, len(panels), rest, 1+r.IntN(5))))
		}
	}
	write(100)
	for _, q := range panels {
		f.warm(q)
	}
	f.summaries(len(panels))
	for round, rows := range []int{3, 5000, 300} {
		if write(rows); round == 2 {
			f.must(f.Store.Seal(t.Context()))
		}
		f.settle()
		for _, q := range panels {
			if scanned := f.expect(q, FromStates).RowsScanned; scanned != 0 {
				t.Fatalf("%s scanned %d rows", q.Text, scanned)
			}
		}
	}
}

// withManyHosts has too few rows for each host and minute for a general summary to keep that tier unasked.
func withManyHosts(t *testing.T, fields string) (*fixture, func(host int, aggregate, step string) Query) {
	f := newFixture(t, Options{Manual: true})
	f.series("web", testTime.Add(-5*time.Hour), 50*time.Millisecond, 360_000, 499, fields)
	return f, func(host int, aggregate, step string) Query {
		return text(fmt.Sprintf("L::web:(%s) { host = 'h%d' } [5h::%s]", aggregate, host, step))
	}
}

func TestZoomingInRebuildsAGeneralSummary(t *testing.T) {
	f, panel := withManyHosts(t, fleetFields)
	f.ask(panel(1, "sum(ms)", "1h"))
	f.ask(panel(2, "sum(ms)", "1h"))
	f.settle()
	if minutes := f.summaries(1)[0].Tiers[1]; minutes.Since.IsZero() {
		t.Fatalf("the tier was kept: %+v", minutes)
	}
	f.ask(panel(3, "sum(ms)", "1m"))
	f.settle()
	if scanned := f.expect(panel(4, "sum(ms)", "1m"), FromStates).RowsScanned; scanned != 0 {
		t.Errorf("scanned %d rows", scanned)
	}

	// States for each 10 s are too large even when they are asked for, so in time the summary goes.
	f.ask(panel(5, "sum(ms), p99(ms)", "10s"))
	f.settle()
	f.summaries(1)
	f.pass(2 * time.Hour)
	f.settle()
	f.ask(panel(6, "sum(ms), p99(ms)", "10s"))
	f.summaries(0)
}

func TestAGeneralSummaryThatServesItsQueriesOutlastsAPause(t *testing.T) {
	f, panel := withManyHosts(t, fleetFields)
	f.ask(panel(1, "sum(ms)", "1h"))
	f.ask(panel(2, "sum(ms)", "1h"))
	f.settle()
	// What is left of the tier of minutes is enough for this, though not for the five hours.
	f.expect(text("L::web:(sum(ms)) { host = 'h3' } [5m::1m]"), FromStates)
	f.settle()
	if minutes := f.summaries(1)[0].Tiers[1]; minutes.Since.IsZero() {
		t.Fatalf("the tier was kept: %+v", minutes)
	}
	f.pass(2 * time.Hour)
	f.settle()
	f.summaries(1)
	f.expect(panel(4, "sum(ms)", "1h"), FromStates)
}
