package httpapi

import (
	"testing"
	"time"

	writev2 "github.com/prometheus/client_golang/exp/api/remote/genproto/v2"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

// Each request has a row from 2020, below the floor, and one at noon.
func TestEveryRouteReportsWhatTheStoreLeftOut(t *testing.T) {
	a := listen(t, Options{})
	a.openWith(objstore.NewMemory(), db.Options{Retention: []table.Limit{{Age: 24 * time.Hour, Setting: "--retention 1d"}}, MaxSeries: 2})
	const (
		points  = "m v=1 1600000000000000000\nm v=2 1740830400000000000"
		report  = `"accepted":1,"malformed":0,"errors":[],"refused":[{"cause":"retention"`
		counted = "1 refused (retention)"
	)
	samples := []*writev2.Sample{{Timestamp: 1600000000000}, {Timestamp: noon.UnixMilli()}}
	for _, c := range []struct {
		path, contentType, body string
		status                  int
		want                    string
	}{
		{"/v1/ingest/s", "", `{"time":1600000000}` + "\n{}", 200, report},
		{"/v1/write/logging", "", points, 200, report},
		{"/v1/write/logging", jsonType, `[{"measurement":"m","time":1600000000},{"measurement":"m"}]`, 200, report},
		{"/write", "", points, 400, `{"error":"partial write: ` + counted},
		{"/api/v2/write", "", points, 422, `{"code":"unprocessable entity","message":"partial write: ` + counted},
		{"/api/v1/write", remoteWriteV2Type, remoteWriteBody([]string{"up"}, &writev2.TimeSeries{LabelsRefs: []uint32{1, 2}, Samples: samples}), 400, "1 stored; " + counted},
		{"/loki/api/v1/push", jsonType, `{"streams":[{"values":[["1600000000000000000","a"],["1740830400000000000","b"]]}]}`, 400, "1 stored; " + counted},
		{
			"/v1/logs", jsonType, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"1600000000000000000"},{}]}]}]}`,
			200, `{"rejectedLogRecords":"1","errorMessage":"` + counted,
		},
	} {
		send := func() reply {
			return a.callAsAgent("POST "+c.path, c.body, "Content-Type", c.contentType, "Idempotency-Key", c.path+c.contentType)
		}
		if first, again := send().want(c.status, c.want, "--retention 1d"), send().want(c.status); first.body != again.body {
			t.Errorf("%s replied %s and then %s", c.path, first.body, again.body)
		}
	}
	wantStatuses(a.callAsAgent("POST /s/_bulk", `{"index":{}}
{}
{"index":{}}
{"@timestamp":"2020-01-01"}
{"index":{}}
{"@timestamp":"2025-03-01"}
`).want(200, "--retention 1d"), 201, 400, 201)
	a.wantRows("L", "7")

	third := remoteWriteBody([]string{"down"}, &writev2.TimeSeries{LabelsRefs: []uint32{1, 2}, Samples: samples[1:]})
	for range 2 {
		a.callAsAgent("POST /api/v1/write", third, "Content-Type", remoteWriteV2Type).
			want(400, "0 stored", "--max-series").wantHeader("X-Prometheus-Remote-Write-Samples-Written", "0")
	}
	a.wantRows("M", "3")
	a.wantMetrics(`weir_rows_accepted_total{protocol="influx"} 2`, `weir_rows_refused_total{cause="retention",protocol="influx"} 2`,
		`weir_rows_refused_total{cause="`+table.CauseSeriesLimit+`",protocol="prometheus"} 1`)
}
