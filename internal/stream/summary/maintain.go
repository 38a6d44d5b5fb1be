package summary

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/priority"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// defaultBackfillRows keeps a step short, so that new rows and other summaries do not wait long behind it.
	defaultBackfillRows = 1 << 20
	// commitPause lets commits gather, since applying many together costs less. Queries scan what is waiting.
	commitPause = 50 * time.Millisecond
	// pausePerSummary is added to that, since a step costs something for each, however few its rows.
	pausePerSummary = 100 * time.Microsecond
	// backfillTurn is how long a step goes on to the backfills of further summaries.
	backfillTurn = 100 * time.Millisecond
	// idlePause is how often saving and retiring are considered when nothing else happens.
	idlePause = 30 * time.Second
	// warehousePause keeps a warehouse that is down from holding up the rows that are here.
	warehousePause = 5 * time.Second
)

func (m *Manager) maintain(ctx context.Context) {
	for ctx.Err() == nil {
		committed := m.store.Committed()
		if m.Step(ctx) {
			continue
		}
		select {
		case <-committed:
			m.mutex.Lock()
			pause := commitPause + time.Duration(len(m.summaries))*pausePerSummary
			m.mutex.Unlock()
			m.wake.Await(ctx, pause)
		case <-time.After(idlePause):
		case <-m.wake:
		case <-ctx.Done():
		}
	}
}

// list returns the summaries in order of id.
func (m *Manager) list() []*summary {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.SortedFunc(maps.Values(m.summaries), byID)
}

func byID(a, b *summary) int { return strings.Compare(a.id, b.id) }

// Step applies a stride of the rows committed so far to every summary, and builds a little
// of the missing history. It reports whether more of either may be left.
func (m *Manager) Step(ctx context.Context) (more bool) {
	m.turn.Lock()
	defer m.turn.Unlock()
	m.dropUndefined(ctx)
	snapshot := m.store.Snapshot()
	defer snapshot.Release()

	all, behind := m.followAll(ctx, snapshot)
	for i, first, started := 0, m.rotation, time.Now(); i < len(all) && ctx.Err() == nil; i++ {
		// Starting after the last one backfilled shares that work out evenly.
		at := (first + i) % len(all)
		if m.options.Manual && more || !m.options.Manual && (more && time.Since(started) > backfillTurn || time.Now().Before(m.retryAt)) {
			break
		}
		if built, err := m.build(ctx, snapshot, all[at]); built || err != nil {
			if m.settle(ctx, all[at], err); built && !errors.Is(err, driver.ErrUnavailable) {
				more, m.rotation = true, at+1
			}
		}
	}
	if ctx.Err() != nil {
		return false
	}
	m.enforceBudget(ctx)

	m.mutex.Lock()
	close(m.progress)
	m.progress = make(chan struct{})
	m.mutex.Unlock()
	if !more {
		m.tidy(ctx)
	}
	return more || behind
}

// settle publishes what was done to a summary, or gives it up if that failed. It reports whether all went well.
func (m *Manager) settle(ctx context.Context, s *summary, err error) bool {
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, driver.ErrUnavailable):
		m.retryAt = time.Now().Add(warehousePause)
		m.publish(s)
	case err != nil:
		m.giveUp(ctx, s, err)
	default:
		m.publish(s)
	}
	return err == nil
}

// followAll applies new rows and deletes to every summary. It returns those that are now at the snapshot, and whether others are not.
func (m *Manager) followAll(ctx context.Context, snapshot *table.Snapshot) (current []*summary, behind bool) {
	priority.BeginUpkeep()
	defer priority.EndUpkeep()
	account, all := m.working.Open(), m.list()
	defer account.Close()
	read := m.readTogether(ctx, snapshot, all, account)
	follow := func(s *summary) {
		switch {
		case !m.settle(ctx, s, m.follow(ctx, snapshot, s, read)):
		case s.body.applied < snapshot.Seq() || s.successor != nil && s.successor.applied < snapshot.Seq():
			behind = true
		default:
			current = append(current, s)
		}
	}
	// Those that read for themselves go last, when the memory of the others is free.
	var alone []*summary
	for _, s := range all {
		if read[s.body] == nil && read[s.successor] == nil {
			alone = append(alone, s)
		} else {
			follow(s)
		}
	}
	account.Close()
	clear(read)
	for _, s := range alone {
		follow(s)
	}
	slices.SortFunc(current, byID)
	return current, behind
}

func (m *Manager) follow(ctx context.Context, snapshot *table.Snapshot, s *summary, read map[*body]*reading) (err error) {
	defer exec.CatchPanic(&err)
	if kept := s.body.withoutRemoved(s.shape, snapshot); kept != s.body {
		s.replaceBody(kept)
	}
	if err := m.catchUp(ctx, snapshot, s, s.body, read[s.body]); err != nil || s.successor == nil {
		return err
	}
	s.successor = s.successor.withoutRemoved(s.shape, snapshot)
	return m.catchUp(ctx, snapshot, s, s.successor, read[s.successor])
}

// build does one step towards the states and the history that queries have asked of a summary, if it lacks any.
func (m *Manager) build(ctx context.Context, snapshot *table.Snapshot, s *summary) (built bool, err error) {
	defer exec.CatchPanic(&err)
	m.mutex.Lock()
	states, wanted, refine := s.demand.states, s.demand.times, s.demand.refine
	m.mutex.Unlock()
	// States cannot be added to cells already built, so a successor with all of
	// them is built while the body goes on serving the panels that it can.
	target := s.body
	if containsAll(s.body.states, states) && !refine {
		s.successor = nil
	} else {
		if s.successor == nil || !containsAll(s.successor.states, states) {
			s.successor = newBody(s.shape, states, snapshot.Seq())
		}
		target, wanted = s.successor, wanted.Union(s.body.covered)
	}
	if missing := wanted.Subtract(target.covered); len(missing) > 0 {
		if err := m.backfill(ctx, snapshot, s, target, missing); err != nil {
			return true, err
		}
		built = true
	}
	if target == s.successor && len(wanted.Subtract(target.covered)) == 0 {
		s.replaceBody(target)
		s.successor, built = nil, true
		m.mutex.Lock()
		s.demand.refine = s.demand.refine && !refine
		m.mutex.Unlock()
	}
	return built, nil
}

func (s *summary) replaceBody(b *body) {
	s.alter(func() { s.body = b })
	s.changed, s.savedAt = true, time.Time{}
}

// alter changes what queries read.
func (s *summary) alter(change func()) {
	s.lock.Lock()
	defer s.lock.Unlock()
	change()
}
