package sqltest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
)

// endless is a query of a table t that never finishes for a large n. It dozes once in each batch, so that it leaves the cores to other tests.
const endless = "SELECT count(spy((g % 4096)::int)) FROM t, generate_series(1, n) g"

var dozing = spy(func(x int64) {
	if x == 0 {
		time.Sleep(10 * time.Millisecond)
	}
})

// jam sends a view into a step without end, and returns once a writer waits for it. The writer ends when the step does.
func jam(t *testing.T) (r *Rig, writer *sync.WaitGroup) {
	t.Parallel() // Most of the time goes to waiting.
	r, writer = Open(t, db.Options{Memory: db.MinMemory, Manual: true, Functions: dozing}), new(sync.WaitGroup)
	r.Exec(`CREATE TABLE t (n bigint); CREATE TABLE filler (s text);
		CREATE MATERIALIZED VIEW endless AS ` + endless + `;
		CREATE MATERIALIZED VIEW reader AS TABLE endless;
		CREATE MATERIALIZED VIEW bystander AS SELECT count(*) FROM filler`)
	r.Exec("INSERT INTO t VALUES (1e18)")
	const fill = "INSERT INTO filler SELECT md5(g::text) FROM generate_series(1, 30000) g"
	r.Exec(fill)
	other := r.Another()
	writer.Go(func() { _, _ = other.Try(fill) }) // The tests count its rows.
	r.Await("SELECT count(*) FROM filler", "60000")
	return r, writer
}

func TestAViewThatHoldsUpAllWritesCanBeDropped(t *testing.T) {
	r, writer := jam(t)
	r.Exec("DROP MATERIALIZED VIEW endless CASCADE")
	writer.Wait()
	r.Expect("TABLE bystander", "60000")
}

func TestAStepWithoutEndDoesNotKeepTheDatabaseFromOpening(t *testing.T) {
	r, writer := jam(t)
	r.Crash()
	writer.Wait()
	r.Expect("TABLE bystander", "60000")
	r.Exec("DROP TABLE t CASCADE")
}

func TestTheLogIsKeptForACheckpointWhoseViewCannotRun(t *testing.T) {
	functions := spy(func(int64) {})
	r := Open(t, db.Options{Manual: true, Functions: functions})
	r.Exec("CREATE TABLE t (x int); CREATE MATERIALIZED VIEW v AS SELECT sum(spy(x)) FROM t")
	for _, checkpointsViews := range []bool{false, true} {
		r.Options.Functions = nil
		r.Restart()
		for range 3 {
			r.Exec("INSERT INTO t VALUES (1)")
			r.Exec("DELETE FROM t")
			if checkpointsViews {
				r.Exec("CHECKPOINT")
			}
		}
		r.Exec("INSERT INTO t VALUES (5)")
		r.Restart()
		r.Exec("CHECKPOINT")
		r.Options.Functions = functions
		r.Crash()
		r.Expect("TABLE v", "5")
	}
}

func TestTheLogIsKeptForACheckpointWhoseViewIsGivenUp(t *testing.T) {
	var failing atomic.Bool
	r := Open(t, db.Options{Manual: true, Functions: spy(func(int64) {
		if failing.Load() {
			panic("injected")
		}
	})})
	r.Exec("CREATE TABLE t (x int); CREATE MATERIALIZED VIEW v AS SELECT sum(spy(x)) FROM t; CREATE MATERIALIZED VIEW w AS SELECT 1")
	failing.Store(true)
	r.Exec("INSERT INTO t VALUES (1)")
	r.Exec("DELETE FROM t")
	r.ExpectError("TABLE v", types.ObjectNotInPrerequisiteState)
	r.Exec("INSERT INTO t VALUES (5); DROP MATERIALIZED VIEW w")
	for range 2 {
		r.Must(r.DB.Tables.Checkpoint(t.Context()))
	}
	failing.Store(false)
	r.Crash()
	r.Expect("TABLE v", "5")
}

func TestAViewOfTheClockWhoseBackfillFailsIsGivenUp(t *testing.T) {
	t.Parallel()
	var failing atomic.Bool
	r := Open(t, db.Options{Manual: true, Functions: spy(func(int64) {
		if failing.Load() {
			panic("injected")
		}
	})})
	r.Exec("CREATE TABLE t (x int, at timestamptz); CREATE MATERIALIZED VIEW v AS SELECT sum(spy(x)) FROM t WHERE at < now()")
	failing.Store(true)
	r.Exec("INSERT INTO t VALUES (1, '2000-01-01')")
	r.ExpectError("TABLE v", types.ObjectNotInPrerequisiteState)
	r.Restart()
	r.ExpectError("TABLE v", types.ObjectNotInPrerequisiteState)
}

func TestATTLCountsFromNowAfterALongStop(t *testing.T) {
	var later atomic.Int64
	r := Open(t, db.Options{Now: func() time.Time { return time.Now().Add(time.Duration(later.Load())) }})
	r.Exec("CREATE TABLE t (x int); INSERT INTO t VALUES (1); CREATE MATERIALIZED VIEW v WITH (ttl = '1 hour') AS TABLE t")
	r.Must(r.DB.Close(t.Context()))
	later.Store(int64(2 * time.Hour))
	r.open()
	r.Exec("INSERT INTO t VALUES (2)")
	r.Expect("TABLE v", "2")
}

func TestAPositionInAReplacedViewCannotBeResumed(t *testing.T) {
	reached, resume := make(chan struct{}), make(chan struct{})
	var armed atomic.Bool
	r := Open(t, db.Options{Manual: true, Functions: spy(func(int64) {
		if armed.Swap(false) {
			close(reached)
			<-resume
		}
	})})
	r.Exec(`CREATE TABLE t (x int); INSERT INTO t VALUES (1);
		CREATE MATERIALIZED VIEW v AS SELECT x FROM t; CREATE MATERIALIZED VIEW reader AS SELECT spy(x) FROM v`)
	armed.Store(true)
	replaced := make(chan error)
	go func() {
		_, err := r.Another().Try("CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT -x AS x FROM t")
		replaced <- err
	}()
	<-reached
	position := r.Sorted("SELECT _position FROM changes('v') LIMIT 1")[0]
	close(resume)
	r.Must(<-replaced)
	r.Exec("DELETE FROM t")
	r.ExpectError("SELECT * FROM changes('v', "+position+") LIMIT 1", "72000")
}

// TestADefinitionInDoubtIsSettledBeforeTheNext stops storage at each operation in turn, and goes on without a restart.
func TestADefinitionInDoubtIsSettledBeforeTheNext(t *testing.T) {
	for _, c := range []struct{ statement, query, want string }{
		{"CREATE TABLE IF NOT EXISTS u AS SELECT 7 AS x", "SELECT count(*) FROM pg_class WHERE relname = 'u'", "1"},
		{"CREATE MATERIALIZED VIEW IF NOT EXISTS w AS TABLE t", "SELECT count(*) FROM weir_views", "2"},
		{"CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT -x AS x FROM t", "SELECT x, (SELECT count(*) FROM weir_views) FROM v", "-1|1"},
		{"DROP MATERIALIZED VIEW IF EXISTS v", "SELECT count(*) FROM weir_views", "0"},
	} {
		doubts := 0
		for at := 0; ; at++ {
			r := Open(t, db.Options{Manual: true})
			r.Exec("CREATE TABLE t (x int); INSERT INTO t VALUES (1); CREATE MATERIALIZED VIEW v AS TABLE t")
			r.Objects.CrashAt(at/2+1, objstore.Timing(at%2))
			_, err := r.Try(c.statement)
			if r.Objects.Heal(); err == nil {
				break
			} else if errors.Is(err, relation.ErrInDoubt) {
				doubts++
			}
			r.Exec(c.statement)
			r.Expect(c.query, c.want)
			r.Crash()
			r.Expect(c.query, c.want)
		}
		if doubts == 0 {
			t.Errorf("%s was never in doubt", c.statement)
		}
	}
}

func TestViewsOnAFullDisk(t *testing.T) {
	r := Open(t, db.Options{CheckpointEvery: 5 * time.Millisecond})
	r.Exec(`CREATE TABLE t (x int); CREATE MATERIALIZED VIEW v AS SELECT x, count(*) FROM t GROUP BY x;
		CREATE MATERIALIZED VIEW w AS SELECT sum(count) FROM v; INSERT INTO t VALUES (1), (1), (2)`)
	r.Objects.SetCapacity(1)
	r.ExpectError("INSERT INTO t VALUES (3)", "53100")
	r.ExpectError("CREATE MATERIALIZED VIEW more AS TABLE t", "53100")
	r.Crash()
	r.Expect("TABLE w", "3")
	r.Objects.SetCapacity(0)
	r.Exec("INSERT INTO t VALUES (3); CREATE MATERIALIZED VIEW more AS TABLE w")
	r.Crash()
	r.Expect("TABLE more", "4")
}

func TestViewsComeAndGoUnderWritesSpillsAndCheckpoints(t *testing.T) {
	const query = "SELECT k % 50 AS g, count(DISTINCT s), max(s) FROM t GROUP BY 1"
	r := Open(t, db.Options{ViewStateBytes: 128 << 10, CheckpointEvery: 20 * time.Millisecond})
	r.Exec("CREATE TABLE t (k int PRIMARY KEY, s text); CREATE MATERIALIZED VIEW v AS " + query + "; CREATE MATERIALIZED VIEW w AS SELECT sum(count) FROM v")
	for round := range 2 {
		var running sync.WaitGroup
		var busy atomic.Int32
		repeat := func(times int, patience time.Duration, text string) {
			own := r.Another()
			busy.Add(1)
			running.Go(func() {
				defer busy.Add(-1)
				for i := range times {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i+1)*patience)
					err := own.Into(ctx, new(Answer), fmt.Sprintf(text, round*times+i))
					if cancel(); err != nil && patience == time.Minute {
						t.Error(err)
					}
				}
			})
		}
		repeat(5, time.Minute, "INSERT INTO t SELECT g * 7 %% 3000, md5(g || '-%d') FROM generate_series(1, 1000) g ON CONFLICT (k) DO UPDATE SET s = excluded.s")
		repeat(5, time.Minute, "DELETE FROM t WHERE k %% 24 = %d")
		repeat(2, time.Minute, "CREATE OR REPLACE MATERIALIZED VIEW v WITH (parallelism = 3) AS /* %d */ SELECT k %% 50 AS g, count(DISTINCT s), max(s) FROM t GROUP BY 1")
		repeat(6, 6*time.Millisecond, "DROP MATERIALIZED VIEW IF EXISTS passing; CREATE MATERIALIZED VIEW passing AS SELECT a.s, %d FROM t a JOIN t b USING (s)")
		for busy.Load() > 0 {
			r.Expect("SELECT coalesce(sum, 0) = (SELECT count(*) FROM (SELECT DISTINCT k % 50, s FROM t) d) FROM w", "t")
		}
		running.Wait()
		r.Expect("SELECT name, restarts FROM weir_views WHERE name <> 'passing'", "v|0", "w|0")
		r.Crash()
		r.Expect("TABLE v", r.Sorted(query)...)
	}
}

func TestAStepWithoutEndDoesNotKeepTheDatabaseFromClosing(t *testing.T) {
	r, writer := jam(t)
	r.Must(r.DB.Close(t.Context()))
	writer.Wait()
}

func TestAnAggregateOfCountlessCopiesOfARowCanBeStopped(t *testing.T) {
	r := Open(t, db.Options{Manual: true})
	r.Exec("CREATE TABLE t (x int); INSERT INTO t SELECT 1 FROM generate_series(1, 100000)")
	r.ExpectError("SELECT string_agg(repeat('x', 1000 * a.x), '') FROM t a, t b", "53200")
	r.Exec("SET statement_timeout = '200ms'")
	const query = "SELECT approx_count_distinct(a.x) FROM t a, t b, t c"
	r.ExpectError(query, types.QueryCanceled)
	r.ExpectError("CREATE MATERIALIZED VIEW v AS "+query, types.QueryCanceled)
}
