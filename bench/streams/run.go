package streams

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/system"
)

// The parts that are not a workload beside Flink.
const (
	Latency = "latency"
	Large   = "large"
)

// Parts lists all that can be run.
func Parts() (parts []string) {
	for _, w := range Workloads {
		parts = append(parts, w.ID)
	}
	return append(parts, Latency, Large)
}

// Options sizes a run.
type Options struct {
	Parts []string `json:"parts"`
	// Scale multiplies the rows of each workload, and the length of the latency test.
	Scale float64 `json:"scale"`
	// Runs is how often Weir runs each workload. Flink runs once in each form.
	Runs int `json:"runs"`
	// Parallelism is that of Weir's views, or zero for the default.
	Parallelism int `json:"parallelism"`
	// Mutable makes Weir's views ready for updates and deletes. Otherwise its tables are append-only, as Flink's sources are.
	Mutable bool `json:"mutable"`
	// MemoryMiB is Weir's --memory and Flink's heap. LargeMemoryMiB is Weir's for the large join.
	MemoryMiB      int64 `json:"memory_mib"`
	LargeMemoryMiB int64 `json:"large_memory_mib"`
	// ProfileDir, if set, takes a folder of CPU profiles for each part, and Weir's operators are logged.
	ProfileDir string               `json:"profile_dir,omitempty"`
	Progress   func(string, ...any) `json:"-"`
}

// Results holds what was measured.
type Results struct {
	WeirVersion  string       `json:"weir_version"`
	FlinkVersion string       `json:"flink_version,omitempty"`
	Throughputs  []Throughput `json:"throughputs"`
	Large        *LargeJoin   `json:"large,omitempty"`
}

// Throughput is one workload's rows a second.
type Throughput struct {
	ID      string `json:"id"`
	Nexmark bool   `json:"nexmark"`
	Rows    int64  `json:"rows"`
	// Weir has a figure for each run, and Flink one for each form.
	Weir       []float64          `json:"weir"`
	Flink      map[string]float64 `json:"flink,omitempty"`
	PeakMemory int64              `json:"peak_memory_bytes"`
	// Delays has the milliseconds from write to visible of each commit, at half of Weir's median rate.
	Delays []float64 `json:"delays_ms,omitempty"`
}

// LargeJoin is a join whose state exceeds the memory.
type LargeJoin struct {
	Rows          int64   `json:"rows"`
	RowsPerSecond float64 `json:"rows_per_second"`
	StateBytes    int64   `json:"state_bytes"`
	PeakMemory    int64   `json:"peak_memory_bytes"`
}

// latencyLength spans several checkpoints.
const latencyLength = 35 * time.Second

type run struct {
	Options
	newWeir func(memory string) *system.Weir
	flink   *Flink
}

// Run measures Weir, and Flink unless that is nil. A wrong result is an error.
func Run(ctx context.Context, options Options, newWeir func(memory string) *system.Weir, flink *Flink) (_ *Results, err error) {
	r, results := &run{options, newWeir, flink}, new(Results)
	if results.WeirVersion, err = newWeir("").Version(ctx); err != nil {
		return nil, err
	}
	if flink != nil {
		if results.FlinkVersion, err = flink.prepare(ctx); err != nil {
			return nil, err
		}
	}
	for _, w := range Workloads {
		if !slices.Contains(r.Parts, w.ID) {
			continue
		}
		t, err := r.measure(ctx, w)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.ID, err)
		}
		results.Throughputs = append(results.Throughputs, t)
	}
	if slices.Contains(r.Parts, Large) {
		results.Large, err = r.measureLarge(ctx)
	}
	return results, err
}

func (r *run) weir(part string, memoryMiB int64) *system.Weir {
	weir := r.newWeir(fmt.Sprint(memoryMiB, "MiB"))
	if r.ProfileDir != "" {
		weir.Profile(filepath.Join(r.ProfileDir, part))
	}
	return weir
}

func (r *run) scaled(w *Workload, events int64) int64 {
	return max(int64(float64(events)*r.Scale)/w.step*w.step, 2*sellers/w.step*w.step, w.step)
}

// load times one run of Weir, and checks its result.
func (r *run) load(ctx context.Context, running *weirRun, events int64) (rowsPerSecond float64, _ error) {
	took, err := running.load(ctx, events)
	if err != nil {
		return 0, err
	}
	rowsPerSecond = float64(running.Rows(events)) / took.Seconds()
	if r.Progress("%s: Weir, %.0f rows a second", running.ID, rowsPerSecond); r.ProfileDir != "" {
		operators, err := running.ask(ctx, "SELECT format('%10s in %10s out %7s ms %5s MiB  %s', rows_in, rows_out, round(cpu_ms), "+
			"memory_bytes >> 20, left(description, 80)) FROM weir_operators")
		if err != nil {
			return 0, err
		}
		r.Progress("its operators:\n%s", strings.Join(operators, "\n"))
	}
	return rowsPerSecond, running.verify(ctx, events)
}

func (r *run) measure(ctx context.Context, w *Workload) (Throughput, error) {
	events := r.scaled(w, w.events)
	t := Throughput{ID: w.ID, Nexmark: w.Nexmark, Rows: w.Rows(events), Flink: map[string]float64{}}
	// The systems take turns, so that a machine whose speed drifts treats them alike.
	for turn := range max(r.Runs, len(flinkForms)) {
		if weir := r.weir(w.ID, r.MemoryMiB); turn < r.Runs {
			err := withWeir(ctx, weir, w, r.Options, func(running *weirRun) error {
				rate, err := r.load(ctx, running, events)
				t.Weir = append(t.Weir, rate)
				return err
			})
			if t.PeakMemory = max(t.PeakMemory, weir.PeakMemory()); err != nil {
				return t, err
			}
		}
		if r.flink != nil && turn < len(flinkForms) {
			form := flinkForms[turn]
			took, err := r.flink.measure(ctx, w, events, form.settings)
			if err != nil {
				return t, err
			}
			t.Flink[form.name] = float64(t.Rows) / took.Seconds()
			r.Progress("%s: Flink, %s, %.0f rows a second", w.ID, form.name, t.Flink[form.name])
		}
	}
	if w.progress == "" || !slices.Contains(r.Parts, Latency) {
		return t, nil
	}
	return t, withWeir(ctx, r.weir(w.ID+"-"+Latency, r.MemoryMiB), w, r.Options, func(running *weirRun) (err error) {
		if t.Delays, err = running.delays(ctx, stats.Median(t.Weir)/2, time.Duration(float64(latencyLength)*r.Scale)); err == nil {
			r.Progress("%s: write to visible, p99 %.0f ms", w.ID, stats.Percentile(t.Delays, 99))
		}
		return err
	})
}

func (r *run) measureLarge(ctx context.Context) (*LargeJoin, error) {
	// The text alone is then over four times the memory.
	const timesMemory = 4.5
	events, weir := r.scaled(largeJoin, int64(timesMemory*float64(r.LargeMemoryMiB<<20))/wideBytes), r.weir(Large, r.LargeMemoryMiB)
	large := &LargeJoin{Rows: largeJoin.Rows(events)}
	err := withWeir(ctx, weir, largeJoin, r.Options, func(running *weirRun) (err error) {
		if large.RowsPerSecond, err = r.load(ctx, running, events); err == nil {
			large.StateBytes, err = running.number(ctx, "SELECT disk_bytes FROM weir_views")
		}
		return err
	})
	large.PeakMemory = weir.PeakMemory()
	return large, err
}
