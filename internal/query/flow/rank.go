package flow

import (
	"bytes"
	"context"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// rank keeps the leaders of each partition in one record: the rows up to the last rank wanted.
// The others go to a bag, which is read only when a leader leaves. Rows that tie stand in the order of their columns.
type rank struct {
	crew[ranker]
	node *node
	plan *plan.Sort
	last int64
	// onlyBest says that a row which does not rank first is of no further use.
	onlyBest        bool
	router          *router
	leaders, others *state.Table
}

func (r *rank) push(ctx context.Context, _ int, b *batch) error {
	if r.last == int64(r.plan.Offset) {
		return nil
	}
	return r.router.route(ctx, b, func(worker int, picked []uint16) error { return r.get(worker).take(ctx, b, picked) })
}

func (r *rank) flush(ctx context.Context) error {
	return r.crew.flush(r.node, func(w *ranker) error { return w.flush(ctx) })
}

// ranker is one worker of a rank.
type ranker struct {
	*rank
	worker  int
	order   *computed
	others  *state.Bags
	pending partitions
	// pruneAt is the number of pending rows at which a query that runs once drops the losers.
	pruneAt int

	// For each row of a batch its sort key and its partition, and for each partition the row that sorts first.
	sortKeys          keys
	partitionOf, best []int

	changes, before, after []state.Entry
	shown                  [2][]rankedRows
	stored, record, ranked []byte
	out                    *output
}

// rankedRows is copies of a row that are put out. By row number, each has a rank one higher than the last.
type rankedRows struct {
	state.Entry
	rank int64
}

func (r *rank) newRanker(worker int) *ranker {
	return &ranker{
		rank: r, worker: worker, order: r.node.compute(orderExprs(r.plan.Keys)...), others: state.NewBags(r.others),
		pruneAt: 4 * column.MaxRows, out: r.node.newOutput(worker),
	}
}

func (w *ranker) take(ctx context.Context, b *batch, picked []uint16) error {
	order, err := w.order.eval(ctx, b, picked)
	if err != nil {
		return err
	}
	p, rows := &w.pending, listed(picked, b)
	w.sortKeys.reset()
	w.partitionOf = w.partitionOf[:0]
	for i, row := range rows {
		w.sortKeys.data = appendSortKeys(w.sortKeys.data, w.plan.Keys, order, i)
		w.sortKeys.end(0)
		w.partitionOf = append(w.partitionOf, p.open(w.router.keys.at(int(row))))
	}
	if w.onlyBest {
		w.findBest()
	}
	for i, row := range rows {
		partition, sortKey, start := w.partitionOf[i], w.sortKeys.at(i).Bytes, len(p.data)
		if !w.onlyBest || w.mayLead(partition, sortKey) {
			p.data = endOrdered(column.AppendRow(append(p.data, sortKey...), b.Vectors, int(row)), len(sortKey))
			p.keep(partition, start, b.Weight(int(row)))
		}
	}
	if w.node.once() && len(p.changes) >= w.pruneAt && w.last < int64(len(p.changes)) {
		w.prune()
	}
	if full, err := w.node.hold(w.worker, len(p.changes), p.bytes()); !full {
		return err
	}
	return w.flush(ctx)
}

// findBest notes the least sort key that the batch has for each of its partitions.
func (w *ranker) findBest() {
	w.best = column.Resize(w.best, w.pending.len())
	for i, partition := range w.partitionOf {
		w.best[partition] = i
	}
	for i, partition := range w.partitionOf {
		if best := w.best[partition]; best != i && bytes.Compare(w.sortKeys.at(i).Bytes, w.sortKeys.at(best).Bytes) < 0 {
			w.best[partition] = i
		}
	}
}

// mayLead reports whether no row of the batch or the step sorts before this key. It drops the step's if they sort after.
func (w *ranker) mayLead(partition int, sortKey []byte) bool {
	p := &w.pending
	if !bytes.Equal(sortKey, w.sortKeys.at(w.best[partition]).Bytes) {
		return false
	} else if p.newest[partition] == 0 {
		return true
	}
	held := p.changes[p.newest[partition]-1]
	comparison := bytes.Compare(sortKey, sortKeyOf(p.data[held.start:held.end]))
	if comparison < 0 {
		p.newest[partition] = 0
	}
	return comparison <= 0
}

func (w *ranker) prune() {
	var kept partitions
	for partition := range w.pending.len() {
		kept.open(w.pending.at(partition))
		w.changes = w.pending.entries(w.changes[:0], partition)
		leaders, _ := w.cut(w.changes)
		for _, e := range w.changes[:leaders] {
			start := len(kept.data)
			kept.data = append(kept.data, e.Bytes...)
			kept.keep(partition, start, e.Weight)
		}
	}
	w.pending, w.pruneAt = kept, max(w.pruneAt, 2*len(kept.changes))
}

// ties reports whether two entries in order share a rank.
func (r *rank) ties(a, b []byte) bool {
	if r.plan.Ranking == plan.RowNumber {
		return bytes.Equal(a, b)
	}
	return bytes.Equal(sortKeyOf(a), sortKeyOf(b))
}

// counter ranks entries that it is given in order.
type counter struct {
	rows, rank int64
	previous   []byte
}

func (r *rank) count(c *counter, e state.Entry) int64 {
	switch {
	case c.rows > 0 && r.ties(c.previous, e.Bytes):
	case r.plan.Ranking == plan.DenseRank:
		c.rank++
	default:
		c.rank = c.rows + 1
	}
	c.rows, c.previous = c.rows+e.Weight, e.Bytes
	return c.rank
}

// cut returns how many entries lead, and whether a later one that does not tie with them would be left out.
func (w *ranker) cut(entries []state.Entry) (leaders int, full bool) {
	var c counter
	for i, e := range entries {
		if w.count(&c, e) > w.last {
			return i, true
		}
	}
	if w.plan.Ranking == plan.DenseRank {
		return len(entries), c.rank >= w.last
	}
	return len(entries), c.rows >= w.last
}

func (w *ranker) flush(ctx context.Context) error {
	p := &w.pending
	for partition := range p.len() {
		p.prefetchFrom(partition, w.leaders)
		w.changes = p.entries(w.changes[:0], partition)
		if w.before = w.before[:0]; w.node.once() {
			leaders, _ := w.cut(w.changes)
			w.after = append(w.after[:0], w.changes[:leaders]...)
		} else if !w.update(p.at(partition)) {
			continue
		}
		if err := w.sendDifference(ctx); err != nil {
			return err
		}
	}
	p.reset()
	w.node.meters[w.worker].pending.Store(0)
	return w.out.flush(ctx)
}

// update applies the changes to a partition, and reports whether its leaders before and after may differ.
func (w *ranker) update(key state.Key) bool {
	records := w.leaders.Of(key)
	record, found := records.Get(key)
	w.stored = append(w.stored[:0], record...)
	w.before = w.node.store.ReadEntries(w.before, w.stored)
	near := w.changes
	_, wasFull := w.cut(w.before)
	if wasFull {
		edge := w.before[len(w.before)-1].Bytes
		for len(near) > 0 && bytes.Compare(near[len(near)-1].Bytes, edge) > 0 && !w.ties(edge, near[len(near)-1].Bytes) {
			near = near[:len(near)-1]
		}
		w.demote(key, w.changes[len(near):])
	}
	if len(near) == 0 {
		return false
	}
	w.after = state.Merge(w.after[:0], w.before, near)
	leaders, full := w.cut(w.after)
	w.demote(key, w.after[leaders:])
	if w.after = w.after[:leaders]; wasFull && !full {
		w.promote(key)
	}
	w.record = w.record[:0]
	for _, e := range w.after {
		w.record = state.AppendEntry(w.record, e)
	}
	switch {
	case len(w.after) == 0:
		records.Delete(key)
	case found:
		records.Put(key, w.record)
	default:
		records.Insert(key, w.record)
	}
	return true
}

func (w *ranker) demote(key state.Key, entries []state.Entry) {
	if len(entries) > 0 && w.rank.others != nil {
		w.others.Add(key, entries...)
	}
}

// promote fills the places of leaders that have left.
func (w *ranker) promote(key state.Key) {
	var c counter
	for _, e := range w.after {
		w.count(&c, e)
	}
	leaders := len(w.after)
	w.others.Ascend(key, nil, func(e state.Entry) bool {
		if w.count(&c, e) > w.last {
			return false
		}
		w.after = append(w.after, state.Entry{Bytes: bytes.Clone(e.Bytes), Weight: e.Weight})
		return true
	})
	for _, e := range w.after[leaders:] {
		w.others.Add(key, state.Entry{Bytes: e.Bytes, Weight: -e.Weight})
	}
}

// show appends the rows of some leaders whose ranks are wanted.
func (r *rank) show(dst []rankedRows, leaders []state.Entry) []rankedRows {
	var c counter
	for _, e := range leaders {
		rank, first := r.count(&c, e), int64(r.plan.Offset)+1
		if r.plan.Ranking == plan.RowNumber {
			e.Weight, rank = min(rank+e.Weight-1, r.last)-max(rank, first)+1, max(rank, first)
		}
		if e.Weight > 0 && rank >= first {
			dst = append(dst, rankedRows{e, rank})
		}
	}
	return dst
}

func (w *ranker) sendDifference(ctx context.Context) (err error) {
	w.shown[0], w.shown[1] = w.show(w.shown[0][:0], w.before), w.show(w.shown[1][:0], w.after)
	before, after := w.shown[0], w.shown[1]
	for (len(before) > 0 || len(after) > 0) && err == nil {
		order := len(after) - len(before)
		if len(before) > 0 && len(after) > 0 {
			order = bytes.Compare(before[0].Bytes, after[0].Bytes)
		}
		if order == 0 && before[0].Weight == after[0].Weight && (w.plan.RankName == "" || before[0].rank == after[0].rank) {
			before, after = before[1:], after[1:]
		} else if order <= 0 {
			err, before = w.send(ctx, before[0], -1), before[1:]
		} else {
			err, after = w.send(ctx, after[0], 1), after[1:]
		}
	}
	return err
}

func (w *ranker) send(ctx context.Context, rows rankedRows, sign int64) error {
	return w.spell(rows, &w.ranked, func(row []byte, weight int64) error {
		return w.out.put(ctx, sign*weight, nil, 0, row)
	})
}

// spell encodes rows as they are put out, in a buffer if they gain their ranks.
func (r *rank) spell(rows rankedRows, buffer *[]byte, emit func(row []byte, weight int64) error) (err error) {
	_, row := splitOrdered(rows.Bytes)
	if r.plan.RankName == "" {
		return emit(row, rows.Weight)
	}
	ranks, weight := int64(1), rows.Weight
	if r.plan.Ranking == plan.RowNumber {
		ranks, weight = rows.Weight, 1
	}
	for i := int64(0); i < ranks && err == nil; i++ {
		*buffer = column.AppendKey(append((*buffer)[:0], row...), column.IntValue(rows.rank+i))
		err = emit(*buffer, weight)
	}
	return err
}
