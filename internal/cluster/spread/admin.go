package spread

import (
	"context"
	"hash/crc32"

	"golang.org/x/sync/semaphore"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/topic"
)

// Admin is the first shard, or a Client of it. With dry a change is only checked.
type Admin interface {
	// Definitions returns the present ones. If it fails it gives the last that it knew, which may be nil.
	Definitions(ctx context.Context) (*topic.Definitions, error)
	// Create stores a topic, and chooses its Homes if those are nil.
	Create(ctx context.Context, t topic.Topic, dry bool) (*topic.Topic, error)
	Alter(ctx context.Context, a topic.Alteration, dry bool) error
	Delete(ctx context.Context, id topic.ID) error
	NewProducer(ctx context.Context) (int64, error)
}

// nameLocks keep a creation apart from a deletion of the same name, while others share their commits.
type nameLocks [256]*semaphore.Weighted

func (n *nameLocks) of(name string) *semaphore.Weighted {
	return n[crc32.ChecksumIEEE([]byte(name))%uint32(len(n))]
}

// Definitions implements Admin.
func (s *Shard) Definitions(context.Context) (*topic.Definitions, error) {
	return s.store.Definitions(), nil
}

// NewProducer implements Admin. Ids come from the owner's epoch, so even a deposed one gives none twice.
func (s *Shard) NewProducer(ctx context.Context) (int64, error) { return s.store.NewProducer(ctx) }

// Create implements Admin.
func (s *Shard) Create(ctx context.Context, t topic.Topic, dry bool) (*topic.Topic, error) {
	ctx, layout, err := peer.Confirmed(ctx, s.options.Network)
	if err != nil {
		return nil, err
	} else if err := s.create(ctx, &t, layout.Shards, dry); err != nil {
		return nil, err
	} else if !dry {
		s.tellHomes(ctx, &t)
	}
	return &t, nil
}

func (s *Shard) create(ctx context.Context, t *topic.Topic, shards int, dry bool) error {
	name := s.names.of(t.Name)
	if err := name.Acquire(ctx, 1); err != nil {
		return err
	}
	defer name.Release(1)
	if err := s.store.Define(ctx, t, true); err != nil || dry {
		return err
	} else if err := s.forgetDeleted(ctx, shards); err != nil {
		return err
	} else if t.Homes == nil {
		t.Homes = s.place(&topic.Topic{Name: t.Name}, t.Partitions, shards)
	}
	return s.store.Define(ctx, t, false)
}

// place returns the homes of a topic that grows. Each new partition goes to a shard that has the fewest of them.
func (s *Shard) place(t *topic.Topic, partitions int32, shards int) (homes []int32) {
	if shards == 1 || s.options.Pinned(t.Name) {
		return nil
	}
	held := map[int]int{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for index := range partitions {
		home := t.Home(index)
		if index >= t.Partitions {
			home = s.turn % shards
			for step := range shards {
				if other := (s.turn + step) % shards; held[other] < held[home] {
					home = other
				}
			}
			s.turn++
		}
		held[home]++
		homes = append(homes, int32(home))
	}
	return homes
}

// Alter implements Admin.
func (s *Shard) Alter(ctx context.Context, a topic.Alteration, dry bool) error {
	ctx, layout, err := peer.Confirmed(ctx, s.options.Network)
	if err != nil {
		return err
	} else if err := s.store.Alter(ctx, a, true); err != nil || dry {
		return err
	} else if t := s.store.ByID(a.Topic); t != nil && a.Partitions != 0 {
		a.Homes = s.place(t, a.Partitions, layout.Shards)
	}
	if err := s.store.Alter(ctx, a, false); err != nil {
		return err
	} else if t := s.store.ByID(a.Topic); t != nil {
		s.tellHomes(ctx, t)
	}
	return nil
}

// Delete implements Admin.
func (s *Shard) Delete(ctx context.Context, id topic.ID) error {
	ctx, layout, err := peer.Confirmed(ctx, s.options.Network)
	if err != nil {
		return err
	}
	t := s.store.ByID(id)
	if t == nil {
		return topic.ErrUnknown
	}
	name := s.names.of(t.Name)
	if err := name.Acquire(ctx, 1); err != nil {
		return err
	}
	err = s.store.Delete(ctx, id)
	s.mu.Lock()
	s.deletions++
	s.mu.Unlock()
	if name.Release(1); err == nil {
		_ = peer.EachOther(ctx, layout.Shards, func(ctx context.Context, shard int) error {
			_ = s.tell(ctx, shard) // It may have become a home meanwhile. One that cannot be told copies the change later.
			return nil
		})
	}
	return err
}
