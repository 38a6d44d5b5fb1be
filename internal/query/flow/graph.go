package flow

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// Graph maintains the result of a plan. A step pushes changes into its sources and then flushes.
// After any error it is of no further use. Only Stats and Failures may be called during a step.
type Graph struct {
	setting
	// Changed, if set, is lent each change to the result.
	Changed Emit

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
	g.result = newResult(sink)
	sink.op = g.result
	err := g.add(root, func(ctx context.Context, b *batch) error {
		if g.Changed != nil {
			if err := g.Changed(&b.Changes); err != nil {
				return err
			}
		}
		return sink.push(ctx, 0, b)
	})
	g.nodes = append(g.nodes, sink)
	return g, err
}

func (g *Graph) add(p plan.Node, next func(context.Context, *batch) error) error {
	if at := slices.IndexFunc(g.nodes, func(n *node) bool { return n.plan == p }); at >= 0 {
		n := g.nodes[at]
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
	} else if err := n.build(); err != nil {
		return err
	}
	for i, input := range p.Inputs() {
		if err := g.add(input, func(ctx context.Context, b *batch) error { return n.push(ctx, i, b) }); err != nil {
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

// result stores the rows of a view, each as a key whose value is its weight.
type result struct {
	eager
	router *router
	rows   *state.Table
	count  atomic.Int64
}

func newResult(n *node) *result {
	var columns []*expr.Expr
	for _, name := range n.names {
		columns = append(columns, expr.Column(name))
	}
	return &result{router: n.newRouter(columns), rows: n.newTable()}
}

func (*result) sharesRows() {}

func (r *result) push(ctx context.Context, _ int, b *batch) error {
	keys, added := &r.router.keys, int64(b.Rows)
	for _, weight := range b.Weights {
		added += weight - 1
	}
	r.count.Add(added)
	return r.router.route(ctx, b, func(_ int, picked []uint16) error {
		var buffer [binary.MaxVarintLen64]byte
		for rows := range slices.Chunk(listed(picked, b), prefetchRows) {
			prefetch(r.rows, keys.hashes, rows)
			for _, row := range rows {
				key := keys.at(int(row))
				records := r.rows.Of(key)
				record, found := records.Get(key)
				weight, _ := binary.Varint(record)
				switch weight += b.Weight(int(row)); {
				case weight < 0:
					return state.ErrDamaged
				case weight == 0:
					records.Delete(key)
				case found:
					records.Put(key, binary.AppendVarint(buffer[:0], weight))
				default:
					records.Insert(key, binary.AppendVarint(buffer[:0], weight))
				}
			}
		}
		return nil
	})
}

// Result is the rows of a view at one moment. It is safe for concurrent use.
type Result struct {
	Rows     int64
	snapshot *state.Snapshot
	width    int
}

// Result freezes the rows. Call it between steps.
func (g *Graph) Result() *Result {
	return &Result{g.Rows(), g.result.rows.Snapshot(), len(g.result.router.node.names)}
}

// Rows counts the rows of the result.
func (g *Graph) Rows() int64 { return g.result.count.Load() }

// SetRows tells a graph over restored state how many rows that holds.
func (g *Graph) SetRows(rows int64) { g.result.count.Store(rows) }

// Columns lists the place of every column.
func (r *Result) Columns() []int {
	columns := make([]int, r.width)
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Scan gives emit some columns of every row. saved must read the disk as it was when the result was frozen.
func (r *Result) Scan(saved state.Range, columns []int, emit Emit) error {
	all := column.Changes{Vectors: make([]*column.Vector, r.width)}
	needed := 0
	for _, at := range columns {
		all.Vectors[at], needed = new(column.Vector), max(needed, at+1)
	}
	size := 0
	send := func() error {
		out := all.Pick(columns)
		out.Rows, out.Weights = len(all.Weights), unlessOnes(all.Weights)
		err := emit(out)
		resetVectors(all.Vectors)
		all.Weights, size = all.Weights[:0], 0
		return err
	}
	err := r.snapshot.Each(saved, func(row, record []byte) error {
		weight, _ := binary.Varint(record)
		if _, ok := column.ReadRow(row, all.Vectors[:needed]); !ok || weight <= 0 {
			return state.ErrDamaged
		}
		if all.Weights, size = append(all.Weights, weight), size+len(row); len(all.Weights) < column.MaxRows && size < maxBatchBytes {
			return nil
		}
		return send()
	})
	if err != nil || len(all.Weights) == 0 {
		return err
	}
	return send()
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
	if _, shares := n.op.(interface{ sharesRows() }); shares {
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
