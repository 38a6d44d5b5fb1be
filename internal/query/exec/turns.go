package exec

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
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
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		do := open()
		group.Go(func() (err error) {
			defer CatchPanic(&err)
			return work(ctx, worker, do)
		})
	}
	return group.Wait()
}
