package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// aggregate keeps a record for each group: its number of rows, its last results, and what each feed needs.
// A step loads the groups that it touches into columns of states, and stores them again when it ends.
type aggregate struct {
	crew[aggregator]
	node   *node
	plan   *plan.Aggregate
	router *router
	groups *state.Table

	feeds      []*feedPlan
	feedOfCall []int
	distincts  []*distinctPlan
	// started says that the one group of an aggregate without keys is known to exist.
	started bool
}

func newAggregate(n *node, p *plan.Aggregate) (*aggregate, error) {
	if p.Buckets.Divides() || p.Windows != nil {
		return nil, errors.New("cannot maintain an aggregate with buckets of time")
	}
	a := &aggregate{node: n, plan: p, router: n.newRouter(plan.Exprs(p.Keys)), groups: n.newTable(), started: len(p.Keys) > 0}
	a.hire = a.newAggregator
	for _, call := range p.Calls {
		a.feedOfCall = append(a.feedOfCall, a.feedFor(call))
	}
	return a, nil
}

func (a *aggregate) push(ctx context.Context, _ int, b *batch) error {
	return a.router.route(ctx, b, func(worker int, picked []uint16) error { return a.get(worker).take(ctx, b, picked) })
}

func (a *aggregate) flush(ctx context.Context) error {
	if !a.started {
		key := state.KeyOf(nil)
		worker := key.Group() % int(a.node.workers.Load())
		a.get(worker).touched.add(key)
		a.get(worker).load()
		a.node.meters[worker].pending.Store(1)
		a.started = true
	}
	return a.crew.flush(a.node, func(w *aggregator) error { return w.flush(ctx) })
}

// aggregator is one worker of an aggregate.
type aggregator struct {
	*aggregate
	worker int

	touched keySet
	groups  []openGroup
	places  []state.Place
	// before holds the last results of the groups.
	before    []byte
	feeds     []*feed
	distincts []*distinct

	slots           []uint32 // for each row of the batch
	reader          codec.Reader
	results, record []byte
	out             *output
}

type openGroup struct {
	rows       int64
	start, end int // in before
	stored     bool
}

func (a *aggregate) newAggregator(worker int) *aggregator {
	w := &aggregator{aggregate: a, worker: worker, out: a.node.newOutput(worker)}
	for _, p := range a.feeds {
		w.feeds = append(w.feeds, newFeed(w, p))
	}
	for _, p := range a.distincts {
		w.distincts = append(w.distincts, newDistinct(w, p))
	}
	return w
}

// load reads the groups that are new to this step.
func (w *aggregator) load() {
	for _, f := range w.feeds {
		f.grow(w.touched.len())
	}
	for len(w.groups) < w.touched.len() {
		start := len(w.groups)
		end := min(start+state.PrefetchKeys, w.touched.len())
		w.aggregate.groups.Prefetch(w.touched.hashes[start:end])
		for slot := start; slot < end; slot++ {
			w.loadGroup(w.touched.at(slot), uint32(slot))
		}
	}
}

func (w *aggregator) loadGroup(key state.Key, slot uint32) {
	record, place, found := w.aggregate.groups.Of(key).GetAt(key)
	w.places = append(w.places, place)
	if !found {
		w.groups = append(w.groups, openGroup{})
		return
	}
	w.reader = *codec.NewReader(record)
	group := openGroup{rows: w.reader.Varint(), start: len(w.before), stored: true}
	w.before = append(w.before, w.reader.Bytes()...)
	group.end = len(w.before)
	w.groups = append(w.groups, group)
	for _, f := range w.feeds {
		f.read(&w.reader, slot)
	}
	if w.reader.Close() != nil {
		w.node.store.Fail(state.ErrDamaged)
	}
}

func (w *aggregator) take(ctx context.Context, b *batch, picked []uint16) error {
	w.slots = column.Resize(w.slots, b.Rows)
	rows := listed(picked, b)
	keys := &w.router.keys
	for i, row := range rows {
		if i > 0 && keys.hashes[row] == keys.hashes[row-1] && column.Repeats(w.router.values, int(row)) {
			w.slots[row] = w.slots[row-1] // Equal keys go to one worker.
		} else {
			w.slots[row] = w.touched.add(keys.at(int(row)))
		}
	}
	w.load()
	for _, row := range rows {
		w.groups[w.slots[row]].rows += b.Weight(int(row))
	}
	if err := w.node.store.Err(); err != nil {
		return err
	}
	size := w.touched.bytes() + int64(len(w.before)+48*len(w.groups))
	for _, f := range w.feeds {
		if err := f.take(ctx, b, picked); err != nil {
			return err
		}
	}
	for _, d := range w.distincts {
		if err := d.take(ctx, b, picked); err != nil {
			return err
		}
	}
	for _, f := range w.feeds {
		size += f.bytes()
	}
	if full, err := w.node.hold(w.worker, len(w.groups), size); !full {
		return err
	}
	return w.flush(ctx)
}

func (w *aggregator) flush(ctx context.Context) error {
	for slot := range w.groups {
		if slot%state.PrefetchKeys == 0 {
			state.PrefetchPlaces(w.places[slot:min(slot+state.PrefetchKeys, len(w.places))])
		}
		if err := w.close(ctx, uint32(slot)); err != nil {
			return err
		}
	}
	w.touched.reset()
	clear(w.places)
	w.groups, w.places, w.before = w.groups[:0], w.places[:0], w.before[:0]
	for _, f := range w.feeds {
		f.reset()
	}
	w.node.meters[w.worker].pending.Store(0)
	return w.out.flush(ctx)
}

// close stores a group, and sends the change in its results.
func (w *aggregator) close(ctx context.Context, slot uint32) error {
	key, group := w.touched.at(int(slot)), w.groups[slot]
	records, before := w.aggregate.groups.Of(key), w.before[group.start:group.end]
	if group.rows == 0 && len(w.plan.Keys) > 0 {
		if !group.stored {
			return nil
		}
		records.Delete(key)
		return w.out.put(ctx, -1, key.Bytes, len(w.plan.Keys), before)
	}
	if err := w.finish(key, slot, before); err != nil {
		return err
	}
	if !w.node.once() {
		w.record = append(codec.AppendCount(binary.AppendVarint(w.record[:0], group.rows), len(w.results)), w.results...)
		for _, f := range w.feeds {
			w.record = f.append(w.record, slot)
		}
		if !group.stored {
			records.Insert(key, w.record)
		} else if !w.places[slot].Overwrite(w.record) {
			records.Put(key, w.record)
		}
	}
	if group.stored {
		if bytes.Equal(before, w.results) {
			return nil
		} else if err := w.out.put(ctx, -1, key.Bytes, len(w.plan.Keys), before); err != nil {
			return err
		}
	}
	return w.out.put(ctx, 1, key.Bytes, len(w.plan.Keys), w.results)
}

func (w *aggregator) finish(key state.Key, slot uint32, before []byte) error {
	w.results = w.results[:0]
	for i, call := range w.plan.Calls {
		f := w.feeds[w.feedOfCall[i]]
		if f.kind == rebuilt {
			// Its state is not stored, so without a change its last result stands.
			if last, known := valueAt(before, i); known && !f.stale[slot] && !f.built[slot] {
				w.results = column.AppendKey(w.results, last)
				continue
			}
		}
		result := f.finish(call.Func, key, slot)
		if result.Failed() {
			if err := w.node.tolerate(result.Err(), 1); err != nil {
				return err
			}
			result = column.Value{}
		}
		w.results = column.AppendKey(w.results, result)
	}
	return nil
}

// valueAt returns one value of an encoded row.
func valueAt(row []byte, place int) (column.Value, bool) {
	for {
		v, size := column.ReadKey(row)
		if size == 0 || place == 0 {
			return v, size != 0
		}
		row, place = row[size:], place-1
	}
}
