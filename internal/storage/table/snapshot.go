package table

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/internal/query/column"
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
		notify(s.store.roomChanged)
	}
}

// Seq is the last row's number. The snapshot holds exactly the rows up to it.
func (s *Snapshot) Seq() uint64 { return s.view.active.Seq }

// Blocks returns the blocks of a table whose bounds meet sel: those of segments
// in file order, then those of the head. An unknown table has none.
func (s *Snapshot) Blocks(ctx context.Context, id ID, sel column.Selection) ([]column.Block, error) {
	var blocks []column.Block
	if sel.AfterSeq < s.view.catalog.Seq {
		for _, entry := range s.view.catalog.tables[id] {
			if !entry.mayHold(&sel) {
				continue
			}
			var err error
			if blocks, err = entry.reader.Blocks(ctx, blocks, sel); err != nil {
				return nil, err
			}
		}
	}
	for _, h := range s.view.heads() {
		blocks = h.tables[id].appendBlocks(blocks, &sel)
	}
	return blocks, nil
}

// Tables returns the tables that have rows, sorted.
func (s *Snapshot) Tables() []ID {
	ids := slices.Collect(maps.Keys(s.view.catalog.tables))
	for _, h := range s.view.heads() {
		ids = slices.AppendSeq(ids, maps.Keys(h.tables))
	}
	slices.SortFunc(ids, compareIDs)
	return slices.Compact(ids)
}
