package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirdb/weir/internal/storage/objstore"
)

// errSlotLost says that a newer writer holds the number we tried, so our put did not land.
var errSlotLost = fmt.Errorf("%w", objstore.ErrFenced)

// Replay applies the objects not yet applied, holding one in memory at a time.
// It writes nothing.
func (l *Log) Replay(ctx context.Context) error {
	return l.withTurn(ctx, func() error { return l.replay(ctx) })
}

func (l *Log) replay(ctx context.Context) error {
	// Listing first means that a writer still at work cannot fake a gap.
	objects, err := Series.List(ctx, l.config.Store)
	if err != nil {
		return err
	}
	for {
		commit, err := Read(ctx, l.config.Store, l.last.Number+1)
		if errors.Is(err, objstore.ErrNotFound) {
			break
		}
		if err != nil {
			return err
		}
		if commit.Epoch > l.config.Epoch {
			return fmt.Errorf("%s has epoch %d: %w", commit.Name(), commit.Epoch, objstore.ErrFenced)
		}
		if err := commit.Follows(l.last); err != nil {
			return err
		}
		if err := l.advance(ctx, commit); err != nil {
			return err
		}
	}
	if n := len(objects); n > 0 && objects[n-1].Number > l.last.Number {
		return objstore.Corrupt(Series.Name(l.last.Number+1), "it is missing, and the log goes on to %s", objects[n-1].Name)
	}
	return nil
}

// Claim replays the log and fences older writers, after which Append works.
// It may be called again after a failure.
func (l *Log) Claim(ctx context.Context) error {
	return l.withTurn(ctx, func() error {
		for l.last.Epoch != l.config.Epoch {
			if err := l.replay(ctx); err != nil {
				// A newer writer's truncation looks like damage from here.
				if fenced := l.config.Confirm(ctx); errors.Is(fenced, objstore.ErrFenced) {
					return fenced
				}
				return err
			}
			if err := l.fence(ctx); err != nil {
				return err
			}
		}
		// Had we stalled, the fence could sit on a number that truncation freed.
		if err := l.config.Confirm(ctx); err != nil {
			return err
		}
		l.refusal = nil
		return nil
	})
}

// fence tries to take the next number. If another writer gets there first, it
// returns nil and leaves that object to be replayed.
func (l *Log) fence(ctx context.Context) error {
	if l.last.Epoch == l.config.Epoch {
		return nil // replay found the fence of an earlier attempt
	}
	fence, parts := encode(l.last, l.config.Epoch, nil)
	switch err := l.config.Store.Put(ctx, fence.Name(), parts...); {
	case err == nil:
		return l.advance(ctx, fence)
	case errors.Is(err, objstore.ErrExists):
		return nil
	default:
		return err
	}
}

// Settle decides the fate of an Append that returned ErrInDoubt, if there is one.
// Once it returns nil, each earlier record has been applied or never will be.
func (l *Log) Settle(ctx context.Context) error {
	if l.doubted.Load() == nil {
		return nil
	}
	return l.withTurn(ctx, func() error {
		_, err := l.settle(ctx)
		return err
	})
}

// settle races the doubted put with an empty object for its number, because a
// put that a read does not find may still be on its way.
func (l *Log) settle(ctx context.Context) (landed bool, err error) {
	doubted := l.doubted.Load()
	if doubted == nil {
		return false, nil
	}
	winner, parts := encode(l.last, l.config.Epoch, nil)
	if putErr := l.config.Store.Put(ctx, winner.Name(), parts...); putErr != nil {
		if winner, err = Read(ctx, l.config.Store, doubted.Number); errors.Is(err, objstore.ErrNotFound) {
			return false, putErr
		} else if err != nil {
			return false, err
		}
	}
	switch landed = winner.Position == doubted.Position; {
	case landed:
		winner = doubted // the same records, with their values
	case winner.Epoch != l.config.Epoch:
		l.refusal = fmt.Errorf("%s has epoch %d: %w", winner.Name(), winner.Epoch, errSlotLost)
		l.doubted.Store(nil)
		return false, l.refusal
	default:
		// A newer writer may have replayed the doubted put and freed its number.
		if err := l.config.Confirm(ctx); err != nil {
			return false, err
		}
	}
	defer l.doubted.Store(nil)
	return landed, l.advance(ctx, winner)
}
