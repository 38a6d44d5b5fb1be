// Package spread keeps the partitions of topics on the shards of a cluster. A single server is a cluster of one shard.
//
// Invariants:
//   - The first shard's definitions are the truth. A partition's home is part of them, and never changes.
//   - Any other shard copies them, one copy at a time and only from a confirmed owner. So it never goes back to older ones,
//     and whatever a crash has interrupted is completed by the next copy.
//   - A shard is not Ready before its first copy, so it does not serve what was deleted while it had no owner.
//   - A name is used again only once no shard has the old topic, which would take records that are meant for the new one.
package spread

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/topic"
)

// Options configure a Shard.
type Options struct {
	Store *topic.Store
	// Network is nil outside a cluster.
	Network peer.Network
	Shard   int
	// Pinned reports whether a topic's new partitions must be on the first shard.
	Pinned func(name string) bool
	Logger *slog.Logger
}

// Shard is one shard's part. Only the first's is an Admin, and reads the partitions of others. It is safe for concurrent use.
type Shard struct {
	options Options
	store   *topic.Store

	// These are for the first shard.
	names nameLocks
	mu    sync.Mutex
	// turn is where the next partition goes, among shards that are equally good.
	turn int
	// deletions counts those that this owner has tried. A shard may have a deleted topic unless its number in copied is greater.
	deletions uint64
	copied    map[int]uint64

	// These are for the others. copying guards revision.
	copying  *semaphore.Weighted
	revision string
	ready    atomic.Bool
	stop     func()
	running  sync.WaitGroup
}

// New returns the part of a shard whose store is open. Stop must be called.
func New(options Options) *Shard {
	s := &Shard{options: options, store: options.Store, copied: map[int]uint64{}, copying: semaphore.NewWeighted(1)}
	for i := range s.names {
		s.names[i] = semaphore.NewWeighted(1)
	}
	for _, t := range s.store.Topics() {
		s.turn += int(t.Partitions)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if s.ready.Store(options.Shard == 0); options.Shard != 0 {
		s.running.Go(func() { s.follow(ctx) })
	}
	return s
}

// Stop ends the work in the background.
func (s *Shard) Stop() {
	s.stop()
	s.running.Wait()
}

// Store is the shard's own.
func (s *Shard) Store() *topic.Store { return s.store }

// Ready reports whether the shard may serve its partitions by their topics' names.
func (s *Shard) Ready() bool { return s.ready.Load() }

// Confirm fails if this owner has been deposed. Otherwise the store holds all that was acknowledged before the call.
func (s *Shard) Confirm(ctx context.Context) error {
	_, _, err := peer.Confirmed(ctx, s.options.Network)
	return err
}

// AddServices adds what the shard offers to other shards and nodes.
func (s *Shard) AddServices(services map[string]peer.Service) {
	if s.options.Shard == 0 {
		s.addAdminServices(services)
		return
	}
	copyNow.Serve(services, func(ctx context.Context, _ struct{}) (struct{}, error) { return struct{}{}, s.copy(ctx) })
	listExtents.Serve(services, s.serveExtents)
	seekTime.Serve(services, s.serveSeek)
	awaitGrowth.Serve(services, s.serveAwait)
	services[readService] = s.serveRead
}
