package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/weirdb/weir/internal/cluster/link"
	"github.com/weirdb/weir/internal/wait"
)

const (
	// callTimeout bounds one request to etcd. The next may go to another of its members.
	callTimeout = 2 * time.Second
	// pollEvery makes up for a watch that has broken without a word.
	pollEvery  = 500 * time.Millisecond
	retryPause = 50 * time.Millisecond
)

// Etcd is how to reach it.
type Etcd struct {
	Endpoints      []string
	TLS            *tls.Config
	User, Password string
}

// connect does not wait for etcd.
func (n *Node) connect() (*etcd.Client, error) {
	e := n.options.Etcd
	user := &login{user: e.User, password: e.Password}
	note := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := call(ctx, method, request, reply, conn, options...)
		if _, cause, found := strings.Cut(status.Convert(err).Message(), "desc = "); found {
			n.lastRefusal.Store(&cause)
		} else {
			n.lastRefusal.Store(nil)
		}
		return err
	}
	return etcd.New(etcd.Config{
		Endpoints: e.Endpoints, TLS: e.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{link.Reconnect, grpc.WithNoProxy(), grpc.WithPerRPCCredentials(user), grpc.WithChainUnaryInterceptor(note, user.intercept)},
	})
}

func (n *Node) describe(err error) error {
	endpoints := strings.Join(n.options.Etcd.Endpoints, ",")
	if !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("etcd at %s: %w", endpoints, err)
	} else if cause := n.lastRefusal.Load(); cause != nil {
		return fmt.Errorf("etcd at %s does not answer: %s", endpoints, strings.Trim(*cause, `"`))
	}
	return fmt.Errorf("etcd at %s does not answer", endpoints)
}

// reading is one read of etcd, which all who asked before it began share.
type reading struct {
	done chan struct{}
	view *view
	err  error
}

// askToRead returns a read that has not begun.
func (n *Node) askToRead() *reading {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.nextReading == nil {
		n.nextReading = &reading{done: make(chan struct{})}
		n.readWanted.Signal()
	}
	return n.nextReading
}

// read returns the view as it was at some moment after the call. It tries until ctx ends.
func (n *Node) read(ctx context.Context) (*view, error) {
	for ; ; wait.For(ctx, retryPause) {
		r := n.askToRead()
		select {
		case <-r.done:
			if r.err == nil || isRefusal(r.err) {
				return r.view, r.err
			}
		case <-ctx.Done():
			return nil, cmp.Or(n.contactFailure(), n.describe(context.DeadlineExceeded))
		}
	}
}

// keepReading is the only source of views, which therefore never go back in time.
func (n *Node) keepReading(ctx context.Context) {
	for limit := callTimeout; ctx.Err() == nil; {
		n.readWanted.Await(ctx, pollEvery)
		n.mu.Lock()
		r := n.nextReading
		if n.nextReading = nil; r == nil {
			r = &reading{done: make(chan struct{})}
		}
		n.mu.Unlock()
		started := time.Now()
		r.view, r.err = n.readOnce(ctx, limit)
		// If it is this node that is slow, a short limit would fail every read.
		if limit = callTimeout; time.Since(started) > callTimeout/2 {
			limit = confirmFor
		}
		if ctx.Err() == nil {
			n.noteContact(r.err)
		}
		close(r.done)
	}
}

func (n *Node) readOnce(ctx context.Context, limit time.Duration) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	old := n.view.Load()
	if len(old.members) > 0 {
		// Renewing a lease makes no revision. The key tells this history from that of an etcd which has lost its data.
		witness := old.members[0]
		reply, err := n.etcd.Get(ctx, n.prefix+nodesFolder+witness.Name, etcd.WithKeysOnly())
		if err != nil {
			return nil, n.describe(err)
		} else if reply.Header.Revision == old.revision && len(reply.Kvs) == 1 && reply.Kvs[0].Lease == int64(witness.lease) {
			return old, nil
		}
	}
	reply, err := n.etcd.Get(ctx, n.prefix, etcd.WithPrefix())
	if err != nil {
		return nil, n.describe(err)
	}
	v, err := parseView(n.prefix, reply)
	if err != nil {
		return nil, err
	}
	added := make([]time.Time, len(v.plan))
	for shard, planned := range v.plan {
		added[shard] = planned.Added
	}
	n.learn(added)
	v.succeed(old)
	n.view.Store(v)
	close(old.replaced)
	n.links.Keep(func(address string) bool {
		return slices.ContainsFunc(v.members, func(m member) bool { return m.Address == address })
	})
	return v, nil
}

func (n *Node) noteContact(failure error) {
	n.mu.Lock()
	was := n.outOfContact
	n.outOfContact = failure
	n.mu.Unlock()
	if was == nil && failure != nil {
		n.logger.Warn("cannot read etcd, without which no query is answered and no shard moves", "error", failure)
	} else if was != nil && failure == nil {
		n.logger.Info("etcd answers again")
	}
}

// keepWatching prompts a read at each change.
func (n *Node) keepWatching(ctx context.Context) {
	for ctx.Err() == nil {
		// A watch that resumes waits for the revision that it had reached, which an etcd that lost its data is far from.
		watching, cancel := context.WithTimeout(ctx, time.Minute)
		for range n.etcd.Watch(watching, n.prefix, etcd.WithPrefix(), etcd.WithCreatedNotify()) {
			n.askToRead()
		}
		cancel()
		wait.For(ctx, retryPause)
	}
}

// commit makes a change if the conditions hold.
func (n *Node) commit(ctx context.Context, change etcd.Op, conditions ...etcd.Cmp) (made bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer n.askToRead()
	reply, err := n.etcd.Txn(ctx).If(conditions...).Then(change).Commit()
	if err != nil {
		return false, n.describe(err)
	}
	return reply.Succeeded, nil
}

// stands is the conditions that a key still has a claim.
func (c claim) stands(key string) []etcd.Cmp {
	return []etcd.Cmp{etcd.Compare(etcd.CreateRevision(key), "=", c.created), etcd.Compare(etcd.LeaseValue(key), "=", c.lease)}
}

func absent(key string) etcd.Cmp { return etcd.Compare(etcd.CreateRevision(key), "=", 0) }
