package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var newFixture = flag.String("write-fixture", "", "write a store to testdata/stores/NAME, which must not exist")

// fixtureDay is when a fixture's rows happened. Rows are whole minutes after it.
var fixtureDay = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)

// TestWriteFixture has the real command write what TestStoredFixtures expects of every fixture.
func TestWriteFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("run it with -write-fixture NAME")
	}
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	data := t.TempDir()
	start := func(args ...string) (*process, visitor) {
		p := serve(t, append(args, "--data", data, "--receivers", "[{name: pager, webhook: '"+down.URL+"'}]")...)
		return p, visitor{t, p.url, p.kafkaAddress(t)}
	}
	p, v := start()
	writeSealedPart(v)
	must(t, p.stop())

	p, v = start("--index-retention", "L/debug=1d")
	writeLoggedPart(v)
	// A delete prompts a seal. With a file in the place of the manifests that fails, and all stays in the log.
	manifests := filepath.Join(data, "shards/0/manifest")
	must(t, os.Rename(manifests, manifests+".aside"))
	must(t, os.WriteFile(manifests, nil, 0o600))
	v.call("POST", "/v1/delete", "q=L('audit')::logins { who = 'bob' }")
	p.kill()
	must(t, os.Remove(manifests))
	must(t, os.Rename(manifests+".aside", manifests))

	disposable, err := filepath.Glob(filepath.Join(data, ".weir-*"))
	must(t, err)
	for _, name := range disposable {
		must(t, os.RemoveAll(name))
	}
	fixture := filepath.Join(fixtures, *newFixture)
	must(t, os.MkdirAll(fixtures, 0o755))
	must(t, os.Mkdir(fixture, 0o755))
	must(t, os.CopyFS(filepath.Join(fixture, "data"), os.DirFS(data)))
	must(t, os.WriteFile(filepath.Join(fixture, "written"), []byte(time.Now().UTC().Format(time.RFC3339Nano)+"\n"), 0o644))
}

// writeSealedPart writes what a clean stop then seals and checkpoints.
func writeSealedPart(v visitor) {
	v.writeEvents("sealed", 0, 600)
	v.call("POST", "/v1/ingest/noise?index=debug", `{"time": "2025-03-01T00:00:00Z"} {"time": "2025-03-01T00:01:00Z"}`)
	v.call("POST", "/v1/ingest/logins?index=audit", `
		{"time": "2025-03-01T00:00:00Z", "who": "ann"}
		{"time": "2025-03-01T00:01:00Z", "who": "bob"}
		{"time": "2025-03-01T00:02:00Z", "who": "cy", "ok": true, "id": 18446744073709551615, "share": 0.5, "roles": ["a", 1], "from": {"city": "Zürich"}}`)
	v.call("POST", "/v1/delete", "q=L('audit')::logins { who = 'ann' }")

	_, err := kadm.NewClient(v.kafka()).CreateTopic(v.Context(), 2, 1, nil, "orders")
	must(v.T, err)
	v.order(0, 4)
	v.commit("billing", 0, 1)
	for _, statement := range []string{
		`CREATE TABLE teams (host text PRIMARY KEY, team text NOT NULL)`,
		`INSERT INTO teams VALUES ('h0', 'red'), ('h1', 'red'), ('h2', 'blue')`,
		`CREATE TABLE prices (n int, price numeric(6,2), since date, tags text[], extra jsonb)`,
		`INSERT INTO prices SELECT n, n * 1.25, date '2025-03-01' + n, ARRAY['t' || n], jsonb_build_object('n', n) FROM generate_series(1, 100) n`,
		`CREATE FUNCTION shout(word text) RETURNS text STRICT LANGUAGE starlark AS 'return word.upper() + "!"'`,
		`CREATE VIEW dear AS SELECT * FROM prices WHERE price > 124`,
		`CREATE MATERIALIZED VIEW by_team AS SELECT shout(team) AS team, count(*) AS n, max(bytes) AS most FROM logs JOIN teams USING (host) GROUP BY 1`,
		`CREATE MATERIALIZED VIEW by_source AS SELECT source, count(*) AS n FROM logs GROUP BY source`,
		`CREATE MATERIALIZED VIEW cheapest AS SELECT n, price FROM prices ORDER BY price LIMIT 2`,
		`CREATE TABLE orders (id int)`,
		`CREATE FEED orders INTO orders WITH (topic = 'orders')`,
		`CREATE MATERIALIZED VIEW hosts AS SELECT host, team FROM teams`,
		`CREATE SINK hosts FROM hosts WITH (topic = 'hosts', key = host)`,
	} {
		v.sql(statement)
	}
	v.awaitSQL("SELECT count(*) FROM orders", "4")
	v.awaitSQL("SELECT records FROM weir_sinks", "3")

	for _, query := range []string{summarisedLogs, summarisedMetrics} {
		eventually(v.T, "a summary answers "+query, func() bool { return v.dql(query).Datasource == "streaming_aggregation" })
	}
	v.call("PUT", "/v1/summaries/"+v.summaries()[0].ID+"/pin", "")
	v.call("PUT", "/v1/dashboards/web", fixtureDashboard)
	v.call("PUT", "/v1/monitors/blue", `{"language": "sql", "query": "SELECT host, 1 AS one FROM teams WHERE host = 'h2' AND team = 'blue'", "interval": "1s"}`)
	v.awaitSQL(`SELECT rows FROM weir_sources WHERE index = 'monitors'`, "1")
}

// writeLoggedPart writes what a kill then leaves only in the logs.
func writeLoggedPart(v visitor) {
	v.awaitSQL("SELECT count(*) FROM logs WHERE index = 'debug'", "0")
	v.writeEvents("logged", 600, 630)
	v.order(4, 6)
	v.commit("shipping", 1, 3)
	v.sql(`UPDATE teams SET team = 'blue' WHERE host = 'h1'; DELETE FROM prices WHERE n = 1`)
	v.awaitSQL("SELECT count(*) FROM orders", "6")
	v.awaitSQL("SELECT records FROM weir_sinks", "4")
}

// writeEvents writes a log line, a sample and a span for each of some minutes. The lines go under a key.
func (v visitor) writeEvents(key string, from, to int) {
	var lines, samples strings.Builder
	var spans []string
	for i := from; i < to; i++ {
		at := fixtureDay.Add(time.Duration(i) * time.Minute).UnixNano()
		fmt.Fprintf(&lines, `{"time": %d, "host": "h%d", "bytes": %d, "message": "request number%d served"}`+"\n", at, i%3, i, i)
		fmt.Fprintf(&samples, "cpu,host=h%d load=%d.5,ticks=%di %d\n", i%3, i, 10*i, at)
		spans = append(spans, fmt.Sprintf(`{"traceId": "%032x", "spanId": "%016x", "name": "pay", "startTimeUnixNano": "%d", "endTimeUnixNano": "%d"}`,
			i+1, i+1, at, at+int64(i)*1000))
	}
	if status, reply, err := post(v.url+"/v1/ingest/web", key, lines.String()); status != http.StatusOK {
		v.Fatal(status, reply, err)
	}
	v.call("POST", "/v1/write/metric", samples.String())
	v.call("POST", "/v1/traces", `{"resourceSpans": [{"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]},
		"scopeSpans": [{"spans": [`+strings.Join(spans, ",")+`]}]}]}`)
}

// order produces records with some ids, the even ones to partition 0.
func (v visitor) order(from, to int) {
	client := v.kafka(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for id := from; id < to; id++ {
		record := &kgo.Record{Topic: "orders", Partition: int32(id % 2), Value: fmt.Appendf(nil, `{"id":%d}`, id), Timestamp: fixtureDay.Add(time.Duration(id) * time.Minute)}
		must(v.T, client.ProduceSync(v.Context(), record).FirstErr())
	}
}

func (v visitor) commit(group string, partition int32, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", partition, offset, -1)
	must(v.T, kadm.NewClient(v.kafka()).CommitAllOffsets(v.Context(), group, offsets))
}
