package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	etcd "go.etcd.io/etcd/client/v3"

	"github.com/weirdb/weir/internal/wait"
)

// renewalsPerLease lets several in a row be late or lost.
const renewalsPerLease = 6

var errNameTaken = errors.New("give each its own --node-name")

// keepMembership joins, and joins again whenever the lease is lost.
func (n *Node) keepMembership(ctx context.Context) {
	var said string
	for ctx.Err() == nil {
		err := n.serveTerm(ctx)
		switch {
		case ctx.Err() != nil:
		case isRefusal(err) && n.fail(err):
			return
		case err == nil:
			said = ""
			n.logger.Warn("this node has lost its lease, so it gives up its shards and joins again")
		case err.Error() != said:
			said = err.Error()
			n.logger.Warn("waiting to join the cluster", "error", err)
		}
		wait.For(ctx, 4*retryPause)
	}
}

// isRefusal reports whether no waiting will help.
func isRefusal(err error) bool {
	for _, refusal := range []error{
		errNameTaken, errOtherStore, errOtherEtcd, errNewerFormat, rpctypes.ErrAuthFailed, rpctypes.ErrUserEmpty, rpctypes.ErrPermissionDenied,
	} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	return false
}

// serveTerm is a member for as long as one lease lasts. Only etcd says when that is over: it renews all leases
// when it restarts, and the store's fences make it safe to go on meanwhile.
func (n *Node) serveTerm(ctx context.Context) error {
	granting, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	granted, err := n.etcd.Grant(granting, int64(n.options.Lease/time.Second))
	if err != nil {
		return n.describe(err)
	}
	lease := granted.ID
	n.granted.Store(int64(lease))
	defer n.withdraw(ctx, lease)
	defer func() {
		revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		_, _ = n.etcd.Revoke(revoking, lease) // Otherwise it runs out.
	}()
	var running sync.WaitGroup
	defer running.Wait()
	term, end := context.WithCancelCause(ctx)
	defer end(nil)
	running.Go(func() { n.renew(term, lease) })
	if err := n.register(term, lease); err != nil {
		return err
	}
	n.logger.Info("joined the cluster", "cluster", *n.id.Load(), "node", n.options.Name)
	n.lease.Store(int64(lease))
	defer n.lease.Store(0)
	running.Go(func() { n.coordinate(term, lease) })
	running.Go(func() { n.keepWatching(term) })
	running.Go(func() {
		n.sweep(term, lease)
		end(n.awaitIsolation(term, lease))
	})
	for term.Err() == nil {
		v := n.view.Load()
		self, present := v.member(lease)
		if !present {
			return nil
		}
		// What fails is tried again, by the next view or after the pause.
		if n.draining.Load() && !self.Draining {
			key := n.prefix + nodesFolder + self.Name
			_, _ = n.commit(term, etcd.OpPut(key, n.describeSelf(), etcd.WithLease(lease)), self.stands(key)...)
		}
		n.reconcile(term, v, lease)
		n.compareSettings(v)
		select {
		case <-v.replaced:
		case <-n.changed:
		case <-time.After(pollEvery):
		case <-term.Done():
		}
	}
	return context.Cause(term)
}

// renew sends renewals without waiting for their replies, so that a busy processor delays each only once.
func (n *Node) renew(ctx context.Context, lease etcd.LeaseID) {
	every := n.options.Lease / renewalsPerLease
	for ; ctx.Err() == nil; wait.For(ctx, retryPause) {
		// A stream that stays silent gives way to one that may reach another member of etcd.
		ctx, cancel := context.WithCancel(ctx)
		silence := time.AfterFunc(3*every, cancel)
		if stream, err := etcd.RetryLeaseClient(n.etcd).LeaseKeepAlive(ctx); err == nil {
			go func() {
				for stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(lease)}) == nil && ctx.Err() == nil {
					wait.For(ctx, every)
				}
			}()
			for _, err := stream.Recv(); err == nil; _, err = stream.Recv() { // The view shows when the lease is gone.
				silence.Reset(2 * every)
			}
		}
		silence.Stop()
		cancel()
	}
}

// register waits for a member to vouch for this node, and for the lease of an earlier process with the same name to run out.
// It returns with a view that has this node.
func (n *Node) register(ctx context.Context, lease etcd.LeaseID) error {
	giveUp := time.Now().Add(3 * n.options.Lease)
	ctx, cancel := context.WithDeadline(ctx, giveUp.Add(confirmFor+callTimeout))
	defer cancel()
	// The store has the last word on how many shards there are, and etcd may have forgotten some.
	if err := n.announce(ctx, lease); err != nil {
		return err
	} else if err := n.learnFromStore(ctx); err != nil {
		return err
	}
	for said := ""; ; wait.For(ctx, 4*retryPause) {
		err := n.enrol(ctx, lease)
		if err == nil || isRefusal(err) && !errors.Is(err, errNameTaken) || time.Now().After(giveUp) || ctx.Err() != nil {
			return err
		}
		reason := err.Error()
		if errors.Is(err, errNameTaken) {
			reason = "the lease of an earlier node with this name has yet to run out"
		}
		if reason != said {
			said = reason
			n.logger.Info("waiting to join the cluster", "node", n.options.Name, "reason", reason)
		}
	}
}

// enrol is one attempt.
func (n *Node) enrol(ctx context.Context, lease etcd.LeaseID) error {
	v, err := n.read(ctx)
	if err != nil {
		return err
	} else if _, present := v.member(lease); present { // The reply to the last attempt was lost.
		return nil
	} else if len(n.colleagues(v)) < len(v.members) {
		return fmt.Errorf("another running node is named %q; %w", n.options.Name, errNameTaken)
	}
	vouched, err := n.introduce(ctx, v, lease)
	if err != nil {
		return err
	}
	key := n.prefix + nodesFolder + n.options.Name
	free := absent(key)
	if !vouched {
		free = absent(n.prefix + nodesFolder).WithPrefix()
	}
	if made, err := n.commit(ctx, etcd.OpPut(key, n.describeSelf(), etcd.WithLease(lease)), free); err != nil {
		return err
	} else if !made {
		return errors.New("another node has just joined")
	}
	_, err = n.read(ctx)
	return err
}

func (n *Node) describeSelf() string {
	return string(encode(memberRecord{versioned{format}, n.options.Member, n.started, n.draining.Load(), n.settings}))
}
