package relation

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

const (
	// Any of these prompts a checkpoint. They keep a replay to a few seconds.
	checkpointBytes   = 128 << 20
	checkpointObjects = 4096
	checkpointAge     = time.Minute
	// pollEvery is how soon the background notices age, Retain, released snapshots and free space.
	pollEvery = time.Second
)

// logObject is a stored log object other than a fence.
type logObject struct {
	size    int64
	used    int64  // by the chunks of the current version
	freedAt uint64 // the number of the version in which used fell to zero
}

// saved is the last checkpoint that is known to be durable.
type saved struct{ log, version uint64 }

// backlog is the log since the last checkpoint.
type backlog struct {
	bytes   int64
	objects int
	since   time.Time
}

func (b backlog) isLarge() bool { return b.bytes >= checkpointBytes || b.objects >= checkpointObjects }

func (s *Store) noteLogged(object *wal.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logObjects[object.Number] = logObject{size: object.Size}
	s.stats.Syncs++
	s.backlog.bytes += object.Size
	s.backlog.objects++
	if s.backlog.since.IsZero() {
		s.backlog.since = time.Now()
	}
	if s.backlog.isLarge() {
		s.wake.Signal()
	}
}

// Checkpoint saves the tables, and deletes the log that nothing needs any more. Writes go on meanwhile.
func (s *Store) Checkpoint(ctx context.Context) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.working.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	return s.maintenance.with(ctx, func() error { return s.checkpoint(ctx) })
}

func (s *Store) checkpoint(ctx context.Context) error {
	var captured *kv.Checkpoint
	var next saved
	var covered backlog
	idle := false
	err := s.writing.with(ctx, func() error {
		if idle = !s.claimed && s.Stats().Position <= s.saved.log<<positionBits; idle {
			return nil // It has been read-only, and has nothing to save.
		}
		return s.settle(ctx)
	})
	capture := func() (err error) {
		s.evacuate(ctx)
		s.mu.Lock()
		next, covered = saved{s.current.Log.Number, s.current.number}, s.backlog
		noted, err := s.note()
		s.mu.Unlock()
		if err == nil && !covered.since.IsZero() {
			captured, err = s.data.Capture(noted)
		}
		return err
	}
	if err == nil && !idle {
		err = s.applying.with(ctx, capture)
	}
	if captured != nil {
		_, err = captured.Upload(ctx)
	}
	s.mu.Lock()
	if err != nil {
		s.stats.CheckpointFailures++
	} else if captured != nil {
		s.stats.Checkpoints++
		s.saved, s.backlog = next, backlog{bytes: s.backlog.bytes - covered.bytes, objects: s.backlog.objects - covered.objects}
		if s.backlog.objects > 0 {
			s.backlog.since = time.Now()
		}
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.collect(ctx)
}

// note needs mu.
func (s *Store) note() ([]byte, error) {
	n := note{Version: noteVersion, progress: s.current.progress, Tables: s.current.tables, Used: map[uint64]int64{}}
	for number, object := range s.logObjects {
		if object.used > 0 {
			n.Used[number] = object.used
		}
	}
	return json.Marshal(n)
}

// thinObjects returns the log objects of which chunks use less than a quarter.
func (s *Store) thinObjects() map[uint64]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	thin := map[uint64]bool{}
	for number, object := range s.logObjects {
		if object.used > 0 && object.used < object.size/4 {
			thin[number] = true
		}
	}
	return thin
}

func (s *Store) evacuate(ctx context.Context) {
	thin := s.thinObjects()
	if len(thin) == 0 {
		return
	}
	if err := s.reshape(func(e *edit) error { return e.evacuate(ctx, thin) }); err != nil {
		s.options.Logger.Warn("cannot move rows out of the log", "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog.since.IsZero() {
		s.backlog.since = time.Now()
	}
}

// collect deletes the log objects that no replay, follower, checkpoint or snapshot needs.
// Fences stay, as in wal.Truncate.
func (s *Store) collect(ctx context.Context) error {
	numbers := s.garbage()
	names := make([]string, len(numbers))
	for i, number := range numbers {
		names[i] = wal.Series.Name(number)
	}
	if err := objstore.DeleteAll(ctx, s.objects, names); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, number := range numbers {
		delete(s.logObjects, number)
	}
	return nil
}

func (s *Store) garbage() (numbers []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	through := min(s.saved.log, objectsThrough(s.retained))
	for number, object := range s.logObjects {
		needed := number > through || object.used > 0 || object.freedAt > s.saved.version
		if !needed && object.freedAt > 0 {
			for v := range s.versions {
				needed = needed || v.number < object.freedAt && v.Log.Number >= number
			}
		}
		if !needed {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (s *Store) runBackground() {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for wake := s.wake; ; {
		select {
		case <-wake:
		case <-ticker.C:
		case <-s.working.Closing():
			return
		}
		err := s.maintenance.with(s.life, s.maintain)
		if err != nil && wake != nil && s.life.Err() == nil {
			s.options.Logger.Error("maintenance of the SQL tables is failing", "error", err)
		}
		if errors.Is(err, objstore.ErrFenced) {
			return
		}
		if wake = s.wake; err != nil {
			wake = nil // Only the clock prompts another attempt.
		}
	}
}

func (s *Store) maintain() error {
	if err := s.collect(s.life); err != nil { // first, as it may make room for the rest
		return err
	}
	s.mu.Lock()
	due := s.backlog.isLarge() || !s.backlog.since.IsZero() && time.Since(s.backlog.since) >= checkpointAge
	s.mu.Unlock()
	if due {
		return s.checkpoint(s.life)
	}
	if s.unsettled.Load() {
		return s.writing.with(s.life, func() error { return s.settle(s.life) })
	}
	return nil
}
