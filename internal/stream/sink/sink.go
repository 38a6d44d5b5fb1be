// Package sink publishes a materialized view by key: its rows, and then its changes.
//
// A sink keeps a copy of what it has published, in a table that no one else sees. So whenever the changelog
// cannot say how to go on, it compares the view with that copy and publishes the difference.
//
// Invariants:
//   - One commit changes the copy, moves the state and stores the records that tell of it, as the outbox.
//     The outbox is delivered before the next such commit, and again after a failure.
//   - So each record's old row is the last that was published for its key, however the sink was interrupted.
//   - A snapshot or a commit that is too large for one outbox is first netted by key in a second table.
//     Nothing of the view is held while that is delivered.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/stream/rowformat"
	"github.com/weirdb/weir/internal/stream/view"
)

const (
	version = 1
	// tidyEvery is how often a sink publishes what it holds, or if idle looks at its destination.
	tidyEvery = time.Second
)

// View is one instance of a materialized view. Follow is that of view.Runtime.
type View struct {
	Instance uint64
	Follow   func(ctx context.Context, after *uint64, visit func(view.Delivery) error, reached func(uint64) error) error
}

// Sink runs one attempt at a time. Status may be called beside it.
type Sink struct {
	Store
	Tables  *relation.Store
	Budget  *memory.Budget
	View    func() (View, error)
	Open    func() (Destination, error)
	Encoder *rowformat.Encoder
	// PartBytes bounds the rows of an outbox, and those of a commit that are netted in memory.
	PartBytes int
	Now       func() time.Time
	// Running is told whenever the sink has shown that it works, and Notify once a notice is stored.
	Running func(copying bool)
	Notify  func(notice string)

	// These belong to the attempt. The state is ahead of the one stored by the last delivery.
	state       State
	destination Destination
	// hasOutbox says that one is stored, even if it has been delivered.
	hasOutbox bool

	mu     sync.Mutex
	status Status
}

// Status is how far the destination has come.
type Status struct {
	State
	// Behind is since when the sink has been known to lack changes, or zero.
	Behind time.Time
}

// Status returns the present figures.
func (s *Sink) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

func (s *Sink) show(caughtUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delivered := s.status.Position
	if s.status.State = s.state; s.state.Pending > 0 || s.state.Staging != nil {
		s.status.Position = delivered
	}
	if caughtUp {
		s.status.Behind = time.Time{}
	} else if s.status.Behind.IsZero() {
		s.status.Behind = s.Now()
	}
}

var (
	errDropped = errors.New("the sink was dropped")
	// errAgain ends a step whose outcome is in the state.
	errAgain = errors.New("go on from the state")
)

// Run publishes until ctx ends or something fails.
func (s *Sink) Run(ctx context.Context) (err error) {
	defer s.show(false)
	defer exec.CatchPanic(&err)
	outbox, err := s.load(ctx)
	if err != nil {
		return err
	} else if s.destination, err = s.Open(); err != nil {
		return err
	}
	defer s.destination.Close()
	if err = s.checkDestination(ctx); err == nil && s.hasOutbox {
		// It is removed at once, or a fault that lasts would have each attempt send it again.
		if err = s.deliver(ctx, outbox); err == nil {
			err = s.tidy(ctx)
		}
	}
	for err == nil || errors.Is(err, errAgain) {
		s.show(false)
		err = s.step(ctx)
		if expired, ok := errors.AsType[*view.ExpiredError](err); ok {
			err = s.startOver(ctx, fmt.Sprintf("the changes after position %d were no longer kept, so the difference to the view was published", expired.Position))
		} else if _, ok := errors.AsType[*keyError](err); ok {
			// The changelog would give the same again, where the view may have been put right.
			return cmp.Or(s.startOver(ctx, s.state.Notice), err)
		}
	}
	return err
}

func (s *Sink) step(ctx context.Context) error {
	if s.state.Staging != nil && s.state.Staging.Complete {
		return s.publishStaged(ctx)
	} else if s.state.Staging != nil {
		return s.dropStaged(ctx)
	}
	v, err := s.View()
	if err != nil {
		return err
	} else if v.Instance == s.state.Instance {
		err = s.follow(ctx, v)
	} else if s.state.Instance != 0 {
		return s.startOver(ctx, "the view was replaced, so the difference to the new one was published")
	} else {
		err = s.stageSnapshot(ctx, v)
	}
	if now, _ := s.View(); errors.Is(err, view.ErrGone) && now.Instance != v.Instance {
		return nil
	}
	return err
}

func (s *Sink) load(ctx context.Context) (outbox []byte, err error) {
	var encoded []byte
	// A snapshot would miss a commit of the last attempt that is still in doubt.
	if _, err = s.Tables.Update(ctx, nil, func(tx *relation.Tx) error {
		encoded, outbox = tx.Entry(s.Entry), tx.Entry(s.outboxEntry())
		return nil
	}); err != nil {
		return nil, err
	} else if encoded == nil {
		return nil, errDropped
	}
	var state State
	if err := relation.DecodeVersioned("the state of a sink", encoded, version, &state); err != nil {
		return nil, err
	}
	s.state, s.hasOutbox = state, outbox != nil
	s.show(false)
	return outbox, nil
}

// update commits a write, and the state as that leaves it. It removes the outbox, which must have been delivered.
func (s *Sink) update(ctx context.Context, write func(*relation.Tx, *State) error) error {
	account := s.Budget.Open()
	defer account.Close()
	var next State
	_, err := s.Tables.Update(ctx, account, func(tx *relation.Tx) (err error) {
		defer exec.CatchPanic(&err)
		if next = s.state; tx.Entry(s.Entry) == nil {
			return errDropped
		} else if s.hasOutbox {
			tx.SetEntry(s.outboxEntry(), nil)
		}
		err = write(tx, &next)
		s.set(tx, next)
		return err
	})
	if err == nil {
		if next.Notice != s.state.Notice {
			s.Notify(next.Notice)
		}
		s.state, s.hasOutbox = next, next.Pending > 0
	}
	return err
}

// startOver has the view compared with the copy.
func (s *Sink) startOver(ctx context.Context, notice string) error {
	if s.state.Instance == 0 && s.state.Staging == nil {
		return nil
	}
	return s.update(ctx, func(tx *relation.Tx, next *State) error {
		next.Instance, next.Notice = 0, notice
		return s.unstage(tx, next)
	})
}

// checkDestination forgets what has been published if the destination is not the one that got it.
func (s *Sink) checkDestination(ctx context.Context) error {
	identity, err := s.destination.Identity(ctx)
	if err != nil || identity == s.state.Destination || identity == "" {
		return err
	}
	if s.state.Destination == "" { // It is stored with the next commit, before anything is delivered.
		s.state.Destination = identity
		return nil
	}
	err = s.update(ctx, func(tx *relation.Tx, next *State) error {
		next.Instance, next.Pending, next.Destination = 0, 0, identity
		next.Notice = "the topic was deleted and created again, so the whole view was published again"
		return cmp.Or(s.unstage(tx, next), tx.DropTable(s.Copy), tx.CreateTable(s.Copy, 1, true))
	})
	return cmp.Or(err, errAgain)
}
