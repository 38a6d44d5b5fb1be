package report

import (
	"fmt"
	"slices"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/workload"
)

// TargetScaleRows is the larger size that the targets are stated for.
const TargetScaleRows = 100_000_000

const (
	maxScaleSlowdown = 2
	maxRowCostRatio  = 1.2
	maxReadySeconds  = 3
)

func slowdown(base, larger suite.ScaleSide) func(workload.Query) float64 {
	return func(query workload.Query) float64 {
		return ratio(median(larger.Repeated[query.ID]), median(base.Repeated[query.ID]))
	}
}

func (r *report) scaleNames() (small, large string) {
	return whole(float64(r.Options.Rows)) + " rows", whole(float64(r.Options.Scale.Rows)) + " rows"
}

func (r *report) scale() {
	s := r.Scale
	small, large := r.scaleNames()
	r.printf("\n## Scale\n\nEach store was loaded while it maintained Q1-Q6. Peak memory includes the queries and the crashes.\n")
	var rows []row
	names := []string{small + " in a day", large + " in a day", whole(float64(r.Options.Scale.MonthRows)) + " rows in 30 days"}
	for i, loads := range []suite.StreamedLoads{s.Small.Ingest, s.Large.Ingest, s.Month.Ingest} {
		if len(loads.Wall) > 0 {
			rows = append(rows, row{
				{"", names[i]}, {"Loads", fmt.Sprint(len(loads.Wall))}, {"Rows/s", whole(1e9 / stats.Median(loads.Wall))},
				{"Wall ns a row", whole(stats.Median(loads.Wall))}, {"Server's CPU, ns a row", whole(stats.Median(loads.CPU))},
				{"Bytes a row", figure(stats.Median(loads.BytesPerRow))}, {"Peak MiB", mebibytes(float64(loads.PeakMemory))},
			})
		}
	}
	r.table(rows)
	r.sides(small, large, s.Small, s.Large)
	r.sides("1 day", "30 days", s.Day, s.Month)
	rows = nil
	for i, crash := range s.Crashes {
		rows = append(rows, row{
			{"`kill -9`", fmt.Sprint(i + 1)}, {"Rows acknowledged, all kept", whole(float64(crash.Acknowledged))}, {"Unsealed", whole(float64(crash.UnsealedRows))},
			{"Ready, s", figure(crash.ReadySeconds)}, {"Q1-Q6 answered, s", figure(crash.AnswerSeconds)},
		})
	}
	r.table(rows)
}

func (r *report) sides(baseName, largerName string, base, larger suite.ScaleSide) {
	if len(base.Repeated) == 0 {
		return
	}
	r.printf("\nMedian milliseconds of %d calls on each side, in turns. %d answers were compared with a scan.\n", r.Options.Calls, base.Compared+larger.Compared)
	var rows []row
	for _, query := range workload.Repeated(r.queries) {
		a, b := base.Served[query.ID], larger.Served[query.ID]
		rows = append(rows, row{
			{"", query.ID}, {baseName, figure(median(base.Repeated[query.ID]))}, {largerName, figure(median(larger.Repeated[query.ID]))},
			{"Ratio", times(slowdown(base, larger)(query))}, {"Accelerated", accelerated(a) + "; " + accelerated(b)},
			{"Rows scanned, mean", perAnswer(a.RowsScanned, a) + "; " + perAnswer(b.RowsScanned, b)},
			{"States merged, mean", perAnswer(a.StatesMerged, a) + "; " + perAnswer(b.StatesMerged, b)},
		})
	}
	r.table(rows)
}

func (r *report) scaleTargets() []row {
	s := r.Scale
	small, large := r.scaleNames()
	rows := slices.Concat(
		r.each(fmt.Sprintf("Repeated, %s: each at most %d× its time at %s", large, maxScaleSlowdown, small), slowdown(s.Small, s.Large), atMost(maxScaleSlowdown)),
		r.each(fmt.Sprintf("Repeated, 30 days: each at most %d× its time for 1 day", maxScaleSlowdown), slowdown(s.Day, s.Month), atMost(maxScaleSlowdown)))
	if a, b := s.Small.Ingest, s.Large.Ingest; len(b.Wall) > 0 {
		cpu, wall := stats.Median(b.CPU)/stats.Median(a.CPU), stats.Median(b.Wall)/stats.Median(a.Wall)
		rows = append(rows, memoryVerdict(large+": resident memory", b.PeakMemory),
			verdict(fmt.Sprintf("%s: ingest costs a row at most %g× what it does at %s", large, maxRowCostRatio, small),
				times(cpu)+" CPU, "+times(wall)+" wall", max(cpu, wall) <= maxRowCostRatio))
	}
	var slowest float64
	for _, crash := range s.Crashes {
		slowest = max(slowest, crash.ReadySeconds)
	}
	if slowest > 0 {
		rows = append(rows, verdict(fmt.Sprintf("%s: ready in %d s after `kill -9`", large, maxReadySeconds), figure(slowest)+" s at worst", slowest <= maxReadySeconds))
	}
	return rows
}
