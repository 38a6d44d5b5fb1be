// Package wal is the write-ahead log: numbered objects, each a group commit of
// typed records. Several are uploaded at once, and one counts only when all
// before it do.
//
// Invariants:
//
//   - Each object names its predecessor, epochs never fall, and fewer than
//     Window objects are written past one that is not known to be durable.
//   - A fence is an object without records. It takes the first missing number,
//     which ends the chain that was being uploaded, and the log goes on Window
//     numbers later. What lies between is ignored. A fence is never deleted.
//   - A writer's first object is a fence. It also races each put of unknown
//     outcome with one, so that put either counts or never will.
//   - A missing object is the end of the log, unless a later one says that it
//     was durable. Then it is corruption.
//   - Apply sees every object once and in order, and an object only once it
//     counts. So live use and replay build the same state.
package wal

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/wait"
)

var (
	// ErrInDoubt marks a failed Append whose record may still prove committed.
	// After any other failure the record is not in the log.
	ErrInDoubt = errors.New("the write may or may not have been stored")
	// ErrAborted refuses records that were to follow ones which failed.
	ErrAborted = errors.New("an earlier write failed")

	errUnclaimed = errors.New("the log is not claimed for writing")
)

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
	// life bounds the puts, since a group outlives any one caller.
	life context.Context

	mu      sync.Mutex
	queue   []*Pending // one for each waiting caller
	driving bool
	arrived wait.Wakeup

	// Holding the turn, by sending to it, gives the use of the fields below.
	turn    chan struct{}
	last    Position
	refusal error // why nothing may be appended, or nil
	pace    pacer
	// flights are the objects after last. While unsettled, none is being uploaded and the first has failed.
	flights   []*flight
	unsettled atomic.Bool
}

// Pending is records on their way to the log.
type Pending struct {
	records []Record
	bytes   int
	after   *Pending

	done chan struct{} // closed when the rest is set
	err  error
}

// Wait returns once Apply has seen the records, or they have failed.
func (p *Pending) Wait() error {
	<-p.done
	return p.err
}

func (p *Pending) answer(err error) {
	p.records, p.after, p.err = nil, nil, err
	close(p.done)
}

// New returns a log that has read nothing yet. Cancelling life stops its writes.
func New(life context.Context, config Config) *Log {
	return &Log{
		config: config, life: life, arrived: wait.NewWakeup(), turn: make(chan struct{}, 1),
		last: config.After, refusal: errUnclaimed, pace: pacer{Pace: objstore.PaceOf(config.Store)},
	}
}

// Submit queues records behind those of earlier calls, to commit in one object.
// If after is not nil, they commit only if it does.
func (l *Log) Submit(after *Pending, records ...Record) *Pending {
	p := &Pending{records: records, after: after, done: make(chan struct{})}
	for _, record := range records {
		p.bytes += len(record.Payload)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queue = append(l.queue, p); !l.driving {
		l.driving = true
		go l.drive()
	}
	l.arrived.Signal()
	return p
}

// Append is Submit and Wait. Once the put has begun, ctx cannot stop it.
func (l *Log) Append(ctx context.Context, records ...Record) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p := l.Submit(nil, records...)
	select {
	case <-p.done:
	case <-ctx.Done():
		if l.withdraw(p) {
			return ctx.Err()
		}
	}
	return p.Wait()
}

// Settle decides the fate of the records that failed with ErrInDoubt, if there are any.
// Once it returns nil, each of them has been applied or never will be.
func (l *Log) Settle(ctx context.Context) error {
	if !l.unsettled.Load() {
		return nil
	}
	return l.Append(ctx)
}

func (l *Log) withdraw(p *Pending) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.Index(l.queue, p)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return i >= 0
}

// drive runs while there is anything to write.
func (l *Log) drive() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	for {
		var stored <-chan struct{}
		if len(l.flights) > 0 && !l.unsettled.Load() {
			stored = l.flights[0].stored
		}
		select {
		case <-stored:
			l.land()
			continue
		default:
		}
		group, delay, idle := l.takeGroup(stored != nil)
		if idle {
			return
		} else if len(group) > 0 {
			l.launch(group)
			continue
		}
		var due <-chan time.Time
		if delay > 0 {
			due = time.After(delay)
		}
		select {
		case <-stored:
		case <-l.arrived:
		case <-due:
		}
	}
}

// takeGroup returns the front of the queue if it is due. Otherwise it says when it will be, if time alone does that.
func (l *Log) takeGroup(uploading bool) (group []*Pending, delay time.Duration, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.driving = uploading
		return nil, 0, !uploading
	}
	count, size, records := 0, 0, 0
	for _, p := range l.queue {
		if count > 0 && (size+p.bytes > maxGroupBytes || records+len(p.records) > MaxRecords) {
			break
		}
		count, size, records = count+1, size+p.bytes, records+len(p.records)
	}
	if !l.unsettled.Load() && l.refusal == nil {
		if due, delay := l.pace.admit(len(l.flights), count < len(l.queue) || size >= l.pace.FullBytes); !due {
			return nil, delay, false
		}
	}
	group = slices.Clone(l.queue[:count])
	l.queue = slices.Delete(l.queue, 0, count)
	return group, 0, false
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
