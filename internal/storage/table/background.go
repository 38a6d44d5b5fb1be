package table

import (
	"context"
	"errors"
	"time"
)

const (
	// pollEvery is how soon the background notices old rows, released snapshots and free space.
	pollEvery = time.Second
	// restFactor keeps a job that fails slowly from taking over a core.
	restFactor = 4
)

// job is one kind of background work. A run reports whether there may be more to do.
type job struct {
	run       func(context.Context) (more bool, err error)
	notBefore time.Time
	failing   bool
}

// maintain runs f under the maintenance lock, with a context that Abandon ends too.
// One lock serves seals and compactions so that their memory never adds up.
func (s *Store) maintain(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	select {
	case s.maintenance <- struct{}{}:
		defer func() { <-s.maintenance }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.life.Err() != nil {
		return ErrClosed
	}
	return f(ctx)
}

// maintainInSteps runs step until it has no more to do, and collects after each.
// The lock is released between steps, so that seals are not held up.
func (s *Store) maintainInSteps(ctx context.Context, step func(context.Context) (more bool, err error)) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.working.Done()
	for more := true; more; {
		err := s.maintain(ctx, func(ctx context.Context) (err error) {
			if more, err = step(ctx); err != nil {
				return err
			}
			return s.collect(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) runBackground() {
	jobs := s.backgroundJobs()
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		for i := range jobs {
			if s.working.IsClosing() || errors.Is(s.runJob(&jobs[i]), ErrFenced) {
				return
			}
		}
		select {
		case <-s.wake:
		case <-ticker.C:
		case <-s.working.Closing():
			return
		}
	}
}

func (s *Store) backgroundJobs() []job {
	return []job{
		{run: func(ctx context.Context) (bool, error) { return false, s.claim(ctx) }},
		{run: func(ctx context.Context) (bool, error) {
			if !s.claimed.Load() || !s.sealIsDue() {
				return false, nil
			}
			return true, s.sealNext(ctx)
		}},
		{run: s.floorsJob()},
		{run: func(ctx context.Context) (bool, error) {
			if !s.claimed.Load() {
				return false, nil
			}
			return false, s.followHold(ctx)
		}},
		{run: s.untilDone(s.purgeNext)},
		{run: s.tidyGuestNext},
		{run: s.collectJob()},
		{run: s.untilDone(func(ctx context.Context) (bool, error) { return s.compactNext(ctx, false) })},
	}
}

// untilDone rests a step that found nothing to do until the catalog changes,
// or for Options.SealAge, after which a day may have become quiet.
func (s *Store) untilDone(step func(context.Context) (bool, error)) func(context.Context) (bool, error) {
	var done *catalog
	var doneAt time.Time
	return func(ctx context.Context) (bool, error) {
		current := s.currentView().catalog
		if !s.claimed.Load() || current == done && s.options.Now().Sub(doneAt) < s.options.SealAge {
			return false, nil
		}
		more, err := step(ctx)
		if !more && err == nil {
			done, doneAt = current, s.options.Now()
		}
		return more, err
	}
}

func (s *Store) runJob(j *job) error {
	started := time.Now()
	if started.Before(j.notBefore) {
		return nil
	}
	var more bool
	err := s.maintain(s.life, func(ctx context.Context) (err error) {
		more, err = j.run(ctx)
		return err
	})
	if err != nil {
		j.notBefore = time.Now().Add(max(pollEvery, restFactor*time.Since(started)))
		if !j.failing && s.life.Err() == nil {
			s.options.Logger.Error("storage maintenance is failing", "error", err)
		}
	} else if more {
		s.wake.Signal()
	}
	j.failing = err != nil
	return err
}
