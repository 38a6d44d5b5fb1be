package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
)

const (
	minStandingShare       = 0.5
	maxRefreshMilliseconds = 50
)

var standingTitles = map[string]string{
	suite.NoQueries:     "None",
	suite.ByHost:        "Q1-Q5 on each host",
	suite.OwnConditions: "Each with a condition of its own",
}

// ingestShare is a set's rate over that with no queries.
func (r *report) ingestShare(s *suite.StandingResults) float64 {
	at := slices.IndexFunc(r.Standing, func(s *suite.StandingResults) bool { return s.Set == suite.NoQueries })
	if at < 0 || s.Count == 0 {
		return 0
	}
	return stats.Median(r.Standing[at].Ingest.Wall) / stats.Median(s.Ingest.Wall)
}

func accelerated(s suite.Served) string {
	return whole(float64(s.Accelerated)) + " of " + whole(float64(s.Answers))
}

func perAnswer(total int64, s suite.Served) string {
	return whole(ratio(float64(total), float64(s.Answers)))
}

func (r *report) standing() {
	r.printf("\n## Standing queries\n\nMedians of %d loads of the day under each set, in turns.\n", r.Options.Loads)
	var loads, resident, refreshes []row
	for _, s := range r.Standing {
		title := cell{"Queries", standingTitles[s.Set]}
		loads = append(loads, row{
			title, {"Rows/s", whole(1e9 / stats.Median(s.Ingest.Wall))},
			{"Slowest to fastest", whole(1e9/slices.Max(s.Ingest.Wall)) + " to " + whole(1e9/slices.Min(s.Ingest.Wall))},
			{"Of the rate with none", times(r.ingestShare(s))}, {"Server's CPU, ns a row", whole(stats.Median(s.Ingest.CPU))},
			{"Peak MiB", mebibytes(float64(s.Ingest.PeakMemory))},
		})
		if s.Count == 0 {
			continue
		}
		resident = append(resident, row{
			title, {"Accelerated", accelerated(s.Resident)}, {"Not, of Q1 to Q5", strings.Trim(fmt.Sprint(s.Unaccelerated), "[]")},
			{"Rows scanned, mean", perAnswer(s.Resident.RowsScanned, s.Resident)},
			{"States merged, mean", perAnswer(s.Resident.StatesMerged, s.Resident)}, {"Summaries", fmt.Sprint(s.Summaries)},
			{"Their MiB", mebibytes(float64(s.SummaryBytes))}, {"Built meanwhile", fmt.Sprint(s.Built)},
		})
		refreshes = append(refreshes, row{
			title, {"Refreshes", fmt.Sprint(len(s.Refresh.Milliseconds))}, {"Median ms", figure(median(s.Refresh))},
			{"Slowest", figure(slices.Max(s.Refresh.Milliseconds))}, {"In one request, median ms", figure(median(s.RefreshAtOnce))},
			{"Accelerated", accelerated(s.Panels)}, {"Rows scanned, mean", perAnswer(s.Panels.RowsScanned, s.Panels)},
			{"Rows/s meanwhile", whole(s.RowsPerSecond)}, {"Answers equal to a scan, in all", fmt.Sprint(s.Compared)},
		})
	}
	r.table(loads)
	if len(resident) > 0 {
		r.printf("\nEach query, asked once after the last load and a restart:\n")
		r.table(resident)
		r.printf("\nA dashboard of 50 panels, six requests at a time, while ingest runs at full speed:\n")
		r.table(refreshes)
	}
}

func (r *report) standingTargets() (rows []row) {
	for _, s := range r.Standing {
		if s.Count == 0 {
			continue
		}
		name := whole(float64(s.Count)) + " standing queries"
		if s.Set == suite.OwnConditions {
			name += " that cannot share a summary (a harder case than the target's)"
		}
		rows = append(rows, verdict(name+": all resident", fmt.Sprintf("%s accelerated, %d summaries built anew", accelerated(s.Resident), s.Built),
			s.Resident.Accelerated == s.Count && s.Built == 0))
		if share := r.ingestShare(s); share > 0 {
			rows = append(rows, verdict("With them, ingest at least half as fast as with none", times(share), share >= minStandingShare))
		}
		rows = append(rows, verdict(fmt.Sprintf("With them, 50 panels in under %d ms during ingest", maxRefreshMilliseconds),
			figure(median(s.Refresh))+" ms", median(s.Refresh) < maxRefreshMilliseconds), memoryVerdict("With them, resident memory", s.Ingest.PeakMemory))
	}
	return rows
}
