package sqltest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// restarting returns once a view has failed and is held in its replay. seen counts the rows that it reads.
func restarting(t *testing.T) (r *Rig, seen *atomic.Int64, resume func()) {
	var passes atomic.Int64
	reached, resumed := make(chan struct{}), make(chan struct{})
	seen, resume = new(atomic.Int64), sync.OnceFunc(func() { close(resumed) })
	r = Open(t, db.Options{Manual: true, Functions: spy(func(x int64) {
		if seen.Add(1); x >= 0 {
			return
		}
		switch passes.Add(1) {
		case 1:
			panic("injected")
		case 2:
			close(reached)
			<-resumed
		}
	})})
	t.Cleanup(resume)
	r.Exec(`CREATE TABLE t (x int); INSERT INTO t SELECT generate_series(1, 1000);
		CREATE MATERIALIZED VIEW fragile AS SELECT count(spy(x)) FROM t;
		CREATE MATERIALIZED VIEW reader AS TABLE fragile;
		CREATE MATERIALIZED VIEW bystander AS SELECT count(*) FROM t`)
	seen.Store(0)
	r.Exec("INSERT INTO t VALUES (-1)")
	<-reached
	return r, seen, resume
}

func TestARestartingViewIsNotRebuiltAfterACrash(t *testing.T) {
	r, seen, resume := restarting(t)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := r.DB.Views.Checkpoint(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the checkpoint did not wait for the view, and gave %v", err)
	}
	r.Expect("TABLE bystander", "1001")
	r.Objects = r.Objects.Clone()
	done := make(chan error, 1)
	go func() { done <- r.DB.Views.Checkpoint(t.Context()) }()
	resume()
	r.Must(<-done)
	r.Crash()
	if r.Expect("SELECT * FROM reader, bystander", "1001|1001"); seen.Load() > 100 {
		t.Fatalf("the view read %d rows again", seen.Load())
	}
}

func TestAViewWhoseStepHasNoEndFailsAlone(t *testing.T) {
	t.Parallel() // Most of the time goes to waiting.
	r := Open(t, db.Options{Manual: true, StepLimit: 200 * time.Millisecond})
	r.Exec(`CREATE TABLE t (n bigint);
		CREATE MATERIALIZED VIEW endless AS SELECT count(*) FROM t, generate_series(1, n);
		CREATE MATERIALIZED VIEW bystander AS SELECT count(*) FROM t`)
	r.Exec("INSERT INTO t VALUES (1e18)")
	r.Expect("TABLE bystander", "1")
	r.Exec("CHECKPOINT")
	r.ExpectError("TABLE endless", types.ObjectNotInPrerequisiteState)
	if _, err := r.Try("TABLE endless"); !strings.Contains(err.Error(), "more than 2s to apply one commit") {
		t.Fatal(err)
	}
	r.Exec("DELETE FROM t; REFRESH MATERIALIZED VIEW endless")
	r.Expect("SELECT * FROM endless, bystander", "0|0")
}

func TestARestartingViewIsNotRebuiltAfterAStop(t *testing.T) {
	t.Parallel() // Most of the time goes to waiting.
	r := Open(t, db.Options{Manual: true, StepLimit: time.Second, Functions: dozing})
	r.Exec(`CREATE TABLE t (n bigint);
		CREATE MATERIALIZED VIEW endless AS ` + endless + `;
		CREATE MATERIALIZED VIEW bystander AS SELECT count(*) FROM t`)
	saved := r.DB.Views.Stats()[0].CheckpointPosition
	r.Exec("INSERT INTO t VALUES (1e18)")
	r.Expect("TABLE bystander", "1")
	r.Restart()
	if now := r.DB.Views.Stats()[0]; now.CheckpointPosition != saved || saved == 0 {
		t.Fatalf("%s had a checkpoint at %d, and now has one at %d", now.Name, saved, now.CheckpointPosition)
	}
}
