package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/db/catalog"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/wait"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 30 * time.Second
)

// The states of a job.
const (
	connecting = "connecting"
	copying    = "copying"
	streaming  = "streaming"
	retrying   = "retrying"
)

// positionEntry holds how far a job has come.
func positionEntry(o *catalog.Object) string { return "positions/" + strconv.FormatUint(o.ID, 10) }

// jobs are the running subscriptions, feeds and sinks.
type jobs struct {
	mu   sync.Mutex
	byID map[uint64]*job
}

// task is what a job does. Run is one attempt, which starts from what is stored and ends only with an error.
type task interface {
	Run(context.Context) error
}

// broken is the task of a definition that cannot be run.
type broken struct{ error }

func (b broken) Run(context.Context) error { return b.error }

// job runs a task, and again after each failure.
type job struct {
	engine *Engine
	object *catalog.Object
	task   task
	cancel context.CancelFunc
	done   chan struct{}
	// first takes the outcome of the first attempt to connect and copy.
	first chan error

	mu     sync.Mutex
	status JobStatus
}

// JobStatus describes a subscription, a feed or a sink.
type JobStatus struct {
	Name, State string
	// Failures counts those since the start. Failure is the last, and stays when the job has recovered.
	Failures int64
	Failure  error
	FailedAt time.Time
}

func (e *Engine) startJob(o *catalog.Object) *job {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{
		engine: e, object: o, cancel: cancel, done: make(chan struct{}), first: make(chan error, 1),
		status: JobStatus{Name: o.Name, State: connecting},
	}
	var err error
	switch o.Kind {
	case catalog.Feed:
		j.task, err = j.newFeed()
	case catalog.Sink:
		j.task, err = j.newSink()
	default:
		j.task = &capture{job: j}
	}
	if err != nil {
		j.task = broken{err}
	}
	e.jobs.mu.Lock()
	defer e.jobs.mu.Unlock()
	if e.jobs.byID == nil {
		e.jobs.byID = map[uint64]*job{}
	}
	e.jobs.byID[o.ID] = j
	go j.run(ctx)
	return j
}

// list returns them in order of id.
func (all *jobs) list() []*job {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.SortedFunc(maps.Values(all.byID), func(a, b *job) int { return cmp.Compare(a.object.ID, b.object.ID) })
}

func (all *jobs) find(id uint64) *job {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

// cancel does not wait, since a job may need the lock under which its definition is dropped.
func (all *jobs) cancel(id uint64) {
	if j := all.find(id); j != nil {
		j.cancel()
	}
}

func (all *jobs) stop(id uint64) {
	if j := all.find(id); j != nil {
		j.cancel()
		<-j.done
	}
}

func (j *job) report(state string, failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.status.State = state; failure != nil {
		j.status.Failures, j.status.Failure, j.status.FailedAt = j.status.Failures+1, failure, j.engine.options.Now()
	} else if state == copying {
		return
	}
	select {
	case j.first <- failure:
	default:
	}
}

func (j *job) snapshot() JobStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status
}

func (j *job) notify(notice string) {
	j.engine.options.Logger.Warn(notice, string(j.object.Kind), j.object.Name)
}

func (j *job) run(ctx context.Context) {
	defer func() {
		all := &j.engine.jobs
		all.mu.Lock()
		delete(all.byID, j.object.ID)
		all.mu.Unlock()
		close(j.done)
	}()
	for pause := firstRetry; ; pause = min(2*pause, maxRetry) {
		started := time.Now()
		err := j.attempt(ctx)
		worked := j.snapshot().State == streaming
		if j.report(retrying, err); ctx.Err() != nil {
			return
		} else if time.Since(started) > maxRetry || worked && j.object.Kind != catalog.Subscription {
			// A subscription streams before it has shown that it can commit.
			pause = firstRetry
		}
		kind := string(j.object.Kind)
		j.engine.options.Logger.Warn("a "+kind+" stopped, and will try again", kind, j.object.Name, "in", pause, "error", err)
		if !wait.For(ctx, pause) {
			return
		}
	}
}

func (j *job) attempt(ctx context.Context) (err error) {
	defer exec.CatchPanic(&err)
	return j.task.Run(ctx)
}

// position returns the job's entry. A snapshot would miss a commit of the last attempt that is still in doubt.
func (j *job) position(ctx context.Context) (encoded []byte, err error) {
	err = j.engine.update(ctx, func(tx *relation.Tx) error {
		encoded = tx.Entry(positionEntry(j.object))
		return nil
	})
	return encoded, err
}

// update commits a write, unless the job has been dropped.
func (j *job) update(ctx context.Context, write func(*relation.Tx) error) error {
	return j.engine.update(ctx, func(tx *relation.Tx) error {
		if tx.Entry(j.object.Entry()) == nil {
			return errors.New("the " + string(j.object.Kind) + " was dropped")
		}
		return write(tx)
	})
}

// empty deletes a table's rows a part at a time, since one transaction may not hold them all.
func (j *job) empty(ctx context.Context, table uint64, update func(context.Context, func(*relation.Tx) error) error) error {
	snapshot := j.engine.options.Tables.Snapshot(nil)
	defer snapshot.Release()
	return snapshot.Scan(ctx, table, []int{relation.RowID}, func(ids *column.Changes) error {
		return update(ctx, func(tx *relation.Tx) error {
			_, err := tx.Delete(table, ids.Vectors[0])
			return err
		})
	})
}
