package exec

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// remoteSample is an aggregate of which a remote source draws the sample. The rows at hand are all read.
type remoteSample struct {
	*Run
	scan    *plan.Scan
	report  *Sample
	share   float64
	uniform bool

	// by has a count of rows at counter, and the moments of each total that is summed or averaged.
	by      Grouping
	counter int
	sums    []sumGauge
	drawn   *grid.Grid
	// weights says by bucket how many rows each one drawn stands for, unless the sample is uniform.
	weights map[int64]float64
}

type sumGauge struct{ totals, moments int }

func (r *Run) sampleRemotely(ctx context.Context, n *plan.Aggregate, by Grouping, remotes []remoteTask) (*grid.Grid, error) {
	s := &remoteSample{Run: r, scan: n.Input.(*plan.Scan), report: new(Sample), uniform: true}
	exactly := func() (*grid.Grid, error) { return r.Accumulate(ctx, s.scan, []*Piece{wholeScan(s.scan)}, by) }
	for _, remote := range remotes {
		possible, uniform := remote.Sampling()
		if !possible {
			return exactly()
		} else if err := remote.Estimate(ctx, func(part Stretch) { s.report.Rows += part.Rows }); err != nil {
			return nil, err
		}
		s.uniform = s.uniform && uniform
	}
	if s.report.Rows <= r.Sampling.Rows {
		return exactly()
	}
	r.Sampling.Samples = append(r.Sampling.Samples, s.report)
	s.report.RowsRead, s.report.Reason = s.report.Rows, "a sample would hold more than half the rows"
	if s.share = float64(r.Sampling.Rows) / float64(s.report.Rows); s.share > 0.5 {
		return exactly()
	}
	before := r.Account.Held()
	flaw, err := s.draw(ctx, n, by)
	held := meter{r.Account, r.Account.Held() - before}
	defer held.release()
	if err != nil {
		return nil, err
	} else if flaw != "" {
		*s.report = Sample{Rows: s.report.Rows, RowsRead: s.report.Rows, Reason: flaw + ", so all the rows were read too"}
		s.drawn = nil
		held.release()
		return exactly()
	}
	s.report.Sampled, s.report.Reason = true, fmt.Sprintf("the scan has more than %d rows", r.Sampling.Rows)
	return s.combine(ctx, by)
}

func (s *remoteSample) piece(reason string, share float64, of side) []*Piece {
	return []*Piece{{Reason: reason, Times: column.Ranges{}.Extend(s.scan.Times), sample: share, side: of}}
}

// draw reads the sample, and returns what is wrong with it.
func (s *remoteSample) draw(ctx context.Context, n *plan.Aggregate, by Grouping) (flaw string, err error) {
	s.by = by
	stateAt := func(state plan.State) int {
		if state.In(s.by.States) < 0 {
			s.by.States = append(slices.Clip(s.by.States), state)
		}
		return state.In(s.by.States)
	}
	s.counter = stateAt(plan.State{Type: agg.Rows})
	for _, call := range n.Calls {
		if call.Func == agg.Sum || call.Func == agg.Avg {
			s.sums = append(s.sums, sumGauge{stateAt(plan.State{Type: agg.Totals, Args: call.Args}), stateAt(plan.State{Type: agg.Moments, Args: call.Args})})
		}
	}
	if s.drawn, err = s.Accumulate(ctx, s.scan, s.piece("sample", s.share, remoteSide), s.by); err != nil {
		return "", err
	}
	s.report.RowsRead = int64(s.share * float64(s.report.Rows))
	if flaw = s.measureErrors(); flaw != "" || s.uniform {
		return flaw, nil
	}
	// The errors assume that rows are drawn one by one.
	*s.report = Sample{Rows: s.report.Rows, Unmeasured: true}
	return s.measureWeights(ctx)
}

func (s *remoteSample) countAt(g *grid.Grid, state int, slot uint32) float64 {
	return agg.CountRows.Finish(g.States[state], slot).Float()
}

func (s *remoteSample) measureErrors() (flaw string) {
	margin := func(squares, total float64) float64 { return 1.96 * math.Sqrt((1-s.share)*squares) / math.Abs(total) }
	var matches, inPoorPoints float64
	var errors []float64
	totals, squares := make([]float64, len(s.sums)), make([]float64, len(s.sums))
	for _, c := range s.drawn.Cells() {
		for _, m := range c.Members {
			count := s.countAt(s.drawn, s.counter, m.Slot)
			if matches, errors = matches+count, append(errors, margin(count, count)); margin(count, count) > maxPointError {
				inPoorPoints += count
			}
			for i, g := range s.sums {
				totals[i] += agg.Sum.Finish(s.drawn.States[g.totals], m.Slot).Float()
				squares[i] += agg.SumOfSquares(s.drawn.States[g.moments], m.Slot)
			}
		}
	}
	if matches < minMatches || margin(matches, matches) > maxTotalError {
		return fmt.Sprintf("the sample holds only %.0f matching rows", matches)
	} else if 2*inPoorPoints > matches {
		return "the sample holds too few matching rows for each group and bucket"
	}
	slices.Sort(errors)
	s.report.CountError, s.report.PointError = margin(matches, matches), errors[len(errors)/2]
	for i := range s.sums {
		// This way round, it also refuses a total that is zero or not finite.
		if s.report.SumError = max(s.report.SumError, margin(squares[i], totals[i])); !(s.report.SumError <= maxTotalError) {
			return "the values to sum are too few or too uneven for a useful estimate"
		}
	}
	return ""
}

// measureWeights counts the rows of each bucket with and without sampling, which reads no field.
func (s *remoteSample) measureWeights(ctx context.Context) (flaw string, _ error) {
	unfiltered := &plan.Scan{Tables: s.scan.Tables, Times: s.scan.Times, Sources: s.scan.Sources}
	var counts [2]map[int64]float64
	for i, share := range [...]float64{s.share, 0} {
		by := Grouping{Buckets: s.by.Buckets, States: []plan.State{{Type: agg.Rows}}}
		cells, err := s.Accumulate(ctx, unfiltered, s.piece("counts that weigh the sample", share, remoteSide), by)
		if err != nil {
			return "", err
		}
		s.Pieces, counts[i] = s.Pieces[:len(s.Pieces)-1], map[int64]float64{}
		for _, c := range cells.Cells() {
			counts[i][c.Start] = s.countAt(cells, 0, c.Members[0].Slot)
		}
	}
	var rows, read float64
	s.weights = map[int64]float64{}
	for start, all := range counts[1] {
		drawn := counts[0][start]
		if drawn < min(all, minStratumMatches) {
			return "the sample holds too few rows of some buckets", nil
		}
		s.weights[start], rows, read = all/drawn, rows+all, read+drawn
	}
	s.report.Rows, s.report.RowsRead = int64(rows), int64(read)
	return "", nil
}

// combine adds the scaled sample to the states of the rows at hand.
func (s *remoteSample) combine(ctx context.Context, by Grouping) (*grid.Grid, error) {
	all, err := s.Accumulate(ctx, s.scan, s.piece("rows not yet in the warehouse", 0, nearSide), by)
	if err != nil {
		return nil, err
	}
	held := meter{s.Account, all.BytesWithGroups()}
	s.drawn.States = s.drawn.States[:len(by.States)]
	merger := grid.NewMerger(s.drawn.Groups, all.Groups, nil)
	for _, c := range s.drawn.Cells() {
		weight := 1 / s.share
		if !s.uniform {
			weight = max(1, s.weights[c.Start])
		}
		for _, states := range s.drawn.States {
			for _, m := range c.Members {
				states.(agg.Scalable).Scale(m.Slot, weight)
			}
		}
		merger.Add(s.drawn, c, all, c.Start)
	}
	merger.Flush()
	all.Sort()
	return all, held.set(all.BytesWithGroups())
}
