package ingest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// Each layout takes the same values, so that the formats can be compared.
var layouts = []struct{ format, header, row, clock string }{
	{
		"json", "",
		`{"time":"%s","service":"svc-%d","host":"host-%03d","cluster":"zone-%d","status":%d,"level":"info","method":"GET","path":"/api/v1/items/%d",` +
			`"user_id":%d,"duration_ms":%.2f,"bytes":%d,"trace_id":"%016x%016x","message":"%s"}`,
		"2006-01-02T15:04:05.000Z",
	},
	{
		"csv", "time,service,host,cluster,status,level,method,path,user_id,duration_ms,bytes,trace_id,message\n",
		`%s,svc-%d,host-%03d,zone-%d,%d,info,GET,/api/v1/items/%d,%d,%.2f,%d,%016x%016x,"%s"`, "2006-01-02 15:04:05.000",
	},
	{
		"logfmt", "",
		`time=%s service=svc-%d host=host-%03d cluster=zone-%d status=%d level=info method=GET path=/api/v1/items/%d ` +
			`user_id=%d duration_ms=%.2f bytes=%d trace_id=%016x%016x message="%s"`,
		"2006-01-02T15:04:05.000Z",
	},
	{"access", "", `10.0.%[2]d.%[3]d - - [%[1]s] "GET /api/v1/items/%[6]d HTTP/1.1" %[5]d %[9]d "-" "%[12]s"`, "02/Jan/2006:15:04:05 -0700"},
	{"text", "", `%[1]s INFO host-%03[3]d %[12]s`, "2006-01-02 15:04:05,000"},
}

func generate(header, row, clock string, rows int) []byte {
	r, body := rand.New(rand.NewPCG(1, 2)), []byte(header)
	for i := range rows {
		message := fmt.Sprintf("request completed after %d database calls, cache hit ratio %d percent on shard %d", r.IntN(9), r.IntN(100), r.IntN(32))
		body = fmt.Appendf(body, row+"\n", testNow.Add(time.Duration(i)*time.Millisecond).Format(clock), r.IntN(20), r.IntN(200), r.IntN(4),
			200+r.IntN(5), r.IntN(1000), r.IntN(1e6), 50*r.ExpFloat64(), r.IntN(9000), r.Uint64(), r.Uint64(), message)
	}
	return body
}

func discard(*column.Batch) error { return nil }

func BenchmarkRead(b *testing.B) {
	for _, l := range layouts {
		for _, rows := range []int{1, 12000} {
			b.Run(fmt.Sprintf("%s/rows=%d", l.format, rows), func(b *testing.B) {
				body := generate(l.header, l.row, l.clock, rows)
				b.SetBytes(int64(len(body)))
				b.ReportAllocs()
				for b.Loop() {
					report, err := Read(bytes.NewReader(body), Options{Now: testNow}, discard)
					if err != nil || report.Format != l.format || report.Accepted != rows || report.Malformed != 0 {
						b.Fatal(report, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}
