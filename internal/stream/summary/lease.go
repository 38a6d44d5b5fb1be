package summary

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/memory"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

// maxBackfillWait is how long a query waits for states that are being built,
// rather than race the backfill over the same rows.
const maxBackfillWait = 2 * time.Second

// cellsPerRange is how many cells a range without a step should span, for its ends to be a small part of it.
const cellsPerRange = 8

// Lease is one query's snapshot, and what summaries know of its aggregates at that snapshot.
type Lease struct {
	Snapshot   *table.Snapshot
	HeadStarts map[*plan.Aggregate]*exec.HeadStart
	Uses       []*Use

	manager *Manager
	holder  *holder
	started time.Time
}

// Use tells how one aggregate of a query was served.
type Use struct {
	// Summary is the one that served, or else the one that would.
	Summary     string `json:"summary"`
	Shard       int    `json:"shard,omitempty"`
	Accelerated bool   `json:"accelerated"`
	// Reason says why not.
	Reason       string    `json:"reason,omitempty"`
	Tiers        []TierUse `json:"tiers,omitempty"`
	StatesMerged int       `json:"states_merged"`
	// DerivedFrom is the shape of that summary, if it is not the aggregate's own.
	DerivedFrom string `json:"derived_from,omitempty"`

	node *plan.Aggregate
	// outer is the aggregate that node feeds, if its buckets can be kept.
	outer  *plan.Aggregate
	id     string // of shape
	shape  shape
	states []plan.State
	times  column.Range
	// level is the tier that its step needs.
	level     int
	variables []variable
	// generals is by variableSet.
	generals []general
	// server is the summary chosen to answer, and derivation is set if that has another shape.
	server     *summary
	derivation *derivation
	// usable is false if no summary could ever serve the aggregate.
	usable bool
	// scanTime is how long the states that it read took to build, which bounds a scan from above.
	scanTime time.Duration
}

// TierUse counts what an answer took from one tier. A state is all of one group's aggregates in one cell.
type TierUse struct {
	Width  string `json:"width"`
	Cells  int    `json:"cells"`
	States int    `json:"states"`
}

// Begin takes a snapshot for a plan, and merges the states that its aggregates can use.
// Call Finish on the lease once the plan has run. whole says that no other shard has rows, without which no rolled-up point can be kept.
func (m *Manager) Begin(ctx context.Context, root plan.Node, account *memory.Account, sampling *exec.Sampling, whole bool) (*Lease, error) {
	lease := &Lease{manager: m, holder: holderOf(ctx), HeadStarts: map[*plan.Aggregate]*exec.HeadStart{}}
	var above *plan.Aggregate
	plan.Walk(root, func(n plan.Node) {
		if node, ok := n.(*plan.Aggregate); ok {
			if scan, ok := node.Input.(*plan.Scan); ok {
				use := m.newUse(node, scan)
				if whole && node.Feeds && node.Buckets.Step != 0 && !isTransient(above) {
					use.outer = above
				}
				lease.Uses = append(lease.Uses, use)
			} else if picksRows(node.Input) {
				lease.Uses = append(lease.Uses, &Use{Reason: "it reads only each object's latest row, which no sum of states can give"})
			}
			above = node
		}
	})
	found, err := m.find(ctx, lease.Uses, sampling)
	if err != nil {
		return nil, err
	}
	lease.started = time.Now()
	for _, id := range slices.Sorted(maps.Keys(found)) {
		found[id].lock.RLock()
		defer found[id].lock.RUnlock()
	}
	lease.Snapshot = m.store.Snapshot()
	for _, use := range lease.Uses {
		s := use.server
		if s == nil {
			continue
		} else if use.Summary = s.id; s.id != use.id {
			if use.derivation, use.DerivedFrom = s.shape.derive(use.shape), clip(s.shape.String()); use.derivation == nil {
				continue
			}
		}
		columns := s.body.columnsOf(use.states)
		if columns == nil {
			use.Reason = "the summary does not have these aggregates yet"
			continue
		}
		if err := lease.serve(ctx, s, use, columns, account); err != nil {
			lease.Snapshot.Release()
			return nil, err
		}
	}
	return lease, nil
}

// serve gives a use, and any aggregate that it feeds, what a summary has for it.
func (l *Lease) serve(ctx context.Context, s *summary, use *Use, columns []int, account *memory.Account) error {
	times := s.body.coverage(use, l.Snapshot)
	var points *column.Ranges
	if use.outer != nil {
		run := &exec.Run{Sources: l.manager.options.Sources.Live(l.Snapshot), Account: account}
		start, rest, err := l.manager.startRolled(ctx, s, use, times.covered, run, l.Snapshot)
		if err != nil {
			return err
		}
		l.HeadStarts[use.outer], points, times = start, &rest, times.within(use.node.Reach(rest))
	}
	start, err := s.answer(ctx, use, columns, times, l.Snapshot.Seq(), account)
	if err != nil {
		return err
	}
	if l.HeadStarts[use.node], start.Points = start, points; use.Accelerated {
		use.Reason = ""
	} else {
		use.Reason = cmp.Or(use.Reason, s.body.whyUnused(use))
	}
	return nil
}

// picksRows reports whether a node's rows are chosen by their rank among stored ones.
func picksRows(n plan.Node) bool {
	if filter, ok := n.(*plan.Filter); ok {
		n = filter.Input
	}
	_, ok := n.(*plan.Sort)
	return ok
}

func isTransient(node *plan.Aggregate) bool {
	states, _ := node.States()
	return shape{keys: plan.Exprs(node.Keys)}.isTransient(states)
}

func (m *Manager) newUse(node *plan.Aggregate, scan *plan.Scan) *Use {
	use := &Use{node: node, shape: shapeOf(node, scan), times: scan.Times}
	use.id = use.shape.id()
	use.Summary, use.level = use.id, levelFor(cmp.Or(node.Buckets.Step, int64(length(scan.Times)/cellsPerRange)))
	use.states, _ = node.States()
	switch step := node.Buckets.Step; {
	case slices.ContainsFunc(scan.Tables, func(t plan.Table) bool { return m.options.Sources.Warehouse.IsAttached(table.ID(t)) }):
		use.Reason = "the table is attached: others write it, so Weir cannot see its late rows and keeps no summary"
	case step != 0 && step < sliceWidth:
		use.Reason = "the step is shorter than a 10s slice"
	case use.shape.isTransient(use.states):
		use.Reason = "the query depends on a subquery's values, or on the current time other than through its range"
	case scan.Times.Empty():
		use.Reason = "the range is empty"
	case len(use.states) > maxStates:
		use.Reason = "the query has too many different aggregates"
	default:
		use.usable = true
		use.findGenerals()
	}
	return use
}

func (b *body) whyUnused(use *Use) string {
	for _, t := range slices.Backward(b.tiers) {
		if step := use.node.Buckets.Step; t.width <= step && t.since > use.times.Start {
			return "states as fine as this step would be larger than the rows they cover, and are not kept for this range"
		} else if t.width <= step {
			break
		}
	}
	return "no stored state fits this range and step"
}

// await chooses the summaries for these uses and returns them, after a bounded wait for any backfill that they need.
func (m *Manager) await(ctx context.Context, uses []*Use) map[string]*summary {
	var timeout <-chan time.Time
	for {
		found, pending, now := map[string]*summary{}, false, m.options.Now()
		m.mutex.Lock()
		for _, use := range uses {
			if !use.usable {
				continue
			} else if use.server = m.serverOf(use, now); use.server != nil {
				found[use.server.id], pending = use.server, pending || use.server.isBuilding(use)
			}
		}
		progress := m.progress
		m.mutex.Unlock()
		if !pending || m.options.Manual {
			return found
		}
		if timeout == nil {
			timeout = time.After(maxBackfillWait)
		}
		select {
		case <-progress:
		case <-timeout:
			return found
		case <-ctx.Done():
			return found
		}
	}
}

// isBuilding reports whether states that a use needs were asked for earlier and are not ready.
func (s *summary) isBuilding(use *Use) bool {
	if !containsAll(s.demand.states, use.states) {
		return false
	}
	return !containsAll(s.status.states, use.states) || s.demand.refine && !s.status.reaches(use.level, use.times.Start) ||
		len(s.demand.times.Subtract(s.status.covered).Overlapping(use.times)) > 0
}

// Finish releases the snapshot. A query that succeeded counts towards admission;
// doing that last keeps the backfill from competing with the query's own scan.
// A monitor's counts even if it failed, since it may be too slow without its summary.
func (l *Lease) Finish(query string, succeeded bool) {
	l.Snapshot.Release()
	var seen []string
	for _, use := range l.Uses {
		if (succeeded || l.holder != nil) && use.usable {
			l.manager.record(use, query, time.Since(l.started), seen, l.holder)
			seen = append(seen, use.id, use.family())
		}
	}
}
