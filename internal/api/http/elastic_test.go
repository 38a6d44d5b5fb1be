package httpapi

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
)

func wantStatuses(r reply, want ...int) {
	r.t.Helper()
	var decoded struct {
		Errors bool
		Items  []map[string]struct {
			Status int
			Error  struct{ Type, Reason string }
		}
	}
	err := json.Unmarshal([]byte(r.want(200).body), &decoded)
	var got []int
	for _, item := range decoded.Items {
		for _, result := range item {
			if got = append(got, result.Status); (result.Status == 201) != (result.Error.Type == "" || result.Error.Reason == "") {
				r.t.Errorf("got %+v", result)
			}
		}
	}
	if err != nil || !slices.Equal(got, want) || decoded.Errors != slices.Contains(want, 400) {
		r.t.Errorf("want %v, got %v: %s", want, err, r.body)
	}
	r.wantHeader("X-Elastic-Product", "Elasticsearch")
}

func TestBulk(t *testing.T) {
	a := start(t, Options{})
	wantStatuses(a.callAsAgent("POST /_bulk", `{"index":{"_index":"app"}}
{"n":1}
{"index":{"_index":"app"}}
{"n":2,
{"create":{"_index":"app"}}
{"n":4}
{"index":{"_index":"other","_id":"x"}}
{"n":8}
`), 201, 400, 201, 201)
	a.wantValues("L::*:(sum(n)) BY source", "app,5", "other,8")

	r := a.callAsAgent("PUT /web/_bulk?index=eu&time_field=at&refresh=true", gzipped(`{"delete":{"_id":"x"}}
{"index":{}}
{"at":1700000000}
{"update":{"_id":"x"}}
{"doc":{}}`), "Content-Encoding", "gzip")
	wantStatuses(r.want(200, `{"delete":{"_index":"web","_id":"x","status":400`), 400, 201, 400)
	a.query("L('eu')::web:(source)", "").want(200, `[[1700000000000,"web"]]`)
	a.wantMetrics(`weir_rows_accepted_total{protocol="elasticsearch"} 4`, `weir_rows_refused_total{cause="unsupported_action",protocol="elasticsearch"} 2`)

	wantStatuses(a.callAsAgent("POST /_bulk", ""))
	a.callAsAgent("POST /web/_doc/_bulk", "{\"index\":{}}\n{}\n{\"upsert\":{}}\n{}\n").want(400, `"type":"illegal_argument_exception"`, "line 3", `"status":400`)
	a.call("POST /v1/ingest/_bulk", "row").want(200, `"accepted":1`)
	a.call("GET /v1/changes/_bulk", "").want(404, "_bulk")
	a.call("PUT /v1/dashboards/_bulk", "{}").want(400, "start with a letter")
	a.wantRows("L", "4")
	wantStatuses(a.callAsAgent("POST /typed/events/_bulk", "{\"index\":{}}\n{\"n\":7}"), 201)
	a.wantValues("L::typed:(n)", "7")
	a.call("POST /typed/events/more/_bulk", "").want(404)
}

func TestElasticHandshakes(t *testing.T) {
	a := start(t, Options{})
	for line, want := range map[string]string{
		"GET /": `"number": "8.`, "HEAD /": "", "GET /_license?human=false": `"status":"active"`, "GET /_xpack": `"ilm":{"available":true`,
		"GET /_cluster/health": `"status":"green"`, "GET /_nodes/http": `"nodes":{}`, "GET /_cat/templates/filebeat-7": "filebeat-7",
		"HEAD /_index_template/filebeat-8": "", "PUT /_index_template/filebeat-8": `"acknowledged":true`, "PUT /_template/t": `"acknowledged":true`,
		"GET /_ilm/policy/filebeat": `{"filebeat":{}}`, "PUT /_ingest/pipeline/nginx": `"acknowledged":true`,
		"GET /_data_stream/filebeat-8": `{"data_streams":[{"name":"filebeat-8"}]}`,
	} {
		a.callAsAgent(line, "{}", "Accept", jsonType).want(200, want).wantHeader("X-Elastic-Product", "Elasticsearch")
	}
	a.callAsAgent("POST /_search", "{}").want(400, "not supported")
	a.callAsAgent("DELETE /_data_stream/logs", "").want(405)
	a.call("GET /", "", "Accept", "text/html,application/xhtml+xml,*/*;q=0.8").want(200, "<title>Weir").wantHeader("X-Elastic-Product", "")
}

func TestBulkRefusesAKeyThatAnotherRequestUsed(t *testing.T) {
	a := start(t, Options{})
	const one = "{\"index\":{}}\n{}\n"
	for _, replayed := range []string{"", "true"} {
		r := a.callAsAgent("POST /app/_bulk", one, "Idempotency-Key", "k")
		wantStatuses(r, 201)
		r.wantHeader("Idempotent-Replayed", replayed)
	}
	a.call("POST /v1/ingest/app", "row", "Idempotency-Key", "elsewhere").want(200)
	for _, c := range [][3]string{{"/app/_bulk", one + one, "k"}, {"/web/_bulk", one, "k"}, {"/app/_bulk?time_field=at", one, "k"}, {"/app/_bulk", one, "elsewhere"}} {
		a.callAsAgent("POST "+c[0], c[1], "Idempotency-Key", c[2]).want(422, `"type":"key_reused"`, "nothing was stored").wantHeader("Idempotent-Replayed", "")
	}
	a.wantRows("L", "2")
}

func TestAnIdenticalBulkIsARetryIfEachDocumentHasATimeOrAnID(t *testing.T) {
	a := listen(t, Options{})
	a.openWith(objstore.NewMemory(), db.Options{Retention: []table.Limit{{Age: 24 * time.Hour, Setting: "--retention 1d"}}})
	const chunk = `{"index":{}}
{"@timestamp":"2025-03-01"}
{"index":{}}
{"@timestamp":"2020-01-01"}
{"index":{"_id":"x"}}
{}
{"index":{}}
{broken
`
	for range 3 {
		wantStatuses(a.callAsAgent("POST /app/_bulk", chunk), 201, 400, 201, 400)
	}
	a.wantRows("L", "2")
	a.elapsed.Store(int64(repeatLifetime))
	wantStatuses(a.callAsAgent("POST /app/_bulk", chunk), 201, 400, 201, 400)
	a.wantRows("L", "4")

	for _, untimed := range []string{`{}`, `{}`, `{"@timestamp":"soon"}`, `{"@timestamp":"soon"}`} {
		wantStatuses(a.callAsAgent("POST /app/_bulk", chunk+"{\"index\":{}}\n"+untimed), 201, 400, 201, 400, 201)
	}
	a.wantRows("L", "16")
}
