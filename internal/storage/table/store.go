package table

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/storage/manifest"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
	"github.com/weirdb/weir/internal/storage/wal"
	"github.com/weirdb/weir/internal/wait"
)

// Store is one shard's event tables. It is safe for concurrent use.
type Store struct {
	options Options
	id      string
	objects objstore.Store
	cache   *segment.Cache
	matches matchCache
	series  activeSeries
	log     *wal.Log

	life    context.Context // ends when all I/O must stop
	kill    context.CancelFunc
	working *wait.Work  // running calls and the background loop
	wake    wait.Wakeup // prompts the background loop
	claimed atomic.Bool // the epoch is won and the log is fenced
	fenced  atomic.Bool // a write has met a newer writer

	// Holding maintenance, by sending to it, gives the use of the fields below.
	maintenance chan struct{}
	manifests   *manifest.Writer[state]
	hasEpoch    bool
	filesNamed  uint64
	uploads     *uploads // nil outside withUploads
	collector   collector
	uncounted   map[ID]sizeNote // of the last sizeReport

	// admission queues the writes that need room, so a large one is not starved.
	admission chan struct{}
	// deleting admits one delete at a time, so that no two count the same row.
	deleting chan struct{}
	// headMu is held while the next active head is derived from the current one.
	headMu sync.Mutex

	mu          sync.Mutex
	view        view
	activeKeys  map[keyHash]keyEntry
	frozenKeys  map[keyHash]keyEntry
	busyKeys    map[keyHash]chan struct{} // closed when the write that holds the key ends
	reserved    int64                     // head bytes promised to writes under way
	pins        pins
	roomChanged wait.Wakeup // non-nil while a write waits for room
	committed   chan struct{}
	sealFailure error // of the last attempt
	counters    Counters
}

// ID returns the random identity that the store was given when it was created.
func (s *Store) ID() string { return s.id }

// Objects returns the shard's objects. The Store itself uses only the folders
// log, manifest, tables, keys and topics.
func (s *Store) Objects() objstore.Store { return s.objects }

// Confirm returns ErrFenced if a newer writer has opened the store.
func (s *Store) Confirm(ctx context.Context) error { return s.manifests.Confirm(ctx) }

// Fenced returns ErrFenced if a write has met a newer writer. It makes no request.
func (s *Store) Fenced() error {
	if s.fenced.Load() {
		return ErrFenced
	}
	return nil
}

// Committed returns a channel that is closed at the next commit. Call it before
// Snapshot, so as to miss none.
func (s *Store) Committed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.committed
}

// Close waits for running writes and seals the head, leaving no rows to replay.
// The store is closed even if that fails, and the log then still holds them.
func (s *Store) Close(ctx context.Context) error {
	if !s.working.Close() {
		return nil
	}
	defer s.kill()
	defer context.AfterFunc(ctx, s.kill)()
	s.working.Wait()
	err := s.log.Settle(s.life)
	if err == nil {
		err = s.maintain(ctx, s.sealAll)
	}
	if err == nil {
		err = s.maintain(ctx, s.applyDeletesBeforeClosing)
	}
	if err != nil {
		return fmt.Errorf("close the store: %w", err)
	}
	return nil
}

// Abandon stops at once, as a crash would. Nothing is written after it returns.
func (s *Store) Abandon() {
	s.kill()
	s.working.Close()
	s.working.Wait()
}

// enter admits a call that may write. On success the caller must call s.working.Done.
func (s *Store) enter() error {
	if !s.working.Begin() {
		return ErrClosed
	}
	err := s.Fenced()
	if err != nil {
		s.working.Done()
	}
	return err
}

func (s *Store) currentView() view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view
}
