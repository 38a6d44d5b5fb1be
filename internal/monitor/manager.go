// Package monitor evaluates queries on a schedule, keeps a state for each of their groups, and tells receivers of the changes.
//
// Invariants:
//   - A monitor has one evaluation at a time. It is never sampled, and an answer that is cut short is an error.
//   - A state and the events that led to it are stored in one commit, before anyone is told. If storage
//     fails or hangs they are told all the same, since an alert that repeats is better than none.
//   - Each receiver is sent events in order, at least once. History takes each once.
//   - Nothing is stored while no state changes and no group is pending.
//
// Lock order: editing, mutex, and then the summaries' own.
package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/monitor/notify"
	"github.com/weirdb/weir/internal/wait"
)

// What the API's changes can fail with, besides a *strict.Error.
var (
	ErrNotFound = errors.New("there is no such monitor")
	ErrExists   = errors.New("a monitor of this name exists already")
	ErrReadOnly = errors.New("this monitor is from the config file, and can be changed only there")
)

// Options configures a Manager, whose clock is the database's.
type Options struct {
	// Monitors are read-only, and valid.
	Monitors  []Definition
	Receivers []notify.Receiver
	// Examples are saved once in a store's life, and are then the user's.
	Examples []Definition
	// ExternalURL is where people reach the console.
	ExternalURL string
	Logger      *slog.Logger
}

// Manager holds the monitors of one database. It is safe for concurrent use.
type Manager struct {
	db                    *db.DB
	options               Options
	definitions, states   *db.Documents
	ask                   func(context.Context, *db.DB, *Definition, time.Time) (*answer, error)
	quickLimit, holdLimit time.Duration
	// The first outlet is the history.
	outlets []*outlet

	// editing keeps the definitions in memory in the order of those in the store.
	editing sync.Mutex

	mutex    sync.Mutex
	monitors map[string]*monitor
	journal  journal
	unsaved  unsaved
	// alertBytes is the size of all monitors' alerts.
	alertBytes int
	// wakeups are signalled when the loop that owns each may have work.
	quickWake, anyWake, saveWake wait.Wakeup
}

// monitor is guarded by the manager's mutex. Its definition is replaced, never changed.
type monitor struct {
	definition *Definition
	fromFile   bool
	state      state
	bytes      int

	due time.Time
	// cancel is set while it is being evaluated.
	cancel context.CancelFunc
	// slow keeps it out of the quick lane. crowdedOut says that its last try found the memory in use.
	slow, crowdedOut bool

	// last is nil until the definition has been evaluated.
	last                          *observation
	took                          time.Duration
	evaluations, failures, missed int64
}

// Open restores the monitors and their states. Run then evaluates them.
func Open(ctx context.Context, database *db.DB, options Options) (*Manager, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	m := &Manager{
		db: database, options: options, ask: ask, quickLimit: quickLimit, holdLimit: holdLimit, monitors: map[string]*monitor{},
		definitions: database.Documents("monitors", db.DocumentLimits{Count: MaxMonitors, Bytes: MaxDefinitionBytes}),
		states:      database.Documents("monitor-states", db.DocumentLimits{}),
		quickWake:   wait.NewWakeup(), anyWake: wait.NewWakeup(), saveWake: wait.NewWakeup(),
	}
	m.outlets = []*outlet{{wake: wait.NewWakeup()}}
	for _, r := range options.Receivers {
		client, err := notify.NewClient(r)
		if err != nil {
			return nil, fmt.Errorf("the receiver %s: %w", r.Name, err)
		}
		m.outlets = append(m.outlets, &outlet{name: r.Name, client: client, wake: wait.NewWakeup(), most: maxPageEvents, resolved: map[string]event{}})
	}
	if err := m.restore(ctx); err != nil {
		return nil, fmt.Errorf("restore the monitors: %w", err)
	}
	return m, nil
}

// Run evaluates, saves and notifies until ctx ends. It then saves once more.
func (m *Manager) Run(ctx context.Context) {
	var loops sync.WaitGroup
	start := func(wake wait.Wakeup, step func() (next time.Time)) { loops.Go(func() { m.loop(ctx, wake, step) }) }
	start(m.quickWake, func() time.Time { return m.evaluateNext(ctx, true) })
	start(m.anyWake, func() time.Time { return m.evaluateNext(ctx, false) })
	start(m.saveWake, func() time.Time { return m.saveIfDue(ctx) })
	for _, o := range m.outlets {
		start(o.wake, func() time.Time { return m.deliverNext(ctx, o) })
	}
	loops.Wait()
	for _, o := range m.outlets[1:] {
		o.client.Close()
	}
	m.saveAtStop(context.WithoutCancel(ctx))
}

// maxSleep bounds how long a jump of the clock goes unnoticed.
const maxSleep = 10 * time.Second

// loop repeats a step, which returns when it next has work, or zero if it cannot tell.
func (m *Manager) loop(ctx context.Context, wake wait.Wakeup, step func() time.Time) {
	for ctx.Err() == nil {
		pause := maxSleep
		if next := step(); !next.IsZero() {
			pause = min(pause, next.Sub(m.db.Now()))
		}
		wake.Await(ctx, pause)
	}
}

func (m *Manager) receiverNames() []string {
	var names []string
	for _, o := range m.outlets[1:] {
		names = append(names, o.name)
	}
	return names
}

// check finds a definition's mistakes with the help of the database.
func (m *Manager) check(ctx context.Context, d *Definition) error {
	if err := cmp.Or(d.Validate(), d.CheckReceivers(m.receiverNames())); err != nil {
		return err
	} else if d.Language == SQL {
		return checkSQL(ctx, m.db, d)
	}
	return d.checkQuery(m.db.SQL.DQLFunctions(ctx))
}

// Put durably saves a monitor, and evaluates it at once. Unless replace, the name must be new.
func (m *Manager) Put(ctx context.Context, d Definition, replace bool) error {
	if err := m.check(ctx, &d); err != nil {
		return err
	}
	return m.edit(ctx, d.Name, func(old *Definition) (*Definition, error) {
		if old != nil && !replace {
			return nil, ErrExists
		}
		return &d, nil
	})
}

// Pause stops a monitor and resolves its alerts, or starts it again.
func (m *Manager) Pause(ctx context.Context, name string, paused bool) error {
	return m.edit(ctx, name, func(old *Definition) (*Definition, error) {
		if old == nil {
			return nil, ErrNotFound
		}
		next := *old
		next.Paused = paused
		return &next, nil
	})
}

// Delete removes a monitor and resolves its alerts. Its history stays.
func (m *Manager) Delete(ctx context.Context, name string) error {
	return m.edit(ctx, name, func(old *Definition) (*Definition, error) {
		if old == nil {
			return nil, ErrNotFound
		}
		return nil, nil
	})
}

// edit stores only the definition. If the state is not saved in time, the next start draws the same consequences.
func (m *Manager) edit(ctx context.Context, name string, change func(old *Definition) (*Definition, error)) error {
	m.editing.Lock()
	defer m.editing.Unlock()
	var old monitor
	m.mutex.Lock()
	if found := m.monitors[name]; found != nil {
		old = *found
	}
	count := len(m.monitors)
	m.mutex.Unlock()
	if old.fromFile {
		return ErrReadOnly
	}
	next, err := change(old.definition)
	if err != nil || slices.Equal(encode(next), encode(old.definition)) {
		return err
	} else if old.definition == nil && count >= MaxMonitors {
		return fmt.Errorf("%w: there are %d monitors already, which is the limit", db.ErrDocument, count)
	}
	var document []byte
	if next != nil {
		document = encode(next)
	}
	// A client that leaves must not make it unknown whether the change was stored.
	if err := m.definitions.Change(context.WithoutCancel(ctx), name, func([]byte) ([]byte, error) { return document, nil }); err != nil {
		return err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.define(name, next, m.db.Now())
	return nil
}

// define gives a name its definition, or nil, and a time for the first evaluation.
func (m *Manager) define(name string, d *Definition, due time.Time) {
	mon := cmp.Or(m.monitors[name], new(monitor))
	if mon.cancel != nil {
		mon.cancel()
	}
	t := mon.state.begin(name, m.db.Now(), m.journal.Seq)
	t.adopt(d)
	m.commit(mon, t)
	mon.definition, mon.due, mon.last, m.monitors[name] = d, due, nil, mon
	if d == nil {
		delete(m.monitors, name)
		m.unsaved.note(name, true)
	}
	m.quickWake.Signal()
	m.anyWake.Signal()
	m.saveWake.Signal()
}

// commit makes a transition a monitor's state.
func (m *Manager) commit(mon *monitor, t *transition) {
	pending := slices.ContainsFunc(slices.Collect(maps.Values(t.Alerts)), func(a alert) bool { return a.State == Pending })
	if len(t.events) > 0 || pending || !slices.Equal(t.Summaries, mon.state.Summaries) {
		m.unsaved.note(t.name, len(t.events) > 0)
		m.saveWake.Signal()
	}
	m.alertBytes -= mon.bytes
	mon.state, mon.bytes = t.state, 0
	for _, a := range t.Alerts {
		mon.bytes += a.bytes()
	}
	m.alertBytes += mon.bytes
	m.journal.Seq, m.journal.fresh = t.seq, append(m.journal.fresh, t.events...)
	m.db.Summaries.Hold(t.name, t.Summaries)
}
