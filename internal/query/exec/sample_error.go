package exec

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/grid"
)

// What makes a sample useful. Errors are relative, at 95%.
const (
	minMatches = 1000
	// minStratumMatches is low because reading more only after an unlucky draw biases what is kept.
	minStratumMatches = 10
	maxTotalError     = 0.05
	// maxPointError must hold for the points of half the matching rows.
	maxPointError = 0.2
)

// flawOfSample gives up on the strata in which the sample found next to nothing, and returns what is wrong with the rest.
func (s *sampler) flawOfSample() string {
	matches, total := s.massesByStratum(0), 0.0
	for i, stratum := range s.strata {
		stratum.whole, total = stratum.whole || matches[i] < minStratumMatches, total+matches[i]
	}
	switch {
	case total < minMatches:
		return fmt.Sprintf("the sample holds only %.0f matching rows", total)
	case !s.savesEnough():
		return "the sample holds too few matching rows in many buckets or sources"
	}
	for i, g := range s.gauges {
		// This way round, it also refuses a total that is zero or not finite.
		if estimate, margin := s.interval(i); margin/estimate <= maxTotalError {
			continue
		} else if i == 0 {
			return "the matching rows are too few or too clustered for a useful estimate"
		}
		return "the values for " + g.fn.Name + " are too few or too uneven for a useful estimate"
	}
	return ""
}

func (s *sampler) massesByStratum(gauge int) []float64 {
	masses := make([]float64, len(s.strata))
	for _, z := range s.zones {
		masses[z.stratum] += z.halves[0].masses[gauge] + z.halves[1].masses[gauge]
	}
	return masses
}

// varianceFactor turns the squared difference between two halves into variance of the stratum's scaled total.
func (s *stratum) varianceFactor() float64 { return s.weight() * (s.weight() - 1) }

// interval returns a gauge's estimated total over the sampled strata, and half the width of its 95% interval.
func (s *sampler) interval(gauge int) (estimate, margin float64) {
	masses := s.massesByStratum(gauge)
	var variance, squares float64
	for _, z := range s.zones {
		if stratum, a, b := s.strata[z.stratum], &z.halves[0], &z.halves[1]; !stratum.whole {
			// Scaling by rows already corrects for the halves' sizes.
			difference := a.masses[gauge] - b.masses[gauge] - masses[z.stratum]/float64(stratum.drawnRows)*(a.rows-b.rows)
			part := stratum.varianceFactor() * difference * difference
			estimate, variance, squares = estimate+stratum.weight()*(a.masses[gauge]+b.masses[gauge]), variance+part, squares+part*part
		}
	}
	if variance == 0 {
		return estimate, 0
	}
	// Satterthwaite's degrees of freedom, corrected for parts that have one each, are few if a few zones dominate.
	return estimate, studentT(3*variance*variance/squares-2) * math.Sqrt(variance)
}

// studentT approximates the 97.5th percentile of Student's distribution to within 3%.
func studentT(freedom float64) float64 {
	x := 1 / max(freedom, 1)
	return 1.96 + x*(2.37+x*(2.82+x*(2.56+x*3)))
}

// measureErrors fills in the report, and returns what is wrong with the points.
func (s *sampler) measureErrors() (flaw string) {
	zones, buckets := 0, map[int64]bool{}
	for _, z := range s.zones {
		if stratum := s.strata[z.stratum]; !stratum.whole {
			zones, buckets[stratum.bucket.Start] = zones+1, true
		}
	}
	t := studentT(float64(zones) / float64(len(buckets)))
	var errors []float64
	var matches, inPoorPoints float64
	s.eachPoint(func(count, variance float64) {
		relative := t * math.Sqrt(variance) / count
		if matches += count; relative > maxPointError {
			inPoorPoints += count
		}
		if variance > 0 {
			errors = append(errors, relative)
		}
	})
	if 2*inPoorPoints > matches {
		return "the sample holds too few matching rows for each group and bucket, or they are too clustered"
	}
	_, margin := s.interval(0)
	if s.report.CountError = margin / matches; len(errors) > 0 {
		slices.Sort(errors)
		s.report.PointError = errors[len(errors)/2]
	}
	return ""
}

// eachPoint visits the estimated count of rows of each group and bucket, and its variance.
func (s *sampler) eachPoint(visit func(count, variance float64)) {
	type part struct {
		cell    *grid.Cell
		of      *grid.Grid
		stratum *stratum
	}
	var parts []part
	for _, c := range s.drawn.Cells() {
		parts = append(parts, part{c, s.drawn, s.strata[c.Start]})
	}
	for _, c := range s.whole.Cells() {
		parts = append(parts, part{c, s.whole, &stratum{bucket: s.by.Buckets.Of(c.Start), whole: true}})
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.stratum.bucket.Start, b.stratum.bucket.Start) })

	points := make([]struct{ count, variance float64 }, s.drawn.Groups.Len())
	var groups []uint32
	for i, p := range parts {
		for _, m := range p.cell.Members {
			point := &points[m.Group]
			if point.count == 0 {
				groups = append(groups, m.Group)
			}
			point.count += p.stratum.weight() * agg.CountRows.Finish(p.of.States[s.counter], m.Slot).Float()
			if !p.stratum.whole {
				point.variance += p.stratum.varianceFactor() * agg.Sum.Finish(p.of.States[len(p.of.States)-1], m.Slot).Float()
			}
		}
		if i+1 < len(parts) && parts[i+1].stratum.bucket == p.stratum.bucket {
			continue
		}
		for _, group := range groups {
			visit(points[group].count, points[group].variance)
			points[group].count, points[group].variance = 0, 0
		}
		groups = groups[:0]
	}
}
