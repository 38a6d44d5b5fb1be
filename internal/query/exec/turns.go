package exec

import (
	"context"
	"sync"
	"sync/atomic"
)

// turnTaker is one worker. It does the jobs from start up to end.
type turnTaker func(ctx context.Context, start, end int) error

// turnOf returns how many neighbouring jobs a worker takes at once.
func turnOf(jobs, workers int) int { return min(max(1, jobs/(4*workers)), maxTasksPerTurn) }

// share deals out jobs in turns, to whichever worker is free. With a turn of zero, each worker
// instead gets one stretch, which follows that of the worker opened before it.
func share(ctx context.Context, workers, jobs, turn int, open func() turnTaker) error {
	var taken atomic.Int64
	work := func(ctx context.Context, worker int, do turnTaker) error {
		if turn == 0 {
			return do(ctx, worker*jobs/workers, (worker+1)*jobs/workers)
		}
		for {
			end := int(taken.Add(int64(turn)))
			if end-turn >= jobs {
				return nil
			}
			if err := do(ctx, end-turn, min(end, jobs)); err != nil {
				return err
			}
		}
	}
	if jobs == 0 {
		return ctx.Err()
	} else if workers == 1 {
		return work(ctx, 0, open())
	}
	// The caller is the first worker. A short scan is well under way by the time that another core wakes.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var failure error
	var failed sync.Once
	run := func(worker int, do turnTaker) {
		err := func() (err error) {
			defer CatchPanic(&err)
			return work(ctx, worker, do)
		}()
		if err != nil {
			failed.Do(func() { failure = err })
			cancel(err)
		}
	}
	var others sync.WaitGroup
	first := open()
	for worker := 1; worker < workers; worker++ {
		do := open()
		others.Go(func() { run(worker, do) })
	}
	run(0, first)
	others.Wait()
	return failure
}
