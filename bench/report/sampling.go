package report

import (
	"fmt"
	"slices"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/workload"
)

// The size that the targets for sampling are stated for.
const (
	TargetNarrowRows = 400_000_000
	TargetSampleRows = 10_000_000
)

const maxCountError = 0.01

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

func (r *report) sampling() {
	s, o := r.Sampling, r.Options.Sampling
	if r.text.Len() > 0 {
		r.printf("\n")
	}
	r.printf("# Benchmark of sampling %s rows\n\n", whole(float64(o.Rows)))
	r.printf("- Run at %s on %s.\n", r.Started.Format("2006-01-02 15:04 MST"), r.Machine)
	r.printf("- Weir %s, with `--memory %s --sample-rows %d`.\n", s.WeirVersion, r.Options.Memory, o.SampleRows)
	if s.LoadSeconds > 0 {
		r.printf("- Loaded as CSV in %s s.\n", figure(s.LoadSeconds))
	}
	r.printf("\nMedians of %d calls with moving bounds and summaries off. Errors are against the full scan of the same bounds.\n", o.Calls)
	var rows, targets []row
	for _, q := range s.Queries {
		sampled, full := stats.Median(q.Sampled.Milliseconds), stats.Median(q.Full.Milliseconds)
		rows = append(rows, row{
			{"Query", q.ID + " " + q.Title}, {"Full ms", figure(full)}, {"Sampled ms", figure(sampled)}, {"Ratio", times(full / sampled)},
			{"First call, full ms", figure(q.Full.Milliseconds[0])}, {"First call, sampled ms", figure(q.Sampled.Milliseconds[0])},
			{"Rows read", percent(q.ShareRead)}, {"Typical point's error", percent(q.TypicalError)},
			{"Worst point's", percent(q.Sampled.LargestError)}, {"Worst total's", percent(q.TotalError)},
		})
		targets = append(targets, verdict(fmt.Sprintf("%s: at least %d× faster", q.ID, minSpeedup), times(full/sampled), full/sampled >= minSpeedup))
		if q.Kind == workload.Total {
			targets = append(targets, verdict(q.ID+": every count within "+percent(maxCountError), percent(q.Sampled.LargestError), q.Sampled.LargestError <= maxCountError))
		}
	}
	r.table(rows)
	r.printf("\n## Targets\n")
	if o.Rows != TargetNarrowRows || o.SampleRows != TargetSampleRows || r.Options.Memory != TargetMemory || slices.Contains(r.Options.Profile, suite.Sampling) {
		r.printf("\nThe targets are for a sample of %s of %s rows and `--memory %s`, with no profiling. **This run differs.**\n",
			whole(TargetSampleRows), whole(TargetNarrowRows), TargetMemory)
	}
	r.table(targets)
}
