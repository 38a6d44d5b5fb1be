package agg

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// BucketQuantile estimates a quantile, from 0 to 1, from the counts of a histogram's buckets, interpolating
// as Prometheus does. Its arguments are a bucket's bound and its count. A bound such as 0.5 or +Inf
// has a cumulative count, and one such as 1e-1...2e-1 has only its own.
func BucketQuantile(q float64) *Function {
	return &Function{Name: withParameter("histogram_quantile", q), State: Weights, Mass: weightMass, Finish: func(s States, slot uint32) column.Value {
		buckets := cumulativeBuckets(s.(*tallies).states[slot].marks)
		switch last := len(buckets) - 1; {
		case last < 0:
			return column.Value{}
		case q < 0 || q > 1:
			return column.FloatValue(math.Copysign(math.Inf(1), q))
		case last == 0 || !math.IsInf(buckets[last].bound, 1) || buckets[last].count <= 0:
			return column.Value{}
		}
		return finite(interpolate(buckets, q*buckets[len(buckets)-1].count))
	}}
}

// bucket counts the values up to its bound.
type bucket struct{ bound, count float64 }

func interpolate(buckets []bucket, rank float64) float64 {
	at := slices.IndexFunc(buckets, func(b bucket) bool { return b.count >= rank && b.count > 0 })
	var below bucket
	switch {
	case at < 0:
		return math.NaN()
	case at == len(buckets)-1:
		return buckets[at-1].bound
	case at == 0 && buckets[0].bound <= 0:
		return buckets[0].bound
	case at > 0:
		below = buckets[at-1]
	}
	return below.bound + (buckets[at].bound-below.bound)*(rank-below.count)/(buckets[at].count-below.count)
}

// cumulativeBuckets returns buckets whose bounds rise and whose counts never fall.
func cumulativeBuckets(marks []mark) []bucket {
	var buckets []bucket
	ranges := false
	for _, m := range marks {
		low, high, isRange := strings.Cut(string(m.value.AppendText(nil)), "...")
		if bound, err := strconv.ParseFloat(low, 64); err == nil && !isRange && bound == bound {
			buckets = append(buckets, bucket{bound, m.total()})
		} else if upper, failed := strconv.ParseFloat(high, 64); err == nil && failed == nil {
			buckets, ranges = append(buckets, bucket{bound, 0}, bucket{upper, m.total()}, bucket{math.Inf(1), 0}), true
		}
	}
	slices.SortFunc(buckets, func(a, b bucket) int { return cmp.Or(cmp.Compare(a.bound, b.bound), cmp.Compare(a.count, b.count)) })
	var joined []bucket
	for _, b := range buckets {
		if last := len(joined) - 1; last >= 0 && joined[last].bound == b.bound {
			joined[last].count += b.count
		} else {
			joined = append(joined, b)
		}
	}
	for i := 1; i < len(joined); i++ {
		if ranges {
			joined[i].count += joined[i-1].count
		}
		joined[i].count = max(joined[i].count, joined[i-1].count)
	}
	return joined
}
