package summary

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/priority"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
)

// remoteRowCost is how many more rows at hand one in a warehouse counts for, when a tier is weighed against a scan.
const remoteRowCost = 15

// catchUp applies the rows that a body lacks, which a shared scan may have read already.
func (m *Manager) catchUp(ctx context.Context, snapshot *table.Snapshot, s *summary, b *body, read *reading) error {
	if b.applied == snapshot.Seq() {
		return nil
	} else if read == nil {
		return m.fold(ctx, snapshot, s, b, b.covered, b.applied)
	}
	account, changes := m.working.Open(), read.changes()
	defer account.Close()
	// The rows are credited at the pace of those before, since the time of a shared scan is no measure of a query's.
	var took time.Duration
	for _, c := range changes {
		took += time.Duration(float64(b.scanTime) * float64(c.rows) / float64(max(c.rows, b.coarsest().rows)))
	}
	return m.apply(ctx, &exec.Run{Sources: m.options.Sources.Live(snapshot), Account: account}, s, b, update{changes, nil, read.throughSeq, took})
}

// backfill builds the newest stretch of the missing times.
func (m *Manager) backfill(ctx context.Context, snapshot *table.Snapshot, s *summary, b *body, missing column.Ranges) error {
	run := exec.Run{Sources: m.options.Sources.Live(snapshot)}
	var stretches []exec.Stretch
	if err := run.Estimate(ctx, s.shape.scan(nil), &exec.Piece{Times: missing}, func(s exec.Stretch) { stretches = append(stretches, s) }); err != nil {
		return err
	}
	slices.SortFunc(stretches, func(x, y exec.Stretch) int { return cmp.Compare(y.Times.Start, x.Times.Start) })
	rows, enough := int64(0), int64(m.options.BackfillRows)
	if m.heedDemand(s, b); len(b.variables) > 0 && b.coarsest().rows < probeRows {
		enough = min(enough, probeRows)
	}
	for _, stretch := range stretches {
		if rows += stretch.Rows; rows >= enough {
			// The stretch overlaps the missing times, so something is left of them.
			missing = missing.Intersect(column.Ranges{{Start: column.Floor(stretch.Times.Start, sliceWidth), End: column.MaxTime}})
			break
		}
	}
	return m.fold(ctx, snapshot, s, b, missing, 0)
}

// fold adds to a body the rows at these times after a sequence number. The body
// then covers those times, and has applied the snapshot.
func (m *Manager) fold(ctx context.Context, snapshot *table.Snapshot, s *summary, b *body, times column.Ranges, afterSeq uint64) error {
	account := m.working.Open()
	defer account.Close()
	started := time.Now()
	run := exec.Run{Sources: m.options.Sources.Live(snapshot), Account: account}
	var changes []change
	for level, t := range b.tiers {
		piece := &exec.Piece{Times: b.within(level, times), AfterSeq: afterSeq}
		if len(piece.Times) == 0 {
			continue
		}
		cells, err := run.Accumulate(ctx, s.shape.scan(b.states), []*exec.Piece{piece}, b.grouping(s.shape, t))
		if errors.Is(err, memory.ErrTooLarge) && level < len(b.tiers)-1 {
			// Leave these rows to a coarser tier, but if possible not those still to come.
			end := piece.Times[len(piece.Times)-1].End
			if now := m.options.Now().UnixNano(); now > piece.Times[0].Start {
				end = min(end, now)
			}
			account.Close()
			s.alter(func() { b.forgetBefore(level, column.Ceil(end, t.width)) })
			return m.fold(ctx, snapshot, s, b, times, afterSeq)
		} else if err != nil {
			return err
		}
		if rows := piece.Rows.Load() + piece.SkippedRows.Load() + remoteRowCost*piece.RemoteRows.Load(); rows > 0 {
			changes = append(changes, b.newChange(level, cells, rows))
		}
	}
	return m.apply(ctx, &run, s, b, update{changes, times, snapshot.Seq(), time.Since(started)})
}

// update is what was read for a body, which will then also cover times, and have applied seq.
type update struct {
	changes []change
	times   column.Ranges
	seq     uint64
	took    time.Duration
}

func (m *Manager) apply(ctx context.Context, run *exec.Run, s *summary, b *body, u update) error {
	priority.YieldToQueries()
	m.heedDemand(s, b)
	matched := slices.ContainsFunc(u.changes, func(c change) bool { return len(c.cells) > 0 })
	s.alter(func() {
		if len(u.changes) > 0 {
			b.scanTime += u.took
		}
		// Nothing is covered meanwhile, so that even a panic leaves no half-merged state in use.
		before := b.covered
		b.covered = nil
		b.noteChanges(u.changes)
		b.absorb(u.changes)
		b.covered, b.applied = before.Union(u.times), u.seq
		s.changed = s.changed || matched || !slices.Equal(before, b.covered)
	})
	if !matched {
		return nil
	} else if err := cmp.Or(b.checkVariables(s.shape), b.checkCaps()); err != nil {
		return err
	}
	return b.mend(ctx, run, s, u.changes)
}

func (m *Manager) heedDemand(s *summary, b *body) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	b.variables, b.finest = s.demand.variables, s.demand.finest
}
