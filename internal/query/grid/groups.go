// Package grid arranges aggregate states by time and group. A query's workers,
// its result and each tier of a summary are all grids, and Merge moves states
// between any two.
//
// Invariants:
//   - A grid has a state for a (cell, group) only if some row fell there.
//   - Group numbers belong to a Groups, which several grids may share.
//   - Nothing here locks. Reading is safe alongside other readers once Sort has
//     followed the last write.
package grid

import (
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Groups numbers the distinct tuples of key values, from zero. With no keys, every row is in group 0.
type Groups struct {
	keys []column.Interner
	// pairs[k] numbers the pairs of a prefix's number and the number of key k+1.
	pairs []column.Interner

	// What Assign learnt about the codes of the dictionaries with these stamps.
	stamps []uint64
	known  []uint32 // group+1 by combined code
	tuple  []column.Value
}

// NewGroups returns an empty set of groups with this many keys.
func NewGroups(keys int) *Groups {
	return &Groups{
		keys: make([]column.Interner, keys), pairs: make([]column.Interner, max(0, keys-1)),
		stamps: make([]uint64, keys), tuple: make([]column.Value, keys),
	}
}

// Len is the number of groups.
func (g *Groups) Len() int {
	switch len(g.keys) {
	case 0:
		return 1
	case 1:
		return g.keys[0].Len()
	}
	return g.pairs[len(g.pairs)-1].Len()
}

// Values is the number of different values that a key has.
func (g *Groups) Values(key int) int { return g.keys[key].Len() }

// Bytes estimates the memory held.
func (g *Groups) Bytes() int64 {
	size := 4 * int64(cap(g.known))
	for k := range g.keys {
		size += g.keys[k].Bytes()
	}
	for k := range g.pairs {
		size += g.pairs[k].Bytes()
	}
	return size
}

// tupleOf fills dst, which has a place for each key, with a group's values.
func (g *Groups) tupleOf(dst []column.Value, group uint32) {
	for k := len(g.keys) - 1; k > 0; k-- {
		pair := g.pairs[k-1].Values.Words[group]
		dst[k], group = g.keys[k].Values.At(int(uint32(pair))), uint32(pair>>32)
	}
	if len(g.keys) > 0 {
		dst[0] = g.keys[0].Values.At(int(group))
	}
}

// eachKey visits each key, with the number of its value for each of these groups.
func (g *Groups) eachKey(groups []uint32, visit func(k int, ids []uint32)) {
	prefixes, ids := slices.Clone(groups), make([]uint32, len(groups))
	for k := len(g.keys) - 1; k > 0; k-- {
		for i, prefix := range prefixes {
			pair := g.pairs[k-1].Values.Words[prefix]
			prefixes[i], ids[i] = uint32(pair>>32), uint32(pair)
		}
		visit(k, ids)
	}
	if len(g.keys) > 0 {
		visit(0, prefixes)
	}
}

// Keys returns a flat vector for each key, with a row for each of these groups.
// They share text with g, which must gain no more groups.
func (g *Groups) Keys(groups []uint32) []*column.Vector {
	vectors := make([]*column.Vector, len(g.keys))
	g.eachKey(groups, func(k int, ids []uint32) { vectors[k] = column.Gather(new(column.Scratch), &g.keys[k].Values, ids) })
	return vectors
}

// CodedKeys is Keys for every group, except that a key with few enough values is coded.
func (g *Groups) CodedKeys() []*column.Vector {
	vectors, all := make([]*column.Vector, len(g.keys)), make([]uint32, g.Len())
	for group := range all {
		all[group] = uint32(group)
	}
	g.eachKey(all, func(k int, ids []uint32) {
		dict := g.keys[k].Values
		if dict.Len() > column.MaxDictionary {
			vectors[k] = column.Gather(new(column.Scratch), &dict, ids)
			return
		}
		dict.Stamp = column.NewStamp()
		vectors[k] = &column.Vector{Dict: &dict, Codes: make([]uint16, len(ids))}
		for group, id := range ids {
			vectors[k].Codes[group] = uint16(id)
		}
	})
	return vectors
}

// copyOf makes empty groups the same as from, with the same numbers.
func (g *Groups) copyOf(from *Groups) {
	for k := range g.keys {
		g.keys[k] = from.keys[k].Clone()
	}
	for k := range g.pairs {
		g.pairs[k] = from.pairs[k].Clone()
	}
}

// intern returns the group of g.tuple.
func (g *Groups) intern() (group uint32) {
	for k, v := range g.tuple {
		id := g.keys[k].Intern(v)
		if k > 0 {
			id = g.pairs[k-1].Intern(column.IntValue(int64(group)<<32 | int64(id)))
		}
		group = id
	}
	return group
}

// Adopt returns the number here of a group of from, adding it if it is new.
func (g *Groups) Adopt(from *Groups, group uint32) uint32 {
	if from == g {
		return group
	}
	from.tupleOf(g.tuple, group)
	return g.intern()
}

func (g *Groups) internRow(keys []*column.Vector, row int) uint32 {
	for k, v := range keys {
		g.tuple[k] = v.At(row)
	}
	return g.intern()
}

// Assign sets dst[i] to the group of row i. There must be at least one key.
func (g *Groups) Assign(dst []uint32, keys []*column.Vector) {
	if !g.prepareCodes(keys, len(dst)) {
		for row := range dst {
			dst[row] = g.internRow(keys, row)
		}
		return
	}
	if len(keys) == 1 {
		assignCodes(g, dst, keys[0].Codes, keys)
		return
	}
	clear(dst)
	for _, v := range keys {
		size := uint32(v.Dict.Len())
		for row, code := range v.Codes {
			dst[row] = dst[row]*size + uint32(code)
		}
	}
	assignCodes(g, dst, dst, keys)
}

func assignCodes[Code uint16 | uint32](g *Groups, dst []uint32, codes []Code, keys []*column.Vector) {
	for row := 0; ; {
		if row += lookUp(dst[row:], codes[row:], g.known); row == len(dst) {
			return
		}
		g.ofCode(keys, row, uint32(codes[row]))
	}
}

// ofCode returns the group of a row whose keys have this combined code, after prepareCodes.
func (g *Groups) ofCode(keys []*column.Vector, row int, code uint32) uint32 {
	if g.known[code] == 0 {
		g.known[code] = g.internRow(keys, row) + 1
	}
	return g.known[code] - 1
}

// prepareCodes reports whether groups can be looked up by the keys' codes, which
// needs few enough combinations that clearing a table of them costs less than hashing the rows.
func (g *Groups) prepareCodes(keys []*column.Vector, rows int) bool {
	const combinationsPerRow = 64
	combinations, same := 1, true
	for k, v := range keys {
		if v.Dict == nil || combinations > combinationsPerRow*column.MaxRows {
			return false
		}
		combinations *= v.Dict.Len()
		same = same && v.Dict.Stamp != 0 && v.Dict.Stamp == g.stamps[k]
	}
	if same {
		return true
	}
	if combinations > combinationsPerRow*rows {
		return false
	}
	g.known = column.Resize(g.known, combinations)
	clear(g.known)
	for k, v := range keys {
		g.stamps[k] = v.Dict.Stamp
	}
	return true
}

// Append appends the encoding of every group, in order.
func (g *Groups) Append(dst []byte) []byte {
	if len(g.keys) == 0 {
		return dst
	}
	dst = codec.AppendCount(dst, g.Len())
	tuple := slices.Clone(g.tuple)
	for group := range g.Len() {
		g.tupleOf(tuple, uint32(group))
		for _, v := range tuple {
			dst = column.AppendValue(dst, v)
		}
	}
	return dst
}

// Read decodes what Append wrote into empty groups.
func (g *Groups) Read(r *codec.Reader) {
	if len(g.keys) == 0 {
		return
	}
	for group := range r.Count() {
		for k := range g.tuple {
			g.tuple[k] = column.ReadValue(r)
		}
		if g.intern() != uint32(group) {
			r.Fail("a group is listed twice")
			break
		}
	}
	clear(g.tuple)
}
