// Package view keeps materialized views up to date. Each commit of the tables' log is pushed through
// all live views as one step, after it is acknowledged. Rows of event tables and the passing of time
// enter that log as ticks, so replaying it gives every view the same steps again.
//
// Invariants:
//   - Between steps, every live view is at the same position of the log.
//   - A view that is not live belongs to its own goroutine, which backfills or restores it and then replays
//     the log until it can join the others. Neither writes nor other views wait for it.
//   - A checkpoint holds the state of all live views at one position. The log, the changelogs of
//     views and the rows of event tables are kept from the last checkpoint of each view that reads them.
//   - A view's id is above those of the views that it reads, and its plan never changes.
package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/storage/table"
)

// Defaults of Options.
const (
	DefaultCheckpointEvery = 10 * time.Second
	DefaultChangelogBytes  = 256 << 20
)

// ErrGone reports a view that has been dropped or replaced.
var ErrGone = errors.New("the materialized view was dropped or replaced")

// ErrClosed reports a runtime that is stopping.
var ErrClosed = errors.New("the database is shutting down")

// Options configures a Runtime.
type Options struct {
	Disk kv.Options
	// StateBytes returns the memory that cached state may take now.
	StateBytes func() int64
	// QueueBytes bounds the commits that wait for their step. Writers wait beyond it.
	QueueBytes      int64
	CheckpointEvery time.Duration
	// ChangelogBytes is about how much of each view's changes stay available to subscribers.
	ChangelogBytes int64
	Now            func() time.Time
	Logger         *slog.Logger
	// Manual leaves checkpoints to the caller, and ticks to readers.
	Manual bool
}

// Runtime runs views. It is safe for concurrent use.
type Runtime struct {
	options Options
	tables  *relation.Store
	events  *table.Store
	disk    *kv.DB
	pool    state.Pool
	queue   queue
	// littered says that Start could not erase the state of views that never entered the catalog, whose ids may come again.
	littered bool

	life    context.Context
	kill    context.CancelFunc
	working sync.WaitGroup

	// These belong to the stepper.
	at     mark
	live   []*view // in order of id
	relief relief

	occupant atomic.Pointer[occupant]

	// uploading is held from the barrier of a checkpoint until it is durable.
	uploading chan struct{}
	// eventHold is the sequence number from which event tables keep their history.
	eventHold atomic.Uint64
	// rewake prompts the ticker to look at what the views need.
	rewake chan struct{}
	// deleted prompts an early checkpoint.
	deleted chan struct{}

	mu        sync.Mutex
	views     map[uint64]*view
	published mark          // at, as of the last step
	changed   chan struct{} // closed at the next step or change of a view's phase
	restored  *note         // until Start
	saved     CheckpointStats
}

// Open reads the last checkpoint. Call Start once the event tables are open.
func Open(ctx context.Context, objects objstore.Store, tables *relation.Store, options Options) (*Runtime, error) {
	options.CheckpointEvery = cmp.Or(options.CheckpointEvery, DefaultCheckpointEvery)
	options.ChangelogBytes = cmp.Or(options.ChangelogBytes, DefaultChangelogBytes)
	disk, encoded, err := kv.Open(ctx, objects, options.Disk)
	if err != nil {
		return nil, fmt.Errorf("open the state of views: %w", err)
	}
	r := &Runtime{
		options: options, tables: tables, disk: disk, views: map[uint64]*view{},
		uploading: make(chan struct{}, 1), rewake: make(chan struct{}, 1), deleted: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if r.restored, err = readNote(encoded); err != nil {
		return nil, errors.Join(err, disk.Close())
	}
	r.saved.mark = r.restored.Mark
	for _, v := range r.restored.Views {
		r.saved.views = append(r.saved.views, v.ID)
	}
	r.life, r.kill = context.WithCancel(context.WithoutCancel(ctx))
	r.pool.Disk = stateDisk{disk}
	r.pool.SetLimit(options.StateBytes())
	r.queue.init(options.QueueBytes)
	if r.eventHold.Store(math.MaxUint64); slices.ContainsFunc(r.restored.Views, func(v savedView) bool { return v.ReadsEvents }) {
		r.eventHold.Store(r.restored.Mark.Seq)
	}
	return r, nil
}

// EventHold is for table.Options.Hold.
func (r *Runtime) EventHold() uint64 { return r.eventHold.Load() }

// Start restores the views of the catalog, and replays the log from their checkpoint. Those that it lacks
// are built in the background. After an error, call Abandon.
func (r *Runtime) Start(ctx context.Context, events *table.Store, definitions []Definition) error {
	r.events = events
	checkpoint := r.restored
	base := newBase(r.disk.Snapshot())
	defer base.release()
	slices.SortFunc(definitions, func(a, b Definition) int { return cmp.Compare(a.ID, b.ID) })
	var unbuilt []*view
	for _, definition := range definitions {
		v := r.register(definition)
		saved := checkpoint.find(v)
		switch {
		case v.Broken != nil:
			r.setPhase(v, Failed, v.Broken)
		case saved == nil || slices.ContainsFunc(v.upstream, func(u *view) bool { return u.phase != Live }):
			unbuilt = append(unbuilt, v)
		default:
			v.adopt(base, checkpoint.Mark, *saved)
			if err := v.open(base); err != nil {
				return fmt.Errorf("restore the materialized view %s: %w", v.Name, err)
			}
			v.log.restore(*saved, checkpoint.Mark.Position)
			v.phase, r.live = Live, append(r.live, v)
		}
	}
	if err := r.eraseAllBut(r.live, checkpoint.Mark.Position); errors.Is(err, objstore.ErrFull) {
		r.littered = true
	} else if err != nil {
		return err
	}
	if r.at = checkpoint.Mark; len(r.live) == 0 {
		now := r.tables.Snapshot(nil)
		r.at = mark{Position: now.Position()}.with(now.Entry(tickEntry))
		now.Release()
	}
	r.published, r.restored = r.at, nil
	r.working.Go(r.runSteps)
	// The replay waits for room in the queue, and until it ends nobody can drop a view whose step has no end.
	defer r.watchSteps(longPatience, func(o *occupant) { o.interrupt(errInterrupted) })()
	if err := r.tables.Follow(ctx, r.at.Position, r.queue.addCommit); err != nil {
		return fmt.Errorf("replay the log into views: %w", err)
	}
	r.updateHolds()
	for _, v := range unbuilt {
		r.options.Logger.Info("building a materialized view that has no usable checkpoint", "view", v.Name)
		r.working.Go(func() { r.revive(v) })
	}
	if !r.options.Manual {
		// The first rows must not come under the time of the last stop, or a ttl would take them at once.
		// If that cannot be logged, neither can they, and the ticker reports why.
		_ = r.tick(ctx, false, slices.ContainsFunc(r.all(), func(v *view) bool { return v.readsClock }))
		r.working.Go(r.runTicks)
		r.working.Go(r.runUpkeep)
	}
	return nil
}

func (r *Runtime) register(definition Definition) *view {
	r.mu.Lock()
	defer r.mu.Unlock()
	v := newView(r, definition)
	r.views[v.ID] = v
	return v
}

func (r *Runtime) find(id uint64) *view {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.views[id]
}

func (r *Runtime) all() []*view {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.views), func(a, b *view) int { return cmp.Compare(a.ID, b.ID) })
}

// announce wakes whoever waits for a change. The caller holds mu.
func (r *Runtime) announce() {
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *Runtime) setPhase(v *view, phase Phase, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if v.phase != dropped {
		v.phase, v.cause = phase, cause
	}
	r.announce()
}

// await returns when done does, which it calls under mu at each change.
func (r *Runtime) await(ctx context.Context, done func() (bool, error)) error {
	for {
		r.mu.Lock()
		finished, err := done()
		changed := r.changed
		r.mu.Unlock()
		if finished || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		case <-r.life.Done():
			return ErrClosed
		}
	}
}

// updateHolds lets the log and the event tables forget what no view can need again.
func (r *Runtime) updateHolds() {
	r.mu.Lock()
	position, seq := r.published.Position, uint64(math.MaxUint64)
	for _, v := range r.views {
		hold := func(from mark) {
			if position = min(position, from.Position); v.readsEvents || v.Broken != nil {
				seq = min(seq, from.Seq)
			}
		}
		if v.phase != Failed {
			hold(v.needs)
		}
		// The next start restores whatever the checkpoint has, even a view that cannot run now.
		if slices.Contains(r.saved.views, v.ID) {
			hold(r.saved.mark)
		}
	}
	r.tables.Retain(position)
	before := r.eventHold.Swap(seq)
	r.mu.Unlock()
	if seq > before {
		r.events.HoldMoved()
	}
}

// SetWorkers changes a view's parallelism from its next step on.
func (r *Runtime) SetWorkers(id uint64, workers int) {
	if v := r.find(id); v != nil {
		v.workers.Store(int32(workers))
	}
}

// Drop stops a view and erases its state. Drop the views that read it first.
func (r *Runtime) Drop(id uint64) {
	v := r.find(id)
	if v == nil {
		return
	}
	r.setPhase(v, dropped, nil)
	v.stop()
	// If the runtime is closing, the next start erases the state.
	_ = r.barrier(r.life, func() { r.live = slices.DeleteFunc(r.live, func(other *view) bool { return other == v }) })
	v.owner.Lock()
	defer v.owner.Unlock()
	r.mu.Lock()
	delete(r.views, id)
	r.mu.Unlock()
	if r.life.Err() == nil {
		v.discard()
		r.updateHolds()
	}
}

// Close takes a last checkpoint, which leaves nothing to replay, unless a long step is in its way.
// The tables must have no more writers.
func (r *Runtime) Close(ctx context.Context) error {
	defer r.Abandon()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer r.watchSteps(longPatience, func(*occupant) { giveUp(errInterrupted) })()
	err := r.Checkpoint(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errInterrupted) {
		r.options.Logger.Warn("a materialized view is in a long step, so the next start replays the log from the last checkpoint")
		return nil
	}
	return err
}

// Abandon stops at once, as a crash would.
func (r *Runtime) Abandon() {
	r.kill()
	r.queue.close()
	r.working.Wait()
	for _, v := range r.all() {
		v.owner.Lock()
		v.adopt(nil, mark{}, savedView{})
		v.owner.Unlock()
	}
	r.pool.Turn.Lock()
	defer r.pool.Turn.Unlock()
	_ = r.disk.Close() // All that counts is in the checkpoint.
}
