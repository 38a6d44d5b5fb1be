package relation

import (
	"context"
	"sync/atomic"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/kv"
)

// version is the durable state at one moment. Only users changes.
type version struct {
	progress
	store   *Store
	number  uint64 // rises with each version of this run, also when only chunks were rewritten
	data    *kv.Snapshot
	tables  map[uint64]table
	entries map[string]entry

	users int // guarded by Store.mu; being current counts as one
}

func (s *Store) acquire() *version {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.users++
	return s.current
}

// retain adds a use to a version that the caller already has one of.
func (v *version) retain() {
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	v.users++
}

func (v *version) release() {
	s := v.store
	s.mu.Lock()
	v.users--
	unused := v.users == 0
	if unused {
		delete(s.versions, v)
	}
	s.mu.Unlock()
	if unused {
		v.data.Release()
	}
}

// Snapshot is an unchanging state. It is safe for concurrent use until Release.
type Snapshot struct {
	view     view
	released atomic.Bool
}

// Snapshot returns every acknowledged commit, and none that is not yet durable.
//
// If then is not nil it runs at a moment when the follower has had exactly the commits up to
// the snapshot's Position. That waits for a visit under way, so neither may wait for the other.
func (s *Store) Snapshot(then func(*Snapshot)) *Snapshot {
	if then != nil {
		s.delivering.Lock()
		defer s.delivering.Unlock()
	}
	snapshot := &Snapshot{view: view{base: s.acquire()}}
	if then != nil {
		then(snapshot)
	}
	return snapshot
}

// Release ends the use of the snapshot. A second call does nothing.
func (s *Snapshot) Release() {
	if !s.released.Swap(true) {
		s.view.base.release()
	}
}

// Position is that of the last commit, or zero.
func (s *Snapshot) Position() uint64 { return s.view.base.Position }

// Entry returns a value, which must not be changed, or nil.
func (s *Snapshot) Entry(name string) []byte { return s.view.entry(name).value }

// Entries returns those whose names start with prefix.
func (s *Snapshot) Entries(prefix string) (map[string][]byte, error) {
	return s.view.entries(prefix), nil
}

// Rows counts the rows of a table.
func (s *Snapshot) Rows(table uint64) int64 { return s.view.base.tables[table].Rows }

// Bytes is the size of a table's rows, uncompressed, with those deleted ones that are still stored.
func (s *Snapshot) Bytes(table uint64) int64 { return s.view.base.tables[table].Bytes }

// Scan implements Reader.
func (s *Snapshot) Scan(ctx context.Context, table uint64, columns []int, visit func(*column.Changes) error) error {
	if s.released.Load() {
		return ErrClosed
	}
	return s.view.scan(ctx, table, columns, visit)
}

// Lookup implements Reader.
func (s *Snapshot) Lookup(ctx context.Context, table uint64, keys []string, columns []int, visit func(*column.Changes) error) error {
	if s.released.Load() {
		return ErrClosed
	}
	return s.view.lookup(ctx, table, keys, columns, visit)
}
