package summary

import (
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// sliceWidth is the finest tier's. No shorter step can be answered from states.
const sliceWidth = int64(10 * time.Second)

// tierWidths each divide the next, by little enough that an answer needs only a few cells of each.
var tierWidths = []int64{
	sliceWidth, int64(time.Minute), int64(5 * time.Minute), int64(15 * time.Minute), int64(time.Hour), int64(3 * time.Hour), plan.Day,
}

// A fine tier is dropped once it is both large and no smaller than the rows it
// covers, whose columns take about this much each in a segment. Scanning them is then as fast.
const (
	largeTierBytes = 4 << 20
	rawBytesPerRow = 4
)

// bodyOverheadBytes stands for all that a summary holds apart from its states.
const bodyOverheadBytes = 4 << 10

type tier struct {
	width int64
	cells *grid.Grid
}

// body is the states of a summary.
type body struct {
	states []plan.State
	groups *grid.Groups
	tiers  []tier // finest first; never empty

	covered column.Ranges
	applied uint64

	// rows were read to build the states, which took scanTime.
	rows     int64
	scanTime time.Duration
}

func newBody(s shape, states []plan.State, widths []int64, applied uint64) *body {
	b := &body{states: slices.Clone(states), groups: grid.NewGroups(len(s.keys)), applied: applied}
	for _, width := range widths {
		b.tiers = append(b.tiers, tier{width, grid.New(b.groups, plan.Types(states))})
	}
	return b
}

func (b *body) bytes() int64 {
	if b == nil {
		return 0
	}
	size := bodyOverheadBytes + b.groups.Bytes()
	for _, t := range b.tiers {
		size += t.cells.Bytes()
	}
	return size
}

// absorb merges states whose cells are as wide as the finest tier's into every tier.
func (b *body) absorb(change *grid.Grid) {
	merger := grid.NewMerger(change.Groups, b.groups, nil)
	for _, t := range b.tiers {
		for _, c := range change.Cells() {
			merger.Add(change, c, t.cells, column.Floor(c.Start, t.width))
		}
		merger.Flush()
		t.cells.Sort()
	}
	for len(b.tiers) > 1 && b.tiers[0].cells.Bytes() > max(largeTierBytes, rawBytesPerRow*b.rows) {
		b.dropFinestTier()
	}
}

func (b *body) dropFinestTier() { b.tiers = slices.Delete(b.tiers, 0, 1) }

// columnsOf returns where the body keeps each of the states, or nil if it lacks one.
func (b *body) columnsOf(states []plan.State) []int {
	columns := make([]int, len(states))
	for i, state := range states {
		if columns[i] = state.In(b.states); columns[i] < 0 {
			return nil
		}
	}
	return columns
}

// extent returns the range of the occupied cells.
func (b *body) extent() column.Range {
	finest := b.tiers[0]
	cells := finest.cells.Cells()
	if len(cells) == 0 {
		return column.Range{}
	}
	return column.Range{Start: cells[0].Start, End: cells[len(cells)-1].Start + finest.width}
}

// trimmed returns a copy with only some of the states, for only some whole days.
// Days keep the invariant, since no cell of any tier straddles two.
func (b *body) trimmed(s shape, states []plan.State, days column.Ranges) *body {
	var widths []int64
	for _, t := range b.tiers {
		widths = append(widths, t.width)
	}
	kept := newBody(s, states, widths, b.applied)
	kept.covered = b.covered.Intersect(days)
	merger := grid.NewMerger(b.groups, kept.groups, b.columnsOf(states))
	for i, t := range b.tiers {
		for _, r := range days {
			for _, c := range t.cells.Within(r) {
				merger.Add(t.cells, c, kept.tiers[i].cells, c.Start)
			}
		}
		merger.Flush()
		kept.tiers[i].cells.Sort()
	}
	share := float64(kept.tiers[0].cells.Slots()) / float64(max(1, b.tiers[0].cells.Slots()))
	kept.rows, kept.scanTime = int64(float64(b.rows)*share), time.Duration(float64(b.scanTime)*share)
	return kept
}
