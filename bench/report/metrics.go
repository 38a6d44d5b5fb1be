package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/fleet"
	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

// The size that the targets for metrics are stated for.
const (
	TargetHosts = 100
	TargetHours = 24
)

func (r *report) metrics() {
	m := r.Metrics
	if r.text.Len() > 0 {
		r.printf("\n")
	}
	r.printf("# Benchmark of %s metric samples\n\n", whole(float64(m.Fleet.Samples())))
	r.printf("- Run at %s on %s.\n", r.Started.Format("2006-01-02 15:04 MST"), r.Machine)
	r.printf("- Weir %s, with `--memory %s`.\n- Prometheus %s.\n", m.WeirVersion, r.Options.Memory, m.PrometheusVersion)
	r.printf("- %s series on %d hosts, every 30 s for %d hours, from seed %d.\n",
		whole(float64(m.Fleet.Hosts*fleet.SeriesPerHost)), m.Fleet.Hosts, m.Fleet.Hours(), m.Fleet.Seed)
	if r.Options.Metrics.Reuse {
		r.printf("- **The stores were reused**, so the figures for ingest and size are an earlier run's, except the size with the summary.\n")
	}
	profiled := slices.Contains(r.Options.Profile, suite.Metrics)
	if profiled {
		r.printf("- **Profiling slowed Weir.**\n")
	}
	r.metricsIngest()
	plain, summarised, blocks := r.metricsSize()
	speedup := r.metricsPanel()

	r.printf("\n## Targets\n")
	if m.Fleet.Hosts != TargetHosts || m.Fleet.Hours() != TargetHours || r.Options.Memory != TargetMemory || profiled {
		r.printf("\nThe targets are for %d hosts, %d hours and `--memory %s`, with no profiling. **This run differs.**\n", TargetHosts, TargetHours, TargetMemory)
	}
	size := func(state string, bytes float64) row {
		return verdict("No more bytes a sample than Prometheus's blocks, "+state, times(bytes/blocks), bytes <= blocks)
	}
	r.table([]row{size("without summaries", plain), size("with the summary", summarised),
		verdict(fmt.Sprintf("The repeated panel at least %d× faster than in Prometheus", minSpeedup), times(speedup), speedup >= minSpeedup)})
}

func (r *report) metricsIngest() {
	m := r.Metrics
	r.printf("\n## Ingest\n\nOne load each, by remote write of the same bytes: requests of up to %s samples from %d shards, timed until the last is acknowledged. "+
		"Weir syncs a request before it replies, and Prometheus does not.\n", whole(fleet.RequestSamples), m.Shards)
	line := func(name string, load suite.Received, queryPeak int64) row {
		return row{{"", name}, {"Seconds", figure(load.Seconds)}, {"Samples/s", whole(float64(m.Fleet.Samples()) / load.Seconds)},
			{"Peak MiB, loading and compacting", mebibytes(float64(load.PeakMemory))}, {"Peak MiB, querying", mebibytes(float64(queryPeak))}}
	}
	r.table([]row{line(system.WeirName, m.WeirLoad, m.WeirQueryMemory), line(system.PrometheusName, m.PrometheusLoad, m.PrometheusQueryMemory)})
}

// metricsSize returns the bytes a sample that the targets compare.
func (r *report) metricsSize() (plain, summarised, blocks float64) {
	m := r.Metrics
	var sum system.Block
	var lengths []string
	for _, block := range m.Blocks {
		sum.Samples, sum.Chunks, sum.Index = sum.Samples+block.Samples, sum.Chunks+block.Chunks, sum.Index+block.Index
		lengths = append(lengths, fmt.Sprintf("%.1f", (time.Duration(block.Times.End-block.Times.Start)*time.Millisecond).Hours()))
	}
	r.printf("\n## Size\n\nAfter a restart, once compaction had stopped. Prometheus's blocks are %s hours long; its newer samples are in its head.\n", strings.Join(lengths, ", "))
	var rows []row
	add := func(name string, bytes, samples int64) float64 {
		each := float64(bytes) / float64(samples)
		rows = append(rows, row{{"", name}, {"MiB", figure(float64(bytes) / (1 << 20))}, {"Samples", whole(float64(samples))}, {"Bytes a sample", fmt.Sprintf("%.3f", each)}})
		return each
	}
	all := m.Fleet.Samples()
	plain = add("Weir, whole directory without summaries", m.WeirLoad.Bytes, all)
	summarised = add("Weir, whole directory with the panel's summary", m.WithSummary, all)
	add("Weir, segments alone", m.WeirTables, all)
	blocks = add("Prometheus, blocks: chunks and index", sum.Chunks+sum.Index, sum.Samples)
	add("Prometheus, chunks alone", sum.Chunks, sum.Samples)
	add("Prometheus, whole directory with WAL and head", m.PrometheusLoad.Bytes, all)
	r.table(rows)
	return plain, summarised, blocks
}

func (r *report) metricsPanel() (speedup float64) {
	m := r.Metrics
	r.printf("\n## The panel\n\n`%s` against `%s`. Milliseconds, each call over a new range. "+
		"Weir's repeated calls each followed a late sample and came from `streaming_aggregation`. Prometheus was sent no late samples.\n",
		fleet.Panel().DQL, fleet.PanelPromQL(suite.TimedWindow))
	line := func(name string, timing suite.Timing) row {
		return row{{"", name}, {"Calls", fmt.Sprint(len(timing.Milliseconds))}, {"Median", figure(median(timing))},
			{"p99", figure(stats.Percentile(timing.Milliseconds, 99))}, {"Prometheus / this", times(ratio(median(m.Prometheus), median(timing)))}}
	}
	r.table([]row{line("Weir, repeated", m.Repeated), line("Weir, first-time with warm caches", m.FirstTime), line(system.PrometheusName, m.Prometheus)})
	var resident int64
	for _, summary := range m.Summaries {
		resident += summary.Bytes
	}
	r.printf("\nThe summary held %s MiB. %d accelerated answers were compared with a scan, and every sample was counted. "+
		"On aligned bounds, before any late sample, Weir's points differed from Prometheus's by:\n", figure(float64(resident)/(1<<20)), m.Verified)
	differs := func(window string, found, allowed suite.Difference) row {
		percent := func(share float64) string { return fmt.Sprintf("%.2g%%", 100*share) }
		return row{{"Prometheus's window", window}, {"Median", percent(found.Median)}, {"Largest", percent(found.Largest)},
			{"Allowed", percent(allowed.Median) + " and " + percent(allowed.Largest)}}
	}
	r.table([]row{differs(suite.TimedWindow+", as timed", m.AsTimed, suite.AsTimedTolerance),
		differs(suite.SameSamplesWindow+", which holds the samples that Weir uses", m.SameSamples, suite.SameSamplesTolerance)})
	return ratio(median(m.Prometheus), median(m.Repeated))
}
