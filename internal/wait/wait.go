// Package wait has the two ways in which loops rest: for a time, and until they are woken.
// It also has Work, with which whatever closes waits for its callers.
//
// Invariant: no rest outlasts its context.
package wait

import (
	"context"
	"time"
)

// For lets some time pass, and reports false if ctx ended first.
func For(ctx context.Context, d time.Duration) bool { return Wakeup(nil).Await(ctx, d) }

// Wakeup tells a loop that it may have work. Signals that come while it is busy count as one.
type Wakeup chan struct{}

// NewWakeup returns one that has not been signalled.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Signal never blocks.
func (w Wakeup) Signal() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Await returns at a signal or after some time, and reports false if ctx ended first.
func (w Wakeup) Await(ctx context.Context, atMost time.Duration) bool {
	select {
	case <-w:
	case <-time.After(atMost):
	case <-ctx.Done():
		return false
	}
	return true
}
