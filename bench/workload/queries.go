package workload

import (
	"fmt"
	"strings"
)

// Kind says what a query's answer holds, and so how it is read and compared.
type Kind int

// The kinds of answer.
const (
	Total    Kind = iota // counts or sums
	Average              // float means
	Quantile             // may be estimated
	Distinct             // may be estimated
	Top                  // totals, largest first
	Newest               // whole rows, newest first
)

// Query is one question. Each peer translates it by its ID.
type Query struct {
	ID, Title, DQL string
	Kind           Kind
	// Stepped queries have a value for each time bucket.
	Stepped bool
	// By names the field that groups the rows, if any.
	By string
	// Repeated queries are the ones that a dashboard asks again and again.
	Repeated bool
	// Field and Value are the equality that a Newest query looks for.
	Field, Value string
}

// Queries returns the reference queries over a dataset.
func Queries(dataset Dataset) []Query {
	return []Query{
		{ID: "Q1", Title: "count by hour", Kind: Total, Stepped: true, Repeated: true,
			DQL: `L::access:(count(*)) [::1h]`},
		{ID: "Q2", Title: "filtered average by hour", Kind: Average, Stepped: true, Repeated: true,
			DQL: `L::access:(avg(duration_ms)) { cluster = "us-east" } [::1h]`},
		{ID: "Q3", Title: "errors by 5 min and service", Kind: Total, Stepped: true, By: "service", Repeated: true,
			DQL: `L::access:(count(*)) { status >= 500 } [::5m] BY service`},
		{ID: "Q4", Title: "p99 by hour and service", Kind: Quantile, Stepped: true, By: "service", Repeated: true,
			DQL: `L::access:(p99(duration_ms)) [::1h] BY service`},
		{ID: "Q5", Title: "distinct users by hour", Kind: Distinct, Stepped: true, Repeated: true,
			DQL: `L::access:(count_distinct(user_id)) [::1h]`},
		{ID: "Q6", Title: "top 10 paths by bytes", Kind: Top, By: "path", Repeated: true,
			DQL: `L::access:(sum(bytes) AS b) BY path SORDER BY b DESC SLIMIT 10`},
		{ID: "Q7", Title: "count of a rare word", Kind: Total,
			DQL: `L::access:(count(*)) { search(message, "deadlock") }`},
		newest("Q8a", "rows of one trace", "trace_id", dataset.TraceID),
		newest("Q8b", "newest 100 rows of a host", "host", "host-007"),
	}
}

// RowCount returns the query whose values add up to the number of rows.
func RowCount() Query { return Queries(Dataset{})[0] }

// Count returns the query whose one value is the number of rows.
func Count() Query { return Query{ID: "count", Kind: Total, DQL: `L::access:(count(*))`} }

// Stretched returns a reference query with as many points over a span of whole days as it has over one.
func (q Query) Stretched(span Range) Query {
	days := (span.End - span.Start) / (Day.End - Day.Start)
	q.DQL = strings.NewReplacer("[::1h]", fmt.Sprintf("[::%dh]", days), "[::5m]", fmt.Sprintf("[::%dm]", 5*days)).Replace(q.DQL)
	return q
}

// Repeated keeps the queries that are repeated.
func Repeated(queries []Query) (repeated []Query) {
	for _, query := range queries {
		if query.Repeated {
			repeated = append(repeated, query)
		}
	}
	return repeated
}

func newest(id, title, field, value string) Query {
	dql := fmt.Sprintf(`L::access:(*) { %s = %q } ORDER BY time DESC LIMIT 100`, field, value)
	return Query{ID: id, Title: title, Kind: Newest, Field: field, Value: value, DQL: dql}
}
