package flow

import (
	"context"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// Graph maintains the result of a plan. A step pushes changes into its sources and then flushes.
// After any error it is of no further use. Only Stats and Failures may be called during a step.
type Graph struct {
	setting
	changed Emit

	nodes   []*node // each after its inputs
	sources map[plan.Node]*source
	result  *result
}

// NewGraph prepares the operators of a plan, which keep their state in store.
func NewGraph(root plan.Node, store *state.Store) (*Graph, error) {
	g := &Graph{sources: map[plan.Node]*source{}}
	g.store = store
	g.workers.Store(1)
	sink := &node{setting: &g.setting, names: plan.Columns(root)}
	err := g.add(root, nil, func(ctx context.Context, b *batch) error {
		if g.changed != nil {
			if err := g.changed(&b.Changes); err != nil {
				return err
			}
		}
		return sink.push(ctx, 0, b)
	})
	if err != nil {
		return nil, err
	}
	g.result = g.newResult(sink, root)
	sink.op, g.nodes = g.result, append(g.nodes, sink)
	g.Listen(nil, nil)
	return g, nil
}

func (g *Graph) nodeOf(p plan.Node) *node {
	if at := slices.IndexFunc(g.nodes, func(n *node) bool { return n.plan == p }); at >= 0 {
		return g.nodes[at]
	}
	return nil
}

func (g *Graph) add(p, consumer plan.Node, next func(context.Context, *batch) error) error {
	if n := g.nodeOf(p); n != nil {
		first := n.next
		n.next = func(ctx context.Context, b *batch) error {
			if err := first(ctx, b); err != nil {
				return err
			}
			return next(ctx, b)
		}
		return nil
	}
	n := &node{setting: &g.setting, plan: p, names: plan.Columns(p), next: next}
	if _, unfollowed := p.(*plan.External); isSource(p) && !unfollowed {
		g.sources[p], g.nodes = newSource(n), append(g.nodes, n)
		return nil
	} else if err := n.build(consumer); err != nil {
		return err
	}
	for i, input := range p.Inputs() {
		if err := g.add(input, p, func(ctx context.Context, b *batch) error { return n.push(ctx, i, b) }); err != nil {
			return err
		}
	}
	g.nodes = append(g.nodes, n)
	return nil
}

// Sources returns the plan's Read, Events, Clock and Values nodes.
func (g *Graph) Sources() (sources []plan.Node) {
	for _, n := range g.nodes {
		if g.sources[n.plan] != nil {
			sources = append(sources, n.plan)
		}
	}
	return sources
}

// Push takes changes to a source.
func (g *Graph) Push(ctx context.Context, source plan.Node, changes *column.Changes) error {
	return g.sources[source].emitter(ctx)(changes)
}

// Flush brings the result up to date with all that was pushed.
func (g *Graph) Flush(ctx context.Context) error {
	for _, n := range g.nodes {
		if n.op == nil {
			continue
		}
		if err := n.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// SetWorkers sets how many workers share each keyed operator, from 1 to MaxWorkers. Call it between steps.
func (g *Graph) SetWorkers(n int) { g.workers.Store(int32(min(max(n, 1), MaxWorkers))) }

// Failures returns how many values became null for an error since the graph was made, and the last such error.
func (g *Graph) Failures() (count int64, last error) {
	if err := g.lastFailure.Load(); err != nil {
		last = *err
	}
	return g.failures.Load(), last
}

// OperatorStats describes one operator.
type OperatorStats struct {
	// Node is nil for the operator that stores a view's rows.
	Node    plan.Node
	Workers []WorkerStats
	// Tables holds what starts the keys of its state on disk. The number of a key group follows it.
	Tables [][]byte
}

// WorkerStats describes one worker of an operator, since it was made.
type WorkerStats struct {
	RowsIn, RowsOut int64
	// Pending counts the rows or groups that it holds back until the step ends.
	Pending int64
	// Busy leaves out the time spent in later operators, or waiting for other workers.
	Busy time.Duration
	// StateBytes is the memory that its key groups hold.
	StateBytes int64
}

// Stats describes every operator, each after its inputs.
func (g *Graph) Stats() []OperatorStats {
	stats := make([]OperatorStats, len(g.nodes))
	for i, n := range g.nodes {
		stats[i] = n.stats()
	}
	return stats
}

func (n *node) stats() OperatorStats {
	stats, workers := OperatorStats{Node: n.plan}, 1
	if n.sharesRows() {
		workers = int(n.workers.Load())
	}
	for worker := range n.meters {
		m := &n.meters[worker]
		if worker < workers || m.in.Load() > 0 {
			stats.Workers = append(stats.Workers, make([]WorkerStats, worker+1-len(stats.Workers))...)
			stats.Workers[worker] = WorkerStats{m.in.Load(), m.out.Load(), m.pending.Load(), time.Duration(m.busy.Load()), 0}
		}
	}
	for _, table := range n.tables {
		stats.Tables = append(stats.Tables, table.Prefix())
		for group := range state.Groups {
			stats.Workers[group%workers].StateBytes += table.Bytes(group)
		}
	}
	return stats
}
