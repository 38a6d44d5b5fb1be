package httpapi

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	writev2 "github.com/prometheus/client_golang/exp/api/remote/genproto/v2"
)

func TestTheQueriesInTheAgentsManual(t *testing.T) {
	a := start(t, Options{})
	from := noon.Add(-time.Minute)
	// sample writes a series with two values, half a minute apart.
	sample := func(name, label, text string, first, second float64) {
		series := &writev2.TimeSeries{LabelsRefs: []uint32{1, 2, 3, 4}, Samples: []*writev2.Sample{
			{Timestamp: from.UnixMilli() + 10_000, Value: first}, {Timestamp: from.UnixMilli() + 40_000, Value: second},
		}}
		a.callAsAgent("POST /api/v1/write", remoteWriteBody([]string{name, label, text}, series), "Content-Type", remoteWriteV2Type).want(204)
	}
	sample("http_requests_total", "job", "api", 1000, 1060)
	sample("job:http_requests:rate5m", "job", "api", 3, 5)
	// The old requests were fast, and the new ones take from 1 to 11 seconds.
	sample("http_request_duration_seconds_bucket", "le", "1", 1000, 1000)
	sample("http_request_duration_seconds_bucket", "le", "11", 1000, 1030)
	sample("http_request_duration_seconds_bucket", "le", "+Inf", 1000, 1030)
	at := from.UnixNano()
	a.callAsAgent("POST /v1/metrics", fmt.Sprintf(`{"resourceMetrics":[{"scopeMetrics":[{"metrics":[{"name":"orders","sum":{"aggregationTemporality":1,
		"dataPoints":[{"timeUnixNano":%d,"asInt":90},{"timeUnixNano":%d,"asInt":90}]}}]}]}]}`, at+10e9, at+40e9), "Content-Type", jsonType).want(200, "{}")
	a.callAsAgent("POST /v1/traces", fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[
		{"traceId":"5B8EFFF798038103D269B633813FC60C","name":"pay","startTimeUnixNano":%d,"endTimeUnixNano":%d},
		{"traceId":"01","name":"other","startTimeUnixNano":%[1]d}]}]}]}`, at, at+7000), "Content-Type", jsonType).want(200, "{}")

	manual, err := os.ReadFile("../../../docs/agents.md")
	if err != nil {
		t.Fatal(err)
	}
	queries := regexp.MustCompile("\\| `+([MT]::.*?)`+ \\|").FindAllStringSubmatch(string(manual), -1)
	// Only the last minute of the hour has a value.
	hour := func(tags, value string) []string { return append(slices.Repeat([]string{tags}, 59), tags+value) }
	answers := [][]string{hour("api,", "2"), hour("", "10"), hour("", "3"), hour("api,", "4"), {"unknown_service,pay,7"}}
	if len(queries) != len(answers) {
		t.Fatalf("the manual has %d queries", len(queries))
	}
	for i, query := range queries {
		a.wantValues(query[1], answers[i]...)
	}
}
