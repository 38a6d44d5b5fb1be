// Package report writes a run's results as Markdown, and judges them against Weir's targets.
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

type report struct {
	*suite.Results
	queries []workload.Query
	text    strings.Builder
}

// Markdown returns the report. Figures that were not measured, and their ratios, are left out.
func Markdown(results *suite.Results) string {
	r := &report{Results: results, queries: results.Options.Selected(workload.Dataset{})}
	if r.Options.Has(suite.Phases...) || r.Options.Has(suite.StreamedPhases...) {
		r.accessLogs()
	}
	if r.Metrics != nil {
		r.metrics()
	}
	if r.Sampling != nil {
		r.sampling()
	}
	if r.Views != nil {
		r.views()
	}
	if r.Bucket != nil {
		r.bucket()
	}
	if r.Warehouse != nil {
		r.warehouse()
	}
	if r.Cluster != nil {
		r.cluster()
	}
	return r.text.String()
}

func (r *report) accessLogs() {
	r.setting()
	if r.Options.Has(suite.Ingest) {
		r.ingest()
	}
	if r.Options.Has(suite.Warm, suite.Restart) {
		r.firstTime()
	}
	if r.Options.Has(suite.Repeated) {
		r.repeated()
	}
	r.estimates()
	if r.Standing != nil {
		r.standing()
	}
	if r.Scale != nil {
		r.scale()
	}
	if r.Soak != nil {
		r.soak()
	}
	r.targets()
}

func (r *report) systems() []*suite.SystemResults {
	if r.Weir == nil {
		return r.Peers
	}
	return append([]*suite.SystemResults{&r.Weir.SystemResults}, r.Peers...)
}

func (r *report) setting() {
	r.printf("# Benchmark of %s rows\n\n", whole(float64(r.Options.Rows)))
	r.printf("- Run at %s on %s.\n", r.Started.Format("2006-01-02 15:04 MST"), r.Machine)
	for _, s := range r.systems() {
		r.printf("- %s %s.", s.Name, s.Version)
		if s.Reused {
			r.printf(" **Its data and its figures for ingest are an earlier run's.**")
		}
		r.printf("\n")
	}
	if r.Weir != nil {
		r.printf("- Weir ran with `--memory %s`.\n", r.Options.Memory)
	} else if r.WeirVersion != "" {
		r.printf("- Weir %s, with `--memory %s`.\n", r.WeirVersion, r.Options.Memory)
	}
	if r.Checked {
		r.printf("- Every timed scan was checked against DuckDB's exact answer.\n")
	} else if r.Options.Has(suite.Warm, suite.Restart, suite.Repeated) {
		r.printf("- **Scans were not checked against exact answers**, because DuckDB did not run.\n")
	}
	if len(r.Options.Profile) > 0 {
		r.printf("- **Profiling slowed Weir** in these phases: %s.\n", strings.Join(r.Options.Profile, ", "))
	}
}

func (r *report) ingest() {
	r.printf("\n## Ingest\n\nMedians of the loads. Requests of %.3g MiB on %d connections; DuckDB and ClickHouse read the file themselves, with a declared schema.\n",
		float64(r.Options.Upload.RequestBytes)/(1<<20), r.Options.Upload.Connections)
	var rows []row
	add := func(name string, loads suite.Loads, overallPeak string) {
		rates := loads.RowsPerSecond
		rows = append(rows, row{
			{"", name}, {"Loads", fmt.Sprint(len(rates))}, {"Rows/s", whole(stats.Median(rates))},
			{"Slowest to fastest", whole(slices.Min(rates)) + " to " + whole(slices.Max(rates))},
			{"Bytes a row", fmt.Sprintf("%.1f", stats.Median(loads.BytesPerRow))},
			{"Peak MiB, loading", mebibytes(slices.Max(loads.PeakMemory))}, {"Peak MiB, whole run", overallPeak},
		})
	}
	if w := r.Weir; w != nil {
		add("Weir", w.Loads, "")
		add("Weir, Q1-Q6 maintained", w.MaintainedLoads, mebibytes(float64(w.PeakMemory)))
	}
	for _, peer := range r.Peers {
		add(peer.Name, peer.Loads, mebibytes(float64(peer.PeakMemory)))
	}
	r.table(rows)
}

func (r *report) firstTime() {
	r.printf("\n## First-time queries\n\nMilliseconds over the whole day, median of %d, or one run of a peer that takes over 1.5 s. Peers are warm and in their fastest form. "+
		"Weir has streaming aggregation and sampling off. A ratio below 1 means that Weir is faster.\n", r.Options.Runs)
	var rows []row
	for _, query := range r.queries {
		warm, restarted, best := r.warm(query), r.restarted(query), r.bestPeer(query, wholeDay)
		line := row{{"", query.ID + " " + query.Title}, {"Weir, warm", figure(warm)}, {"Weir, restarted", figure(restarted)}}
		line = append(line, r.peerCells(query, wholeDay)...)
		rows = append(rows, append(line, cell{"Warm / best peer", times(ratio(warm, best))}, cell{"Restarted / best peer", times(ratio(restarted, best))}))
	}
	r.table(rows)
}

func (r *report) repeated() {
	r.printf("\n## Repeated queries\n\nMilliseconds. A scan's figure is the faster of its medians over the whole day and over moving ranges. " +
		"ClickHouse's views are over moving ranges: exact scans the rows of the two slices that a range cuts, and rounded moves its ends to whole slices.\n")
	var rows []row
	for _, query := range workload.Repeated(r.queries) {
		line := row{{"", query.ID + " " + query.Title}}
		if w := r.Weir; w != nil {
			line = append(line, cell{"Weir, median", figure(r.accelerated(query))},
				cell{"Weir, p99", figure(stats.Percentile(w.Repeated[query.ID].Milliseconds, 99))},
				cell{"Weir, scanning", figure(median(fastest(anyRange(&w.SystemResults, query))))})
		}
		line = append(line, r.peerCells(query, anyRange)...)
		rows = append(rows, append(line, cell{"Best peer / Weir", times(r.speedup(query))},
			cell{"ClickHouse's views, exact", figure(r.handMade(query, system.ExactEdges))},
			cell{"ClickHouse's views, rounded", figure(r.handMade(query, system.RoundedEdges))},
			cell{"Faster view / Weir", times(r.leadOverViews(query))}))
	}
	r.table(rows)
	if r.Weir == nil {
		return
	}
	r.printf("\nWeir answered %d calls of each query from `streaming_aggregation`, each over a new range and after a late row. "+
		"%d of the answers were compared with a scan, and all %s late rows were counted.\n",
		r.Options.Calls, r.Weir.Verified, whole(float64(r.Weir.LateRows)))
	rows = nil
	for _, summary := range r.Weir.Summaries {
		var tiers []string
		for _, tier := range summary.Tiers {
			if tier.Since == "" {
				tiers = append(tiers, tier.Width)
			}
		}
		rows = append(rows, row{
			{"Summary admitted by", "`" + summary.Query + "`"}, {"MiB", figure(float64(summary.Bytes) / (1 << 20))}, {"Whole tiers", strings.Join(tiers, " ")},
		})
	}
	r.table(rows)
}

func (r *report) peerCells(query workload.Query, among timings) (cells []cell) {
	for _, peer := range r.scanningPeers() {
		best := fastest(among(peer, query))
		text := figure(median(best))
		if best.Form != "" {
			text += " (" + best.Form + ")"
		}
		cells = append(cells, cell{peer.Name, text})
	}
	return cells
}

// estimates shows what the approximate forms paid for their speed.
func (r *report) estimates() {
	var rows []row
	for _, query := range r.queries {
		if !r.Checked || query.Kind != workload.Quantile && query.Kind != workload.Distinct {
			continue
		}
		for _, s := range r.systems() {
			for _, timing := range s.WholeDay[query.ID] {
				rows = append(rows, row{
					{"", strings.TrimSpace(query.ID + " " + s.Name + " " + timing.Form)},
					{"Milliseconds", figure(median(timing))}, {"Largest error", fmt.Sprintf("%.2f%%", 100*timing.LargestError)},
				})
			}
		}
	}
	if len(rows) > 0 {
		r.printf("\n## Estimates\n\nEvery form over the whole day, and its worst value against the exact one.\n")
		r.table(rows)
	}
}
