package workload

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"time"
)

var (
	services = []string{"gateway", "frontend", "auth", "catalog", "cart", "search", "checkout", "payments", "orders", "users",
		"inventory", "shipping", "reviews", "ads", "email", "pricing", "media", "fraud", "billing", "admin"}
	clusters  = []string{"us-east", "us-west", "eu-west", "ap-south"}
	resources = []string{"users", "orders", "items", "carts", "payments", "search", "reviews", "stock", "images", "offers",
		"invoices", "sessions", "tokens", "labels", "quotes", "coupons", "refunds", "alerts", "reports", "feeds"}
	actions = []string{"list", "get", "create", "update", "delete", "export", "import", "count", "history", "summary",
		"status", "batch", "sync", "verify", "preview", "recent", "top", "stats", "meta", "tags", "owner", "links", "audit", "diff", "copy"}
	// Weights are per thousand.
	statuses = weighted([]int{200, 201, 204, 301, 304, 400, 401, 403, 404, 429, 500, 502, 503, 504},
		[]int{800, 40, 20, 10, 40, 15, 12, 5, 30, 8, 10, 4, 4, 2})
	methods = weighted([]string{"GET", "POST", "PUT", "DELETE", "PATCH"}, []int{700, 200, 50, 30, 20})

	// Each template takes three integers.
	infoMsgs = []string{
		"request completed after %d database calls, cache hit ratio %d percent on shard %d",
		"served response from edge cache tier %d, object age %d seconds, origin pool %d",
		"upstream replied on attempt %d using pooled connection %d from worker thread %d",
		"session validated with %d scopes, token refresh due in %d minutes for tenant %d",
		"query planner picked index %d and returned %d records from read replica number %d",
		"published %d events to the outbox queue, current depth %d on broker partition %d",
	}
	warnMsgs = []string{
		"request rejected by validation rule %d: field %d is missing or malformed (schema %d)",
		"client exceeded quota class %d, asked to retry after %d seconds by limiter node %d",
		"resource lookup failed in %d indexes after scanning %d candidate keys on shard %d",
	}
	errorMsgs = []string{
		"upstream timeout after %d retries, circuit breaker at %d percent for backend pool %d",
		"connection reset by peer on attempt %d while reading chunk %d from storage node %d",
	}
)

const maxLate = 6 * time.Hour

// rareMsg appears in about one row in 100,000; "deadlock" is in no other template.
const rareMsg = "transaction aborted: deadlock detected among %d sessions holding %d locks, shard %d"

func weighted[T any](vals []T, weights []int) (out []T) {
	for i, v := range vals {
		for range weights[i] {
			out = append(out, v)
		}
	}
	return out
}

// generate writes n access logs as JSON lines, the same on every call. They arrive evenly over Day.
func generate(out io.Writer, n int64) error {
	appendRow, w := newRows(0), bufio.NewWriterSize(out, 1<<20)
	var b []byte
	for i := range n {
		b = appendRow(b[:0], Day.Start+int64(float64(i)/float64(n)*float64(Day.End-Day.Start)))
		_, _ = w.Write(b) // Flush reports any error.
	}
	return w.Flush()
}

// Live returns a function that continues the day: it makes n more rows, which arrive evenly over a range.
func Live() func(arrivals Range, n int64) []byte {
	appendRow := newRows(1)
	return func(arrivals Range, n int64) (lines []byte) {
		for i := range n {
			lines = appendRow(lines, arrivals.Start+i*(arrivals.End-arrivals.Start)/n)
		}
		return lines
	}
}

// newRows returns a function that appends the next row of a random stream. 1% of them
// carry a timestamp up to 6 h before their arrival (never before the start of the day).
func newRows(stream uint64) func(b []byte, arrivalMs int64) []byte {
	r := rand.New(rand.NewPCG(1, stream))
	serviceZ := rand.NewZipf(r, 1.2, 2, uint64(len(services)-1))
	pathZ := rand.NewZipf(r, 1.1, 1, 999)
	userZ := rand.NewZipf(r, 1.05, 10, 999_999)
	paths := make([]string, 1000)
	for i := range paths {
		paths[i] = fmt.Sprintf("/api/v%d/%s/%s", 1+i/500, resources[i%20], actions[i/20%25])
	}

	return func(b []byte, arrivalMs int64) []byte {
		off := arrivalMs - Day.Start
		if r.IntN(100) == 0 {
			off -= r.Int64N(min(off, maxLate.Milliseconds()) + 1)
		}
		svc, host := serviceZ.Uint64(), r.IntN(Hosts)
		status := statuses[r.IntN(len(statuses))]
		level, msgs, mu := "info", infoMsgs, 3+0.05*float64(svc)
		if status >= 500 {
			level, msgs, mu = "error", errorMsgs, mu+2
		} else if status >= 400 {
			level, msgs = "warn", warnMsgs
		}
		msg := msgs[r.IntN(len(msgs))]
		if r.IntN(100_000) == 0 {
			msg = rareMsg
		}
		b = time.UnixMilli(Day.Start+off).UTC().AppendFormat(append(b, `{"time":"`...), "2006-01-02T15:04:05.000Z")
		b = fmt.Appendf(b, `","service":"%s","host":"host-%03d","cluster":"%s","status":%d,"level":"%s","method":"%s","path":"%s","user_id":%d,"duration_ms":`,
			services[svc], host, clusters[host%4], status, level, methods[r.IntN(len(methods))], paths[pathZ.Uint64()], 1+userZ.Uint64()*999_983%1_000_000)
		b = strconv.AppendFloat(b, math.Exp(mu+r.NormFloat64()), 'f', 2, 64)
		b = fmt.Appendf(b, `,"bytes":%d,"trace_id":"%016x%016x","message":"`, int(math.Exp(7.5+1.2*r.NormFloat64())), r.Uint64(), r.Uint64())
		b = fmt.Appendf(b, msg, 1+r.IntN(9), r.IntN(100), r.IntN(32))
		return append(b, "\"}\n"...)
	}
}
