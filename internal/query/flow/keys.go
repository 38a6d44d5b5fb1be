package flow

import (
	"bytes"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/flow/state"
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
