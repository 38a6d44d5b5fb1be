package httpapi

import (
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/api/grpc"
)

// route is one path and who may use it.
type route struct {
	pattern string
	methods []string
	guard   guard
	serve   func(*exchange) error
}

// add serves routes whose errors are spelled in a dialect.
func (h *Handler) add(spell dialect, routes ...route) {
	for _, r := range routes {
		h.mux.Handle(r.pattern, h.handleIn(spell, r))
	}
}

func (h *Handler) addOwnRoutes() {
	get, post := []string{http.MethodGet, http.MethodHead}, []string{http.MethodPost}
	routes := []route{
		{"/{$}", get, public, serveIndex},
		{"/console/{file...}", get, public, serveConsoleFile},
		{"/v1", get, public, serveRouteList},
		{"/ready", get, public, serveReady},
		{"/live", get, public, serveLive},
		{"/v1/cluster", get, needs(access.Inspect), h.serveCluster},
		{"/v1/whoami", get, needs(access.Any), h.serveIdentity},
		{"/metrics", get, needs(access.Inspect), adapt(h.metrics.handler())},
		{"/v1/ingest/{source}", post, needs(access.Write), h.serveIngest},
		{"/v1/write/{category}", post, needs(access.Write), h.serveWrite},
		{"/v1/query/raw", post, needsInBody(access.Read), h.serveRawQuery},
		{"/v1/query", slices.Concat(get, post), needsInBody(access.Read), h.serveQuery},
		{"/v1/sql", slices.Concat(get, post), needs(access.Any), h.serveSQL},
		{"/v1/changes/{view}", []string{http.MethodGet}, needs(access.Read), h.serveChanges},
		{"/v1/tail", slices.Concat(get, post), needsInBody(access.Read), h.serveTail},
		{"/v1/dashboards", get, needs(access.Read), listDashboards},
		{"/v1/dashboards/{id}", append(get, http.MethodPut, http.MethodDelete), needs(access.Read), h.serveDashboard},
		{"/v1/delete", post, needsInBody(access.Admin), h.serveDelete},
		{"/v1/summaries", get, needs(access.Inspect), serveSummaries},
		{"/v1/summaries/{id}", []string{http.MethodDelete}, needs(access.Admin), dropSummary},
		{"/v1/summaries/{id}/pin", []string{http.MethodPut, http.MethodDelete}, needs(access.Admin), pinSummary},
		{"/", nil, public, serveNotFound},
	}
	if h.options.Profiling {
		for name, serve := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			routes = append(routes, route{"/debug/pprof/" + name, get, needs(access.Admin), adapt(serve)})
		}
	}
	h.add(nativeError, routes...)
}

func adapt(handler http.Handler) func(*exchange) error {
	return func(x *exchange) error {
		handler.ServeHTTP(x, x.request)
		return nil
	}
}

const index = `Weir: a database for logs, metrics and traces in which asking again is nearly free.

POST   /v1/ingest/{source}    JSON, CSV, logfmt, access logs or text
POST   /v1/write/{category}   line protocol and DataKit's points
POST   /v1/logs               OTLP over HTTP or gRPC; also /v1/metrics and /v1/traces
POST   /api/v1/write          Prometheus remote write
POST   /loki/api/v1/push      Loki
POST   /_bulk                 Elasticsearch
POST   /write                 InfluxDB; also /api/v2/write
GET    /v1/query?q=DQL        one query; also start, end, step, tz, format=json|csv|table
POST   /v1/query/raw          {"queries": [{"query": "DQL"}]}
POST   /api/v1/df/query_data  Guance's Open API; also query_data_v1
POST   /v1/sql                SQL, or {"query": "SQL", "params": []}; also tz, format=json|csv|table
GET    /v1/changes/{view}     a materialized view's rows, and then its changes; also after
GET    /v1/tail?q=DQL         the newest rows and a position; with after, the rows that have arrived since
GET    /v1/dashboards         the console's dashboards; also GET, PUT and DELETE /v1/dashboards/{id}
POST   /v1/delete?q=SELECTOR  delete rows; also start, end, tz, dry_run
GET    /v1/summaries          what is maintained, and what it saves
DELETE /v1/summaries/{id}     drop one summary
PUT    /v1/summaries/{id}/pin keep one summary before others; DELETE undoes it
POST   /v1/backup             an archive of the whole database
GET    /v1/monitors           monitors, their states and their receivers
PUT    /v1/monitors/{name}    save a monitor; also GET, DELETE, and /pause and /preview below it
GET    /v1/whoami             the token's name and scopes
GET    /ready                 200 once recovered
GET    /live                  200 while the process serves at all
GET    /v1/cluster            a cluster's nodes and shards
GET    /metrics               Prometheus metrics
`

func serveReady(x *exchange) error { return x.replyJSON(http.StatusOK, map[string]bool{"ready": true}) }

func serveNotFound(x *exchange) error {
	path := x.request.URL.Path
	if grpc.Is(x.contentType()) {
		grpc.Refuse(x, grpc.Status{Code: grpc.Unimplemented, Message: "only OTLP's logs, metrics and traces are served over gRPC"})
		return nil
	}
	if strings.HasPrefix(path, "/v1/ingest") {
		return refusal(http.StatusNotFound, "not_found", "name one source in the path, as in /v1/ingest/nginx")
	}
	return refusal(http.StatusNotFound, "not_found", "there is no route %.80q; GET /v1 lists them", path)
}

func serveRouteList(x *exchange) error { return x.replyAs(http.StatusOK, textType, []byte(index)) }

func serveLive(x *exchange) error { return x.replyJSON(http.StatusOK, map[string]bool{"live": true}) }
