package kv

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// maxIdleFinders bounds the iterators kept for each DB and snapshot.
const maxIdleFinders = 4

// finders looks keys up with iterators that it reuses. Pebble's own Get opens each file again
// every time, and ignores the Bloom filters of the last level, where most keys are.
type finders struct {
	source pebble.Reader

	mu   sync.Mutex
	idle []*pebble.Iterator
	era  uint64 // an iterator of an earlier one may have missed a write
}

func (f *finders) get(dst, key []byte) (value []byte, found bool, err error) {
	var it *pebble.Iterator
	f.mu.Lock()
	era := f.era
	if n := len(f.idle); n > 0 {
		it, f.idle = f.idle[n-1], f.idle[:n-1]
	}
	f.mu.Unlock()
	if it == nil {
		if it, err = f.source.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			return dst, false, err
		}
	}
	if found = it.SeekPrefixGE(key); found { // A key's prefix is the whole of it.
		dst = append(dst, it.Value()...)
	}
	f.mu.Lock()
	keep := it.Error() == nil && era == f.era && len(f.idle) < maxIdleFinders
	if keep {
		f.idle = append(f.idle, it)
	}
	f.mu.Unlock()
	if !keep {
		err = it.Close()
	}
	return dst, found && err == nil, err
}

func (f *finders) reset() {
	f.mu.Lock()
	idle := f.idle
	f.idle = nil
	f.era++
	f.mu.Unlock()
	for _, it := range idle {
		_ = it.Close() // One with an error is never idle.
	}
}

// Get appends the value of a key to dst.
func (db *DB) Get(dst, key []byte) (value []byte, found bool, err error) {
	if err := db.enter(); err != nil {
		return dst, false, err
	}
	defer db.done()
	value, found, err = db.finders.get(dst, key)
	return value, found, db.explain(err)
}

// Snapshot is the contents at one moment. It is safe for concurrent use until Release.
type Snapshot struct {
	db       *DB
	pebble   *pebble.Snapshot
	finders  finders
	released atomic.Bool
}

// Snapshot returns the present contents. The caller must Release it.
func (db *DB) Snapshot() *Snapshot {
	s := &Snapshot{db: db}
	if db.enter() != nil {
		s.released.Store(true)
		return s
	}
	s.pebble = db.pebble.NewSnapshot()
	s.finders.source = s.pebble
	return s
}

// Release frees the snapshot. It may be called again.
func (s *Snapshot) Release() {
	if !s.released.Swap(true) {
		s.finders.reset()
		_ = s.pebble.Close() // It cannot fail.
		s.db.done()
	}
}

// Get appends the value of a key to dst.
func (s *Snapshot) Get(dst, key []byte) (value []byte, found bool, err error) {
	if s.released.Load() {
		return dst, false, ErrClosed
	}
	value, found, err = s.finders.get(dst, key)
	return value, found, s.db.explain(err)
}

// Iterator visits keys in ascending order. The caller must Close it, which reports any error.
type Iterator struct {
	db      *DB
	pebble  *pebble.Iterator
	started bool
	err     error
}

// Iterate returns an iterator before the first key in [start, end). A nil bound is open.
func (s *Snapshot) Iterate(start, end []byte) *Iterator {
	if s.released.Load() {
		return &Iterator{err: ErrClosed}
	}
	it, err := s.pebble.NewIter(&pebble.IterOptions{LowerBound: start, UpperBound: end})
	if err != nil {
		return &Iterator{err: s.db.explain(err)}
	}
	s.db.users.Add(1)
	return &Iterator{db: s.db, pebble: it}
}

// Next moves to the next key, and returns false at the end or on an error.
func (it *Iterator) Next() bool {
	if it.pebble == nil {
		return false
	}
	if it.started {
		return it.pebble.Next()
	}
	it.started = true
	return it.pebble.First()
}

// Seek moves to the first key that is not below this one, and returns false if there is none.
func (it *Iterator) Seek(key []byte) bool {
	it.started = true
	return it.pebble != nil && it.pebble.Error() == nil && it.pebble.SeekGE(key)
}

// Key is valid until the iterator moves.
func (it *Iterator) Key() []byte { return it.pebble.Key() }

// Value is valid until the iterator moves.
func (it *Iterator) Value() []byte { return it.pebble.Value() }

// Close frees the iterator and returns the error that ended it, if any. It may be called again.
func (it *Iterator) Close() error {
	if it.pebble != nil {
		it.err, it.pebble = it.db.explain(it.pebble.Close()), nil
		it.db.done()
	}
	return it.err
}
