package httpapi

import (
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/release"
)

// metrics counts what passes through the API. Labels come from fixed sets, never from a client.
type metrics struct {
	// registry adds to gathered.
	registry prometheus.Registerer
	gathered *prometheus.Registry
	shards   *shardMetrics

	requests, queries          *prometheus.CounterVec
	accepted, refused, skipped *prometheus.CounterVec
	seconds                    *prometheus.HistogramVec

	rowsWritten, rowsMalformed, rowsScanned, statesMerged prometheus.Counter
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	auto.NewGauge(prometheus.GaugeOpts{
		Name: "weir_build_info", Help: "Always 1. Its labels name the build.",
		ConstLabels: prometheus.Labels{"version": release.Version(), "goversion": runtime.Version()},
	}).Set(1)
	named := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: "weir", Name: name, Help: help}
	}
	return &metrics{
		registry: registry, gathered: registry, shards: &shardMetrics{shown: map[*prometheus.Registry]bool{}},
		requests: auto.NewCounterVec(named("http_requests_total", "Requests answered."), []string{"route", "status"}),
		seconds: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weir_http_request_duration_seconds", Help: "Time from a request's header to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"route"}),
		queries:       auto.NewCounterVec(named("queries_total", "Queries answered."), []string{"datasource"}),
		rowsWritten:   auto.NewCounter(named("rows_written_total", "Rows stored through the API.")),
		accepted:      auto.NewCounterVec(named("rows_accepted_total", "Rows stored, by protocol."), []string{"protocol"}),
		refused:       auto.NewCounterVec(named("rows_refused_total", "Rows left out of writes whose other rows were stored."), []string{"protocol", "cause"}),
		skipped:       auto.NewCounterVec(named("rows_skipped_total", "Staleness markers and points with no recorded value."), []string{"protocol"}),
		rowsMalformed: auto.NewCounter(named("rows_malformed_total", "Rows that the server parsed and stored with a parse_error.")),
		rowsScanned:   auto.NewCounter(named("query_rows_scanned_total", "Stored rows that queries examined.")),
		statesMerged:  auto.NewCounter(named("query_states_merged_total", "States that queries merged in place of rows.")),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m, promhttp.HandlerOpts{})
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) count(answer *db.Answer) {
	m.queries.WithLabelValues(answer.Datasource).Inc()
	m.rowsScanned.Add(float64(answer.RowsScanned))
	m.statesMerged.Add(float64(answer.StatesMerged))
}

// CountRows adds a committed write to the metrics. The protocol is a constant.
func (h *Handler) CountRows(protocol string, report ingest.Report) {
	m := h.metrics
	m.rowsWritten.Add(float64(report.Accepted))
	m.accepted.WithLabelValues(protocol).Add(float64(report.Accepted))
	if report.Skipped > 0 {
		m.skipped.WithLabelValues(protocol).Add(float64(report.Skipped))
	}
	if protocol != influxProtocol { // Its malformed lines are refused, not stored.
		m.rowsMalformed.Add(float64(report.Malformed))
	}
	for _, refusal := range report.Refused {
		m.refused.WithLabelValues(protocol, refusal.Cause).Add(float64(refusal.Rows))
	}
}
