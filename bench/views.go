package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/weirdb/weir/bench/streams"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

func (c *config) viewsFlags(flags *flag.FlagSet) {
	o := &c.Views
	o.Parts = streams.Parts()
	listFlag(flags, &o.Parts, "views-parts", "parts of the views phase", o.Parts)
	flags.Float64Var(&o.Scale, "views-scale", 1, "multiplies the rows of the views phase")
	flags.IntVar(&o.Runs, "views-runs", 3, "runs of each workload in Weir")
	flags.IntVar(&o.Parallelism, "views-parallelism", 0, "workers of each view, or 0 for Weir's default")
	flags.BoolVar(&o.Mutable, "views-mutable", false, "do not declare Weir's tables append-only")
	flags.Int64Var(&o.MemoryMiB, "views-memory", 8192, "`MiB` of Weir's memory and of Flink's heap")
	flags.Int64Var(&o.LargeMemoryMiB, "views-large-memory", 256, "`MiB` of Weir's memory for the large join")
	c.programs["flink"] = flags.String("flink", "", "the `folder` of Flink's jars; without it the views phase measures Weir alone")
}

// runViews uses the same program as the other phases, on a store of its own.
func (c *config) runViews(ctx context.Context, built *system.Weir) (*streams.Results, error) {
	o := c.Views
	switch {
	case built == nil:
		return nil, errors.New("the views phase needs weir in -systems")
	case o.Scale <= 0 || o.Runs < 1:
		return nil, errors.New("-views-scale must be above 0, and -views-runs at least 1")
	case slices.Contains(c.Profile, suite.Views):
		o.ProfileDir = filepath.Join(c.ProfileDir, suite.Views)
	}
	o.Progress = c.Progress
	var flink *streams.Flink
	if lib := *c.programs["flink"]; lib != "" {
		flink = &streams.Flink{Lib: lib, Dir: filepath.Join(c.work, "systems", "flink"), Heap: fmt.Sprint(o.MemoryMiB, "m")}
	}
	return streams.Run(ctx, o, func(memory string) *system.Weir {
		weir := system.NewWeir(c.setup("weir-views", built.Program), memory)
		weir.Revision = built.Revision
		return weir
	}, flink)
}
