package flow

import (
	"github.com/weirdb/weir/internal/query/flow/state"
)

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
