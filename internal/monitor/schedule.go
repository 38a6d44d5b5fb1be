package monitor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/memory"
)

const (
	// slowFrom is the duration from which a monitor is kept out of the quick lane.
	slowFrom = time.Second
	// quickLimit is when the quick lane hands an evaluation over. It allows for a wait for a summary.
	quickLimit = 3 * time.Second
	// minTimeout is what an evaluation may take if its interval is shorter.
	minTimeout = 10 * time.Second
	// startSpread is the time over which the first evaluations after a start are spread.
	startSpread = 10 * time.Second
	// allAlertBytes bounds the alerts of all monitors, and the events that wait to be saved.
	allAlertBytes = 32 << 20
	maxFresh      = 4 * maxAlerts
)

var errHandedOver = errors.New("too slow for the quick lane")

// phase is a monitor's own offset within a period.
func phase(name string, period time.Duration) time.Duration {
	return time.Duration(xxh3.HashString(name)%uint64(period/time.Millisecond)) * time.Millisecond
}

// slotAt returns the last of a monitor's regular times that is not after now.
func (d *Definition) slotAt(now time.Time) time.Time {
	interval := time.Duration(d.Interval)
	offset := phase(d.Name, interval)
	return now.Add(-offset).Truncate(interval).Add(offset)
}

// mostOverdue returns the monitor that a lane should evaluate next, whether or not it is due.
func (m *Manager) mostOverdue(now time.Time, quick bool) (first *monitor) {
	for _, mon := range m.monitors {
		if mon.definition.Paused || mon.cancel != nil || quick && mon.slow {
			continue
		} else if interval := time.Duration(mon.definition.Interval); mon.due.Sub(now) > interval {
			mon.due = mon.definition.slotAt(now).Add(interval) // The clock went back.
		}
		if first == nil || mon.due.Before(first.due) {
			first = mon
		}
	}
	return first
}

// evaluateNext is one step of a lane. There are two, and the quick one never runs anything for
// long, so that slow monitors hold up only each other.
func (m *Manager) evaluateNext(ctx context.Context, quick bool) (next time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := m.db.Now()
	mon := m.mostOverdue(now, quick)
	if mon == nil || len(m.journal.fresh) > maxFresh {
		return time.Time{}
	} else if mon.due.After(now) {
		return mon.due
	}
	d, alerts := mon.definition, mon.state.Alerts
	interval, slot := time.Duration(d.Interval), d.slotAt(now)
	at := now.Truncate(time.Millisecond)
	if !slot.Before(mon.due) {
		at = slot
	}
	limit := max(interval, minTimeout)
	cause := fmt.Errorf("%w: it ran for more than %s", db.ErrTimeout, Duration(limit))
	if quick {
		limit, cause = m.quickLimit, errHandedOver
	}
	limited, cancel := context.WithTimeoutCause(ctx, limit, cause)
	defer cancel()
	limited, used := m.db.Summaries.Holding(db.Reserved(limited), d.Name)

	mon.cancel = cancel
	m.mutex.Unlock()
	o := m.observe(limited, d, at, alerts)
	m.mutex.Lock()
	mon.cancel = nil
	defer m.quickWake.Signal()
	defer m.anyWake.Signal()

	if o.err != nil && limited.Err() != nil {
		o.err = context.Cause(limited)
	}
	switch {
	case mon.definition != d:
		var held []string
		if successor := m.monitors[d.Name]; successor != nil {
			held = successor.state.Summaries
		}
		m.db.Summaries.Hold(d.Name, held)
	case errors.Is(o.err, errHandedOver):
		mon.slow = true
	case errors.Is(o.err, memory.ErrBusy) && !mon.crowdedOut:
		// The other lane holds the memory. That is no fault of this monitor's, so it has a second try.
		mon.slow, mon.crowdedOut = true, true
	case ctx.Err() == nil:
		mon.took = m.db.Now().Sub(now)
		mon.missed += int64(max(0, slot.Sub(mon.due)) / interval)
		mon.slow, mon.crowdedOut, mon.due = mon.took >= slowFrom, false, slot.Add(interval)
		m.record(mon, o, at, used())
	}
	return now
}

func (m *Manager) record(mon *monitor, o *observation, at time.Time, summaries []string) {
	d := mon.definition
	if m.alertBytes-mon.bytes+o.bytes > allAlertBytes && o.bytes > mon.bytes {
		o = &observation{err: fmt.Errorf("%w: the alerts of all monitors would take more than %d MiB", errLimit, allAlertBytes>>20)}
	}
	t := mon.state.begin(d.Name, at, m.journal.Seq)
	if mon.evaluations++; o.err != nil {
		mon.failures++
		if t.Trouble != Failed {
			m.options.Logger.Warn("a monitor cannot be evaluated", "monitor", d.Name, "error", clip(o.err.Error()))
		}
	}
	// A query that failed early has not said what it uses.
	if o.err == nil || len(summaries) > 0 {
		t.Summaries = summaries
	}
	t.apply(d, o)
	m.commit(mon, t)
	mon.last, o.met, o.recovered, o.alerts = o, nil, nil, nil
}
