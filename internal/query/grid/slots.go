package grid

import (
	"github.com/weirdb/weir/internal/query/column"
)

// Slot returns a group's slot in a cell, adding it if it is new. Coming says how
// many more lookups in this cell are at hand. Call Grow before using new slots.
func (g *Grid) Slot(c *Cell, group uint32, coming int) uint32 {
	if int(group) < len(c.direct) && c.direct[group] != 0 {
		return c.direct[group] - 1
	}
	return g.slowSlot(c, group, coming)
}

// Find returns a group's slot in the cell, if it has one.
func (c *Cell) Find(group uint32) (slot uint32, found bool) {
	if int(group) < len(c.direct) && c.direct[group] != 0 {
		return c.direct[group] - 1, true
	}
	slot, found = c.sparse[group]
	return slot, found
}

// directReach is the longest array of groups worth keeping for a cell with this many members.
func directReach(members int) int { return 32 + 4*members }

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
	switch reach := directReach(len(c.Members) + coming); {
	case int(group) < len(c.direct):
		c.direct[group] = slot + 1
	case int(group) < reach:
		before := cap(c.direct)
		if size := min(reach, g.Groups.Len()); c.direct == nil {
			c.direct = take(&g.spareIndex, size, g.slots)
		} else {
			c.direct = append(c.direct, make([]uint32, size-len(c.direct))...)
		}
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

// take cuts n zero items from a chunk. A new chunk is about as large as what is in use, within limits.
func take[T any](chunk *[]T, n, used int) []T {
	const maxChunk = 512
	if n > len(*chunk) {
		if n > maxChunk/4 {
			return make([]T, n)
		}
		*chunk = make([]T, max(n, min(used, maxChunk)))
	}
	items := (*chunk)[:n:n]
	*chunk = (*chunk)[n:]
	return items
}

func (g *Grid) reserveMembers(c *Cell, n int) {
	before := cap(c.Members)
	if c.Members == nil {
		c.Members = take(&g.spareMembers, n, g.slots)[:0]
	}
	if len(c.Members)+n > cap(c.Members) {
		// Late rows add a few members to many old cells, where doubling would waste half the memory.
		c.Members = append(make([]Member, 0, len(c.Members)+max(n, 4, len(c.Members)/8)), c.Members...)
	}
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
