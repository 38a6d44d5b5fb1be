package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/relation"
	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// shortRound is a round of catching up after which the next is short enough to hold up the stepper.
	shortRound = 50 * time.Millisecond
	// maxAttempts is how often a view may fail at one position before it is given up.
	maxAttempts = 3
	firstPause  = 50 * time.Millisecond
	maxPause    = 30 * time.Second
)

// Build backfills a new view while writes go on, and returns when it is live. It is durable after the
// next Checkpoint. After an error nothing of it is left.
func (r *Runtime) Build(ctx context.Context, definition Definition) (err error) {
	v := r.register(definition)
	defer func() {
		if err != nil {
			r.Drop(v.ID)
		}
	}()
	v.owner.Lock()
	defer v.owner.Unlock()
	if v.Broken != nil {
		return v.Broken
	} else if r.life.Err() != nil {
		return ErrClosed
	} else if r.littered {
		if err := errors.Join(v.eraseState(nil), v.log.eraseAfter(0)); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.life, cancel)()
	if err := v.backfill(ctx); err != nil {
		return err
	}
	return v.catchUp(ctx)
}

// revive brings a view that is not live back, trying again for as long as that may help.
func (r *Runtime) revive(v *view) {
	v.owner.Lock()
	defer v.owner.Unlock()
	if v.life.Err() != nil {
		return
	}
	r.mu.Lock()
	intact := v.phase == CatchingUp
	r.mu.Unlock()
	for attempts, pause := 1, firstPause; ; attempts, pause = attempts+1, min(4*pause, maxPause) {
		var err error
		failedAt := v.at
		if !intact {
			err = v.restart()
		}
		// Each backfill starts at a new position, which is no progress.
		moved := false
		if err == nil {
			if err = v.catchUp(v.life); err == nil || v.life.Err() != nil {
				return // The view may be the stepper's again.
			}
			// Nor does a view gain by replaying up to yet another commit that is too long to take beside the others.
			moved = v.at != failedAt && !errors.Is(err, overrunError{r.options.StepLimit})
		}
		if v.life.Err() != nil {
			return
		}
		if intact = false; moved || errors.Is(err, objstore.ErrFull) || errors.Is(err, objstore.ErrUnavailable) || errors.Is(err, driver.ErrUnavailable) || errors.Is(err, peer.ErrUnavailable) {
			attempts = 1
		}
		overran := errors.Is(err, overrunError{aloneFactor * r.options.StepLimit})
		if _, ofUpstream := errors.AsType[*FailedError](err); ofUpstream || overran || errors.Is(err, ErrGone) || attempts == maxAttempts {
			r.options.Logger.Error("giving up on a materialized view", "view", v.Name, "error", err)
			r.setPhase(v, Failed, err)
			v.discard()
			r.updateHolds()
			return
		}
		r.setPhase(v, Restarting, err)
		if !wait.For(v.life, pause) {
			return
		}
	}
}

// restart goes back to the view's checkpoint, or backfills if it has none.
func (v *view) restart() (err error) {
	defer exec.CatchPanic(&err)
	if v.graph.Load() != nil {
		v.restarts.Add(1)
	}
	// A checkpoint under way may hold the view, and would then replace its base.
	select {
	case v.runtime.uploading <- struct{}{}:
	case <-v.life.Done():
		return v.life.Err()
	}
	v.runtime.mu.Lock()
	from := v.base.retain()
	v.runtime.mu.Unlock()
	<-v.runtime.uploading
	defer from.release()

	if err := v.eraseState(from); err != nil {
		return err
	} else if from == nil {
		return v.backfill(v.life)
	} else if err := v.log.eraseAfter(v.log.through.Load()); err != nil {
		return err
	}
	return v.open(from)
}

// backfill gives the view all that its inputs hold now.
func (v *view) backfill(ctx context.Context) (err error) {
	defer exec.CatchPanic(&err)
	r := v.runtime
	r.setPhase(v, Backfilling, nil)
	v.adopt(nil, mark{}, savedView{}) // All history is held until the snapshot tells how much is needed.
	r.updateHolds()
	r.wakeTicker()
	if err := r.tickAll(ctx, v.readsEvents, v.readsClock); err != nil {
		return err
	}
	inputs, err := r.snapshot(ctx, v.upstream, true)
	if err != nil {
		return err
	}
	defer inputs.Release()
	v.adopt(nil, inputs.at, savedView{})
	if err := errors.Join(v.log.reset(inputs.at.Position), v.open(nil)); err != nil {
		return err
	}
	v.rowsRead.Store(0)
	v.rowsToRead.Store(v.countInput(ctx, inputs))

	var own relief
	f := v.newFeeder(func() { own.relieve(r, v) })
	if err = f.moveClock(ctx, []int64{v.at.Clock}, nil); err == nil && v.readsClock {
		err = f.operators.Flush(ctx)
	}
	// Right inputs go first, which spares outer joins from sending rows that they would take back.
	for _, source := range slices.Backward(v.sources) {
		if err == nil {
			err = f.backfillFrom(ctx, source, inputs)
		}
	}
	if err != nil {
		return err
	}
	return f.operators.Flush(ctx)
}

func (f *feeder) backfillFrom(ctx context.Context, source plan.Node, inputs *Snapshot) error {
	push := f.emitter(ctx, source)
	emit := func(changes *column.Changes) error {
		f.rowsRead.Add(int64(changes.Rows))
		return push(changes)
	}
	switch source := source.(type) {
	case *plan.Read:
		return inputs.Scan(ctx, source.Relation, source.Columns, emit)
	case *plan.Events:
		return f.runtime.readEvents(ctx, source, mark{}, f.at, true, emit)
	case *plan.Values:
		for _, changes := range source.Batches {
			if err := push(changes); err != nil {
				return err
			}
		}
	}
	return nil
}

// countInput estimates the rows that a backfill will read.
func (v *view) countInput(ctx context.Context, inputs *Snapshot) (rows int64) {
	events := v.runtime.events.Snapshot()
	defer events.Release()
	for _, source := range v.sources {
		plan.Walk(source, func(n plan.Node) {
			switch n := n.(type) {
			case *plan.Read:
				rows += inputs.Rows(n.Relation)
			case *plan.Scan:
				run := exec.Run{Sources: v.runtime.options.Sources.Added(events, 0, events.Seq())}
				_ = run.Estimate(ctx, n, &exec.Piece{Times: column.Ranges{}.Extend(n.Times)}, func(s exec.Stretch) { rows += s.Rows }) // The backfill reports any error.
			}
		})
	}
	return rows
}

// catchUp replays the log in rounds, the last of them between two steps, after which the view is live.
func (v *view) catchUp(ctx context.Context) error {
	r := v.runtime
	r.setPhase(v, CatchingUp, nil)
	var own relief
	replay := func(ctx context.Context, through uint64, limit time.Duration) error {
		if through == v.at.Position {
			return nil
		}
		return r.tables.Replay(ctx, v.at.Position, through, func(commit *relation.Commit) error {
			return v.applyWithin(ctx, limit, commit, func() { own.relieve(r, v) })
		})
	}
	var target uint64
	upstreamIsLive := func() (bool, error) {
		target = r.published.Position
		for _, u := range v.upstream {
			if live, err := u.usable(); !live {
				return false, err
			}
		}
		return true, nil
	}
	for round, previous := 0, time.Duration(0); ; round++ {
		if err := r.await(ctx, upstreamIsLive); err != nil {
			return err
		}
		started := time.Now()
		if err := replay(ctx, target, aloneFactor*r.options.StepLimit); err != nil {
			return err
		}
		// If writers outpace the view, it joins anyway, and they then wait for it as for any other.
		took := time.Since(started)
		gaining := round < 2 || took < previous*3/4
		if previous = took; took > shortRound && gaining {
			continue
		}
		var failure error
		joined := false
		err := r.barrier(ctx, func() {
			if slices.ContainsFunc(v.upstream, func(u *view) bool { return !slices.Contains(r.live, u) }) {
				return
			}
			failure = r.occupy(ctx, v, func(ctx context.Context) error {
				return errors.Join(v.life.Err(), replay(ctx, r.at.Position, r.options.StepLimit))
			})
			if failure == nil {
				r.admit(v)
				joined = true
			}
		})
		if err != nil || failure != nil || joined {
			return errors.Join(err, failure)
		}
	}
}

func (r *Runtime) admit(v *view) {
	if v.at.Position != r.at.Position {
		panic(fmt.Sprintf("view %s joins at position %d, not %d", v.Name, v.at.Position, r.at.Position))
	}
	at, _ := slices.BinarySearchFunc(r.live, v.ID, func(other *view, id uint64) int { return int(other.ID) - int(id) })
	r.live = slices.Insert(r.live, at, v)
	r.setPhase(v, Live, nil)
}
