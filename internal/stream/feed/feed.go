// Package feed moves the records of a topic, here or in another cluster, into a table.
//
// Invariants:
//   - The state commits with the rows, and each attempt starts from the one stored. So a record counts exactly once.
//   - Loads commit one at a time and in order, while the next is read and parsed. None follows a failure.
//   - The offsets move other than by reading only in a commit that says why.
package feed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/ingest/message"
	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
)

const version = 1

// Source is a topic. It serves one goroutine.
type Source interface {
	Describe(ctx context.Context) (message.Topic, error)
	// Seek returns the first offset at or after a time in each partition that was described, or -1.
	Seek(ctx context.Context, millis int64) ([]int64, error)
	// Read returns about maxBytes of records from some offsets on, and moves those past them. It waits
	// a while for the first, and gives none if the topic with this id is not as it was described.
	Read(ctx context.Context, id string, offsets []int64, maxBytes int64) ([]message.Record, error)
	Close()
}

// Target is a table.
type Target interface {
	// State returns the one that is stored, once no commit is in doubt.
	State(ctx context.Context) (State, error)
	// Parse prepares a load, and may cut its records short if it leaves one. It runs beside the commit of the load before.
	Parse(ctx context.Context, load *Load) (Commit, error)
}

// Commit stores a load with a state, to whose counts it first adds.
type Commit func(context.Context, *State) error

// Load is records that commit together. There may be none.
type Load struct {
	Records    []message.Record
	Partitions int
	Rejects    []Reject
	// Account is closed after the commit.
	Account *memory.Account
}

// Reject is a record that does not parse or fit.
type Reject struct {
	*message.Record
	Fault string
}

// Reject sets a record aside.
func (l *Load) Reject(r *message.Record, fault string) {
	l.Rejects = append(l.Rejects, Reject{r, fault})
}

// Feed runs one attempt at a time. Status may be called beside it.
type Feed struct {
	Open   func() (Source, error)
	Target Target
	Budget *memory.Budget
	// LoadBytes bounds the records of a load.
	LoadBytes int64
	// Running is called whenever the feed has shown that it works, and Notify once a notice is stored.
	Running func()
	Notify  func(notice string)

	// limit is LoadBytes, or less since memory ran short.
	limit atomic.Int64
	// oversized is the last record that did not fit even alone.
	oversized atomic.Pointer[Reject]

	mu    sync.Mutex
	state State
	ends  []int64
}

// Status returns the state that is stored, and how many offsets lay beyond it when the topic was last seen, or -1.
func (f *Feed) Status() (_ State, lag int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ends == nil {
		return f.state, -1
	}
	for p, end := range f.ends {
		if p < len(f.state.Offsets) {
			end -= f.state.Offsets[p]
		}
		lag += max(end, 0)
	}
	return f.state, lag
}

func (f *Feed) show(s State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state = s
}

// step is a load on its way to the commit.
type step struct {
	Load
	bytes  int64
	commit Commit
	to     Position
	lost   int64
	notice string
}

var errSmaller = errors.New("try again with less")

// Run feeds the table until ctx ends or something fails.
func (f *Feed) Run(ctx context.Context) error {
	f.limit.CompareAndSwap(0, f.LoadBytes)
	for {
		if err := f.attempt(ctx); !errors.Is(err, errSmaller) {
			return err
		}
	}
}

func (f *Feed) attempt(ctx context.Context) error {
	state, err := f.Target.State(ctx)
	if err != nil {
		return err
	}
	f.show(state)
	source, err := f.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	group, ctx := errgroup.WithContext(ctx)
	steps, from := make(chan *step), state.Position
	var waiting atomic.Int32
	group.Go(func() (err error) {
		defer exec.CatchPanic(&err)
		defer close(steps)
		for err == nil {
			s := &step{Load: Load{Account: f.Budget.Open()}, to: from.clone()}
			if err = f.prepare(ctx, source, s); err == nil && s.commit != nil {
				waiting.Add(1)
				select {
				case steps <- s:
					from = s.to
					continue
				case <-ctx.Done():
				}
			} else if err == nil && waiting.Load() == 0 {
				f.Running()
			}
			s.Account.Close()
			err = errors.Join(f.shrink(s, err), ctx.Err())
		}
		return err
	})
	group.Go(func() (err error) {
		defer exec.CatchPanic(&err)
		for s := range steps {
			if err := f.commit(ctx, s, &state); err != nil {
				return f.shrink(s, err)
			}
			waiting.Add(-1)
		}
		return nil
	})
	return group.Wait()
}

// prepare leaves a step without a commit if nothing has happened.
func (f *Feed) prepare(ctx context.Context, source Source, s *step) error {
	topic, err := source.Describe(ctx)
	if err != nil {
		return err
	}
	f.mu.Lock()
	f.ends = append(f.ends[:0], topic.Ends...)
	f.mu.Unlock()
	before := s.to.clone()
	if s.lost, s.notice = s.to.reconcile(topic); s.to.equal(before) {
		s.Records, err = source.Read(ctx, s.to.Topic, s.to.Offsets, f.limit.Load())
	}
	if truncated, ok := errors.AsType[*message.TruncatedError](err); ok {
		// The read that met the loss has dropped its records, so those before the loss may be unread.
		at := &s.to.Offsets[truncated.Partition]
		*at, s.notice = min(*at, truncated.From), truncated.Error()
		s.to.Epoch++
	} else if err != nil || s.to.equal(before) {
		return err
	}
	read := s.Records
	if large := f.oversized.Load(); large != nil {
		at := slices.IndexFunc(read, func(r message.Record) bool { return r.Partition == large.Partition && r.Offset == large.Offset })
		if at >= 0 {
			s.Records = read[:at]
		}
		if at == 0 {
			s.Reject(&read[0], large.Fault)
			read = read[1:]
		}
	}
	for i := range s.Records {
		s.bytes += s.Records[i].Bytes()
	}
	if err := s.Account.Grow(s.bytes); err != nil {
		return err
	}
	s.Partitions = len(s.to.Offsets)
	if s.commit, err = f.Target.Parse(ctx, &s.Load); err != nil {
		return err
	}
	for _, left := range slices.Backward(read[len(s.Records):]) {
		s.to.Offsets[left.Partition] = left.Offset
	}
	return nil
}

func (f *Feed) commit(ctx context.Context, s *step, state *State) error {
	defer s.Account.Close()
	before := *state
	state.Position, state.Lost = s.to, state.Lost+s.lost
	if state.Records += int64(max(len(s.Records), len(s.Rejects))); s.notice != "" {
		state.Notice = s.notice
	}
	if err := s.commit(ctx, state); err != nil {
		return err
	}
	if f.show(*state); s.notice != "" || state.Notice != before.Notice {
		f.Notify(state.Notice)
	}
	if len(s.Records) == 0 && len(s.Rejects) > 0 || state.Epoch != before.Epoch {
		f.oversized.Store(nil)
	}
	f.limit.Store(min(2*f.limit.Load(), f.LoadBytes))
	f.Running()
	return nil
}

// shrink makes the next load smaller if this one failed for lack of memory.
func (f *Feed) shrink(s *step, err error) error {
	tooLarge := errors.Is(err, memory.ErrTooLarge)
	if len(s.Records) == 0 || !tooLarge && !errors.Is(err, memory.ErrBusy) && !errors.Is(err, table.ErrOverloaded) {
		return err
	}
	// A load's last record may pass the limit, so half the load is not always less.
	if f.limit.Store(max(min(s.bytes, f.limit.Load())/2, 1)); len(s.Records) > 1 && !errors.Is(err, table.ErrOverloaded) {
		return errSmaller
	} else if !tooLarge {
		return err
	}
	f.oversized.Store(&Reject{&message.Record{Partition: s.Records[0].Partition, Offset: s.Records[0].Offset}, err.Error()})
	return errSmaller
}
