// Package db opens the parts of a Weir database and joins them: the store, the
// summaries in front of it, and the memory that writes and queries may use.
//
// Invariants:
//   - A committed write is durable, and the next query sees all of it.
//   - A query reads one snapshot, and gives the same answer with or without summaries,
//     unless the answer says that it is sampled.
//   - Each part has a fixed share of Options.Memory, so none can starve another.
package db

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/scalar"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/stream/summary"
)

// Limits of Options.
const (
	DefaultMemory       = 1 << 30
	MinMemory           = 64 << 20
	DefaultQueryTimeout = time.Minute
)

// maxUncountedBytes is set aside, up to half of all memory, for what no share counts: the
// program itself, the buffers of parsers, seals and scans, and garbage not yet collected.
const maxUncountedBytes = 128 << 20

// bytesPerReader keeps the buffers of concurrent queries within that.
const bytesPerReader = 32 << 20

// Shares of the remaining memory, in percent.
const (
	headShare    = 15
	cacheShare   = 20
	summaryShare = 16
	writeShare   = 24
	queryShare   = 17
)

// Options configures a DB. Zero selects a field's default.
type Options struct {
	// Memory is what the whole process may use.
	Memory       int64
	QueryTimeout time.Duration
	Retention    []table.Limit
	MaxSeries    int
	// SampleRows is the size of a sample, and of the largest scan that is not replaced by one.
	SampleRows      int64
	DisableSampling bool
	Now             func() time.Time
	Logger          *slog.Logger

	// Manual turns background work off, so that a test decides when it happens.
	Manual bool
	// SummaryBytes and BackfillRows override what Memory implies.
	SummaryBytes int64
	BackfillRows int
}

// DB is an open database. It is safe for concurrent use.
type DB struct {
	Store     *table.Store
	Summaries *summary.Manager

	options         Options
	writes, queries *memory.Budget
	// writers and readers hold a token for each write being parsed and each query running.
	writers, readers gate
}

// Open recovers the database in an object store, or creates one.
func Open(ctx context.Context, objects objstore.Store, options Options) (*DB, error) {
	options.Memory = cmp.Or(options.Memory, DefaultMemory)
	if options.Memory < MinMemory {
		return nil, fmt.Errorf("--memory must be at least %s", memory.Size(MinMemory))
	}
	options.QueryTimeout = cmp.Or(options.QueryTimeout, DefaultQueryTimeout)
	options.SampleRows = cmp.Or(options.SampleRows, DefaultSampleRows)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	share := func(percent int64) int64 {
		return (options.Memory - min(options.Memory/2, maxUncountedBytes)) / 100 * percent
	}
	store, err := table.Open(ctx, objects, table.Options{
		HeadBytes: share(headShare), CacheBytes: share(cacheShare), Now: options.Now, Logger: options.Logger, Manual: options.Manual,
		Retention: options.Retention, MaxSeries: options.MaxSeries, CompileFilter: compileFilter,
	})
	if err != nil {
		return nil, err
	}
	summaries, err := summary.Open(ctx, store, summary.Options{
		Bytes: cmp.Or(options.SummaryBytes, share(summaryShare)), BackfillRows: options.BackfillRows,
		Library: scalar.Lookup, Now: options.Now, Logger: options.Logger, Manual: options.Manual,
	})
	if err != nil {
		store.Abandon()
		return nil, err
	}
	return &DB{
		Store: store, Summaries: summaries, options: options,
		writes: memory.NewBudget("writes", share(writeShare)), queries: memory.NewBudget("queries", share(queryShare)),
		writers: newGate("writes", int(min(max(share(writeShare)/bytesPerWriter, 2), maxWriters))),
		readers: newGate("queries", int(min(max(options.Memory/bytesPerReader, 2), int64(max(16, 4*runtime.GOMAXPROCS(0)))))),
	}, nil
}

// Now reads the database's clock.
func (db *DB) Now() time.Time { return db.options.Now() }

// MemoryInUse returns what running writes and queries hold.
func (db *DB) MemoryInUse() (writes, queries int64) { return db.writes.Used(), db.queries.Used() }

// Close saves the summaries and seals the store. No call may be running or follow.
func (db *DB) Close(ctx context.Context) error {
	db.Summaries.Close(ctx)
	return db.Store.Close(ctx)
}

// Abandon stops at once, as a crash would.
func (db *DB) Abandon() {
	db.Summaries.Abandon()
	db.Store.Abandon()
}

// CheckReport is the result of Check.
type CheckReport struct {
	table.Report
	Summaries int
}

// Check verifies every object of a database without changing any.
func Check(ctx context.Context, objects objstore.Store) (CheckReport, error) {
	stored, err := table.Check(ctx, objects)
	report := CheckReport{Report: stored}
	if err != nil {
		return report, err
	}
	err = summary.Check(ctx, objects, table.ShardFolder, scalar.Lookup, func(object string, err error) {
		if report.Summaries++; err != nil {
			report.Problems = append(report.Problems, table.Finding{Object: object, Message: err.Error() + "; it holds no rows and can be deleted"})
		}
	})
	return report, err
}
