package httpapi

import (
	"math"
	"testing"
	"time"

	"github.com/grafana/loki/pkg/push"
	"github.com/klauspost/compress/snappy"
	writev2 "github.com/prometheus/client_golang/exp/api/remote/genproto/v2"

	"github.com/weirdb/weir/internal/ingest/remotewrite"
)

const remoteWriteV2Type = protobufType + ";proto=" + remoteWriteV2

func snapped(text string) string { return string(snappy.Encode(nil, []byte(text))) }

func remoteWriteBody(symbols []string, series ...*writev2.TimeSeries) string {
	return snapped(encode(&writev2.Request{Symbols: append([]string{"", "__name__"}, symbols...), Timeseries: series}))
}

func lokiBody(streams ...push.Stream) string {
	data, err := (&push.PushRequest{Streams: streams}).Marshal()
	if err != nil {
		panic(err)
	}
	return snapped(string(data))
}

func TestRemoteWrite(t *testing.T) {
	a := start(t, Options{})
	const written = "X-Prometheus-Remote-Write-Samples-Written"
	symbols, at := []string{"up", "job", "api"}, noon.UnixMilli()
	good := &writev2.TimeSeries{
		LabelsRefs: []uint32{1, 2, 3, 4}, Metadata: &writev2.Metadata{HelpRef: 3}, Exemplars: []*writev2.Exemplar{{Value: 9}},
		Samples: []*writev2.Sample{{Value: 1.5, Timestamp: at}, {Value: math.NaN(), Timestamp: at + 1}, {Value: math.Float64frombits(0x7ff0000000000002), Timestamp: at + 2}},
	}
	r := a.callAsAgent("POST /api/v1/write", remoteWriteBody(symbols, good), "Content-Type", remoteWriteV2Type, "Content-Encoding", "snappy").want(204)
	r.wantHeader(written, "3")
	r.wantHeader("X-Prometheus-Remote-Write-Exemplars-Written", "0")
	a.wantValues("M::up:(job, value)", "api,1.5", "api,NaN")

	partial := remoteWriteBody(symbols, good,
		&writev2.TimeSeries{LabelsRefs: []uint32{1, 4}, Histograms: []*writev2.Histogram{{Sum: 1}, {Sum: 2}}},
		&writev2.TimeSeries{LabelsRefs: []uint32{1, 9}, Samples: good.Samples[:1]})
	for range 2 {
		a.callAsAgent("POST /api/v1/write?index=eu", partial, "Content-Type", remoteWriteV2Type).
			want(400, "2 stored", "2 refused ("+remotewrite.NativeHistogram, "symbol 9").wantHeader(written, "3")
	}
	a.wantRows("M('eu')", "2")
	a.wantMetrics(`weir_rows_accepted_total{protocol="prometheus"} 4`, `weir_rows_skipped_total{protocol="prometheus"} 2`,
		`weir_rows_refused_total{cause="native_histogram",protocol="prometheus"} 2`)

	a.callAsAgent("POST /api/v1/write", partial, "Content-Type", protobufType).want(400, "is remote write 2.0").wantHeader(written, "0")
	a.callAsAgent("POST /api/v1/write", partial, "Content-Type", protobufType+";proto=io.prometheus.write.v3.Request").want(415)
	a.callAsAgent("POST /api/v1/write", partial, "Content-Type", remoteWriteV2Type, "Content-Encoding", "lz4").want(415)
	a.callAsAgent("POST /api/v1/write", partial[:len(partial)-3], "Content-Type", remoteWriteV2Type).want(400, "snappy")
	a.wantRows("M", "2")
}

func TestLoki(t *testing.T) {
	a := start(t, Options{Extract: true})
	entry := push.Entry{Timestamp: noon.Add(time.Millisecond), Line: "ms=12", StructuredMetadata: push.LabelsAdapter{{Name: "trace_id", Value: "ab"}}}
	body := lokiBody(push.Stream{Labels: `{job="cart", path="C:\\logs, \"a\"", "k8s.pod"="p1"}`, Entries: []push.Entry{entry}})
	a.callAsAgent("POST /loki/api/v1/push", body, "Content-Type", protobufType).want(204)
	a.query("L::cart:(message, ms, trace_id, path, `k8s.pod`)", "").want(200, `[[1740830400001,"ms=12",12,"ab","C:\\logs, \"a\"","p1"]]`)
	a.callAsAgent("POST /loki/api/v1/push?extract=false", gzipped(body), "Content-Type", protobufType, "Content-Encoding", "gzip").want(204)
	a.callAsAgent("POST /loki/api/v1/push", gzipped(`{"streams":[{"stream":{"job":"cart"},"values":[["1","{\"ms\":30}"]]}]}`),
		"Content-Type", jsonType, "Content-Encoding", "gzip").want(204)
	a.wantValues("L::cart:(count(*), sum(ms))", "3,42")

	for _, labels := range []string{``, `job="a"`, `{job=a}`, `{job=~"a"}`, `{job="a"`, `{a="b" c="d"}`, `{job="a"}x`} {
		body = lokiBody(push.Stream{Labels: labels, Entries: []push.Entry{entry, entry}}, push.Stream{Labels: `{}`, Entries: []push.Entry{entry}})
		a.callAsAgent("POST /loki/api/v1/push", body).want(400, "1 stored; 2 refused (invalid): the labels").wantHeader("Content-Type", textType)
	}
	a.wantValues("L::loki:(count(*))", "7")
}

func TestAnIdenticalRequestIsARetryForFifteenMinutes(t *testing.T) {
	a := start(t, Options{})
	send := func(to *api, parameters, replayed string) {
		t.Helper()
		series := &writev2.TimeSeries{LabelsRefs: []uint32{1, 2}, Samples: []*writev2.Sample{{Value: 1}}}
		for path, r := range map[string][2]string{
			"/v1/logs":          {`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{}]}]}]}`, jsonType},
			"/loki/api/v1/push": {`{"streams":[{"values":[["1","a"]]}]}`, jsonType},
			"/api/v1/write":     {remoteWriteBody([]string{"up"}, series), remoteWriteV2Type},
		} {
			to.callAsAgent("POST "+path+parameters, r[0], "Content-Type", r[1]).wantHeader("Idempotent-Replayed", replayed)
		}
	}
	send(a, "", "")
	send(a, "?index=other", "")
	a.elapsed.Store(int64(repeatLifetime - time.Second))
	send(a, "", "true")
	restarted := listen(t, Options{})
	restarted.open(a.objects.Clone())
	send(restarted, "", "true")
	a.wantRows("L", "2")
	a.wantRows("M", "1")
	a.elapsed.Store(int64(repeatLifetime))
	send(a, "", "")
	a.wantRows("L", "4")
}
