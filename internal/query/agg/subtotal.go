package agg

import "github.com/weirdb/weir/internal/query/column"

// Subtotal holds, for some rows, their count in its low bits and the sum of their integers in the rest. One addition then does for both.
type Subtotal int64

const (
	subtotalCountBits = 18
	// MaxSubtotalRows is the most rows that a Subtotal can hold.
	MaxSubtotalRows = 1<<subtotalCountBits - 1
	// maxSubtotalled keeps the sum of so many integers within it.
	maxSubtotalled = 1 << (63 - 2*subtotalCountBits)
)

func (t Subtotal) count() int64 { return int64(t) & (1<<subtotalCountBits - 1) }
func (t Subtotal) sum() int64   { return int64(t) >> subtotalCountBits }

// Subtotalled is a state that can take many rows at once, by their Subtotal.
type Subtotalled interface {
	AddSubtotals(slots []uint32, subtotals []Subtotal)
}

// CanSubtotal reports whether a flat vector has only integers that a Subtotal can add up.
func CanSubtotal(v *column.Vector) bool {
	if !v.All(column.Int) {
		return false
	}
	var beyond uint64
	for _, word := range v.Words {
		beyond |= word + maxSubtotalled
	}
	return beyond < 2*maxSubtotalled
}

// SubtotalByCode adds each row to the subtotal of its key's code.
// Its integers are values[codes[i]], or if codes is nil, values[i].
func SubtotalByCode(subtotals *[column.MaxRows]Subtotal, keys, codes []uint16, values []int64) {
	if codes == nil {
		for i, n := range values[:len(keys)] {
			subtotals[keys[i]%column.MaxRows] += Subtotal(n<<subtotalCountBits + 1)
		}
		return
	}
	for i, code := range codes[:len(keys)] {
		subtotals[keys[i]%column.MaxRows] += Subtotal(values[code]<<subtotalCountBits + 1)
	}
}

// AddSubtotals implements Subtotalled.
func (s *totals) AddSubtotals(slots []uint32, subtotals []Subtotal) {
	for i, slot := range slots {
		s.addInts(slot, subtotals[i].count(), subtotals[i].sum())
	}
}

// AddSubtotals implements Subtotalled.
func (c *rowCounts) AddSubtotals(slots []uint32, subtotals []Subtotal) {
	for i, slot := range slots {
		c.states[slot] += subtotals[i].count()
	}
}
