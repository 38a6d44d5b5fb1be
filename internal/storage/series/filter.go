package series

import (
	"context"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
)

func hashTag(name, value string) uint64 { return xxh3.HashStringSeed(value, xxh3.HashString(name)) }

// filtersWholeSeries reports whether the section's filter has each series besides its tags. That takes 12 bits
// a series, as much as a sample, so only sources with enough series to fill a section pay it.
func (s *section) filtersWholeSeries() bool { return s.series == maxSectionSeries }

// filterHashes yields what the section's filter holds for these series.
func (s *section) filterHashes(keys ...string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, key := range keys {
			if s.filtersWholeSeries() && !yield(hashTag(column.SeriesName, key)) {
				return
			}
			for name, value := range column.Tags(key) {
				if !yield(hashTag(name, value)) {
					return
				}
			}
		}
	}
}

func (s *section) mayHaveSeries(filter bloom.SplitBlockFilter, key string) bool {
	for hash := range s.filterHashes(key) {
		if !filter.Check(hash) {
			return false
		}
	}
	return true
}

// lackPasses reports whether a series without the tag may pass a test. It may still have a field of that name.
func (s *section) lackPasses(test *column.FieldTest) bool {
	return s.stats(test.Name).Kinds != column.AbsentStats().Kinds || test.Passes(column.Value{})
}

func (r *reader) tagFilter(ctx context.Context, s *section) (bloom.SplitBlockFilter, error) {
	data, _, err := r.item(ctx, s.filter)
	if err != nil {
		return nil, err
	}
	return bloom.MakeSplitBlockFilter(slices.Clip(data)), nil
}

// mayPass reports false only if no row of a section passes the tests. It decodes no series.
func (r *reader) mayPass(ctx context.Context, s *section, tests []column.FieldTest) (bool, error) {
	for i := range tests {
		test := &tests[i]
		ofSeries := test.Name == column.SeriesName
		if test.Texts == nil || !ofSeries && (column.IsReserved(test.Name) || s.lackPasses(test)) {
			continue
		}
		filter, err := r.tagFilter(ctx, s)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(test.Texts, func(text string) bool {
			if ofSeries {
				return s.mayHaveSeries(filter, text)
			}
			return filter.Check(hashTag(test.Name, text))
		}) {
			return false, nil
		}
	}
	return true, nil
}
