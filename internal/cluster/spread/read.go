package spread

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/storage/topic/batch"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// idleWait bounds Await, and so how long it keeps a shard from being handed over.
	idleWait = time.Second

	listExtents peer.Call[[]wanted, []extentOf]       = "topics/extents/1"
	seekTime    peer.Call[seekRequest, topic.Found]   = "topics/seek/1"
	awaitGrowth peer.Call[[]topic.Position, struct{}] = "topics/await/1"
	readService                                       = "topics/read/1"
)

// wanted is a topic as the first shard knows it.
type wanted struct {
	ID         topic.ID
	Partitions int32
}

type extentOf struct {
	topic.Partition
	topic.Extent
}

type seekRequest struct {
	topic.Partition
	Millis int64
}

type readRequest struct {
	topic.Position
	MaxBytes int64
}

// eachHome runs a job for some shards at once.
func eachHome(ctx context.Context, shards []int, job func(ctx context.Context, shard int) error) error {
	if len(shards) == 1 {
		return job(ctx, shards[0])
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, shard := range shards {
		group.Go(func() error { return job(ctx, shard) })
	}
	return group.Wait()
}

// Extents describes the partitions of some topics, but for those deleted meanwhile. No other shard's is from a deposed owner.
func (s *Shard) Extents(ctx context.Context, topics ...*topic.Topic) (map[topic.Partition]topic.Extent, error) {
	var shards []int
	asked := map[int][]wanted{}
	for _, t := range topics {
		for _, shard := range t.Shards() {
			if asked[shard] = append(asked[shard], wanted{t.ID, t.Partitions}); len(asked[shard]) == 1 {
				shards = append(shards, shard)
			}
		}
	}
	var mu sync.Mutex
	all := map[topic.Partition]topic.Extent{}
	return all, eachHome(ctx, shards, func(ctx context.Context, shard int) error {
		var found []extentOf
		err := peer.Retry(ctx, func() (err error) {
			if shard == 0 {
				found = s.ownExtents(asked[shard])
			} else {
				found, err = askBriefly(ctx, listExtents, s.options.Network, shard, asked[shard])
			}
			return err
		})
		mu.Lock()
		defer mu.Unlock()
		for _, e := range found {
			all[e.Partition] = e.Extent
		}
		return err
	})
}

func (s *Shard) ownExtents(topics []wanted) (found []extentOf) {
	for _, t := range topics {
		for index := range t.Partitions {
			p := topic.Partition{Topic: t.ID, Index: index}
			if extent, err := s.store.Extent(p); err == nil {
				found = append(found, extentOf{p, extent})
			}
		}
	}
	return found
}

func (s *Shard) serveExtents(ctx context.Context, topics []wanted) ([]extentOf, error) {
	err := s.Confirm(ctx)
	if err == nil && slices.ContainsFunc(topics, func(w wanted) bool { t := s.store.ByID(w.ID); return t == nil || t.Partitions < w.Partitions }) {
		err = s.copy(ctx)
	}
	return s.ownExtents(topics), err
}

// Seek is topic.Store.Seek for a partition on any shard. It may miss what was added since Extents last saw it.
func (s *Shard) Seek(ctx context.Context, t *topic.Topic, index int32, millis int64) (found topic.Found, _ error) {
	r := seekRequest{topic.Partition{Topic: t.ID, Index: index}, millis}
	if t.Home(index) == 0 {
		return s.serveSeek(ctx, r)
	}
	err := peer.Retry(ctx, func() (err error) {
		found, err = seekTime.Ask(ctx, s.options.Network, t.Home(index), r)
		return err
	})
	return found, err
}

func (s *Shard) serveSeek(ctx context.Context, r seekRequest) (topic.Found, error) {
	return s.store.Seek(ctx, r.Partition, r.Millis)
}

// Read is topic.Store.Read for a partition on any shard.
func (s *Shard) Read(ctx context.Context, t *topic.Topic, index int32, offset, maxBytes int64) (batches []batch.Batch, err error) {
	r := readRequest{topic.Position{Partition: topic.Partition{Topic: t.ID, Index: index}, Offset: offset}, maxBytes}
	if t.Home(index) == 0 {
		batches, _, err = s.store.Read(ctx, r.Partition, offset, maxBytes)
		return batches, err
	}
	var data []byte
	err = peer.Retry(ctx, func() (err error) {
		data, err = s.fetch(ctx, t.Home(index), r)
		return err
	})
	for err == nil && len(data) > 0 {
		var b batch.Batch
		if b, data, err = batch.Cut(data); err != nil {
			return nil, fmt.Errorf("what shard %d sent: %w", t.Home(index), err)
		}
		batches = append(batches, b)
	}
	return batches, err
}

func (s *Shard) fetch(ctx context.Context, shard int, r readRequest) ([]byte, error) {
	encoded, _ := json.Marshal(r) // It holds only numbers and text.
	stream, err := s.options.Network.Dial(ctx, shard, readService, encoded)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	room := r.MaxBytes + 2*topic.MaxBatchBytes
	data, err := peer.ReceiveAll(stream, func(bytes int64) error {
		if room -= bytes; room < 0 {
			return errors.New("another node sent more records than it was asked for")
		}
		return nil
	})
	return data, peer.Named(shard, err)
}

func (s *Shard) serveRead(ctx context.Context, encoded []byte, stream peer.Stream) {
	batches, err := func() (batches []batch.Batch, err error) {
		defer exec.CatchPanic(&err)
		var r readRequest
		if err = json.Unmarshal(encoded, &r); err == nil {
			batches, _, err = s.store.Read(ctx, r.Partition, r.Offset, r.MaxBytes)
		}
		return batches, err
	}()
	if err != nil {
		_ = peer.SendError(stream, err) // The caller has gone.
		return
	}
	_ = peer.SendAll(stream, slices.Concat(append([]batch.Batch{peer.NewMessage()}, batches...)...)) // Likewise.
}

// Await waits a while for one of a topic's partitions not to end at its offset.
func (s *Shard) Await(ctx context.Context, t *topic.Topic, offsets []int64) {
	ends := map[int][]topic.Position{}
	for index := range min(t.Partitions, int32(len(offsets))) {
		ends[t.Home(index)] = append(ends[t.Home(index)], topic.Position{Partition: topic.Partition{Topic: t.ID, Index: index}, Offset: offsets[index]})
	}
	ctx, done := context.WithTimeout(ctx, idleWait)
	defer done()
	_ = eachHome(ctx, t.Shards(), func(ctx context.Context, shard int) error {
		if shard == 0 {
			_, _ = s.serveAwait(ctx, ends[shard])
		} else if _, err := awaitGrowth.Ask(ctx, s.options.Network, shard, ends[shard]); err != nil {
			wait.For(ctx, firstCopyPause) // The next read waits for an owner, or reports the failure.
		}
		done()
		return nil
	})
}

func (s *Shard) serveAwait(ctx context.Context, ends []topic.Position) (none struct{}, _ error) {
	grown, stop := s.store.Watch(ends, 1)
	defer stop()
	select {
	case <-grown:
	case <-time.After(idleWait):
	case <-ctx.Done():
	}
	return none, nil
}
