package suite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/weirdb/weir/bench/fleet"
	"github.com/weirdb/weir/bench/system"
)

// Metrics is the phase that compares Weir with Prometheus. It has data of its own.
const Metrics = "metrics"

// MetricsOptions sizes the metrics phase.
type MetricsOptions struct {
	Hosts int    `json:"hosts"`
	Hours int    `json:"hours"`
	Seed  uint64 `json:"seed"`
	// Reuse queries the stores that an earlier run left in Dir, whatever their size.
	Reuse bool   `json:"reuse"`
	Dir   string `json:"-"`
}

// MetricsResults holds what the metrics phase measured.
type MetricsResults struct {
	MetricsLoad
	WeirVersion       string `json:"weir_version"`
	PrometheusVersion string `json:"prometheus_version"`
	// WithSummary is the size of Weir's directory once the panel's summary is saved too.
	WithSummary int64 `json:"weir_bytes_with_summary"`

	Repeated   Timing `json:"weir_repeated"`
	FirstTime  Timing `json:"weir_first_time"`
	Prometheus Timing `json:"prometheus_repeated"`
	// Verified counts the accelerated answers that were compared with a scan.
	Verified int `json:"verified"`
	// AsTimed and SameSamples say how far Weir is from Prometheus with each of two windows.
	AsTimed     Difference       `json:"difference_as_timed"`
	SameSamples Difference       `json:"difference_on_same_samples"`
	Summaries   []system.Summary `json:"summaries"`
	// These peaks cover the queries alone.
	WeirQueryMemory       int64 `json:"weir_query_peak_memory_bytes"`
	PrometheusQueryMemory int64 `json:"prometheus_query_peak_memory_bytes"`
}

// MetricsLoad describes the stores as they were loaded. It is kept beside them.
type MetricsLoad struct {
	Fleet          fleet.Fleet    `json:"fleet"`
	Shards         int            `json:"shards"`
	WeirLoad       Received       `json:"weir_load"`
	PrometheusLoad Received       `json:"prometheus_load"`
	WeirTables     int64          `json:"weir_table_bytes"`
	Blocks         []system.Block `json:"prometheus_blocks"`
}

// Received is one system's load.
type Received struct {
	// Seconds run until the last request is acknowledged.
	Seconds    float64 `json:"seconds"`
	PeakMemory int64   `json:"peak_memory_bytes"`
	// Bytes is the whole data directory, after a restart and compaction.
	Bytes int64 `json:"bytes"`
}

type metricsRun struct {
	Options
	*MetricsResults
	weir       *system.Weir
	prometheus *system.Prometheus
}

// RunMetrics loads both systems, one at a time, and then queries them in turn.
// The loaded stores stay as they are: late samples go to a copy of Weir's.
func RunMetrics(ctx context.Context, options Options, weir *system.Weir, prometheus *system.Prometheus) (_ *MetricsResults, err error) {
	m := &metricsRun{options, &MetricsResults{}, weir, prometheus}
	defer func() {
		if err = errors.Join(err, m.weir.Close(), m.prometheus.Close()); err != nil {
			err = fmt.Errorf("%s phase: %w", Metrics, err)
		}
	}()
	if m.WeirVersion, err = weir.Version(ctx); err != nil {
		return nil, err
	}
	if m.PrometheusVersion, err = prometheus.Version(ctx); err != nil {
		return nil, err
	}
	if m.Metrics.Reuse {
		err = m.recallLoad()
	} else {
		err = m.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	queried, err := weir.Copy(filepath.Join(m.Metrics.Dir, "weir-queried"))
	if err != nil {
		return nil, err
	}
	m.weir = queried
	return m.MetricsResults, m.query(ctx)
}

func (m *metricsRun) loadPath() string { return filepath.Join(m.Metrics.Dir, "load.json") }

func (m *metricsRun) recallLoad() error {
	saved, err := os.ReadFile(m.loadPath())
	if err != nil {
		return fmt.Errorf("there is no finished load to reuse: %w", err)
	}
	return json.Unmarshal(saved, &m.MetricsLoad)
}

// load writes its record last, so that an interrupted one is never reused.
func (m *metricsRun) load(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(m.loadPath()), os.MkdirAll(m.Metrics.Dir, 0o755)); err != nil {
		return err
	}
	m.Fleet, m.Shards = fleet.New(m.Metrics.Hosts, m.Metrics.Hours, m.Metrics.Seed, time.Now()), m.Upload.Connections
	m.Progress("preparing %d samples", m.Fleet.Samples())
	path := filepath.Join(m.Metrics.Dir, "requests")
	defer os.Remove(path)
	requests, err := m.Fleet.WriteRequests(path, m.Shards)
	if err != nil {
		return err
	}
	if m.PrometheusLoad, err = m.receive(ctx, system.PrometheusName, m.prometheus, requests); err != nil {
		return fmt.Errorf("loading Prometheus: %w", err)
	}
	if m.Blocks, err = m.prometheus.Blocks(); err != nil {
		return err
	} else if len(m.Blocks) == 0 {
		return errors.New("the load left Prometheus with no block to measure")
	}
	if err := m.profile("-load"); err != nil {
		return err
	}
	if m.WeirLoad, err = m.receive(ctx, system.WeirName, m.weir, requests); err != nil {
		return fmt.Errorf("loading Weir: %w", err)
	}
	if m.WeirTables, err = m.weir.TableBytes(); err != nil {
		return err
	}
	saved, err := json.MarshalIndent(m.MetricsLoad, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(m.loadPath(), saved, 0o644)
}

// receive loads a system and lets it compact, both before and after a restart.
func (m *metricsRun) receive(ctx context.Context, name string, r system.Receiver, requests fleet.Requests) (load Received, err error) {
	if err := r.Erase(); err != nil {
		return load, err
	}
	if err := r.Start(ctx); err != nil {
		return load, err
	}
	elapsed, err := r.Receive(ctx, requests)
	if err != nil {
		return load, err
	}
	m.Progress("%s: loaded in %.1f s", name, elapsed.Seconds())
	if err := errors.Join(r.Settle(ctx), r.Close()); err != nil {
		return load, err
	}
	if err := r.Start(ctx); err != nil {
		return load, err
	}
	if err := errors.Join(r.Settle(ctx), r.Close()); err != nil {
		return load, err
	}
	size, err := r.DiskBytes()
	return Received{elapsed.Seconds(), r.PeakMemory(), size}, err
}

// profile sends the profiles of Weir's next start to an emptied directory, if this phase takes any.
func (m *metricsRun) profile(suffix string) error {
	dir := m.profileDir(Metrics, suffix)
	m.weir.Profile(dir)
	return os.RemoveAll(dir)
}
