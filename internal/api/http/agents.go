package httpapi

import (
	"cmp"
	"net/http"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/storage/table"
)

// addAgentRoutes adds the routes of other systems' protocols, each with the dialect of its errors.
func (h *Handler) addAgentRoutes() {
	get, post := []string{http.MethodGet, http.MethodHead}, []string{http.MethodPost}
	getOrPost := []string{http.MethodGet, http.MethodPost}
	for _, s := range otlpSignals {
		h.add(otlpError, route{s.path, post, needs(access.Write), func(x *exchange) error { return h.serveOTLP(x, s) }})
		h.add(grpcError, route{s.method, post, needs(access.Write), func(x *exchange) error { return h.serveGRPC(x, s) }})
	}
	h.add(textError,
		route{"/api/v1/write", post, needs(access.Write), h.serveRemoteWrite},
		route{"/loki/api/v1/push", post, needs(access.Write), h.serveLoki})
	h.add(influxV1Error,
		route{"/write", post, needs(access.Write), h.serveInfluxV1},
		route{"/query", getOrPost, needs(access.Write), serveInfluxQuery},
		route{"/ping", get, public, serveInfluxPing})
	h.add(influxV2Error,
		route{"/api/v2/write", post, needs(access.Write), h.serveInfluxV2},
		route{"/health", get, public, serveInfluxHealth})
	h.add(nativeError,
		route{"/v1/ntp", get, needs(access.Any), serveClock},
		route{"/v1/check/token", getOrPost, needsInBody(access.Any), h.serveTokenCheck},
		route{"/v1/check/token/{token}", getOrPost, needsInBody(access.Any), h.serveTokenCheck},
		route{"/v1/datakit/pull", getOrPost, needs(access.Write), servePull},
		route{"/v1/datakit/usage_trace", post, needs(access.Write), serveUsage},
		route{"/v1/election", post, needs(access.Write), h.serveElection},
		route{"/v1/election/heartbeat", post, needs(access.Write), h.serveElection})
	h.bulk = h.handleIn(elasticError, route{"/_bulk", []string{http.MethodPost, http.MethodPut}, needs(access.Write), h.serveBulk})
	h.elastic = h.handleIn(elasticError, route{"/_*", append(get, http.MethodPost, http.MethodPut), needs(access.Write), serveElasticHandshake})
}

// agentWrite reads the options that all agents have. Each is also a header, since some agents
// take no parameters. Unknown parameters are ignored, because agents send their own.
func (h *Handler) agentWrite(x *exchange, protocol, namespace string) (write, *parameters) {
	p := parseParameters(x.request.URL.RawQuery)
	for name, header := range map[string]string{"index": "X-Weir-Index", "extract": "X-Weir-Extract"} {
		if value := x.request.Header.Get(header); value != "" && !p.values.Has(name) {
			p.values.Set(name, value)
		}
	}
	w := write{protocol: protocol, to: table.ID{Namespace: namespace, Index: cmp.Or(p.text("index"), dql.DefaultIndex)}, extract: h.options.Extract}
	if p.values.Has("extract") {
		w.extract = p.flag("extract")
	}
	w.extract = w.extract && namespace == "L"
	return w, p
}

// agentStatus makes a stalled upload one that agents retry, as they drop a request after any 4xx.
func agentStatus(x *exchange, e Error) int {
	if e.Status != http.StatusRequestTimeout {
		return e.Status
	}
	x.Header().Set("Retry-After", "1")
	return http.StatusServiceUnavailable
}

// textError is the dialect of Prometheus and Loki.
func textError(x *exchange, e Error) error {
	return x.replyAs(agentStatus(x, e), textType, []byte(e.Message+"\n"))
}

// noContent answers for protocols in which a partial failure is an error that is not retried.
func noContent(x *exchange, result stored) error {
	if len(result.Refused) > 0 {
		return refusal(http.StatusBadRequest, "partial_write", "partial write: %d stored; %s", result.Accepted, result.Refusals())
	}
	x.WriteHeader(http.StatusNoContent)
	return nil
}
