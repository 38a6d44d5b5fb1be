// Package httpapi serves all that Weir offers over HTTP: its own API, the agents' protocols and the console. In a cluster it also
// relays requests to the shards.
//
// Invariants:
//   - A write is answered only when its rows are durable, and the reply counts any that
//     were refused. An error means that none were stored, unless it is write_in_doubt or
//     an agent's protocol spells a partial failure as one.
//   - Every error is JSON, with an error_code and a message, or is in its protocol's form.
//   - No client holds memory or a turn without making progress.
//   - Every route has a guard. URLs, which may hold a token, are never logged.
package httpapi

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/monitor"
	"github.com/weirdb/weir/internal/query/exec"
)

// Options configures a Handler. All may be left zero.
type Options struct {
	// Tokens, unless nil, are required on every route that is not public.
	Tokens *access.Tokens
	// CheckHost makes a server without tokens answer only to localhost, to addresses and to AllowedHosts.
	CheckHost    bool
	AllowedHosts []string
	// Profiling serves /debug/pprof/.
	Profiling bool
	// Extract stores the fields of agents' log lines that are JSON or logfmt, unless a request says otherwise.
	Extract bool
	// Patience is how long a client may stall while it sends or receives. Default 30 seconds.
	Patience time.Duration
	// Cluster, unless nil, makes the handler the front of a node.
	Cluster Cluster
	Logger  *slog.Logger
}

// Handler serves the API. Until SetReady, it answers 503.
type Handler struct {
	options     Options
	database    atomic.Pointer[db.DB]
	monitors    *monitor.Manager
	mux         *http.ServeMux
	metrics     *metrics
	routes      []route
	queryBodies *memory.Budget
	elections   elections
	subscribers atomic.Int64
	// streaming lasts until EndStreams.
	streaming  context.Context
	endStreams context.CancelFunc
	// Elasticsearch's paths begin with any index, so they would conflict with every pattern of mux.
	bulk, elastic http.Handler
}

// New returns a handler that has no database yet.
func New(options Options) *Handler { return newHandler(options, newMetrics(), options.Cluster == nil) }

func newHandler(options Options, counted *metrics, takesBackups bool) *Handler {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Patience = cmp.Or(options.Patience, 30*time.Second)
	h := &Handler{
		options: options, mux: http.NewServeMux(), metrics: counted,
		queryBodies: memory.NewBudget("query requests", allQueryBodyBytes),
	}
	h.streaming, h.endStreams = context.WithCancel(context.Background())
	h.addOwnRoutes()
	h.addAgentRoutes()
	h.addOpenAPIRoutes()
	h.addBackupRoute(takesBackups)
	h.addMonitorRoutes()
	return h
}

// SetReady starts to serve a recovered database. Call it once.
func (h *Handler) SetReady(database *db.DB) {
	h.metrics.registry.MustRegister(databaseCollector{database}, sqlCollector{database})
	h.database.Store(database)
}

// AddMetrics shows those of another part of the server at /metrics.
func (h *Handler) AddMetrics(collectors ...prometheus.Collector) {
	h.metrics.registry.MustRegister(collectors...)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, ok := bulkIndex(r.URL.Path); ok {
		h.bulk.ServeHTTP(w, r)
	} else if strings.HasPrefix(r.URL.Path, "/_") {
		h.elastic.ServeHTTP(w, r)
	} else {
		h.mux.ServeHTTP(w, r)
	}
}

// handleIn serves a route whose errors are spelled in a dialect.
func (h *Handler) handleIn(spell dialect, r route) http.HandlerFunc {
	h.routes = append(h.routes, r)
	label := strings.TrimSuffix(r.pattern, "{$}")
	if r.methods == nil {
		label = "unknown"
	}
	spreads := h.options.Cluster != nil && r.venue() == atAnyShard
	return func(w http.ResponseWriter, request *http.Request) {
		if spreads && h.serveAtOwnShard(w, request) {
			return
		}
		started := time.Now()
		x := newExchange(w, request, h.database.Load(), h.options.Patience)
		// Once a reply has begun, an error can only mean that the client has gone.
		if err := h.dispatch(r, x); err != nil && x.status == 0 {
			h.refuse(x, spell, label, err)
		} else if _, ok := err.(*exec.PanicError); ok { //nolint:errorlint // dispatch returns it bare.
			h.logFailure(label, err)
			panic(http.ErrAbortHandler)
		} else if errors.Is(err, errCutShort) {
			panic(http.ErrAbortHandler)
		}
		if _, counted := w.(*relayed); !counted {
			h.metrics.observe(label, cmp.Or(x.status, http.StatusOK), time.Since(started))
		}
	}
}

func (h *Handler) dispatch(r route, x *exchange) (err error) {
	defer exec.CatchPanic(&err)
	defer x.release()
	if r.methods != nil && !slices.Contains(r.methods, x.request.Method) {
		allowed := strings.Join(r.methods, ", ")
		x.Header().Set("Allow", allowed)
		return refusal(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", allowed)
	}
	if err := h.admit(x, r.guard); err != nil {
		return err
	}
	if h.options.Cluster != nil {
		return h.serveAtFront(r, x)
	} else if x.db == nil && r.pattern != "/live" {
		return refusal(http.StatusServiceUnavailable, "not_ready", "the server is still recovering its data")
	}
	return r.serve(x)
}
