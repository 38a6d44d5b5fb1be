package summary

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weirdb/weir/internal/datasource"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/wait"
)

// Options configures a Manager.
type Options struct {
	// Bytes bounds the states kept. Changes being computed may take a third as much again.
	Bytes int64
	// Sharers, if set, returns how many managers share that evenly now.
	Sharers func() int64
	Sources datasource.Router
	// Library finds the functions of restored summaries.
	Library expr.Library
	// States, if set, finds the types of state that package agg lacks.
	States func(name string) *agg.Type
	// Definitions, if set, returns a comparable value that changes when those two may have lost something.
	Definitions func() any
	Pins        PinStore
	Now         func() time.Time
	Logger      *slog.Logger
	// BackfillRows is about how many rows of history one step reads. It applies an eighth as many new ones. Zero selects the default.
	BackfillRows int
	// Manual leaves all upkeep to calls of Step.
	Manual bool
}

// Manager admits, maintains, saves and evicts the summaries of one store.
type Manager struct {
	store   *table.Store
	options Options
	working *memory.Budget

	// turn is held by whoever acts as the maintainer, and guards the fields below it.
	turn        sync.Mutex
	lastObject  uint64
	rotation    int
	definitions any
	// stride is how many new rows a step applies at most.
	stride uint64
	// retryAt is when the warehouse, having failed, may be asked for history again.
	retryAt time.Time

	// pinning keeps the pins in memory in the order of those in the store.
	pinning sync.Mutex

	wake wait.Wakeup
	stop context.CancelFunc
	done chan struct{}

	mutex     sync.Mutex
	summaries map[string]*summary
	sightings *simplelru.LRU[string, sighting]
	pins      pins
	// progress is closed and replaced after each step.
	progress chan struct{}
	counters Counters
}

// Open restores the saved summaries and starts to maintain them.
func Open(ctx context.Context, store *table.Store, options Options) (*Manager, error) {
	options.BackfillRows = cmp.Or(options.BackfillRows, defaultBackfillRows)
	sightings, err := simplelru.NewLRU[string, sighting](maxSightings, nil)
	if err != nil {
		return nil, err
	}
	users, err := options.Pins.All()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		store: store, options: options, working: memory.NewBudget("building summaries", options.Bytes/3),
		wake: wait.NewWakeup(), done: make(chan struct{}), progress: make(chan struct{}),
		summaries: map[string]*summary{}, sightings: sightings,
		pins: pins{users, map[string]map[string]bool{}, map[string][]string{}},
	}
	m.stride = m.longestStride()
	if err := m.restore(ctx); err != nil {
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	m.stop = stop
	go func() {
		defer close(m.done)
		if !options.Manual {
			m.maintain(background)
		}
	}()
	return m, nil
}

func (m *Manager) budget() int64 {
	if m.options.Sharers == nil {
		return m.options.Bytes
	}
	return m.options.Bytes / m.options.Sharers()
}

// Bytes returns what the summaries held at the maintainer's last step.
func (m *Manager) Bytes() int64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.held()
}

func (m *Manager) held() (bytes int64) {
	for _, s := range m.summaries {
		bytes += s.status.bytes
	}
	return bytes
}

// Abandon stops upkeep without saving, as a crash would.
func (m *Manager) Abandon() {
	m.stop()
	<-m.done
}

// Close stops upkeep and saves what has changed. A failure to save is only logged.
func (m *Manager) Close(ctx context.Context) {
	m.Abandon()
	m.turn.Lock()
	defer m.turn.Unlock()
	for _, s := range m.list() {
		if s.changed || s.savedSeq != s.body.applied {
			m.save(ctx, s)
		}
	}
}
