package wait

import "sync"

// Work counts the calls and goroutines under way in something that can be closed. Unlike a bare
// WaitGroup it refuses new calls from Close on, so none can start behind a Wait that follows.
type Work struct {
	mu      sync.Mutex // orders Begin and Close
	closing chan struct{}
	running sync.WaitGroup
}

// NewWork returns one that is open.
func NewWork() *Work { return &Work{closing: make(chan struct{})} }

// Begin admits a call, which must then call Done, or reports false after Close.
func (w *Work) Begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.IsClosing() {
		return false
	}
	w.running.Add(1)
	return true
}

// Done ends a call that Begin admitted.
func (w *Work) Done() { w.running.Done() }

// Go runs f as part of the work. It is for a call that was admitted, or one that comes before any Close.
func (w *Work) Go(f func()) { w.running.Go(f) }

// Close admits no more calls, and reports whether it was the first to do so. It does not wait.
func (w *Work) Close() (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if first = !w.IsClosing(); first {
		close(w.closing)
	}
	return first
}

// Closing returns a channel that Close closes.
func (w *Work) Closing() <-chan struct{} { return w.closing }

// IsClosing reports whether Close has been called.
func (w *Work) IsClosing() bool {
	select {
	case <-w.closing:
		return true
	default:
		return false
	}
}

// Wait returns once all the work has ended. Call Close first.
func (w *Work) Wait() { w.running.Wait() }
