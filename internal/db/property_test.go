package db

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/timezone"
	"github.com/weirdb/weir/internal/warehouse/warehousetest"
)

var seeds = flag.Int("seeds", 12, "number of random histories to check against the model")

// TestAnswersMatchTheModel runs random histories of writes, upkeep, restarts and
// queries. Every query must give the same answer from states, from a scan and from the model.
func TestAnswersMatchTheModel(t *testing.T) {
	runHistories(t, *seeds, newFixture)
}

func TestAnswersOfAWarehouseMatchTheModel(t *testing.T) {
	warehousetest.Each(t, func(t *testing.T, open warehousetest.Open) { runHistories(t, (*seeds+5)/6, inWarehouse(open)) })
}

func runHistories(t *testing.T, count int, open setup) {
	accelerated, asked := 0, 0
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			h := newHistory(t, seed, open)
			for range 160 {
				h.act()
			}
			stored := int64(len(h.rows))
			if h.offload(); h.Warehouse != nil {
				stored -= h.held()
			}
			h.close()
			if report, err := Check(t.Context(), h.objects); err != nil || !report.OK() || report.Rows != stored {
				t.Fatalf("check gave %+v, %v; want %d sound rows", report, err, stored)
			}
			accelerated, asked = accelerated+h.accelerated, asked+h.asked
		})
	}
	t.Logf("%d of %d answers came from states", accelerated, asked)
	if 5*accelerated < asked {
		t.Error("too few answers came from states for the comparison to mean much")
	}
}

type history struct {
	*fixture
	*rand.Rand
	rows []modelRow
	// panels are shapes that recur, as a dashboard's do.
	panels             []modelQuery
	accelerated, asked int
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func newHistory(t *testing.T, seed uint64, open setup) *history {
	r := rand.New(rand.NewPCG(seed, 1))
	h := &history{Rand: r, fixture: open(t, Options{
		Manual: true, SummaryBytes: pick[int64](r, 1<<20, 8<<20, 256<<20), BackfillRows: pick(r, 50, 3000, 0),
	})}
	for panel := range 3 {
		h.panels = append(h.panels, modelQuery{
			sources: pick(r, []string{"a"}, []string{"a", "b"}), filter: pick(r, modelFilters...),
			by:         pick(r, nil, []string{"host"}, []string{"status", "host"}),
			aggregates: h.someAggregates(), varies: panel == 0,
		})
	}
	return h
}

func (h *history) someAggregates() []string {
	names := slices.Sorted(maps.Keys(modelAggregates))
	h.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:1+h.IntN(5)]
}

// instant favours a busy hour around the night when Europe's clocks go back, and the edges of cells.
func (h *history) instant() time.Time {
	spread := pick(h.Rand, 2*time.Minute, time.Hour, time.Hour, 30*time.Hour, 12*24*time.Hour)
	t := time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC).Add(time.Duration(h.Int64N(int64(2*spread))) - spread)
	return t.Truncate(pick(h.Rand, 1, time.Millisecond, time.Millisecond, time.Second, 10*time.Second, 5*time.Minute)).Add(pick[time.Duration](h.Rand, 0, 0, 0, -1))
}

func (h *history) act() {
	ctx := h.t.Context()
	switch n := h.IntN(100); {
	case n < 24:
		h.write(pick(h.Rand, 1, 1, 5, 60, 400, 400, 2500))
	case n < 28:
		h.must(h.some().Store.Seal(ctx))
		h.load()
	case n < 31:
		h.must(h.some().Store.Compact(ctx))
		h.offload()
	case n < 42:
		h.some().Summaries.Step(ctx)
	case n < 52:
		h.settle()
	case n < 53:
		for _, s := range h.Summaries.Report().Summaries {
			h.drop(s.ID)
		}
	case n < 55:
		h.restart()
	case n < 56:
		h.crash()
	case n < 59:
		h.pass(pick(h.Rand, 11*time.Minute, 40*time.Hour))
	default:
		h.query()
	}
}

func (h *history) write(count int) {
	source := pick(h.Rand, "a", "a", "b", "c")
	rows := make([]modelRow, count)
	for i := range rows {
		number := math.Round(h.NormFloat64()*4000) / 100
		rows[i] = modelRow{h.instant(), source, map[string]any{
			"host":    pick[any](h.Rand, "h1", "h1", "h2", "h3", "", nil),
			"status":  pick[any](h.Rand, int64(200), int64(200), int64(404), int64(503), "503", 503.0, "n/a", nil),
			"v":       pick[any](h.Rand, number, number, int64(number), modelText(number), true, "none", nil),
			"n":       pick[any](h.Rand, h.Int64N(50), nil),
			"user":    pick[any](h.Rand, h.Int64N(3000), fmt.Sprint(h.IntN(3000)), fmt.Sprint("u", h.IntN(20)), nil),
			"message": fmt.Sprint("event ", h.IntN(1000), pick(h.Rand, " rare", " rarely", "", "", "", "", "", "")),
		}}
		if count == 400 { // Columns of one type take other paths.
			rows[i].fields["status"], rows[i].fields["v"] = pick[int64](h.Rand, 200, 404, 500), number
		}
	}
	_, err := h.Write(h.t.Context(), logs, "", func(emit func(*column.Batch) error) ([]byte, error) {
		b := column.NewBuilder(source, emit)
		for _, r := range rows {
			for _, name := range slices.Sorted(maps.Keys(r.fields)) {
				b.Set(b.Slot(name), valueOf(r.fields[name]))
			}
			h.must(b.EndRow(r.time.UnixNano()))
		}
		return nil, b.Flush()
	})
	h.must(err)
	h.rows = append(h.rows, rows...)
}

func valueOf(v any) column.Value {
	switch v := v.(type) {
	case int64:
		return column.IntValue(v)
	case float64:
		return column.FloatValue(v)
	case string:
		return column.StringValue(v)
	case bool:
		return column.BoolValue(v)
	}
	return column.Value{}
}

func (h *history) query() {
	m := pick(h.Rand, h.panels[0], h.panels[0], h.panels[1], h.panels[2])
	if m.varies && h.IntN(5) > 0 {
		m.filter = m.filter.and(pick(h.Rand, modelVariables...))
	}
	if m.varies && len(m.by) > 0 && h.IntN(5) == 0 {
		m.by = m.by[1:]
	}
	if h.IntN(8) == 0 {
		m.aggregates = h.someAggregates()
	}
	var err error
	m.zone, err = timezone.Parse(pick(h.Rand, "UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "-03:30"))
	h.must(err)
	if m.start, m.end = h.instant(), h.instant(); m.end.Before(m.start) {
		m.start, m.end = m.end, m.start
	}
	m.step = pick(h.Rand, 0, 0, 2*time.Second, 10*time.Second, 108*time.Second, time.Minute, 7*time.Minute, time.Hour, 5*time.Hour, 24*time.Hour, 7*24*time.Hour)
	if m.step > 0 && m.end.Sub(m.start) > 1500*m.step {
		m.step = time.Hour
	}
	q := Query{Request: dql.Request{Text: m.String(), Start: m.start, End: m.end, Zone: m.zone}}
	label := fmt.Sprintf("%s from %s to %s in %s", m, m.start, m.end, m.zone)
	fast := h.ask(q)
	q.DisableSummaries = true
	raw := h.ask(q)
	if h.asked++; fast.Datasource == FromStates {
		h.accelerated++
	}
	if problem := cmp.Or(differenceFromModel(raw, m, h.rows), differenceBetween(fast, raw)); problem != "" {
		h.t.Fatalf("%s: %s\n%+v", label, problem, fast.Explanation.Scans)
	}
}

func differenceFromModel(a *Answer, m modelQuery, rows []modelRow) string {
	groups, buckets := m.answer(rows)
	if len(a.Series) != len(groups) {
		return fmt.Sprintf("%d series, want %d", len(a.Series), len(groups))
	}
	for _, s := range a.Series {
		group := groups[fmt.Sprintf("%q", s.Tags)]
		delete(groups, fmt.Sprintf("%q", s.Tags))
		if group == nil || !slices.Equal(a.Vectors[0].Ints()[s.Start:s.End], buckets) {
			return fmt.Sprintf("series %q is unexpected or has the wrong times", s.Tags)
		}
		for i, bucket := range buckets {
			for k, name := range m.aggregates {
				want, got := nothing, a.Vectors[1+k].At(s.Start+i)
				if members, occupied := group[bucket]; occupied {
					want = modelAggregates[name](members)
				}
				if got.IsNull() != math.IsNaN(want.value) || math.Abs(got.Float()-want.value) > want.slack {
					return fmt.Sprintf("%s of %q at %d is %v, want %v", name, s.Tags, bucket, got, want)
				}
			}
		}
	}
	return ""
}

// differenceBetween allows nothing but rounding in float sums and deviations.
func differenceBetween(fast, raw *Answer) string {
	sameSeries := func(a, b dql.Series) bool { return slices.Equal(a.Tags, b.Tags) && a.End-a.Start == b.End-b.Start }
	if !slices.EqualFunc(fast.Series, raw.Series, sameSeries) {
		return "the accelerated answer has other series"
	}
	for i, s := range fast.Series {
		for k, name := range fast.Columns {
			mayRound := strings.HasPrefix(name, "sum") || strings.HasPrefix(name, "avg") || strings.HasPrefix(name, "stddev")
			for row := range s.End - s.Start {
				a, b := fast.Vectors[k].At(s.Start+row), raw.Vectors[k].At(raw.Series[i].Start+row)
				floats := a.Kind() == column.Float && b.Kind() == column.Float
				if a != b && (!mayRound || !floats || math.Abs(a.Float()-b.Float()) > 1e-12*(1+math.Abs(b.Float()))) {
					return fmt.Sprintf("%s of %q is %v accelerated and %v raw", name, s.Tags, a, b)
				}
			}
		}
	}
	return ""
}
