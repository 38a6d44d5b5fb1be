package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestWarehouseSmoke fails, through the suite, if summaries, scans and hand-written SQL disagree.
func TestWarehouseSmoke(t *testing.T) {
	needPrograms(t, "clickhouse-server")
	t.Parallel()
	results := mustRun(t, "-phases warehouse -rows 20000 -runs 1 -warehouse-refreshes 4 -warehouse-interval 5m")
	w := results.Warehouse
	last := w.Refreshes[3]
	if w.Compared != 80 || w.ComparedWithSQL != 14 || len(w.Direct) != 9 || last.Accelerated != 20 ||
		last.Checks == 0 || last.With.RowsRead <= last.Checks || last.Without.RowsRead <= last.With.RowsRead {
		t.Errorf("something was not measured: %+v", w)
	}
	if markdown := report.Markdown(results); !strings.HasPrefix(markdown, "# Benchmark of 20,000 rows in ClickHouse") || !strings.Contains(markdown, "| Q8b ") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
