package summary

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// maxSummaries bounds the work that each commit causes.
	maxSummaries = 4096
	// refusalPause keeps a shape that did not fit from being built over and over.
	refusalPause = 10 * time.Minute

	// belowDays is the coarsest tier that can be cut back.
	belowDays = len(tierWidths) - 2
	// smallTierBytes is too little to be worth freeing alone.
	smallTierBytes = 8 << 10

	reasonNoRoom = "its states did not fit the memory for summaries; it will be tried again later"
)

// enforceBudget frees memory from what saves the least time for each byte, and from pinned summaries last.
func (m *Manager) enforceBudget(ctx context.Context) {
	for {
		s, edge, tooMany := m.victim()
		if s == nil {
			return
		} else if edge < 0 && !tooMany && m.shedUnasked(s) {
			continue
		}
		b := cmp.Or(s.successor, s.body)
		// Before it goes, it loses the older cells of its fine tiers if that helps.
		level := slices.IndexFunc(b.tiers[:len(b.tiers)-1], func(t tier) bool { return t.cells.Slots() > 0 && t.cells.Bytes() > b.bytes()/8 })
		switch {
		case edge >= 0:
			s.alter(func() { s.body.cutBack(edge, s.body.tiers[edge].cells.Bytes()/8) })
		case !tooMany && level >= 0:
			s.alter(func() { b.keepNewest(level, b.tiers[level].cells.Bytes()*2/3) })
		case !tooMany && s.body.rolledBytes.Load() > 0:
			s.alter(func() {
				clear(s.body.rolled)
				s.body.countRolled()
			})
		default:
			m.giveUp(ctx, s, memory.ErrTooLarge)
			continue
		}
		m.publish(s)
	}
}

// shedUnasked keeps only whole days of what is older than a summary's latest queries reach, for the largest that has more.
// No other pays for a victim that is huge and has never served, nor a pinned one for one that is not.
func (m *Manager) shedUnasked(victim *summary) (found bool) {
	var largest *summary
	var since int64
	m.mutex.Lock()
	unproven := victim.isUnproven(m.budget())
	for _, s := range m.summaries {
		if s != victim && (unproven || m.pins.has(s.id) && !m.pins.has(victim.id)) {
			continue
		}
		asked := column.Floor(s.demand.askedSince(), tierWidths[belowDays])
		if len(s.body.tiers[belowDays].cells.Within(column.Range{Start: column.MinTime, End: asked})) > 0 && (largest == nil || s.status.bytes > largest.status.bytes) {
			largest, since = s, asked
		}
	}
	m.mutex.Unlock()
	if largest == nil {
		return false
	}
	largest.alter(func() { largest.body.forgetBefore(belowDays, since) })
	m.publish(largest)
	return true
}

// isUnproven reports whether a summary takes most of the budget and has never served.
func (s *summary) isUnproven(budget int64) bool {
	return s.demand.hits == 0 && s.status.bytes > budget/2
}

// victim returns the least valuable summary if there are too many, or they hold too much.
// If edge is not negative, it is only that tier of it, which no step needs.
func (m *Manager) victim() (least *summary, edge int, tooMany bool) {
	now := m.options.Now()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	budget := m.budget()
	if tooMany = len(m.summaries) > maxSummaries; !tooMany && m.held() <= budget {
		return nil, -1, false
	}
	var leastRank int
	var leastValue float64
	consider := func(s *summary, level, rank int, value float64) {
		if least == nil || cmp.Or(cmp.Compare(rank, leastRank), cmp.Compare(value, leastValue)) < 0 {
			least, edge, leastRank, leastValue = s, level, rank, value
		}
	}
	for _, s := range m.summaries {
		rank, worth := 0, s.demand.worthAt(now)
		if s.status.bytes > budget {
			rank = -1 // Evicting others would not make room for it.
		} else if m.pins.has(s.id) {
			rank = 1
		} else if s.isUnproven(budget) {
			rank = -1
		}
		consider(s, -1, rank, worth/float64(max(s.status.bytes, bodyOverheadBytes)))
		for level := 0; level < s.demand.finest && !tooMany; level++ {
			// Without the tier, a query would scan about one cell of the next.
			if t := s.status.tiers[level]; t.bytes > smallTierBytes && t.slots > 0 {
				consider(s, level, rank, worth*float64(tierWidths[level+1])/max(1, s.status.span)/float64(t.bytes))
			}
		}
	}
	return least, edge, tooMany
}

// giveUp drops a summary that cannot be kept. If it was being extended with new
// states, those go first, and the panels that it already serves may be spared.
func (m *Manager) giveUp(ctx context.Context, s *summary, cause error) {
	refused := sighting{refusedUntil: m.options.Now().Add(refusalPause), reason: reasonNoRoom}
	if capped, ok := errors.AsType[*capError](cause); ok {
		refused.reason = capped.Error() + "; it will be tried again later"
		m.dropState(ctx, s, capped.state, refused)
		return
	} else if _, ok := errors.AsType[*tooVariedError](cause); ok {
		m.mutex.Lock()
		m.sightings.Add(s.id, sighting{refusedUntil: m.options.Now().Add(tooVariedPause)})
		m.mutex.Unlock()
		m.remove(ctx, s)
		return
	} else if !errors.Is(cause, memory.ErrTooLarge) {
		m.options.Logger.Warn("a summary could not be maintained and was dropped", "summary", s.id, "error", cause)
		refused.reason = "its summary could not be maintained: " + cause.Error()
	}
	_, panicked := errors.AsType[*exec.PanicError](cause)
	extending := s.successor != nil && !panicked
	m.mutex.Lock()
	m.counters.Evicted++
	refused.unlessPinned = refused.reason == reasonNoRoom && !m.pins.has(s.id)
	if s.demand.refine = false; extending {
		s.demand.keepStates(func(state plan.State, _ time.Time) bool {
			kept := state.In(s.body.states) >= 0
			if !kept {
				m.sightings.Add(stateKey(s.id, state), refused)
			}
			return kept
		})
	} else {
		// The states are refused and not the shape, which a smaller panel may share.
		for _, state := range s.body.states {
			m.sightings.Add(stateKey(s.id, state), refused)
		}
	}
	m.mutex.Unlock()
	if s.successor = nil; extending {
		m.publish(s)
	} else {
		m.remove(ctx, s)
	}
}

// dropState refuses one state of a summary, and keeps the others.
func (m *Manager) dropState(ctx context.Context, s *summary, state plan.State, refused sighting) {
	isDropped := func(other plan.State) bool { return other.In([]plan.State{state}) == 0 }
	m.mutex.Lock()
	m.sightings.Add(stateKey(s.id, state), refused)
	s.demand.keepStates(func(other plan.State, _ time.Time) bool { return !isDropped(other) })
	m.mutex.Unlock()
	s.successor = nil
	kept := slices.DeleteFunc(slices.Clone(s.body.states), isDropped)
	if len(kept) == 0 {
		m.remove(ctx, s)
		return
	} else if len(kept) < len(s.body.states) {
		s.replaceBody(s.body.trimmed(s.shape, kept, column.Ranges{column.AllTime}))
	}
	m.publish(s)
	m.wake.Signal()
}

func (m *Manager) remove(ctx context.Context, s *summary) {
	m.mutex.Lock()
	delete(m.summaries, s.id)
	m.mutex.Unlock()
	m.deleteObject(ctx, s.object)
}

// Drop removes a summary and the user's pin on it, and reports whether either existed. Its queries will admit it again.
func (m *Manager) Drop(ctx context.Context, id string) (found bool, err error) {
	if found, err = m.Pin(ctx, id, false); err != nil {
		return found, err
	}
	m.turn.Lock()
	defer m.turn.Unlock()
	m.mutex.Lock()
	s := m.summaries[id]
	m.sightings.Remove(id)
	m.mutex.Unlock()
	if s != nil {
		m.remove(ctx, s)
	}
	return found, nil
}
