// Package wal is the write-ahead log: numbered objects, each a group commit of
// typed records. Creating the next number is the commit.
//
// Invariants:
//
//   - Numbers have no gaps, epochs never fall, and each object names its
//     predecessor. Anything else is corruption, never the end of the log.
//   - A writer's first object is a fence, which has no records. It takes the
//     number that the previous writer needs next, and is never deleted.
//   - Apply sees every object once and in order, and an object only once it is
//     durable. So live use and replay build the same state.
//   - A put of unknown outcome is settled before anything follows it: either it
//     is found and applied, or an empty object takes its number for good.
package wal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/storage/objstore"
)

// ErrInDoubt marks a failed Append whose record may still prove committed.
// After any other failure the record is not in the log.
var ErrInDoubt = errors.New("the write may or may not have been stored")

var errUnclaimed = errors.New("the log is not claimed for writing")

// maxGroupBytes bounds the wait that a group adds to its first record. A larger
// record commits alone.
const maxGroupBytes = 16 << 20

// Config joins a log to its owner.
type Config struct {
	Store objstore.Store
	// After is the last object that the owner needs no replay of.
	After Position
	// Epoch is this writer's, won through the manifest before Claim is called.
	Epoch uint64
	// Confirm returns objstore.ErrFenced if a later epoch exists.
	Confirm func(context.Context) error
	// Apply is called for one object at a time. It may fail only in replay.
	Apply func(context.Context, *Commit) error
}

// Log is one writer's handle on the log. It is safe for concurrent use.
type Log struct {
	config Config
	// life bounds the puts of Append, since a group outlives any one caller.
	life context.Context

	mu    sync.Mutex
	queue []*request // one for each waiting caller

	// Holding the turn, by sending to it, gives the use of the fields below.
	turn    chan struct{}
	last    Position
	refusal error // why nothing may be appended, or nil
	// doubted is the put of unknown outcome, if any. It is read without the turn.
	doubted atomic.Pointer[Commit]
}

type request struct {
	records []Record
	result  chan error
}

// New returns a log that has read nothing yet. Cancelling life stops its writes.
func New(life context.Context, config Config) *Log {
	return &Log{config: config, life: life, turn: make(chan struct{}, 1), last: config.After, refusal: errUnclaimed}
}

// Append commits records, in one object with those of concurrent callers, and
// returns after Apply has seen them. Once its put has begun, ctx cannot stop it.
func (l *Log) Append(ctx context.Context, records ...Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	own := &request{records: records, result: make(chan error, 1)}
	l.mu.Lock()
	l.queue = append(l.queue, own)
	l.mu.Unlock()
	for len(own.result) == 0 {
		select {
		case err := <-own.result:
			return err
		case l.turn <- struct{}{}:
			if len(own.result) == 0 {
				l.commitGroup()
			}
			<-l.turn
		case <-ctx.Done():
			if l.withdraw(own) {
				return ctx.Err()
			}
			return <-own.result
		}
	}
	return <-own.result
}

func (l *Log) withdraw(r *request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queue, r)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return i >= 0
}

func (l *Log) takeGroup() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	count, size := 0, 0
	for _, r := range l.queue {
		for _, record := range r.records {
			size += len(record.Payload)
		}
		if count > 0 && size > maxGroupBytes {
			break
		}
		count++
	}
	group := slices.Clone(l.queue[:count])
	l.queue = slices.Delete(l.queue, 0, count)
	return group
}

func (l *Log) commitGroup() {
	group := l.takeGroup()
	var records []Record
	for _, r := range group {
		records = append(records, r.records...)
	}
	err := l.commit(l.life, records)
	for _, r := range group {
		r.result <- err
	}
}

func (l *Log) commit(ctx context.Context, records []Record) error {
	if l.refusal != nil {
		return l.refusal
	}
	if _, err := l.settle(ctx); err != nil {
		return fmt.Errorf("settle an earlier write: %w", err)
	}
	commit, parts := encode(l.last, l.config.Epoch, records)
	putErr := l.config.Store.Put(ctx, commit.Name(), parts...)
	if putErr == nil {
		return l.advance(ctx, commit)
	}
	if errors.Is(putErr, objstore.ErrFull) {
		return putErr
	}
	// Even ErrExists is in doubt: a retried put can collide with its first attempt.
	l.doubted.Store(commit)
	landed, err := l.settle(ctx)
	switch {
	case landed:
		return err
	case err == nil:
		return putErr
	case errors.Is(err, errSlotLost):
		return err
	}
	return fmt.Errorf("%w: %w; then %w", ErrInDoubt, putErr, err)
}

func (l *Log) advance(ctx context.Context, commit *Commit) error {
	if err := l.config.Apply(ctx, commit); err != nil {
		l.refusal = fmt.Errorf("apply %s: %w", commit.Name(), err)
		return l.refusal
	}
	l.last = commit.Position
	return nil
}

// withTurn runs f while no commit is under way.
func (l *Log) withTurn(ctx context.Context, f func() error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}
