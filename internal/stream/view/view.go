package view

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/flow"
	"github.com/weirdb/weir/internal/query/flow/state"
	"github.com/weirdb/weir/internal/query/plan"
)

// Definition is a view to run.
type Definition struct {
	ID   uint64
	Name string
	Plan plan.Node
	// Reads lists the views among the plan's relations. The others are tables.
	Reads   []uint64
	Workers int
	// Subscribed keeps its changelog.
	Subscribed bool
	// Broken, in place of Plan, says why it cannot run.
	Broken error
}

// Phase is what a view is doing.
type Phase string

// The phases. A restarting view has failed and is being restored, and a failed one has been given up.
const (
	Backfilling Phase = "backfilling"
	CatchingUp  Phase = "catching up"
	Live        Phase = "live"
	Restarting  Phase = "restarting"
	Failed      Phase = "failed"
	dropped     Phase = "dropped"
)

type view struct {
	Definition
	runtime  *Runtime
	upstream []*view
	// fingerprint tells whether saved state is that of this plan.
	fingerprint             string
	readsEvents, readsClock bool

	life    context.Context // ends when it is dropped
	stop    context.CancelFunc
	workers atomic.Int32
	log     changelog

	// owner is held by the goroutine that works on the view while it is not live.
	owner sync.Mutex
	// These belong to the stepper while it is live, and otherwise to the owner.
	store   *state.Store
	sources []plan.Node
	at      mark

	graph                 atomic.Pointer[flow.Graph]
	rowsRead, rowsToRead  atomic.Int64
	restarts, earlierErrs atomic.Int64

	// The runtime's mutex guards these.
	phase Phase
	cause error
	// needs is where the view would resume: in base, which saved describes, or without one, where its backfill began.
	needs mark
	base  *base
	saved savedView
}

// newView is called under the runtime's mutex.
func newView(r *Runtime, definition Definition) *view {
	v := &view{Definition: definition, runtime: r, phase: Backfilling}
	v.life, v.stop = context.WithCancel(r.life)
	v.workers.Store(int32(definition.Workers))
	v.log.disk, v.log.id = r.disk, v.ID
	v.log.subscribed.Store(definition.Subscribed)
	for _, id := range definition.Reads {
		if r.views[id] == nil {
			v.Broken = ErrGone
			return v
		}
		v.upstream = append(v.upstream, r.views[id])
		r.views[id].log.readers.Add(1)
	}
	if v.Broken != nil {
		return v
	}
	sum := xxh3.HashString128(strings.Join(plan.Explain(v.Plan), "\n")).Bytes()
	v.fingerprint = hex.EncodeToString(sum[:])
	plan.Walk(v.Plan, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Read:
			if u := v.upstreamOf(n); u != nil && u.Broken == nil {
				u.log.include(n.Columns, len(plan.Columns(u.Plan)))
			}
		case *plan.Events:
			v.readsEvents = true
		case *plan.Clock:
			v.readsClock = true
		}
	})
	return v
}

// ticks reports whether the view, or one that it reads, follows the event tables and the clock.
func (v *view) ticks() (events, clock bool) {
	events, clock = v.readsEvents, v.readsClock
	for _, u := range v.upstream {
		e, c := u.ticks()
		events, clock = events || e, clock || c
	}
	return events, clock
}

// usable says whether the view can be read, or never will. The caller holds the runtime's mutex.
func (v *view) usable() (bool, error) {
	switch v.phase {
	case dropped:
		return false, ErrGone
	case Failed:
		return false, &FailedError{v.Name, v.cause}
	}
	return v.phase == Live, nil
}

// FailedError reports a view that has been given up.
type FailedError struct {
	View  string
	Cause error
}

func (e *FailedError) Error() string {
	return fmt.Sprintf("materialized view %q has failed: %v", e.View, e.Cause)
}

// adopt makes a checkpoint the one from which the view would resume. With nil it has none.
func (v *view) adopt(b *base, at mark, saved savedView) {
	v.runtime.mu.Lock()
	old := v.base
	if v.phase == dropped || v.phase == Failed {
		b = nil
	}
	v.base, v.needs, v.saved = b.retain(), at, saved
	v.runtime.mu.Unlock()
	old.release()
}

// open gives the view operators over what the disk holds, which is the state in a base, or with nil nothing.
func (v *view) open(b *base) error {
	v.store = state.NewStore(&v.runtime.pool, prefixOf(statePrefix, v.ID), b != nil)
	graph, err := flow.NewGraph(v.Plan, v.store)
	if err != nil {
		return err
	}
	v.graph.Store(graph)
	v.runtime.mu.Lock()
	v.sources, v.at = graph.Sources(), v.needs
	v.earlierErrs.Store(v.saved.Errors)
	graph.SetRows(v.saved.Rows)
	v.runtime.mu.Unlock()
	if b == nil {
		return nil
	}
	return v.store.Warm(rangeOf(b.snapshot))
}

// eraseState forgets the state, in memory and on the disk. If keep is not nil, the disk goes back to what that holds.
func (v *view) eraseState(keep *base) error {
	r := v.runtime
	r.pool.Turn.Lock()
	defer r.pool.Turn.Unlock()
	if v.store != nil {
		v.store.Release()
		v.store = nil
	}
	prefix := prefixOf(statePrefix, v.ID)
	if err := r.disk.DeleteRange(prefix, prefixOf(statePrefix, v.ID+1)); err != nil || keep == nil {
		return err
	}
	return r.pool.Disk.Save(func(w state.Writer) error {
		return rangeOf(keep.snapshot)(prefix, func(key, value []byte) error {
			return errors.Join(v.life.Err(), w.Set(slices.Concat(prefix, key), value))
		})
	})
}

// discard frees all that a view holds, for good.
func (v *view) discard() {
	if err := errors.Join(v.eraseState(nil), v.log.eraseAfter(0)); err != nil {
		v.runtime.options.Logger.Warn("cannot erase the state of a view until the next start", "view", v.Name, "error", err)
	}
	v.adopt(nil, mark{}, savedView{})
	for _, u := range v.upstream {
		if !v.log.detached {
			u.log.readers.Add(-1)
		}
	}
	v.log.detached = true
}
