package report

import (
	"slices"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// Every figure here is 0 if it was not measured.

// timings picks the scans of a query that a system may be judged by.
type timings func(*suite.SystemResults, workload.Query) []suite.Timing

func wholeDay(s *suite.SystemResults, query workload.Query) []suite.Timing {
	return s.WholeDay[query.ID]
}

func anyRange(s *suite.SystemResults, query workload.Query) []suite.Timing {
	return slices.Concat(s.WholeDay[query.ID], s.Moving[query.ID])
}

func median(timing suite.Timing) float64 { return stats.Median(timing.Milliseconds) }

func fastest(candidates []suite.Timing) (best suite.Timing) {
	for i, candidate := range candidates {
		if i == 0 || median(candidate) < median(best) {
			best = candidate
		}
	}
	return best
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}

func (r *report) scanningPeers() []*suite.SystemResults {
	return slices.DeleteFunc(slices.Clone(r.Peers), func(peer *suite.SystemResults) bool { return peer.Name == system.ClickHouseViewsName })
}

// handMade is the time of ClickHouse's views over moving ranges, in the fastest of some forms.
func (r *report) handMade(query workload.Query, forms ...string) float64 {
	for _, peer := range r.Peers {
		if peer.Name == system.ClickHouseViewsName {
			return median(fastest(slices.DeleteFunc(slices.Clone(peer.Moving[query.ID]), func(t suite.Timing) bool { return !slices.Contains(forms, t.Form) })))
		}
	}
	return 0
}

func (r *report) leadOverViews(query workload.Query) float64 {
	return ratio(r.handMade(query, system.ExactEdges, system.RoundedEdges), r.accelerated(query))
}

func (r *report) bestPeer(query workload.Query, among timings) float64 {
	var candidates []suite.Timing
	for _, peer := range r.scanningPeers() {
		candidates = append(candidates, among(peer, query)...)
	}
	return median(fastest(candidates))
}

func (r *report) warm(query workload.Query) float64 {
	if r.Weir == nil {
		return 0
	}
	return median(fastest(r.Weir.WholeDay[query.ID]))
}

func (r *report) restarted(query workload.Query) float64 {
	if r.Weir == nil {
		return 0
	}
	return median(r.Weir.Restarted[query.ID])
}

func (r *report) accelerated(query workload.Query) float64 {
	if r.Weir == nil {
		return 0
	}
	return median(r.Weir.Repeated[query.ID])
}

func (r *report) speedup(query workload.Query) float64 {
	return ratio(r.bestPeer(query, anyRange), r.accelerated(query))
}
