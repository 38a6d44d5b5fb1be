package relation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
	"github.com/weirdb/weir/internal/wait"
)

// Store is safe for concurrent use.
type Store struct {
	options Options
	objects objstore.Store
	data    *kv.DB
	log     *wal.Log

	life    context.Context // ends when all I/O must stop
	kill    context.CancelFunc
	working *wait.Work // running writes and the background loop
	wake    wait.Wakeup

	maintenance turn // held by a checkpoint or a collection
	writing     turn // held while a commit is prepared
	// unsettled says that settle must succeed before the next writer runs.
	unsettled atomic.Bool

	// Holding writing gives the use of these. logged is the last commit submitted since the store was settled.
	claimed bool
	logged  *wal.Pending

	// Holding applying gives the use of these, and lets current be read without mu.
	applying     turn
	opening      bool
	unapplied    []*wal.Commit // durable, and kept from being applied by applyFailure
	applyFailure error
	follower     func(*Commit)

	// delivering is held from when commits become visible until the follower has had them.
	delivering sync.Mutex

	mu         sync.Mutex
	current    *version
	versions   map[*version]struct{} // those in use
	queue      []*queued
	logObjects map[uint64]logObject
	saved      saved
	backlog    backlog
	retained   uint64
	stats      Stats
}

// Stats describes a Store. Its counters start at Open.
type Stats struct {
	Position    uint64
	Tables      int
	Rows, Bytes int64 // of all tables
	// LogObjects and LogBytes cover all of the log that is kept, with the chunks in it.
	LogObjects int
	LogBytes   int64
	// ReplayBytes is the log since the last checkpoint.
	ReplayBytes int64

	Commits int64
	// Syncs counts the log objects that held those commits, and CommitFailures the commits that failed.
	Syncs, CommitFailures           int64
	Checkpoints, CheckpointFailures int64
}

// Open recovers the store, or creates one, and fences any earlier writer. On a full disk
// it opens for reading, and starts to accept writes when there is space.
func Open(ctx context.Context, objects objstore.Store, options Options) (*Store, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	data, noted, err := kv.Open(ctx, objects, kv.Options{Dir: options.Dir, Bytes: options.Bytes, Logger: options.Logger})
	if err != nil {
		return nil, fmt.Errorf("open the SQL tables: %w", err)
	}
	s := &Store{
		options: options, objects: objects, data: data, working: wait.NewWork(), wake: wait.NewWakeup(),
		maintenance: make(turn, 1), writing: make(turn, 1), applying: make(turn, 1), logObjects: map[uint64]logObject{},
	}
	s.life, s.kill = context.WithCancel(context.WithoutCancel(ctx))
	s.current = &version{store: s, data: data.Snapshot(), tables: map[uint64]table{}, entries: map[string]entry{}, users: 1}
	s.versions = map[*version]struct{}{s.current: {}}
	stop := context.AfterFunc(ctx, s.kill)
	if err = s.restore(noted); !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		s.Abandon()
		return nil, fmt.Errorf("open the SQL tables: %w", err)
	}
	s.stats = Stats{}
	if !options.Manual {
		s.working.Go(s.runBackground)
	}
	return s, nil
}

func (s *Store) restore(noted []byte) error {
	n, err := decodeNote(noted)
	if err != nil {
		return err
	}
	s.current.progress, s.saved.log = n.progress, n.Log.Number
	maps.Copy(s.current.tables, n.Tables)
	if err := s.current.loadEntries(); err != nil {
		return err
	}
	listed, err := wal.Series.List(s.life, s.objects)
	if err != nil {
		return err
	}
	for _, object := range listed {
		if !wal.IsFence(object) {
			s.logObjects[object.Number] = logObject{size: object.Size}
		}
	}
	for number, used := range n.Used {
		s.logObjects[number] = logObject{size: s.logObjects[number].size, used: used}
	}
	s.log = wal.New(s.life, wal.Config{Store: s.objects, After: n.Log, Epoch: s.data.Epoch(), Confirm: s.data.Confirm, Apply: s.receive})
	s.opening = true
	s.unsettled.Store(true)
	if err = s.settle(s.life); errors.Is(err, objstore.ErrFull) && s.applyFailure == nil {
		s.options.Logger.Warn("storage is full; SQL tables are read-only until there is space")
		err = s.log.Replay(s.life)
	}
	s.opening = false
	return err
}

func (v *version) loadEntries() error {
	it := v.data.Iterate([]byte{entryPrefix}, []byte{entryPrefix + 1})
	defer it.Close()
	for it.Next() {
		r := codec.NewReader(bytes.Clone(it.Value()))
		name, serial := string(it.Key()[1:]), r.Uvarint()
		if v.entries[name] = (entry{r.Take(r.Remaining()), serial}); r.Err() != nil {
			return objstore.Corrupt("entry "+name, "%w", r.Err())
		}
	}
	return it.Close()
}

// Stats returns the present figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Position, stats.Tables, stats.LogObjects, stats.ReplayBytes = s.current.Position, len(s.current.tables), len(s.logObjects), s.backlog.bytes
	for _, t := range s.current.tables {
		stats.Rows, stats.Bytes = stats.Rows+t.Rows, stats.Bytes+t.Bytes
	}
	for _, object := range s.logObjects {
		stats.LogBytes += object.size
	}
	return stats
}

// Close waits for running writes and takes a checkpoint, leaving nothing to replay for the tables.
// The store is closed even if that fails, and the log then still holds every commit.
func (s *Store) Close(ctx context.Context) error {
	if !s.working.Close() {
		return nil
	}
	defer s.shutDown()
	defer context.AfterFunc(ctx, s.kill)()
	s.working.Wait()
	if err := s.maintenance.with(ctx, func() error { return s.checkpoint(ctx) }); err != nil {
		return fmt.Errorf("close the SQL tables: %w", err)
	}
	return nil
}

// Confirm returns objstore.ErrFenced if a newer writer has opened the store.
func (s *Store) Confirm(ctx context.Context) error { return s.data.Confirm(ctx) }

// Abandon stops as a crash would. Nothing is written after it returns. Like Close, it waits for the follower's visit.
func (s *Store) Abandon() {
	s.kill()
	first := s.working.Close()
	if s.working.Wait(); first {
		s.shutDown()
	}
}

func (s *Store) shutDown() {
	s.kill()
	// Snapshots that are taken from now on have the last entries, and fail to read rows.
	s.mu.Lock()
	last := s.current
	closed := *last
	s.current, closed.users = &closed, 1
	err := s.data.Close()
	closed.data = s.data.Snapshot()
	s.mu.Unlock()
	if last.release(); err != nil {
		s.options.Logger.Warn("closing the SQL tables' working files failed", "error", err)
	}
}

// enter admits a call that may write. On success the caller must call s.working.Done.
func (s *Store) enter() error {
	if !s.working.Begin() {
		return ErrClosed
	}
	return nil
}
