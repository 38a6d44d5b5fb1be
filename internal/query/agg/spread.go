package agg

import (
	"math"

	"github.com/weirdb/weir/internal/query/column"
)

// Functions of Quantiles that give an array with an element for each occupied bucket, in ascending
// order. There are eight buckets for each power of two, and one for zero.
var (
	LowerBounds = ofBuckets("lower_bounds", func(b spreadBucket) column.Value { return column.FloatValue(b.edge(-1)) })
	UpperBounds = ofBuckets("upper_bounds", func(b spreadBucket) column.Value { return column.FloatValue(b.edge(1)) })
	BucketSizes = ofBuckets("bucket_sizes", func(b spreadBucket) column.Value { return column.UintValue(b.count) })
)

const binsPerBucket = binsPerOctave / 8

// spreadBucket joins neighbouring bins. Its number is signed, and counts from 1 away from zero.
type spreadBucket struct {
	number int
	count  uint64
}

// edge returns the lower bound for -1, and the upper for 1. A bin reaches half its width to each side.
func (b spreadBucket) edge(side int) float64 {
	if b.number == 0 {
		return 0
	}
	size := max(b.number, -b.number)
	if side*b.number < 0 {
		size--
	}
	bits := uint64(max(size*binsPerBucket, 1))<<droppedBits - 1<<(droppedBits-1)
	return math.Copysign(math.Float64frombits(min(bits, math.Float64bits(math.MaxFloat64))), float64(b.number))
}

func ofBuckets(name string, element func(spreadBucket) column.Value) *Function {
	return &Function{Name: name, State: Quantiles, Finish: func(s States, slot uint32) column.Value {
		q := &s.(*quantiles).states[slot]
		bins := q.bins
		if bins == nil {
			var passing int64
			bins = newHistogram(&passing)
			for _, f := range q.values {
				bins.add(f, &passing)
			}
		}
		var buckets []spreadBucket
		for bin, count := range bins.bins {
			number := bin/binsPerBucket + min(max(bin, -1), 1)
			if last := len(buckets) - 1; last >= 0 && buckets[last].number == number {
				buckets[last].count += count
			} else {
				buckets = append(buckets, spreadBucket{number, count})
			}
		}
		return array(buckets, element)
	}}
}
