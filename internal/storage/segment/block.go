package segment

import (
	"context"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"

	"github.com/weirdb/weir/internal/query/column"
)

// block is the rows of one source in one page. It implements column.Block.
type block struct {
	reader      *reader
	source      *source
	bounds      column.Bounds
	page, start int
	seriesStamp uint64
	series      *Slot // holds the SeriesName column; nil if the source has no tags
}

func (b *block) Len() int { return b.bounds.Rows }

func (b *block) Bounds() column.Bounds { return b.bounds }

// mayHold reports whether some row may have a value for the field at this position.
func (b *block) mayHold(field int) bool {
	return (field < rareField || b.source.fields.has(field)) && b.reader.fields[field].valuesIn(b.page) > 0
}

func (b *block) Column(ctx context.Context, name string) (*column.Vector, error) {
	return b.Lend(ctx, name, nil)
}

// Lend implements column.Lender.
func (b *block) Lend(ctx context.Context, name string, buffer *column.Vector) (*column.Vector, error) {
	field, hasColumn := b.reader.byName[name]
	if name == column.RareName {
		field, hasColumn = rareField, true
	}
	switch {
	case name == column.SeriesName:
		return b.seriesColumn(ctx)
	case !hasColumn:
		return b.rareColumn(ctx, name)
	case field == sourceField:
		return column.Constant(column.StringValue(b.bounds.Source), b.Len()), nil
	case !b.mayHold(field):
		return column.Constant(column.Value{}, b.Len()), nil
	}
	return b.rows(ctx, field, buffer)
}

// rows returns the block's part of a field that it may hold.
func (b *block) rows(ctx context.Context, field int, buffer *column.Vector) (*column.Vector, error) {
	v, err := b.reader.vector(ctx, field, b.page, buffer)
	if err != nil || v.Len() == b.Len() {
		return v, err
	}
	part := v.Slice(b.start, b.start+b.Len())
	return &part, nil
}

func (b *block) rareColumn(ctx context.Context, name string) (*column.Vector, error) {
	found, err := b.mayHoldRare(ctx, name)
	if err != nil {
		return nil, err
	}
	if !found {
		return column.Constant(column.Value{}, b.Len()), nil
	}
	rare, err := b.rows(ctx, rareField, nil)
	if err != nil {
		return nil, err
	}
	v, err := column.RareColumn(rare, name)
	if err != nil {
		return nil, corrupt(b.reader.segment.Name, "page %d: %w", b.page, err)
	}
	return v, nil
}

func (b *block) mayHoldRare(ctx context.Context, name string) (bool, error) {
	if !b.mayHold(rareField) {
		return false, nil
	}
	return b.filtersAdmit(ctx, rareField, column.String, []uint64{hashName(name)})
}

func (b *block) seriesColumn(ctx context.Context) (*column.Vector, error) {
	if b.series == nil {
		return column.Untagged(b.Len()), nil
	}
	e, err := b.reader.segment.cache.Get(ctx, b.series, func() (*Entry, error) {
		wanted := b.source.tags
		wanted.add(rareField)
		tags, rare, err := b.fields(ctx, &wanted)
		if err != nil {
			return nil, err
		}
		v, err := column.SeriesColumn(b.Len(), tags, rare, b.seriesStamp)
		if err != nil {
			return nil, corrupt(b.reader.segment.Name, "page %d: %w", b.page, err)
		}
		return b.reader.vectorEntry(v), nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*column.Vector), nil
}

// fields returns those of the wanted fields that the block may hold.
func (b *block) fields(ctx context.Context, wanted *fieldSet) (named []column.Field, rare *column.Vector, err error) {
	for field := range wanted.all {
		if field < rareField || !b.mayHold(field) {
			continue
		}
		values, err := b.rows(ctx, field, nil)
		switch {
		case err != nil:
			return nil, nil, err
		case field == rareField:
			rare = values
		default:
			named = append(named, column.Field{Name: b.reader.fields[field].name, Tag: b.source.tags.has(field), Values: values})
		}
	}
	return named, rare, nil
}

func (b *block) FieldNames(ctx context.Context) ([]string, error) {
	return b.names(ctx, &b.source.fields, column.WithRareNames)
}

func (b *block) TagNames(ctx context.Context) ([]string, error) {
	return b.names(ctx, &b.source.tags, column.WithRareTags)
}

func (b *block) names(ctx context.Context, fields *fieldSet, withRare func([]string, *column.Vector) ([]string, error)) ([]string, error) {
	names := make([]string, 0, fields.len())
	for field := range fields.all {
		if field >= firstNamedField && b.mayHold(field) {
			names = append(names, b.reader.fields[field].name)
		}
	}
	if !b.mayHold(rareField) {
		return names, nil
	}
	rare, err := b.rows(ctx, rareField, nil)
	if err != nil {
		return nil, err
	}
	if names, err = withRare(names, rare); err != nil {
		return nil, corrupt(b.reader.segment.Name, "page %d: %w", b.page, err)
	}
	return names, nil
}

func (b *block) Stats(name string) column.Stats {
	stats := column.AbsentStats()
	field, hasColumn := b.reader.byName[name]
	switch {
	case !hasColumn && (column.IsReserved(name) || b.mayHold(rareField)):
		return column.UnknownStats()
	case !hasColumn || !b.mayHold(field):
		return stats
	}
	f := &b.reader.fields[field]
	if f.valuesIn(b.page) == b.reader.pages[b.page].rows {
		stats.Kinds = 0
	}
	for i := range f.leaves {
		if kind, p := f.leaves[i].typ.kind(), &f.leaves[i].pages[b.page]; p.values > 0 {
			if stats.Kinds = stats.Kinds.With(kind); kind.IsNumber() {
				stats.Min, stats.Max = min(stats.Min, p.min), max(stats.Max, p.max)
			}
		}
	}
	return stats
}

func (b *block) MayContain(ctx context.Context, name string, kind column.Kind, hashes []uint64) (bool, error) {
	field, hasColumn := b.reader.byName[name]
	switch {
	case len(hashes) == 0 || column.IsReserved(name):
		return true, nil
	case !hasColumn:
		return b.mayHoldRare(ctx, name)
	case !b.mayHold(field):
		return false, nil
	}
	return b.filtersAdmit(ctx, field, kind, hashes)
}

// filtersAdmit reports whether each hash may be in one of the field's columns of this kind.
func (b *block) filtersAdmit(ctx context.Context, field int, kind column.Kind, hashes []uint64) (bool, error) {
	filters := make([]bloom.SplitBlockFilter, 0, 2)
	leaves := b.reader.fields[field].leaves
	if len(leaves) == 1 && leaves[0].typ.kind() == kind {
		if admits, known, err := b.reader.probe(ctx, &leaves[0], b.page, hashes); known || err != nil {
			return admits, err
		}
	}
	for i := range leaves {
		if l := &leaves[i]; l.typ.kind() == kind && l.pages[b.page].values > 0 {
			filter, err := b.reader.filter(ctx, l, b.page)
			if filter == nil {
				return true, err
			}
			filters = append(filters, filter)
		}
	}
	for _, hash := range hashes {
		if !slices.ContainsFunc(filters, func(f bloom.SplitBlockFilter) bool { return f.Check(hash) }) {
			return false, nil
		}
	}
	return true, nil
}
