package table

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// view is every row of the store at one moment.
type view struct {
	catalog *catalog
	frozen  *head // being sealed, or nil
	active  *head
}

// heads returns the heads, oldest first.
func (v view) heads() []*head {
	if v.frozen == nil {
		return []*head{v.active}
	}
	return []*head{v.frozen, v.active}
}

func (v view) headBytes() (size int64) {
	for _, h := range v.heads() {
		size += h.bytes
	}
	return size
}

// Snapshot is an unchanging set of rows. It is safe for concurrent use.
type Snapshot struct {
	store    *Store
	view     view
	released atomic.Bool
	replays  bool
}

// Snapshot returns every acknowledged row. Until its Release, it keeps its
// segments from deletion and its head in memory.
func (s *Store) Snapshot() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.view.catalog.readers.Add(1)
	s.pins.hold(s.view, 1)
	return &Snapshot{store: s, view: s.view}
}

// Release ends the use of the snapshot and its blocks. A second call does nothing.
func (s *Snapshot) Release() {
	if s.released.Swap(true) {
		return
	}
	s.view.catalog.readers.Add(-1)
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	before := s.store.pins.bytes
	if s.store.pins.hold(s.view, -1); s.store.pins.bytes < before {
		s.store.roomChanged.Signal()
	}
}

// Seq is the number of the last row or delete. The snapshot holds exactly the live rows up to it.
func (s *Snapshot) Seq() uint64 { return s.view.active.Seq }

// Blocks returns the live rows of a table, in blocks whose bounds meet sel: those
// of segments in file order, then those of the head. An unknown table has none.
func (s *Snapshot) Blocks(ctx context.Context, id ID, sel column.Selection) ([]column.Block, error) {
	if objstore.PaceOf(s.store.objects).Requests > 1 && sel.AfterSeq < s.view.catalog.Seq {
		var unread []*segmentFile
		for _, entry := range s.view.catalog.tables[id] {
			if !entry.file.reader.HasIndex() && entry.mayHold(&sel) {
				unread = append(unread, entry.file)
			}
		}
		if len(unread) > 1 {
			s.store.loadIndexes(ctx, unread)
		}
	}
	return s.store.newMask(s.view.catalog, id, s.view.pendingDeletes()).blocks(ctx, s.view, id, sel, s.Seq())
}

// Tables returns the tables that store rows, live or not, sorted.
func (s *Snapshot) Tables() []ID { return s.view.tables() }

// tables returns the tables that store rows, sorted.
func (v view) tables() []ID {
	ids := slices.Collect(maps.Keys(v.catalog.tables))
	for _, o := range v.catalog.Offloaded {
		if !o.Times.Empty() {
			ids = append(ids, o.Table)
		}
	}
	for _, h := range v.heads() {
		ids = slices.AppendSeq(ids, maps.Keys(h.tables))
	}
	slices.SortFunc(ids, compareIDs)
	return slices.Compact(ids)
}

// knownTables adds those that have only a floor left.
func (v view) knownTables() []ID {
	ids := v.tables()
	for _, f := range v.catalog.Floors {
		ids = append(ids, f.Table)
	}
	slices.SortFunc(ids, compareIDs)
	return slices.Compact(ids)
}
