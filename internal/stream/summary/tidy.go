package summary

import (
	"context"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// retireAfter lets a dashboard's summaries outlast a long weekend.
	retireAfter  = 96 * time.Hour
	saveInterval = 5 * time.Minute
	// unsavedRows is how far a saved copy may fall behind rows that did not change it, which a restart would read again.
	unsavedRows = 1 << 20
)

// tidy retires what is no longer asked for or needed, and saves what has changed.
func (m *Manager) tidy(ctx context.Context) {
	now := m.options.Now()
	for _, s := range m.list() {
		if ctx.Err() != nil {
			return
		}
		m.mutex.Lock()
		unused, due := now.Sub(s.demand.lastUsed) > retireAfter, now.Sub(s.demand.trimmed) > retireAfter
		futile := s.isFutile(now) && !m.pins.has(s.id)
		for i := 0; futile && i < len(s.demand.states); i++ {
			m.sightings.Add(stateKey(s.id, s.demand.states[i]), sighting{refusedUntil: now.Add(tooVariedPause), reason: reasonNoRoom})
		}
		retired := futile || unused && !m.pins.has(s.id) || m.isSuperseded(s)
		if retired {
			m.counters.Retired++
			m.sightings.Remove(s.id)
		}
		m.mutex.Unlock()
		if retired {
			m.remove(ctx, s)
			continue
		} else if due && !unused && s.successor == nil {
			m.trim(s, now)
		}
		if (s.changed || s.body.applied-s.savedSeq > unsavedRows) && now.Sub(s.savedAt) >= saveInterval {
			m.save(ctx, s)
		}
	}
}

// trim forgets the history and the states that no query has needed for a while.
// Without it a panel on the last hour would keep states for ever.
func (m *Manager) trim(s *summary, now time.Time) {
	m.mutex.Lock()
	d := &s.demand
	var days column.Ranges
	for _, r := range d.recentTimes {
		days = days.Extend(r.RoundOut(plan.Day))
	}
	if len(days) > 0 {
		d.times, d.recentTimes = d.recentTimes, nil
	}
	d.trimmed = now
	d.keepStates(func(_ plan.State, used time.Time) bool { return now.Sub(used) <= retireAfter })
	states := slices.DeleteFunc(slices.Clone(d.states), func(state plan.State) bool { return state.In(s.body.states) < 0 })
	m.mutex.Unlock()
	if len(days) > 0 && (len(states) < len(s.body.states) || len(s.body.covered.Subtract(days)) > 0) {
		s.replaceBody(s.body.trimmed(s.shape, states, days))
		m.publish(s)
	}
}
