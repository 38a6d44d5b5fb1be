package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/streams"
	"github.com/weirdb/weir/bench/suite"
)

// The targets for views.
const (
	minFlinkRatio  = 2
	maxDelayMillis = 100
	minStateRatio  = 4
)

func (r *report) views() {
	v, o := r.Views, r.Options.Views
	if r.text.Len() > 0 {
		r.printf("\n")
	}
	r.printf("# Benchmark of views\n\n- Run at %s on %s.\n", r.Started.Format("2006-01-02 15:04 MST"), r.Machine)
	r.printf("- Weir %s, with `--memory %dMiB`: the median of %d runs.\n", v.WeirVersion, o.MemoryMiB, o.Runs)
	if v.FlinkVersion != "" {
		r.printf("- Flink %s, with a heap of the same size: one run of each form.\n", v.FlinkVersion)
	}
	var rows, targets []row
	var nexmark []float64
	for _, t := range v.Throughputs {
		weir, ratio := stats.Median(t.Weir), 0.0
		line := row{{"Rows a second", t.ID}, {"Rows", whole(float64(t.Rows))}, {"Weir", whole(weir)}}
		for _, form := range slices.Sorted(maps.Keys(t.Flink)) {
			line = append(line, row{{"Flink, " + form, whole(t.Flink[form])}}...)
			ratio = weir / slices.Max(slices.Collect(maps.Values(t.Flink)))
		}
		rows = append(rows, append(line, row{{"Weir ÷ best Flink", times(ratio)}, {"Weir's peak MiB", mebibytes(float64(t.PeakMemory))}}...))
		if ratio > 0 && t.Nexmark {
			nexmark = append(nexmark, ratio)
		} else if ratio > 0 {
			targets = append(targets, verdict(fmt.Sprintf("%s: at least %d× Flink", t.ID, minFlinkRatio), times(ratio), ratio >= minFlinkRatio))
		}
		if len(t.Delays) > 0 {
			p99 := stats.Percentile(t.Delays, 99)
			measured := fmt.Sprintf("%s ms (median %s, worst %s, of %d commits)", figure(p99), figure(stats.Median(t.Delays)), figure(slices.Max(t.Delays)), len(t.Delays))
			targets = append(targets, verdict(fmt.Sprintf("%s: write to visible at half load, p99 under %d ms", t.ID, maxDelayMillis), measured, p99 < maxDelayMillis))
		}
	}
	if len(nexmark) > 0 {
		mean := stats.GeometricMean(nexmark)
		targets = append(targets, verdict(fmt.Sprintf("Geometric mean of %d Nexmark queries: at least %d× Flink", len(nexmark), minFlinkRatio), times(mean), mean >= minFlinkRatio))
	}
	if large, memory := v.Large, o.LargeMemoryMiB<<20; large != nil {
		measured := fmt.Sprintf("%s MiB of state, a peak of %s MiB, %s rows a second", mebibytes(float64(large.StateBytes)), mebibytes(float64(large.PeakMemory)), whole(large.RowsPerSecond))
		targets = append(targets, verdict(fmt.Sprintf("A join with %d times its %d MiB stays within them", minStateRatio, o.LargeMemoryMiB), measured,
			large.StateBytes >= minStateRatio*memory && large.PeakMemory <= memory))
	}
	r.table(rows)
	r.printf("\n## Targets\n")
	if o.Scale != 1 || o.Mutable || !slices.Equal(o.Parts, streams.Parts()) || slices.Contains(r.Options.Profile, suite.Views) {
		r.printf("\nThe targets are for all parts at full size on append-only tables, with no profiling. **This run differs.**\n")
	}
	r.table(targets)
}
