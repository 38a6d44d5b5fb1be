package summary

import (
	"context"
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
}

// readTogether reads the new rows once for all the bodies that have the same tables and are equally far.
// It leaves out those that are alone in that, and all those of a scan that failed: each then
// reads for itself, which finds whose fault it was.
func (m *Manager) readTogether(ctx context.Context, snapshot *table.Snapshot, all []*summary, account *memory.Account) map[*body]*reading {
	type start struct {
		tables  string
		applied uint64
	}
	alike, read := map[start][]*reading{}, map[*body]*reading{}
	for _, s := range all {
		for _, b := range [...]*body{s.body, s.successor} {
			if b != nil && b.applied < snapshot.Seq() && len(b.covered) > 0 {
				at := start{s.tables, b.applied}
				alike[at] = append(alike[at], &reading{shape: s.shape, body: b})
			}
		}
	}
	run := exec.Run{Sources: m.options.Sources.Live(snapshot), Account: account}
	for at, readings := range alike {
		if len(readings) == 1 {
			continue
		}
		held := account.Held()
		if err := readAll(ctx, &run, readings, at.applied); err != nil {
			m.options.Logger.Debug("summaries read their new rows one by one", "cause", err)
			_ = account.Grow(held - account.Held()) // Giving back cannot fail.
			continue
		}
		for _, r := range readings {
			read[r.body] = r
		}
	}
	return read
}

func readAll(ctx context.Context, run *exec.Run, readings []*reading, afterSeq uint64) (err error) {
	defer exec.CatchPanic(&err)
	var targets []*exec.Target
	bySources := map[string]*census{}
	for _, r := range readings {
		s, b := r.shape, r.body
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
	return run.AccumulateAll(ctx, readings[0].shape.tables, afterSeq, targets)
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
