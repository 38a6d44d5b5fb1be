package spread

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/wait"
)

// request is a change. Again says that an earlier try may have made it.
type request[Change any] struct {
	Change     Change
	Dry, Again bool
}

const (
	createTopic peer.Call[request[topic.Topic], *topic.Topic]  = "topics/create/1"
	alterTopic  peer.Call[request[topic.Alteration], struct{}] = "topics/alter/1"
	deleteTopic peer.Call[request[topic.ID], struct{}]         = "topics/delete/1"
	newProducer peer.Call[struct{}, int64]                     = "topics/producer/1"
)

func (s *Shard) addAdminServices(services map[string]peer.Service) {
	getDefinitions.Serve(services, s.serveDefinitions)
	newProducer.Serve(services, func(ctx context.Context, _ struct{}) (int64, error) { return s.NewProducer(ctx) })
	createTopic.Serve(services, func(ctx context.Context, r request[topic.Topic]) (*topic.Topic, error) {
		t, err := s.Create(ctx, r.Change, r.Dry)
		if made := s.store.ByID(r.Change.ID); made != nil && errors.Is(err, topic.ErrExists) {
			return made, nil
		}
		return t, err
	})
	alterTopic.Serve(services, func(ctx context.Context, r request[topic.Alteration]) (done struct{}, _ error) {
		err := s.Alter(ctx, r.Change, r.Dry)
		if t := s.store.ByID(r.Change.Topic); r.Again && errors.Is(err, topic.ErrPartitions) && t != nil && t.Partitions == r.Change.Partitions {
			return done, nil
		}
		return done, err
	})
	deleteTopic.Serve(services, func(ctx context.Context, r request[topic.ID]) (done struct{}, _ error) {
		if err := s.Delete(ctx, r.Change); !r.Again || !errors.Is(err, topic.ErrUnknown) {
			return done, err
		}
		return done, nil
	})
}

// Client is the Admin of any node. A change waits for a first shard that is moving.
type Client struct {
	dialer peer.Dialer
	last   atomic.Pointer[topic.Definitions]
}

// NewClient returns one that knows no definitions yet.
func NewClient(dialer peer.Dialer) *Client { return &Client{dialer: dialer} }

// Definitions implements Admin.
func (c *Client) Definitions(ctx context.Context) (*topic.Definitions, error) {
	last, known := c.last.Load(), ""
	if last != nil {
		known = last.Revision
	}
	newer, err := askBriefly(ctx, getDefinitions, c.dialer, 0, known)
	if err != nil || newer == nil {
		return last, err
	}
	c.last.CompareAndSwap(last, newer)
	return newer, nil
}

// Follow keeps what Definitions falls back on recent, until ctx ends.
func (c *Client) Follow(ctx context.Context) {
	for ctx.Err() == nil {
		_, _ = c.Definitions(ctx) // The next request reports a failure.
		wait.For(ctx, copyEvery)
	}
}

func send[Change, Reply any](ctx context.Context, c *Client, call peer.Call[request[Change], Reply], change Change, dry bool) (reply Reply, _ error) {
	r := request[Change]{Change: change, Dry: dry}
	err := peer.Retry(ctx, func() (err error) {
		reply, err = call.Ask(ctx, c.dialer, 0, r)
		r.Again = !dry
		return err
	})
	return reply, err
}

// Create implements Admin.
func (c *Client) Create(ctx context.Context, t topic.Topic, dry bool) (*topic.Topic, error) {
	return send(ctx, c, createTopic, t, dry)
}

// Alter implements Admin.
func (c *Client) Alter(ctx context.Context, a topic.Alteration, dry bool) error {
	_, err := send(ctx, c, alterTopic, a, dry)
	return err
}

// Delete implements Admin.
func (c *Client) Delete(ctx context.Context, id topic.ID) error {
	_, err := send(ctx, c, deleteTopic, id, false)
	return err
}

// NewProducer implements Admin.
func (c *Client) NewProducer(ctx context.Context) (int64, error) {
	return askBriefly(ctx, newProducer, c.dialer, 0, struct{}{})
}
