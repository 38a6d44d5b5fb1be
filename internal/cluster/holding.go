package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// finishFor is how long running requests get when their shard is handed over.
	finishFor = 15 * time.Second
	// lastCallsFor is shorter, since other shards' calls wait meanwhile, and for no longer than dialFor.
	lastCallsFor   = 4 * time.Second
	maxReopenPause = 10 * time.Second
)

var (
	errDeposed  = errors.New("this node has lost it")
	errHandOver = errors.New("it is being handed over")
)

// holding is this node's ownership of one shard, from its key in etcd to its closing. It is the shard's peer.Network.
type holding struct {
	node   *Node
	shard  int
	claim  claim
	logger *slog.Logger
	// life ends when the shard is lost. wanted ends with it, or when the shard is to be handed over.
	life, wanted context.Context
	lose         context.CancelCauseFunc
	release      func()

	// requests has those of clients that no other shard could take.
	clients, requests, peers *gate
	// open and services are set before a gate opens.
	open     Shard
	services map[string]peer.Service
	// The node's mutex guards these.
	record ownerRecord
	held   bool // by Node.Close, which orders the closing of several

	drained, proceed, ended chan struct{}
	closeErr                error
}

func (n *Node) ownerKey(shard int) string { return n.prefix + ownersFolder + strconv.Itoa(shard) }

// reconcile takes, gives up and describes shards, so that etcd, the plan and this node agree. What fails is left for the next time.
func (n *Node) reconcile(ctx context.Context, v *view, lease etcd.LeaseID) {
	for shard := range n.layout().Shards {
		key, mine := n.ownerKey(shard), v.assigned(shard) == n.options.Name
		o, owned := v.owners[shard]
		h, record := n.holdingFor(shard, o, owned && o.lease == lease && mine)
		if h != nil && !mine {
			h.release()
		}
		switch {
		case !owned && mine && !n.closing.Load():
			taken := ownerRecord{versioned{format}, n.options.Name, opening, time.Now().UTC(), ""}
			_, _ = n.commit(ctx, etcd.OpPut(key, string(encode(taken)), etcd.WithLease(lease)), absent(key), n.samePlan(v))
		case !owned || o.lease != lease:
		case h == nil || h.claim == o.claim && isClosed(h.ended):
			_, _ = n.commit(ctx, etcd.OpDelete(key), o.stands(key)...)
		case h.claim == o.claim && (record.State != o.State || record.Failure != o.Failure):
			_, _ = n.commit(ctx, etcd.OpPut(key, string(encode(record)), etcd.WithLease(lease)), o.stands(key)...)
		}
	}
	n.noteReadiness(v, lease)
}

// holdingFor forgets a shard's holding once it has ended and its key is gone, and only then starts another.
func (n *Node) holdingFor(shard int, o owner, start bool) (*holding, ownerRecord) {
	n.mu.Lock()
	defer n.mu.Unlock()
	h := n.holdings[shard]
	if h != nil && (h.claim == o.claim || !isClosed(h.ended)) {
		return h, h.record
	} else if delete(n.holdings, shard); !start || n.closing.Load() {
		return nil, ownerRecord{}
	}
	h = &holding{
		node: n, shard: shard, claim: o.claim, record: o.ownerRecord, logger: n.logger.With("shard", shard),
		drained: make(chan struct{}), proceed: make(chan struct{}), ended: make(chan struct{}),
	}
	h.life, h.lose = context.WithCancelCause(context.Background())
	context.AfterFunc(o.tenure, func() { h.lose(peer.Unavailable(shard, errDeposed)) })
	h.wanted, h.release = context.WithCancel(h.life)
	h.clients, h.requests, h.peers = newGate(h.life), newGate(h.life), newGate(h.life)
	n.holdings[shard] = h
	go h.run()
	return h, h.record
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (h *holding) setState(state, failure string) {
	h.node.mu.Lock()
	defer h.node.mu.Unlock()
	if state != h.record.State {
		h.record.Since = time.Now().UTC()
	}
	h.record.State, h.record.Failure = state, failure
	h.node.changed.Signal()
}

func (h *holding) run() {
	defer h.node.changed.Signal()
	defer close(h.ended)
	defer h.lose(nil)
	started := time.Now()
	if !h.keepOpening() {
		close(h.drained)
		return
	}
	h.services = h.open.Services()
	var watching sync.WaitGroup
	watching.Go(func() {
		if err := h.open.Watch(h.wanted); err != nil {
			h.lose(peer.Unavailable(h.shard, err))
		}
	})
	// A node that was paused while it opened must not take writes which the true owner, now fenced, would not see.
	for h.wanted.Err() == nil {
		if _, err := h.Confirm(h.wanted); err == nil {
			h.serve(started)
		}
		wait.For(h.wanted, retryPause)
	}
	watching.Wait()
	h.close()
}

func (h *holding) keepOpening() bool {
	for delay := pollEvery; h.wanted.Err() == nil; delay = min(2*delay, maxReopenPause) {
		// Opening fences the last writer, which by now may be this node's successor.
		_, err := h.Confirm(h.wanted)
		if err == nil {
			if h.open, err = h.node.options.Open(h.wanted, h.shard, h); err == nil {
				return true
			}
		}
		passing := errors.Is(err, peer.ErrUnavailable) || errors.Is(err, objstore.ErrFenced) ||
			errors.Is(err, objstore.ErrUnavailable) || errors.Is(err, driver.ErrUnavailable)
		if h.wanted.Err() != nil {
			break
		}
		if h.setState(opening, fmt.Sprintf("%.500s", err)); !passing && h.node.fail(fmt.Errorf("open shard %d: %w", h.shard, err)) {
			<-h.wanted.Done()
		} else {
			h.logger.Error("cannot open a shard, and will try again", "error", err)
			wait.For(h.wanted, delay)
		}
	}
	return false
}

// serve returns when the shard is no longer wanted.
func (h *holding) serve(started time.Time) {
	h.open.Start()
	h.peers.setOpen(true)
	h.clients.setOpen(true)
	h.requests.setOpen(true)
	h.setState(serving, "")
	h.logger.Info("serving a shard", "took", time.Since(started).Round(time.Millisecond))
	<-h.wanted.Done()
}

// close drains clients first, since their requests may need other shards, whose requests may need this one.
func (h *holding) close() {
	started, cause := time.Now(), peer.Unavailable(h.shard, errHandOver)
	h.setState(moving, "")
	h.clients.setOpen(false)
	h.open.Drain()
	// One slow client must not hold up every query, so they are still let in while it is given its time.
	left := func() time.Duration { return finishFor - time.Since(started) }
	finished := h.clients.shut(left(), cause)
	h.requests.await(left())
	finished = h.requests.shut(max(left(), lastCallsFor), cause) && finished
	h.open.Stop()
	close(h.drained)
	h.node.mu.Lock()
	held := h.held
	h.node.mu.Unlock()
	if held {
		<-h.proceed
	} else if h.life.Err() == nil {
		h.open.Flush(h.life)
	}
	// A long scan is given its time while others are still let in.
	h.peers.await(finishFor)
	finished = h.peers.shut(lastCallsFor, cause) && finished
	if h.life.Err() != nil {
		h.logger.Warn("abandoning a shard; every write that it acknowledged is kept", "reason", context.Cause(h.life))
		h.open.Abandon()
		return
	} else if !finished {
		h.logger.Warn("cut off requests that were still running", "after", time.Since(started).Round(time.Second))
	}
	if err := h.open.Close(h.life); err != nil {
		h.closeErr = fmt.Errorf("close shard %d (every acknowledged row is still in the log): %w", h.shard, err)
		h.logger.Warn("a shard did not close cleanly, so its next owner replays its log", "error", err)
		return
	}
	h.logger.Info("closed a shard", "took", time.Since(started).Round(time.Millisecond))
}
