package suite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/bench/stats"
)

const (
	// settledSoak is the shortest that has time to settle. It must also outlast its retention three times.
	settledSoak             = 5 * time.Minute
	logsMetric, filesMetric = "logs", "files"
)

// Gauge is something that must not grow as the soak goes on.
type Gauge struct {
	Name    string    `json:"name"`
	Samples []float64 `json:"samples"`

	metric string
	unit   float64
	// A part of the soak is known by this percentile of its samples. A flat gauge may grow by a share, and then by the slack.
	percentile    int
	growth, slack float64
}

func newGauges() []Gauge {
	return []Gauge{
		{Name: "Resident MiB, median", metric: "process_resident_memory_bytes", unit: 1 << 20, percentile: 50, growth: 0.1},
		{Name: "Goroutines, median", metric: "go_goroutines", unit: 1, percentile: 50, growth: 0.1, slack: 3},
		{Name: "Open files, median", metric: "process_open_fds", unit: 1, percentile: 50, growth: 0.1, slack: 3},
		{Name: "Files in the store but its logs, median", metric: filesMetric, unit: 1, percentile: 50, growth: 0.1, slack: 3},
		// These pile up until each checkpoint, so their median depends on where a third cuts that cycle.
		{Name: "Files of the logs, most", metric: logsMetric, unit: 1, percentile: 100, growth: 0.25},
	}
}

// Third sums up the first, second or third part of the samples.
func (g Gauge) Third(part int) float64 {
	return stats.Percentile(g.Samples[(part-1)*len(g.Samples)/3:part*len(g.Samples)/3], g.percentile)
}

// Flat compares the last third with the middle one.
func (g Gauge) Flat() bool { return g.Third(3) <= g.Third(2)*(1+g.growth)+g.slack }

// Settles reports whether the soak is long enough for its gauges to be judged.
func (o SoakOptions) Settles() bool { return o.Duration >= settledSoak && o.Duration >= 3*o.Retention }

func (r *soakRun) sample(ctx context.Context, _ int) error {
	metrics, err := r.weir.Metrics(ctx)
	logs, files, filesErr := r.weir.StoreFiles()
	metrics[logsMetric], metrics[filesMetric] = float64(logs), float64(files)
	for i, gauge := range r.Gauges {
		value, found := metrics[gauge.metric]
		if !found {
			return errors.Join(err, fmt.Errorf("there is no metric %s", gauge.metric))
		}
		r.Gauges[i].Samples = append(gauge.Samples, value/gauge.unit)
	}
	return filesErr
}

// judge makes the checks that need the whole soak.
func (r *soakRun) judge() error {
	if !r.Settles() {
		return nil
	}
	var failures []error
	if o := r.Overload; !o.Harmless() {
		failures = append(failures, fmt.Errorf("during the overload, %d of the %d answers for other panels were accelerated, and %d used no summary\n%s",
			o.Panels.Accelerated, o.Panels.Answers, o.Scanned, o.Explanation))
	}
	for _, gauge := range r.Gauges {
		if !gauge.Flat() {
			failures = append(failures, fmt.Errorf("%s: grew from %.0f to %.0f", gauge.Name, gauge.Third(2), gauge.Third(3)))
		}
	}
	for _, metric := range []string{"weir_store_compactions_total", "weir_store_rewrites_total", "weir_store_deleted_rows_total", floorMetric} {
		if r.Counters[metric] == 0 {
			failures = append(failures, fmt.Errorf("%s is zero, so the soak lacked that work", metric))
		}
	}
	for _, work := range []string{"write", "seal", "compaction", "rewrite", "delete", "retention", "collect"} {
		if count := r.Counters["weir_store_"+work+"_failures_total"]; count > 0 {
			failures = append(failures, fmt.Errorf("the server counts %.0f failures of its %s work", count, work))
		}
	}
	return errors.Join(failures...)
}
