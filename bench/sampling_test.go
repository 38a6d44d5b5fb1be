package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestSamplingSmoke fails, through the suite, if a query is not sampled or is grossly wrong.
func TestSamplingSmoke(t *testing.T) {
	t.Parallel()
	results := mustRun(t, "-phases sampling -sampling-rows 3000000 -sampling-size 1000000 -sampling-calls 2")
	for _, q := range results.Sampling.Queries {
		if q.ShareRead > 0.5 || q.TypicalError == 0 || len(q.Full.Milliseconds) != 2 {
			t.Errorf("something was not measured: %+v", q)
		}
	}
	if markdown := report.Markdown(results); !strings.HasPrefix(markdown, "# Benchmark of sampling 3,000,000 rows") || !strings.Contains(markdown, "| S4 ") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
