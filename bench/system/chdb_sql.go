package system

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirdb/weir/bench/workload"
)

// ViewSlice is the time that one row of a hand-made view covers.
const ViewSlice = 10 * time.Second

// chdbTable takes the codec, further indexes and the order.
const chdbTable = `CREATE TABLE access (
	time DateTime64(3, 'UTC') CODEC(Delta, %[1]s), service LowCardinality(String) CODEC(%[1]s), host LowCardinality(String) CODEC(%[1]s),
	cluster LowCardinality(String) CODEC(%[1]s), status UInt16 CODEC(%[1]s), level LowCardinality(String) CODEC(%[1]s),
	method LowCardinality(String) CODEC(%[1]s), path LowCardinality(String) CODEC(%[1]s), user_id UInt32 CODEC(%[1]s),
	duration_ms Float64 CODEC(%[1]s), bytes UInt32 CODEC(%[1]s), trace_id String CODEC(%[1]s), message String CODEC(%[1]s)%[2]s
) ENGINE = MergeTree ORDER BY %[3]s SETTINGS old_parts_lifetime = 0`

// chdbLayout is one way to keep the access logs in ClickHouse.
type chdbLayout struct {
	name, codec, indexes, order string
	// hasWord tests a message for Q7's word.
	hasWord string
	views   bool
}

var (
	zstdLayout = chdbLayout{name: "ClickHouse, ZSTD", codec: "ZSTD(1)", order: "(cluster, service, time)", hasWord: "hasToken(message, 'deadlock')",
		indexes: ", INDEX words message TYPE tokenbf_v1(4096, 3, 0) GRANULARITY 1, INDEX traces trace_id TYPE bloom_filter(0.01) GRANULARITY 1"}
	lz4Layout   = chdbLayout{name: "ClickHouse, LZ4", codec: "LZ4", order: "time", hasWord: "position(message, 'deadlock') > 0"}
	viewsLayout = chdbLayout{name: ClickHouseViewsName, codec: "LZ4", order: "time", views: true}
)

// chdbAggregate is a repeated query, in the parts from which its scan and its view are both written.
type chdbAggregate struct {
	function, parameters, argument, where, by string
	step                                      time.Duration
}

var chdbAggregates = map[string]chdbAggregate{
	"Q1": {function: "count", step: time.Hour},
	"Q2": {function: "avg", argument: "duration_ms", where: "cluster = 'us-east'", step: time.Hour},
	"Q3": {function: "count", where: "status >= 500", by: "service", step: 5 * time.Minute},
	"Q4": {function: "quantileDD", parameters: "(0.01, 0.99)", argument: "duration_ms", by: "service", step: time.Hour},
	"Q5": {function: "uniqCombined", parameters: "(14)", argument: "user_id", step: time.Hour},
	"Q6": {function: "sum", argument: "bytes", by: "path"},
}

func (l chdbLayout) viewNames() []string {
	if !l.views {
		return nil
	}
	return slices.Sorted(maps.Keys(chdbAggregates))
}

func (l chdbLayout) definitions() []string {
	statements := []string{fmt.Sprintf(chdbTable, l.codec, l.indexes, l.order)}
	for _, name := range l.viewNames() {
		a := chdbAggregates[name]
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s ENGINE = AggregatingMergeTree ORDER BY (%s) SETTINGS old_parts_lifetime = 0 EMPTY AS %s", name, a.keys("slice"), a.states("1")),
			fmt.Sprintf("CREATE MATERIALIZED VIEW %[1]s_feed TO %[1]s AS %s", name, a.states("1")))
	}
	return statements
}

func (l chdbLayout) merges() (statements []string) {
	for _, table := range append(l.viewNames(), "access") {
		statements = append(statements, "OPTIMIZE TABLE "+table+" FINAL")
	}
	return statements
}

// chdbStatement is the SQL of a Form.
type chdbStatement struct {
	name  string
	grain time.Duration
	over  func(workload.Range) string
}

func (l chdbLayout) statements(query workload.Query) []chdbStatement {
	a, repeated := chdbAggregates[query.ID]
	if l.views {
		if !repeated {
			return nil
		}
		return []chdbStatement{
			{ExactEdges, 0, func(times workload.Range) string { return a.fromView(query.ID, times) }},
			{RoundedEdges, ViewSlice, func(times workload.Range) string { return a.fromView(query.ID, times.Rounded(ViewSlice)) }},
		}
	}
	return []chdbStatement{{over: func(times workload.Range) (statement string) {
		rows := "access WHERE " + between(times.Start, times.End) + " AND "
		switch {
		case repeated:
			statement = a.answer(a.function+a.parameters+"("+a.argument+")", "toDateTime(access.time)", rows+cmp.Or(a.where, "1"))
		case query.Kind == workload.Newest:
			statement = fmt.Sprintf("SELECT toUnixTimestamp64Milli(access.time) AS time, * EXCEPT time FROM %s%s = '%s' ORDER BY access.time DESC LIMIT 100",
				rows, query.Field, query.Value)
		default:
			statement = "SELECT count() AS value FROM " + rows + l.hasWord
		}
		// That cache remembers where the same filter matched before, which a query asked for the first time cannot know.
		return fmt.Sprintf("%s SETTINGS use_query_condition_cache = %t", statement, times != workload.Day)
	}}}
}

func between(startMs, endMs int64) string {
	return fmt.Sprintf("access.time >= fromUnixTimestamp64Milli(%d, 'UTC') AND access.time < fromUnixTimestamp64Milli(%d, 'UTC')", startMs, endMs)
}

func (a chdbAggregate) keys(first string) string {
	if a.by == "" {
		return first
	}
	return first + ", " + a.by
}

// states selects a view's rows for the logs that meet a condition.
func (a chdbAggregate) states(condition string) string {
	return fmt.Sprintf("SELECT %s, %sState%s(%s) AS state FROM access WHERE (%s) AND %s GROUP BY %s",
		a.keys(fmt.Sprintf("toStartOfInterval(toDateTime(time), INTERVAL %.0f SECOND) AS slice", ViewSlice.Seconds())),
		a.function, a.parameters, a.argument, condition, cmp.Or(a.where, "1"), a.keys("slice"))
}

// fromView merges the view's whole slices, and the rows of any that the range cuts.
func (a chdbAggregate) fromView(view string, times workload.Range) string {
	slice := ViewSlice.Milliseconds()
	whole := workload.Range{Start: times.Start + slice - 1, End: times.End}.Rounded(ViewSlice)
	source := fmt.Sprintf("%s WHERE slice >= %d AND slice < %d", view, whole.Start/1000, whole.End/1000)
	if whole != times {
		source = fmt.Sprintf("(SELECT %s, state FROM %s UNION ALL %s)", a.keys("slice"), source,
			a.states(between(times.Start, whole.Start)+" OR "+between(whole.End, times.End)))
	}
	return a.answer(a.function+"Merge"+a.parameters+"(state)", "slice", source)
}

// answer groups by the step if there is one, and otherwise keeps the top ten.
func (a chdbAggregate) answer(value, seconds, source string) string {
	if a.step == 0 {
		return fmt.Sprintf("SELECT %[1]s, %s AS value FROM %s GROUP BY %[1]s ORDER BY value DESC LIMIT 10", a.by, value, source)
	}
	bucket := fmt.Sprintf("intDiv(toUInt32(%s), %.0f)", seconds, a.step.Seconds())
	return fmt.Sprintf("SELECT %s, %s AS value FROM %s GROUP BY %s", a.keys(fmt.Sprintf("%s * %d AS time", bucket, a.step.Milliseconds())), value, source, a.keys(bucket))
}
