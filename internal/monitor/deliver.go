package monitor

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/monitor/notify"
	"github.com/weirdb/weir/internal/wait"
)

const (
	minBackoff = time.Second
	maxBackoff = time.Minute
)

// outlet takes the journal's events: a receiver, or without a client, the history. The manager's mutex guards it.
type outlet struct {
	name   string
	client *notify.Client
	wake   wait.Wakeup

	retryAt, resendAt time.Time
	backoff           time.Duration
	// most is how many events the next request may hold.
	most int
	// repeats is what is left of this round of them.
	repeats []alertKey
	// resolved has the latest resolutions by fingerprint, for a receiver that forgets.
	resolved map[string]event

	sent, failures, dropped int64
	failure                 string
	succeeded, failed       time.Time
}

func (o *outlet) String() string {
	if o.client == nil {
		return "the history"
	}
	return o.name
}

func (o *outlet) forgets() bool { return o.client != nil && o.client.Forgets() }

func (o *outlet) wants(e *event) bool {
	return o.client == nil || (e.From == Firing || e.To == Firing) && (e.Receivers == nil || slices.Contains(e.Receivers, o.name))
}

// deliverNext is one step of an outlet's loop. News and repeats take turns, so that neither holds the other back.
func (m *Manager) deliverNext(ctx context.Context, o *outlet) (next time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := m.db.Now()
	if within(now, o.retryAt, maxBackoff) {
		return o.retryAt
	} else if o.client != nil && !within(now, o.resendAt, notify.ResendEvery) {
		m.listRepeats(o, now)
	}
	news := m.journal.next(o)
	if len(news) > 0 {
		if !m.send(ctx, o, news) {
			return now
		}
		m.journal.Delivered[o.name] = max(m.journal.Delivered[o.name], news[len(news)-1].Seq)
		o.remember(news)
		// Only a webhook would notice a repeat.
		m.unsaved.note("", o.client != nil && !o.forgets())
		m.saveWake.Signal()
	}
	repeats, rest := m.nextRepeats(o)
	if len(repeats) > 0 && !m.send(ctx, o, repeats) {
		return now
	} else if o.repeats = rest; len(news)+len(repeats) == 0 {
		return o.resendAt
	}
	return now
}

// within reports whether a time is still to come, and no further off than it can be unless the clock went back.
func within(now, then time.Time, most time.Duration) bool {
	return then.After(now) && then.Sub(now) <= most
}

// send makes one attempt, without the mutex meanwhile, and reports whether the events are done with.
func (m *Manager) send(ctx context.Context, o *outlet, events []event) (done bool) {
	m.mutex.Unlock()
	var err error
	if o.client == nil {
		err = m.writeHistory(ctx, events)
	} else {
		alerts := make([]notify.Alert, len(events))
		for i := range events {
			alerts[i] = m.notification(&events[i])
		}
		err = o.client.Send(ctx, alerts, m.db.Now())
	}
	m.mutex.Lock()

	now := m.db.Now()
	if err == nil {
		if o.failure != "" {
			m.options.Logger.Info("alerts are being delivered again", "to", o.String())
		}
		o.sent, o.succeeded, o.failure, o.backoff, o.most = o.sent+int64(len(events)), now, "", 0, min(2*o.most, maxPageEvents)
		for i := range events {
			if owed := m.journal.Owed[o.name]; owed[events[i].Seq] {
				delete(owed, events[i].Seq)
				m.unsaved.note("", true)
				m.saveWake.Signal()
			}
		}
		return true
	} else if ctx.Err() != nil {
		return false
	}
	refused := errors.Is(err, notify.ErrRefused)
	if refused && len(events) > 1 {
		o.most = len(events) / 2 // Their size, or just one of them, may be the cause.
		return false
	}
	if failure := clip(err.Error()); o.failure == "" || refused && o.failure != failure {
		m.options.Logger.Warn("alerts could not be delivered", "to", o.String(), "will_retry", !refused, "error", err)
	}
	if o.failures, o.failed, o.failure = o.failures+1, now, clip(err.Error()); refused {
		m.journal.drop(o, events)
		return true
	}
	o.backoff = min(max(2*o.backoff, minBackoff), maxBackoff)
	o.retryAt = now.Add(o.backoff)
	return false
}

func (m *Manager) notification(e *event) notify.Alert {
	a := notify.Alert{
		Monitor: e.Monitor, Status: Firing, Fingerprint: e.Fingerprint, Labels: e.Labels, Annotations: map[string]string{}, Values: e.Values, StartsAt: e.At,
		ID: fingerprint([]any{e.Fingerprint, e.Seq, e.At}),
	}
	maps.Copy(a.Annotations, e.Annotations)
	if m.options.ExternalURL != "" {
		a.URL = strings.TrimSuffix(m.options.ExternalURL, "/") + "/#/monitors/" + url.PathEscape(e.Monitor)
	}
	if e.To == OK {
		a.Status, a.Reason, a.StartsAt, a.EndsAt = "resolved", e.Reason, e.Since, e.At
	}
	return a
}
