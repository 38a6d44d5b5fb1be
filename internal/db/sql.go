package db

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/dql"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/stream/view"
)

// The folders of SQL's tables and of the state of its views.
const (
	tablesFolder = "sql/tables/"
	viewsFolder  = "sql/views/"
)

// openSQLStores comes before the event tables, which must know from their start what history views need.
func (db *DB) openSQLStores(ctx context.Context, objects objstore.Store) (err error) {
	options := &db.options
	workDir := func(name string) string {
		if options.WorkDir != "" {
			return filepath.Join(options.WorkDir, fmt.Sprint(name, "-", options.Shard))
		} else if dir, local := db.objects.Store.(*objstore.Dir); local {
			return filepath.Join(dir.WorkDir(), name)
		}
		return ""
	}
	db.Tables, err = relation.Open(ctx, objstore.WithPrefix(objects, table.FolderOf(options.Shard)+tablesFolder), relation.Options{
		Dir: workDir("tables"), Bytes: db.share(tableDiskShare), Logger: options.Logger, Manual: options.Manual,
	})
	if err != nil {
		return err
	}
	var shards view.Shards
	if db.followers != nil {
		shards = db.followers
	}
	db.Views, err = view.Open(ctx, objstore.WithPrefix(objects, table.FolderOf(options.Shard)+viewsFolder), db.Tables, view.Options{
		Disk:       kv.Options{Dir: workDir("views"), Bytes: db.share(viewDiskShare), Logger: options.Logger},
		StateBytes: db.viewStateBytes, QueueBytes: db.share(viewQueueShare),
		CheckpointEvery: options.CheckpointEvery, ChangelogBytes: options.ChangelogBytes, StepLimit: options.StepLimit,
		Sources: db.sources, Shards: shards, Now: options.Now, Logger: options.Logger, Manual: options.Manual,
	})
	return err
}

// viewStateBytes lends views half of what the event tables and summaries leave of their shares.
func (db *DB) viewStateBytes() int64 {
	if db.options.ViewStateBytes != 0 {
		return db.options.ViewStateBytes
	}
	unused := db.share(headShare + cacheShare + summaryShare)
	if db.Summaries != nil {
		stats := db.Store.Stats()
		unused -= stats.Cache.Bytes + db.sharers()*(stats.HeadBytes+db.Summaries.Bytes())
	}
	return db.share(viewStateShare) + max(unused, 0)/2
}

func (db *DB) openSQL() (err error) {
	db.SQL, err = session.Open(session.Options{
		Tables: db.Tables, Views: db.Views, Events: db.Store, Warehouse: db.Warehouse, Network: db.options.Network, Topics: db.Topics, Spread: db.Spread, OpenEvents: db.openEvents, QueryDQL: db.queryDQL,
		Admit:     func(ctx context.Context) (func(), error) { return db.laneOf(ctx).leave, db.laneOf(ctx).enter(ctx) },
		Queries:   func(ctx context.Context) *memory.Budget { return db.laneOf(ctx).memory },
		NoteQuery: db.noteQuery, Writes: db.writes, QueryTimeout: db.options.QueryTimeout,
		Functions: db.options.Functions, Now: db.options.Now, Logger: db.options.Logger,
	})
	return err
}

func (db *DB) openEvents(ctx context.Context, root plan.Node, text string, account *memory.Account, summaries bool) (*session.EventRun, error) {
	var run *eventRun
	err := peer.Retry(ctx, func() (err error) {
		run, err = db.beginRun(ctx, root, runOptions{text: text, account: account, summaries: summaries})
		return err
	})
	if err != nil {
		return nil, err
	}
	return &run.EventRun, nil
}

func (db *DB) queryDQL(ctx context.Context, request dql.Request, summaries bool, timeout time.Duration) (*session.DQLAnswer, error) {
	answer, err := db.Query(ctx, Query{Request: request, DisableSummaries: !summaries, DisableSampling: true, Timeout: timeout})
	if errors.Is(err, ErrTimeout) {
		return nil, types.Errorf(types.QueryCanceled, "in dql(): %v", err)
	} else if err != nil {
		return nil, err
	}
	return &session.DQLAnswer{Result: answer.Result, Accelerated: answer.Datasource == FromStates, RowsScanned: answer.RowsScanned, Release: answer.Release}, nil
}
