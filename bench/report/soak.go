package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
)

// TargetSoak is the length that the soak's targets are stated for.
const TargetSoak = 30 * time.Minute

func (r *report) soak() {
	s, o := r.Soak, r.Options.Soak
	r.printf("\n## Soak\n\n%s at %s rows a second, with a retention of %s.\n\n", o.Duration, whole(float64(o.Rate)), o.Retention)
	if s.Failure != "" {
		r.printf("- **It failed**: %s\n", strings.ReplaceAll(s.Failure, "\n", "; "))
	}
	if s.Counters == nil {
		return
	}
	count := func(name string) string { return whole(s.Counters["weir_"+name+"_total"]) }
	r.printf("- %s rows were written, and %s deletes removed %s. There were %s seals, %s compactions and %s rewrites, and %s summaries were evicted.\n",
		whole(float64(s.Rows)), count("store_deletes"), count("store_deleted_rows"), count("store_seals"), count("store_compactions"), count("store_rewrites"), count("summary_evictions"))
	r.printf("- A refresh took %s ms at the median and %s at p99. Of the fixed panels' answers %s were accelerated, and of the host variable's %s.\n",
		figure(median(s.Refresh)), figure(stats.Percentile(s.Refresh.Milliseconds, 99)), accelerated(s.Fixed), accelerated(s.Variable))
	r.printf("- The huge query: %s\n- The shape with about %s groups: %s\n", s.Overload.Huge, whole(float64(o.Rate)*o.Retention.Seconds()), s.Overload.Groups)
	r.printf("- Meanwhile a refresh took %s ms at the median and %s at worst.\n", figure(median(s.Overload.Refresh)), figure(stats.Percentile(s.Overload.Refresh.Milliseconds, 100)))
	var rows []row
	for _, gauge := range s.Gauges {
		flat := "too short to tell"
		if o.Settles() {
			flat = map[bool]string{true: "yes", false: "**no**"}[gauge.Flat()]
		}
		rows = append(rows, row{
			{"", gauge.Name}, {"First third", whole(gauge.Third(1))}, {"Middle third", whole(gauge.Third(2))}, {"Last third", whole(gauge.Third(3))},
			{"Highest sample", whole(stats.Percentile(gauge.Samples, 100))}, {"Flat", flat},
		})
	}
	r.table(rows)
}

func (r *report) soakTargets() []row {
	s := r.Soak
	if s.Counters == nil {
		return []row{verdict("Soak: runs to its end", "It failed", false)}
	}
	rows := []row{
		verdict("Soak: accelerated answers equal scans, and views their model", fmt.Sprintf("%s answers, %d checks of the views", whole(float64(s.FromSummaries)), s.ViewChecks), s.FromSummaries > 0),
		memoryVerdict("Soak: resident memory", s.PeakMemory),
	}
	if !r.Options.Soak.Settles() {
		return rows
	}
	var changes []string
	for _, gauge := range s.Gauges {
		changes = append(changes, whole(gauge.Third(2))+" to "+whole(gauge.Third(3)))
	}
	return append(rows,
		verdict("Soak: flat memory, goroutines, open files, stored files and log files", strings.Join(changes, ", "), !slices.ContainsFunc(s.Gauges, func(g suite.Gauge) bool { return !g.Flat() })),
		verdict("Soak: queries that are too large are refused, and the other panels stay accelerated", accelerated(s.Overload.Panels)+" accelerated", s.Overload.Harmless()))
}
