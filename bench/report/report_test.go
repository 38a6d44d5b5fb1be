package report

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/suite"
)

func TestTargetsAreJudgedAgainstTheBestPeer(t *testing.T) {
	took := func(milliseconds ...float64) suite.Timing { return suite.Timing{Milliseconds: milliseconds} }
	type scans = map[string][]suite.Timing
	results := &suite.Results{
		Options: suite.Options{Phases: []string{suite.Warm, suite.Repeated}, Queries: []string{"Q1", "Q2"}},
		Weir: &suite.WeirResults{
			SystemResults: suite.SystemResults{WholeDay: scans{"Q1": {took(40)}, "Q2": {took(600)}}},
			Repeated:      map[string]suite.Timing{"Q1": took(1, 1, 50), "Q2": took(1)},
		},
		Peers: []*suite.SystemResults{
			{Name: "A", WholeDay: scans{"Q1": {took(90), took(20)}, "Q2": {took(500)}}, Moving: scans{"Q1": {took(10)}}},
			{Name: "B", WholeDay: scans{"Q1": {took(30)}, "Q2": {took(250)}}, Moving: scans{"Q2": {took(300)}}},
		},
	}
	text := Markdown(results)
	for _, want := range []string{
		"best peer's scan | 10.0× to 250× (Q1 10.0×) | **missed** |",
		"geometric mean | 50.0× | met |",
		"warm: each within 2× of the best peer | 2.00× to 2.40× (Q2 2.40×) | **missed** |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	results.Peers = nil
	if text := Markdown(results); strings.Contains(text, "×") || strings.Contains(text, "restarted") {
		t.Errorf("figures that were not measured appear in:\n%s", text)
	}
}
