package table

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// A limit that is passed frees one part in slackShare more than it must, so that not every seal brings a rewrite.
	slackShare = 20
	// Unsealed rows may pass a limit by one part in headShare before they are sealed and counted.
	headShare = 10
	// Rows with future times, which no floor can remove, count against a limit only
	// while they take at most one part in futureShare. More would crowd out current rows.
	futureShare = 2

	// A segment's times are summed up by maxQuantiles, taken from about maxSampledTimes.
	maxQuantiles    = 128
	maxSampledTimes = 8192
)

// excess is by how many bytes the segments pass a size limit. It is not positive if they fit.
func (c *catalog) excess(l Limit) int64 {
	if l.Bytes <= 0 {
		return 0
	}
	excess := -l.Bytes
	for _, file := range c.segments {
		if l.holds(file.Table) {
			excess += file.Info.Size
		}
	}
	return excess
}

// headOverflows reports whether unsealed rows, which the log holds uncompressed, take a limit well past its size.
func (v view) headOverflows(l Limit) bool {
	if l.Bytes <= 0 {
		return false
	}
	var unsealed int64
	for id, t := range v.active.tables {
		if l.holds(id) {
			unsealed += t.written
		}
	}
	return unsealed > l.Bytes/headShare && v.catalog.excess(l)+unsealed > 0
}

// weight is bytes that are freed when the floor passes a time.
type weight struct {
	table ID
	time  int64
	bytes float64
}

// reach returns the first time by which the weights add up to bytes, or else the last before now.
func reach(weights []weight, bytes float64, now int64) int64 {
	slices.SortFunc(weights, func(a, b weight) int { return cmp.Compare(a.time, b.time) })
	reached := column.MinTime - 1
	for _, w := range weights {
		if bytes <= 0 || w.time >= now {
			break
		}
		reached, bytes = w.time, bytes-w.bytes
	}
	return reached
}

// uncountedBytes returns the bytes of each table's future rows, if they are too many to count against a limit.
func (c *catalog) uncountedBytes(ctx context.Context, l Limit, now int64) (map[ID]int64, error) {
	future, total := map[ID]int64{}, int64(0)
	for _, file := range c.segments {
		if !l.holds(file.Table) || file.Info.MaxTime < now {
			continue
		}
		bytes := file.Info.Size
		if file.Info.MinTime < now {
			times, err := file.timeQuantiles(ctx)
			if err != nil {
				return nil, err
			}
			past, _ := slices.BinarySearch(times, now)
			bytes -= bytes * int64(past) / int64(len(times))
		}
		future[file.Table], total = future[file.Table]+bytes, total+bytes
	}
	if total <= l.Bytes/futureShare {
		return nil, nil
	}
	return future, nil
}

// floorsBySize returns the floors that would make the tables of a limit fit it,
// the oldest rows going first. It takes the rows of a segment to be of one size,
// and is asked again if that frees too little. No floor is later than now.
func (c *catalog) floorsBySize(ctx context.Context, l Limit, now int64, report *sizeReport) (floors []floor, err error) {
	excess := c.excess(l)
	if excess <= 0 {
		return nil, nil
	}
	uncounted, err := c.uncountedBytes(ctx, l, now)
	if err != nil {
		return nil, err
	}
	for id, bytes := range uncounted {
		excess, report.uncounted[id] = excess-bytes, sizeNote{l.Setting, bytes}
	}
	if excess <= 0 {
		return nil, nil
	}
	needed := float64(excess + l.Bytes/slackShare)
	files := slices.DeleteFunc(slices.Clone(c.segments), func(file *segmentFile) bool { return !l.holds(file.Table) })
	var starts, ends, weights []weight
	for _, file := range files {
		starts = append(starts, weight{file.Table, file.Info.MinTime, float64(file.Info.Size)})
		ends = append(ends, weight{file.Table, file.Info.MaxTime, float64(file.Info.Size)})
	}
	// The floor falls between these, so only the segments that meet them need reading.
	earliest, latest := reach(starts, needed, now), min(reach(ends, needed, column.MaxTime), now)
	for _, file := range files {
		times, current := []int64{file.Info.MaxTime}, c.floor(file.Table).Time
		if file.Info.MaxTime >= earliest && file.Info.MinTime <= latest || file.Info.MinTime < current {
			if times, err = file.timeQuantiles(ctx); err != nil {
				return nil, err
			}
		}
		for _, time := range times {
			if time < current { // already expired, and waiting for a rewrite
				time = column.MinTime - 1
			}
			weights = append(weights, weight{file.Table, time, float64(file.Info.Size) / float64(len(times))})
		}
	}
	last := reach(weights, needed, now)
	freed := map[ID]int64{}
	for _, w := range weights {
		if column.MinTime <= w.time && w.time <= last {
			freed[w.table] += int64(w.bytes)
		}
	}
	for _, file := range files {
		if file.Info.MinTime <= last && c.floor(file.Table).Time <= last {
			floors = append(floors, floor{file.Table, last + 1, l.Setting})
			report.risen[file.Table] = sizeNote{l.Setting, freed[file.Table]}
		}
	}
	return floors, nil
}

// timeQuantiles returns the last times of equal shares of the rows, in order.
// A damaged segment counts as one share. It needs the maintenance lock.
func (f *segmentFile) timeQuantiles(ctx context.Context) ([]int64, error) {
	if f.quantiles != nil {
		return f.quantiles, nil
	}
	sample, err := f.sampleTimes(ctx)
	if isCorrupt(err) {
		sample = []int64{f.Info.MaxTime}
	} else if err != nil {
		return nil, err
	}
	slices.Sort(sample)
	f.quantiles = make([]int64, min(len(sample), maxQuantiles))
	for i := range f.quantiles {
		f.quantiles[i] = sample[(i+1)*len(sample)/len(f.quantiles)-1]
	}
	f.quantiles[len(f.quantiles)-1] = f.Info.MaxTime
	return f.quantiles, nil
}

func (f *segmentFile) sampleTimes(ctx context.Context) (sample []int64, _ error) {
	blocks, err := f.reader.Blocks(ctx, nil, column.Selection{Times: column.Ranges{column.AllTime}})
	if err != nil {
		return nil, err
	}
	// The steps vary, so as not to fall in with series of equal length.
	row, stride := 0, f.Info.Rows/maxSampledTimes
	for _, block := range blocks {
		times, err := block.Column(ctx, column.TimeName)
		if err != nil {
			return nil, err
		}
		for ; row < block.Len(); row += 1 + int(column.HashWord(column.Int, uint64(len(sample)))%uint64(2*stride+1)) {
			sample = append(sample, times.Ints()[row])
		}
		row -= block.Len()
	}
	return sample, nil
}
