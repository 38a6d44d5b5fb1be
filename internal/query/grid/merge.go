package grid

import (
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
)

// movesPerFlush spreads the cost of a call to each column of states.
const movesPerFlush = 512

// Merger folds cells of grids that share one Groups into grids that share another.
type Merger struct {
	from, to   *Groups
	columns    []int
	adopted    []uint32 // group+1 in to, by group in from
	allAdopted bool
	// chosen, unless nil, lists the only groups to merge, and picked holds a cell's members that are among them.
	chosen []uint32
	picked []Member

	source, target *Grid
	cell           *Cell
	moves          []agg.Move
}

// NewMerger prepares to merge. Column i of a target takes column columns[i] of a
// source; nil means the same columns.
func NewMerger(from, to *Groups, columns []int) *Merger {
	return &Merger{from: from, to: to, columns: columns, adopted: make([]uint32, from.Len())}
}

// CopyGroups gives an empty target all of the source's groups, if they are few.
// That costs much less than adopting most of them one by one, but may leave some without states.
func (m *Merger) CopyGroups() {
	const fewBytes = 128 << 10
	if m.from.Bytes() > fewBytes {
		return
	}
	m.to.copyOf(m.from)
	for group := range m.adopted {
		m.adopted[group] = uint32(group) + 1
	}
	m.allAdopted = true
}

// Choose limits the merge to some groups of the source, and says which group of the target each goes to. Several may go to one.
func (m *Merger) Choose(groups, into []uint32) {
	m.chosen, m.allAdopted = slices.Grow(groups, 1), true
	for i, group := range groups {
		m.adopted[group] = into[i] + 1
	}
}

func (m *Merger) membersOf(c *Cell) []Member {
	if m.chosen == nil {
		return c.Members
	}
	m.picked = m.picked[:0]
	if 4*len(m.chosen) < len(c.Members) {
		for _, group := range m.chosen {
			if slot, ok := c.Find(group); ok {
				m.picked = append(m.picked, Member{group, slot})
			}
		}
		return m.picked
	}
	for _, member := range c.Members {
		if m.adopted[member.Group] != 0 {
			m.picked = append(m.picked, member)
		}
	}
	return m.picked
}

// Add folds a cell of source into the cell of target at start, and returns how many states that is. They move by the next Flush.
func (m *Merger) Add(source *Grid, c *Cell, target *Grid, start int64) int {
	members := m.membersOf(c)
	if len(members) == 0 {
		return 0
	}
	if source != m.source || target != m.target || len(m.moves) >= movesPerFlush {
		m.Flush()
	}
	if target != m.target || m.cell.Start != start {
		m.cell = target.Cell(start)
	}
	m.source, m.target = source, target
	for i := 0; i < len(members) && !m.allAdopted; i++ {
		if group := members[i].Group; m.adopted[group] == 0 {
			m.adopted[group] = m.to.Adopt(m.from, group) + 1
		}
	}
	pending := len(m.moves)
	m.moves = slices.Grow(m.moves, len(members))[:pending+len(members)]
	if len(m.cell.Members) == 0 && m.chosen == nil && m.fillEmptyCell(members, m.moves[pending:]) {
		return len(members)
	}
	moves, adopted, direct := m.moves[pending:], m.adopted, m.cell.direct
	for i, member := range members {
		group := adopted[member.Group] - 1
		if int(group) < len(direct) && direct[group] != 0 {
			moves[i] = agg.Move{From: member.Slot, To: direct[group] - 1}
		} else {
			moves[i] = agg.Move{From: member.Slot, To: target.slowSlot(m.cell, group, len(members)-i)}
			direct = m.cell.direct
		}
	}
	return len(members)
}

// fillEmptyCell gives the target cell all these members at once, if their groups are dense.
func (m *Merger) fillEmptyCell(from []Member, moves []agg.Move) bool {
	g, into := m.target, m.cell
	g.reserveMembers(into, len(from))
	if g.Groups.Len() > directReach(len(from)) {
		return false
	}
	members, direct := into.Members[:len(from)], take(&g.spareIndex, g.Groups.Len(), g.slots)
	for i, member := range from {
		group, slot := m.adopted[member.Group]-1, uint32(g.slots+i)
		members[i], direct[group], moves[i] = Member{group, slot}, slot+1, agg.Move{From: member.Slot, To: slot}
	}
	into.Members, into.direct = members, direct
	g.slots, g.bytes = g.slots+len(members), g.bytes+4*int64(len(direct))
	return true
}

// Flush moves the states of the cells added so far, a column at a time.
func (m *Merger) Flush() {
	if len(m.moves) == 0 {
		return
	}
	m.target.Grow()
	for i, states := range m.target.States {
		from := i
		if m.columns != nil {
			from = m.columns[i]
		}
		states.Merge(m.source.States[from], m.moves)
	}
	m.moves = m.moves[:0]
}

// Absorb folds every cell of from into the cell of g with the same start.
func (g *Grid) Absorb(from *Grid) {
	m := NewMerger(from.Groups, g.Groups, nil)
	for _, c := range from.cells {
		m.Add(from, c, g, c.Start)
	}
	m.Flush()
}
