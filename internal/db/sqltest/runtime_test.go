package sqltest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/storage/objstore"
)

// spy defines spy(x), which returns x after showing it to a test.
func spy(see func(x int64)) []*sql.Function {
	return []*sql.Function{{
		Name: "spy", Args: []types.Column{{Type: types.Int4}}, Result: types.Int4,
		Scalar: expr.Custom("spy", expr.Kernel{Unary: func(v column.Value, _ *expr.Scratch) column.Value {
			see(v.Int())
			return v
		}}),
	}}
}

func TestBackfillStopsNeitherWritesNorOtherViews(t *testing.T) {
	reached, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(reached)
		<-resume
	})
	r := Open(t, db.Options{Functions: spy(func(x int64) {
		if x == 9000 {
			pause()
		}
	})})
	r.Exec(`CREATE TABLE t (x int); INSERT INTO t SELECT generate_series(1, 20000);
		CREATE MATERIALIZED VIEW first AS SELECT x % 10 AS d, count(*) FROM t GROUP BY 1`)
	built := make(chan error)
	go func() {
		_, err := r.Another().Try("CREATE MATERIALIZED VIEW slow AS SELECT count(spy(x)), sum(count) FROM t JOIN first ON x = d + 9000")
		if err == nil {
			_, err = r.Another().Try("CREATE MATERIALIZED VIEW second AS SELECT count(spy(x)) FROM t")
		}
		built <- err
	}()
	<-reached
	for range 5 {
		r.Exec("INSERT INTO t SELECT generate_series(1, 40)")
	}
	r.Expect("SELECT sum(count) FROM first", "20200")
	r.Expect("SELECT state, progress > 0 AND progress <= 1 FROM weir_views WHERE name = 'slow'", "backfilling|t")
	r.ExpectError("TABLE slow", types.UndefinedTable)
	close(resume)
	r.Must(<-built)
	r.Expect("SELECT * FROM slow, second", "10|20200|20200")
}

func TestAFailedViewRestartsAloneFromItsCheckpoint(t *testing.T) {
	var faults, seen atomic.Int64
	r := Open(t, db.Options{Manual: true, Functions: spy(func(x int64) {
		if seen.Add(1); x == -1 && faults.Add(-1) >= 0 {
			panic("injected")
		}
	})})
	r.Exec(`CREATE TABLE t (x int); INSERT INTO t SELECT generate_series(1, 1000);
		CREATE MATERIALIZED VIEW source AS SELECT x FROM t WHERE x <> 0;
		CREATE MATERIALIZED VIEW fragile AS SELECT spy(x) % 2 AS odd, count(*) FROM source GROUP BY 1;
		CREATE MATERIALIZED VIEW reader AS SELECT sum(count) FROM fragile;
		CREATE MATERIALIZED VIEW bystander AS SELECT count(*) FROM t`)
	seen.Store(0)
	faults.Store(2)
	r.Exec("INSERT INTO t VALUES (1001), (1002)")
	r.Exec("INSERT INTO t VALUES (1003), (-1)")
	r.Exec("DELETE FROM t WHERE x = 7")
	r.Expect("SELECT * FROM reader, bystander", "1003|1003")
	r.Expect("SELECT name, state, restarts FROM weir_views", "source|live|0", "fragile|live|2", "reader|live|0", "bystander|live|0")
	if seen.Load() > 100 {
		t.Fatalf("the view read %d rows again, so it did not start from its checkpoint", seen.Load())
	}

	faults.Store(1000)
	r.Exec("INSERT INTO t VALUES (-1)")
	r.Expect("TABLE bystander", "1004")
	r.ExpectError("TABLE fragile", types.ObjectNotInPrerequisiteState)
	r.ExpectError("TABLE reader", types.ObjectNotInPrerequisiteState)
	faults.Store(0)
	r.Exec("REFRESH MATERIALIZED VIEW fragile")
	r.Crash()
	r.Expect("TABLE reader", "1004")
}

func TestReadersNeverSeeHalfATransaction(t *testing.T) {
	r := Open(t, db.Options{CheckpointEvery: 20 * time.Millisecond})
	r.Exec(`CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (n int);
		INSERT INTO a SELECT g, 100 FROM generate_series(0, 3) g; INSERT INTO b VALUES (0);
		CREATE MATERIALIZED VIEW sum_a AS SELECT sum(n) FROM a; CREATE MATERIALIZED VIEW sum_b AS SELECT sum(n) FROM b`)
	var writers sync.WaitGroup
	var running atomic.Int32
	background := func(times int, statement func(i int) string) {
		running.Add(1)
		writers.Go(func() {
			defer running.Add(-1)
			own := r.Another()
			for i := range times {
				if _, err := own.Try(statement(i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for id := range 4 {
		background(60, func(int) string {
			return fmt.Sprintf("UPDATE a SET n = n - 1 WHERE id = %d; INSERT INTO b VALUES (1)", id)
		})
	}
	background(8, func(i int) string {
		return fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW sum_b WITH (parallelism = %d) AS SELECT sum(n) FROM b", i+1)
	})
	for running.Load() > 0 {
		r.Expect("SELECT sum_a.sum + sum_b.sum, sum_a.sum + (SELECT sum(n) FROM b) FROM sum_a, sum_b", "400|400")
	}
	writers.Wait()
	r.Expect("TABLE sum_b", "240")
}

func TestStateLargerThanItsMemory(t *testing.T) {
	const memory = 512 << 10
	r := Open(t, db.Options{ViewStateBytes: memory})
	const query = `SELECT a.k % 100, count(DISTINCT b.s), min(a.s) FROM a JOIN b USING (k) GROUP BY 1`
	r.Exec(`CREATE TABLE a (k int, s text); CREATE TABLE b (k int, s text);
		INSERT INTO a SELECT g, md5(g::text) FROM generate_series(1, 20000) g;
		CREATE MATERIALIZED VIEW v WITH (parallelism = 2) AS ` + query)
	for i := range 4 {
		r.Exec(fmt.Sprintf("INSERT INTO b SELECT g * 7 %% 20000, md5(g || '-%d') FROM generate_series(1, 8000) g", i))
		r.Exec(fmt.Sprintf("DELETE FROM a WHERE k %% 17 = %d", i))
		r.Expect("TABLE v", r.Sorted(query)...)
		if held := r.DB.Views.StateBytes(); held > 2*memory {
			t.Fatalf("the state takes %d bytes of memory, with a limit of %d", held, memory)
		}
	}
	r.Expect(fmt.Sprint("SELECT disk_bytes > ", 2*memory, " FROM weir_views"), "t")
	r.Crash()
	r.Expect("TABLE v", r.Sorted(query)...)
}

// TestACrashAtAnyOperationLosesAndDoublesNothing stops storage at each operation in turn.
func TestACrashAtAnyOperationLosesAndDoublesNothing(t *testing.T) {
	const query = "SELECT x % 3, count(*), max(x) FROM t GROUP BY 1"
	script := []string{
		"INSERT INTO t VALUES (3), (4)", "CREATE MATERIALIZED VIEW w AS SELECT sum(count) FROM v", "INSERT INTO t VALUES (5), (6)", "CHECKPOINT",
		"CREATE OR REPLACE MATERIALIZED VIEW v (d, count, max) WITH (parallelism = 3) AS " + query, "INSERT INTO t VALUES (7), (8)",
	}
	for at, finished := 1, false; !finished; at++ {
		r := Open(t, db.Options{Manual: true})
		r.Exec("CREATE TABLE t (x int); INSERT INTO t VALUES (1), (2); CREATE MATERIALIZED VIEW v (d, count, max) AS " + query)
		r.Objects.CrashAt(at/2+1, objstore.Timing(at%2))
		acknowledged, hasW := 2, false
		for i, statement := range script {
			if _, err := r.Try(statement); err != nil {
				break
			}
			if hasW, finished = i >= 1, i == len(script)-1; strings.HasPrefix(statement, "INSERT") {
				acknowledged += 2
			}
		}
		r.DB.Abandon()
		r.Objects.Heal()
		r.open()
		rows, _ := strconv.Atoi(r.Sorted("SELECT count(*) FROM t")[0])
		if rows != acknowledged && rows != acknowledged+2 {
			t.Fatalf("crash %d: %d rows were acknowledged, and %d are there", at, acknowledged, rows)
		}
		if r.Expect("TABLE v", r.Sorted(query)...); hasW {
			r.Expect("TABLE w", strconv.Itoa(rows))
		}
		r.Must(r.DB.Close(t.Context()))
		if report, err := db.Check(t.Context(), r.Objects); err != nil || !report.OK() {
			t.Fatalf("crash %d: %v, %v", at, report.Problems, err)
		}
		r.open()
	}
}

// follower keeps a copy of a view of two columns from its changes.
type follower struct {
	rows     map[string]int
	position string
}

var errSeenEnough = errors.New("seen enough")

// follow reads until the copy is as wanted, and keeps only whole positions.
func (f *follower) follow(r *Rig, want map[string]int) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	rows := maps.Clone(f.rows)
	answer := &Answer{Each: func(a *Answer) error {
		defer func() { a.Values = nil }()
		for _, change := range a.Values {
			diff, _ := strconv.Atoi(change[1])
			row := change[3] + "|" + change[4]
			if rows[row] += diff; rows[row] < 0 {
				return fmt.Errorf("%s is taken out before it is put in", row)
			} else if rows[row] == 0 {
				delete(rows, row)
			}
			if change[2] == "t" {
				if f.rows, f.position = maps.Clone(rows), change[0]; maps.Equal(rows, want) {
					return errSeenEnough
				}
			}
		}
		return nil
	}}
	err := r.Another().Into(ctx, answer, fmt.Sprintf("SELECT * FROM changes('v', %s)", f.position))
	if errors.Is(err, errSeenEnough) {
		return nil
	}
	return err
}

func TestChangesResumeAcrossCrashes(t *testing.T) {
	r := Open(t, db.Options{Manual: true})
	r.Exec("CREATE TABLE t (k text); INSERT INTO t VALUES ('a'), ('a'), ('b'); CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k")
	f := &follower{rows: map[string]int{}, position: "NULL"}
	r.Must(f.follow(r, map[string]int{"a|2": 1, "b|1": 1}))
	r.Exec("INSERT INTO t VALUES ('b'), ('c')")
	r.Crash()
	r.Exec("DELETE FROM t WHERE k = 'a'")
	r.Exec("CHECKPOINT")
	r.Restart()
	r.Expect("SELECT _diff, _last, k, count FROM changes('v', "+f.position+") LIMIT 4", "-1|f|b|1", "1|f|b|2", "1|t|c|1", "-1|t|a|2")
	r.Must(f.follow(r, map[string]int{"b|2": 1, "c|1": 1}))

	ended := make(chan error)
	go func() { ended <- f.follow(r, map[string]int{"c|1": 1}) }()
	r.Exec("DELETE FROM t WHERE k = 'b'")
	r.Must(<-ended)
	go func() { ended <- f.follow(r, nil) }()
	r.Exec("DROP MATERIALIZED VIEW v")
	if err := <-ended; err == nil || session.AsError(err).Code != types.UndefinedTable {
		t.Fatalf("following a dropped view ended with %v", err)
	}
	r.Exec("CREATE MATERIALIZED VIEW v AS SELECT k, count(*) FROM t GROUP BY k")
	r.ExpectError("SELECT * FROM changes('v', "+f.position+")", "72000")
	r.ExpectError("SELECT count(*) FROM changes('v')", types.FeatureNotSupported)
}

func TestASubscriberThatStopsReadingBlocksNothing(t *testing.T) {
	r := Open(t, db.Options{Manual: true, ChangelogBytes: 100 << 10})
	r.Exec("CREATE TABLE t (k text); INSERT INTO t VALUES ('a'); CREATE MATERIALIZED VIEW v AS SELECT k, 1 AS one FROM t")
	stalled, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- r.Another().Into(t.Context(), &Answer{Each: func(*Answer) error {
			close(stalled)
			<-resume
			return nil
		}}, "SELECT * FROM changes('v')")
	}()
	<-stalled
	for range 6 {
		r.Exec("INSERT INTO t SELECT md5(g::text) FROM generate_series(1, 3000) g; CHECKPOINT")
	}
	r.Expect("SELECT count(*) FROM v", "18001")
	close(resume)
	if err := <-ended; session.AsError(err).Code != "72000" {
		t.Fatalf("a subscriber that fell out of the changelog got %v", err)
	}
}
