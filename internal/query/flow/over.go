package flow

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// maxPartitionBytes bounds the rows of one partition of a view, which are read whole.
const maxPartitionBytes = 256 << 20

// over keeps each partition as an ordered bag. A row's entry also holds what its window functions read, so
// that is evaluated once. A step computes the partitions that it touches before and after, and sends the difference.
type over struct {
	crew[overWorker]
	node   *node
	plan   *plan.Over
	router *router
	rows   *state.Table
	width  int // of the input
	// extras follow a row's own values in its entry.
	extras []*expr.Expr
}

func newOver(n *node, p *plan.Over) *over {
	o := &over{node: n, plan: p, router: n.newRouter(p.Partition), rows: n.newTable(), width: len(n.names) - len(p.Calls)}
	o.hire = o.newWorker
	for _, call := range p.Calls {
		for _, e := range readBy(call) {
			if _, isColumn := e.AsColumn(); !isColumn && o.extraOf(e) < 0 {
				o.extras = append(o.extras, e)
			}
		}
	}
	return o
}

// readBy lists the expressions of a call.
func readBy(call plan.OverCall) (exprs []*expr.Expr) {
	exprs = append(exprs, call.Args...)
	for _, e := range []*expr.Expr{call.Filter, call.Frame.Start.Reach, call.Frame.End.Reach} {
		if e != nil {
			exprs = append(exprs, e)
		}
	}
	return exprs
}

func (o *over) extraOf(e *expr.Expr) int {
	for i, extra := range o.extras {
		if expr.Same(e, extra) {
			return i
		}
	}
	return -1
}

// placeOf returns where the value of an expression is in an entry.
func (o *over) placeOf(e *expr.Expr) int {
	if at := o.extraOf(e); at >= 0 {
		return o.width + at
	}
	return places(e.Columns(), o.node.names)[0]
}

func (o *over) push(ctx context.Context, _ int, b *batch) error {
	return o.router.route(ctx, b, func(worker int, picked []uint16) error { return o.get(worker).take(ctx, b, picked) })
}

func (o *over) flush(ctx context.Context) error {
	return o.crew.flush(o.node, func(w *overWorker) error { return w.flush(ctx) })
}

type overWorker struct {
	*over
	worker        int
	order, values *computed
	bags          *state.Bags
	pending       partitions

	changes, held, merged []state.Entry
	heldData              []byte
	before, after         window
	out                   *output
}

func (o *over) newWorker(worker int) *overWorker {
	w := &overWorker{
		over: o, worker: worker, order: o.node.compute(orderExprs(o.plan.Order)...), values: o.node.compute(o.extras...),
		bags: state.NewBags(o.rows), out: o.node.newOutput(worker),
	}
	w.before.init(o)
	w.after.init(o)
	return w
}

func (w *overWorker) take(ctx context.Context, b *batch, picked []uint16) error {
	order, err := w.order.eval(ctx, b, picked)
	if err != nil {
		return err
	}
	extras, err := w.values.eval(ctx, b, picked)
	if err != nil {
		return err
	}
	p := &w.pending
	for i, row := range listed(picked, b) {
		partition, start := p.open(w.router.keys.at(int(row))), len(p.data)
		p.data = appendSortKeys(p.data, w.plan.Order, order, i)
		size := len(p.data) - start
		p.data = endOrdered(column.AppendRow(column.AppendRow(p.data, b.Vectors, int(row)), extras, i), size)
		p.keep(partition, start, b.Weight(int(row)))
	}
	if full, err := w.node.hold(w.worker, len(p.changes), p.bytes()); !full {
		return err
	}
	return w.flush(ctx)
}

func (w *overWorker) flush(ctx context.Context) error {
	for partition := range w.pending.len() {
		if w.changes = w.pending.entries(w.changes[:0], partition); len(w.changes) == 0 {
			continue
		}
		if err := w.update(ctx, w.pending.at(partition)); err != nil {
			return err
		}
	}
	w.pending.reset()
	w.node.meters[w.worker].pending.Store(0)
	return w.out.flush(ctx)
}

func (w *overWorker) update(ctx context.Context, key state.Key) error {
	w.heldData = w.heldData[:0]
	if !w.node.once() {
		w.bags.Ascend(key, nil, func(e state.Entry) bool {
			w.heldData = state.AppendEntry(w.heldData, e)
			return true
		})
		for _, e := range w.changes {
			w.bags.Add(key, e)
		}
	}
	w.held = w.node.store.ReadEntries(w.held[:0], w.heldData)
	w.merged = state.Merge(w.merged[:0], w.held, w.changes)
	if err := w.admit(w.merged); err != nil {
		return err
	}
	if err := cmp.Or(w.before.compute(ctx, w.held), w.after.compute(ctx, w.merged)); err != nil {
		return err
	}
	return w.sendDifference(ctx)
}

// admit checks that there is memory to compute a partition.
func (w *overWorker) admit(entries []state.Entry) error {
	var size float64
	for _, e := range entries {
		size += float64(len(e.Bytes)) + float64(e.Weight)*float64(48+16*len(w.extras)+40*len(w.plan.Calls))
	}
	if w.node.once() {
		_, err := w.node.hold(w.worker, 1, w.pending.bytes()+int64(min(size, 1<<60)))
		return err
	} else if size > maxPartitionBytes {
		return fmt.Errorf("%w: one partition of a window function takes more than %s; partition it more finely", memory.ErrTooLarge, memory.Size(maxPartitionBytes))
	}
	return nil
}

func (w *overWorker) sendDifference(ctx context.Context) (err error) {
	before, after := &w.before, &w.after
	for i, j := 0, 0; (i < len(before.rows) || j < len(after.rows)) && err == nil; {
		order := (len(after.rows) - j) - (len(before.rows) - i)
		if i < len(before.rows) && j < len(after.rows) {
			order = bytes.Compare(before.rows[i], after.rows[j])
		}
		if order == 0 && before.sameResults(i, after, j) {
			i, j = i+1, j+1
			continue
		}
		if order <= 0 {
			err, i = w.send(ctx, before, i, -1), i+1
		}
		if order >= 0 && err == nil {
			err, j = w.send(ctx, after, j, 1), j+1
		}
	}
	return err
}

func (w *overWorker) send(ctx context.Context, from *window, row int, weight int64) error {
	_, values := splitOrdered(from.rows[row])
	w.out.read(values, w.out.vectors[:w.width])
	for i, results := range from.results {
		result := results.At(row)
		if result.Failed() {
			if err := w.node.tolerate(result.Err(), weight); err != nil {
				return err
			}
			result = column.Value{}
		}
		w.out.vectors[w.width+i].Append(result)
		w.out.bytes += len(result.Text())
	}
	return w.out.end(ctx, weight)
}
