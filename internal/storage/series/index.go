package series

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/bloom"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
)

const (
	magic         = "WEIRSER"
	formatVersion = 1
	// maxSectionSeries bounds the dictionaries of tags, on each entry of which a query may do work.
	maxSectionSeries = 4096
	// maxSectionValues is beyond any real file, and keeps sums of sizes from overflowing.
	maxSectionValues = 1 << 40
)

// index locates and describes everything in a file.
type index struct {
	spans    []span
	sections []section // by source, then by series
}

// span is neighbouring items, which are read and checked together.
type span struct {
	offset int64
	length int
	crc    uint32
	loaded segment.Slot // holds a []byte
}

// item locates a tile, a filter or a list of series within a span.
type item struct{ span, offset, length uint32 }

// section is some neighbouring series of one source.
type section struct {
	bounds   column.Bounds
	lead     leadingTag
	series   int
	values   int // of all fields together
	keyBytes int // of its series, decoded
	keys     item
	filter   item // a Bloom filter of filterHashes
	// fields is sorted by name. It lists all of them only if unlisted is false.
	fields   []fieldStats
	unlisted bool
	tiles    []tileRef

	// Only a reader sets these.
	stamp  uint64
	loaded segment.Slot // holds a *catalog
}

type fieldStats struct {
	name string
	column.Stats
}

// tileRef describes a tile, whose series lie from first to last in its section.
type tileRef struct {
	item
	first, last      uint16
	rows             int32
	minTime, maxTime int64
	minSeq, maxSeq   uint64
	loaded           segment.Slot // holds a *tile
}

func (t *tileRef) bounds(source string) column.Bounds {
	return column.Bounds{
		Source: source, Rows: int(t.rows), MinTime: t.minTime, MaxTime: t.maxTime, MinSeq: t.minSeq, MaxSeq: t.maxSeq,
		BySeries: t.first != t.last,
	}
}

func (s *section) findField(name string) (int, bool) {
	return slices.BinarySearchFunc(s.fields, name, func(f fieldStats, name string) int { return strings.Compare(f.name, name) })
}

// stats describes the values that a name has as a field.
func (s *section) stats(name string) column.Stats {
	if i, found := s.findField(name); found {
		return s.fields[i].Stats
	}
	if s.unlisted {
		return column.UnknownStats()
	}
	return column.AbsentStats()
}

// withValues widens stats to cover a flat vector.
func withValues(stats column.Stats, v *column.Vector) column.Stats {
	for i, word := range v.Words {
		kind := v.KindAt(i)
		if stats.Kinds = stats.Kinds.With(kind); kind.IsNumber() {
			// NaN fails both comparisons, as it should.
			f := column.WordValue(kind, word).Float()
			if f < stats.Min {
				stats.Min = f
			}
			if f > stats.Max {
				stats.Max = f
			}
		}
	}
	return stats
}

func appendIndex(dst []byte, x *index) []byte {
	appendItem := func(at item) {
		dst = codec.AppendCount(codec.AppendCount(codec.AppendCount(dst, int(at.span)), int(at.offset)), int(at.length))
	}
	dst = codec.AppendCount(codec.AppendCount(append(dst, magic...), formatVersion), len(x.spans))
	for i := range x.spans {
		dst = binary.LittleEndian.AppendUint32(codec.AppendCount(dst, x.spans[i].length), x.spans[i].crc)
	}
	dst = codec.AppendCount(dst, len(x.sections))
	var lastTime, lastSeq int64
	for i := range x.sections {
		s := &x.sections[i]
		dst = codec.AppendCount(codec.AppendString(codec.AppendString(dst, s.bounds.Source), string(s.lead)), s.series)
		dst = codec.AppendCount(codec.AppendCount(dst, s.values), s.keyBytes)
		appendItem(s.keys)
		appendItem(s.filter)
		dst = codec.AppendCount(codec.AppendBool(dst, s.unlisted), len(s.fields))
		for _, f := range s.fields {
			dst = codec.AppendFloat(codec.AppendFloat(append(codec.AppendString(dst, f.name), byte(f.Kinds)), f.Min), f.Max)
		}
		dst = codec.AppendCount(dst, len(s.tiles))
		for j := range s.tiles {
			t := &s.tiles[j]
			appendItem(t.item)
			dst = codec.AppendCount(codec.AppendCount(codec.AppendCount(dst, int(t.first)), int(t.last-t.first)), int(t.rows))
			dst = binary.AppendVarint(binary.AppendVarint(dst, t.minTime-lastTime), t.maxTime-t.minTime)
			dst = binary.AppendUvarint(binary.AppendVarint(dst, int64(t.minSeq)-lastSeq), t.maxSeq-t.minSeq)
			lastTime, lastSeq = t.minTime, int64(t.minSeq)
		}
	}
	return dst
}

// parseIndex checks and decodes an index. Whatever positions the result holds are in range.
func parseIndex(name string, data []byte, info segment.Info) (*index, error) {
	if crc32.ChecksumIEEE(data) != info.IndexChecksum {
		return nil, objstore.Corrupt(name, "the index fails its checksum")
	}
	r := indexParser{Reader: codec.NewReader(data), index: new(index)}
	if string(r.Take(len(magic))) != magic {
		r.Fail("not the index of a series segment")
	}
	switch version := r.Uvarint(); {
	case version > formatVersion:
		return nil, fmt.Errorf("%s has format %d and this build reads up to %d: %w", name, version, formatVersion, objstore.ErrNewerFormat)
	case version == 0:
		r.Fail("no format version")
	}
	r.spans = make([]span, r.Count())
	offset := int64(len(magic))
	for i := range r.spans {
		s := &r.spans[i]
		s.offset, s.length = offset, r.Index(maxItemBytes)
		if crc := r.Take(4); crc != nil {
			s.crc = binary.LittleEndian.Uint32(crc)
		}
		offset += int64(s.length)
	}
	if r.sections = make([]section, r.Count()); offset != info.IndexOffset || len(r.sections) == 0 {
		r.Fail("the spans do not fill the file, or it has no rows")
	}
	for i := 0; i < len(r.sections) && r.Err() == nil; i++ {
		if r.readSection(&r.sections[i]); i > 0 && r.sections[i].bounds.Source < r.sections[i-1].bounds.Source {
			r.Fail("source %q is out of order", r.sections[i].bounds.Source)
		}
	}
	if err := r.Close(); err != nil {
		return nil, objstore.Corrupt(name, "index: %w", err)
	}
	return r.index, nil
}

type indexParser struct {
	*codec.Reader
	*index
	lastTime, lastSeq int64
}

func (r *indexParser) readItem() item {
	at := item{uint32(r.Index(len(r.spans))), uint32(r.Index(maxItemBytes)), uint32(r.Index(maxItemBytes))}
	if r.Err() == nil && int(at.offset+at.length) > r.spans[at.span].length {
		r.Fail("an item lies outside its span")
	}
	return at
}

func (r *indexParser) readSection(s *section) {
	source := r.Text()
	s.lead, s.series, s.values = leadingTag(r.Text()), r.Index(maxSectionSeries+1), r.Index(maxSectionValues)
	s.keyBytes, s.keys, s.filter, s.unlisted = r.Index(maxItemBytes), r.readItem(), r.readItem(), r.Bool()
	if s.filter.length == 0 || s.filter.length%bloom.BlockSize != 0 {
		r.Fail("a filter is not whole blocks")
	}
	s.fields = make([]fieldStats, r.Index(column.MaxFields+1))
	for i := range s.fields {
		s.fields[i] = fieldStats{r.Text(), column.Stats{Kinds: column.KindSet(r.Byte()), Min: r.Float(), Max: r.Float()}}
		if i > 0 && s.fields[i].name <= s.fields[i-1].name {
			r.Fail("field %q is out of order", s.fields[i].name)
		}
	}
	if s.tiles = make([]tileRef, r.Count()); len(s.tiles) == 0 {
		r.Fail("a section has no rows")
	}
	for i := range s.tiles {
		t := &s.tiles[i]
		t.item, t.first = r.readItem(), uint16(r.Index(s.series))
		t.last, t.rows = t.first+uint16(r.Index(s.series-int(t.first))), int32(r.Index(column.MaxRows+1))
		t.minTime = r.lastTime + r.Varint()
		t.maxTime = t.minTime + r.Varint()
		t.minSeq = uint64(r.lastSeq + r.Varint())
		t.maxSeq = t.minSeq + r.Uvarint()
		if t.rows == 0 || t.minTime < column.MinTime || t.maxTime < t.minTime || t.maxTime >= column.MaxTime || t.maxSeq < t.minSeq || t.maxSeq > math.MaxInt64 {
			r.Fail("a tile's bounds are out of range")
		}
		r.lastTime, r.lastSeq, s.bounds = t.minTime, int64(t.minSeq), s.bounds.Union(t.bounds(source))
	}
}

// describe derives Info from the bytes of a sealed file.
func describe(name string, data []byte, indexOffset, indexLength int64) (segment.Info, error) {
	var keyBytes, mostKeyBytes int64
	info, err := segment.Describe(data, indexOffset, indexLength, func(sealed []byte, info segment.Info) (sources []column.Bounds, size int64, _ error) {
		x, err := parseIndex(name, sealed, info)
		if err != nil {
			return nil, 0, err
		}
		for i := range x.sections {
			b := x.sections[i].bounds
			if i == 0 || b.Source != sources[len(sources)-1].Source {
				sources, keyBytes = append(sources, column.Bounds{}), 0
			}
			sources[len(sources)-1] = sources[len(sources)-1].Union(b)
			keyBytes += int64(x.sections[i].keyBytes + seriesBytes*x.sections[i].series)
			mostKeyBytes = max(mostKeyBytes, keyBytes)
			size += rowBytes*int64(b.Rows) + cellBytes*int64(x.sections[i].values)
		}
		return sources, size, nil
	})
	info.BySeries, info.KeyBytes = true, mostKeyBytes
	return info, err
}
