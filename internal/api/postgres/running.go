package postgres

import (
	"context"
	"errors"
	"sync"
	"time"
)

// watchAfter spares quick statements the goroutine that notices when a client leaves.
const watchAfter = 20 * time.Millisecond

// running is how a statement is stopped from outside.
type running struct {
	cancelling sync.Mutex
	cancel     context.CancelCauseFunc // nil between statements

	watcher  *time.Timer
	watching bool
	watched  chan struct{}
}

// run calls work with a context that ends at a cancel request, or when the client leaves.
func (c *conn) run(work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	c.setCancel(cancel)
	defer c.setCancel(nil)
	c.watch()
	defer c.unwatch()
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errClientGone) {
		return errClientGone
	}
	return err
}

func (r *running) setCancel(cancel context.CancelCauseFunc) {
	r.cancelling.Lock()
	defer r.cancelling.Unlock()
	r.cancel = cancel
}

func (r *running) cancelStatement() { r.cancelFor(nil) }

func (r *running) cancelFor(cause error) {
	r.cancelling.Lock()
	defer r.cancelling.Unlock()
	if r.cancel != nil {
		r.cancel(cause)
	}
}

// watch lends the connection's input to the watcher, until unwatch.
func (c *conn) watch() {
	if c.watching = true; c.watcher != nil {
		c.watcher.Reset(watchAfter)
		return
	}
	c.watched = make(chan struct{}, 1)
	c.watcher = time.AfterFunc(watchAfter, func() {
		if c.leaves() {
			c.cancelFor(errClientGone)
		}
		c.watched <- struct{}{}
	})
}

func (c *conn) unwatch() {
	if c.watching && !c.watcher.Stop() {
		c.interrupt(true)
		<-c.watched
		c.interrupt(false)
	}
	c.watching = false
}
