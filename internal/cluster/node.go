// Package cluster makes a process one node of several that share a store. etcd says who the members are and who owns
// each shard, a coordinator that they elect assigns the shards, and each node opens and closes its own.
//
// Invariants:
//   - Safety rests on the store's fences and on reads of etcd, never on a clock. A lease only decides when to fail over.
//   - The store says how many shards there are. All that is in etcd can be lost, and is then made again.
//   - A node opens a shard only while it holds its key, and gives up the key only once the shard is closed.
//   - All members have one store and one etcd, and could be reached when they joined.
//   - A shard is closed or abandoned only when no call is using it.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/weirdb/weir/internal/cluster/link"
	"github.com/weirdb/weir/internal/cluster/peer"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/wait"
)

// DefaultLease leaves half of ten seconds for opening a dead node's shards.
const DefaultLease = 5 * time.Second

// Member is how a node is known to the others.
type Member struct {
	Name string `json:"name"`
	// Address is for other nodes. HTTP and Kafka are for clients.
	Address string `json:"address"`
	HTTP    string `json:"http"`
	Kafka   string `json:"kafka"`
	Version string `json:"version"`
}

// Shard is one that is open. A node calls Services, Watch and perhaps Start; then Drain, Stop and perhaps Flush; and then Close or Abandon.
type Shard interface {
	Services() map[string]peer.Service
	// Watch returns an error once another writer has fenced the shard, or nil when ctx ends.
	Watch(ctx context.Context) error
	// Start begins the work that no request asks for.
	Start()
	// Drain asks the clients' requests that would never end to do so.
	Drain()
	// Stop ends what Start began. No client's request is running any more.
	Stop()
	// Flush does what it can of Close while other shards are still served, to shorten their wait.
	Flush(ctx context.Context)
	Close(ctx context.Context) error
	Abandon()
}

// Options configures a Node.
type Options struct {
	Member
	Etcd Etcd
	// Listener is where Member.Address leads.
	Listener net.Listener
	// Lease is in whole seconds.
	Lease time.Duration
	// Settings, by their flags, are those that all nodes should agree on. Only keyed digests of them leave the process.
	Settings map[string]string

	// Open recovers a shard, and so fences its last writer. Its context covers only the opening.
	Open   func(ctx context.Context, shard int, network peer.Network) (Shard, error)
	Logger *slog.Logger
}

// Node is this process's part in a cluster. It is safe for concurrent use.
type Node struct {
	options  Options
	logger   *slog.Logger
	objects  objstore.Store
	prefix   string
	started  time.Time
	settings map[string]string
	etcd     *etcd.Client
	links    *link.Client
	services map[string]peer.Service
	// stops are run by Close, from the last to the first.
	stops []func()

	id atomic.Pointer[string]
	// lastRefusal is why gRPC last had no connection to etcd, which the client of etcd does not pass on.
	lastRefusal atomic.Pointer[string]
	view        atomic.Pointer[view]
	// applicant is the last node that asked this one to vouch for it.
	applicant atomic.Pointer[presence]
	// added has the time at which each shard was.
	added atomic.Pointer[[]time.Time]
	// granted is the latest lease. lease is the same once the node has joined with it, and zero between terms.
	granted, lease      atomic.Int64
	draining, closing   atomic.Bool
	ownTurn, remoteTurn atomic.Uint32
	readWanted, changed wait.Wakeup
	settled             chan struct{}
	failed              chan error
	// differences is what compareSettings last logged.
	differences []string

	mu           sync.Mutex
	holdings     map[int]*holding
	nextReading  *reading
	outOfContact error
}

// New returns a node that has not joined.
func New(options Options) *Node {
	options.Lease = cmp.Or(options.Lease, DefaultLease)
	n := &Node{
		options: options, logger: options.Logger, started: time.Now().UTC(), holdings: map[int]*holding{},
		readWanted: wait.NewWakeup(), changed: wait.NewWakeup(), settled: make(chan struct{}), failed: make(chan error, 1),
	}
	n.services = n.nodeServices()
	n.view.Store(newView())
	n.id.Store(new(string))
	n.added.Store(&[]time.Time{{}})
	return n
}

// Join starts the node, which goes on trying if etcd does not answer. ctx covers only the start. Unless it fails, Close must follow.
func (n *Node) Join(ctx context.Context, objects objstore.Store) (err error) {
	options := n.options
	n.objects = objects
	defer func() {
		if err != nil {
			n.stop()
		}
	}()
	id, err := loadIdentity(ctx, objects)
	if err != nil {
		return err
	}
	n.id.Store(&id.ID)
	n.prefix, n.settings = "/weir/"+id.ID+"/", digests(id.Secret, options.Settings)
	if n.links, err = link.NewClient(id.Secret); err != nil {
		return err
	}
	if n.etcd, err = n.connect(); err != nil {
		return n.describe(err)
	}
	n.stops = append(n.stops, n.links.Close, func() { _ = n.etcd.Close() }) // Its error says that it is closed.
	stopLink, err := link.Serve(options.Listener, id.Secret, n.admit)
	if err != nil {
		return err
	}
	n.stops = append(n.stops, stopLink)
	n.background(n.keepReading)
	n.background(n.keepMembership)
	return nil
}

func (n *Node) background(run func(context.Context)) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(context.Background())
	running.Go(func() { run(ctx) })
	n.stops = append(n.stops, running.Wait, cancel)
}

func (n *Node) stop() {
	for _, stop := range slices.Backward(n.stops) {
		stop()
	}
}

// Settled is closed when the node first serves all that is assigned to it.
func (n *Node) Settled() <-chan struct{} { return n.settled }

// Failed gives a mistake that keeps the node from ever settling. Later troubles are waited out.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) bool {
	if isClosed(n.settled) {
		return false
	}
	select {
	case n.failed <- err:
	default:
	}
	return true
}

func (n *Node) noteReadiness(v *view, lease etcd.LeaseID) {
	some := false
	for shard, planned := range v.plan {
		if o := v.owners[shard]; planned.Node == n.options.Name {
			if some = o.lease == lease && o.State == serving; !some {
				return
			}
		}
	}
	if some && !isClosed(n.settled) {
		close(n.settled)
	}
}

func (n *Node) contactFailure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.outOfContact
}

// Ready says why clients should prefer another node, if they should. Without etcd, one that has a shard still takes writes.
func (n *Node) Ready() error {
	switch {
	case n.draining.Load():
		return errors.New("this node is handing over its shards, and will then stop")
	case n.contactFailure() != nil && n.serving() == 0:
		return errors.New("this node cannot reach etcd")
	case !isClosed(n.settled) || n.lease.Load() == 0:
		return errors.New("this node is waiting to join its cluster; its log says for what")
	}
	return nil
}

// serving counts the shards that this node serves.
func (n *Node) serving() (shards int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range n.holdings {
		if h.record.State == serving && h.life.Err() == nil {
			shards++
		}
	}
	return shards
}

// stallLimit is how long HandOver waits for anything to change: for a shard to drain, and then to close.
const stallLimit = 2*(finishFor+lastCallsFor) + 10*time.Second

// HandOver returns when the other nodes have taken this one's shards, or cannot. It goes on relaying requests.
func (n *Node) HandOver() {
	n.draining.Store(true)
	n.changed.Signal()
	for last, since := "", time.Now(); time.Since(since) < stallLimit; {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		v, err := n.read(ctx)
		if cancel(); err != nil {
			return
		}
		lease := etcd.LeaseID(n.lease.Load())
		_, present := v.member(lease)
		heirs := slices.ContainsFunc(v.members, func(m member) bool { return m.lease != lease && !m.Draining })
		owns := slices.ContainsFunc(slices.Collect(maps.Values(v.owners)), func(o owner) bool { return o.lease == lease })
		if !present || !heirs || !owns {
			return
		} else if now := string(encode(v.plan)); now != last {
			last, since = now, time.Now()
		}
		select {
		case <-v.replaced:
		case <-time.After(pollEvery):
		}
	}
	n.logger.Warn("no other node has taken the remaining shards, so they are closed")
}

// Close closes the shards that are left, and leaves the cluster.
func (n *Node) Close() (err error) {
	n.draining.Store(true)
	n.changed.Signal()
	n.mu.Lock()
	n.closing.Store(true)
	left := slices.SortedFunc(maps.Values(n.holdings), func(a, b *holding) int { return a.shard - b.shard })
	left = slices.DeleteFunc(left, func(h *holding) bool { return isClosed(h.ended) })
	for _, h := range left {
		h.held = true
		h.release()
	}
	n.mu.Unlock()
	for _, h := range left {
		<-h.drained
	}
	// The first shard reads from the others until it has closed.
	for _, h := range left {
		if close(h.proceed); h.shard == 0 {
			<-h.ended
		}
	}
	for _, h := range left {
		<-h.ended
		err = errors.Join(err, h.closeErr)
	}
	n.stop()
	return err
}
