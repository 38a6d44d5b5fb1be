package summary

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

const (
	// A body has at most maxRolledTiers, which together hold at most a rolledShare-th of the memory for summaries.
	maxRolledTiers = 8
	rolledShare    = 8
	// rolledBucketBytes is what a bucket's grid holds besides its states.
	rolledBucketBytes = 512
)

// rolledTier holds what an aggregate of rollups came to in whole buckets of one step. A rollup's states are
// per series and its value depends on the step, so without this each answer would finish every series again.
//
// Queries fill it, and the maintainer forgets each bucket that a change reaches. Both hold the write lock.
type rolledTier struct {
	rollup *plan.Aggregate // only its buckets and windows are used
	groups *grid.Groups
	// known holds the buckets, in stored time, that have no states but those in cells.
	known    column.Ranges
	cells    map[int64]*grid.Grid
	bytes    int64
	lastUsed atomic.Int64
}

// edit is a change to a body. Edits form a list, so that a query can learn what happened while it ran.
type edit struct {
	times column.Ranges
	next  *edit
}

func rolledKey(use *Use) string {
	states, _ := use.outer.States()
	return hash(fmt.Sprint(use.id, use.node, expr.Join(plan.Exprs(use.outer.Keys)), states))
}

// noteChanges forgets the rolled buckets that changes reach.
func (b *body) noteChanges(changes []change) {
	var times column.Ranges
	for _, c := range changes {
		if len(c.cells) == 0 {
			continue
		}
		for _, cell := range c.cells[0].Cells() {
			times = append(times, column.Range{Start: cell.Start, End: cell.Start + b.tiers[c.level].width})
		}
	}
	if times = times.Union(nil); len(times) == 0 {
		return
	}
	b.lastEdit.next = &edit{times: times}
	b.lastEdit = b.lastEdit.next
	for _, t := range b.rolled {
		t.forget(t.rollup.Reached(times))
	}
	b.countRolled()
}

func (t *rolledTier) forget(buckets column.Ranges) {
	for _, r := range t.known.Intersect(buckets) {
		for start := r.Start; start < r.End; start = t.rollup.Buckets.Of(start).End {
			if cell := t.cells[start]; cell != nil {
				t.bytes -= rolledBucketBytes + cell.Bytes()
				delete(t.cells, start)
			}
		}
	}
	t.known = t.known.Subtract(buckets)
}

func (b *body) countRolled() {
	var size int64
	for _, t := range b.rolled {
		size += bodyOverheadBytes + t.bytes + t.groups.Bytes()
	}
	b.rolledBytes.Store(size)
}

// rolling is one query's use of a rolled tier.
type rolling struct {
	manager *Manager
	summary *summary
	body    *body
	use     *Use
	key     string
	// since is the body's last edit before the query's snapshot.
	since *edit
	// whole holds the buckets that the range does not cut and whose rows the body follows, and fresh those of them that the query computes.
	whole, fresh column.Ranges
}

// startRolled returns the states that a rolled tier has for the aggregate above a use, and the points that it
// does not have. Only whole buckets qualify whose every row is at a covered time.
func (m *Manager) startRolled(ctx context.Context, s *summary, use *Use, covered column.Ranges, run *exec.Run, snapshot *table.Snapshot) (*exec.HeadStart, column.Ranges, error) {
	b, rollup, all := s.body, use.node, column.Ranges{use.node.Points()}
	r := &rolling{manager: m, summary: s, body: b, use: use, key: rolledKey(use), since: b.lastEdit}
	data := b.extent().Intersect(use.times)
	if rollup.Buckets.Count(data) > uint64(use.outer.MaxBuckets) {
		return nil, all, nil
	}
	outside := column.Ranges{column.AllTime}
	r.whole = rollup.Reached(column.Ranges{}.Extend(data)).Subtract(rollup.Reached(outside.Subtract(covered)))
	r.whole = r.whole.Subtract(rollup.Buckets.RoundOut(outside.Subtract(all)))

	states, _ := use.outer.States()
	start := &exec.HeadStart{States: exec.Grouping{Keys: plan.Exprs(use.outer.Keys), States: states}.NewGrid(), Keep: r.keep}
	t := b.rolled[r.key]
	if r.fresh = r.whole; t == nil {
		return start, all, nil
	}
	t.lastUsed.Store(m.options.Now().UnixNano())
	usable := t.known.Intersect(r.whole)
	if r.fresh = r.whole.Subtract(usable); snapshot.Seq() > b.applied && len(usable) > 0 {
		unapplied, err := use.shape.timesAfter(ctx, run, rollup.Reach(usable), b.applied)
		if err != nil {
			return nil, nil, err
		}
		usable = usable.Subtract(rollup.Reached(unapplied))
	}
	merger, taken := grid.NewMerger(t.groups, start.States.Groups, nil), TierUse{Width: time.Duration(rollup.Buckets.Step).String() + " rolled-up"}
	for _, stretch := range usable {
		for at := stretch.Start; at < stretch.End; at = rollup.Buckets.Of(at).End {
			if cell := t.cells[at]; cell != nil {
				merger.Add(cell, cell.Cells()[0], start.States, at+rollup.Buckets.Shift)
				taken.Cells, taken.States = taken.Cells+1, taken.States+cell.Slots()
			}
		}
	}
	if merger.Flush(); taken.Cells > 0 {
		use.Tiers, use.StatesMerged = append(use.Tiers, taken), taken.States
	}
	return start, all.Subtract(usable), run.Account.Grow(start.States.BytesWithGroups())
}

// timesAfter returns the slices, among these times, that have rows of the shape after a sequence number.
func (s shape) timesAfter(ctx context.Context, run *exec.Run, times column.Ranges, seq uint64) (found column.Ranges, _ error) {
	counts, err := run.Accumulate(ctx, s.scan(nil), []*exec.Piece{{Times: times, AfterSeq: seq}}, countBySlice)
	for _, cell := range counts.Cells() {
		found = found.Extend(column.Range{Start: cell.Start, End: cell.Start + sliceWidth})
	}
	return found, err
}

// keep stores the buckets that the query computed, unless rows have reached them since.
func (r *rolling) keep(states *grid.Grid) {
	if len(r.fresh) == 0 {
		return
	}
	m, b, rollup := r.manager, r.body, r.use.node
	before := b.rolledBytes.Load()
	r.summary.alter(func() {
		for e := r.since.next; e != nil; e = e.next {
			r.fresh = r.fresh.Subtract(rollup.Reached(e.times))
		}
		t := b.rolledTier(r.key, r.use)
		t.lastUsed.Store(m.options.Now().UnixNano())
		limit := m.budget() / rolledShare
		if states.Bytes() < limit {
			t.add(states, r.fresh.Subtract(t.known), r.use.outer)
		}
		if b.countRolled(); b.rolledBytes.Load() > limit {
			t.forget(t.known.Subtract(r.whole))
		}
		for b.countRolled(); b.rolledBytes.Load() > limit || len(b.rolled) > maxRolledTiers; b.countRolled() {
			delete(b.rolled, slices.MinFunc(slices.Sorted(maps.Keys(b.rolled)), func(x, y string) int {
				return cmp.Compare(b.rolled[x].lastUsed.Load(), b.rolled[y].lastUsed.Load())
			}))
		}
	})
	if b.rolledBytes.Load()>>20 > before>>20 {
		m.wake.Signal() // It keeps the budget.
	}
}

func (b *body) rolledTier(key string, use *Use) *rolledTier {
	if b.rolled[key] == nil {
		rollup := &plan.Aggregate{Buckets: use.node.Buckets}
		if w := use.node.Windows; w != nil {
			rollup.Windows = &plan.Windows{Width: w.Width, Lookback: w.Lookback}
		}
		b.rolled[key] = &rolledTier{rollup: rollup, groups: grid.NewGroups(len(use.outer.Keys)), cells: map[int64]*grid.Grid{}}
	}
	return b.rolled[key]
}

func (t *rolledTier) add(from *grid.Grid, buckets column.Ranges, outer *plan.Aggregate) {
	states, _ := outer.States()
	merger, shift := grid.NewMerger(from.Groups, t.groups, nil), t.rollup.Buckets.Shift
	for _, r := range buckets {
		for _, c := range from.Within(column.Range{Start: r.Start + shift, End: r.End + shift}) {
			cell := grid.New(t.groups, plan.Types(states))
			merger.Add(from, c, cell, 0)
			merger.Flush()
			t.cells[c.Start-shift], t.bytes = cell, t.bytes+rolledBucketBytes+cell.Bytes()
		}
	}
	t.known = t.known.Union(buckets)
}
