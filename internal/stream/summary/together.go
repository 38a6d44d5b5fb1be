package summary

import (
	"context"
	"errors"
	"sort"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

// reading is one body's part of a scan of new rows that several share.
type reading struct {
	shape shape
	body  *body
	// targets has one for each tier that is the finest at some covered time, and nil for the others.
	targets [len(tierWidths)]*exec.Target
	census  *census
	// throughSeq is as far as it goes.
	throughSeq uint64
}

// minStrideShare is how many times shorter than the longest a stride can get.
const minStrideShare = 64

// longestStride is the most new rows that a step applies. The states of all that
// a burst of writes left waiting might not fit, and would overrun the budget before it is enforced.
func (m *Manager) longestStride() uint64 { return uint64(max(1, m.options.BackfillRows/8)) }

// readTogether reads a stride of the new rows once for all the bodies that have the same tables and are equally far.
// It leaves out one that is alone and nearly current, those with deletes to apply, and all those of a scan that
// failed: each then reads for itself, which finds whose fault it was.
func (m *Manager) readTogether(ctx context.Context, snapshot *table.Snapshot, all []*summary, account *memory.Account) map[*body]*reading {
	type start struct {
		tables  string
		applied uint64
		// whole is for states that are mended from the snapshot's rows, and so must have applied them all.
		whole bool
	}
	alike, read := map[start][]*reading{}, map[*body]*reading{}
	for _, s := range all {
		for _, b := range [...]*body{s.body, s.successor} {
			if b != nil && b.applied < snapshot.Seq() && len(b.covered) > 0 && len(s.shape.deletedSince(snapshot, b.applied)) == 0 {
				at := start{s.tables, b.applied, b.coarsest().cells.IsOrdered()}
				alike[at] = append(alike[at], &reading{shape: s.shape, body: b})
			}
		}
	}
	run := exec.Run{Sources: m.options.Sources.Live(snapshot), Account: account}
	for at, readings := range alike {
		if len(readings) == 1 && (at.whole || snapshot.Seq()-at.applied <= m.stride) {
			continue
		}
		if err := m.readStride(ctx, &run, readings, at.applied, snapshot.Seq(), at.whole); err != nil {
			m.options.Logger.Debug("summaries read their new rows one by one", "cause", err)
			continue
		}
		for _, r := range readings {
			read[r.body] = r
		}
	}
	if account.Held() < account.Limit()/4 {
		m.stride = min(2*m.stride, m.longestStride())
	}
	return read
}

// readStride shortens the stride until its states fit.
func (m *Manager) readStride(ctx context.Context, run *exec.Run, readings []*reading, afterSeq, lastSeq uint64, whole bool) error {
	for held := run.Account.Held(); ; m.stride /= 2 {
		throughSeq := min(afterSeq+m.stride, lastSeq)
		if whole {
			throughSeq = lastSeq
		}
		err := readAll(ctx, run, readings, afterSeq, throughSeq)
		if err == nil {
			return nil
		}
		_ = run.Account.Grow(held - run.Account.Held()) // Giving back cannot fail.
		if whole || !errors.Is(err, memory.ErrTooLarge) || m.stride <= max(1, m.longestStride()/minStrideShare) {
			return err
		}
	}
}

func readAll(ctx context.Context, run *exec.Run, readings []*reading, afterSeq, throughSeq uint64) (err error) {
	defer exec.CatchPanic(&err)
	var targets []*exec.Target
	bySources := map[string]*census{}
	for _, r := range readings {
		s, b := r.shape, r.body
		r.throughSeq = throughSeq
		if r.census = bySources[s.sources.String()]; r.census == nil {
			r.census = &census{Target: exec.Target{Sources: s.sources, Times: column.Ranges{column.AllTime}, By: countBySlice}}
			bySources[s.sources.String()], targets = r.census, append(targets, &r.census.Target)
		}
		for level, t := range b.tiers {
			if times := b.within(level, b.covered); len(times) > 0 {
				r.targets[level] = &exec.Target{Sources: s.sources, Filter: s.filter, Times: times, By: b.grouping(s, t)}
				targets = append(targets, r.targets[level])
			}
		}
	}
	return run.AccumulateAll(ctx, readings[0].shape.tables, afterSeq, throughSeq, targets)
}

func (r *reading) changes() (changes []change) {
	for level, target := range r.targets {
		if target == nil {
			continue
		} else if rows := r.census.rowsAt(target.Times); rows > 0 {
			changes = append(changes, r.body.newChange(level, target.States, rows))
		}
	}
	return changes
}

var countBySlice = exec.Grouping{Buckets: plan.Buckets{Step: sliceWidth}, States: []plan.State{{Type: agg.Rows}}}

// census counts the rows of some sources before any filter, since those are what a tier saves a query from reading.
type census struct {
	exec.Target
	// before[i] is how many are in the cells before the ith.
	before []int64
}

func (c *census) rowsAt(times column.Ranges) (rows int64) {
	if c.States == nil {
		return 0
	}
	cells := c.States.Cells()
	if c.before == nil {
		c.before = make([]int64, len(cells)+1)
		for i, cell := range cells {
			c.before[i+1] = c.before[i] + agg.CountRows.Finish(c.States.States[0], cell.Members[0].Slot).Int()
		}
	}
	for _, r := range times {
		rows += c.before[firstFrom(cells, r.End)] - c.before[firstFrom(cells, r.Start)]
	}
	return rows
}

func firstFrom(cells []*grid.Cell, t int64) int {
	return sort.Search(len(cells), func(i int) bool { return cells[i].Start >= t })
}
