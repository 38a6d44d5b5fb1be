package segment

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirdb/weir/internal/query/column"
)

// encodeWorkers shortens a seal without taking every core from ingest and queries.
const encodeWorkers = 2

// Encode writes numbered batches, of any sources and in any order, as one file.
// It does not change them, and the result does not refer to them.
func Encode(batches []*column.Batch) (data []byte, info Info, err error) {
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *column.Batch) bool { return b.Len() == 0 })
	if len(batches) == 0 {
		return nil, Info{}, errors.New("a segment needs at least one row")
	}
	for _, b := range batches {
		if err := checkBatch(b); err != nil {
			return nil, Info{}, err
		}
	}
	names, err := chooseColumns(batches)
	if err != nil {
		return nil, Info{}, err
	}
	layout, err := plan(batches)
	if err != nil {
		return nil, Info{}, err
	}
	f := newFile(layout, names)
	var workers errgroup.Group
	workers.SetLimit(encodeWorkers)
	for field, parts := range f.fieldParts(layout) {
		workers.Go(func() (err error) {
			f.columns[field], err = encodeField(field, parts, layout, f.timeUnit)
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return nil, Info{}, err
	}
	return f.seal()
}

// file is a segment being assembled.
type file struct {
	index
	groupRows []int
	columns   [][]encodedLeaf // by field

	pieces [][]byte
	size   int64
}

func newFile(layout *planner, names []string) *file {
	f := &file{index: index{timeUnit: coarsestTimeUnit(layout.batches), groups: len(layout.groups), sources: layout.sources}}
	for g, group := range layout.groups {
		f.groupRows = append(f.groupRows, group.rows)
		for _, page := range group.pages {
			f.pages = append(f.pages, pageShape{g, page.rows})
		}
	}
	for _, name := range slices.Concat(builtinNames[:], names) {
		f.fields = append(f.fields, field{name: name})
	}
	f.columns = make([][]encodedLeaf, len(f.fields))
	return f
}

// fieldParts returns the vectors of each field, and notes which fields and tags each source has.
func (f *file) fieldParts(layout *planner) [][]fieldPart {
	positions := make(map[string]int, len(f.fields))
	for i, field := range f.fields {
		positions[field.name] = i
	}
	parts := make([][]fieldPart, len(f.fields))
	for i, b := range layout.batches {
		for field, name := range builtinNames[:rareField] {
			parts[field] = append(parts[field], fieldPart{i, must(b.Column(context.Background(), name))})
		}
		source := &f.sources[layout.sourceOf[i]]
		add := func(field int, values *column.Vector) {
			parts[field] = append(parts[field], fieldPart{i, values})
			source.fields.add(field)
		}
		if b.Rare != nil {
			add(rareField, b.Rare)
		}
		for _, field := range b.Fields {
			if add(positions[field.Name], field.Values); field.Tag {
				source.tags.add(positions[field.Name])
			}
		}
	}
	return parts
}

// add appends a piece to the file and returns its offset.
func (f *file) add(piece []byte) int64 {
	f.pieces, f.size = append(f.pieces, piece), f.size+int64(len(piece))
	return f.size - int64(len(piece))
}

func (f *file) seal() ([]byte, Info, error) {
	f.add([]byte(parquetMagic))
	for g := range f.groups {
		for _, leaves := range f.columns {
			for _, l := range leaves {
				l.chunks[g].offset = f.add(l.chunks[g].data)
			}
		}
	}
	for field, leaves := range f.columns {
		for _, l := range leaves {
			f.fields[field].leaves = append(f.fields[field].leaves, f.indexLeaf(l))
		}
	}
	sealed := appendIndex(nil, &f.index)
	indexOffset := f.add(sealed)
	f.add(f.footer(indexOffset, len(sealed)))
	data := slices.Concat(f.pieces...)
	info, err := describe("a new segment", data, indexOffset, int64(len(sealed)))
	if err != nil {
		return nil, Info{}, err
	}
	return data, info, nil
}

// indexLeaf adds the filters of a placed column to the file, and returns its entry in the index.
func (f *file) indexLeaf(from encodedLeaf) leaf {
	l := leaf{typ: from.typ, chunks: make([]chunk, len(from.chunks)), pages: make([]page, 0, len(f.pages))}
	for g, c := range from.chunks {
		l.chunks[g].dictionary = c.dictionary
		l.chunks[g].dictionary.offset += c.offset
		var previous, placed filterPlace
		for _, p := range c.pages {
			if p.offset += c.offset; p.filter.length > 0 {
				if p.filter != previous { // Pages with a dictionary share its filter.
					previous, placed = p.filter, f.addFilter(&l, c.filters[p.filter.offset:][:p.filter.length])
				}
				p.filter = placed
			}
			l.pages = append(l.pages, p)
		}
	}
	return l
}

func (f *file) addFilter(l *leaf, filter []byte) filterPlace {
	offset := f.add(filter)
	if len(l.filters) == 0 || l.filters[len(l.filters)-1].length+len(filter) > filterRunBytes {
		l.filters = append(l.filters, filterRun{extent: extent{offset: offset}})
	}
	run := &l.filters[len(l.filters)-1]
	run.length, run.crc = run.length+len(filter), crc32.Update(run.crc, crc32.IEEETable, filter)
	return filterPlace{uint32(len(l.filters) - 1), uint32(offset - run.offset), uint32(len(filter))}
}
