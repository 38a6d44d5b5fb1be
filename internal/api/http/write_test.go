package httpapi

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/api/batches"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestIngest(t *testing.T) {
	a := start(t, Options{})
	a.call("POST /v1/ingest/app", `{"n":9007199254740993,"m":"a=b&c"}`+"\n{oops\n"+`{"n":1}`).want(200, `"accepted":3,"malformed":1,"errors":[{"line":2,`)
	a.query("L::app:(max(n), last(m))", "").want(200, `9007199254740993,"a=b&c"`)

	a.call("POST /v1/ingest/caf%C3%A9%2F1?format=csv&namespace=metric&index=eu&time_field=at&tz=Europe/Berlin&date_order=dmy&decimal=comma&encoding=windows-1251",
		"at;v;w\n01/02/2025 13:00;1,500;\xe4\xe0\n").want(200, `"accepted":1`)
	a.query("M('eu')::'café/1':(v, w)", "").want(200, `[[1738411200000,1.5,"да"]]`)

	a.call("POST /v1/ingest/empty", "").want(200, `"accepted":0,"malformed":0,"errors":[]`)
	frame := batches.Append(nil, &column.Batch{Source: "b", Times: []int64{1, 2}})
	a.call("POST /v1/ingest/b", string(frame), "Content-Type", batches.ContentType).want(200, `"accepted":2`)
	a.call("POST /v1/ingest/b", string(frame)+"\x01", "Content-Type", batches.ContentType).want(400, "batch 2")
	a.wantRows("L", "5")
}

func TestIngestRefusals(t *testing.T) {
	a := start(t, Options{})
	for path, want := range map[string]string{
		"s?formt=csv": `unknown parameter \"formt\"`, "s?format=xml": "is not known", "s?format=csv&format=json": "more than once",
		"s?namespace=Q": "unknown namespace", "s?index=../x": "invalid index", "s?tz=Mars": "unknown time zone",
		"s?date_order=dym": "date_order", "s?decimal=dot": "decimal", "s?encoding=klingon": "encoding", "s?tz=%zz": "URL-encoded",
		"%FF": "UTF-8", "a%0Ab": "control", strings.Repeat("s", 256): "255 bytes",
	} {
		a.call("POST /v1/ingest/"+path, "a,b\n1,2\n").want(400, want)
	}
	a.call("POST /v1/ingest/s", "time,v\n01/02/2025,1\n03/04/2025,2\n").want(400, "invalid_input", "date_order=")
	a.call("POST /v1/ingest/s", "x", "Content-Type", "multipart/form-data; boundary=b").want(415, "--data-binary")
	a.call("POST /v1/ingest/s", "x", "Idempotency-Key", strings.Repeat("k", 256)).want(400, "Idempotency-Key")
	a.call("POST /v1/ingest/", "x").want(404, "name one source")
	a.wantRows("L", "0")
}

func TestLimitsStoreNothing(t *testing.T) {
	a := start(t, Options{})
	good := strings.Repeat(`{"a":1}`+"\n", 5000)
	a.call("POST /v1/ingest/s", good+`{"a":"`+strings.Repeat("x", 5<<20)+`"}`).want(413, "row size limit of 4 MiB", `"line":5001`)
	a.call("POST /v1/ingest/s", good+`{"a":`+strings.Repeat("[", 70)+strings.Repeat("]", 70)+"}").want(413, "64 levels")
	a.call("POST /v1/ingest/s", gzipped(good)+strings.Repeat(gzipped(strings.Repeat(strings.Repeat(" ", 1023)+"\n", 1<<10)), 257)).
		want(413, "request size limit of 256 MiB")
	var distinct strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&distinct, "%01000d\n", i)
	}
	a.call("POST /v1/ingest/s", distinct.String()).want(413, CodeMemoryLimit, "--memory")
	a.wantRows("L", "0")
}

func TestCompression(t *testing.T) {
	a := start(t, Options{})
	encoder, _ := zstd.NewWriter(nil)
	const line = "cpu v=1\n"
	a.call("POST /v1/ingest/s", gzipped(line), "Content-Encoding", "gzip").want(200)
	a.call("POST /v1/ingest/s", gzipped(line)).want(200)
	a.call("POST /v1/ingest/s", string(encoder.EncodeAll([]byte(line), nil)), "Content-Encoding", "zstd").want(200)
	a.call("POST /v1/write/logging?encoding=gzip", gzipped(line)).want(200)
	a.call("POST /v1/ingest/s", gzipped(line)[:20], "Content-Encoding", "gzip").want(400, "cut short")
	a.call("POST /v1/ingest/s", line, "Content-Encoding", "lz4").want(400, "not supported")
	a.query("L::*:(count(*)) {v = 1 OR message = 'cpu v=1'}", "").want(200, ",4]]")
}

func TestLineProtocol(t *testing.T) {
	a := start(t, Options{})
	for category, selection := range map[string]string{
		"metric": "M::m", "metrics": "M::m", "logging": "L::m", "tracing": "T::svc", "profiling": "P::svc", "security": "S::cat",
		"rum": "R::m", "network": "N::m", "keyevent": "E::m", "object": "OH::m", "custom_object": "COH::m",
	} {
		a.call("POST /v1/write/"+category+"?precision=m&input=agent", `m,service=svc,category=cat via="`+category+`" 2`).want(200, `"accepted":1`)
		a.query(selection+":(via)", "").want(200, `[120000,"`+category+`"]`)
	}
	a.call("POST /v1/write/logging?storage_index=audit", "m v=1").want(200)
	a.call("POST /v1/write/logging", "m v=1", "X-Storage-Index-Name", "audit").want(200)
	a.wantRows("L('audit')", "2")

	a.call("POST /v1/write/logging?dry=true", "m v=1", "Idempotency-Key", "k").want(200, `"accepted":1`)
	a.call("POST /v1/write/logging", "m v=1\nm v=\nm\n").want(400, "line 2: ", "nothing was stored", `"line":3`)
	a.call("POST /v1/write/logging", strings.Repeat("m", 300)+" v=1").want(400, "255 bytes")
	a.call("POST /v1/write/logging?precision=d", "m v=1").want(400, "precision")
	a.call("POST /v1/write/logs", "m v=1").want(404, "logging")
	a.wantRows("L", "1")
	a.call("POST /v1/write/logging", "m v=1", "Idempotency-Key", "k").want(200).wantHeader("Idempotent-Replayed", "")
}

func TestARepeatedKeyReturnsTheFirstReply(t *testing.T) {
	a := start(t, Options{})
	first := a.call("POST /v1/ingest/s?format=json", strings.Repeat("{broken\n", 200), "Idempotency-Key", "k").want(200, `"malformed":200`, `"line":1,`)
	if len(first.body) > maxReceiptBytes {
		t.Errorf("the receipt has %d bytes", len(first.body))
	}
	restarted := listen(t, Options{})
	restarted.open(a.objects.Clone())
	for _, server := range []*api{a, restarted} {
		server.call("POST /v1/ingest/s", "other", "Idempotency-Key", "k").want(200, first.body).wantHeader("Idempotent-Replayed", "true")
		server.wantRows("L", "200")
	}
}

func TestFullStorageRefusesAndRecovers(t *testing.T) {
	a := start(t, Options{})
	a.objects.SetCapacity(a.objects.Used())
	a.call("POST /v1/ingest/s", "row").want(507, "storage_full", "nothing was stored").wantHeader("Retry-After", "30")
	a.wantRows("L", "0")
	a.objects.SetCapacity(0)
	a.call("POST /v1/ingest/s", "row").want(200)
	a.wantRows("L", "1")
}

func TestAWriteInDoubtIsSafeToRepeat(t *testing.T) {
	a := start(t, Options{})
	a.objects.CrashAt(1, objstore.After)
	a.call("POST /v1/ingest/s", "row", "Idempotency-Key", "k").want(500, CodeInDoubt, "same Idempotency-Key")
	a.objects.Heal()
	a.call("POST /v1/ingest/s", "row", "Idempotency-Key", "k").want(200, `"accepted":1`)
	a.wantRows("L", "1")
}

func TestShortageOfMemoryAsksForARetry(t *testing.T) {
	a := start(t, Options{})
	_, err := a.db.Write(t.Context(), table.ID{Namespace: "L", Index: "default"}, "", func(emit func(*column.Batch) error) ([]byte, error) {
		for emit(&column.Batch{Source: "s", Times: make([]int64, 64)}) == nil {
			continue
		}
		a.call("POST /v1/ingest/s", strings.Repeat("row\n", 1000)).want(503, "overloaded").wantHeader("Retry-After", "1")
		return nil, errSlowClient
	})
	if err == nil {
		t.Fatal("the write that held the memory was stored")
	}
	a.call("POST /v1/ingest/s", "row").want(200)
}
