package table

import (
	"errors"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// ledger is every row that a model was given, and the delete that removed it before it expired.
type ledger struct {
	held      bool
	hold      uint64
	written   map[int]modelRow
	removedBy map[int]uint64
	seen      []uint64 // the numbers of snapshots
}

func (m *model) verifyDifferences(snapshot *Snapshot) {
	m.seen = append(m.seen, m.seq)
	recent := func() uint64 { return m.seen[max(0, len(m.seen)-1-m.IntN(25))] }
	if m.held && m.IntN(6) == 0 {
		m.hold = max(m.hold, recent())
	}
	for range 2 {
		from, to := recent(), recent()
		m.verifyDifference(snapshot, min(from, to), max(from, to))
	}
	if m.held && m.hold > 0 {
		m.verifyDifference(snapshot, m.hold, m.seq)
	}
	backfill := func(to uint64) map[int]modelRow {
		return rowsOf(m, snapshot, everything, func(id ID) ([]column.Block, error) { return snapshot.Added(m.Context(), id, 0, to, everything) })
	}
	if !maps.Equal(backfill(m.seq), m.rows) {
		m.Fatal("a backfill differs from the live rows")
	}
	if to := max(m.hold, recent()); m.held {
		got := backfill(to)
		for id, row := range m.written {
			_, has := got[id]
			_, live := m.rows[id]
			by := m.removedBy[id]
			if row.seq <= to && (live || by > to) && !has || (row.seq > to || by != 0 && by <= to) && has {
				m.Fatalf("a backfill to %d is wrong about %+v, removed by %d", to, row, by)
			}
		}
	}
}

func (m *model) verifyDifference(snapshot *Snapshot, from, to uint64) {
	_, err := snapshot.Added(m.Context(), logs, from, to, everything)
	if from == 0 || errors.Is(err, ErrTooOld) && (!m.held || from < m.hold) {
		return
	}
	added, removed := map[int]modelRow{}, map[int]modelRow{}
	for id, row := range m.written {
		switch by := m.removedBy[id]; {
		case from < row.seq && row.seq <= to && (by == 0 || by > to):
			added[id] = row
		case row.seq <= from && from < by && by <= to:
			removed[id] = row
		}
	}
	gotAdded := rowsOf(m, snapshot, everything, func(id ID) ([]column.Block, error) { return snapshot.Added(m.Context(), id, from, to, everything) })
	gotRemoved := rowsOf(m, snapshot, everything, func(id ID) ([]column.Block, error) { return snapshot.Removed(m.Context(), id, from, to, everything) })
	if !maps.Equal(gotAdded, added) || !maps.Equal(gotRemoved, removed) {
		m.Fatalf("from %d to %d: %d added and %d removed, want %d and %d", from, to, len(gotAdded), len(gotRemoved), len(added), len(removed))
	}
}

func TestHeldRowsGoWhenTheHoldMoves(t *testing.T) {
	now, hold := noon, uint64(0)
	options := clocked(&now, Limit{Age: time.Hour})
	options.Hold = func() uint64 { return hold }
	s := open(t, objstore.NewMemory(), options)
	hold = add(t, s, rows(0, 10)).Seq
	must(t, s.Seal(t.Context()))
	deleted, err := s.Delete(t.Context(), logs, every(2))
	must(t, err)
	now += 2 * hour
	must(t, s.Reclaim(t.Context()))
	if stats := s.Stats(); stats.SegmentRows != 10 || stats.PendingDeletes != 1 || len(live(t, s)) != 0 {
		t.Fatalf("%+v", stats)
	}
	hold = deleted.Seq
	must(t, s.Reclaim(t.Context()))
	if stats := s.Stats(); stats.SegmentRows != 0 || stats.PendingDeletes != 0 {
		t.Fatalf("%+v", stats)
	}
	snapshot := s.Snapshot()
	defer snapshot.Release()
	_, err = snapshot.Removed(t.Context(), logs, 10, deleted.Seq, everything)
	wantError(t, err, ErrTooOld)
	if _, err := snapshot.Added(t.Context(), logs, deleted.Seq, deleted.Seq+1, everything); err == nil {
		t.Fatal("a difference went past its snapshot")
	}
}

func TestADeleteWaitsForTheHold(t *testing.T) {
	var asked atomic.Int64
	now, hold := noon, uint64(0)
	options := clocked(&now)
	options.Hold = func() uint64 {
		if asked.Add(1) > 4 {
			return hold
		}
		return 0
	}
	s := open(t, objstore.NewMemory(), options)
	add(t, s, rows(0, 100))
	for i := range int64(maxPendingDeletes + 1) {
		asked.Store(0)
		deleted, err := s.Delete(t.Context(), logs, Condition{Times: column.Range{Start: noon + i, End: noon + i + 1}})
		must(t, err)
		hold = deleted.Seq
	}
}

func BenchmarkAddedInHead(b *testing.B) {
	s := open(b, objstore.NewMemory(), manual)
	for i := range 20_000 {
		add(b, s, rows(i, 1))
	}
	snapshot := s.Snapshot()
	defer snapshot.Release()
	for b.Loop() {
		if blocks, err := snapshot.Added(b.Context(), logs, snapshot.Seq()-1, snapshot.Seq(), everything); err != nil || len(blocks) != 1 {
			b.Fatal(len(blocks), err)
		}
	}
}
