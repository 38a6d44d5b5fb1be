package sqltest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/warehouse"
	"github.com/weirdb/weir/internal/warehouse/warehousetest"
)

// event is a row of the model. Its fields are those of eventFieldNames.
type event struct {
	time          time.Time
	source, index string
	fields        [6]column.Value
}

var eventFieldNames = [...]string{"batch", "service", "status", "ms", "size", "ok"}

// eventAnchors are the times around which rows lie: now, the ends of months, and awkward changes of clocks.
var eventAnchors = []string{
	"2026-10-28T11:00:00Z", "2026-10-28T11:00:00Z", "2026-10-25T01:00:00Z", "2026-10-03T15:30:00Z", "2026-09-30T23:00:00Z",
	"2026-11-01T05:00:00Z", "2026-09-06T04:00:00Z", "2010-11-07T02:31:00Z", "1969-12-31T23:59:00Z",
}

var eventZones = []string{"UTC", "UTC", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "America/St_Johns"}

// eventHistory changes the logs, and keeps the table "model" with the same rows.
type eventHistory struct {
	*Rig
	*rand.Rand
	shards  []*Rig
	rows    []event
	batches int64
	// mess is how often a value is of an unusual kind, in percent.
	mess      int
	hasFloats bool
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (h *eventHistory) instant() time.Time {
	anchor, _ := time.Parse(time.RFC3339, oneOf(h.Rand, eventAnchors...))
	spread := oneOf(h.Rand, time.Microsecond, time.Minute, 2*time.Hour, 48*time.Hour)
	return anchor.Add(time.Duration(h.Int64N(int64(2*spread))) - spread)
}

func (h *eventHistory) value(usual column.Value, unusual ...column.Value) column.Value {
	if h.IntN(100) < h.mess {
		return oneOf(h.Rand, unusual...)
	}
	return usual
}

func (h *eventHistory) write(count int) {
	h.batches++
	source, index := oneOf(h.Rand, "web", "web", "job"), []string{"default", "audit", "default"}[h.batches%3]
	text, integer, float, none := column.StringValue, column.IntValue, column.FloatValue, column.Value{}
	_, err := h.shards[int(h.batches/2)%len(h.shards)].DB.Write(h.T.Context(), table.ID{Namespace: "L", Index: index}, "", func(emit func(*column.Batch) error) ([]byte, error) {
		b := column.NewBuilder(source, emit)
		for n := range count {
			e := event{h.instant(), source, index, [...]column.Value{
				integer(h.batches),
				h.value(text(oneOf(h.Rand, "cart", "pay", "200")), none, text(""), integer(200), float(1.5), text("true"), column.BoolValue(true), text("200.0"), column.JSONValue(`["cart"]`)),
				h.value(integer(oneOf[int64](h.Rand, 200, 404, 500, 503)), none, text("503")),
				h.value(integer(h.Int64N(300)), none, float(float64(h.IntN(99))/4), float(7), float(math.NaN()), float(math.Inf(1)), integer(1<<62)),
				h.value(integer(h.Int64N(20)), none, text("n/a"), text(""), text("007"), integer(math.MaxInt64)),
				h.value(column.BoolValue(h.IntN(2) == 0), none),
			}}
			if h.batches <= 2 && n < 2 { // These rows are never deleted. They settle the indexes, and the types of all but ms.
				e.fields = [...]column.Value{integer(0), text("cart"), integer(200), integer(1), []column.Value{text("n/a"), integer(1)}[n], column.BoolValue(true)}
			}
			for i, v := range e.fields {
				if !v.IsNull() {
					b.Set(b.Slot(eventFieldNames[i]), v)
				}
			}
			h.Must(b.EndRow(e.time.UnixNano()))
			h.rows = append(h.rows, e)
		}
		return nil, b.Flush()
	})
	h.Must(err)
}

func (h *eventHistory) delete() {
	batch := 1 + h.Int64N(h.batches)
	_, err := h.DB.Delete(h.T.Context(), db.Deletion{Request: dql.Request{Text: fmt.Sprintf("L::* { batch = %d }", batch), Indexes: []string{"default", "audit"}}})
	h.Must(err)
	h.rows = slices.DeleteFunc(h.rows, func(e event) bool { return e.fields[0].Int() == batch })
}

// remodel fills the table in which size_number is what size means where a number is needed.
func (h *eventHistory) remodel() {
	if h.DB.Warehouse == nil { // A warehouse's fields keep the types of rows that were deleted.
		h.hasFloats = false
	}
	var rows []string
	for _, e := range h.rows {
		values := []string{"'" + e.time.Truncate(time.Microsecond).Format(time.RFC3339Nano) + "'", "'" + e.source + "'", "'" + e.index + "'"}
		number := e.fields[4]
		if number.Kind() == column.String {
			number = column.ParseNumber(number.Text())
		}
		for _, v := range append(e.fields[:], number) {
			if values = append(values, "'"+string(v.AppendText(nil))+"'"); v.IsNull() {
				values[len(values)-1] = "NULL"
			}
		}
		if rows = append(rows, "("+strings.Join(values, ",")+")"); e.fields[3].Kind() == column.Float {
			h.hasFloats = true
		}
	}
	msType := "bigint"
	if h.hasFloats {
		msType = "float8"
	}
	h.Exec(`DROP TABLE IF EXISTS model`)
	h.Exec(`CREATE TABLE model (time timestamptz, source text, index text, batch bigint, service text, status bigint, ms ` + msType + `, size text, ok boolean, size_number bigint)`)
	h.Exec(`INSERT INTO model VALUES ` + strings.Join(rows, ","))
}

var (
	eventBuckets = []string{
		"date_bin('5 minutes', time, '2000-01-01 00:00Z')", "date_bin('7 hours', time, '2026-10-28 03:17:01.5Z')", "date_bin('1 second', time, now())",
		"date_trunc('minute', time)", "date_trunc('hour', time)", "date_trunc('day', time)", "date_trunc('week', time)", "date_trunc('month', time)", "date_trunc('year', time)",
		"date_trunc('hour', time, ZONE)", "date_trunc('day', time, ZONE)", "date_trunc('quarter', time, ZONE)",
		"date_trunc('day', time AT TIME ZONE ZONE)", "date_trunc('hour', time AT TIME ZONE ZONE)", "date_trunc('hour', time) + interval '1 hour'",
		"time_bucket('10 minutes', time)", "time_bucket('2 months', time)", "time_bucket('1 hour', time, ZONE)", "time_bucket('3 days', time, ZONE)",
		"floor(extract(epoch from time)/60)*60", "floor(extract(epoch from time)/0.5)*0.5", "(floor(extract(epoch from time)/300)*300)::bigint * 1000",
		"to_timestamp(floor(date_part('epoch', time)/3600)*3600)", "(floor(extract(epoch from time)/60)*0.1)::int", "extract(hour from date_trunc('hour', time))", "time::date",
	}
	eventKeys  = []string{"service", "service", "status", "ms", "size", "ok", "source", "index", "upper(service)", "status / 100", "SIZE % 2", "1 + 1"}
	eventCalls = []string{
		"count(*)", "count(ms)", "count(size)", "count(SIZE + 0)", "sum(ms)", "avg(ms)", "min(ms)", "max(ms)", "sum(status)", "avg(status::float8)", "sum(SIZE)", "max(SIZE)", "avg(SIZE)",
		"min(service || '')", "max(source)", "max(time)", "count(*) FILTER (WHERE status >= 500)", "sum(ms) FILTER (WHERE service <> 'pay')", "sum(1000 / (status - 200)) FILTER (WHERE status > 200)",
		"approx_percentile(ms, 0.9)", "approx_percentile(SIZE, 0.5)", "approx_count_distinct(service)", "approx_count_distinct(ms)", "approx_count_distinct(status)",
		"count(DISTINCT service)", "stddev(status)", "bool_and(ok)", "sum(status * 0.5)", "squares(status)", "sum(100 / (status - 404))",
	}
	eventConditions = []string{
		"source = 'web'", "source <> 'web'", "source LIKE 'j%'", "index = 'default'", "index <> 'none'", "status >= 500", "404 > status", "status IN (200, 503)", "status <> 200", "status NOT IN (404, 500)",
		"service = 'cart'", "service = '200'", "service = ''", "service IN ('pay', 'true')", "service <> 'cart'", "service > 'd'", "service IS NULL", "NOT (service = 'cart' OR ok)",
		"(service = 'cart' OR service = 'pay' OR ms > 200)", "ms > 100", "ms <= 7", "ms = 7", "ms <> 7", "ms > 20.5", "SIZE > 5", "SIZE = 7", "SIZE <> 7", "size = 'n/a'", "ok", "ok = false", "ok <> true",
		"service LIKE '%a_t'", "service NOT LIKE '2%'", "service ILIKE 'PA%'", "service < 'cart'", "ms IS NOT NULL", "NOT (ms >= 7 AND status IN (200, 404))", "ms NOT IN (7, 0.25)",
		"status <> 200 AND 1000 / (status - 200) > 3", "time >= INSTANT", "time > INSTANT", "time <= INSTANT", "time < INSTANT", "time BETWEEN INSTANT AND now()", "time > now() - interval '30 days'",
	}
)

// query returns one with the places for a table, and for size as a number.
func (h *eventHistory) query() string {
	some := func(most int, from []string) (list []string) {
		for range h.IntN(most + 1) {
			list = append(list, oneOf(h.Rand, from...))
		}
		return list
	}
	from, keys := "TABLE", some(2, eventKeys)
	switch h.IntN(10) {
	case 0, 1:
	case 2:
		from, keys = "tumble(TABLE, time, interval '15 minutes')", append(keys, oneOf(h.Rand, "window_start", "window_end", "window_start, window_end"))
	default:
		keys = append(keys, oneOf(h.Rand, eventBuckets...))
	}
	where := " FROM " + from + " WHERE " + strings.Join(append(some(3, eventConditions), "true"), " AND ")
	text := "SELECT " + strings.Join(slices.Concat(keys, some(2, eventCalls), []string{oneOf(h.Rand, eventCalls...)}), ", ") + where
	if h.IntN(12) == 0 {
		text = fmt.Sprintf("SELECT time %s ORDER BY time %s LIMIT %d OFFSET %d", where, oneOf(h.Rand, "ASC", "DESC"), 1+h.IntN(9), h.IntN(3))
	} else if len(keys) > 0 {
		text += " GROUP BY " + strings.Join(keys, ", ")
	}
	instant := "'" + oneOf(h.Rand, h.rows...).time.Truncate(time.Microsecond).Format(time.RFC3339Nano) + "'"
	text = strings.NewReplacer("TIME ZONE", "TIME ZONE", "ZONE", "'"+oneOf(h.Rand, eventZones...)+"'", "INSTANT", instant).Replace(text)
	return "SET TIME ZONE '" + oneOf(h.Rand, eventZones...) + "'; " + text
}

func (h *eventHistory) spell(text string) (spelled string, accelerated bool) {
	answer, err := h.Try(text)
	if err != nil {
		if !strings.Contains(err.Error(), "division by zero") {
			h.T.Fatalf("%s\n%v", text, err)
		}
		return err.Error(), false
	}
	lines := answer.Lines()
	if !strings.Contains(text, "ORDER BY") {
		slices.Sort(lines)
	}
	for _, c := range answer.Columns {
		lines = append(lines, c.Type.String())
	}
	return strings.Join(lines, "\n"), answer.Accelerated
}

func (h *eventHistory) check(query, when string) (accelerated bool) {
	want, _ := h.spell(strings.NewReplacer("TABLE", "model", "SIZE", "size_number").Replace(query))
	query = strings.NewReplacer("TABLE", "logs", "SIZE", "size").Replace(query)
	for _, summaries := range []string{"off", "on"} {
		var got string
		if got, accelerated = h.spell("SET streaming_aggregation = " + summaries + "; " + query); got != want {
			h.T.Fatalf("%s, with summaries %s:\n%s\ngot\n%.1500s\nwant\n%.1500s", when, summaries, query, got, want)
		}
	}
	return accelerated
}

func (r *Rig) settleSummaries() {
	for r.DB.Summaries.Step(r.T.Context()) {
	}
}

func (h *eventHistory) settleSummaries() {
	for _, r := range h.shards {
		r.settleSummaries()
	}
}

func TestAggregatesOfEventsEqualThoseOfATable(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := Open(t, db.Options{Manual: true, Now: new(clock).now})
			compareEventsWithATable(t, seed, []*Rig{r}, r.Restart)
		})
	}
}

func TestAggregatesInAWarehouseEqualThoseOfATable(t *testing.T) {
	t.Parallel()
	warehousetest.Each(t, func(t *testing.T, open warehousetest.Open) {
		r := Open(t, db.Options{Manual: true, Now: new(clock).now, Warehouse: warehouse.Options{Driver: open(t)}})
		compareEventsWithATable(t, *firstSeed, []*Rig{r}, r.Restart)
	})
}

func compareEventsWithATable(t *testing.T, seed int, shards []*Rig, restart func()) {
	h := &eventHistory{Rig: shards[0], shards: shards, Rand: rand.New(rand.NewPCG(uint64(seed), 7))}
	h.Exec(`CREATE FUNCTION add_square(s bigint, x bigint) RETURNS bigint RETURN s + coalesce(x * x, 1)`)
	h.Exec(`CREATE FUNCTION add_both(a bigint, b bigint) RETURNS bigint RETURN a + b`)
	h.Exec(`CREATE AGGREGATE squares(bigint) (stype = bigint, sfunc = add_square, combinefunc = add_both, initcond = '0')`)
	h.mess = oneOf(h.Rand, 0, 0, 10)
	for range 4 {
		h.write(80)
	}
	var queries []string
	for range 20 {
		queries = append(queries, h.query())
	}
	seal := func() { h.Must(h.DB.Store.Seal(t.Context())) }
	for _, step := range []struct {
		name   string
		change func()
		// warm says that summaries must serve many of the queries.
		warm bool
	}{
		{"at first", func() {}, false},
		{"the second time", seal, false},
		{"warm", h.settleSummaries, true},
		{"after late rows", func() { h.write(30) }, true},
		{"after odd rows", func() { h.mess = oneOf(h.Rand, 3, 20); h.write(30); h.settleSummaries() }, false},
		{"after a delete", h.delete, false},
		{"after another", func() { h.delete(); h.settleSummaries() }, false},
		{"after a restart", func() { h.settleSummaries(); restart() }, true},
	} {
		step.change()
		h.offload()
		h.remodel()
		accelerated := 0
		for _, query := range queries {
			if h.check(query, step.name) {
				accelerated++
			}
		}
		if step.warm && accelerated < len(queries)/4 {
			t.Errorf("%s, only %d of %d queries used summaries", step.name, accelerated, len(queries))
		}
	}
}
