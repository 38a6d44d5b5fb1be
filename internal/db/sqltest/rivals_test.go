package sqltest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/stream/summary"
)

var (
	tablesFolder = table.FolderOf(0) + "sql/tables/"
	viewsFolder  = table.FolderOf(0) + "sql/views/"
)

// tapped calls before ahead of each put and read, and fails the request if that does.
type tapped struct {
	objstore.Store
	before func(request string) error
}

func (s tapped) Put(ctx context.Context, name string, parts ...[]byte) error {
	if err := s.before("put " + name); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, parts...)
}

func (s tapped) Get(ctx context.Context, name string) ([]byte, error) {
	if err := s.before("get " + name); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, name)
}

func (s tapped) GetRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if err := s.before("get " + name); err != nil {
		return nil, err
	}
	return s.Store.GetRange(ctx, name, offset, length)
}

// interrupted returns the rig's objects, on which the first request with a prefix waits for a rival.
func (r *Rig) interrupted(prefix string, rival func()) objstore.Store {
	var once sync.Once
	r.T.Cleanup(func() { once.Do(func() { r.T.Errorf("no request began with %q", prefix) }) })
	return tapped{r.Objects, func(request string) error {
		if strings.HasPrefix(request, prefix) {
			once.Do(rival)
		}
		return nil
	}}
}

// unavailable returns the rig's objects, on which the requests with a prefix fail.
func (r *Rig) unavailable(prefix string) objstore.Store {
	return tapped{r.Objects, func(request string) error {
		if strings.HasPrefix(request, prefix) {
			return objstore.ErrUnavailable
		}
		return nil
	}}
}

func (r *Rig) reopenOn(objects objstore.Store) {
	r.T.Helper()
	opened, err := db.Open(r.T.Context(), objects, r.Options)
	r.Must(err)
	r.Session.Close()
	r.DB.Abandon()
	r.DB, r.Session = opened, opened.SQL.NewSession()
}

func openWithView(t *testing.T) *Rig {
	r := Open(t, db.Options{Manual: true})
	r.Log("s", "first")
	r.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0); CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t; CHECKPOINT")
	return r
}

func TestAStartSurvivesACheckpointOfTheServerThatItReplaces(t *testing.T) {
	for _, folder := range []string{tablesFolder, viewsFolder} {
		t.Run(folder, func(t *testing.T) {
			r := openWithView(t)
			r.Exec("INSERT INTO t VALUES (1)")
			save := map[string]func(context.Context) error{tablesFolder: r.DB.Tables.Checkpoint, viewsFolder: r.DB.Views.Checkpoint}[folder]
			r.reopenOn(r.interrupted("put "+folder+"manifest/", func() { r.Must(save(t.Context())) }))
			r.Expect("TABLE v", "2")
		})
	}
}

func TestAnOvertakenStartLeavesTheNewerServerAlone(t *testing.T) {
	for _, slow := range []string{viewsFolder + "files/", table.FolderOf(0) + "log/", table.FolderOf(0) + summary.Folder} {
		t.Run(slow, func(t *testing.T) {
			r := openWithView(t)
			r.saveSummary()
			overtaken, err := db.Open(t.Context(), r.interrupted("get "+slow, r.Crash), r.Options)
			if err == nil {
				overtaken.Abandon()
				t.Error("the overtaken start succeeded")
			}
			r.Log("s", "second")
			r.Exec("INSERT INTO t VALUES (1); CHECKPOINT")
		})
	}
}

func TestACheckBesideAWriterFindsNoDamage(t *testing.T) {
	r := openWithView(t)
	report, err := db.Check(t.Context(), r.interrupted("get "+tablesFolder+"files/", func() {
		for range 8 {
			r.Exec("INSERT INTO t SELECT max(id) + 1 FROM t; DROP MATERIALIZED VIEW v; CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t; CHECKPOINT")
		}
	}))
	if err != nil || !report.OK() {
		t.Errorf("got %v and %v", err, report.Problems)
	}
}

func TestACheckDoesNotTakeAnOutageForDamage(t *testing.T) {
	r := openWithView(t)
	r.saveSummary()
	for _, folder := range []string{"manifest/", "log/", "tables/", summary.Folder, "sql/tables/log/", "sql/views/files/"} {
		if report, err := db.Check(t.Context(), r.unavailable("get "+table.FolderOf(0)+folder)); !errors.Is(err, objstore.ErrUnavailable) {
			t.Errorf("%s gave %v and %v", folder, err, report.Problems)
		}
	}
}

// saveSummary restarts the database with a summary and a segment stored, and returns the name of the summary.
func (r *Rig) saveSummary() string {
	r.T.Helper()
	r.summarise("message")
	r.Restart()
	saved, err := r.Objects.List(r.T.Context(), table.FolderOf(0)+summary.Folder)
	if err != nil || len(saved) != 1 {
		r.T.Fatalf("the saved summaries are %v: %v", saved, err)
	}
	return saved[0].Name
}

func (r *Rig) summarise(by string) {
	for range 3 {
		r.Exec("SELECT count(*) FROM logs GROUP BY " + by)
		for r.DB.Summaries.Step(r.T.Context()) {
		}
	}
}

func TestASummaryOutlastsAFailedReadOfIt(t *testing.T) {
	r := openWithView(t)
	saved := r.saveSummary()
	if opened, err := db.Open(t.Context(), r.unavailable("get "+table.FolderOf(0)+summary.Folder), r.Options); err == nil {
		opened.Abandon()
	}
	_, err := r.Objects.Get(t.Context(), saved)
	r.Must(err)
}

func TestAReplacedServerDeletesNoSummaryOfTheNext(t *testing.T) {
	r := openWithView(t)
	replaced := *r
	defer replaced.DB.Abandon()
	r.open()
	saved := r.saveSummary()
	replaced.summarise("source")
	replaced.DB.Summaries.Close(t.Context())
	_, err := r.Objects.Get(t.Context(), saved)
	r.Must(err)
}

func TestAViewOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	r := Open(t, db.Options{Manual: true})
	r.Exec("CREATE MATERIALIZED VIEW v AS SELECT count(message) FROM logs; CHECKPOINT")
	r.Log("s", "first")
	r.Must(r.DB.Store.Seal(t.Context()))
	var failures atomic.Int64
	r.reopenOn(tapped{r.Objects, func(request string) error {
		if strings.HasPrefix(request, "get "+table.FolderOf(0)+"tables/") && failures.Add(1) <= 4 {
			return objstore.ErrUnavailable
		}
		return nil
	}})
	if r.Expect("TABLE v", "1"); failures.Load() <= 4 {
		t.Errorf("the view made only %d reads", failures.Load())
	}
}

func TestAnOutageIsNoInternalError(t *testing.T) {
	r := openWithView(t)
	r.Restart()
	r.reopenOn(r.unavailable("get " + table.FolderOf(0) + "tables/"))
	r.ExpectError("SELECT message FROM logs", "58030")
}
