package table

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/wait"
)

// reserve waits, in order of arrival, until the head has room for size bytes.
func (s *Store) reserve(ctx context.Context, size int64) error {
	deadline := time.NewTimer(s.options.RoomWait)
	defer deadline.Stop()
	select {
	case s.admission <- struct{}{}:
	case <-deadline.C:
		return s.noRoom()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		s.mu.Lock()
		s.roomChanged = nil
		s.mu.Unlock()
		<-s.admission
	}()
	for {
		changed, err := s.tryReserve(size)
		if changed == nil {
			return err
		}
		s.wake.Signal()
		select {
		case <-changed:
		case <-deadline.C:
			return s.noRoom()
		case <-s.working.Closing():
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryReserve takes the room, or fails, or returns a channel to wait on.
func (s *Store) tryReserve(size int64) (<-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One slow query's snapshot does not stop writes, but the heads held by many slow them down.
	pinned := max(0, s.pins.bytes-s.options.headBytes()/2)
	if used := s.view.headBytes() + s.reserved + pinned; used == pinned && pinned <= s.options.headBytes()/2 || used+size <= s.options.headBytes() {
		s.reserved += size
		return nil, nil
	}
	if errors.Is(s.sealFailure, ErrFull) || errors.Is(s.sealFailure, ErrFenced) {
		return nil, fmt.Errorf("no memory is left for unsealed rows: %w", s.sealFailure)
	}
	s.roomChanged = wait.NewWakeup()
	return s.roomChanged, nil
}

func (s *Store) unreserve(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reserved -= size
	s.roomChanged.Signal()
}

func (s *Store) noRoom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := fmt.Errorf("%w: rows that are unsealed, or held by slow queries, have filled their %d bytes of memory for %s", ErrOverloaded, s.options.headBytes(), s.options.RoomWait)
	if s.sealFailure != nil {
		err = fmt.Errorf("%w: %w", err, s.sealFailure)
	}
	return err
}
