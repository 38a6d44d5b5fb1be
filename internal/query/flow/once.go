package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// Emit is lent some changes.
type Emit func(*column.Changes) error

// Once runs plans to completion. Set its fields, and then call Run.
type Once struct {
	// Read gives the rows of a table or view, with the columns that the node names.
	Read func(ctx context.Context, n *plan.Read, emit Emit) error
	// Events runs the plans within plan.Events.
	Events  *exec.Run
	Account *memory.Account

	nodes  map[plan.Node]*node
	shared map[*plan.Shared][]*column.Changes
}

// Run gives emit the rows of a plan, in the order of its topmost Sort. All weights are positive.
func (o *Once) Run(ctx context.Context, root plan.Node, emit Emit) (err error) {
	defer exec.CatchPanic(&err)
	o.nodes, o.shared = map[plan.Node]*node{}, map[*plan.Shared][]*column.Changes{}
	return o.run(ctx, root, nil, func(_ context.Context, b *batch) error { return emit(&b.Changes) })
}

// Stats describes the work of a node in the last run, if it took part.
func (o *Once) Stats(p plan.Node) (OperatorStats, bool) {
	if n := o.nodes[p]; n != nil {
		return n.stats(), true
	}
	return OperatorStats{}, false
}

func (o *Once) run(ctx context.Context, p, consumer plan.Node, next func(context.Context, *batch) error) error {
	n := &node{setting: &setting{store: state.InMemory(o.Account), account: o.Account}, plan: p, names: plan.Columns(p), next: next}
	n.workers.Store(1)
	o.nodes[p] = n
	if shared, ok := p.(*plan.Shared); ok {
		return o.replay(ctx, n, shared)
	} else if isSource(p) {
		return n.timed(0, func() error { return o.produce(ctx, p, newSource(n).emitter(ctx)) })
	}
	if err := n.build(consumer); err != nil {
		return err
	}
	defer func() {
		n.store.Release()
		_, _ = n.hold(0, 0, 0) // Giving back cannot fail.
		n.op = nil
	}()
	inputs := p.Inputs()
	for i := range inputs {
		if _, inOrder := p.(*plan.Union); !inOrder {
			i = len(inputs) - 1 - i
		}
		err := o.run(ctx, inputs[i], p, func(ctx context.Context, b *batch) error { return n.push(ctx, i, b) })
		if reached, ok := errors.AsType[*limit](err); ok && reached.node == n {
			return nil
		} else if err != nil {
			return err
		}
	}
	return n.flush(ctx)
}

// replay computes a shared node's rows when they are first needed, and keeps them.
func (o *Once) replay(ctx context.Context, n *node, p *plan.Shared) error {
	batches, known := o.shared[p]
	if !known {
		err := o.run(ctx, p.Input, p, func(_ context.Context, b *batch) error {
			batches = append(batches, b.Clone())
			return o.Account.Grow(batches[len(batches)-1].Bytes())
		})
		if o.shared[p] = batches; err != nil {
			return err
		}
	}
	for _, changes := range batches {
		if err := n.send(ctx, 0, &batch{Changes: *changes}); err != nil {
			return err
		}
	}
	return nil
}

func (o *Once) produce(ctx context.Context, source plan.Node, emit Emit) error {
	switch p := source.(type) {
	case *plan.Read:
		return o.Read(ctx, p, emit)
	case *plan.External:
		return p.Produce(ctx, emit)
	case *plan.Events:
		return EmitEvents(ctx, o.Events, p, emit)
	case *plan.Values:
		for _, changes := range p.Batches {
			if err := emit(changes); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("cannot run %s once", source)
}

func isSource(p plan.Node) bool {
	_, events := p.(*plan.Events)
	return events || len(p.Inputs()) == 0
}

// source brings rows into a graph, and settles the failures that they hold.
type source struct {
	*node
	mended []column.Vector
	out    batch
}

func newSource(n *node) *source { return &source{node: n, mended: make([]column.Vector, len(n.names))} }

func (s *source) emitter(ctx context.Context) Emit {
	return func(changes *column.Changes) (err error) {
		s.out.Changes = column.Changes{Rows: changes.Rows, Vectors: slices.Grow(s.out.Vectors[:0], len(s.names)), Weights: changes.Weights}
		for i, v := range changes.Vectors {
			if v, err = s.mend(v, &s.mended[i], &s.out, expr.Rows{}); err != nil {
				return err
			}
			s.out.Vectors = append(s.out.Vectors, v)
		}
		s.meters[0].in.Add(int64(changes.Rows))
		return s.send(ctx, 0, &s.out)
	}
}
