package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/monitor"
	"github.com/weirdb/weir/internal/monitor/notify"
	"github.com/weirdb/weir/internal/server"
	"github.com/weirdb/weir/internal/stream/summary"
)

// fixtures has a store of each format version, as TestWriteFixture left it. None is ever written again.
const fixtures = "testdata/stores"

const (
	summarisedLogs    = "L::web:(count(*), sum(bytes), min(bytes), last(bytes), p50(bytes), count_distinct(message)) [1740787200000:1740873600000] BY host"
	summarisedMetrics = "M::cpu:(avg(load), max(ticks)) [1740787200000:1740873600000] BY host"
	fixtureDashboard  = `{"version":1,"title":"Web","from":"all","to":"now","refresh":30,"variables":[{"name":"host","values":["h0","h1"]}],` +
		`"panels":[{"title":"Sent","type":"columns","language":"dql","query":"L::web:(sum(bytes)) { host = $host }","unit":"bytes","width":6,"height":4}]}`
)

func TestStoredFixtures(t *testing.T) {
	versions, err := os.ReadDir(fixtures)
	must(t, err)
	for _, version := range versions {
		t.Run(version.Name(), func(t *testing.T) {
			data := t.TempDir()
			must(t, os.CopyFS(data, os.DirFS(filepath.Join(fixtures, version.Name(), "data"))))
			stamp, err := os.ReadFile(filepath.Join(fixtures, version.Name(), "written"))
			must(t, err)
			written, err := time.Parse(time.RFC3339, strings.TrimSpace(string(stamp)))
			must(t, err)
			verdict := run(t, "weir", "check", "--data", data)
			if !strings.Contains(verdict, " is sound: ") || strings.Contains(verdict, " 0 ") {
				t.Fatalf("some kind of object is missing: %s", verdict)
			}

			v, alerts, stop := serveAt(t, data, written.Add(time.Minute))
			checkSummaries(v)
			checkEvents(v)
			checkSQL(v)
			checkTopics(v)
			checkDocuments(v, written, alerts)
			checkNewWrites(v)
			stop()
			run(t, "weir", "check", "--data", data)
		})
	}
}

// serveAt runs a server whose clock starts at some time, since keys and summaries last only days. Its receiver pager gives the alerts.
func serveAt(t *testing.T, data string, at time.Time) (_ visitor, _ <-chan notify.Alert, stop func()) {
	alerts := make(chan notify.Alert, 16)
	pager := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []notify.Alert }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		for _, a := range body.Alerts {
			alerts <- a
		}
	}))
	t.Cleanup(pager.Close)
	front, err := server.Listen("127.0.0.1:0", false)
	must(t, err)
	broker, err := server.ListenKafka("127.0.0.1:0", false)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	started, ready, ended := time.Now(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Run(ctx, front, server.Options{
			Data: data, Kafka: broker, Ready: func() { close(ready) },
			Logger:   slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
			DB:       db.Options{Memory: db.DefaultMemory, Now: func() time.Time { return at.Add(time.Since(started)) }},
			Monitors: monitor.Options{Receivers: []notify.Receiver{{Name: "pager", Webhook: pager.URL}}},
		}); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	select {
	case <-ready:
	case <-ended:
		t.FailNow()
	}
	return visitor{t, "http://" + front.Addr().String(), broker.Addr().String()}, alerts, stop
}

// checkSummaries asks each query for the first time, which without restored states is a scan of 630 rows.
func checkSummaries(v visitor) {
	for query, want := range map[string]string{
		// Each median lies between two values that are rounded to 7 significant bits.
		summarisedLogs:    "h0 [210,65835,0,627,314,210] h1 [210,66045,1,628,314,210] h2 [210,66255,2,629,316,210]",
		summarisedMetrics: "h0 [314,6270] h1 [315,6280] h2 [316,6290]",
	} {
		got := v.dql(query)
		v.want(query, got.String(), want)
		if got.Datasource != "streaming_aggregation" || got.Stats.StatesMerged == 0 || got.Stats.RowsScanned > 30 {
			v.Errorf("%s came from %s, with %+v", query, got.Datasource, got.Stats)
		}
	}
	if all := v.summaries(); len(all) != 2 || all[0].Pinned == all[1].Pinned {
		v.Errorf("want two summaries, of which one is pinned: %+v", all)
	}
}

func checkEvents(v visitor) {
	for query, want := range map[string]string{
		"L::web:(count(*), sum(bytes))":                                 "[630,198135]",
		"L::web:(host, bytes) { search(message, 'number77') }":          `["h2",77]`,
		"L::web:(message) LIMIT 1":                                      `["request number629 served"]`,
		"L('audit')::logins:(who, ok, id, share, roles, `from.city`)":   `["cy",true,18446744073709551615,0.5,["a",1],"Zürich"]`,
		"M::cpu:(count(load), sum(load), sum(ticks))":                   "[630,198450,1981350]",
		"T::shop:(count(*), sum(duration))":                             "[630,198135]",
		"T::shop:(resource, duration) { span_id = '0000000000000011' }": `["pay",16]`,
		"E('monitors')::monitor:(monitor, state)":                       `["blue","firing"]`,
	} {
		v.want(query, v.dql(query).String(), want)
	}
	for key, want := range map[string]string{"sealed": `"accepted":600`, "logged": `"accepted":30`} {
		if _, reply, err := post(v.url+"/v1/ingest/web", key, `{"message": "again"}`); !strings.Contains(reply, want) {
			v.Errorf("a repeat of the key %s got %s, error %v", key, reply, err)
		}
	}
	if reply := v.call("POST", "/v1/ingest/noise?index=debug", `{"time": "2025-03-02T00:00:00Z"}`); !strings.Contains(reply, `"cause":"retention"`) {
		v.Errorf("a row below the floor got %s", reply)
	}
}

func checkSQL(v visitor) {
	v.wantSQL("SELECT * FROM teams ORDER BY host", "h0,red h1,blue h2,blue")
	v.wantSQL("SELECT count(*), sum(price) FROM prices", "99,6311.25")
	v.wantSQL("SELECT n, price, since, tags, extra->'n' FROM dear", "100,125.00,2025-06-09,{t100},100")
	v.wantSQL("SELECT shout('hi')", "HI!")
	v.wantSQL("SELECT * FROM by_team ORDER BY team", "BLUE!,420,629 RED!,210,627")
	v.wantSQL("SELECT * FROM cheapest ORDER BY n", "2,2.50 3,3.75")
	// Retention has removed the noise, so a view that was built again, and not restored, would lack it.
	v.wantSQL("SELECT source, count(*) FROM logs GROUP BY 1 ORDER BY 1", "logins,1 web,630")
	v.wantSQL("SELECT * FROM by_source ORDER BY source", "logins,1 noise,2 web,630")
}

func checkTopics(v visitor) {
	v.want("the orders", v.consume("orders", 6), `{"id":0} {"id":2} {"id":4} {"id":1} {"id":3} {"id":5}`)
	admin := kadm.NewClient(v.kafka())
	for group, want := range map[string]kadm.Offset{"billing": {Partition: 0, At: 1}, "shipping": {Partition: 1, At: 3}} {
		offsets, err := admin.FetchOffsets(v.Context(), group)
		if got, _ := offsets.Lookup("orders", want.Partition); err != nil || got.At != want.At {
			v.Errorf("%s is at %+v, want %d; error %v", group, offsets, want.At, err)
		}
	}
	offsets, err := admin.ListOffsetsAfterMilli(v.Context(), fixtureDay.Add(time.Minute).UnixMilli(), "orders")
	if got, _ := offsets.Lookup("orders", 0); err != nil || got.Offset != 1 {
		v.Errorf("a seek by time gave %+v, want offset 1; error %v", got, err)
	}
}

func checkDocuments(v visitor, written time.Time, alerts <-chan notify.Alert) {
	var stored struct{ Dashboard json.RawMessage }
	v.decode(v.call("GET", "/v1/dashboards/web", ""), &stored)
	v.want("the dashboard", string(stored.Dashboard), fixtureDashboard)

	var status monitor.Status
	v.decode(v.call("GET", "/v1/monitors/blue", ""), &status)
	if status.State != monitor.Firing || len(status.Groups) != 1 || !status.Groups[0].Since.Before(written) {
		v.Fatalf("the monitor has not gone on firing: %+v", status)
	}
	eventually(v.T, "the alert that was queued is delivered", func() bool { return len(alerts) > 0 })
	if a := <-alerts; a.Status != monitor.Firing || a.Labels["host"] != "h2" || !a.StartsAt.Equal(status.Groups[0].Since) {
		v.Errorf("the pager got %+v", a)
	}
}

func checkNewWrites(v visitor) {
	v.writeEvents("new", 630, 633)
	v.order(6, 7)
	v.sql(`UPDATE teams SET team = 'green' WHERE host = 'h0'; DELETE FROM prices WHERE n = 2`)
	v.call("POST", "/v1/delete", "q=L::web { bytes = 632 }")
	v.wantSQL("SELECT * FROM by_team ORDER BY team", "BLUE!,421,631 GREEN!,211,630")
	v.wantSQL("SELECT * FROM cheapest ORDER BY n", "3,3.75 4,5.00")
	v.want(summarisedMetrics, v.dql(summarisedMetrics).String(), "h0 [315.5,6300] h1 [316.5,6310] h2 [317.5,6320]")

	// A feed or a sink that had lost its position would repeat itself.
	v.awaitSQL("SELECT count(*) FROM orders WHERE id = 6", "1")
	v.wantSQL("SELECT id FROM orders ORDER BY id", "0 1 2 3 4 5 6")
	v.want("the sink's topic", v.consume("hosts", 5),
		`{"host":"h0","team":"red"} {"host":"h1","team":"red"} {"host":"h2","team":"blue"} {"host":"h1","team":"blue"} {"host":"h0","team":"green"}`)
}

// visitor is a client of one server. A refusal ends its test.
type visitor struct {
	*testing.T
	url, broker string
}

func (v visitor) call(method, path, body string) string {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, v.url+path, strings.NewReader(body))
	must(v.T, err)
	if path == "/v1/traces" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	must(v.T, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		v.Fatalf("%s %s %.200s: %s %s; error %v", method, path, body, response.Status, reply, err)
	}
	return string(reply)
}

func (v visitor) decode(reply string, into any) {
	v.Helper()
	must(v.T, json.Unmarshal([]byte(reply), into))
}

func (v visitor) want(what, got, want string) {
	v.Helper()
	if got != want {
		v.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// sql returns rows of CSV, with a space between them.
func (v visitor) sql(text string) string {
	v.Helper()
	_, rows, _ := strings.Cut(v.call("POST", "/v1/sql?format=csv", text), "\n")
	return strings.Join(strings.Fields(rows), " ")
}

func (v visitor) wantSQL(query, want string) {
	v.Helper()
	v.want(query, v.sql(query), want)
}

func (v visitor) awaitSQL(query, want string) {
	v.Helper()
	eventually(v.T, query+" gives "+want, func() bool { return v.sql(query) == want })
}

type dqlAnswer struct {
	Series []struct {
		Tags   struct{ Host string }
		Values [][]json.RawMessage
	}
	Datasource string
	Stats      struct {
		RowsScanned  int `json:"rows_scanned"`
		StatesMerged int `json:"states_merged"`
	}
}

// String lists each series' host, and its rows without their times.
func (a dqlAnswer) String() string {
	var words []string
	for _, series := range a.Series {
		words = append(words, series.Tags.Host)
		for _, row := range series.Values {
			cells, _ := json.Marshal(row[1:]) // They were read as JSON.
			words = append(words, string(cells))
		}
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (v visitor) dql(query string) dqlAnswer {
	v.Helper()
	var reply struct{ Content [1]dqlAnswer }
	v.decode(v.call("GET", "/v1/query?q="+url.QueryEscape(query), ""), &reply)
	return reply.Content[0]
}

func (v visitor) summaries() []summary.Info {
	var report summary.Report
	v.decode(v.call("GET", "/v1/summaries", ""), &report)
	return report.Summaries
}

func (v visitor) kafka(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(v.broker))...)
	must(v.T, err)
	v.Cleanup(client.Close)
	return client
}

// consume returns the values of a topic's first records, partition by partition.
func (v visitor) consume(topic string, count int) string {
	ctx, cancel := context.WithTimeout(v.Context(), time.Minute)
	defer cancel()
	var records []*kgo.Record
	for client := v.kafka(kgo.ConsumeTopics(topic)); len(records) < count; {
		fetches := client.PollFetches(ctx)
		must(v.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) })
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	return strings.Join(values, " ")
}
