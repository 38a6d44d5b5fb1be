// Package db opens the parts of a Weir database and joins them: the event tables, the
// summaries in front of them, SQL's tables and views, and the memory that writes and queries may use.
//
// Invariants:
//   - A committed write is durable, and the next query sees all of it.
//   - A query reads one snapshot, and gives the same answer with or without summaries,
//     unless the answer says that it is sampled.
//   - Each part has a fixed share of Options.Memory, so none can starve another.
//   - No call reads or writes more than the access.Grant in its context allows.
package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/cluster/gather"
	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/cluster/spread"
	"github.com/weirdb/weir/internal/datasource"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/udf"
	"github.com/weirdb/weir/internal/storage/backup"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/stream/summary"
	"github.com/weirdb/weir/internal/stream/view"
	"github.com/weirdb/weir/internal/warehouse"
)

// Limits of Options.
const (
	DefaultMemory       = 1 << 30
	MinMemory           = 64 << 20
	DefaultQueryTimeout = time.Minute
)

// Options configures a DB. Zero selects a field's default.
type Options struct {
	// Memory is what the whole process may use.
	Memory       int64
	QueryTimeout time.Duration
	// MaxQueries may run at once. The default follows from Memory and the processors.
	MaxQueries int
	// SlowQuery, unless zero, is the time from which a query is logged.
	SlowQuery time.Duration
	Retention []table.Limit
	MaxSeries int
	// Warehouse, if it has a driver, holds the rows of every namespace but metrics.
	Warehouse warehouse.Options
	// Node is shared by the shards of one process. By default it is made from Memory and MaxQueries.
	Node *Node
	// Network is nil outside a cluster. Shard is the one to open there, and only shard 0 answers queries and SQL.
	Network peer.Network
	Shard   int
	// WorkDir holds the working files of SQL tables and views. Without it they are in a data directory, or else in memory.
	WorkDir string
	// TopicDefaults apply to topics that lack these settings.
	TopicDefaults topic.Settings
	// SampleRows is the size of a sample, and of the largest scan that is not replaced by one.
	SampleRows      int64
	DisableSampling bool
	// CheckpointEvery, ChangelogBytes and StepLimit are those of view.Options.
	CheckpointEvery time.Duration
	ChangelogBytes  int64
	StepLimit       time.Duration
	// Functions are written in Go.
	Functions []*sql.Function
	Now       func() time.Time
	Logger    *slog.Logger

	// Manual turns background work off, so that a test decides when it happens.
	Manual bool
	// These override what Memory implies.
	SummaryBytes, ViewStateBytes int64
	BackfillRows                 int
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	*Node
	Store     *table.Store
	Topics    *topic.Store
	Spread    *spread.Shard
	Summaries *summary.Manager
	Tables    *relation.Store
	Views     *view.Runtime
	SQL       *session.Engine
	// Warehouse is nil without one.
	Warehouse *warehouse.Warehouse

	options Options
	objects *backup.Source
	sources datasource.Router
	// leave is called once, when the database stops using its node.
	leave func()

	// followers is set on the first shard of a cluster, and released on the others.
	followers *followers
	released  atomic.Uint64
	// knownShards is what other nodes have said, which may be more than the network knows yet.
	knownShards atomic.Uint64
}

// Open recovers the database in an object store, or creates one.
func Open(ctx context.Context, objects objstore.Store, options Options) (*DB, error) {
	if options.Node == nil {
		options.Node = NewNode(options.Memory, options.MaxQueries)
	}
	if options.Node.memory < MinMemory {
		return nil, fmt.Errorf("--memory must be at least %s", memory.Size(MinMemory))
	}
	options.QueryTimeout = cmp.Or(options.QueryTimeout, DefaultQueryTimeout)
	options.SampleRows = cmp.Or(options.SampleRows, DefaultSampleRows)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	db := &DB{Node: options.Node, options: options, objects: backup.NewSource(objects, options.Logger)}
	db.shards.Add(1)
	db.leave = sync.OnceFunc(func() { db.shards.Add(-1) })
	if err := db.open(ctx, db.objects); err != nil {
		db.Abandon()
		return nil, err
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, objects objstore.Store) (err error) {
	options := &db.options
	offloading := db.prepareWarehouse()
	if db.sources.SkipAttached = options.Shard != 0; options.Network != nil && options.Shard == 0 {
		db.followers = newFollowers(db)
	}
	if err := cmp.Or(backup.CheckWhole(ctx, objects), db.checkAlone(ctx, objects)); err != nil {
		return err
	} else if err := db.openSQLStores(ctx, objects); err != nil {
		return err
	}
	// A start that another has overtaken must not take the event tables from it, nor then serve.
	if err := db.Tables.Confirm(ctx); err != nil {
		return err
	}
	db.Topics, err = topic.New(topic.Options{
		Defaults: options.TopicDefaults, SegmentBytes: min(db.share(headShare)/8, topic.DefaultSegmentBytes), Shard: options.Shard, Now: options.Now,
	})
	if err != nil {
		return err
	}
	db.Store, err = table.Open(ctx, objects, table.Options{
		HeadBytes: db.share(headShare), CacheBytes: db.share(cacheShare), Cache: db.cache, Sharers: db.sharers, Now: options.Now, Logger: options.Logger, Manual: options.Manual,
		Retention: options.Retention, MaxSeries: options.MaxSeries, CompileFilter: compileFilter, Hold: db.eventHold, Guest: db.Topics,
		Offloading: offloading, Shard: options.Shard,
	})
	if err != nil {
		return err
	}
	db.Spread = spread.New(spread.Options{
		Store: db.Topics, Network: options.Network, Shard: options.Shard, Logger: options.Logger,
		Pinned: func(name string) bool { return db.SQL.PublishesTo(name) },
	})
	if err := db.startWarehouse(ctx); err != nil {
		return err
	} else if err := db.openSQL(); err != nil {
		return err
	} else if err := db.SQL.CheckFunctions(ctx); err != nil {
		return err
	}
	db.Summaries, err = summary.Open(ctx, db.Store, summary.Options{
		Bytes: cmp.Or(options.SummaryBytes, db.share(summaryShare)), BackfillRows: options.BackfillRows, Sources: db.sources, Sharers: db.sharers,
		Library:     func(name string) *expr.Function { return lookUp(name, db.SQL.Library()) },
		States:      func(name string) *agg.Type { return db.SQL.Library().State(name) },
		Definitions: func() any { return db.SQL.Catalog() },
		Pins:        db.Documents("pins", DocumentLimits{Count: summary.MaxPins, Bytes: 4 << 10}),
		Now:         options.Now, Logger: options.Logger, Manual: options.Manual,
	})
	if err != nil {
		return err
	}
	if err := db.Tables.Confirm(ctx); err != nil {
		return err
	}
	if err := db.SQL.Start(ctx); err != nil || db.followers == nil || options.Manual {
		return err
	}
	db.followers.start(ctx)
	return nil
}

// lookUp finds a function of DQL, of SQL or of a user.
func lookUp(name string, users udf.Library) *expr.Function {
	if fn := gather.Library(name); fn != nil {
		return fn
	}
	return users.Function(name)
}

// Now reads the database's clock.
func (db *DB) Now() time.Time { return db.options.Now() }

// Close checkpoints the views and tables, saves the summaries and seals the store. No call may be running or follow.
func (db *DB) Close(ctx context.Context) error {
	defer db.leave()
	db.SQL.Stop()
	db.stopBackground()
	err := errors.Join(db.Views.Close(ctx), db.Tables.Close(ctx))
	db.Summaries.Close(ctx)
	return errors.Join(err, db.Store.Close(ctx))
}

// Abandon stops at once, as a crash would.
func (db *DB) Abandon() {
	defer db.leave()
	if db.SQL != nil {
		db.SQL.Stop()
	}
	db.stopBackground()
	if db.Views != nil {
		db.Views.Abandon()
	}
	if db.Tables != nil {
		db.Tables.Abandon()
	}
	if db.Summaries != nil {
		db.Summaries.Abandon()
	}
	if db.Store != nil {
		db.Store.Abandon()
	}
}

func (db *DB) stopBackground() {
	if db.Spread != nil {
		db.Spread.Stop()
	}
	if db.Warehouse != nil {
		db.Warehouse.Stop()
	}
	if db.followers != nil {
		db.followers.stop()
	}
}
