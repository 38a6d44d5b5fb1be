package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// Sampling lets the large aggregates of a run be estimated from some of their blocks.
// No block is read twice, so a sample that turns out poor is completed into an exact answer.
type Sampling struct {
	// Rows is the most that an aggregate reads in full, and about how many its sample holds.
	Rows int64
	// Refusal, unless empty, says why nothing is to be sampled. See WhyExact.
	Refusal string

	// Samples describes each aggregate on a scan of more than Rows.
	Samples []*Sample
}

// Sample tells how one large aggregate was read.
type Sample struct {
	Sampled bool   `json:"sampled"`
	Reason  string `json:"reason"`
	// Rows counts those in the blocks that could match, and RowsRead those of them that were read.
	Rows     int64 `json:"rows"`
	RowsRead int64 `json:"rows_read"`
	// Half the widths of the 95% intervals, as shares of the count of all matching rows and of a typical point's.
	CountError float64 `json:"count_error,omitempty"`
	PointError float64 `json:"point_error,omitempty"`
	// SumError is the same for the total of a field that is summed or averaged.
	SumError float64 `json:"sum_error,omitempty"`
	// Unmeasured says that the errors are not known.
	Unmeasured bool `json:"unmeasured,omitempty"`
}

// WhyExact returns why no part of a plan may be sampled, or "" if its aggregates may be.
func WhyExact(node plan.Node) string {
	switch n := node.(type) {
	case *plan.Scan:
		return "the query reads raw rows"
	case *plan.Aggregate:
		return whyAggregateIsExact(n)
	case *plan.Given:
		if !n.Estimable {
			return fmt.Sprintf("the step %q needs exact input", n.What)
		}
	}
	for _, input := range node.Inputs() {
		if reason := WhyExact(input); reason != "" {
			return reason
		}
	}
	return ""
}

func whyAggregateIsExact(n *plan.Aggregate) string {
	scan, direct := n.Input.(*plan.Scan)
	switch {
	case n.Feeds || !direct:
		return "an aggregate reads rollups, groups or chosen rows, of which a sample would lose some"
	case slices.ContainsFunc(scan.Tables, func(t plan.Table) bool { return t.Namespace == "M" }):
		return "metrics are never sampled"
	case len(n.Calls) == 0:
		return "the query lists groups, of which a sample would lose some"
	}
	for _, call := range n.Calls {
		if !call.Func.Estimable() {
			return call.Func.Name + " cannot be estimated from a sample"
		}
	}
	return ""
}

// Exceeds reports whether some pieces of a scan may need more rows than a limit.
func (r *Run) Exceeds(ctx context.Context, n *plan.Scan, pieces []*Piece, limit int64) (bool, error) {
	for _, piece := range pieces {
		if err := r.Estimate(ctx, n, piece, func(s Stretch) { limit -= s.Rows }); err != nil {
			return false, err
		}
	}
	return limit < 0, nil
}

// maySample reports whether an aggregate is to be left to a sampler.
func (r *Run) maySample(ctx context.Context, n *plan.Aggregate) (bool, error) {
	scan, direct := n.Input.(*plan.Scan)
	if r.Sampling == nil || r.Sampling.Refusal != "" || !direct {
		return false, nil
	}
	start := r.HeadStarts[n]
	if start == nil {
		return true, nil
	} else if start.States.Slots() > 0 {
		return false, nil
	}
	// A head start without states may still know that most of the range is empty.
	return r.Exceeds(ctx, scan, start.Missing, r.Sampling.Rows)
}

// sampler makes the states of one aggregate that sits on a scan.
type sampler struct {
	*Run
	*frame
	report *Sample

	// by has a count of rows at counter, even if the aggregate asks for none.
	by      Grouping
	counter int
	gauges  []gauge

	// whole holds by bucket the rows that stand only for themselves, and drawn the others by stratum.
	whole, drawn         *grid.Grid
	wholeHeld, drawnHeld meter
}

func (r *Run) sample(ctx context.Context, n *plan.Aggregate, by Grouping) (*grid.Grid, error) {
	scan := n.Input.(*plan.Scan)
	first := wholeScan(scan)
	f, remotes, err := r.newFrame(ctx, scan)
	if err != nil {
		return nil, err
	} else if len(remotes) > 0 {
		return r.sampleRemotely(ctx, n, by, remotes)
	}
	r.Pieces = append(r.Pieces, first)
	s := &sampler{Run: r, frame: f, report: new(Sample), by: by, wholeHeld: meter{account: r.Account}, drawnHeld: meter{account: r.Account}}
	if rowsOf(f.blocks, r.Sampling.Rows) > r.Sampling.Rows {
		r.Sampling.Samples = append(r.Sampling.Samples, s.report)
		held := meter{account: r.Account}
		defer held.release()
		if err := held.set(frameBytesPerBlock * int64(len(f.blocks))); err != nil {
			return nil, err
		} else if err := s.design(ctx, first); err != nil {
			return nil, err
		}
	}
	if !s.report.Sampled {
		s.whole = by.NewGrid()
		return s.whole, s.readWhole(ctx, f.takeAll(first))
	}
	first.Reason = "sample"
	s.chooseGauges(n)
	if err := s.estimate(ctx, first); err != nil {
		return nil, err
	}
	s.whole.States = s.whole.States[:len(by.States)]
	return s.whole, s.combine(ctx)
}

// design draws the sample, unless one would save too little.
func (s *sampler) design(ctx context.Context, first *Piece) error {
	if err := s.prune(ctx, s.workers(), first); err != nil {
		return err
	}
	s.stratify(&s.by.Buckets)
	*s.report = Sample{Rows: s.rows, RowsRead: s.rows, Reason: "statistics and filters rule out enough blocks to read all the others"}
	if s.rows <= s.Sampling.Rows {
		return nil
	}
	s.draw(float64(s.Sampling.Rows) / float64(s.rows))
	s.report.Reason = "the buckets and sources are too many for each to get a fair sample"
	s.report.Sampled = s.savesEnough()
	return nil
}

// savesEnough lets a sample grow past its size, to be fair to every stratum, as long as it leaves half the rows unread.
func (s *sampler) savesEnough() bool {
	read := s.rowsToRead()
	return read < s.rows && read <= max(s.rows/2, s.Sampling.Rows+s.Sampling.Rows/4)
}

// estimate reads the sample, and then as much more as its quality calls for.
func (s *sampler) estimate(ctx context.Context, first *Piece) error {
	if err := s.readZones(ctx, first); err != nil {
		return err
	}
	s.whole = grid.New(s.drawn.Groups, plan.Types(s.by.States))
	flaw := s.flawOfSample()
	if flaw == "" {
		tasks, hinted := s.takeWhole(s.newPiece("blocks that a sample cannot stand for")), ctx
		// The blocks of a whole stratum are neighbours, but those that cross an edge are not.
		if len(tasks) <= 2*len(s.crossing) {
			hinted = s.hint(ctx, int64(len(tasks))*column.MaxRows)
		}
		if err := s.readWhole(hinted, tasks); err != nil {
			return err
		}
		flaw = s.measureErrors()
	}
	if flaw == "" {
		s.report.RowsRead, s.report.Reason = s.rowsToRead(), fmt.Sprintf("the scan has more than %d rows", s.Sampling.Rows)
		return nil
	}
	*s.report = Sample{Rows: s.rows, RowsRead: s.rows, Reason: flaw + ", so the other blocks were read too"}
	for _, stratum := range s.strata {
		stratum.whole = true
	}
	return s.readWhole(ctx, s.takeAll(s.newPiece("the rest of the blocks")))
}

func (s *sampler) newPiece(reason string) *Piece {
	piece := &Piece{Reason: reason, Times: column.Ranges{}.Extend(s.node.Times)}
	s.Pieces = append(s.Pieces, piece)
	return piece
}

func (s *sampler) readWhole(ctx context.Context, tasks []task) error {
	if len(tasks) == 0 {
		return ctx.Err()
	}
	if err := s.wholeHeld.set(s.whole.BytesWithGroups()); err != nil {
		return err
	}
	err := s.accumulate(ctx, s.whole, s.wholeHeld.charged, s.by, func(to sink) error { return s.read(ctx, s.node, tasks, to) })
	s.wholeHeld.charged = s.whole.BytesWithGroups()
	return err
}

// combine scales each stratum's sample to the size of the stratum, and adds it to its bucket.
func (s *sampler) combine(ctx context.Context) error {
	defer s.drawnHeld.release()
	merger := grid.NewMerger(s.drawn.Groups, s.whole.Groups, nil)
	for _, c := range s.drawn.Cells() {
		stratum := s.strata[c.Start]
		for i := 0; i < len(s.whole.States) && !stratum.whole; i++ {
			states, weight := s.drawn.States[i].(agg.Scalable), stratum.weight()
			for _, m := range c.Members {
				states.Scale(m.Slot, weight)
			}
		}
		merger.Add(s.drawn, c, s.whole, stratum.bucket.Start)
		if err := s.drawnHeld.set(s.drawn.Bytes()); err != nil {
			return err
		} else if err := s.wholeHeld.set(s.whole.BytesWithGroups()); err != nil {
			return err
		}
	}
	merger.Flush()
	s.whole.Sort()
	return ctx.Err()
}
