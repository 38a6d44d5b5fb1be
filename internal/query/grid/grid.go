package grid

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
)

// Grid holds a slot of each column of states for each occupied (cell, group).
type Grid struct {
	Groups *Groups
	States []agg.States

	cells   []*Cell // the first sorted of them by time
	sorted  int
	byStart map[int64]*Cell
	slots   int
	bytes   int64 // of the cells

	// placed holds slot+1 in one cell, by code of one dictionary.
	placed struct {
		cell  *Cell
		stamp uint64
		slots []uint32
	}
}

// Cell is the states for one interval of time.
type Cell struct {
	Start   int64
	Members []Member

	// Two indexes of Members: an array while group numbers are dense, a map for the rest.
	direct []uint32 // slot+1 by group
	sparse map[uint32]uint32
}

// Member is one group's place in the columns of states.
type Member struct{ Group, Slot uint32 }

// Estimates of memory, with slack for growth.
const (
	cellBytes   = 112
	memberBytes = 8
	sparseBytes = 24
)

// New returns an empty grid.
func New(groups *Groups, types []*agg.Type) *Grid {
	g := &Grid{Groups: groups, byStart: map[int64]*Cell{}}
	for _, t := range types {
		g.States = append(g.States, t.New())
	}
	return g
}

// Slots is the number of occupied (cell, group) pairs.
func (g *Grid) Slots() int { return g.slots }

// Bytes estimates the memory held, apart from the groups.
func (g *Grid) Bytes() int64 {
	size := g.bytes
	for _, states := range g.States {
		size += states.Bytes()
	}
	return size
}

// Cell returns the cell that starts at this time, adding it if it is new.
func (g *Grid) Cell(start int64) *Cell {
	c := g.byStart[start]
	if c == nil {
		c = &Cell{Start: start}
		g.byStart[start], g.cells = c, append(g.cells, c)
		g.bytes += cellBytes
	}
	return c
}

// Slot returns a group's slot in a cell, adding it if it is new. Coming says how
// many more lookups in this cell are at hand. Call Grow before using new slots.
func (g *Grid) Slot(c *Cell, group uint32, coming int) uint32 {
	if int(group) < len(c.direct) && c.direct[group] != 0 {
		return c.direct[group] - 1
	}
	return g.slowSlot(c, group, coming)
}

func (g *Grid) slowSlot(c *Cell, group uint32, coming int) uint32 {
	slot, found := c.sparse[group]
	if !found {
		slot = uint32(g.slots)
		g.slots++
		if len(c.Members) == cap(c.Members) {
			g.reserveMembers(c, 1)
		}
		c.Members = append(c.Members, Member{group, slot})
	}
	switch reach := 32 + 4*(len(c.Members)+coming); {
	case int(group) < len(c.direct):
		c.direct[group] = slot + 1
	case int(group) < reach:
		before := cap(c.direct)
		c.direct = append(c.direct, make([]uint32, min(reach, g.Groups.Len())-len(c.direct))...)
		c.direct[group] = slot + 1
		g.bytes += 4 * int64(cap(c.direct)-before)
	case !found:
		if c.sparse == nil {
			c.sparse = map[uint32]uint32{}
			g.bytes += cellBytes
		}
		c.sparse[group] = slot
		g.bytes += sparseBytes
	}
	return slot
}

func (g *Grid) reserveMembers(c *Cell, n int) {
	before := cap(c.Members)
	c.Members = slices.Grow(c.Members, n)
	g.bytes += memberBytes * int64(cap(c.Members)-before)
}

// Place replaces each group number in rows by its slot in the cell.
func (g *Grid) Place(c *Cell, rows []uint32) {
	direct := c.direct
	for i, group := range rows {
		if int(group) < len(direct) && direct[group] != 0 {
			rows[i] = direct[group] - 1
		} else {
			rows[i] = g.slowSlot(c, group, len(rows)-i)
			direct = c.direct
		}
	}
}

// PlaceKeys sets dst[i] to the slot in the cell of the group of row i. For the
// common case of one coded key it remembers each code's slot, which saves a pass.
func (g *Grid) PlaceKeys(c *Cell, dst []uint32, keys []*column.Vector) {
	key := keys[0]
	if len(keys) > 1 || key.Dict == nil || key.Dict.Stamp == 0 || key.Dict.Len() > len(dst) || !g.Groups.prepareCodes(keys, len(dst)) {
		g.Groups.Assign(dst, keys)
		g.Place(c, dst)
		return
	}
	if known := &g.placed; known.cell != c || known.stamp != key.Dict.Stamp {
		known.cell, known.stamp, known.slots = c, key.Dict.Stamp, column.Resize(known.slots, key.Dict.Len())
		clear(known.slots)
	}
	for row := 0; ; {
		if row += lookUp(dst[row:], key.Codes[row:], g.placed.slots); row == len(dst) {
			return
		}
		g.placed.slots[key.Codes[row]] = g.Slot(c, g.Groups.ofCode(keys, row, uint32(key.Codes[row])), len(dst)-row) + 1
	}
}

// lookUp sets dst[i] to table[codes[i]]-1 until that entry is zero, and returns how far it got.
// Having no calls in it lets the loop keep everything in registers.
//
//go:noinline
func lookUp[Code uint16 | uint32](dst []uint32, codes []Code, table []uint32) int {
	dst = dst[:len(codes)]
	for i, code := range codes {
		entry := table[code]
		if entry == 0 {
			return i
		}
		dst[i] = entry - 1
	}
	return len(codes)
}

// Grow makes the states for every slot added so far.
func (g *Grid) Grow() {
	for _, states := range g.States {
		states.Grow(g.slots)
	}
}

// Sort puts newly added cells in order. It costs little when they are the latest.
func (g *Grid) Sort() {
	added := slices.Clone(g.cells[g.sorted:])
	slices.SortFunc(added, func(a, b *Cell) int { return cmp.Compare(a.Start, b.Start) })
	for old, n := g.sorted, len(added); n > 0; {
		if old > 0 && g.cells[old-1].Start > added[n-1].Start {
			old--
			g.cells[old+n] = g.cells[old]
		} else {
			n--
			g.cells[old+n] = added[n]
		}
	}
	g.sorted = len(g.cells)
}

// Cells returns every cell, in order of time if Sort has followed the last write.
func (g *Grid) Cells() []*Cell { return g.cells }

// Within returns the cells of a sorted grid that start in r.
func (g *Grid) Within(r column.Range) []*Cell {
	cells := g.cells[sort.Search(len(g.cells), func(i int) bool { return g.cells[i].Start >= r.Start }):]
	return cells[:sort.Search(len(cells), func(i int) bool { return cells[i].Start >= r.End })]
}

// Append appends the encoding of the cells and their states, without the groups.
func (g *Grid) Append(dst []byte) []byte {
	dst = codec.AppendCount(dst, len(g.cells))
	var previous int64
	for _, c := range g.cells {
		dst, previous = codec.AppendCount(binary.AppendVarint(dst, c.Start-previous), len(c.Members)), c.Start
		for _, m := range c.Members {
			dst = binary.AppendUvarint(dst, uint64(m.Group))
			for _, states := range g.States {
				dst = states.Append(dst, int(m.Slot))
			}
		}
	}
	return dst
}

// Read decodes what Append wrote into an empty grid whose groups are already read.
func (g *Grid) Read(r *codec.Reader) {
	var start int64
	for cells := r.Count(); cells > 0 && r.Err() == nil; cells-- {
		start += r.Varint()
		c := g.Cell(start)
		for members := r.Count(); members > 0 && r.Err() == nil; members-- {
			next := g.slots
			if int(g.Slot(c, uint32(r.Index(g.Groups.Len())), members)) != next {
				r.Fail("a group is in a cell twice")
				return
			}
			g.Grow()
			for _, states := range g.States {
				states.Read(r, next)
			}
		}
	}
	g.Sort()
}
