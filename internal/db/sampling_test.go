package db

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
)

const (
	webRows    = 600_000
	sampleRows = 100_000
)

var webStart = testTime.Add(-3 * time.Hour)

// fill writes rows evenly over the three hours from webStart.
func (f *fixture) fill(to table.ID, source string, rows int, fields func(row int, set func(string, column.Value))) {
	_, err := f.Write(f.t.Context(), to, "", func(emit func(*column.Batch) error) (_ []byte, err error) {
		b := column.NewBuilder(source, emit)
		for row := 0; row < rows && err == nil; row++ {
			fields(row, func(name string, v column.Value) { b.Set(b.Slot(name), v) })
			err = b.EndRow(webStart.UnixNano() + int64(row)*int64(3*time.Hour)/int64(rows))
		}
		if err != nil {
			return nil, err
		}
		return nil, b.Flush()
	})
	f.must(err)
}

// newWeb has a large source in a segment, and a tiny one in the head.
func newWeb(t *testing.T, options Options) *fixture {
	t.Parallel()
	options.Manual, options.SampleRows = true, sampleRows
	f, r := newFixture(t, options), rand.New(rand.NewPCG(1, 0))
	f.fill(logs, "web", webRows, func(row int, set func(string, column.Value)) {
		ms := r.Int64N(100)
		set("ms", column.IntValue(ms))
		set("load", column.IntValue(ms+r.Int64N(50)))
		set("user", column.IntValue(r.Int64N(20_000)))
		set("zone", column.StringValue([]string{"a", "b", "c"}[r.IntN(3)]))
		if row%10_000 == 5000 || row > webRows/3 && r.IntN(2) == 0 {
			set("late", column.IntValue(1))
		}
		if row%3000 == 0 {
			set("rare", column.IntValue(1))
		}
		if row/20_000 == 7 {
			set("phase", column.StringValue("deploy"))
		}
	})
	f.restart()
	f.fill(logs, "tiny", 30, func(_ int, set func(string, column.Value)) { set("ms", column.IntValue(1e4)) })
	return f
}

// firstTime asks over a range whose ends cut blocks and buckets.
func firstTime(query string) Query {
	q := text(query)
	q.Start, q.End, q.DisableSummaries = webStart.Add(7*time.Minute), testTime.Add(-3*time.Minute), true
	return q
}

func (f *fixture) exactly(q Query) *Answer {
	q.DisableSampling, q.DisableSummaries = true, true
	return f.ask(q)
}

// worstError compares two answers, which must have the same groups, times and kinds of value.
func worstError(t *testing.T, got, want *Answer) (worst float64) {
	t.Helper()
	if !slices.EqualFunc(got.Series, want.Series, func(a, b dql.Series) bool {
		return slices.Equal(a.Tags, b.Tags) && slices.Equal(got.Vectors[0].Ints()[a.Start:a.End], want.Vectors[0].Ints()[b.Start:b.End])
	}) {
		t.Fatalf("got\n%s\nwant\n%s", render(got), render(want))
	}
	for k, s := range want.Series {
		for row := range s.End - s.Start {
			for i, v := range want.Vectors {
				if a, b := got.Vectors[i].At(got.Series[k].Start+row), v.At(s.Start+row); a.Kind() != b.Kind() {
					t.Errorf("got %v, want %v", a, b)
				} else if a != b {
					worst = max(worst, math.Abs(a.Float()/b.Float()-1))
				}
			}
		}
	}
	return worst
}

func TestSampledAnswersAreClose(t *testing.T) {
	f := newWeb(t, Options{})
	for query, tolerance := range map[string]float64{
		// With no filter, each bucket's and each source's rows are known.
		`L::web:(count(*))`:                     0,
		`L::*:(count(*)) [::1h] BY source`:      0,
		`L::web:(count(*)) [::30m:1h]`:          0,
		`L::web:(count(*)) [::1h:90m]`:          0,
		`L::web:(count(*)) [::1h] SHIFT 20m`:    0,
		`cumsum(L::web:(count(*)) [::1h])`:      0,
		`L::web:(count(*), count(*) SHIFT 50m)`: 0,

		`L::web:(count(*)) { ms < 50 } [::1h] BY zone`:                         0.05,
		`L::web:(count(load), count_filter(zone, ["a"]))`:                      0.1,
		`L::*:(sum(ms), avg(ms), stddev(ms), p90(ms))`:                         0.02,
		`L::web:(corr(ms, load), median(load), rate_over_sum(ms)) [::1h]`:      0.03,
		`L::web:(sum(ms), avg(ms)) { zone = "a" } [::30m:1h]`:                  0.05,
		`L::web:(histogram(ms, 0, 100, 25))`:                                   0.05,
		`L::(L::web:(count(*) AS n) BY zone):(n) { n > 100000 }`:               0.03,
		`eval(A / B, A=L::web:(count(*)) { ms < 50 }, B=L::web:(count(*)))`:    0.03,
		`L::web:(count(*) AS n) { zone = "a" } BY zone SORDER BY sum(n) DESC `: 0.03,
	} {
		q := firstTime(query)
		got, want := f.ask(q), f.exactly(q)
		if got.Datasource != FromSample || want.Datasource != FromRows || want.Estimate != nil || 2*got.RowsScanned > want.RowsScanned {
			t.Errorf("%s came from %s, and read %d rows: %+v", query, got.Datasource, got.RowsScanned, got.Explanation.Samples[0])
		} else if worst := worstError(t, got, want); worst > tolerance {
			t.Errorf("%s is off by %g:\n%s", query, worst, render(got))
		}
		if again := f.ask(q); worstError(t, again, got) > 1e-12 || !slices.Equal(again.Warnings, got.Warnings) {
			t.Errorf("%s gave\n%s\nand then\n%s", query, render(got), render(again))
		}
	}
	if _, queries := f.MemoryInUse(); queries != 0 {
		t.Errorf("%d bytes are still held", queries)
	}
}

func TestABucketWithFewMatchesIsReadWhole(t *testing.T) {
	f, q := newWeb(t, Options{}), firstTime(`L::web:(count(*)) { late + 0 = 1 } [::1h]`)
	got, want := f.ask(q), f.exactly(q)
	if got.Datasource != FromSample || worstError(t, got, want) > 0.03 || got.Vectors[1].At(2) != want.Vectors[1].At(2) {
		t.Errorf("got\n%s\nwant\n%s%+v", render(got), render(want), got.Explanation.Samples[0])
	}
}

func TestTheStatedErrorCoversMatchesThatStopAtSomeTime(t *testing.T) {
	f := newFixture(t, Options{Manual: true, SampleRows: 400_000})
	const rows = 2_000_000
	f.fill(logs, "web", rows, func(row int, set func(string, column.Value)) { set("u", column.IntValue(int64(row/1000))) })
	f.restart()
	sampled := 0
	for limit := 1400; limit < rows/1000; limit += 13 {
		for _, field := range []string{"u", "u + 0"} {
			q := text(fmt.Sprintf("L::web:(count(*)) {%s < %d}", field, limit))
			q.DisableSummaries = true
			got, allowed := f.ask(q), 0.0
			if got.Estimate != nil {
				sampled, allowed = sampled+1, got.Estimate.CountError
			}
			if n := got.Vectors[1].At(0).Float(); math.Abs(n-float64(1000*limit)) > allowed*n {
				t.Errorf("%s gave %v within %v", q.Text, n, allowed)
			}
		}
	}
	if sampled < 20 {
		t.Errorf("only %d answers were sampled", sampled)
	}
}

func TestASampledSumStatesItsError(t *testing.T) {
	f, q := newWeb(t, Options{}), firstTime(`L::web:(sum(ms))`)
	got := f.ask(q)
	if stated := got.Estimate.SumError; stated == 0 || worstError(t, got, f.exactly(q)) > stated || !strings.Contains(got.Warnings[0], "summed or averaged field is within") {
		t.Errorf("got %+v\n%s", got.Estimate, render(got))
	}
}

func TestWhatIsNeverSampled(t *testing.T) {
	f := newWeb(t, Options{})
	f.fill(metrics, "cpu", 2*sampleRows, func(row int, set func(string, column.Value)) { set("v", column.IntValue(int64(row))) })
	const groups = "rollups, groups or chosen rows"
	cases := map[string]string{
		`M::cpu:(sum(v))`: "metrics",
		`L::web:(ms) ORDER BY ms DESC, time LIMIT 1`:            "raw rows",
		`L::web:(sum(ms)) [::1h:avg]`:                           groups,
		`L::web:(rate(ms)) [::1h]`:                              groups,
		`L::(L::web:(count(*) AS n) BY zone):(count(n))`:        groups,
		`L::(L::web:(avg(ms) AS a) BY zone):(sum(a))`:           groups,
		`L::web:(count(*)) { ms IN (L::tiny:(count(*))) }`:      "lists of values",
		`count(L::web:(count(*)) [::1h])`:                       `"count"`,
		`max(L::web:(count(*)) [::1h])`:                         `"max"`,
		`top((L::web:(count(*)) BY zone), 1)`:                   `"top"`,
		`series_sum(L::web:(avg(ms)) BY zone)`:                  `"series_sum"`,
		`L::web:(count(*) AS n) BY zone SORDER BY max(n)`:       "SORDER BY max",
		`L::web:(count(*)) BY zone HAVING max(ms) > 1`:          "max cannot",
		`eval(A / B, A=L::web:(count(*)), B=L::tiny:(max(ms)))`: "max cannot",
		`show_logging_field("web")`:                             "show_logging_field",

		`L::web:(count(*)) { rare + 0 = 1 }`:                 "matching rows, so the other blocks",
		`L::web:(count(*)) { missing + 0 = 1 }`:              "only 0 matching rows",
		`L::web:(count(*)) { concat(phase, "") != "" }`:      "so the other blocks",
		`L::web:(count(*), count(rare))`:                     "values for count",
		`L::web:(sum(CASE WHEN rare = 1 THEN 1 ELSE 0 END))`: "values for sum",
		`L::web:(count(late))`:                               "values for count",
		`L::web:(sum(ms - 49.5))`:                            "values for sum",
		`L::web:(count(*)) BY user`:                          "for each group",
		`L::web:(count(*)) [::1m]`:                           "fair sample",
		`L::web:(count(*)) { phase = "deploy" }`:             "rule out",
	}
	for _, call := range strings.Fields(`min(ms) max(ms) spread(ms) first(ms) last(ms) any(ms) top(ms,2) bottom(ms,2) mode(zone) collect(ms,3)
		collect_distinct(zone) distinct(zone) count_distinct(user) count(distinct(user)) count_series(*) p0(ms) percentile(ms,100) histogram_auto(ms) count(*),min(ms)`) {
		cases["L::web:("+call+")"] = "cannot be estimated"
	}
	for query, reason := range cases {
		q := firstTime(query)
		got, want := f.ask(q), f.exactly(q)
		if got.Datasource != FromRows || got.Estimate != nil || render(got) != render(want) || got.RowsScanned != want.RowsScanned {
			t.Errorf("%s came from %s and read %d rows, where a full scan reads %d", query, got.Datasource, got.RowsScanned, want.RowsScanned)
		}
		if samples := got.Explanation.Samples; len(samples) != 1 {
			t.Errorf("%s has %d explanations of sampling", query, len(samples))
		} else if !strings.Contains(samples[0].Reason, reason) {
			t.Errorf("%s is exact because %s, want %s", query, samples[0].Reason, reason)
		}
	}
}

func TestSamplingGivesWayToASummary(t *testing.T) {
	f, q := newWeb(t, Options{BackfillRows: 50_000}), text(`L::web:(count(*)) { ms < 50 } [::1h]`)
	q.Start, q.End = webStart, testTime
	first := f.ask(q)
	f.ask(q)
	if len(f.Summaries.Report().Summaries) != 1 {
		t.Fatal("two sampled queries admitted no summary")
	}
	// No answer reads much more than the first did, at any stage of the backfill.
	var stages []string
	for more := true; more; more = f.Summaries.Step(t.Context()) {
		answer := f.ask(q)
		if stages = append(stages, answer.Datasource); answer.RowsScanned > max(first.RowsScanned, sampleRows) {
			t.Errorf("%v: read %d rows", stages, answer.RowsScanned)
		}
		if answer.Datasource == FromStates && render(answer) != render(f.exactly(q)) {
			t.Errorf("%v: got\n%s", stages, render(answer))
		}
	}
	if stages[3] != FromSample || !slices.Equal(slices.Compact(stages), []string{FromSample, FromStates}) {
		t.Errorf("the answers came from %v", stages)
	}
}

func TestAnyHelpFromStatesMakesTheAnswerExact(t *testing.T) {
	f, narrow := newWeb(t, Options{}), text(`L::web:(count(*)) { ms < 50 }`)
	narrow.Start, narrow.End = webStart, webStart.Add(time.Hour)
	f.warm(narrow)
	wider, joined := narrow, narrow
	wider.End, joined.Text = testTime, `eval(A / B, A=L::web:(count(*)) { ms < 50 }, B=L::web:(count(*)) { ms < 9 })`
	for _, q := range []Query{joined, wider} {
		if got := f.ask(q); got.Datasource != FromStates || render(got) != render(f.exactly(q)) || got.RowsScanned <= sampleRows {
			t.Errorf("%s came from %s:\n%s", q.Text, got.Datasource, render(got))
		}
	}
}

func TestDeletesAreExactAndSamplesRespectThem(t *testing.T) {
	f, q := newWeb(t, Options{}), text(`L::web:(count(*))`)
	doomed := f.exactly(text(`L::web:(count(*)) { zone = "a" }`)).Vectors[1].At(0).Int()
	deleted, err := f.Delete(t.Context(), Deletion{Request: text(`L::web { zone = "a" }`).Request})
	if f.must(err); deleted.Rows != doomed {
		t.Errorf("deleted %d rows of %d", deleted.Rows, doomed)
	}
	q.DisableSummaries = true
	if got := f.ask(q); got.Datasource != FromSample || got.Vectors[1].At(0).Int() != webRows-doomed {
		t.Errorf("from %s:\n%s", got.Datasource, render(got))
	}
}

func TestSamplingCanBeTurnedOff(t *testing.T) {
	f := newFixture(t, Options{Manual: true, SampleRows: sampleRows, DisableSampling: true})
	f.fill(logs, "web", webRows, func(int, func(string, column.Value)) {})
	got := f.ask(text(`L::web:(count(*))`))
	if got.Datasource != FromRows || got.RowsScanned != webRows || !strings.Contains(got.Explanation.Samples[0].Reason, "on this server") {
		t.Errorf("from %s: %+v", got.Datasource, got.Explanation.Samples)
	}
}
