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
		if estimate, margin := s.interval(i); margin/math.Abs(estimate) <= maxTotalError {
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
	unseen := s.betweenZones(gauge, variance)
	if variance == 0 {
		return estimate, unseen
	}
	// Satterthwaite's degrees of freedom, corrected for parts that have one each, are few if a few zones dominate.
	return estimate, math.Hypot(unseen, studentT(3*variance*variance/squares-2)*math.Sqrt(variance))
}

// density is a gauge's mass for each row drawn from the zone.
func (z *zone) density(gauge int) float64 {
	return (z.halves[0].masses[gauge] + z.halves[1].masses[gauge]) / z.drawnRows()
}

func (z *zone) drawnRows() float64 { return z.halves[0].rows + z.halves[1].rows }

// betweenZones bounds the error from jumps that chance does not explain, as when matches begin with a deploy.
// The two draws of a zone can lie on one side of such an edge, and so agree, while it is anywhere within a zone's length.
func (s *sampler) betweenZones(gauge int, variance float64) float64 {
	const deviations = 4
	chance, squares := deviations*deviations*2*variance/float64(len(s.zones)), 0.0
	for i := 1; i < len(s.zones); i++ {
		z, before := &s.zones[i], &s.zones[i-1]
		if stratum := s.strata[z.stratum]; !stratum.whole && z.stratum == before.stratum {
			if jump := (z.density(gauge) - before.density(gauge)) * z.drawnRows() * stratum.weight(); jump*jump > chance {
				squares += jump * jump
			}
		}
	}
	return math.Sqrt(squares)
}

// uniformZone returns the rows of the largest zone if most zones' draws match wholly or not at all, and otherwise zero.
// Such draws agree without showing that the rest of the zone does.
func (s *sampler) uniformZone() (rows float64) {
	uniform := 0
	for i := range s.zones {
		if z := &s.zones[i]; !s.strata[z.stratum].whole {
			rows = max(rows, z.drawnRows()*s.strata[z.stratum].weight())
			if density := z.density(0); density > 0 && density < 1 {
				uniform -= 2
			}
			uniform++
		}
	}
	if uniform < 0 || s.node.Filter == nil {
		return 0
	}
	return rows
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
	zonesInBucket := float64(zones) / float64(len(buckets))
	t, counted := studentT(zonesInBucket), s.node.Filter == nil && len(s.by.Keys) == 0
	var errors []float64
	var matches, inPoorPoints float64
	s.eachPoint(func(count, variance float64, estimated bool) {
		relative := t * math.Sqrt(variance) / count
		if matches += count; relative > maxPointError {
			inPoorPoints += count
		}
		if variance > 0 {
			errors = append(errors, relative)
		} else if estimated && !counted {
			errors = append(errors, 1/zonesInBucket)
		}
	})
	if 2*inPoorPoints > matches {
		return "the sample holds too few matching rows for each group and bucket, or they are too clustered"
	}
	_, margin := s.interval(0)
	for i, g := range s.gauges {
		if estimate, margin := s.interval(i); g.fn == agg.Sum || g.fn == agg.Avg {
			s.report.SumError = max(s.report.SumError, margin/math.Abs(estimate))
		}
	}
	if s.report.CountError = max(margin, s.uniformZone()) / matches; len(errors) > 0 {
		slices.Sort(errors)
		s.report.PointError = errors[len(errors)/2]
	}
	return ""
}

// eachPoint visits the estimated count of rows of each group and bucket, its variance, and whether any of it was scaled.
func (s *sampler) eachPoint(visit func(count, variance float64, estimated bool)) {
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

	type tally struct {
		count, variance float64
		estimated       bool
	}
	points := make([]tally, s.drawn.Groups.Len())
	var groups []uint32
	for i, p := range parts {
		for _, m := range p.cell.Members {
			point := &points[m.Group]
			if point.count == 0 {
				groups = append(groups, m.Group)
			}
			point.count += p.stratum.weight() * agg.CountRows.Finish(p.of.States[s.counter], m.Slot).Float()
			if !p.stratum.whole {
				point.estimated = true
				point.variance += p.stratum.varianceFactor() * agg.Sum.Finish(p.of.States[len(p.of.States)-1], m.Slot).Float()
			}
		}
		if i+1 < len(parts) && parts[i+1].stratum.bucket == p.stratum.bucket {
			continue
		}
		for _, group := range groups {
			visit(points[group].count, points[group].variance, points[group].estimated)
			points[group] = tally{}
		}
		groups = groups[:0]
	}
}
