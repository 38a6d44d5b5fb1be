package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

// minMetricsHours leaves Prometheus, which keeps up to 3 hours in its head, with a block to measure.
const minMetricsHours = 4

func (c *config) metricsFlags(flags *flag.FlagSet) {
	c.systems = append(c.systems, "prometheus")
	c.programs["prometheus"] = flags.String("prometheus", "prometheus", "this peer's `program`")
	flags.IntVar(&c.Metrics.Hosts, "metrics-hosts", report.TargetHosts, "hosts in the metrics phase, with 200 series each")
	flags.IntVar(&c.Metrics.Hours, "metrics-hours", report.TargetHours, "hours of samples in the metrics phase")
	flags.Uint64Var(&c.Metrics.Seed, "metrics-seed", 1, "seed of the metrics phase")
	flags.BoolVar(&c.Metrics.Reuse, "metrics-reuse", false, "in the metrics phase, load nothing and query the stores that the last run left under -work")
}

// findPrometheus returns nil if the metrics phase is not to run.
func (c *config) findPrometheus() (*system.Prometheus, error) {
	both := slices.Contains(c.systems, "weir") && slices.Contains(c.systems, "prometheus")
	switch {
	case !c.Has(suite.Metrics), !both && len(c.Phases) > 1:
		return nil, nil
	case !both:
		return nil, errors.New("the metrics phase needs both weir and prometheus in -systems")
	case c.Metrics.Hosts < 1 || c.Metrics.Hours < minMetricsHours:
		return nil, fmt.Errorf("-metrics-hosts must be at least 1, and -metrics-hours at least %d", minMetricsHours)
	}
	program, err := exec.LookPath(*c.programs["prometheus"])
	if err != nil {
		return nil, fmt.Errorf("%w\nInstall it with `apt-get install prometheus`, give its path with -prometheus, or leave it out with -systems", err)
	}
	c.Metrics.Dir = filepath.Join(c.work, "metrics")
	return system.NewPrometheus(system.Setup{Program: program, Dir: filepath.Join(c.Metrics.Dir, "prometheus")}), nil
}

// runMetrics uses the same program as the other phases, on a store of its own.
func (c *config) runMetrics(ctx context.Context, built *system.Weir, prometheus *system.Prometheus) (*suite.MetricsResults, error) {
	weir := system.NewWeir(system.Setup{Program: built.Program, Dir: filepath.Join(c.Metrics.Dir, "weir")}, c.Memory)
	weir.Revision = built.Revision
	return suite.RunMetrics(ctx, c.Options, weir, prometheus)
}
