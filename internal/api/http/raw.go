package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/timezone"
)

// maxQueries is more than the panels of any dashboard.
const maxQueries = 100

func (h *Handler) serveRawQuery(x *exchange) error {
	body, err := h.readQueryBody(x)
	if err != nil {
		return err
	}
	var request keys
	malformed := json.Unmarshal(body, &request.values)
	if err := h.authorize(x, request.text("token")); err != nil {
		return err
	}
	const example = `{"queries": [{"query": "L::*:(count(*))"}]}`
	if malformed != nil {
		return badRequest("the body must be a JSON object such as %s: %v", example, malformed)
	}
	zone := request.text("tz")
	queries, err := request.queries(x, example, func(k *keys) db.Query { return k.query(zone) })
	if err != nil {
		return err
	}
	return h.answer(x, queries, x.replyAnswers)
}

// queries reads each query that a request lists.
func (k *keys) queries(x *exchange, example string, read func(*keys) db.Query) ([]db.Query, error) {
	// An array keeps a long list from being built only to be refused.
	var listed [maxQueries + 1]json.RawMessage
	k.decode("queries", "a list", &listed)
	explain := k.flag("echo_explain")
	switch {
	case k.err != nil:
		return nil, k.err
	case listed[0] == nil:
		return nil, badRequest("the body has no queries; send one such as %s", example)
	case listed[maxQueries] != nil:
		return nil, refusal(http.StatusRequestEntityTooLarge, "limit_exceeded", "the limit of %d queries in a request is exceeded", maxQueries)
	}
	count := 0
	for listed[count] != nil {
		count++
	}
	queries, now := make([]db.Query, count), x.db.Now()
	for i := range queries {
		var own keys
		if json.Unmarshal(listed[i], &own.values) != nil {
			own.fail("each query must be an object, as in %s", example)
		}
		if queries[i] = read(&own); own.err != nil {
			return nil, &queryError{i, count, own.err}
		}
		queries[i].Now, queries[i].Explain = now, explain
	}
	return queries, nil
}

// keys reads a JSON object in which 0, "" and null mean unset, whatever a key's type. It keeps its first error.
type keys struct {
	values map[string]json.RawMessage
	err    error
}

func (k *keys) fail(format string, args ...any) { k.err = cmp.Or(k.err, badRequest(format, args...)) }

func (k *keys) decode(name, kind string, into any) {
	switch raw := k.values[name]; string(raw) {
	case "", "0", `""`, "null":
	default:
		if json.Unmarshal(raw, into) != nil {
			k.fail("%s must be %s, not %.40s", name, kind, raw)
		}
	}
}

func (k *keys) text(name string) (value string) {
	k.decode(name, "a string", &value)
	return value
}

func (k *keys) flag(name string) (value bool) {
	k.decode(name, "true or false", &value)
	return value
}

// count takes 60000.0 too, since some clients have only floats.
func (k *keys) count(name string) int {
	const kind = "a whole number that is not negative"
	var value float64
	if k.decode(name, kind, &value); value < 0 || value != math.Trunc(value) {
		k.fail("%s must be %s, not %v", name, kind, value)
	}
	return int(min(value, 1<<53))
}

func (k *keys) duration(name string) time.Duration {
	text := k.text(name)
	d, ok := syntax.ParseDuration(cmp.Or(text, "0"))
	if !ok {
		k.fail("%s must be a duration such as 30s or 7d, not %.40q", name, text)
	}
	return d
}

func (k *keys) query(defaultZone string) (q db.Query) {
	switch language := k.text("qtype"); strings.ToLower(language) {
	case "", "dql":
	case "promql":
		k.fail("this version of Weir does not support PromQL; use qtype dql")
	default:
		k.fail("qtype %.40q is not known; use dql", language)
	}
	if q.Text, q.Conditions = k.text("query"), k.text("conditions"); strings.TrimSpace(q.Text) == "" {
		k.fail("query is missing")
	}
	q.Start, q.End = k.timeRange("time_range")
	interval := k.count("interval")
	if int64(interval) > math.MaxInt64/int64(time.Millisecond) {
		k.fail("interval is too long; its unit is milliseconds")
	}
	q.Interval, q.MaxPoints, q.AlignTime = time.Duration(interval)*time.Millisecond, k.count("max_point"), k.flag("align_time")
	q.Limit, q.Offset, q.SLimit, q.SOffset = k.count("limit"), k.count("offset"), k.count("slimit"), k.count("soffset")
	if q.OrderBy, q.SOrderBy = k.orderings("order_by"), k.orderings("sorder_by"); len(q.OrderBy) == 0 {
		q.OrderBy = k.orderings("orderby")
	}
	q.DisableSampling = k.flag("disable_sampling")
	q.DisableSummaries, q.SingleColumn = k.flag("disable_streaming_aggregation"), k.flag("disable_multiple_field")
	q.MaxDuration, q.Timeout = k.duration("max_duration"), k.duration("search_timeout")
	var err error
	if q.Zone, err = timezone.Parse(cmp.Or(k.text("tz"), defaultZone)); err != nil {
		k.fail("%v", err)
	}
	q.Cursor, q.Indexes = k.cursor(), k.indexes()
	return q
}

func (k *keys) timeRange(name string) (start, end time.Time) {
	const kind = "[start, end] in epoch milliseconds"
	var ends [3]*float64
	if k.decode(name, kind, &ends); ends[2] != nil {
		k.fail("%s must be %s", name, kind)
	}
	instant := func(millis *float64) time.Time {
		if millis == nil || *millis == 0 {
			return time.Time{}
		}
		if *millis < float64(column.MinTime/1e6) || *millis > float64(column.MaxTime/1e6) {
			k.fail("%s must be %s, but %.0f is outside the years 1700 to 2249", name, kind, *millis)
			return time.Time{}
		}
		return time.UnixMilli(int64(*millis))
	}
	return instant(ends[0]), instant(ends[1])
}

func (k *keys) orderings(name string) (orderings []dql.Ordering) {
	const kind = `a list of up to 63 entries such as {"time": "desc"} or {"column": "time", "order": "desc"}`
	var entries [64]map[string]string
	if k.decode(name, kind, &entries); entries[len(entries)-1] != nil {
		k.fail("%s must be %s", name, kind)
	}
	for _, entry := range entries {
		if len(entry) == 0 {
			continue
		}
		field, direction := entry["column"], entry["order"]
		if field == "" && len(entry) == 1 {
			for field, direction = range entry {
				break
			}
		}
		direction = strings.ToLower(direction)
		if field == "" || direction != "" && direction != "asc" && direction != "desc" {
			k.fail("%s must be %s", name, kind)
		}
		orderings = append(orderings, dql.Ordering{Column: field, Desc: direction == "desc"})
	}
	return orderings
}

func (k *keys) cursor() (cursor dql.Cursor) {
	var at float64
	k.decode("cursor_time", "a number", &at)
	var after [3]any
	k.decode("search_after", "a list", &after)
	cursor.Time, cursor.Search = int64(min(max(at, -1), 1<<62)), bytes.HasPrefix(k.values["search_after"], []byte("["))
	if cursor.After, _ = after[1].(string); after[0] != nil && cursor.After == "" || after[2] != nil {
		k.fail("search_after must be [] or what the last reply gave")
	}
	return cursor
}

func (k *keys) indexes() (names []string) {
	const kind = "a list of up to 63 names"
	var listed [64]string
	if k.decode("indexes", kind, &listed); listed[len(listed)-1] != "" {
		k.fail("indexes must be %s", kind)
	}
	return slices.DeleteFunc(listed[:], func(name string) bool { return name == "" })
}
