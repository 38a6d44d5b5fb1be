package series

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// EachSeries visits the series that have a row at or after a time, with the time
// of their last. The text is valid only during the call.
func (s *Segment) EachSeries(ctx context.Context, since int64, visit func(source, series string, latest int64)) error {
	if s.file.Info.MaxTime < since {
		return nil
	}
	r, err := s.reader(ctx)
	if err != nil {
		return err
	}
	for i := range r.sections {
		section := &r.sections[i]
		if section.bounds.MaxTime < since {
			continue
		}
		latest, err := r.lastTimes(ctx, section, since)
		if err != nil {
			return err
		}
		c, err := r.catalog(ctx, section)
		if err != nil {
			return err
		}
		for series, time := range latest {
			if time >= since {
				visit(section.bounds.Source, c.keys.TextAt(series), time)
			}
		}
	}
	return nil
}

// lastTimes returns the time of each series' last row, or any time before since if that is too.
// It starts with the newest tiles, so that it reads older ones only for series that have stopped.
func (r *reader) lastTimes(ctx context.Context, s *section, since int64) ([]int64, error) {
	var refs []*tileRef
	for i := range s.tiles {
		if s.tiles[i].maxTime >= since {
			refs = append(refs, &s.tiles[i])
		}
	}
	slices.SortFunc(refs, func(a, b *tileRef) int { return cmp.Compare(b.maxTime, a.maxTime) })
	latest := slices.Repeat([]int64{math.MinInt64}, s.series)
	var words []uint64
	for _, ref := range refs {
		if slices.Min(latest[ref.first:ref.last+1]) >= ref.maxTime {
			continue
		}
		t, err := r.tile(ctx, ref)
		if err != nil {
			return nil, err
		}
		times, err := t.decode(&t.times, words)
		if err != nil {
			return nil, err
		}
		words = times.values.Words
		end := 0
		for run, series := range t.series {
			end += t.runs[run]
			latest[series] = max(latest[series], int64(words[end-1]))
		}
	}
	return latest, nil
}
