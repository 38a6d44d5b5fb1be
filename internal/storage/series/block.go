package series

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// block is a tile and the tags of its series. It implements column.Block.
type block struct {
	catalog *catalog
	ref     *tileRef
}

func (b *block) Len() int { return int(b.ref.rows) }

func (b *block) Bounds() column.Bounds { return b.ref.bounds(b.catalog.bounds.Source) }

func (b *block) Column(ctx context.Context, name string) (*column.Vector, error) {
	return b.Lend(ctx, name, nil)
}

// Lend implements column.Lender.
func (b *block) Lend(ctx context.Context, name string, buffer *column.Vector) (*column.Vector, error) {
	if name == column.SourceName {
		return column.Constant(column.StringValue(b.catalog.bounds.Source), b.Len()), nil
	}
	t, err := b.catalog.reader.tile(ctx, b.ref)
	if err != nil {
		return nil, err
	}
	if name == column.SeriesName {
		return t.spread(b.catalog.keys, nil, buffer), nil
	}
	tag, err := b.catalog.tag(ctx, name)
	switch stored := t.column(name); {
	case err != nil:
		return nil, err
	case tag == nil && stored == nil:
		return column.Constant(column.Value{}, b.Len()), nil
	case tag == nil:
		return t.vector(ctx, stored, buffer)
	case stored == nil:
		return t.spread(tag.Dict, tag.Codes, buffer), nil
	default:
		field, err := t.vector(ctx, stored, nil)
		if err != nil {
			return nil, err
		}
		return overlay(t.spread(tag.Dict, tag.Codes, nil), field), nil
	}
}

// overlay joins the columns of a name that is a tag in some rows and a field in others.
func overlay(tag, field *column.Vector) *column.Vector {
	var distinct column.Interner
	codes := make([]uint16, tag.Len())
	for row := range codes {
		v := tag.At(row)
		if v.IsNull() {
			v = field.At(row)
		}
		codes[row] = uint16(distinct.Intern(v))
	}
	return &column.Vector{Codes: codes, Dict: &distinct.Values}
}

func (b *block) FieldNames(ctx context.Context) ([]string, error) {
	t, err := b.catalog.reader.tile(ctx, b.ref)
	if err != nil {
		return nil, err
	}
	var names []string
	for i := range t.fields {
		names = append(names, t.fields[i].name)
	}
	tags := map[string]bool{}
	for i := 0; i < len(t.series) && len(tags) < len(b.catalog.tagNames); i++ {
		for name := range column.Tags(b.catalog.keys.TextAt(int(t.series[i]))) {
			if !tags[name] {
				tags[name], names = true, append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (b *block) TagNames(context.Context) ([]string, error) {
	return slices.Clone(b.catalog.tagNames), nil
}

func (b *block) Stats(name string) column.Stats {
	if column.IsReserved(name) {
		return column.UnknownStats()
	}
	stats := b.catalog.stats(name)
	if _, isTag := slices.BinarySearch(b.catalog.tagNames, name); isTag {
		stats.Kinds = stats.Kinds.With(column.String)
	}
	return stats
}

// MayContain rules nothing out: Selection.Tests has already skipped series by their tags.
func (b *block) MayContain(context.Context, string, column.Kind, []uint64) (bool, error) {
	return true, nil
}
