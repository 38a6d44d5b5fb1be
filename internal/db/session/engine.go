// Package session runs SQL statements: it joins the front end, the catalog, the tables and the views.
//
// Invariants:
//   - A statement commits wholly or not at all, and so does a transaction. Neither is answered before it is durable.
//   - A query reads its tables and views at one position, which holds every write acknowledged before it began.
//     A statement that writes, or follows a write of its transaction, may see tables at a later one than views.
//   - A definition changes in a commit of its own. A materialized view enters the catalog only once it is built
//     and checkpointed, and all that is built anew with it enters in the same commit.
//   - A statement may do what the access.Grant in its context allows. Every client can read the definitions.
package session

import (
	"context"
	"encoding/binary"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/cluster/spread"
	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/stream/summary"
	"github.com/weirdb/weir/internal/stream/view"
	"github.com/weirdb/weir/internal/warehouse"
)

// lastIDEntry holds the highest id that an object or instance has had.
const lastIDEntry = "ids/last"

// Options gives an Engine the rest of the database.
type Options struct {
	Tables *relation.Store
	Views  *view.Runtime
	Events *table.Store
	// Network is nil outside a cluster.
	Network peer.Network
	// Warehouse is nil without one.
	Warehouse *warehouse.Warehouse
	Topics    *topic.Store
	Spread    *spread.Shard
	// OpenEvents prepares to run the parts of a plan that read event tables. Call its Finish when it has run.
	OpenEvents func(ctx context.Context, root plan.Node, text string, account *memory.Account, summaries bool) (*EventRun, error)
	// QueryDQL answers without sampling. It waits for a turn of its own.
	QueryDQL func(ctx context.Context, request dql.Request, summaries bool, timeout time.Duration) (*DQLAnswer, error)
	// Admit waits for a query's turn, and returns what ends it.
	Admit func(ctx context.Context) (leave func(), err error)
	// Queries returns the memory that a query shares with others.
	Queries func(ctx context.Context) *memory.Budget
	// NoteQuery is told of each query that has ended. Other statements may hold passwords and rows, and are not told.
	NoteQuery    func(ctx context.Context, language, text string, started time.Time, rowsScanned int64, err error)
	Writes       *memory.Budget
	QueryTimeout time.Duration
	// Functions are written in Go by a program that embeds the database.
	Functions []*sql.Function
	Now       func() time.Time
	Logger    *slog.Logger
}

// EventRun is one query's use of the event tables.
type EventRun struct {
	*exec.Run
	// Seq is that of its snapshot.
	Seq uint64
	// Uses tells how summaries served it.
	Uses   []*summary.Use
	Finish func(succeeded bool)
}

// Engine is what all sessions share. It is safe for concurrent use.
type Engine struct {
	options Options
	catalog atomic.Pointer[catalog.Catalog]
	lastID  atomic.Uint64
	// defining is held while the catalog changes, but not while a view is built.
	defining sync.Mutex
	// doubted is a change that may or may not be committed. No other is made until that is known.
	doubted atomic.Pointer[change]

	fields   eventFields
	routines routines
	jobs     jobs
}

// Open reads the catalog. Call Start before any session.
func Open(options Options) (*Engine, error) {
	e := &Engine{options: options}
	return e, e.loadCatalog()
}

func (e *Engine) loadCatalog() error {
	snapshot := e.options.Tables.Snapshot(nil)
	defer snapshot.Release()
	entries, err := snapshot.Entries(catalog.EntryPrefix)
	if err != nil {
		return err
	}
	loaded, err := catalog.Load(entries)
	if err != nil {
		return err
	}
	e.catalog.Store(loaded)
	if last, size := binary.Uvarint(snapshot.Entry(lastIDEntry)); size > 0 {
		e.lastID.Store(max(e.lastID.Load(), last))
	}
	return nil
}

// Start sets the materialized views, subscriptions, feeds and sinks running.
func (e *Engine) Start(ctx context.Context) error {
	var definitions []view.Definition
	for _, o := range e.Catalog().All() {
		if o.Kind != catalog.MaterializedView {
			continue
		}
		definition, err := e.define(ctx, e.Catalog(), o)
		if err != nil {
			e.options.Logger.Error("a materialized view cannot run", "view", o.Name, "error", err)
			definition = view.Definition{ID: o.Instance, Name: o.Name, Broken: err}
		}
		definitions = append(definitions, definition)
	}
	if err := e.options.Views.Start(ctx, e.options.Events, definitions); err != nil {
		return err
	}
	for _, o := range e.Catalog().All() {
		if o.Kind.IsJob() {
			e.startJob(o)
		}
	}
	return nil
}

// Stop ends the engine's background work.
func (e *Engine) Stop() {
	running := e.jobs.list()
	for _, j := range running {
		j.cancel()
	}
	for _, j := range running {
		<-j.done
	}
}

// Catalog returns the present definitions.
func (e *Engine) Catalog() *catalog.Catalog { return e.catalog.Load() }

func (e *Engine) newID() uint64 { return e.lastID.Add(1) }
