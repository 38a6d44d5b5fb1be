package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// The documents of the kind monitor-states.
const (
	ledgerName  = "ledger"
	statePrefix = "state/"
	pagePrefix  = "page/"
)

const (
	// saveGap lets the changes of all monitors gather, since on a bucket each commit is a billed request.
	saveGap = time.Second
	// lazyGap is how long what a crash would hardly harm may wait, such as the time that a group has been pending.
	lazyGap = time.Minute
	// holdLimit is how long storage may hold notifications back.
	holdLimit = 2 * time.Second
	// saveTimeout is how long a commit may wait for its turn.
	saveTimeout = 10 * time.Second
)

// unsaved is what the next commit must hold, besides new pages.
type unsaved struct {
	names   map[string]bool
	removed []string
	// dirty says that there is something, and urgent that it may not wait for lazyGap.
	dirty, urgent bool

	tried           time.Time
	failing         bool
	saves, failures int64
}

// note marks the ledger, and a monitor unless the name is empty.
func (u *unsaved) note(name string, urgent bool) {
	if u.dirty, u.urgent = true, u.urgent || urgent; name != "" {
		u.names[name] = true
	}
}

func (m *Manager) saveIfDue(ctx context.Context) (next time.Time) {
	m.mutex.Lock()
	u := m.unsaved
	m.mutex.Unlock()
	gap, now := lazyGap, m.db.Now()
	if !u.dirty {
		return time.Time{}
	} else if u.urgent {
		gap = saveGap
	}
	if next = u.tried.Add(gap); next.After(now) && !u.tried.After(now) {
		return next
	}
	m.save(ctx)
	return now
}

// saveAtStop also keeps the latest values of the alerts.
func (m *Manager) saveAtStop(ctx context.Context) {
	m.mutex.Lock()
	for name, mon := range m.monitors {
		if len(mon.state.Alerts) > 0 {
			m.unsaved.note(name, true)
		}
	}
	dirty := m.unsaved.dirty
	m.mutex.Unlock()
	if dirty {
		m.save(ctx)
	}
}

// save makes one commit of all that has changed, and then lets its events be delivered.
func (m *Manager) save(ctx context.Context) {
	m.mutex.Lock()
	m.turnPages()
	u, j := &m.unsaved, &m.journal
	names, removed, seq := u.names, u.removed, j.Seq
	u.names, u.removed, u.dirty, u.urgent, u.tried = map[string]bool{}, nil, false, false, m.db.Now()
	changes := map[string]any{}
	for _, name := range removed {
		changes[name] = nil
	}
	for name := range names {
		if changes[statePrefix+name] = nil; m.monitors[name] != nil {
			changes[statePrefix+name] = m.monitors[name].state
		}
	}
	var added []*page
	for _, p := range j.pages {
		if !p.stored {
			// It counts as stored from now on, since it may be removed before the commit ends.
			added, changes[p.name()], p.stored = append(added, p), p.events, true
		}
	}
	documents := map[string][]byte{ledgerName: encode(j.ledger)}
	m.mutex.Unlock()

	for name, value := range changes {
		if documents[name] = nil; value != nil {
			documents[name] = encode(value)
		}
	}
	err := m.store(ctx, documents)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, p := range added {
		p.stored = err == nil
	}
	if err != nil {
		maps.Copy(u.names, names)
		u.removed = append(u.removed, removed...)
		if u.note("", true); ctx.Err() != nil {
			return
		} else if u.failures++; !u.failing {
			m.options.Logger.Warn("the state of the monitors cannot be saved; they go on, and it is tried again", "error", err)
		}
	} else {
		u.saves++
	}
	u.failing = err != nil
	m.release(seq)
}

// store makes a commit. Nothing can cancel one that hangs, so meanwhile events are released without it.
func (m *Manager) store(ctx context.Context, documents map[string][]byte) error {
	limited, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- m.states.Replace(limited, documents) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(m.holdLimit):
			m.mutex.Lock()
			m.turnPages()
			m.release(m.journal.Seq)
			m.mutex.Unlock()
		}
	}
}

// release lets the events up to seq be delivered.
func (m *Manager) release(seq uint64) {
	m.journal.released = max(m.journal.released, seq)
	for _, o := range m.outlets {
		o.wake.Signal()
	}
	m.quickWake.Signal()
	m.anyWake.Signal()
}

func decode(name string, document []byte, into any) error {
	if err := json.Unmarshal(document, into); err != nil {
		return &column.CorruptError{Object: "the monitors' document " + name, Err: err}
	}
	return nil
}

func (m *Manager) restore(ctx context.Context) error {
	m.unsaved.names = map[string]bool{}
	if err := m.restoreStates(); err != nil {
		return err
	}
	definitions, err := m.restoreDefinitions(ctx)
	if err != nil {
		return err
	}
	for name := range m.monitors {
		if _, defined := definitions[name]; !defined {
			definitions[name] = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		due := m.db.Now()
		if d := definitions[name]; d != nil {
			due = due.Add(phase(name, min(startSpread, time.Duration(d.Interval))))
			if err := d.CheckReceivers(m.receiverNames()); err != nil {
				m.options.Logger.Warn("a monitor's receiver is gone", "monitor", name, "error", err)
			}
		}
		m.define(name, definitions[name], due)
	}
	for _, d := range m.options.Monitors {
		m.monitors[d.Name].fromFile = true
	}
	return nil
}

func (m *Manager) restoreStates() error {
	documents, err := m.states.All()
	if err != nil {
		return err
	}
	j := &m.journal
	for _, name := range slices.Sorted(maps.Keys(documents)) {
		var events []event
		if of, isState := strings.CutPrefix(name, statePrefix); isState {
			m.monitors[of] = new(monitor)
			err = decode(name, documents[name], &m.monitors[of].state)
		} else if name == ledgerName {
			err = decode(name, documents[name], &j.ledger)
		} else if err = decode(name, documents[name], &events); len(events) > 0 {
			m.addPage(events).stored = true
		}
		if err != nil {
			return err
		}
	}
	m.restoreOutlets()
	return nil
}

// restoreOutlets forgets the receivers that are gone. A new one starts with the alerts that fire now.
func (m *Manager) restoreOutlets() {
	j, old := &m.journal, m.journal.ledger
	j.Delivered, j.Owed, j.released = map[string]uint64{}, map[string]map[uint64]bool{}, j.Seq
	for _, o := range m.outlets {
		j.Owed[o.name] = map[uint64]bool{}
		maps.Copy(j.Owed[o.name], old.Owed[o.name])
		seq, known := old.Delivered[o.name]
		if j.Delivered[o.name] = seq; known {
			continue
		}
		j.Delivered[o.name] = j.Seq
		for _, mon := range m.monitors {
			for _, a := range mon.state.Alerts {
				j.owe(o, a.Seq)
			}
		}
	}
}

func (m *Manager) restoreDefinitions(ctx context.Context) (map[string]*Definition, error) {
	if len(m.options.Examples) > 0 && !m.journal.Seeded {
		for _, d := range m.options.Examples {
			if err := m.seed(ctx, d); err != nil {
				return nil, err
			}
		}
		m.journal.Seeded = true
		m.unsaved.note("", true)
	}
	documents, err := m.definitions.All()
	if err != nil {
		return nil, err
	}
	definitions := map[string]*Definition{}
	for name, document := range documents {
		d := new(Definition)
		if err := decode(name, document, d); err != nil {
			return nil, err
		} else if d.Name != name || d.Interval < Duration(minInterval) {
			return nil, &column.CorruptError{Object: "the monitor " + name, Err: errors.New("its name or interval is wrong")}
		}
		definitions[name] = d
	}
	for _, d := range m.options.Monitors {
		if definitions[d.Name] != nil {
			m.options.Logger.Warn("a saved monitor is hidden by one of the same name in the config file", "monitor", d.Name)
		}
		definitions[d.Name] = &d
	}
	return definitions, nil
}

func (m *Manager) seed(ctx context.Context, d Definition) error {
	if err := d.Validate(); err != nil {
		return err
	}
	return m.definitions.Change(ctx, d.Name, func(old []byte) ([]byte, error) {
		if old != nil {
			return old, nil
		}
		return encode(d), nil
	})
}
