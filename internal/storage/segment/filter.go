package segment

import (
	"iter"

	"github.com/parquet-go/parquet-go/bloom"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// valueFilterBits for each key passes about one absent value in 200.
	valueFilterBits = 12
	// integerFilterBits passes one in 30. A page of integers is little larger than its filter, and quick to decode.
	integerFilterBits = 8
	// nameFilterBits is higher because names are few and overflow pages are slow to search.
	nameFilterBits = 32
	// filterRunBytes is how much of a column's filters is read at once.
	filterRunBytes = 1 << 20
	// pendingLimit is how many hashes are deduplicated at once.
	pendingLimit = 1024
)

func hashName(name string) uint64 { return column.Hash(column.StringValue(name)) }

// FilterBuilder makes Bloom filters that are sized for their distinct keys.
type FilterBuilder struct {
	pending  []uint64
	distinct []uint64
	slots    []uint64 // open-addressed; zero is free
	hasZero  bool
	words    column.RecentWords
	filter   bloom.SplitBlockFilter
}

// of returns the filter for a page or dictionary of a column, or nil if it gets
// none. The result is valid until the next call.
func (b *FilterBuilder) of(field int, t leafType, v *column.Vector) ([]byte, error) {
	switch {
	case field == rareField:
		return b.ofNames(v)
	case field >= firstNamedField && t.isIndexed():
		return b.ofValues(v), nil
	}
	return nil, nil
}

func (b *FilterBuilder) ofValues(v *column.Vector) []byte {
	b.reset()
	b.words.Reset()
	for i := range v.Len() {
		if v.All(column.Int) {
			b.pending = append(b.pending, column.HashWord(column.Int, v.Words[i]))
		} else if v.Dict == nil {
			b.pending = b.words.Append(b.pending, v, i)
		} else {
			b.pending = column.AppendIndexHashes(b.pending, v.At(i))
		}
		if len(b.pending) >= pendingLimit {
			b.deduplicate()
		}
	}
	if v.Kind == column.Int {
		return b.finish(integerFilterBits)
	}
	return b.finish(valueFilterBits)
}

// OfHashes returns a split-block filter, which is valid until the next call.
func (b *FilterBuilder) OfHashes(hashes iter.Seq[uint64]) []byte {
	b.reset()
	for hash := range hashes {
		if b.pending = append(b.pending, hash); len(b.pending) >= pendingLimit {
			b.deduplicate()
		}
	}
	return b.finish(valueFilterBits)
}

func (b *FilterBuilder) ofNames(rare *column.Vector) ([]byte, error) {
	b.reset()
	err := eachRare(rare, func(_ int, name string, _ bool, _ column.Value) { b.pending = append(b.pending, hashName(name)) })
	return b.finish(nameFilterBits), err
}

func (b *FilterBuilder) reset() {
	b.pending, b.distinct, b.hasZero = b.pending[:0], b.distinct[:0], false
	b.resize(4 * column.MaxRows)
}

func (b *FilterBuilder) resize(slots int) {
	b.slots = column.Resize(b.slots, slots)
	clear(b.slots)
}

// deduplicate moves the pending hashes that are new to distinct.
func (b *FilterBuilder) deduplicate() {
	size := len(b.slots)
	for size < 2*(len(b.distinct)+len(b.pending)) {
		size *= 2
	}
	if size > len(b.slots) {
		b.resize(size)
		b.insert(b.distinct[:0], b.distinct)
	}
	b.distinct, b.pending = b.insert(b.distinct, b.pending), b.pending[:0]
}

// insert adds hashes to the table and appends the new ones to added.
func (b *FilterBuilder) insert(added, hashes []uint64) []uint64 {
	slots, mask := b.slots, uint64(len(b.slots)-1)
	for _, hash := range hashes {
		if hash == 0 {
			b.hasZero = true
			continue
		}
		for at := hash & mask; slots[at] != hash; at = (at + 1) & mask {
			if slots[at] == 0 {
				slots[at], added = hash, append(added, hash)
				break
			}
		}
	}
	return added
}

func (b *FilterBuilder) finish(bitsPerKey uint) []byte {
	if b.deduplicate(); b.hasZero {
		b.distinct = append(b.distinct, 0)
	}
	return b.inBlocks(max(1, bloom.NumSplitBlocksOf(int64(len(b.distinct)), bitsPerKey)))
}

// inBlocks returns the last filter in another size.
func (b *FilterBuilder) inBlocks(blocks int) []byte {
	b.filter = column.Resize(b.filter, blocks)
	clear(b.filter)
	b.filter.InsertBulk(b.distinct)
	return b.filter.Bytes()
}
