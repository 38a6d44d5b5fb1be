package db

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/cluster/gather"
	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/wait"
)

const (
	followShard peer.Call[followRequest, followReply] = "follow/1"

	// followEvery is how often a shard is told what history it may drop, and the longest that it waits for a commit to report.
	followEvery = 250 * time.Millisecond
	// followGap lets commits gather, since each report may cost the views a commit of their own.
	followGap = 10 * time.Millisecond
)

type followRequest struct {
	// Release is a number before which no view will ever ask the shard for a difference.
	Release uint64
	// Await, unless zero, has the reply wait a little for a later number.
	Await uint64
}

type followReply struct {
	Seq uint64
	// Delete is the number of the first delete that waits to be released, if any.
	Delete uint64
}

func raise(n *atomic.Uint64, to uint64) bool {
	for was := n.Load(); was < to; was = n.Load() {
		if n.CompareAndSwap(was, to) {
			return true
		}
	}
	return false
}

// eventHold is for table.Options.Hold. Any shard but the first keeps all its history until it is told otherwise.
func (db *DB) eventHold() uint64 {
	if db.options.Shard == 0 {
		return db.Views.EventHold()
	}
	return db.released.Load()
}

func (db *DB) serveFollow(ctx context.Context, r followRequest) (reply followReply, _ error) {
	if raise(&db.released, r.Release) {
		db.Store.HoldMoved()
	}
	for patient := r.Await != 0; ; patient = false {
		committed, snapshot := db.Store.Committed(), db.Store.Snapshot()
		reply.Seq = snapshot.Seq()
		if deletes, _ := snapshot.DeletesAfter(db.released.Load()); len(deletes) > 0 {
			reply.Delete = deletes[0].Seq
		}
		if snapshot.Release(); !patient || reply.Seq > r.Await {
			return reply, nil
		}
		select {
		case <-committed:
		case <-time.After(followEvery):
		case <-ctx.Done():
		}
	}
}

// followers keep the first shard's views in step with the other shards. It is a view.Shards.
type followers struct {
	db   *DB
	stop func()

	mu    sync.Mutex
	known []uint64
	moved chan struct{}
}

func newFollowers(db *DB) *followers {
	return &followers{db: db, stop: func() {}, moved: make(chan struct{})}
}

func (f *followers) Confirmed(ctx context.Context) ([]uint64, error) {
	ctx, shards, err := f.db.confirm(ctx)
	if err != nil {
		return nil, err
	}
	replies, err := followShard.AskOthers(ctx, f.db.options.Network, shards, followRequest{})
	seqs := make([]uint64, shards)
	for shard, reply := range replies {
		seqs[shard] = reply.Seq
	}
	return seqs, err
}

func (f *followers) Known() ([]uint64, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.known), f.moved
}

func (f *followers) Difference(ctx context.Context, shard int, from, to uint64) (opened *gather.Shard, err error) {
	err = peer.Retry(ctx, func() (err error) {
		opened, err = gather.Open(ctx, f.db.options.Network, shard, gather.Reading{After: from, Through: to}, nil)
		return err
	})
	return opened, err
}

func (f *followers) note(shard int, seq uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known = append(f.known, make([]uint64, max(0, shard+1-len(f.known)))...); seq > f.known[shard] {
		f.known[shard] = seq
		close(f.moved)
		f.moved = make(chan struct{})
	}
}

func (f *followers) start(ctx context.Context) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f.stop = func() {
		cancel()
		running.Wait()
	}
	running.Go(func() {
		for next, round := 1, 0; ctx.Err() == nil; round++ {
			for ; next < f.db.options.Network.Layout().Shards; next++ {
				one := &follower{followers: f, shard: next}
				running.Go(func() { one.run(ctx) })
			}
			if round%dropHoldersEvery == dropHoldersEvery-1 {
				f.db.dropOthersHolders(ctx, next)
			}
			wait.For(ctx, followEvery)
		}
	})
}

// follower follows one shard.
type follower struct {
	*followers
	shard int
	seq   uint64
	// safe is a number that the shard had reached while this node was known to own the views. Whoever owns them next, or
	// makes a new view, starts from no earlier one. So a release never has to be taken back, and may arrive however late.
	safe      uint64
	confirmed time.Time
}

func (f *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		if viewed, err := f.step(ctx, true); viewed && err == nil {
			wait.For(ctx, followGap)
		} else {
			wait.For(ctx, followEvery)
		}
	}
}

func (f *follower) step(ctx context.Context, patient bool) (viewed bool, _ error) {
	views, network := f.db.Views, f.db.options.Network
	hold := views.HoldOf(f.shard)
	request := followRequest{Release: min(hold, f.safe)}
	if viewed = hold != math.MaxUint64; viewed && patient {
		request.Await = f.seq
	}
	reply, err := followShard.Ask(ctx, network, f.shard, request)
	if err != nil {
		return viewed, err
	}
	f.seq = reply.Seq
	if f.note(f.shard, reply.Seq); reply.Delete > hold && views.Passed(f.shard, reply.Delete) {
		views.CheckpointSoon()
	}
	if f.safe < f.seq && (!patient || time.Since(f.confirmed) >= followEvery) {
		if _, err := network.Confirm(ctx); err != nil {
			return viewed, err
		}
		f.safe, f.confirmed = f.seq, time.Now()
	}
	return viewed, nil
}
