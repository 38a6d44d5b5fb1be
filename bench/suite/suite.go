// Package suite is the benchmark's method: what is run, in which order, and
// what every answer is checked against.
//
// Systems run one at a time. DuckDB goes first, because its exact answers are
// the reference. Weir's repeated phase goes last, because it adds late rows.
// A wrong answer ends the run with an error, and no results.
package suite

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/streams"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/upload"
	"github.com/weirdb/weir/bench/workload"
)

// The phases. Without Ingest, each system is loaded only once.
const (
	Ingest   = "ingest"
	Warm     = "warm"
	Restart  = "restart"
	Repeated = "repeated"
)

// Phases lists the phases on the access logs, in the order they run.
var Phases = []string{Ingest, Warm, Restart, Repeated}

// StreamedPhases lists those of Weir alone whose access logs are made on the way.
var StreamedPhases = []string{Standing, Scale, Soak}

// Views is the phase of package streams. It runs only when named.
const Views = "views"

// AllPhases adds those that have data of their own.
var AllPhases = append(slices.Clone(Phases), Metrics)

// Options says what to measure, and how often.
type Options struct {
	Rows    int64    `json:"rows"`
	Phases  []string `json:"phases"`
	Queries []string `json:"queries"`
	// Loads is for each of Weir's two kinds of load.
	Loads     int `json:"loads"`
	PeerLoads int `json:"peer_loads"`
	// ReusePeers keeps the data that an earlier run loaded into them.
	ReusePeers bool `json:"reuse_peers"`
	// Runs is for each scan, and Calls for each repeated query.
	Runs    int            `json:"runs"`
	Calls   int            `json:"calls"`
	Memory  string         `json:"memory"`
	Upload  upload.Options `json:"upload"`
	Metrics MetricsOptions `json:"metrics"`

	Standing StandingOptions `json:"standing"`
	Scale    ScaleOptions    `json:"scale"`
	Soak     SoakOptions     `json:"soak"`

	Sampling SamplingOptions `json:"sampling"`
	Views    streams.Options `json:"views"`
	Bucket   BucketOptions   `json:"bucket"`

	Warehouse WarehouseOptions `json:"warehouse"`
	// Profile lists the phases whose CPU profiles go under ProfileDir.
	Profile    []string `json:"profile,omitempty"`
	ProfileDir string   `json:"-"`

	Progress func(format string, arguments ...any) `json:"-"`
}

// Has reports whether any of the phases is to run.
func (o Options) Has(phases ...string) bool {
	return slices.ContainsFunc(phases, func(phase string) bool { return slices.Contains(o.Phases, phase) })
}

// Selected returns the queries to time.
func (o Options) Selected(dataset workload.Dataset) []workload.Query {
	return slices.DeleteFunc(workload.Queries(dataset), func(q workload.Query) bool { return !slices.Contains(o.Queries, q.ID) })
}

type run struct {
	Options
	dataset workload.Dataset
	queries []workload.Query
	// moving holds the ranges that every system scans, one for each run.
	moving []workload.Range
	// exact is nil unless DuckDB has run.
	exact map[question]answer.Answer
}

type question struct {
	query string
	times workload.Range
}

// Run measures the peers, of which DuckDB must be the first if it is one, and then Weir unless it is nil.
func Run(ctx context.Context, options Options, dataset workload.Dataset, weir *system.Weir, peers []system.System) (*Results, error) {
	r := &run{Options: options, dataset: dataset, queries: options.Selected(dataset)}
	random := rand.New(rand.NewPCG(1, 1))
	for range r.Runs {
		r.moving = append(r.moving, workload.MovingRange(random))
	}
	results := NewResults(options)
	for _, peer := range peers {
		measured := &SystemResults{}
		if err := measure(ctx, peer, measured, func() error { return r.peer(ctx, peer, measured) }); err != nil {
			return nil, err
		}
		results.Peers = append(results.Peers, measured)
	}
	if weir != nil {
		results.Weir = &WeirResults{Restarted: map[string]Timing{}, Repeated: map[string]Timing{}}
		if err := measure(ctx, weir, &results.Weir.SystemResults, func() error { return r.weir(ctx, weir, results.Weir) }); err != nil {
			return nil, err
		}
	}
	results.Checked = r.exact != nil
	return results, nil
}

// measure runs a system's phases, and leaves it stopped whatever happens.
func measure(ctx context.Context, s system.System, results *SystemResults, phases func() error) (err error) {
	*results = SystemResults{Name: s.Name(), WholeDay: map[string][]Timing{}, Moving: map[string][]Timing{}}
	defer func() {
		if err = errors.Join(err, s.Close()); err != nil {
			err = fmt.Errorf("%s: %w", s.Name(), err)
		}
		results.PeakMemory = max(results.PeakMemory, s.PeakMemory())
	}()
	if results.Version, err = s.Version(ctx); err != nil {
		return err
	}
	return phases()
}

func (r *run) recordLoad(s system.System, label string, elapsed time.Duration, loads *Loads) error {
	size, err := s.DiskBytes()
	if err != nil {
		return err
	}
	rows := float64(r.dataset.Rows)
	loads.RowsPerSecond = append(loads.RowsPerSecond, rows/elapsed.Seconds())
	loads.BytesPerRow = append(loads.BytesPerRow, float64(size)/rows)
	loads.PeakMemory = append(loads.PeakMemory, float64(s.PeakMemory()))
	r.Progress("%s: loaded in %.1f s", label, elapsed.Seconds())
	return nil
}

// checkLoad starts a system again, to see that it has kept every row.
func (r *run) checkLoad(ctx context.Context, s system.System) error {
	if err := s.Open(ctx); err != nil {
		return err
	}
	counts, _, err := s.Forms(workload.RowCount())[0].Ask(ctx, workload.Day)
	if err != nil {
		return err
	}
	if counts.Sum() != float64(r.dataset.Rows) {
		return fmt.Errorf("%.0f rows are stored, but %d were loaded", counts.Sum(), r.dataset.Rows)
	}
	return s.Close()
}
