package agg

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Bits. They combine Ints or Bools, bit by bit.
var (
	BitAnd  = bitwise("bit_and", column.Int, inAll)
	BitOr   = bitwise("bit_or", column.Int, inSome)
	BitXor  = bitwise("bit_xor", column.Int, func(set, _ int64) bool { return set&1 != 0 })
	BoolAnd = bitwise("bool_and", column.Bool, inAll)
	BoolOr  = bitwise("bool_or", column.Bool, inSome)
)

func inAll(set, values int64) bool { return set == values }
func inSome(set, _ int64) bool     { return set > 0 }

func bitwise(name string, kind column.Kind, isSet func(set, values int64) bool) *Function {
	return &Function{Name: name, State: Bits, Finish: func(s States, slot uint32) column.Value {
		c := CellAt[bitCounts](s, slot)
		if c.values == 0 {
			return column.Value{}
		}
		var word uint64
		for bit, set := range c.set {
			if isSet(set, c.values) {
				word |= 1 << bit
			}
		}
		return column.WordValue(kind, word)
	}}
}

// bitCounts counts the values that have each bit, up to the highest seen.
type bitCounts struct {
	values int64
	set    []int64
}

func (c *bitCounts) widen(n int) {
	if n > len(c.set) {
		c.set = append(c.set, make([]int64, n-len(c.set))...)
	}
}

func (c *bitCounts) Add(in *Input, row int, weight int64) {
	if kind := in.Values.KindAt(row); kind != column.Int && kind != column.Bool {
		return
	}
	word := in.Values.Words[row]
	c.values += weight
	for c.widen(bits.Len64(word)); word != 0; word &= word - 1 {
		c.set[bits.TrailingZeros64(word)] += weight
	}
}

func (c *bitCounts) Merge(o *bitCounts) {
	c.values += o.values
	c.widen(len(o.set))
	for bit, set := range o.set {
		c.set[bit] += set
	}
}

func (c *bitCounts) Append(dst []byte) []byte {
	used := c.set
	for len(used) > 0 && used[len(used)-1] == 0 {
		used = used[:len(used)-1]
	}
	dst = codec.AppendCount(binary.AppendVarint(dst, c.values), len(used))
	for _, set := range used {
		dst = binary.AppendVarint(dst, set)
	}
	return dst
}

func (c *bitCounts) Read(r *codec.Reader) {
	c.values = r.Varint()
	c.widen(r.Index(64 + 1))
	for bit := range c.set {
		c.set[bit] = r.Varint()
	}
}

func (c *bitCounts) Bytes() int64 { return 8 * int64(cap(c.set)) }
