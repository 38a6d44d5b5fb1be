package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

// builtWeir is shared, since linking it takes longer than most of the tests.
var builtWeir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		log.Fatal(err)
	}
	builtWeir = filepath.Join(dir, "weir")
	status := 1
	if _, err := system.BuildWeir(context.Background(), "..", builtWeir); err != nil {
		log.Print(err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("WEIR_TEST_ALL") != "1" {
			t.Skipf("the program %s is not available: %v", program, err)
		}
	}
}

func configure(t *testing.T, work, flags string) *config {
	c := parseFlags(append(strings.Fields(flags), "-work", work, "-weir", builtWeir))
	c.Progress = t.Logf
	return c
}

func mustRun(t *testing.T, flags string) *suite.Results {
	t.Helper()
	results, err := configure(t, t.TempDir(), flags).run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// TestSmoke runs every phase on a small dataset. The suite itself fails on a wrong answer.
func TestSmoke(t *testing.T) {
	needPrograms(t, "duckdb")
	t.Parallel()
	c := configure(t, t.TempDir(), "-rows 20000 -phases ingest,warm,restart,repeated -systems weir,duckdb -loads 1 -peer-loads 1 -runs 1 -calls 3 -request-bytes 1000000")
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

// TestClickHouseAgreesWithDuckDB loads in one run, and asks in another that reuses the data.
func TestClickHouseAgreesWithDuckDB(t *testing.T) {
	needPrograms(t, "duckdb", "chdb-node")
	t.Parallel()
	const flags = "-rows 50000 -systems duckdb,clickhouse-zstd,clickhouse-views -chdb chdb-node -peer-loads 1 -runs 1 -reuse-peers -phases "
	work := t.TempDir()
	if _, err := configure(t, work, flags+"ingest").run(t.Context()); err != nil {
		t.Fatal(err)
	}
	results, err := configure(t, work, flags+"warm,repeated").run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	table, views := results.Peers[1], results.Peers[2]
	if !results.Checked || !table.Reused || table.Loads.BytesPerRow[0] == 0 || len(table.WholeDay) != 9 || len(views.Moving) != 6 || len(views.Moving["Q4"]) != 2 {
		t.Errorf("something was not measured: %+v, %+v", table, views)
	}
}
