package exec

import (
	"context"
	"sync"
	"sync/atomic"
)

// turnTaker is one worker. It does the jobs from start up to end.
type turnTaker func(ctx context.Context, start, end int) error

// maxTurn neighbouring jobs go to one worker, since they tend to share dictionaries and reads, for which another would wait.
const maxTurn = 128

// dealing says how many jobs a worker takes next, when so many are taken and so many are left for each worker.
type dealing func(taken, left int) int

// evenly ends with short turns, so that the workers finish together.
func evenly(_, left int) int { return min(max(1, left/2), maxTurn) }

// frontFirst also starts with short ones, for work that the first few jobs may settle.
func frontFirst(taken, left int) int { return min(max(1, taken/4), evenly(taken, left)) }

// share deals out jobs in turns, to whichever worker is free. With no dealing, each worker
// instead gets one stretch, which follows that of the worker opened before it.
func share(ctx context.Context, workers, jobs int, deal dealing, open func() turnTaker) error {
	var taken atomic.Int64
	work := func(ctx context.Context, worker int, do turnTaker) error {
		if deal == nil {
			return do(ctx, worker*jobs/workers, (worker+1)*jobs/workers)
		}
		for {
			start := int(taken.Load())
			if start == jobs {
				return nil
			}
			end := start + deal(start, (jobs-start)/workers)
			if !taken.CompareAndSwap(int64(start), int64(end)) {
				continue
			} else if err := do(ctx, start, end); err != nil {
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
