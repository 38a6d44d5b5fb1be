package spread

import (
	"context"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// copyEvery bounds how long a shard or a node misses a change of which it was not told.
	copyEvery = time.Second
	// firstCopyPause follows a failure while the shard is not Ready.
	firstCopyPause = 50 * time.Millisecond
	// askTimeout keeps a first shard that hangs from holding up what comes after it.
	askTimeout = 3 * time.Second

	// getDefinitions gives nil to a caller that has the present revision.
	getDefinitions peer.Call[string, *topic.Definitions] = "topics/definitions/1"
	copyNow        peer.Call[struct{}, struct{}]         = "topics/copy/1"
)

func (s *Shard) serveDefinitions(ctx context.Context, known string) (*topic.Definitions, error) {
	if err := s.Confirm(ctx); err != nil {
		return nil, err
	} else if d := s.store.Definitions(); d.Revision != known {
		return d, nil
	}
	return nil, nil
}

// askBriefly makes the lack of a timely answer an ErrUnavailable.
func askBriefly[Request, Reply any](ctx context.Context, call peer.Call[Request, Reply], d peer.Dialer, shard int, request Request) (Reply, error) {
	limited, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := call.Ask(limited, d, shard, request)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = peer.Unavailable(shard, errors.New("it took too long"))
	}
	return reply, err
}

// copy brings the shard's definitions up to what the first shard's were when it was called.
func (s *Shard) copy(ctx context.Context) error {
	if err := s.copying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.copying.Release(1)
	first, err := askBriefly(ctx, getDefinitions, s.options.Network, 0, s.revision)
	if err != nil || first == nil {
		return err
	}
	s.revision = "" // A failure may leave the store at either.
	if err := s.store.Mirror(ctx, first); err != nil {
		return err
	}
	s.revision = first.Revision
	s.ready.Store(true)
	return nil
}

func (s *Shard) follow(ctx context.Context) {
	for failing := false; ; {
		err, pause := s.copy(ctx), copyEvery
		if passing := errors.Is(err, peer.ErrUnavailable); passing && !s.Ready() {
			pause = firstCopyPause
		} else if err != nil && !passing && !failing && ctx.Err() == nil {
			s.options.Logger.Warn("cannot copy the definitions of topics from shard 0", "shard", s.options.Shard, "error", err)
		}
		failing = err != nil
		if !wait.For(ctx, pause) {
			return
		}
	}
}

// tell has a shard copy the definitions now.
func (s *Shard) tell(ctx context.Context, shard int) error {
	s.mu.Lock()
	deletions := s.deletions
	s.mu.Unlock()
	if err := s.store.Settle(ctx); err != nil { // One of them may be in doubt.
		return err
	} else if _, err := askBriefly(ctx, copyNow, s.options.Network, shard, struct{}{}); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copied[shard] = max(s.copied[shard], deletions+1)
	return nil
}

// tellHomes lets clients use a change at once. It is stored, so a home that cannot be told copies it later.
func (s *Shard) tellHomes(ctx context.Context, t *topic.Topic) {
	_ = eachHome(ctx, t.Shards(), func(ctx context.Context, shard int) error {
		if shard != 0 {
			_ = s.tell(ctx, shard)
		}
		return nil
	})
}

// forgetDeleted returns once no shard has a topic that has been deleted. A new owner must ask them all.
func (s *Shard) forgetDeleted(ctx context.Context, shards int) error {
	return peer.EachOther(ctx, shards, func(ctx context.Context, shard int) error {
		s.mu.Lock()
		done := s.copied[shard] > s.deletions
		if s.mu.Unlock(); done {
			return nil
		}
		return peer.Retry(ctx, func() error { return s.tell(ctx, shard) })
	})
}
