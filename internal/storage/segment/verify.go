package segment

import (
	"bytes"
	"cmp"
	"context"
	"reflect"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
)

// verifyCacheBytes holds the few pages and dictionaries that are in use at once.
const verifyCacheBytes = 32 << 20

// Verify checks a file against its checksum, and recomputes from its pages
// everything that info, the index and the filters say about them.
func Verify(name string, data []byte, info Info) error {
	if int64(len(data)) == info.Size && xxh3.Hash(data) != info.Checksum {
		return corrupt(name, "the file fails its checksum")
	}
	ctx := context.Background()
	r, err := openBytes(ctx, name, data, info, verifyCacheBytes)
	if err != nil {
		return err
	}
	derived, err := describe(name, data, info.IndexOffset, info.IndexLength)
	if err != nil {
		return err
	}
	derived.DecodedSize = info.DecodedSize // An estimate, which other versions may make differently.
	if !reflect.DeepEqual(derived, info) {
		return corrupt(name, "the manifest disagrees with its index")
	}
	v := verifier{reader: r}
	for field, f := range r.fields {
		for i := range f.leaves {
			if err := v.checkLeaf(ctx, field, &f.leaves[i]); err != nil {
				return err
			}
		}
		if err := v.checkRows(ctx, field); err != nil {
			return err
		}
	}
	for i := range r.sources {
		if err := v.checkSource(ctx, &r.sources[i]); err != nil {
			return err
		}
	}
	return nil
}

type verifier struct {
	*reader
	filters FilterBuilder
	dense   column.Vector
}

func (v *verifier) wrong(what string, field, page int) error {
	return corrupt(v.segment.Name, "page %d of %q disagrees with its %s", page, v.fields[field].name, what)
}

// checkLeaf recomputes the statistics and filters of a column.
func (v *verifier) checkLeaf(ctx context.Context, field int, l *leaf) error {
	var filter []byte
	filtered := -1 // the row group from whose dictionary filter was made
	for page, shape := range v.pages {
		p := &l.pages[page]
		if p.values == 0 {
			continue
		}
		e, err := v.loadLeafPage(ctx, field, l, page, new(column.Vector))
		if err != nil {
			return err
		}
		values := e.Value.(*column.Vector)
		if l.typ.kind().IsNumber() && !v.hasRange(values, p) {
			return v.wrong("statistics", field, page)
		}
		if l.chunks[shape.group].dictionary.values == 0 {
			filter, err = v.filters.of(field, l.typ, values)
		} else if filtered != shape.group {
			filter, err = v.filters.of(field, l.typ, values.Dict)
			filtered = shape.group
		}
		if err != nil {
			return corrupt(v.segment.Name, "page %d: %w", page, err)
		}
		stored, err := v.filter(ctx, l, page)
		if err != nil {
			return err
		}
		if len(stored) > 0 && len(filter) > 0 && len(stored.Bytes()) != len(filter) {
			filter = v.filters.inBlocks(len(stored)) // The size is the writer's choice.
		}
		if !bytes.Equal(stored.Bytes(), filter) {
			return v.wrong("filter", field, page)
		}
	}
	return nil
}

func (v *verifier) hasRange(values *column.Vector, p *page) bool {
	v.dense.Reset()
	eachValue(values, func(_ int, value column.Value) { v.dense.Append(value) })
	least, greatest := extremesOf(&v.dense).floats()
	return least == p.min && greatest == p.max
}

// checkRows checks that no row has two values for a field, or one that its source is said to lack.
func (v *verifier) checkRows(ctx context.Context, field int) error {
	found := 0
	for i := range v.sources {
		source := &v.sources[i]
		for j := range source.blocks {
			b := &source.blocks[j]
			expected := v.fields[field].valuesIn(b.page)
			if field < rareField || expected == 0 {
				continue
			}
			values, err := b.rows(ctx, field, nil)
			if err != nil {
				return err
			}
			before := found
			if eachValue(values, func(int, column.Value) { found++ }); found > before && !source.fields.has(field) {
				return v.wrong("source's list of fields", field, b.page)
			}
			if b.start+b.Len() == v.pages[b.page].rows {
				if found != expected {
					return v.wrong("count of values", field, b.page)
				}
				found = 0
			}
		}
	}
	return nil
}

// checkSource recomputes the bounds of a source's blocks, and checks that its rows are in order.
func (v *verifier) checkSource(ctx context.Context, s *source) error {
	lastTime, lastSeq := column.MinTime, uint64(0)
	for i := range s.blocks {
		b := &s.blocks[i]
		var builtin [rareField]*column.Vector
		for field := range builtin {
			if !b.mayHold(field) {
				return v.wrong("count of values", field, b.page)
			}
			var err error
			if builtin[field], err = b.rows(ctx, field, nil); err != nil {
				return err
			}
		}
		var bounds column.Bounds
		for row, time := range builtin[timeField].Ints() {
			name, seq := builtin[sourceField].At(row).Text(), builtin[seqField].Words[row]
			if name != s.bounds.Source || cmp.Or(cmp.Compare(time, lastTime), cmp.Compare(seq, lastSeq)) < 0 {
				return v.wrong("sort order", timeField, b.page)
			}
			lastTime, lastSeq = time, seq
			bounds = bounds.Union(column.Bounds{Source: name, Rows: 1, MinTime: time, MaxTime: time, MinSeq: seq, MaxSeq: seq})
		}
		if bounds != b.bounds {
			return v.wrong("bounds", timeField, b.page)
		}
	}
	return nil
}
