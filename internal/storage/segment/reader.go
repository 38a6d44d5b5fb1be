package segment

import (
	"context"
	"hash/crc32"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/query/column"
)

// spanBytes is how far a read reaches for neighbouring pages. A remote store
// takes about as long for this much as for one small page.
const spanBytes = 256 << 10

// reader is a loaded index and the slots for everything that it leads to.
type reader struct {
	*index
	segment *Segment
	root    *Entry
	byName  map[string]int
	vectors [][]pageSlot // by field and page
}

// pageSlot holds a *column.Vector from the page's second use on.
type pageSlot struct {
	Slot
	seen atomic.Bool
}

// span is neighbouring pages of a chunk, which are fetched together.
type span struct {
	offset, end int64
	pages       int32
	fetched     Slot // holds a *spanData
}

type spanData struct {
	bytes   []byte
	decoded atomic.Int32
}

func newReader(s *Segment, x *index) *reader {
	const mapEntryBytes = 48
	r := &reader{index: x, segment: s, byName: make(map[string]int, len(x.fields)), vectors: make([][]pageSlot, len(x.fields))}
	size := int64(unsafe.Sizeof(*r)+unsafe.Sizeof(*x)) + sizeOf(x.pages) + sizeOf(x.sources) + sizeOf(x.fields) + sizeOf(r.vectors)
	for i := range x.sources {
		source := &x.sources[i]
		for j := range source.blocks {
			b := &source.blocks[j]
			if b.reader = r; source.tags.len() > 0 || source.fields.has(rareField) {
				b.series, b.seriesStamp = new(Slot), column.NewStamp()
			}
		}
		size += sizeOf(source.blocks) + int64(len(source.bounds.Source))
	}
	for i, f := range x.fields {
		if i != rareField {
			r.byName[f.name] = i
		}
		r.vectors[i] = make([]pageSlot, len(x.pages))
		size += int64(mapEntryBytes+len(f.name)) + sizeOf(r.vectors[i]) + sizeOf(f.leaves)
		for j := range f.leaves {
			l := &f.leaves[j]
			size += int64(r.prepare(l))*int64(unsafe.Sizeof(span{})) + sizeOf(l.filters) + sizeOf(l.chunks) + sizeOf(l.pages)
		}
	}
	r.root = &Entry{Value: r, Size: size}
	return r
}

func sizeOf[T any](s []T) int64 { return int64(cap(s)) * int64(unsafe.Sizeof(s[0])) }

// prepare fills in the reader's part of a column, and returns how many spans it made.
func (r *reader) prepare(l *leaf) (spans int) {
	var current *span
	place := func(p *page) {
		if p.values == 0 {
			return
		}
		if current == nil || p.offset < current.end || p.end()-current.offset > spanBytes {
			current = &span{offset: p.offset}
			spans++
		}
		current.end, current.pages, p.span = p.end(), current.pages+1, current
	}
	for p, shape := range r.pages {
		c := &l.chunks[shape.group]
		if c.stamp == 0 {
			// The stamp outlives the cached dictionary, so work done on it survives eviction.
			c.stamp, current = column.NewStamp(), nil
			place(&c.dictionary)
		}
		c.hasNulls = c.hasNulls || l.pages[p].values < shape.rows
		place(&l.pages[p])
	}
	return spans
}

// vector returns every row of a page of a field that has values there.
//
// Given a buffer, it decodes a page's first use there and caches nothing. Fresh
// memory costs a cold scan more than decoding does, and a page read only once
// should not evict those that dashboards use.
func (r *reader) vector(ctx context.Context, field, page int, buffer *column.Vector) (*column.Vector, error) {
	var e *Entry
	var err error
	if s := &r.vectors[field][page]; buffer != nil && s.Load() == nil && !s.seen.Swap(true) {
		e, err = r.loadVector(ctx, field, page, buffer)
	} else {
		e, err = r.segment.cache.Get(ctx, &s.Slot, func() (*Entry, error) { return r.loadVector(ctx, field, page, nil) })
	}
	if err != nil {
		return nil, err
	}
	return e.Value.(*column.Vector), nil
}

func (r *reader) loadVector(ctx context.Context, field, page int, buffer *column.Vector) (*Entry, error) {
	var e *Entry
	f := &r.fields[field]
	parts := make([]*column.Vector, 0, numLeafTypes)
	for i := range f.leaves {
		if f.leaves[i].pages[page].values == 0 {
			continue
		}
		if buffer == nil || len(parts) > 0 {
			buffer = new(column.Vector)
		}
		var err error
		if e, err = r.loadLeafPage(ctx, field, &f.leaves[i], page, buffer); err != nil {
			return nil, err
		}
		parts = append(parts, e.Value.(*column.Vector))
	}
	if len(parts) > 1 {
		return r.vectorEntry(mergeKinds(parts)), nil
	}
	return e, nil
}

func (r *reader) vectorEntry(v *column.Vector) *Entry {
	return &Entry{Value: v, Size: v.Bytes(), Parent: r.root}
}

// loadLeafPage decodes a page of one column, as an entry that is not yet cached.
func (r *reader) loadLeafPage(ctx context.Context, field int, l *leaf, page int, buffer *column.Vector) (*Entry, error) {
	p, rows, c := &l.pages[page], r.pages[page].rows, &l.chunks[r.pages[page].group]
	if c.dictionary.values == 0 {
		v, err := r.decode(ctx, p, func(d *pageDecoder, body []byte) (*column.Vector, error) {
			return d.plainPage(body, p, l.typ.kind(), rows, buffer)
		})
		if err != nil {
			return nil, err
		}
		if times, unit := v.Ints(), r.timeUnit; field == timeField && unit > 1 {
			for i := range times {
				times[i] *= unit
			}
		}
		return r.vectorEntry(v), nil
	}
	dictionary, err := r.dictionary(ctx, l, c)
	if err != nil {
		return nil, err
	}
	entries := dictionary.Value.(*column.Vector)
	v, err := r.decode(ctx, p, func(d *pageDecoder, body []byte) (*column.Vector, error) {
		codes, err := d.codedPage(body, p, c.dictionary.values, rows, buffer)
		return &column.Vector{Codes: codes, Dict: entries}, err
	})
	if err != nil {
		return nil, err
	}
	return &Entry{Value: v, Size: v.Bytes() - entries.Bytes(), Parent: dictionary}, nil
}

func (r *reader) dictionary(ctx context.Context, l *leaf, c *chunk) (*Entry, error) {
	return r.segment.cache.Get(ctx, &c.decoded, func() (*Entry, error) {
		v, err := r.decode(ctx, &c.dictionary, func(d *pageDecoder, body []byte) (*column.Vector, error) {
			return d.dictionaryPage(body, &c.dictionary, l.typ.kind())
		})
		if err != nil {
			return nil, err
		}
		if v.Stamp = c.stamp; c.hasNulls {
			v.Append(column.Value{})
		}
		return r.vectorEntry(v), nil
	})
}

// fetch returns the checked body of p. It reads the page's neighbours too, unless they will not be wanted.
func (r *reader) fetch(ctx context.Context, p *page) ([]byte, error) {
	s := r.segment
	if p.span.fetched.Load() == nil && column.IsSparse(ctx) {
		body, err := s.ReadRange(ctx, p.offset, int64(p.length))
		if err != nil {
			return nil, err
		}
		return body, r.check(p, body)
	}
	e, err := s.cache.Get(ctx, &p.span.fetched, func() (*Entry, error) {
		data, err := s.ReadRange(ctx, p.span.offset, p.span.end-p.span.offset)
		if err != nil {
			return nil, err
		}
		return &Entry{Value: &spanData{bytes: data}, Size: int64(len(data)), Parent: r.root}, nil
	})
	if err != nil {
		return nil, err
	}
	data := e.Value.(*spanData)
	body := data.bytes[p.offset-p.span.offset:][:p.length]
	// Any damage may have happened on the way here.
	if err = r.check(p, body); err != nil || data.decoded.Add(1) == p.span.pages {
		s.cache.drop(e)
	}
	return body, err
}

func (r *reader) check(p *page, body []byte) error {
	if crc32.ChecksumIEEE(body) != p.crc {
		return corrupt(r.segment.Name, "the page at byte %d fails its checksum", p.offset)
	}
	return nil
}

// decode fetches and checks the body of p, and hands it to parse, which must not keep it.
func (r *reader) decode(ctx context.Context, p *page, parse func(*pageDecoder, []byte) (*column.Vector, error)) (v *column.Vector, err error) {
	s := r.segment
	body, err := r.fetch(ctx, p)
	if err != nil {
		return nil, err
	}
	d := pageDecoders.Get().(*pageDecoder)
	defer func() {
		pageDecoders.Put(d)
		// parquet-go's decoders trust parts of their input.
		if cause := recover(); cause != nil {
			v, err = nil, corrupt(s.Name, "the page at byte %d: %v", p.offset, cause)
		}
	}()
	if v, err = parse(d, body); err != nil {
		return nil, corrupt(s.Name, "the page at byte %d: %w", p.offset, err)
	}
	return v, nil
}
