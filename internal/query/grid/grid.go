package grid

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
)

// Grid holds a slot of each column of states for each occupied (cell, group).
type Grid struct {
	Groups *Groups
	States []agg.States

	cells    []*Cell // as many as there are starts are sorted by time
	starts   []int64 // of the sorted cells, so that a search stays within one array
	unsorted map[int64]*Cell
	slots    int
	bytes    int64 // of the cells

	// Most cells are small, so they and their first arrays are cut from shared chunks.
	spareCells   []Cell
	spareMembers []Member
	spareIndex   []uint32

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
	cellBytes   = 96
	memberBytes = 8
	sparseBytes = 24
)

// New returns an empty grid.
func New(groups *Groups, types []*agg.Type) *Grid {
	g := &Grid{Groups: groups}
	for _, t := range types {
		g.States = append(g.States, t.New())
	}
	return g
}

// KeepSmall has the states favour size over speed, since they will be kept for long.
func (g *Grid) KeepSmall() {
	for _, states := range g.States {
		if packer, ok := states.(agg.Packer); ok {
			packer.Pack()
		}
	}
}

// IsOrdered reports whether some of its states merge only in order of time.
func (g *Grid) IsOrdered() bool {
	return slices.ContainsFunc(g.States, func(s agg.States) bool {
		_, ordered := s.(agg.Ordered)
		return ordered
	})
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

// BytesWithGroups is Bytes for the grid that accounts for its groups too.
func (g *Grid) BytesWithGroups() int64 { return g.Bytes() + g.Groups.Bytes() }

// Cell returns the cell that starts at this time, adding it if it is new.
func (g *Grid) Cell(start int64) *Cell {
	sorted := len(g.starts)
	latest := sorted == 0 || start > g.starts[sorted-1]
	if !latest {
		if at, found := slices.BinarySearch(g.starts, start); found {
			return g.cells[at]
		}
	}
	if c := g.unsorted[start]; c != nil {
		return c
	}
	c := &take(&g.spareCells, 1, len(g.cells))[0]
	c.Start, g.cells, g.bytes = start, append(g.cells, c), g.bytes+cellBytes
	switch {
	case latest && g.unsorted == nil:
		g.starts = append(g.starts, start)
	case g.unsorted == nil:
		g.unsorted = map[int64]*Cell{start: c}
	default:
		g.unsorted[start] = c
	}
	return c
}

// Grow makes the states for every slot added so far.
func (g *Grid) Grow() { g.Reserve(g.slots) }

// Reserve makes the states for this many slots at once, which spares copying them as they grow.
func (g *Grid) Reserve(slots int) {
	for _, states := range g.States {
		states.Grow(slots)
	}
}

// Sort puts newly added cells in order. It costs little when they are the latest.
func (g *Grid) Sort() {
	old := len(g.starts)
	g.unsorted = nil
	added := slices.Clone(g.cells[old:])
	slices.SortFunc(added, func(a, b *Cell) int { return cmp.Compare(a.Start, b.Start) })
	g.starts = append(g.starts, make([]int64, len(added))...)
	for n := len(added); n > 0; {
		if old > 0 && g.starts[old-1] > added[n-1].Start {
			old--
			g.cells[old+n], g.starts[old+n] = g.cells[old], g.starts[old]
		} else {
			n--
			g.cells[old+n], g.starts[old+n] = added[n], added[n].Start
		}
	}
}

// Cells returns every cell, in order of time if Sort has followed the last write.
func (g *Grid) Cells() []*Cell { return g.cells }

// Within returns the cells of a sorted grid that start in r.
func (g *Grid) Within(r column.Range) []*Cell {
	first, _ := slices.BinarySearch(g.starts, r.Start)
	count, _ := slices.BinarySearch(g.starts[first:], r.End)
	return g.cells[first : first+count]
}

// Append appends the encoding of the cells and their states, without the groups.
func (g *Grid) Append(dst []byte) []byte { return g.AppendCells(dst, g.cells) }

// AppendCells is Append for some of its cells.
func (g *Grid) AppendCells(dst []byte, cells []*Cell) []byte {
	dst = codec.AppendCount(dst, len(cells))
	var previous int64
	for _, c := range cells {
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
