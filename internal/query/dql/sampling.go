package dql

import (
	"cmp"
	"context"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
)

// WhyExact returns why no part of the query may be sampled, or "" if its aggregates may be.
func (q *Query) WhyExact() string { return cmp.Or(exec.WhyExact(q.Plan), q.compiler.whyExact) }

// rankBy notes a function of SORDER BY, which no plan shows.
func (c *compiler) rankBy(fn *agg.Function) {
	if !fn.Estimable() {
		c.root().whyExact = "SORDER BY " + fn.Name + " needs exact input"
	}
}

// thenEstimable is then for a step that sampled results serve; see plan.Given.
func (q *Query) thenEstimable(what string, transform func(context.Context, *exec.Run, *Result) (*Result, error)) *Query {
	next := q.then(what, transform)
	next.Plan.(*plan.Given).Estimable = true
	return next
}
