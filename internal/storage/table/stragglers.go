package table

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// minStragglers is the fewest rows that repay a file.
	minStragglers = 256
	timeSamples   = 512
)

// splitStragglers sets apart the few rows that are much older than the rest, if there are such.
//
// Left in, they make each segment's first page span hours, and a query for one minute visits every
// segment sealed in the hours after it. In small files of their own, compaction brings them into order.
func splitStragglers(batches []*column.Batch) (timely, stragglers []*column.Batch) {
	var sample []int64
	earliest, stride, row := column.MaxTime, max(1, int(totalRows(batches))/timeSamples), 0
	for _, b := range batches {
		for ; row < b.Len(); row += stride {
			sample = append(sample, b.Times[row])
		}
		earliest, row = min(earliest, b.Times[0]), row-b.Len()
	}
	slices.Sort(sample)
	first, last := float64(sample[len(sample)/20]), float64(sample[len(sample)*19/20])
	if float64(earliest) >= first-2*(last-first) {
		return batches, nil
	}
	cut := int64(first - (last-first)/8)
	for _, b := range batches {
		at, _ := slices.BinarySearch(b.Times, cut)
		if at > 0 {
			stragglers = append(stragglers, sliceBatch(b, 0, at))
		}
		if at < b.Len() {
			timely = append(timely, sliceBatch(b, at, b.Len()))
		}
	}
	// Rounding can put the cut after a time that most rows share.
	if rows := totalRows(stragglers); rows < minStragglers || rows > totalRows(timely)/8 {
		return batches, nil
	}
	return timely, stragglers
}
