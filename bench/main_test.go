package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestSmoke runs every phase on a small dataset. The suite itself fails on a wrong answer.
func TestSmoke(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("WEIR_TEST_ALL") != "1" {
		t.Skipf("the program duckdb is not available: %v", err)
	}
	c := parseFlags(append(strings.Fields("-rows 20000 -systems weir,duckdb -loads 1 -peer-loads 1 -runs 1 -calls 3 -request-bytes 1000000"),
		"-work", t.TempDir()))
	c.Progress = t.Logf
	results, err := c.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	weir := results.Weir
	if !results.Checked || len(weir.WholeDay) != 9 || len(weir.Restarted) != 9 || weir.Verified != 6 || weir.LateRows != 18 {
		t.Errorf("some answers were not checked: %+v", weir)
	}
	if err := c.save(results, report.Markdown(results)); err != nil {
		t.Error(err)
	}
}
