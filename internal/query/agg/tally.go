package agg

import "github.com/weirdb/weir/internal/query/column"

// A Tally holds, for some rows, their count in its low bits and the sum of their integers in the rest. One addition then does for both.
type Tally int64

const (
	tallyCountBits = 18
	// MaxTallyRows is the most rows that a Tally can hold.
	MaxTallyRows = 1<<tallyCountBits - 1
	// maxTallied keeps the sum of so many integers within it.
	maxTallied = 1 << (63 - 2*tallyCountBits)
)

func (t Tally) count() int64 { return int64(t) & (1<<tallyCountBits - 1) }
func (t Tally) sum() int64   { return int64(t) >> tallyCountBits }

// Tallied is a state that can take many rows at once, by their Tally.
type Tallied interface {
	AddTallies(slots []uint32, tallies []Tally)
}

// CanTally reports whether a flat vector has only integers that a Tally can add up.
func CanTally(v *column.Vector) bool {
	if !v.All(column.Int) {
		return false
	}
	var beyond uint64
	for _, word := range v.Words {
		beyond |= word + maxTallied
	}
	return beyond < 2*maxTallied
}

// TallyByCode adds each row to the tally of its key's code.
// Its integers are values[codes[i]], or if codes is nil, values[i].
func TallyByCode(tallies *[column.MaxRows]Tally, keys, codes []uint16, values []int64) {
	if codes == nil {
		for i, n := range values[:len(keys)] {
			tallies[keys[i]%column.MaxRows] += Tally(n<<tallyCountBits + 1)
		}
		return
	}
	for i, code := range codes[:len(keys)] {
		tallies[keys[i]%column.MaxRows] += Tally(values[code]<<tallyCountBits + 1)
	}
}

func (s *totals) AddTallies(slots []uint32, tallies []Tally) {
	for i, slot := range slots {
		s.addInts(slot, tallies[i].count(), tallies[i].sum())
	}
}

func (c *rowCounts) AddTallies(slots []uint32, tallies []Tally) {
	for i, slot := range slots {
		c.states[slot] += tallies[i].count()
	}
}
