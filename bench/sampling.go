package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/weirdb/weir/bench/report"
	"github.com/weirdb/weir/bench/suite"
	"github.com/weirdb/weir/bench/system"
)

func (c *config) samplingFlags(flags *flag.FlagSet) {
	flags.Int64Var(&c.Sampling.Rows, "sampling-rows", report.TargetNarrowRows, "rows in the sampling phase")
	flags.Int64Var(&c.Sampling.SampleRows, "sampling-size", report.TargetSampleRows, "rows in a sample")
	flags.IntVar(&c.Sampling.Calls, "sampling-calls", 21, "timed calls of each query in the sampling phase, sampled and in full")
	flags.BoolVar(&c.Sampling.Reuse, "sampling-reuse", false, "in the sampling phase, load nothing and query the store that the last run left under -work")
}

// runSampling uses the same program as the other phases, on a store of its own.
func (c *config) runSampling(ctx context.Context, built *system.Weir) (*suite.SamplingResults, error) {
	switch o := c.Sampling; {
	case built == nil:
		return nil, errors.New("the sampling phase needs weir in -systems")
	case o.Calls < 1 || o.SampleRows < 1 || o.Rows < 2*o.SampleRows:
		return nil, errors.New("-sampling-calls and -sampling-size must be at least 1, and -sampling-rows at least twice the size")
	}
	weir := system.NewWeir(c.setup("weir-sampling", built.Program), c.Memory)
	weir.Revision, weir.Flags = built.Revision, []string{fmt.Sprint("--sample-rows=", c.Sampling.SampleRows)}
	return suite.RunSampling(ctx, c.Options, weir)
}
