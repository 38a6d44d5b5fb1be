package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/wait"
)

const (
	presenceFolder = "cluster/nodes/"
	// abandonedAfter is far longer than an attempt to join takes.
	abandonedAfter = time.Hour
	// isolatedAfter is how many checks in a row must fail here and pass elsewhere.
	isolatedAfter = 2
)

var errIsolated = errors.New("this node cannot read the store while others can, so it has given up its shards")

// presence is in the store for as long as a node has a lease, or until it is swept. Being new, it is in no copy of the store.
type presence struct {
	versioned
	Name    string       `json:"name"`
	Address string       `json:"address"`
	Lease   etcd.LeaseID `json:"lease"`
	Since   time.Time    `json:"since"`
}

func presenceName(lease etcd.LeaseID) string {
	return fmt.Sprintf("%s%016x", presenceFolder, int64(lease))
}

func (n *Node) announce(ctx context.Context, lease etcd.LeaseID) error {
	self := presence{versioned{format}, n.options.Name, n.options.Address, lease, time.Now().UTC()}
	return n.objects.Put(objstore.Cold(ctx), presenceName(lease), encode(self))
}

func (n *Node) withdraw(ctx context.Context, lease etcd.LeaseID) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_ = n.objects.Delete(ctx, presenceName(lease)) // Otherwise it is swept.
}

// strangers returns the nodes that the store names, but for the members and the one with this lease.
func (n *Node) strangers(ctx context.Context, v *view, lease etcd.LeaseID) (found []presence, _ error) {
	listed, err := n.objects.List(ctx, presenceFolder)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{presenceName(lease): true}
	for _, m := range v.members {
		known[presenceName(m.lease)] = true
	}
	for _, object := range listed {
		if known[object.Name] {
			continue
		}
		var p presence
		if encoded, err := n.objects.Get(objstore.Cold(ctx), object.Name); errors.Is(err, objstore.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		} else if err := decode(object.Name, encoded, &p); err != nil {
			return nil, err
		}
		found = append(found, p)
	}
	return found, nil
}

// sweep removes what nodes that crashed have left. What fails is left for the next node that joins.
func (n *Node) sweep(ctx context.Context, lease etcd.LeaseID) {
	left, _ := n.strangers(ctx, n.view.Load(), lease)
	for _, p := range left {
		if p.Name == n.options.Name || time.Since(p.Since) > abandonedAfter {
			_ = n.objects.Delete(ctx, presenceName(p.Lease))
		}
	}
}

// isPresent asks the store itself.
func (n *Node) isPresent(ctx context.Context, lease etcd.LeaseID) (bool, error) {
	ctx, cancel := context.WithTimeout(objstore.Cold(ctx), n.options.Lease)
	defer cancel()
	_, err := n.objects.Get(ctx, presenceName(lease))
	if errors.Is(err, objstore.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// awaitIsolation returns errIsolated once this node alone has lost the store, or nil when ctx ends. If all have, nothing is gained by a move.
func (n *Node) awaitIsolation(ctx context.Context, lease etcd.LeaseID) error {
	for confirmed := 0; ctx.Err() == nil; {
		wait.For(ctx, n.options.Lease)
		_, err := n.isPresent(ctx, lease)
		switch {
		case err != nil && confirmed == isolatedAfter && ctx.Err() == nil:
			return fmt.Errorf("%w: %w", errIsolated, err)
		case err != nil && n.isPresentToOthers(ctx, lease):
			confirmed++
		default:
			confirmed = 0
		}
	}
	return nil
}

// isPresentToOthers also asks a node that waits to join, since no member without the store can vouch for it.
func (n *Node) isPresentToOthers(ctx context.Context, lease etcd.LeaseID) bool {
	others := n.colleagues(n.view.Load())
	if applicant := n.applicant.Load(); applicant != nil {
		others = append(others, *applicant)
	}
	_, err := n.askAny(ctx, others, question{Lease: lease}, confirmFor, func(a answer) bool { return a.SameStore })
	return err == nil
}
