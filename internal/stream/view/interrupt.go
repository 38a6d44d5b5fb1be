package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/wait"
)

// How long one view may hold the stepper while it is being dropped, and while the database opens or closes.
const (
	dropPatience = time.Second
	longPatience = 5 * time.Second
)

var errInterrupted = errors.New("its step was interrupted, since it held up the database")

// aloneFactor is how much more time a step has when no other view waits for it.
const aloneFactor = 10

// overrunError reports a step that was stopped at its limit.
type overrunError struct{ limit time.Duration }

func (e overrunError) Error() string {
	return fmt.Sprintf("it took more than %v to apply one commit", e.limit)
}

// applyWithin is apply with a limit on its time.
func (v *view) applyWithin(ctx context.Context, limit time.Duration, commit *relation.Commit, relieve func()) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, overrunError{limit})
	defer cancel()
	err := v.apply(ctx, commit, relieve)
	if err != nil && errors.Is(context.Cause(ctx), overrunError{limit}) {
		return context.Cause(ctx)
	}
	return err
}

// occupant is the view that the stepper is working on.
type occupant struct {
	id        uint64
	since     time.Time
	interrupt context.CancelCauseFunc
}

// occupy runs some of a view's work on the stepper.
func (r *Runtime) occupy(ctx context.Context, v *view, work func(context.Context) error) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	r.occupant.Store(&occupant{v.ID, time.Now(), interrupt})
	defer r.occupant.Store(nil)
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errInterrupted) {
		return errInterrupted
	}
	return err
}

// GiveWay keeps some views from holding up writes until end is called, so that their drop can be committed.
// One whose step is long restarts from its checkpoint, and catches up on its own.
func (r *Runtime) GiveWay(ids []uint64) (end func()) {
	return r.watchSteps(dropPatience, func(o *occupant) {
		if slices.Contains(ids, o.id) {
			o.interrupt(errInterrupted)
		}
	})
}

// watchSteps calls overdue, again and again, while one view holds the stepper for too long.
func (r *Runtime) watchSteps(patience time.Duration, overdue func(*occupant)) (end func()) {
	watch, stop := context.WithCancel(r.life)
	var watching sync.WaitGroup
	watching.Go(func() {
		for wait.For(watch, patience/4) {
			if o := r.occupant.Load(); o != nil && time.Since(o.since) > patience {
				overdue(o)
			}
		}
	})
	return func() {
		stop()
		watching.Wait()
	}
}
