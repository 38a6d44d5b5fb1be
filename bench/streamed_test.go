package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestStandingSmoke fails, through the suite, if an answer differs from a scan.
func TestStandingSmoke(t *testing.T) {
	t.Parallel()
	results := mustRun(t, "-phases standing -rows 20000 -loads 1 -standing-hosts 10 -standing-refreshes 1 -connections 1 -request-bytes 20000")
	for _, set := range results.Standing[1:] {
		if set.Resident.Answers != 50 || set.Resident.Accelerated == 0 || set.Panels.Answers != 100 || set.Compared != 53 || set.RowsPerSecond == 0 {
			t.Errorf("something was not measured: %+v", set)
		}
	}
	if markdown := report.Markdown(results); strings.Count(markdown, "| With them, ") != 6 || !strings.Contains(markdown, "This run differs") {
		t.Errorf("the report is:\n%s", markdown)
	}
}

// TestScaleSmoke also fails, through the suite, if a crash loses a row.
func TestScaleSmoke(t *testing.T) {
	t.Parallel()
	results := mustRun(t, "-phases scale -rows 5000 -scale-rows 20000 -scale-month-rows 10000 -loads 1 -calls 2 -request-bytes 100000")
	if s := results.Scale; s.Large.Ingest.CPU[0] == 0 || s.Large.Compared != 6 || s.Month.Served["Q1"].Accelerated != 2 || len(s.Crashes) != 3 || s.Crashes[2].Acknowledged == 0 {
		t.Errorf("something was not measured: %+v", s)
	}
	if markdown := report.Markdown(results); !strings.Contains(markdown, "| Repeated, 30 days") || !strings.Contains(markdown, "s at worst |") {
		t.Errorf("the report is:\n%s", markdown)
	}
}

// TestSoakSmoke fails, through the suite, if the store or a view differs from the model, or the huge query is not refused.
func TestSoakSmoke(t *testing.T) {
	t.Parallel()
	results := mustRun(t, "-phases soak -rows 5000 -memory 128MiB -soak 4s -soak-retention 2s -soak-rate 2000")
	if s := results.Soak; s.Compared == 0 || s.ViewChecks == 0 || s.Counters["weir_store_deletes_total"] == 0 || len(s.Gauges[3].Samples) == 0 {
		t.Errorf("something was not measured: %+v", s)
	}
	if markdown := report.Markdown(results); !strings.Contains(markdown, "The huge query: memory limit") || !strings.Contains(markdown, "too short to tell") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
