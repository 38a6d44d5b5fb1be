package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestClusterSmoke fails, through the suite, if two nodes and one server disagree.
func TestClusterSmoke(t *testing.T) {
	needPrograms(t, "etcd", "taskset")
	t.Parallel()
	results := mustRun(t, "-phases cluster -rows 60000 -runs 1 -loads 1")
	if two := results.Cluster[1]; len(two.Loads) != 1 || two.LoadCPU[0] == 0 || len(two.Scans) != 6 || len(two.Throughput) != 1 || len(two.Repeats["Q6"]) != 5 {
		t.Errorf("something was not measured: %+v", two)
	}
	if markdown := report.Markdown(results); !strings.Contains(markdown, "| Q6 scanned, ms |") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
