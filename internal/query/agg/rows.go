package agg

import (
	"encoding/binary"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

// CountRows counts rows.
var CountRows = &Function{Name: "count_rows", State: Rows, Mass: rowMass, Finish: func(s States, slot uint32) column.Value {
	return column.IntValue(s.(*rowCounts).states[slot])
}}

type rowCounts struct{ slab[int64] }

func (c *rowCounts) Update(in *Input) {
	counts := c.states
	if in.Slots == nil {
		counts[in.Only] += int64(in.Rows)
	}
	for _, slot := range in.Slots {
		counts[slot]++
	}
}

func (c *rowCounts) Merge(from States, moves []Move) {
	other := from.(*rowCounts).states
	for _, m := range moves {
		c.states[m.To] += other[m.From]
	}
}

func (c *rowCounts) Append(dst []byte, slot int) []byte {
	return binary.AppendVarint(dst, c.states[slot])
}

func (c *rowCounts) Read(r *codec.Reader, slot int) { c.states[slot] = r.Varint() }

func (c *rowCounts) Apply(in *Input, weights []int64) {
	for i, weight := range weights {
		c.states[in.Slot(i)] += weight
	}
}
