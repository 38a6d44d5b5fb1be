// Command bench measures Weir and its peers on the same data, checks their
// answers against each other, and prints a Markdown report. From the repository's root:
//
//	go -C bench run .
//	go -C bench run . -rows 1000000 -systems weir -phases warm -queries Q4 -profile warm
//	go -C bench run . -phases ingest,warm,restart,repeated -reuse-peers
//	go -C bench run . -phases standing,scale,soak
//	go -C bench run . -phases metrics -metrics-reuse -profile metrics
//	go -C bench run . -phases sampling
//	go -C bench run . -phases views -flink /path/to/flink/lib
//	go -C bench run . -phases bucket
//	go -C bench run . -phases warehouse
//	go -C bench run . -phases cluster
//
// It imports nothing from Weir: it builds the binary and drives it over its protocols.
// A wrong answer fails the run. A missed target does not.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

const installChdb = "npm install chdb@3.4.0"

// peers starts with DuckDB, whose answers the others are checked against.
var peers = []struct {
	name, programFlag, install string
	drive                      func(system.Setup) system.System
}{
	{"duckdb", "duckdb", "micromamba install -c conda-forge duckdb-cli", system.NewDuckDB},
	{"victorialogs", "victorialogs", "go install github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs@v1.52.2", system.NewVictoriaLogs},
	{"clickhouse-zstd", "chdb", installChdb, system.NewClickHouseZSTD},
	{"clickhouse-lz4", "chdb", installChdb, system.NewClickHouseLZ4},
	{"clickhouse-views", "chdb", installChdb, system.NewClickHouseViews},
}

func main() {
	log.SetFlags(log.Ltime)
	c := parseFlags(os.Args[1:])
	// Ending the context kills whichever program is running.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Dying of a closed output would leave that program running. It is no reason to stop either, as a closed socket sends the same signal.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	results, err := c.run(ctx)
	if ctx.Err() != nil {
		log.Fatal("interrupted")
	} else if results == nil {
		log.Fatal(err)
	}
	// A phase that fails leaves the report of those before it.
	markdown := report.Markdown(results)
	fmt.Print(markdown)
	if err := errors.Join(err, c.save(results, markdown)); err != nil {
		log.Fatal(err)
	}
}

func (c *config) run(ctx context.Context) (results *suite.Results, err error) {
	if c.work, err = filepath.Abs(c.work); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.work, 0o755); err != nil {
		return nil, err
	}
	c.ProfileDir = filepath.Join(c.work, "profiles")
	if len(c.Profile) > 0 {
		if err := os.RemoveAll(c.ProfileDir); err != nil {
			return nil, err
		}
	}
	others, err := c.findPeers()
	if err != nil {
		return nil, err
	}
	prometheus, err := c.findPrometheus()
	if err != nil {
		return nil, err
	}
	var weir *system.Weir
	if slices.Contains(c.systems, "weir") {
		if weir, err = c.prepareWeir(ctx); err != nil {
			return nil, err
		}
	}
	results = suite.NewResults(c.Options)
	if c.Has(suite.Phases...) {
		if results, err = c.runAccessLogs(ctx, weir, others); err != nil {
			return nil, err
		}
	}
	if prometheus != nil {
		if results.Metrics, err = c.runMetrics(ctx, weir, prometheus); err != nil {
			return nil, err
		}
	}
	if c.Has(suite.StreamedPhases...) {
		err = c.runStreamed(ctx, weir, results)
	}
	if c.Has(suite.Sampling) && err == nil {
		results.Sampling, err = c.runSampling(ctx, weir)
	}
	if c.Has(suite.Views) && err == nil {
		results.Views, err = c.runViews(ctx, weir)
	}
	if c.Has(suite.Bucket) && err == nil {
		results.Bucket, err = c.runBucket(ctx, weir)
	}
	if c.Has(suite.Warehouse) && err == nil {
		results.Warehouse, err = c.runWarehouse(ctx, weir)
	}
	if c.Has(suite.Cluster) && err == nil {
		results.Cluster, err = c.runCluster(ctx, weir)
	}
	return results, err
}

func (c *config) runAccessLogs(ctx context.Context, weir *system.Weir, others []system.System) (*suite.Results, error) {
	c.Progress("preparing %d rows", c.Rows)
	dataset, err := workload.Prepare(c.work, c.Rows)
	if err != nil {
		return nil, err
	}
	return suite.Run(ctx, c.Options, dataset, weir, others)
}

func (c *config) setup(name, program string) system.Setup {
	return system.Setup{Program: program, Dir: filepath.Join(c.work, "systems", name), Upload: c.Upload}
}

func (c *config) findPeers() (found []system.System, err error) {
	for _, peer := range peers {
		if !slices.Contains(c.systems, peer.name) || !c.Has(suite.Phases...) {
			continue
		}
		program, err := exec.LookPath(*c.programs[peer.programFlag])
		if err != nil {
			return nil, fmt.Errorf("%w\nInstall it with `%s`, give its path with -%s, or leave it out with -systems", err, peer.install, peer.programFlag)
		}
		found = append(found, peer.drive(c.setup(peer.name, program)))
	}
	return found, nil
}

func (c *config) prepareWeir(ctx context.Context) (weir *system.Weir, err error) {
	weir = system.NewWeir(c.setup("weir", *c.programs["weir"]), c.Memory)
	if weir.Program == "" {
		c.Progress("building Weir")
		weir.Program = filepath.Join(c.work, "weir")
		weir.Revision, err = system.BuildWeir(ctx, "..", weir.Program)
	} else {
		weir.Program, err = exec.LookPath(weir.Program)
	}
	return weir, err
}

func (c *config) save(results *suite.Results, markdown string) error {
	encoded, err := json.MarshalIndent(results, "", " ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.work, "results.json"), encoded, 0o644); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(c.work, "report.md"), []byte(markdown), 0o644); err != nil {
		return err
	}
	c.Progress("wrote report.md and results.json in %s", c.work)
	if len(c.Profile) > 0 {
		c.Progress("read the profiles in one folder of %s with: go tool pprof -top FOLDER/*.pprof", c.ProfileDir)
	}
	return nil
}
