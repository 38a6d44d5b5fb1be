package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
	"github.com/weirdb/weir/bench/workload"
)

// streamedFlags defines those of the phases whose rows are made on the way.
func (c *config) streamedFlags(flags *flag.FlagSet) {
	c.Standing.Sets, c.Scale.Parts = suite.StandingSets, suite.ScaleParts
	listFlag(flags, &c.Standing.Sets, "standing-sets", "sets of standing queries", suite.StandingSets)
	flags.IntVar(&c.Standing.Hosts, "standing-hosts", workload.Hosts, "hosts that have five standing queries each")
	flags.IntVar(&c.Standing.Refreshes, "standing-refreshes", 30, "most refreshes of the dashboard during ingest, in each of two forms")

	listFlag(flags, &c.Scale.Parts, "scale-parts", "parts of the scale phase", suite.ScaleParts)
	flags.Int64Var(&c.Scale.Rows, "scale-rows", report.TargetScaleRows, "rows in the larger day of the scale phase")
	flags.Int64Var(&c.Scale.MonthRows, "scale-month-rows", report.TargetScaleRows, "rows in its 30 days")
	flags.BoolVar(&c.Scale.Reuse, "scale-reuse", false, "in the scale phase, load nothing and use the stores that the last run left under -work")

	flags.DurationVar(&c.Soak.Duration, "soak", report.TargetSoak, "length of the soak")
	flags.DurationVar(&c.Soak.Retention, "soak-retention", 0, "the age at which its rows expire (default a sixth of its length)")
	flags.Int64Var(&c.Soak.Rate, "soak-rate", 10_000, "its rows a second")
}

// runStreamed uses the same program as the other phases, on stores of its own.
func (c *config) runStreamed(ctx context.Context, built *system.Weir, results *suite.Results) error {
	switch {
	case built == nil:
		return errors.New("the standing, scale and soak phases need weir in -systems")
	case c.Standing.Hosts < suite.DashboardHosts || c.Standing.Hosts > workload.Hosts || c.Standing.Refreshes < 1:
		return fmt.Errorf("-standing-hosts must be from %d to %d, and -standing-refreshes at least 1", suite.DashboardHosts, workload.Hosts)
	case min(c.Scale.Rows, c.Scale.MonthRows) < 1000:
		return errors.New("-scale-rows and -scale-month-rows must be at least 1000")
	case c.Soak.Retention < 2*time.Second || c.Soak.Retention%time.Second != 0 || c.Soak.Duration < c.Soak.Retention || c.Soak.Rate < 100:
		return errors.New("-soak-retention must be whole seconds from 2s to the length of the soak, and -soak-rate at least 100")
	}
	c.Progress("preparing %d rows", c.Rows)
	dataset, err := workload.Prepare(c.work, c.Rows)
	if err != nil {
		return err
	}
	stream, err := workload.NewStream(dataset)
	if err != nil {
		return err
	}
	if results.WeirVersion, err = built.Version(ctx); err != nil {
		return err
	}
	newWeir := func(name string) *system.Weir { return system.NewWeir(c.setup("weir-"+name, built.Program), c.Memory) }
	if c.Has(suite.Standing) {
		results.Standing, err = suite.RunStanding(ctx, c.Options, stream, newWeir(suite.Standing))
	}
	if c.Has(suite.Scale) && err == nil {
		results.Scale, err = suite.RunScale(ctx, c.Options, stream, newWeir)
	}
	if c.Has(suite.Soak) && err == nil {
		results.Soak, err = suite.RunSoak(ctx, c.Options, stream, newWeir(suite.Soak))
	}
	return err
}
