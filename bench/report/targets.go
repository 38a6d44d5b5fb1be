package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// The setting that the targets are stated for.
const (
	TargetRows   = 10_000_000
	TargetMemory = "1GiB"
)

const (
	minSpeedup         = 20
	minMeanSpeedup     = 40
	maxFirstTimeRatio  = 2
	minIngestRatio     = 3
	maxMaintenanceCost = 0.2
	maxBytesPerRow     = 42
	peakMemoryLimit    = 1 << 30
)

func (r *report) targets() {
	if r.Weir == nil {
		return
	}
	r.printf("\n## Targets\n")
	o := r.Options
	if o.Rows != TargetRows || o.Memory != TargetMemory || len(r.Peers) < 2 || len(o.Profile) > 0 ||
		slices.ContainsFunc(suite.Phases, func(phase string) bool { return !o.Has(phase) }) ||
		len(r.queries) < len(workload.Queries(workload.Dataset{})) {
		r.printf("\nThe targets are for %s rows and `--memory %s`, with every peer, phase and query, and no profiling. **This run differs.**\n",
			whole(TargetRows), TargetMemory)
	}
	r.table(slices.Concat(r.queryTargets(), r.ingestTargets(), []row{
		verdict("Peak resident memory under "+mebibytes(peakMemoryLimit)+" MiB",
			mebibytes(float64(r.Weir.PeakMemory))+" MiB", r.Weir.PeakMemory < peakMemoryLimit),
	}))
}

func verdict(target, measured string, met bool) row {
	result := "**missed**"
	if met {
		result = "met"
	}
	return row{{"Target", target}, {"Measured", measured}, {"Result", result}}
}

func (r *report) queryTargets() (rows []row) {
	// each judges a ratio for every query that has one, and names those that miss.
	each := func(target string, of func(workload.Query) float64, meets func(float64) bool) (ratios []float64) {
		var misses []string
		for _, query := range r.queries {
			if value := of(query); value > 0 {
				if ratios = append(ratios, value); !meets(value) {
					misses = append(misses, query.ID+" "+times(value))
				}
			}
		}
		if len(ratios) > 0 {
			measured := times(slices.Min(ratios)) + " to " + times(slices.Max(ratios))
			if len(misses) > 0 {
				measured += " (" + strings.Join(misses, ", ") + ")"
			}
			rows = append(rows, verdict(target, measured, len(misses) == 0))
		}
		return ratios
	}
	speedups := each(fmt.Sprintf("Repeated: each at least %d× faster than the best peer's scan", minSpeedup),
		r.speedup, func(speedup float64) bool { return speedup >= minSpeedup })
	if mean := stats.GeometricMean(speedups); mean > 0 {
		rows = append(rows, verdict(fmt.Sprintf("Repeated: %d× faster on geometric mean", minMeanSpeedup), times(mean), mean >= minMeanSpeedup))
	}
	firstTime := func(state string, weir func(workload.Query) float64) {
		each(fmt.Sprintf("First-time, %s: each within %d× of the best peer", state, maxFirstTimeRatio),
			func(query workload.Query) float64 { return ratio(weir(query), r.bestPeer(query, wholeDay)) },
			func(slowdown float64) bool { return slowdown <= maxFirstTimeRatio })
	}
	firstTime("warm", r.warm)
	firstTime("just restarted", r.restarted)
	return rows
}

func (r *report) ingestTargets() (rows []row) {
	// A profiled load also waits for its last profile to end.
	if !r.Options.Has(suite.Ingest) || slices.Contains(r.Options.Profile, suite.Ingest) {
		return nil
	}
	plain, maintained := r.Weir.Loads, r.Weir.MaintainedLoads
	rate := stats.Median(plain.RowsPerSecond)
	for _, peer := range r.Peers {
		if peer.Name == system.VictoriaLogsName {
			lead := rate / stats.Median(peer.Loads.RowsPerSecond)
			rows = append(rows, verdict(fmt.Sprintf("Ingest: at least %d× VictoriaLogs", minIngestRatio), times(lead), lead >= minIngestRatio))
		}
	}
	cost := 1 - stats.Median(maintained.RowsPerSecond)/rate
	size := func(state string, loads suite.Loads) row {
		bytes := stats.Median(loads.BytesPerRow)
		return verdict(fmt.Sprintf("At most %d bytes a row, %s", maxBytesPerRow, state), fmt.Sprintf("%.1f", bytes), bytes <= maxBytesPerRow)
	}
	return append(rows,
		verdict(fmt.Sprintf("Ingest: at most %.0f%% fewer rows/s with Q1-Q6 maintained", 100*maxMaintenanceCost),
			fmt.Sprintf("%+.1f%%", -100*cost), cost <= maxMaintenanceCost),
		size("without summaries", plain), size("with summaries", maintained))
}
