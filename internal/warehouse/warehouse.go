// Package warehouse keeps the sealed rows of event tables in a ClickHouse or Doris cluster, and lets queries read them there.
//
// Invariants:
//   - A snapshot reads a table's rows up to table.Offloaded.Through from the warehouse, and the later ones from the store.
//     That number advances, and the segments go, only once the warehouse is seen to hold exactly those rows.
//   - An answer is the one that the embedded store would give. SQL decides only what it is sure of, and Weir's
//     evaluator the rest; no text of a user reaches SQL but as a literal that the driver has quoted.
//   - A deleted or expired row is hidden by a condition until no snapshot can see it, and only then removed.
package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

// Defaults of Options.
const (
	DefaultDelay        = 30 * time.Second
	DefaultBacklogBytes = 10 << 30
)

const (
	pollEvery = 250 * time.Millisecond
	maxPause  = 5 * time.Second
	// linger keeps sealed rows here until summaries and views have almost surely read them, which spares the warehouse that.
	linger = time.Second
)

// Options configures a Warehouse. Zero selects a field's default.
type Options struct {
	// Driver is closed by whoever opened it.
	Driver driver.Driver
	// Delay is how long rows gather for a load, unless they fill the head sooner.
	Delay time.Duration
	// BacklogBytes is that of table.Offloading.
	BacklogBytes int64
	Attached     []Attachment
	Logger       *slog.Logger
}

// Warehouse is the cluster of one store. It is safe for concurrent use.
type Warehouse struct {
	options  Options
	driver   driver.Driver
	dialect  *driver.Dialect
	store    *table.Store
	attached map[table.ID]*attached

	// turn is held by whoever loads or commits a layout, and purging by whoever applies deletes.
	turn, purging sync.Mutex
	stop          func()

	loadedRows, failures, statements, returnedRows atomic.Int64

	mu                        sync.Mutex
	layouts                   map[table.ID]parsedLayout
	loadTrouble, purgeTrouble error
}

type parsedLayout struct {
	of *table.Offloaded
	*layout
}

// New returns a warehouse that is of use once it has been started.
func New(options Options) *Warehouse {
	options.Delay, options.BacklogBytes = cmp.Or(options.Delay, DefaultDelay), cmp.Or(options.BacklogBytes, DefaultBacklogBytes)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	w := &Warehouse{
		options: options, driver: options.Driver, dialect: options.Driver.Dialect(),
		attached: map[table.ID]*attached{}, layouts: map[table.ID]parsedLayout{}, stop: func() {},
	}
	for _, a := range options.Attached {
		w.attached[a.id()] = &attached{Attachment: a}
	}
	return w
}

// Offloading is for the options of the store.
func (w *Warehouse) Offloading() *table.Offloading {
	return &table.Offloading{BacklogBytes: w.options.BacklogBytes, Count: w.count, Sources: w.sources, CheckWritable: w.CheckWritable, Trouble: w.Trouble}
}

// Start begins to load, unless that is left to calls of Step. It needs no answer from the cluster.
func (w *Warehouse) Start(ctx context.Context, store *table.Store, manual bool) error {
	w.store = store
	snapshot := store.Snapshot()
	defer snapshot.Release()
	for _, id := range snapshot.Tables() {
		if w.IsAttached(id) {
			return fmt.Errorf("the index %s has rows of its own, so a table cannot be attached under that name", id.Index)
		} else if o := snapshot.Offloaded(id); o != nil {
			if _, err := w.layoutOf(o); err != nil {
				return err
			}
		}
	}
	if !manual {
		var running sync.WaitGroup
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		running.Go(func() { repeat(ctx, w.loadOrSeal) })
		running.Go(func() { repeat(ctx, func(ctx context.Context) (bool, error) { return false, w.purge(ctx) }) })
		w.stop = func() {
			cancel()
			running.Wait()
		}
	}
	return nil
}

// Stop ends loading. What was not finished is done again after the next Start.
func (w *Warehouse) Stop() { w.stop() }

func repeat(ctx context.Context, step func(context.Context) (more bool, err error)) {
	for pause := pollEvery; ctx.Err() == nil; {
		more, err := step(ctx)
		if err != nil {
			pause = min(2*pause, maxPause)
		} else if pause = pollEvery; more {
			continue
		}
		wait.For(ctx, pause)
	}
}

func (w *Warehouse) loadOrSeal(ctx context.Context) (more bool, err error) {
	if more, err = w.step(ctx, linger); err != nil {
		return more, err
	}
	return more, w.sealIfDue(ctx)
}

// sealIfDue is not for a warehouse that is down, whose backlog had better be a few large segments.
func (w *Warehouse) sealIfDue(ctx context.Context) error {
	snapshot := w.store.Snapshot()
	age, waiting := snapshot.UnsealedFor()
	if snapshot.Release(); !waiting || age < w.options.Delay {
		return nil
	}
	return w.store.Seal(ctx)
}

// Step loads some sealed rows of each table, and removes its dead ones. It reports whether it loaded any.
func (w *Warehouse) Step(ctx context.Context) (more bool, err error) {
	if more, err = w.step(ctx, 0); errors.Is(err, driver.ErrUnavailable) {
		return more, err
	}
	return more, cmp.Or(err, w.purge(ctx))
}

func (w *Warehouse) failure(doing string, id table.ID, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s %s in %s: %w", doing, id, w.driver, cause)
}

func (w *Warehouse) step(ctx context.Context, linger time.Duration) (more bool, err error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	defer func() { w.noteTrouble(ctx, &w.loadTrouble, err) }()
	defer exec.CatchPanic(&err)
	fail := func(doing string, id table.ID, cause error) { err = cmp.Or(err, w.failure(doing, id, cause)) }
	started, snapshot := time.Now(), w.store.Snapshot()
	var copied []*load
	for _, id := range snapshot.Tables() {
		if segments, through := snapshot.Waiting(id, roundBytes); len(segments) > 0 && !errors.Is(err, driver.ErrUnavailable) {
			l, failure := w.beginLoad(snapshot, id)
			if failure == nil {
				failure = l.copy(ctx, segments, through)
			}
			if fail("load", id, failure); failure == nil {
				copied = append(copied, l)
			}
		}
	}
	if snapshot.Release(); len(copied) > 0 {
		wait.For(ctx, linger-time.Since(started))
	}
	for _, l := range copied {
		fail("load", l.entry.Table, l.finish(ctx))
	}
	snapshot = w.store.Snapshot()
	defer snapshot.Release()
	for _, o := range snapshot.AllOffloaded() {
		if !errors.Is(err, driver.ErrUnavailable) {
			fail("remove expired rows of", o.Table, w.dropExpired(ctx, snapshot, o.Table))
		}
	}
	return len(copied) > 0, err
}

func (w *Warehouse) noteTrouble(ctx context.Context, last *error, err error) {
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		if w.failures.Add(1); *last == nil {
			w.options.Logger.Error("the warehouse is failing; rows are kept here meanwhile", "error", err)
		}
	case *last != nil:
		w.options.Logger.Info("the warehouse works again")
	}
	*last = err
}

// Trouble is the failure of the last attempt to load or remove rows, if it failed.
func (w *Warehouse) Trouble() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.loadTrouble, w.purgeTrouble)
}

// Stats counts from the start of the process.
type Stats struct {
	BacklogBytes, LoadedRows, Failures int64
	// Statements are those sent for queries, and ReturnedRows the rows and groups that they gave.
	Statements, ReturnedRows int64
}

// Stats describes the work so far.
func (w *Warehouse) Stats() Stats {
	return Stats{w.store.BacklogBytes(), w.loadedRows.Load(), w.failures.Load(), w.statements.Load(), w.returnedRows.Load()}
}

// layoutOf returns a layout that must not be changed.
func (w *Warehouse) layoutOf(o *table.Offloaded) (*layout, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known := w.layouts[o.Table]; known.of == o {
		return known.layout, nil
	}
	l, err := parseLayout(o)
	if err == nil {
		w.layouts[o.Table] = parsedLayout{o, l}
	}
	return l, err
}
