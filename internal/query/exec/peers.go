package exec

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

const (
	// maxTopRows is the longest page that peers pick for a Sort.
	maxTopRows   = 1 << 20
	yieldsToSend = 8
)

// Peer is another shard at one snapshot, with an executor and summaries of its own. It takes one call at a time.
type Peer interface {
	Tables() []plan.Table
	Estimate(ctx context.Context, a *Ask, visit func(Stretch)) error
	// States aggregates the rows. What it returns is charged to the account.
	States(ctx context.Context, a *Ask, account *memory.Account) (*grid.Grid, error)
	// Rows gives those that pass the filter, in blocks that need not be in order and whose bounds tell only their source.
	Rows(ctx context.Context, a *Ask, visit func(column.Block) error) error
}

// Ask is a request to a Peer. All its expressions are portable.
type Ask struct {
	// Scan names its tables one by one.
	Scan  *plan.Scan
	Times column.Ranges
	By    Grouping
	// Of, if set, is the aggregate of the plan that all this stands for. The peer may then use its summaries, or sample.
	Of *plan.Aggregate
	// Top, if set, leaves out the rows that it would not keep.
	Top       *plan.Sort
	Witnesses bool
	// Piece counts the rows that the peer examined.
	Piece *Piece
}

// PortableStates reports whether another node can compute the keys and the states of a grouping.
func PortableStates(by Grouping, library expr.Library) bool {
	return expr.Portable(library, by.Keys...) && !slices.ContainsFunc(by.States, func(s plan.State) bool {
		return agg.TypeNamed(s.Type.Name) == nil || !expr.Portable(library, s.Args...)
	})
}

// newAsk returns what peers can do of a scan, and the conditions that are left to test here.
func (r *Run) newAsk(n *plan.Scan, piece *Piece) (_ *Ask, rest *expr.Expr) {
	var local []*expr.Expr
	portablePart := func(condition *expr.Expr) *expr.Expr {
		return expr.And(slices.DeleteFunc(expr.Conjuncts(condition), func(part *expr.Expr) bool {
			// What may fail is tested after all that could guard it.
			stays := !expr.Portable(r.Library, part) || part.Checks() && !expr.Portable(r.Library, condition)
			if stays {
				local = append(local, part)
			}
			return stays
		})...)
	}
	scan := *n
	scan.Tables, scan.Sources, scan.Filter = r.tablesOf(n), portablePart(expr.Settled(n.Sources)), portablePart(expr.Settled(n.Filter))
	rest = expr.And(local...)
	scan.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.Columns, rest.Columns(), []string{column.TimeName}))))
	return &Ask{Scan: &scan, Times: piece.Times, Piece: piece}, rest
}

// withPeers runs own while every peer works on a piece of a scan. Both send to the sink that own is given.
func (r *Run) withPeers(ctx context.Context, n *plan.Scan, piece *Piece, to sink, own func(context.Context, sink) error) error {
	ask, rest := r.newAsk(n, piece)
	to, fetch := to.shared(), r.fetchRows
	// A peer tells rows apart by their times only if it tests those itself.
	ask.Witnesses = to.witnesses && !slices.Contains(rest.Columns(), column.TimeName)
	if rest == nil && to.groups != nil && PortableStates(to.groups.by, r.Library) {
		ask.By, ask.Of, fetch = to.groups.by, to.groups.of, r.fetchStates
	} else if rest == nil && to.top != nil && to.top.Limit <= maxTopRows && expr.Portable(r.Library, sortExprs(to.top)...) {
		ask.Top = to.top
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, peer := range r.Peers {
		group.Go(func() (err error) {
			defer CatchPanic(&err)
			return fetch(ctx, peer, ask, filtered(rest, to))
		})
	}
	group.Go(func() (err error) {
		defer CatchPanic(&err)
		// A request passes through several goroutines. With no processor to spare, each would wait 10 ms for the scan to be preempted.
		for range yieldsToSend {
			runtime.Gosched()
		}
		return own(ctx, to)
	})
	return group.Wait()
}

func sortExprs(n *plan.Sort) []*expr.Expr {
	all := slices.Clone(n.Partition)
	for _, key := range n.Keys {
		all = append(all, key.Expr)
	}
	return all
}

// shared returns a sink that several goroutines may open.
func (s sink) shared() sink {
	var turn sync.Mutex
	alone := s
	s.open = func() consumer {
		turn.Lock()
		defer turn.Unlock()
		return alone.open()
	}
	if s.groups != nil {
		s.groups = &groupSink{s.groups.by, s.groups.of, func() *accumulator {
			turn.Lock()
			defer turn.Unlock()
			return alone.groups.open()
		}}
	}
	return s
}

func (r *Run) fetchStates(ctx context.Context, peer Peer, ask *Ask, to sink) error {
	states, err := peer.States(ctx, ask, r.Account)
	if err != nil {
		return err
	}
	held, worker := meter{r.Account, states.BytesWithGroups()}, to.groups.open()
	worker.grid.Absorb(states)
	held.release()
	return worker.charge()
}

func (r *Run) fetchRows(ctx context.Context, peer Peer, ask *Ask, to sink) error {
	var next consumer
	return peer.Rows(ctx, ask, func(block column.Block) error {
		if next == nil {
			next = to.open()
		}
		return next(ctx, expr.All(block))
	})
}

// statesOfShards lets each shard make its own states, in whatever way suits it.
func (r *Run) statesOfShards(ctx context.Context, n *plan.Aggregate, scan *plan.Scan, by Grouping) (own *grid.Grid, err error) {
	piece := wholeScan(scan)
	piece.Reason = "other shards"
	others, alone := by.NewGrid(), *r
	alone.Peers = nil
	err = r.accumulate(ctx, others, 0, by, func(to sink) error {
		to.groups.of = n
		return r.withPeers(ctx, scan, piece, to, func(ctx context.Context, _ sink) (err error) {
			own, err = alone.statesOf(ctx, n, by)
			return err
		})
	})
	if r.Pieces, r.Pushdowns = append(alone.Pieces, piece), alone.Pushdowns; err != nil {
		return nil, err
	}
	held := meter{r.Account, own.BytesWithGroups() + others.BytesWithGroups()}
	own.Absorb(others)
	own.Sort()
	return own, held.set(own.BytesWithGroups())
}

// AnswerStates is a peer's side of Peer.States. It leaves no state broken.
func (r *Run) AnswerStates(ctx context.Context, a *Ask) (*grid.Grid, error) {
	if a.Of == nil {
		return r.Accumulate(ctx, a.Scan, []*Piece{{Times: a.Times}}, a.By)
	} else if start := r.HeadStarts[a.Of]; start != nil && start.States == nil {
		delete(r.HeadStarts, a.Of)
	}
	states, err := r.statesOf(ctx, a.Of, a.By)
	if delete(r.HeadStarts, a.Of); err != nil { // Its states have been added to.
		return nil, err
	}
	return states, r.mendAggregate(ctx, a.Of, a.By, states)
}

// AnswerRows is a peer's side of Peer.Rows. Calls of visit are not concurrent.
func (r *Run) AnswerRows(ctx context.Context, a *Ask, visit func(context.Context, expr.Rows) error) error {
	if a.Top == nil {
		return r.scan(ctx, a.Scan, []*Piece{{Times: a.Times}}, oneAtATime(visit, a.Witnesses))
	}
	top := *a.Top
	top.Input = a.Scan
	return r.Each(ctx, &top, visit)
}
