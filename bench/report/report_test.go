package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

func TestTargetsAreJudgedAgainstTheBestPeer(t *testing.T) {
	took := func(milliseconds ...float64) suite.Timing { return suite.Timing{Milliseconds: milliseconds} }
	type scans = map[string][]suite.Timing
	results := &suite.Results{
		Options: suite.Options{Phases: []string{suite.Warm, suite.Repeated}, Queries: []string{"Q1", "Q2"}},
		Weir: &suite.WeirResults{
			SystemResults: suite.SystemResults{WholeDay: scans{"Q1": {took(40)}, "Q2": {took(600)}}},
			Repeated:      map[string]suite.Timing{"Q1": took(1, 1, 50), "Q2": took(1)},
			Restarted:     map[string]suite.Timing{"Q1": took(25)},
		},
		Peers: []*suite.SystemResults{
			{Name: "A", WholeDay: scans{"Q1": {took(90), took(20)}, "Q2": {took(500)}}, Moving: scans{"Q1": {took(10)}}},
			{Name: "B", WholeDay: scans{"Q1": {took(30)}, "Q2": {took(250)}}, Moving: scans{"Q2": {took(300)}}},
			{Name: system.ClickHouseViewsName, WholeDay: scans{"Q1": {took(2)}}, Moving: scans{
				"Q1": {{Form: system.ExactEdges, Milliseconds: []float64{9}}, {Form: system.RoundedEdges, Milliseconds: []float64{4}}},
				"Q2": {{Form: system.ExactEdges, Milliseconds: []float64{6}}},
			}},
		},
	}
	text := Markdown(results)
	for _, want := range []string{
		"on geometric mean | 50.0× | **missed** |",
		"hand-made view | 4.00× to 6.00× (Q1 4.00×) | **missed** |",
		"as fast as the best peer | 0.42× to 0.50× (Q1 0.50×, Q2 0.42×) | **missed** |",
		"within 1.5× of the best peer's time | 1.25× to 1.25× | met |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	results.Peers, results.Weir.Restarted = nil, nil
	if text := Markdown(results); strings.Contains(text, "×") || strings.Contains(text, "restarted") {
		t.Errorf("figures that were not measured appear in:\n%s", text)
	}
}

func TestBreakEvenRepaysTheBackfill(t *testing.T) {
	// The first three fall 2,000 rows short of the ratio.
	after := func(steady int, without int64) string {
		refresh := func(with, without int64) suite.Refresh {
			return suite.Refresh{With: suite.Mode{RowsRead: with}, Without: suite.Mode{RowsRead: without}}
		}
		return breakEven(append([]suite.Refresh{refresh(10, 10), refresh(10, 10), refresh(1, 80)}, slices.Repeat([]suite.Refresh{refresh(1, without)}, steady)...))
	}
	for want, got := range map[string]string{"passed 100× after 13 ": after(20, 300), "it would after 13 ": after(2, 300), "never": after(2, 100)} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
