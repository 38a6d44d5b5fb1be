package segment

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/parquet-go/parquet-go/bloom"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
)

const (
	indexMagic    = "WEIRSEG"
	formatVersion = 1
	// maxExtentBytes bounds what an index can make a reader fetch or decompress at once.
	maxExtentBytes = 1 << 30
)

func appendIndex(dst []byte, x *index) []byte {
	dst = codec.AppendCount(append(dst, indexMagic...), formatVersion)
	dst = codec.AppendCount(dst, int(x.timeUnit))
	dst = codec.AppendCount(dst, len(x.pages))
	for p, shape := range x.pages {
		dst = codec.AppendBool(codec.AppendCount(dst, shape.rows), p == 0 || shape.group != x.pages[p-1].group)
	}
	dst = codec.AppendCount(dst, len(x.fields))
	for _, f := range x.fields {
		dst = codec.AppendCount(codec.AppendString(dst, f.name), len(f.leaves))
		for i := range f.leaves {
			dst = appendLeaf(dst, &f.leaves[i])
		}
	}
	dst = codec.AppendCount(dst, len(x.sources))
	for i := range x.sources {
		dst = appendSource(dst, &x.sources[i], x.timeUnit)
	}
	return dst
}

func appendLeaf(dst []byte, l *leaf) []byte {
	var previousEnd int64
	appendExtent := func(e extent) {
		dst = codec.AppendCount(binary.AppendVarint(dst, e.offset-previousEnd), e.length)
		dst, previousEnd = binary.LittleEndian.AppendUint32(dst, e.crc), e.end()
	}
	appendPage := func(p *page) {
		if dst = codec.AppendCount(dst, p.values); p.values > 0 {
			appendExtent(p.extent)
			dst = codec.AppendCount(codec.AppendCount(dst, p.levelsLength), p.rawLength)
		}
	}
	dst = codec.AppendCount(append(dst, byte(l.typ)), len(l.filters))
	for i := range l.filters {
		appendExtent(l.filters[i].extent)
	}
	for i := range l.chunks {
		appendPage(&l.chunks[i].dictionary)
	}
	for i := range l.pages {
		p := &l.pages[i]
		if appendPage(p); p.values == 0 {
			continue
		}
		if l.typ.kind().IsNumber() {
			dst = codec.AppendFloat(codec.AppendFloat(dst, p.min), p.max)
		}
		if dst = codec.AppendCount(dst, int(p.filter.length/bloom.BlockSize)); p.filter.length > 0 {
			dst = codec.AppendCount(codec.AppendCount(dst, int(p.filter.run)), int(p.filter.offset/bloom.BlockSize))
		}
	}
	return dst
}

func appendSource(dst []byte, s *source, timeUnit int64) []byte {
	dst = codec.AppendCount(codec.AppendString(dst, s.bounds.Source), s.fields.len())
	for f := range s.fields.all {
		dst = codec.AppendBool(codec.AppendCount(dst, f), s.tags.has(f))
	}
	dst = codec.AppendCount(dst, len(s.blocks))
	for i := range s.blocks {
		b := s.blocks[i].bounds
		dst = codec.AppendCount(dst, b.Rows)
		dst = binary.AppendVarint(binary.AppendVarint(dst, b.MinTime/timeUnit), b.MaxTime/timeUnit-b.MinTime/timeUnit)
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, b.MinSeq), b.MaxSeq-b.MinSeq)
	}
	return dst
}

// parseIndex checks and decodes an index. Whatever positions the result holds are in range.
func parseIndex(name string, data []byte, info Info) (*index, error) {
	if crc32.ChecksumIEEE(data) != info.IndexChecksum {
		return nil, corrupt(name, "the index fails its checksum")
	}
	r := indexParser{Reader: codec.NewReader(data), dataEnd: info.IndexOffset}
	if string(r.Take(len(indexMagic))) != indexMagic {
		r.Fail("not a segment index")
	}
	switch version := r.Uvarint(); {
	case version > formatVersion:
		return nil, fmt.Errorf("%s has format %d and this build reads up to %d: %w", name, version, formatVersion, objstore.ErrNewerFormat)
	case version == 0:
		r.Fail("no format version")
	}
	if r.timeUnit = int64(r.Uvarint()); r.timeUnit != 1 && r.timeUnit != 1e3 && r.timeUnit != 1e6 {
		r.Fail("unknown time unit %d", r.timeUnit)
	}
	r.readPageShapes()
	r.readFields()
	r.readSources()
	if err := r.Close(); err != nil {
		return nil, corrupt(name, "index: %w", err)
	}
	x := r.index // A copy, so that the bytes it came from are not kept.
	return &x, nil
}

type indexParser struct {
	*codec.Reader
	index
	dataEnd     int64
	previousEnd int64
}

func (r *indexParser) readPageShapes() {
	r.pages = make([]pageShape, r.Count())
	for p := range r.pages {
		rows := r.Index(column.MaxRows + 1)
		if r.Bool() {
			r.groups++
		}
		if r.pages[p] = (pageShape{r.groups - 1, rows}); rows == 0 || r.groups == 0 {
			r.Fail("page %d has no rows or no row group", p)
		}
	}
	if len(r.pages) == 0 {
		r.Fail("no pages")
	}
}

func (r *indexParser) readFields() {
	r.fields = make([]field, r.Index(maxFields+1))
	if len(r.fields) < firstNamedField {
		r.Fail("too few fields")
	}
	for i := 0; i < len(r.fields) && r.Err() == nil; i++ {
		f := &r.fields[i]
		f.name, f.leaves = r.Text(), make([]leaf, r.Index(int(numLeafTypes)))
		if i < firstNamedField && f.name != builtinNames[i] ||
			i >= firstNamedField && column.IsReserved(f.name) || i > firstNamedField && f.name <= r.fields[i-1].name {
			r.Fail("field %q is out of place", f.name)
		}
		for j := 0; j < len(f.leaves) && r.Err() == nil; j++ {
			if r.readLeaf(&f.leaves[j]); j > 0 && f.leaves[j].typ <= f.leaves[j-1].typ {
				r.Fail("the types of %q are out of order", f.name)
			}
		}
		if r.Err() == nil && !r.isWellFormed(i) {
			r.Fail("field %q has the wrong type or number of values", f.name)
		}
	}
}

// isWellFormed checks that no page has too many values, and that times and
// sequence numbers will decode as the flat integers that a block promises.
func (r *indexParser) isWellFormed(field int) bool {
	f := &r.fields[field]
	flatInts := field == timeField || field == seqField
	if flatInts && (len(f.leaves) != 1 || f.leaves[0].typ.kind() != column.Int) {
		return false
	}
	for p, shape := range r.pages {
		values := f.valuesIn(p)
		if values > shape.rows || flatInts && (values < shape.rows || f.leaves[0].chunks[shape.group].dictionary.values > 0) {
			return false
		}
	}
	return true
}

func (r *indexParser) readLeaf(l *leaf) {
	if l.typ = leafType(r.Index(int(numLeafTypes))); l.typ.kind() == column.Null {
		r.Fail("a column has no type")
	}
	r.previousEnd = 0
	l.filters = make([]filterRun, r.Index(len(r.pages)+1))
	for i := range l.filters {
		l.filters[i].extent = r.readExtent()
	}
	l.chunks = make([]chunk, r.groups)
	for i := range l.chunks {
		l.chunks[i].dictionary = r.readPage(maxDictionaryEntries)
	}
	l.pages = make([]page, len(r.pages))
	for i := range l.pages {
		p := &l.pages[i]
		if *p = r.readPage(r.pages[i].rows); p.values == 0 {
			continue
		}
		if l.typ.kind().IsNumber() {
			p.min, p.max = r.Float(), r.Float()
		}
		p.filter = r.readFilterPlace(l.filters)
	}
}

func (r *indexParser) readExtent() extent {
	e := extent{offset: r.previousEnd + r.Varint(), length: r.Index(maxExtentBytes)}
	if crc := r.Take(4); crc != nil {
		e.crc = binary.LittleEndian.Uint32(crc)
	}
	if e.offset < 0 || e.offset > r.dataEnd-int64(e.length) {
		r.Fail("%d bytes at %d lie outside the data", e.length, e.offset)
	}
	r.previousEnd = e.end()
	return e
}

func (r *indexParser) readPage(maxValues int) (p page) {
	if p.values = r.Index(maxValues + 1); p.values > 0 {
		p.extent = r.readExtent()
		p.levelsLength, p.rawLength = r.Index(p.length+1), r.Index(maxExtentBytes)
	}
	return p
}

func (r *indexParser) readFilterPlace(runs []filterRun) filterPlace {
	const maxBlocks = maxExtentBytes / bloom.BlockSize
	length := bloom.BlockSize * r.Index(maxBlocks)
	if length == 0 {
		return filterPlace{}
	}
	run, offset := r.Index(len(runs)), bloom.BlockSize*r.Index(maxBlocks)
	if r.Err() == nil && offset+length > runs[run].length {
		r.Fail("a filter lies outside its run")
	}
	return filterPlace{uint32(run), uint32(offset), uint32(length)}
}

// readSources also places the blocks, which must fill the pages exactly.
func (r *indexParser) readSources() {
	r.sources = make([]source, r.Count())
	page, row := 0, 0
	for i := 0; i < len(r.sources) && r.Err() == nil; i++ {
		s := &r.sources[i]
		name := r.Text()
		for range r.Index(len(r.fields) + 1) {
			f := r.Index(len(r.fields))
			if s.fields.add(f); r.Bool() {
				s.tags.add(f)
			}
		}
		s.blocks = make([]block, r.Index(len(r.pages)-page+1))
		if len(s.blocks) == 0 || i > 0 && name <= r.sources[i-1].bounds.Source {
			r.Fail("source %q is empty or out of order", name)
		}
		for j := range s.blocks {
			bounds := r.readBounds(name)
			s.blocks[j], s.bounds = block{source: s, bounds: bounds, page: page, start: row}, s.bounds.Union(bounds)
			if row += bounds.Rows; bounds.Rows == 0 || row > r.pages[page].rows {
				r.Fail("a block does not fit page %d", page)
			} else if row == r.pages[page].rows {
				page, row = page+1, 0
			}
		}
	}
	if page < len(r.pages) {
		r.Fail("page %d is not filled by blocks", page)
	}
}

func (r *indexParser) readBounds(source string) column.Bounds {
	b := column.Bounds{Source: source, Rows: r.Index(column.MaxRows + 1)}
	b.MinTime = r.Varint() * r.timeUnit
	b.MaxTime = b.MinTime + r.Varint()*r.timeUnit
	b.MinSeq = r.Uvarint()
	b.MaxSeq = b.MinSeq + r.Uvarint()
	if b.MinTime < column.MinTime || b.MaxTime < b.MinTime || b.MaxTime >= column.MaxTime || b.MaxSeq < b.MinSeq || b.MaxSeq > math.MaxInt64 {
		r.Fail("a block's bounds are out of range")
	}
	return b
}
