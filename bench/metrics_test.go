package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
)

// TestMetricsSmoke loads a small fleet and then reuses it. The suite itself fails on a wrong answer or count.
func TestMetricsSmoke(t *testing.T) {
	needPrograms(t, "prometheus")
	t.Parallel()
	work := t.TempDir()
	run := func(flags string) (*suite.Results, error) {
		return configure(t, work, "-phases metrics -runs 1 -calls 3 "+flags).run(t.Context())
	}
	if _, err := run("-metrics-reuse"); err == nil || !strings.Contains(err.Error(), "no finished load") {
		t.Fatalf("reusing an empty directory gave %v", err)
	}
	for _, flags := range []string{"-metrics-hosts 2 -metrics-hours 5", "-metrics-reuse"} {
		results, err := run(flags)
		if err != nil {
			t.Fatal(err)
		}
		if m := results.Metrics; m.Fleet.Samples() != 240_000 || m.Verified != 2 || len(m.Prometheus.Milliseconds) != 3 || m.WithSummary <= m.WeirLoad.Bytes {
			t.Errorf("with %s, something was not measured: %+v", flags, m)
		}
		if markdown := report.Markdown(results); !strings.HasPrefix(markdown, "# Benchmark of 240,000 metric samples") || strings.Contains(markdown, "NaN") {
			t.Errorf("with %s, the report is:\n%s", flags, markdown)
		}
	}
}
