package flow

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// keys holds byte strings end to end, with their hashes.
type keys struct {
	data   []byte
	ends   []int
	hashes []uint64
}

func (k *keys) reset() { k.data, k.ends, k.hashes = k.data[:0], k.ends[:0], k.hashes[:0] }

func (k *keys) len() int { return len(k.ends) }

func (k *keys) at(i int) state.Key {
	start := 0
	if i > 0 {
		start = k.ends[i-1]
	}
	return state.Key{Bytes: k.data[start:k.ends[i]:k.ends[i]], Hash: k.hashes[i]}
}

// end makes a key of the data that follows the last.
func (k *keys) end(hash uint64) {
	k.ends, k.hashes = append(k.ends, len(k.data)), append(k.hashes, hash)
}

// encode replaces the keys with one for each row, made of a value from each vector.
func (k *keys) encode(vectors []*column.Vector, rows int) {
	k.reset()
	if len(vectors) == 0 {
		k.ends, k.hashes = append(k.ends, make([]int, rows)...), column.Resize(k.hashes, rows)
		for row, hash := 0, state.KeyOf(nil).Hash; row < rows; row++ {
			k.hashes[row] = hash
		}
		return
	}
	for row := range rows {
		start := len(k.data)
		if row > 0 && column.Repeats(vectors, row) {
			k.data = append(k.data, k.at(row-1).Bytes...)
			k.end(k.hashes[row-1])
			continue
		}
		k.data = column.AppendRow(k.data, vectors, row)
		k.end(state.KeyOf(k.data[start:]).Hash)
	}
}

// keySet numbers the distinct keys that a worker meets in one step.
type keySet struct {
	keys
	slots []uint64 // half of a hash, and a key's number plus one
}

func (s *keySet) bytes() int64 { return int64(len(s.data) + 16*len(s.ends) + 8*len(s.slots)) }

func (s *keySet) reset() {
	if 16*s.len() < len(s.slots) { // Clearing must not cost a small step what a large one needed.
		s.slots = make([]uint64, len(s.slots)/4)
	}
	s.keys.reset()
	clear(s.slots)
}

// add returns the number of a key, which is the count before if it is new.
func (s *keySet) add(key state.Key) uint32 {
	if 2*s.len() >= len(s.slots) {
		s.slots = make([]uint64, max(16, 2*len(s.slots)))
		for i, hash := range s.hashes {
			at := int(uint32(hash)) & (len(s.slots) - 1)
			for s.slots[at] != 0 {
				at = (at + 1) & (len(s.slots) - 1)
			}
			s.slots[at] = hash<<32 | uint64(i+1)
		}
	}
	mask := len(s.slots) - 1
	for at := int(uint32(key.Hash)) & mask; ; at = (at + 1) & mask {
		slot := s.slots[at]
		if slot == 0 {
			s.data = append(s.data, key.Bytes...)
			s.end(key.Hash)
			s.slots[at] = key.Hash<<32 | uint64(s.len())
			return uint32(s.len() - 1)
		}
		if uint32(slot>>32) == uint32(key.Hash) && bytes.Equal(s.at(int(uint32(slot))-1).Bytes, key.Bytes) {
			return uint32(slot) - 1
		}
	}
}

// router shares the rows of a batch among workers, by the key group of each row's key.
type router struct {
	node   *node
	exprs  *computed
	values []*column.Vector
	keys   keys
	shares [MaxWorkers][]uint16
}

func (n *node) newRouter(exprs []*expr.Expr) *router {
	return &router{node: n, exprs: n.compute(exprs...)}
}

// route calls work for each worker that has rows, which are nil if it has all.
func (r *router) route(ctx context.Context, b *batch, work func(worker int, picked []uint16) error) (err error) {
	if r.values, err = r.exprs.eval(ctx, b, nil); err != nil {
		return err
	}
	r.keys.encode(r.values, b.Rows)
	workers := int(r.node.workers.Load())
	if workers == 1 {
		r.node.meters[0].in.Add(int64(b.Rows))
		return work(0, nil)
	}
	for worker := range workers {
		r.shares[worker] = r.shares[worker][:0]
	}
	for row, hash := range r.keys.hashes {
		share := &r.shares[state.Key{Hash: hash}.Group()%workers]
		*share = append(*share, uint16(row))
	}
	return r.node.parallel(workers, func(worker int) bool { return len(r.shares[worker]) == 0 }, func(worker int) error {
		r.node.meters[worker].in.Add(int64(len(r.shares[worker])))
		return work(worker, r.shares[worker])
	})
}

// prefetch readies a table for the keys of some rows.
func prefetch(table *state.Table, hashes []uint64, rows []uint16) {
	var picked [state.PrefetchKeys]uint64
	for i, row := range rows {
		picked[i] = hashes[row]
	}
	table.Prefetch(picked[:len(rows)])
}

// prefetchFrom readies a table for the next keys, when a loop over them all has come to the first of a run.
func (k *keys) prefetchFrom(i int, table *state.Table) {
	if i%state.PrefetchKeys == 0 && table != nil {
		table.Prefetch(k.hashes[i:min(i+state.PrefetchKeys, k.len())])
	}
}

// crew is the workers of an operator, made as they are needed.
type crew[Worker any] struct {
	workers [MaxWorkers]*Worker
	hire    func(worker int) *Worker
}

func (c *crew[Worker]) get(worker int) *Worker {
	if c.workers[worker] == nil {
		c.workers[worker] = c.hire(worker)
	}
	return c.workers[worker]
}

// flush runs work for each worker that holds something back.
func (c *crew[Worker]) flush(n *node, work func(*Worker) error) error {
	idle := func(worker int) bool { return n.meters[worker].pending.Load() == 0 }
	return n.parallel(int(n.workers.Load()), idle, func(worker int) error {
		if idle(worker) {
			return nil
		}
		return work(c.workers[worker])
	})
}

func (*crew[Worker]) sharesRows() bool { return true }

// An ordered entry is a sort key, a payload, and the length of the sort key, which is read from the end.
const longSortKey = 0xff

func appendSortKeys(dst []byte, order []plan.SortKey, values []*column.Vector, row int) []byte {
	for k, key := range order {
		dst = column.AppendSortKey(dst, values[k].At(row), key.Desc, key.NullsFirst)
	}
	return dst
}

// appendOrdered appends an ordered entry for row i of the keys and a row of the payload.
func appendOrdered(dst []byte, order []plan.SortKey, keys []*column.Vector, i int, payload []*column.Vector, row int) []byte {
	start := len(dst)
	dst = appendSortKeys(dst, order, keys, i)
	size := len(dst) - start
	return endOrdered(column.AppendRow(dst, payload, row), size)
}

func endOrdered(dst []byte, sortKeyBytes int) []byte {
	if sortKeyBytes < longSortKey {
		return append(dst, byte(sortKeyBytes))
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(sortKeyBytes)), longSortKey)
}

func splitOrdered(entry []byte) (sortKey, payload []byte) {
	end := len(entry) - 1
	size := int(entry[end])
	if size == longSortKey {
		end -= 4
		size = int(binary.BigEndian.Uint32(entry[end:]))
	}
	return entry[:size], entry[size:end]
}

func sortKeyOf(entry []byte) []byte {
	sortKey, _ := splitOrdered(entry)
	return sortKey
}

func orderExprs(order []plan.SortKey) []*expr.Expr {
	exprs := make([]*expr.Expr, len(order))
	for i, key := range order {
		exprs[i] = key.Expr
	}
	return exprs
}

// partitions holds the entries that a worker has been given in one step, by partition.
type partitions struct {
	keySet
	newest  []int // for each partition, its last change plus one
	changes []heldChange
	data    []byte
}

type heldChange struct {
	start, end, before int
	weight             int64
}

func (p *partitions) bytes() int64 {
	return p.keySet.bytes() + int64(len(p.data)+32*len(p.changes)+8*len(p.newest))
}

func (p *partitions) reset() {
	p.keySet.reset()
	p.newest, p.changes, p.data = p.newest[:0], p.changes[:0], p.data[:0]
}

func (p *partitions) open(key state.Key) int {
	partition := int(p.add(key))
	if partition == len(p.newest) {
		p.newest = append(p.newest, 0)
	}
	return partition
}

// keep makes an entry of the data from start on.
func (p *partitions) keep(partition, start int, weight int64) {
	p.changes = append(p.changes, heldChange{start, len(p.data), p.newest[partition], weight})
	p.newest[partition] = len(p.changes)
}

// entries appends the consolidated changes of a partition.
func (p *partitions) entries(dst []state.Entry, partition int) []state.Entry {
	for next := p.newest[partition]; next != 0; {
		c := &p.changes[next-1]
		dst, next = append(dst, state.Entry{Bytes: p.data[c.start:c.end], Weight: c.weight}), c.before
	}
	return state.Consolidate(dst)
}
