package httpapi

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/grafana/loki/pkg/push"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	writev2 "github.com/prometheus/client_golang/exp/api/remote/genproto/v2"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"

	"github.com/weirdb/weir/internal/db"
)

// wholeRoutes are those that hold a body whole, with a type that they take.
var wholeRoutes = map[string]string{
	"/v1/logs": protobufType, "/v1/metrics": jsonType, "/api/v1/write": protobufType, "/loki/api/v1/push": jsonType,
	"/_bulk": jsonType, "/v1/write/metric": "application/protobuf",
}

// wantSmall fails if a request allocates, even briefly, more than the whole server may hold.
func wantSmall(t *testing.T, request func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	request()
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > db.MinMemory {
		t.Errorf("it allocated %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestBombsAreRefusedWithinTheBudget(t *testing.T) {
	a := start(t, Options{})
	pack := func(open func(io.Writer) io.WriteCloser) string {
		var packed bytes.Buffer
		w, megabyte := open(&packed), bytes.Repeat([]byte{' '}, 1<<20)
		for range 2 * db.MinMemory >> 20 {
			_, _ = w.Write(megabyte)
		}
		_ = w.Close()
		return packed.String()
	}
	for encoding, bomb := range map[string]string{
		"gzip":    strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 1000),
		"deflate": pack(func(w io.Writer) io.WriteCloser { z, _ := zlib.NewWriterLevel(w, 1); return z }),
		"br":      pack(func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 0) }),
		"zstd":    pack(func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z }),
		"snappy":  string(binary.AppendUvarint(nil, 1<<30)) + "\x00x",
	} {
		for path, contentType := range wholeRoutes {
			wantSmall(t, func() {
				a.callAsAgent("POST "+path, bomb, "Content-Type", contentType, "Content-Encoding", encoding).want(413, "limit")
			})
		}
	}
	claims := func(length uint64) string {
		return string(binary.AppendUvarint(nil, length)) + strings.Repeat("x", 4<<20)
	}
	wantSmall(t, func() { a.callAsAgent("POST /loki/api/v1/push", claims(80<<20)).want(413, "--memory") })
	wantSmall(t, func() { a.callAsAgent("POST /loki/api/v1/push", claims(200<<20)).want(400, "snappy") })
}

func TestNestingIsLimited(t *testing.T) {
	a := start(t, Options{})
	const refused = `1 refused (too_large): in a record of`
	for depth, want := range map[int][]string{63: nil, 64: {refused, "64 levels"}, 70: {refused, "64 levels"}, 3000: {refused, "64 levels"}} {
		array, object := textValue("x"), textValue("x")
		for range depth {
			array = &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: &common.ArrayValue{Values: []*common.AnyValue{array}}}}
			object = &common.AnyValue{Value: &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: []*common.KeyValue{{Key: "k", Value: object}}}}}
		}
		for _, record := range []*logs.LogRecord{{Body: array}, {Body: object}, {Attributes: []*common.KeyValue{{Key: "k", Value: object}}}} {
			a.callAsAgent("POST /v1/logs", encode(logRequest(nil, record, &logs.LogRecord{})), "Content-Type", protobufType).want(200, want...)
		}
		body := strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, depth) + "{}" + strings.Repeat("}]}}", depth)
		r := a.callAsAgent("POST /v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":`+body+"},{}]}]}]}", "Content-Type", jsonType)
		if depth == 3000 { // That is 12,000 levels of JSON.
			r.want(413, "64 levels")
		} else {
			r.want(200, want...)
		}
	}
	deep := `{"unknown":` + strings.Repeat("[", 1<<20)
	for path, body := range map[string]string{"/v1/traces": deep, "/loki/api/v1/push": deep, "/v1/write/metric": "[" + deep} {
		a.callAsAgent("POST "+path, body, "Content-Type", jsonType).want(413, "64 levels")
	}
	wantStatuses(a.callAsAgent("POST /app/_bulk", "{\"index\":{}}\n"+deep).want(200, "64 levels"), 400)
	fields := strings.Repeat(`{"k":`, 70) + "1" + strings.Repeat("}", 70)
	a.call("POST /v1/write/logging", `[{"measurement":"m","fields":`+fields+`},{"measurement":"m"}]`, "Content-Type", jsonType).
		want(200, `"accepted":1`, "too_large", "64 levels")
	a.wantRows("L", "20") // Four of 63 levels, and the record beside each of 16.
}

func TestOneLargeListOverManyRecordsIsRefused(t *testing.T) {
	a := start(t, Options{})
	const many = 100_000
	large := strings.Repeat("x", 500<<10)
	var wide resource.Resource
	for i := range 5000 {
		wide.Attributes = append(wide.Attributes, &common.KeyValue{Key: fmt.Sprint(i), Value: textValue("v")})
	}
	empty := slices.Repeat([]*logs.LogRecord{{}}, many)
	series := &writev2.TimeSeries{LabelsRefs: []uint32{1, 2, 2, 3}}
	sampled := &writev2.TimeSeries{LabelsRefs: series.LabelsRefs, Samples: slices.Repeat([]*writev2.Sample{{}}, many)}
	for name, c := range map[string]struct{ path, contentType, body string }{
		"a large attribute": {"/v1/logs", protobufType, encode(logRequest(&resource.Resource{Attributes: []*common.KeyValue{{Key: "k", Value: textValue(large)}}}, empty...))},
		"many attributes":   {"/v1/logs", protobufType, encode(logRequest(&wide, empty...))},
		"a large label":     {"/api/v1/write", remoteWriteV2Type, remoteWriteBody([]string{"up", large}, sampled)},
		"a large symbol":    {"/api/v1/write", remoteWriteV2Type, remoteWriteBody([]string{"up", large}, slices.Repeat([]*writev2.TimeSeries{series}, many)...)},
		"a large stream":    {"/loki/api/v1/push", protobufType, lokiBody(push.Stream{Labels: `{a="` + large + `"}`, Entries: slices.Repeat([]push.Entry{{Timestamp: time.Unix(1, 0)}}, many)})},
		"a large reply":     {"/app/_bulk", jsonType, strings.Repeat(`{"delete":{}}`+"\n", many)},
	} {
		t.Log(name)
		a.callAsAgent("POST "+c.path, c.body, "Content-Type", c.contentType).want(413, "limit")
	}
	a.wantRows("L", "0")
	a.wantRows("M", "0")
}

func TestAVeryWideRowIsRefusedWithinTheBudget(t *testing.T) {
	a := start(t, Options{})
	var object, pairs strings.Builder
	for i := range 330_000 {
		fmt.Fprintf(&object, `"%x":1,`, i)
		fmt.Fprintf(&pairs, "k%x=1 ", i)
	}
	for path, body := range map[string]string{
		"/v1/ingest/distinct": "{" + object.String() + `"":1}`, "/v1/ingest/repeated": "{" + strings.Repeat(`"":1,`, 600_000) + `"":1}`,
		"/v1/ingest/pairs?format=logfmt": pairs.String(), "/app/_bulk": "{\"index\":{}}\n{" + object.String() + `"":1}`,
	} {
		wantSmall(t, func() { a.callAsAgent("POST "+path, body).want(413, "--memory") })
	}
}

func TestAgentsAreToldToRetryWhileMemoryIsShort(t *testing.T) {
	a := start(t, Options{})
	other := a.db.WriteAccount()
	for other.Grow(64) == nil {
		continue
	}
	for path, contentType := range wholeRoutes {
		a.callAsAgent("POST "+path, strings.Repeat(" ", 100), "Content-Type", contentType).want(503).wantHeader("Retry-After", "1")
	}
	a.callAsAgent("POST /write", "m v=1").want(503, `{"error":`).wantHeader("Retry-After", "1")
	a.callAsAgent("POST /api/v2/write", "m v=1").want(503, `"unavailable"`).wantHeader("Retry-After", "1")
	other.Close()
	a.callAsAgent("POST /write", "m v=1").want(204)
}
