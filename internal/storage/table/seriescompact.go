package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/series"
)

const (
	// streamedFactor is how many times Options.SegmentBytes a merge of series may
	// decode. It streams, so this bounds only how long it can delay a seal.
	streamedFactor = 12
	// keyFactor is how many times Options.SegmentBytes the series of a merge may take, all of which it holds.
	keyFactor = 2
	// A day that has had no seal for quietSeals times Options.SealAge is tidied up.
	quietSeals = 2
)

// mergeLoad measures a series segment by its samples. The output of a merge is held in memory.
func (f *segmentFile) mergeLoad() int64 { return max(f.Info.DecodedSize/streamedFactor, 2*f.Info.Size) }

// mergeCost is a series segment's share of a merge's budget, supposing that no other input has its series.
// Tiers go by mergeLoad alone: files of the same series would otherwise never leave theirs.
func (f *segmentFile) mergeCost() int64 { return max(f.mergeLoad(), f.Info.KeyBytes/keyFactor) }

// pickSeriesCompaction returns series segments of one table and day whose cost is
// at most budget, or nil. It goes on until files are above half the budget.
func pickSeriesCompaction(segments []*segmentFile, budget int64, eager bool, quietSince time.Time) []*segmentFile {
	var order []compactionClass
	days, busy := map[compactionClass][]*segmentFile{}, map[compactionClass]bool{}
	for _, file := range segments {
		c := compactionClass{table: file.Table, day: file.day()}
		busy[c] = busy[c] || file.sealed.After(quietSince)
		if file.Info.BySeries && !file.damaged && file.mergeCost() <= budget/2 {
			if days[c] = append(days[c], file); len(days[c]) == 2 {
				order = append(order, c)
			}
		}
	}
	for _, c := range order {
		files := days[c]
		if inputs := likeSized(files, budget); inputs != nil {
			return inputs
		}
		if busy[c] && !eager {
			continue
		}
		slices.SortStableFunc(files, func(a, b *segmentFile) int { return cmp.Compare(a.mergeLoad(), b.mergeLoad()) })
		files = withinBudget(files, budget, (*segmentFile).mergeCost)
		// A few late rows do not repay rewriting a large file.
		for last := len(files) - 1; !eager && last > 0 && files[last].mergeLoad() > fanIn*totalLoad(files[:last]); last-- {
			files = files[:last]
		}
		if len(files) > 1 {
			return files
		}
	}
	return nil
}

// likeSized returns files of one tier, once there are fanIn of them or too many for another to fit.
func likeSized(files []*segmentFile, budget int64) []*segmentFile {
	tiers := map[int][]*segmentFile{}
	for _, file := range files {
		tier := tierOf(file.mergeLoad())
		tiers[tier] = append(tiers[tier], file)
	}
	for _, file := range files {
		like := tiers[tierOf(file.mergeLoad())]
		if len(like) >= fanIn || len(like) > 1 && totalLoad(like)+file.mergeLoad() > budget {
			return withinBudget(like, budget, (*segmentFile).mergeCost)
		}
	}
	return nil
}

func totalLoad(files []*segmentFile) (load int64) {
	for _, file := range files {
		load += file.mergeLoad()
	}
	return load
}

// mergeSeries stores the live rows of series segments as at most one, and counts the others.
func (s *Store) mergeSeries(ctx context.Context, current *catalog, files []*segmentFile) (written []*segmentFile, removed uint64, _ error) {
	id := files[0].Table
	inputs := make([]series.Input, len(files))
	for i, file := range files {
		inputs[i].File, removed = s.storedFile(file.segmentEntry), removed+uint64(file.Info.Rows)
		if m := s.reclaimMask(current.removals, id, current.pending).within(file); !m.spares(file.Info.MinTime) {
			inputs[i].Drops = m.dead
		}
	}
	data, info, err := series.Merge(ctx, inputs)
	if damage, ok := errors.AsType[*column.CorruptError](err); ok {
		for _, file := range files {
			file.damaged = file.Name == damage.Object
		}
	}
	if err != nil {
		return nil, 0, fmt.Errorf("merge series: %w", err)
	}
	if data == nil {
		return nil, removed, nil
	}
	file, err := s.putSegment(ctx, id, data, info)
	if err != nil {
		return nil, 0, err
	}
	file.cleared.Store(current.clearedThrough())
	return []*segmentFile{file}, removed - uint64(info.Rows), nil
}
