package segment

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/query/column"
)

// accessLogs imitates the reference workload: 13 fields, a row every 8.64 ms, and 1% of rows up to six hours late.
func accessLogs(rows int) []*column.Batch {
	r := rand.New(rand.NewPCG(1, 0))
	services, paths, users := rand.NewZipf(r, 1.2, 2, 19), rand.NewZipf(r, 1.1, 1, 999), rand.NewZipf(r, 1.05, 10, 999_999)
	messages := []string{
		"request completed after %d database calls, cache hit ratio %d percent on shard %d",
		"served response from edge cache tier %d, object age %d seconds, origin pool %d",
		"upstream replied on attempt %d using pooled connection %d from worker thread %d",
		"session validated with %d scopes, token refresh due in %d minutes for tenant %d",
		"query planner picked index %d and returned %d records from read replica number %d",
		"published %d events to the outbox queue, current depth %d on broker partition %d",
		"request rejected by validation rule %d: field %d is missing or malformed (schema %d)",
		"client exceeded quota class %d, asked to retry after %d seconds by limiter node %d",
		"resource lookup failed in %d indexes after scanning %d candidate keys on shard %d",
		"upstream timeout after %d retries, circuit breaker at %d percent for backend pool %d",
		"connection reset by peer on attempt %d while reading chunk %d from storage node %d",
	}
	w := newWriter("access")
	for n := range rows {
		status, level, message := 200, "info", messages[r.IntN(6)]
		switch p := r.IntN(100); {
		case p < 2:
			status, level, message = 500+r.IntN(4), "error", messages[9+r.IntN(2)]
		case p < 9:
			status, level, message = 400+r.IntN(5), "warn", messages[6+r.IntN(3)]
		case p < 20:
			status = 201 + r.IntN(4)
		}
		service, host := services.Uint64(), r.IntN(200)
		w.setText("service", "service-%d", service)
		w.setText("host", "host-%03d", host)
		w.setText("cluster", "cluster-%d", host%4)
		w.set("status", column.IntValue(int64(status)))
		w.setText("level", "%s", level)
		w.setText("method", "%s", []string{"GET", "POST", "PUT", "DELETE", "PATCH"}[max(0, r.IntN(13)-8)])
		w.setText("path", "/api/v1/resources/%d", paths.Uint64())
		w.set("user_id", column.UintValue(1+users.Uint64()*999_983%1_000_000))
		w.set("duration_ms", column.FloatValue(math.Round(100*math.Exp(3+0.05*float64(service)+r.NormFloat64()))/100))
		w.set("bytes", column.IntValue(int64(math.Exp(7.5+1.2*r.NormFloat64()))))
		w.setText("trace_id", "%016x%016x", r.Uint64(), r.Uint64())
		w.setText("message", message, 1+r.IntN(9), r.IntN(100), r.IntN(32))
		milliseconds := 1798156800_000 + int64(n)*864/100
		if r.IntN(100) == 0 {
			milliseconds -= r.Int64N(6 * 3600_000)
		}
		w.end(milliseconds * 1e6)
	}
	return w.finish()
}

const benchmarkRows = 400_000

var benchmarkBatches = sync.OnceValue(func() []*column.Batch { return accessLogs(benchmarkRows) })

func reportEach(b *testing.B, n int, unit string) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/"+unit)
}

// Run it with -cpu 1, so that elapsed time is CPU time.
func BenchmarkEncode(b *testing.B) {
	batches := benchmarkBatches()
	size := encode(b, batches).info.Size
	b.ReportAllocs()
	for b.Loop() {
		encode(b, batches)
	}
	reportEach(b, benchmarkRows, "row")
	b.ReportMetric(float64(size)/benchmarkRows, "bytes/row")
}

func BenchmarkDecode(b *testing.B) {
	file := encode(b, benchmarkBatches())
	for b.Loop() {
		_, err := Decode("benchmark", file.data, file.info)
		check(b, err)
	}
	reportEach(b, benchmarkRows, "row")
}

func BenchmarkColdColumn(b *testing.B) {
	file := encode(b, benchmarkBatches())
	for _, name := range []string{"time", "__seq", "level", "status", "host", "path", "duration_ms", "bytes", "user_id", "trace_id", "message"} {
		b.Run(name, func(b *testing.B) {
			s := file.open(NewCache(1 << 30))
			blocks, err := s.Blocks(b.Context(), nil, everything)
			check(b, err)
			for b.Loop() {
				s.Forget()
				for _, block := range blocks {
					if _, err := block.Column(b.Context(), name); err != nil {
						b.Fatal(err)
					}
				}
			}
			reportEach(b, benchmarkRows, "value")
		})
	}
}

func BenchmarkBlocks(b *testing.B) {
	file := encode(b, benchmarkBatches())
	for name, cacheBytes := range map[string]int64{"cold": 0, "warm": 1 << 30} {
		b.Run(name, func(b *testing.B) {
			s := file.open(NewCache(cacheBytes))
			var blocks []column.Block
			b.ReportAllocs()
			for b.Loop() {
				blocks = must(s.Blocks(b.Context(), blocks[:0], everything))
			}
		})
	}
}

func BenchmarkFindTraceID(b *testing.B) {
	file, cache := encode(b, benchmarkBatches()), NewCache(1<<30)
	var blocks []column.Block
	for range 25 { // Ten million rows, each copy with filters of its own.
		clone := stored{data: append([]byte(nil), file.data...), info: file.info}
		blocks = append(blocks, clone.blocks(b, cache)...)
	}
	var hashes []uint64
	for n := 0; b.Loop(); n++ {
		hashes = column.AppendIndexHashes(hashes[:0], column.StringValue(fmt.Sprintf("%032x", n)))
		for _, block := range blocks {
			must(block.MayContain(b.Context(), "trace_id", column.String, hashes))
		}
	}
	reportEach(b, len(blocks), "block")
}
