package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/streams"
)

// TestViewsSmoke fails, through the run, if a view's result is not the model's.
func TestViewsSmoke(t *testing.T) {
	t.Parallel()
	results := mustRun(t, "-phases views -views-scale 0.01 -views-runs 1 -views-memory 512")
	if v := results.Views; len(v.Throughputs) != len(streams.Workloads) || len(v.Throughputs[0].Delays) == 0 || v.Large.StateBytes == 0 {
		t.Errorf("something was not measured: %+v", v)
	}
	if markdown := report.Markdown(results); !strings.HasPrefix(markdown, "# Benchmark of views") || !strings.Contains(markdown, "| q18 ") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
