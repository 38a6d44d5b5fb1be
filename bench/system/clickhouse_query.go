package system

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/workload"
)

// Weir keeps a field's integers and floats in separate columns, and every duration has a decimal point.
const clickHouseRow = `intDiv(time_ns, 1000000) AS time, service_text AS service, host_text AS host, cluster_text AS cluster,
	status_int AS status, level_text AS level, method_text AS method, path_text AS path, user_id_int AS user_id,
	duration_ms_float AS duration_ms, bytes_int AS bytes, trace_id_text AS trace_id, message_text AS message`

// clickHouseSQL is written by hand, with the estimates that a user of ClickHouse would choose. It has every query, and the exact panels.
var clickHouseSQL = map[string]struct {
	value, where, by string
	step             time.Duration
}{
	"Q1":  {"count()", "", "", time.Hour},
	"Q2":  {"avg(duration_ms_float)", "cluster_text = 'us-east'", "", time.Hour},
	"Q3":  {"count()", "status_int >= 500", "service_text", 5 * time.Minute},
	"Q4":  {"quantile(0.99)(duration_ms_float)", "", "service_text", time.Hour},
	"Q5":  {"uniqCombined(user_id_int)", "", "", time.Hour},
	"Q6":  {"sum(bytes_int)", "", "path_text", 0},
	"Q7":  {"count()", "position(message_text, 'deadlock') > 0", "", 0},
	"Q8a": {},
	"Q8b": {},
	"P1":  {"count()", "", "", 30 * time.Second},
	"P2":  {"count()", "", "status_int", time.Minute},
	"P3":  {"count()", "status_int >= 500", "service_text", time.Minute},
	"P6":  {"count()", "", "service_text", 5 * time.Minute},
	"P7":  {"avg(duration_ms_float)", "", "cluster_text", 5 * time.Minute},
	"P9":  {"count()", "position(message_text, 'timeout') > 0", "", 5 * time.Minute},
	"P10": {"sum(bytes_int)", "", "path_text", 0},
	"P11": {"count()", "", "level_text", 10 * time.Minute},
	"P12": {"sum(bytes_int)", "", "method_text", 10 * time.Minute},
	"P14": {"count()", "status_int = 429", "cluster_text", 10 * time.Minute},
	"P15": {"max(duration_ms_float)", "", "host_text", 0},
	"P16": {"count()", "", "", 0},
	"P17": {"avg(duration_ms_float)", "cluster_text = 'us-east'", "", 15 * time.Minute},
	"P20": {"sum(bytes_int)", "status_int >= 400", "path_text", 0},
}

// Form returns the hand-written SQL for a query, if there is any. It reads the Distributed table that Weir keeps over its own.
func (c *ClickHouse) Form(query workload.Query) (_ Form, exists bool) {
	tolerance := answer.Exact(query.Kind)
	if query.Kind == workload.Quantile || query.Kind == workload.Distinct {
		tolerance = answer.Tolerance{Error: 0.03, OfMedian: true}
	}
	_, exists = clickHouseSQL[query.ID]
	return Form{Tolerance: tolerance, Ask: func(ctx context.Context, times workload.Range) (answer.Answer, time.Duration, error) {
		return c.ask(ctx, query, times)
	}}, exists
}

func (c *ClickHouse) ask(ctx context.Context, query workload.Query, times workload.Range) (none answer.Answer, _ time.Duration, err error) {
	if c.table == "" {
		if c.table, err = c.shards[0].sql(ctx, "SELECT name FROM system.tables WHERE database = 'bench' AND engine = 'Distributed'"); err != nil {
			return none, 0, err
		}
	}
	body, elapsed, err := c.shards[0].call(ctx, http.MethodPost, "/", "text/plain", []byte(c.statement(query, times)+" FORMAT JSONEachRow"))
	if err != nil {
		return none, 0, err
	}
	parsed, err := answer.FromLines(query, body)
	return parsed, elapsed, err
}

func (c *ClickHouse) statement(query workload.Query, times workload.Range) string {
	q := clickHouseSQL[query.ID]
	from := fmt.Sprintf(" FROM bench.%s WHERE time_ns >= %d AND time_ns < %d AND ", c.table, times.Start*1e6, times.End*1e6)
	if query.Kind == workload.Newest {
		return fmt.Sprintf("SELECT %s%s%s_text = '%s' ORDER BY time_ns DESC LIMIT 100", clickHouseRow, from, query.Field, query.Value)
	}
	outputs, tail, joint := q.value+" AS value", "", " GROUP BY "
	if q.step > 0 {
		outputs += fmt.Sprintf(", intDiv(time_ns, %d) * %d AS time", q.step.Nanoseconds(), q.step.Milliseconds())
		tail, joint = joint+"time", ", "
	}
	if q.by != "" {
		outputs, tail = outputs+", "+q.by+" AS "+query.By, tail+joint+query.By
	}
	if query.Kind == workload.Top {
		tail += " ORDER BY value DESC LIMIT 10"
	}
	return "SELECT " + outputs + from + cmp.Or(q.where, "1") + tail
}
