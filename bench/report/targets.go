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
	// minSpeedup is for the phases of metrics and sampling.
	minSpeedup        = 20
	minMeanSpeedup    = 100
	minLeadOverViews  = 5
	minMeanFirstLead  = 2
	maxRestartedRatio = 1.5
	maxBytesPerRow    = 40
	peakMemoryLimit   = 1 << 30
	targetPeers       = 5
)

// minIngestLeads holds how many times faster Weir must load than a product, with each of its tables.
var minIngestLeads = map[string]float64{system.VictoriaLogsName: 5, "ClickHouse": 2}

// targets judges whichever of the phases on access logs have run.
func (r *report) targets() {
	var rows []row
	o := r.Options
	differs := o.Rows != TargetRows || o.Memory != TargetMemory || len(o.Profile) > 0 || len(r.queries) < len(workload.Queries(workload.Dataset{}))
	if r.Weir != nil {
		rows = slices.Concat(r.queryTargets(), r.ingestTargets(), []row{memoryVerdict("Peak resident memory", r.Weir.PeakMemory)})
		differs = differs || len(r.Peers) < targetPeers || slices.ContainsFunc(r.Peers, func(peer *suite.SystemResults) bool { return peer.Reused })
	}
	if r.Standing != nil {
		rows, differs = append(rows, r.standingTargets()...), differs || o.Standing.Hosts != workload.Hosts
	}
	if r.Scale != nil {
		rows, differs = append(rows, r.scaleTargets()...), differs || o.Scale.Rows != TargetScaleRows || o.Scale.Reuse
	}
	if r.Soak != nil {
		rows, differs = append(rows, r.soakTargets()...), differs || o.Soak.Duration < TargetSoak
	}
	if len(rows) == 0 {
		return
	}
	r.printf("\n## Targets\n")
	if differs {
		r.printf("\nThe targets are for %s rows, `--memory %s` and each phase's default size, with every peer and query in one run, and no profiling. **This run differs.**\n",
			whole(TargetRows), TargetMemory)
	}
	r.table(rows)
}

func memoryVerdict(what string, peak int64) row {
	return verdict(what+" within "+mebibytes(peakMemoryLimit)+" MiB", mebibytes(float64(peak))+" MiB", peak <= peakMemoryLimit)
}

func verdict(target, measured string, met bool) row {
	result := "**missed**"
	if met {
		result = "met"
	}
	return row{{"Target", target}, {"Measured", measured}, {"Result", result}}
}

// each judges a ratio for every query that has one, and names those that miss.
func (r *report) each(target string, of func(workload.Query) float64, meets func(float64) bool) []row {
	var misses []string
	var ratios []float64
	for _, query := range r.queries {
		if value := of(query); value > 0 {
			if ratios = append(ratios, value); !meets(value) {
				misses = append(misses, query.ID+" "+times(value))
			}
		}
	}
	if len(ratios) == 0 {
		return nil
	}
	measured := times(slices.Min(ratios)) + " to " + times(slices.Max(ratios))
	if len(misses) > 0 {
		measured += " (" + strings.Join(misses, ", ") + ")"
	}
	return []row{verdict(target, measured, len(misses) == 0)}
}

// mean judges the geometric mean of a ratio, over the queries that have one. The target has a place for the least allowed.
func (r *report) mean(target string, of func(workload.Query) float64, least float64) []row {
	var ratios []float64
	for _, query := range r.queries {
		if value := of(query); value > 0 {
			ratios = append(ratios, value)
		}
	}
	if mean := stats.GeometricMean(ratios); mean > 0 {
		return []row{verdict(fmt.Sprintf(target, least), times(mean), mean >= least)}
	}
	return nil
}

func atLeast(bound float64) func(float64) bool {
	return func(value float64) bool { return value >= bound }
}
func atMost(bound float64) func(float64) bool {
	return func(value float64) bool { return value <= bound }
}

func (r *report) queryTargets() []row {
	warmLead := func(query workload.Query) float64 { return ratio(r.bestPeer(query, wholeDay), r.warm(query)) }
	restarted := func(query workload.Query) float64 { return ratio(r.restarted(query), r.bestPeer(query, wholeDay)) }
	return slices.Concat(
		r.mean("Repeated: %g× faster than the best peer's scan, on geometric mean", r.speedup, minMeanSpeedup),
		r.each(fmt.Sprintf("Repeated: each at least %d× faster than ClickHouse's hand-made view", minLeadOverViews), r.leadOverViews, atLeast(minLeadOverViews)),
		r.each("First-time, warm: each at least as fast as the best peer", warmLead, atLeast(1)),
		r.mean("First-time, warm: %g× faster on geometric mean", warmLead, minMeanFirstLead),
		r.each(fmt.Sprintf("First-time, just restarted: each within %g× of the best peer's time", maxRestartedRatio), restarted, atMost(maxRestartedRatio)))
}

func (r *report) ingestTargets() (rows []row) {
	// A profiled load also waits for its last profile to end.
	if !r.Options.Has(suite.Ingest) || slices.Contains(r.Options.Profile, suite.Ingest) {
		return nil
	}
	for _, peer := range r.scanningPeers() {
		product, _, _ := strings.Cut(peer.Name, ",")
		if least, judged := minIngestLeads[product]; judged {
			lead := stats.Median(r.Weir.Loads.RowsPerSecond) / stats.Median(peer.Loads.RowsPerSecond)
			rows = append(rows, verdict(fmt.Sprintf("Ingest: at least %g× %s", least, peer.Name), times(lead), lead >= least))
		}
	}
	size := func(state string, loads suite.Loads) row {
		bytes := stats.Median(loads.BytesPerRow)
		return verdict(fmt.Sprintf("At most %d bytes a row, %s", maxBytesPerRow, state), fmt.Sprintf("%.1f", bytes), bytes <= maxBytesPerRow)
	}
	return append(rows, size("without summaries", r.Weir.Loads), size("with summaries", r.Weir.MaintainedLoads))
}
