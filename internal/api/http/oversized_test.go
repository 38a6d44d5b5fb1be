package httpapi

import (
	"strings"
	"testing"

	"github.com/grafana/loki/pkg/push"
	writev2 "github.com/prometheus/client_golang/exp/api/remote/genproto/v2"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// Each request has a record that is too large between two good ones.
func TestAnOversizedRecordIsRefusedAlone(t *testing.T) {
	large := strings.Repeat("x", 4<<20+200<<10)
	inArray := &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: &common.ArrayValue{Values: []*common.AnyValue{textValue(large)}}}}
	otlp := func(body *common.AnyValue) string {
		return encode(logRequest(cart(), &logs.LogRecord{}, &logs.LogRecord{Body: body}, &logs.LogRecord{}))
	}
	series := func(references ...uint32) *writev2.TimeSeries {
		return &writev2.TimeSeries{LabelsRefs: references, Samples: []*writev2.Sample{{Timestamp: int64(references[1])}}}
	}
	lines := func(line string) string { return "a v=1\n" + line + "\nb v=1" }
	for name, c := range map[string]struct {
		namespace, path, contentType, body string
		status                             int
	}{
		"OTLP":       {"L", "/v1/logs", protobufType, otlp(textValue(large)), 200},
		"OTLP array": {"L", "/v1/logs", protobufType, otlp(inArray), 200},
		"OTLP JSON":  {"L", "/v1/logs", jsonType, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{},{"body":{"stringValue":"` + large + `"}},{}]}]}]}`, 200},
		"Loki": {"L", "/loki/api/v1/push", protobufType, lokiBody(push.Stream{
			Labels: "{}", Entries: []push.Entry{{Timestamp: noon}, {Timestamp: noon, Line: large}, {Timestamp: noon}},
		}), 400},
		"Loki JSON":    {"L", "/loki/api/v1/push", jsonType, `{"streams":[{"values":[["1","a"],["2","` + large + `"],["3","b"]]}]}`, 400},
		"remote write": {"M", "/api/v1/write", remoteWriteV2Type, remoteWriteBody([]string{"a", "b", large}, series(1, 2), series(1, 2, 3, 4), series(1, 3)), 400},
		"DataKit":      {"L", "/v1/write/logging", jsonType, `[{"measurement":"m"},{"measurement":"m","fields":{"s":"` + large + `"}},{"measurement":"m"}]`, 200},
		"bulk":         {"L", "/m/_bulk", jsonType, "{\"index\":{}}\n{}\n{\"index\":{}}\n{\"s\":\"" + large + "\"}\n{\"index\":{}}\n{}", 200},
		"InfluxDB 1":   {"M", "/write", "", lines(`m,t=" s="` + large + `"`), 400},
		"InfluxDB 2":   {"M", "/api/v2/write", "", lines(`m s="` + large + large + "\\\"\nquoted v=1\n" + `\\",l=["` + "\n" + `"]`), 422},
	} {
		t.Run(name, func(t *testing.T) {
			a := listen(t, Options{})
			a.openWith(objstore.NewMemory(), db.Options{Memory: 8 * db.MinMemory})
			a.callAsAgent("POST "+c.path, c.body, "Content-Type", c.contentType).want(c.status, "row size limit of 4 MiB")
			a.wantRows(c.namespace, "2")
			a.call("GET /metrics", "").want(200, `weir_rows_refused_total{cause="too_large"`)
		})
	}

	a := start(t, Options{})
	a.call("POST /v1/write/metric", lines(`m s="`+large+`"`)).want(413, "line 2", "row size")
	// After a quote that never closes, there is no telling which lines are points.
	a.callAsAgent("POST /write", lines(`m s="`+strings.Repeat("\nm v=1", 2<<20))).want(413, "line 2", "row size")
	a.wantRows("M", "0")
}
