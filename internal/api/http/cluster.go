package httpapi

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/weirdb/weir/internal/access"
	"github.com/weirdb/weir/internal/cluster/peer"
)

// Cluster is what the front of a node needs. That Handler has no database, and passes requests on to those of shards.
type Cluster interface {
	// Ready says why clients should prefer another node, if they should.
	Ready() error
	// Status returns the reply of /v1/cluster.
	Status(context.Context) any
	// WithShard lends the handler of a shard of this node, and reports whether there is one.
	WithShard(ctx context.Context, use func(context.Context, *Handler)) bool
	// Relay reaches the ServeRelayed of shard 0, or else of any. If it fails, none has seen the request.
	Relay(ctx context.Context, first bool, request []byte) (peer.Stream, error)
}

// venue is where a route is served in a cluster.
type venue int

const (
	atFirstShard venue = iota
	atAnyShard
	// atFront needs no database.
	atFront
)

// venues has the routes whose guard does not say where they belong.
var venues = map[string]venue{
	"/metrics": atFront, "/v1/cluster": atFront, "/v1/whoami": atFront,
	"/v1/ntp": atAnyShard, "/v1/check/token": atAnyShard, "/v1/check/token/{token}": atAnyShard,
	"/v1/election": atFirstShard, "/v1/election/heartbeat": atFirstShard,
}

func (r route) venue() venue {
	if listed, ok := venues[r.pattern]; ok {
		return listed
	} else if r.guard == public || strings.HasPrefix(r.pattern, "/debug/") {
		return atFront
	} else if r.guard == needs(access.Write) {
		return atAnyShard
	}
	return atFirstShard
}

// serveAtFront serves a request that has been admitted.
func (h *Handler) serveAtFront(r route, x *exchange) error {
	if r.venue() != atFront {
		return h.relay(r, x)
	} else if r.pattern == "/ready" || r.pattern == "/health" || r.pattern == "/ping" {
		if err := h.options.Cluster.Ready(); err != nil {
			return refusal(http.StatusServiceUnavailable, "not_ready", "%v", err)
		}
	}
	return r.serve(x)
}

// serveAtOwnShard spares a write the relay. The shard's handler makes all the checks.
func (h *Handler) serveAtOwnShard(w http.ResponseWriter, r *http.Request) bool {
	return h.options.Cluster.WithShard(r.Context(), func(ctx context.Context, shard *Handler) {
		lent := r.WithContext(ctx)
		lent.Body = interruptible{r.Body, ctx, http.NewResponseController(w)}
		shard.ServeHTTP(w, lent)
	})
}

// interruptible is a body that is not waited for once its shard is lost.
type interruptible struct {
	io.ReadCloser
	ctx     context.Context
	control *http.ResponseController
}

func (b interruptible) Read(p []byte) (int, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(b.ctx, func() {
		defer close(interrupted)
		_ = b.control.SetReadDeadline(time.Unix(1, 0)) // The read reports a dead connection.
	})
	n, err := b.ReadCloser.Read(p)
	if !stop() {
		<-interrupted
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (h *Handler) serveCluster(x *exchange) error {
	if h.options.Cluster == nil {
		return refusal(http.StatusNotFound, "not_a_cluster", "this is a single server; a node of a cluster is started with --etcd")
	}
	x.Header().Set("Cache-Control", "no-store")
	return x.replyJSON(http.StatusOK, h.options.Cluster.Status(x.request.Context()))
}

// ForShard returns the handler of one of a front's shards. It counts requests and rows with the front, so that those
// counters outlast a move. Its other metrics are labelled with the shard, and shown from Show until Hide.
func (h *Handler) ForShard(shard int) *Handler {
	options, shared := h.options, *h.metrics
	options.Cluster, shared.gathered = nil, prometheus.NewRegistry()
	shared.registry = prometheus.WrapRegistererWith(prometheus.Labels{"shard": strconv.Itoa(shard)}, shared.gathered)
	return newHandler(options, &shared, shard == 0)
}

// Show adds a shard's metrics to the front's.
func (h *Handler) Show() { h.metrics.shards.set(h.metrics.gathered, true) }

// Hide returns when no scrape is reading the shard's database.
func (h *Handler) Hide() { h.metrics.shards.set(h.metrics.gathered, false) }

// shardMetrics are the registries of a node's open shards.
type shardMetrics struct {
	mu    sync.RWMutex
	shown map[*prometheus.Registry]bool
}

func (s *shardMetrics) set(registry *prometheus.Registry, shown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shown[registry] = true; !shown {
		delete(s.shown, registry)
	}
}

// Gather implements prometheus.Gatherer.
func (m *metrics) Gather() ([]*dto.MetricFamily, error) {
	m.shards.mu.RLock()
	defer m.shards.mu.RUnlock()
	all := prometheus.Gatherers{m.gathered}
	for registry := range m.shards.shown {
		all = append(all, registry)
	}
	return all.Gather()
}
