package summary

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// sliceWidth is the finest tier's. No shorter step can be answered from states.
const sliceWidth = int64(10 * time.Second)

// tierWidths each divide the next, by little enough that an answer needs only a few cells of each.
var tierWidths = [...]int64{
	sliceWidth, int64(time.Minute), int64(5 * time.Minute), int64(15 * time.Minute), int64(time.Hour), int64(3 * time.Hour), plan.Day,
}

// A fine tier forgets all but its newest cells once it is both large and no smaller than the rows
// it covers, whose columns take about this much each when decoded. Scanning them is then as fast.
const (
	largeTierBytes = 4 << 20
	rawBytesPerRow = 4
	// rawBytesPerSample stands in for states that read each row's time and a whole float.
	rawBytesPerSample = 16
	// generalFactor scales those for a general summary, of which a query reads a sliver: up for the tiers that steps need, and down for the others.
	generalFactor = 4
)

// maxListedValues caps a state that grows with its values. Beyond it, merging costs about as much as scanning.
const maxListedValues = 10_000

// capError names a state that has outgrown maxListedValues.
type capError struct{ state plan.State }

func (e *capError) Error() string {
	return fmt.Sprintf("the state %s outgrew its cap of %d values for one group in a day", e.state, maxListedValues)
}

func (b *body) checkCaps() error {
	for i, states := range b.coarsest().cells.States {
		if listing, ok := states.(agg.Listing); ok && listing.Longest() > maxListedValues {
			return &capError{b.states[i]}
		}
	}
	return nil
}

// bodyOverheadBytes stands for all that a summary holds apart from its states.
const bodyOverheadBytes = 4 << 10

// tier holds the covered times from since on. No tier reaches further back than
// a coarser one, and the coarsest holds them all.
type tier struct {
	width int64
	since int64 // a multiple of width
	cells *grid.Grid
	rows  int64 // read to build it
}

// body is the states of a summary.
type body struct {
	states []plan.State
	groups *grid.Groups
	tiers  []tier // one for each of tierWidths

	covered column.Ranges
	applied uint64

	// These follow the summary's demand, and belong to the maintainer.
	variables []string
	finest    int

	// scanTime is how long the rows took to read.
	scanTime time.Duration

	// rolled is by rolledKey. Even the maintainer needs the lock to read it, but not for rolledBytes.
	rolled      map[string]*rolledTier
	rolledBytes atomic.Int64
	lastEdit    *edit
}

func newBody(s shape, states []plan.State, applied uint64) *body {
	b := &body{states: slices.Clone(states), groups: grid.NewGroups(len(s.keys)), applied: applied, rolled: map[string]*rolledTier{}, lastEdit: new(edit)}
	for _, width := range tierWidths {
		b.tiers = append(b.tiers, tier{width: width, since: column.MinTime, cells: b.newCells()})
	}
	return b
}

func (b *body) newCells() *grid.Grid {
	cells := grid.New(b.groups, plan.Types(b.states))
	cells.KeepSmall()
	return cells
}

func (b *body) bytes() int64 {
	if b == nil {
		return 0
	}
	size := bodyOverheadBytes + b.groups.Bytes() + b.rolledBytes.Load()
	for _, t := range b.tiers {
		size += t.cells.Bytes()
	}
	return size
}

func (b *body) coarsest() *tier { return &b.tiers[len(b.tiers)-1] }

// finestAt returns the finest tier that holds t and all later times.
func (b *body) finestAt(t int64) *tier {
	for i := range b.tiers {
		if b.tiers[i].since <= t {
			return &b.tiers[i]
		}
	}
	return b.coarsest()
}

// reach returns the times for which a tier is the finest.
func (b *body) reach(level int) column.Range {
	if level == 0 {
		return column.Range{Start: b.tiers[0].since, End: column.MaxTime}
	}
	return column.Range{Start: b.tiers[level].since, End: b.tiers[level-1].since}
}

// within returns those of some times for which a tier is the finest.
func (b *body) within(level int, times column.Ranges) column.Ranges {
	if reach := b.reach(level); !reach.Empty() {
		return times.Intersect(column.Ranges{reach})
	}
	return nil
}

// change is the states of some rows within the reach of one tier.
type change struct {
	level int
	// cells holds them for that tier and then for each coarser one. It is empty if no row matched.
	cells []*grid.Grid
	rows  int64
}

// newChange rolls states up tier by tier, so that each merges only the few cells of the one before.
func (b *body) newChange(level int, cells *grid.Grid, rows int64) change {
	const minCellsToJoin = 32
	if cells == nil || cells.Slots() == 0 {
		return change{level: level, rows: rows}
	}
	c := change{level, []*grid.Grid{cells}, rows}
	for _, t := range b.tiers[level+1:] {
		distinct, previous := 0, int64(0)
		for i, cell := range cells.Cells() {
			if start := column.Floor(cell.Start, t.width); i == 0 || start != previous {
				distinct, previous = distinct+1, start
			}
		}
		// A step that joins few cells would cost more than it saves, and hold memory besides.
		if max(2*distinct, minCellsToJoin) <= len(cells.Cells()) {
			coarser := grid.New(cells.Groups, plan.Types(b.states))
			rollUp(grid.NewMerger(cells.Groups, cells.Groups, nil), cells, cells.Cells(), coarser, t.width)
			cells = coarser
		}
		c.cells = append(c.cells, cells)
	}
	return c
}

func rollUp(merger *grid.Merger, from *grid.Grid, cells []*grid.Cell, into *grid.Grid, width int64) {
	for _, cell := range cells {
		merger.Add(from, cell, into, column.Floor(cell.Start, width))
	}
	merger.Flush()
	into.Sort()
}

// absorb merges changes into their tiers and all coarser ones.
func (b *body) absorb(changes []change) {
	for _, c := range changes {
		for level := c.level; level < len(b.tiers); level++ {
			b.tiers[level].rows += c.rows
		}
		if len(c.cells) == 0 {
			continue
		}
		merger := grid.NewMerger(c.cells[0].Groups, b.groups, nil)
		for i, cells := range c.cells {
			t := &b.tiers[c.level+i]
			rollUp(merger, cells, cells.Cells(), t.cells, t.width)
		}
	}
	for level := len(b.tiers) - 2; level >= 0; level-- {
		if t := b.tiers[level]; t.cells.Bytes() > largeTierBytes && t.cells.Bytes() > b.bytesPerRow(level)*t.rows {
			b.cutBack(level, largeTierBytes/4)
		}
	}
}

// bytesPerRow is how large a tier may grow for each row that it covers.
func (b *body) bytesPerRow(level int) int64 {
	size := int64(rawBytesPerRow)
	if slices.ContainsFunc(b.states, func(s plan.State) bool { return s.Type.Timed }) {
		size = rawBytesPerSample
	}
	switch {
	case len(b.variables) == 0:
		return size
	case level < b.finest:
		return size / generalFactor
	}
	return size * generalFactor
}

// cutBack shortens a tier that is not worth its size. The first time, old history may be to blame, so
// about keep bytes of the newest cells stay. After that it is the rows themselves, and feeding the tier would
// only slow writes, so it skips ahead by many times what it held before it tries again.
func (b *body) cutBack(level int, keep int64) {
	const restFactor = 16
	t := b.tiers[level]
	if t.since == column.MinTime {
		b.keepNewest(level, keep)
		return
	}
	// The middle cell stands for the present, which a stray row from the future would not.
	cells := t.cells.Cells()
	middle := cells[len(cells)/2].Start
	rest := min(2*restFactor*length(column.Range{Start: cells[0].Start, End: middle + t.width}), float64(plan.Day))
	b.forgetBefore(level, min(column.Ceil(middle+int64(rest), t.width), column.MaxTime))
}

// keepNewest cuts a tier that has more down to about this many bytes of its newest cells.
// Keeping some lets it grow again if later rows suit it better.
func (b *body) keepNewest(level int, bytes int64) {
	t := b.tiers[level]
	room := float64(t.cells.Slots()) * float64(bytes) / float64(t.cells.Bytes())
	for _, c := range slices.Backward(t.cells.Cells()) {
		if room -= float64(len(c.Members)); room < 0 {
			b.forgetBefore(level, c.Start+t.width)
			return
		}
	}
}

// forgetBefore makes a tier, and those finer, start no earlier than a multiple of its width.
func (b *body) forgetBefore(level int, since int64) {
	for i := range level + 1 {
		if t := &b.tiers[i]; t.since < since {
			*t = b.copyTier(*t, b, column.Ranges{{Start: since, End: column.MaxTime}})
			t.since = since
		}
	}
}

// copyTier returns the cells of one of b's tiers that start at these times, with the groups and states of into.
func (b *body) copyTier(t tier, into *body, times column.Ranges) tier {
	kept := tier{width: t.width, since: t.since, cells: into.newCells()}
	merger := grid.NewMerger(b.groups, into.groups, b.columnsOf(into.states))
	for _, r := range times {
		for _, c := range t.cells.Within(r) {
			merger.Add(t.cells, c, kept.cells, c.Start)
		}
	}
	merger.Flush()
	kept.cells.Sort()
	kept.rows = int64(float64(t.rows) * float64(kept.cells.Slots()) / float64(max(1, t.cells.Slots())))
	return kept
}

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
	days := b.coarsest().cells.Cells()
	if len(days) == 0 {
		return column.Range{}
	}
	t := b.finestAt(days[0].Start)
	cells := t.cells.Cells()
	return column.Range{Start: cells[0].Start, End: cells[len(cells)-1].Start + t.width}
}

// trimmed returns a copy with only some of the states, for only some whole days.
// Days keep the invariant, since no cell of any tier straddles two.
func (b *body) trimmed(s shape, states []plan.State, days column.Ranges) *body {
	kept := newBody(s, states, b.applied)
	kept.covered, kept.variables, kept.finest = b.covered.Intersect(days), b.variables, b.finest
	for i, t := range b.tiers {
		kept.tiers[i] = b.copyTier(t, kept, days)
	}
	kept.scanTime = time.Duration(float64(b.scanTime) * float64(kept.coarsest().rows) / float64(max(1, b.coarsest().rows)))
	return kept
}
