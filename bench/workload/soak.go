package workload

import (
	"fmt"
	"strings"
	"time"
)

// SoakPanels returns Q1-Q6 with steps that suit a few minutes, and then two panels for the value of a host variable.
func SoakPanels(host int) (fixed, variable []Query) {
	steps := strings.NewReplacer("[::1h]", "[::1m]", "[::5m]", "[::10s]")
	for _, query := range Repeated(Queries(Dataset{})) {
		query.DQL = steps.Replace(query.DQL)
		fixed = append(fixed, query)
	}
	condition := fmt.Sprintf("host = %q", HostName(host))
	return fixed, []Query{fixed[2].Where(condition), fixed[3].Where(condition)}
}

// Huge returns a query whose answer over a span has a thousand points for every row.
func Huge(span time.Duration) Query {
	return Query{ID: "the huge query", Kind: Quantile, Stepped: true, By: "trace_id",
		DQL: fmt.Sprintf(`L::access:(p99(duration_ms)) [::%dms] BY trace_id`, span.Milliseconds()/1000)}
}

// GroupForEachRow returns a query with a small answer, whose summary would have a group for every row.
func GroupForEachRow() Query {
	return Query{ID: "the shape with a group for each row", Kind: Top, By: "trace_id",
		DQL: `L::access:(sum(bytes) AS b) BY trace_id SORDER BY b DESC SLIMIT 10`}
}
