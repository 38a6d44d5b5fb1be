package httpapi

import (
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/access/accesstest"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// Who may use a route, by the names of accesstest.Scopes.
const (
	anyone     = "nobody read write both admin limited"
	anyToken   = "read write both admin limited"
	readers    = "read both admin limited"
	inspectors = "read both admin"
	writers    = "write both admin limited"
	admins     = "admin"
)

// whoMay has every route. Its keys are a pattern, or a method and a pattern where the methods differ.
var whoMay = map[string]string{
	"/{$}": anyone, "/": anyone, "/ready": anyone, "/live": anyone, "/ping": anyone, "/health": anyone, "/v1": anyone, "/console/{file...}": anyone,

	"/v1/whoami": anyToken, "/v1/ntp": anyToken, "/v1/check/token": anyToken, "/v1/check/token/{token}": anyToken,
	"/api/v1/const/check_ping": anyToken,
	"/v1/sql":                  anyToken, // Each statement has a scope of its own.

	"/v1/query": readers, "/v1/query/raw": readers, "/api/v1/df/query_data": readers, "/api/v1/df/query_data_v1": readers,
	"/v1/changes/{view}": readers,

	"/v1/tail": readers, "/v1/dashboards": readers, "/v1/dashboards/{id}": readers,
	"PUT /v1/dashboards/{id}": "both admin", "DELETE /v1/dashboards/{id}": "both admin",

	"/metrics": inspectors, "/v1/cluster": inspectors, "/v1/summaries": inspectors,

	"/v1/ingest/{source}": writers, "/v1/write/{category}": writers, "/v1/logs": writers, "/v1/metrics": writers, "/v1/traces": writers,
	"/opentelemetry.proto.collector.logs.v1.LogsService/Export":       writers,
	"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": writers,
	"/opentelemetry.proto.collector.trace.v1.TraceService/Export":     writers,
	"/api/v1/write": writers, "/loki/api/v1/push": writers, "/write": writers, "/query": writers, "/api/v2/write": writers,
	"/_bulk": writers, "/_*": writers,
	"/v1/datakit/pull": writers, "/v1/datakit/usage_trace": writers, "/v1/election": writers, "/v1/election/heartbeat": writers,

	"/v1/summaries/{id}/pin": admins,

	"/v1/backup":   admins,
	"/v1/monitors": inspectors, "/v1/monitors/{name}": inspectors, "/v1/monitors/{name}/preview": inspectors,
	"PUT /v1/monitors/{name}": admins, "DELETE /v1/monitors/{name}": admins, "/v1/monitors/{name}/pause": admins,

	"/v1/delete": admins, "/v1/summaries/{id}": admins, "/debug/pprof/": admins, "/debug/pprof/profile": admins, "/debug/pprof/trace": admins,
}

func TestEveryRouteAgainstEveryScope(t *testing.T) {
	a := start(t, Options{Tokens: accesstest.Scopes(t), Profiling: true})
	wildcard := regexp.MustCompile(`\{[^}]*\}|\*`)
	for _, r := range a.handler.routes {
		path := wildcard.ReplaceAllString(strings.TrimSuffix(r.pattern, "{$}"), "x")
		methods := r.methods
		if methods == nil {
			methods = []string{http.MethodGet}
		}
		for _, method := range methods {
			allowed, listed := whoMay[method+" "+r.pattern]
			if !listed {
				if allowed, listed = whoMay[r.pattern]; !listed {
					t.Errorf("%s %s is not in whoMay", method, r.pattern)
					continue
				}
			}
			for _, token := range append([]string{"nobody"}, accesstest.ScopeNames...) {
				may := slices.Contains(strings.Fields(allowed), token)
				if may && strings.HasPrefix(r.pattern, "/debug/pprof/") && r.pattern != "/debug/pprof/" {
					continue // It would record for seconds.
				}
				got := a.callAsAgent(method+" "+path+"?index=mine", "", "Authorization", "Bearer "+token).status
				refused := got == http.StatusUnauthorized || got == http.StatusForbidden
				if refused == may || refused && (got == http.StatusUnauthorized) != (token == "nobody") {
					t.Errorf("%s %s with the token %s gave %d", method, r.pattern, token, got)
				}
			}
		}
	}
}

func TestARouteWithoutAGuardLetsNobodyIn(t *testing.T) {
	a := start(t, Options{})
	a.handler.add(nativeError, route{pattern: "/new", serve: serveReady})
	a.call("GET /new", "").want(403, "no scope")
}

func TestALimitedTokenSeesOnlyItsIndexes(t *testing.T) {
	a := start(t, Options{Tokens: accesstest.Scopes(t)})
	a.call("POST /v1/ingest/hidden?token=admin", `{"classified": 1}`).want(200)
	a.call("POST /v1/ingest/hidden?token=admin&index=other", `{"classified": 2}`, "Idempotency-Key", "k").want(200)
	a.call("POST /v1/ingest/app?token=limited&index=mine", `{"own": 3}`, "Idempotency-Key", "k").want(200).wantHeader("Idempotent-Replayed", "")
	a.call("POST /v1/ingest/app?token=limited&index=mine", `{"own": 3}`, "Idempotency-Key", "k").want(200).wantHeader("Idempotent-Replayed", "true")
	a.call("POST /v1/ingest/app?token=limited", "row").want(403, `does not cover the index \"default\"`)
	a.callAsAgent("POST /write?token=limited", "m v=1", "X-Weir-Index", "other").want(403)
	a.call("POST /v1/write/logging?token=limited&index=mine&storage_index=other", "m v=1").want(403)
	ask := func(token, query string) reply {
		return a.call("GET /v1/query?start=-1h&end=2025-03-02T00:00:00Z&token="+token+"&q="+url.QueryEscape(query), "")
	}
	for range 3 { // So that a summary could answer.
		ask("admin", `L("other")::*:(count(*))`).want(200)
		for more := true; more; {
			more = a.db.Summaries.Step(t.Context())
		}
	}
	ask("admin", `L("other")::*:(count(*))`).want(200, db.FromStates)
	for _, query := range []string{
		`L("other")::*:(count(*))`, `L::*:(*)`, `L("mine", "other")::*:(count(*))`, `show_logging_source()`, `show_source(namespace='L', index='other')`,
		`L("mine")::app:(count(*)) { own IN (L("other")::hidden:(classified)) }`,
	} {
		ask("limited", query).want(403, "forbidden")
	}
	ask("limited", `L("mine")::app:(count(*))`).want(200)
	ask("limited", `show_source(namespace="L", index="mine")`).want(200, "app")
	for query, want := range map[string]string{"SELECT * FROM logs": "own", "SELECT column_name FROM information_schema.columns WHERE table_name = 'logs'": "own"} {
		if body := a.call("POST /v1/sql?token=limited", query).want(200, want).body; strings.Contains(body, "classified") || strings.Contains(body, "hidden") {
			t.Errorf("%s gave %s", query, body)
		}
	}
	a.call("POST /v1/sql?token=limited", "SELECT count(*) FROM metrics").want(200)
	a.call("POST /v1/sql?token=limited", `SELECT * FROM dql('L("other")::*:(count(*))')`).want(403)
	if body := ask("limited", "show_index(namespace='L')").want(200, "mine").body; strings.Contains(body, "other") {
		t.Errorf("the list of indexes is %s", body)
	}
	a.call("POST /v1/sql?token=admin", "CREATE MATERIALIZED VIEW everything AS SELECT count(*) FROM logs").want(200)
	a.call("GET /v1/changes/everything?token=limited", "").want(403)
}

func TestAWriteRateRefusesAndSaysHowLongToWait(t *testing.T) {
	a := start(t, Options{Tokens: accesstest.Scopes(t, accesstest.Slow)})
	a.call("POST /v1/ingest/s?token=slow", strings.Repeat("row\n", 5000)).want(200)
	r := a.call("POST /v1/ingest/s?token=slow", "row").want(429, "rate_limited")
	if wait, err := time.ParseDuration(r.header.Get("Retry-After") + "s"); err != nil || wait < time.Hour || wait > 5000*time.Second {
		t.Errorf("Retry-After is %q", r.header.Get("Retry-After"))
	}
	a.callAsAgent("POST /v1/logs?token=slow", "{}", "Content-Type", jsonType).want(429)
	a.call("POST /v1/ingest/s?token=write", "row").want(200)
	a.call("POST /v1/sql?token=read", "SELECT count(*) FROM logs").want(200, "5001")
}

func TestOtherSitesCannotUseAnOpenServer(t *testing.T) {
	a := start(t, Options{CheckHost: true, AllowedHosts: []string{"weir.example", "proxy.example:8080"}})
	const read = "GET /v1/query?q=L::*:(count(*))"
	for _, header := range [][]string{
		{"Origin", "http://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "same-site"},
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"},
	} {
		a.call(read, "", header...).want(403, "cross_origin")
		a.call("POST /v1/ingest/s", "row", header...).want(403, "cross_origin")
	}
	a.call(read, "", "Origin", a.URL).want(200)
	a.call(read, "", "Sec-Fetch-Site", "none").want(200)
	a.call("GET /", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").want(200)
	for host, status := range map[string]int{
		"localhost:9470": 200, "[::1]:9470": 200, "a.localhost": 200, "WEIR.example.:80": 200, "proxy.example:8080": 200,
		"other.example:9470": 403, "localhost.other.example": 403,
	} {
		request, _ := http.NewRequest(http.MethodGet, a.URL+"/v1/summaries", nil)
		request.Host = host
		response, err := a.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		a.read(response).want(status)
		_ = response.Body.Close()
	}
	a.wantRows("L", "0")
}

func TestSlowQueriesAreLoggedWithoutSecrets(t *testing.T) {
	var log strings.Builder
	a := listen(t, Options{Tokens: accesstest.AdminToken("s3cret")})
	a.openWith(objstore.NewMemory(), db.Options{SlowQuery: time.Nanosecond, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	a.call("GET /v1/query?token=s3cret&q=L::web:(count(*))", "").want(200)
	a.call("POST /v1/sql?token=s3cret", "SELECT 42; CREATE TABLE t (a text); INSERT INTO t VALUES ('s3cret')").want(200)
	a.Close()
	for _, want := range []string{`msg="slow query" language=dql`, "query=L::web:(count(*)) token_name=admin", `query="SELECT 42`} {
		if !strings.Contains(log.String(), want) || strings.Contains(log.String(), "s3cret") {
			t.Errorf("the log must have %s, and no secret:\n%s", want, &log)
		}
	}
}
