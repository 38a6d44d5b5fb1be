package segment

import (
	"hash/crc32"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
)

// These keep a manifest small. A segment past either lists no sources.
const (
	maxListedSources    = 64
	maxListedSourceName = 256
)

// Info is what the manifest keeps about a segment. Its limits are inclusive and exact.
type Info struct {
	// BySeries says that the file is not Parquet, but in the format of package series.
	BySeries bool   `json:"by_series,omitempty"`
	Size     int64  `json:"size"`
	Checksum uint64 `json:"checksum"` // XXH3 of the file
	Rows     int    `json:"rows"`
	// DecodedSize estimates the memory that the result of Decode holds.
	DecodedSize int64 `json:"decoded_size"`
	// KeyBytes, if BySeries, estimates the memory that a merge needs for the series of the largest source.
	KeyBytes int64 `json:"key_bytes,omitempty"`

	MinTime int64  `json:"min_time"`
	MaxTime int64  `json:"max_time"`
	MinSeq  uint64 `json:"min_seq"`
	MaxSeq  uint64 `json:"max_seq"`
	// Sources lists every source in order. It is nil if they are too many, or if
	// a name is too long or would not survive JSON.
	Sources []SourceInfo `json:"sources,omitempty"`

	IndexOffset   int64  `json:"index_offset"`
	IndexLength   int64  `json:"index_length"`
	IndexChecksum uint32 `json:"index_checksum"`
}

// SourceInfo bounds the rows of one source.
type SourceInfo struct {
	Source  string `json:"source"`
	Rows    int    `json:"rows"`
	MinTime int64  `json:"min_time"`
	MaxTime int64  `json:"max_time"`
	MinSeq  uint64 `json:"min_seq"`
	MaxSeq  uint64 `json:"max_seq"`
}

func (s SourceInfo) bounds() column.Bounds {
	return column.Bounds{Source: s.Source, Rows: s.Rows, MinTime: s.MinTime, MaxTime: s.MaxTime, MinSeq: s.MinSeq, MaxSeq: s.MaxSeq}
}

// Times returns the smallest range that holds every row.
func (i *Info) Times() column.Range { return column.Range{Start: i.MinTime, End: i.MaxTime + 1} }

// MayHold reports whether the segment may hold selected rows.
func (i *Info) MayHold(sel *column.Selection) bool {
	if i.MaxSeq <= sel.AfterSeq || len(sel.Times.Overlapping(i.Times())) == 0 {
		return false
	}
	return len(i.Sources) == 0 || slices.ContainsFunc(i.Sources, func(s SourceInfo) bool { return sel.MayHold(s.bounds()) })
}

// Describe derives Info from the bytes of a sealed file, so that the manifest cannot
// disagree with what a reader will find. It hands the index to parse, which returns
// the bounds of each source and the decoded size.
func Describe(data []byte, indexOffset, indexLength int64, parse func([]byte, Info) ([]column.Bounds, int64, error)) (Info, error) {
	sealed := data[indexOffset : indexOffset+indexLength]
	info := Info{
		Size: int64(len(data)), Checksum: xxh3.Hash(data),
		IndexOffset: indexOffset, IndexLength: indexLength, IndexChecksum: crc32.ChecksumIEEE(sealed),
	}
	sources, decodedSize, err := parse(sealed, info)
	if err != nil {
		return Info{}, err
	}
	var all column.Bounds
	listed := len(sources) <= maxListedSources
	for _, b := range sources {
		all = all.Union(b)
		if listed = listed && len(b.Source) <= maxListedSourceName && utf8.ValidString(b.Source); listed {
			info.Sources = append(info.Sources, SourceInfo{b.Source, b.Rows, b.MinTime, b.MaxTime, b.MinSeq, b.MaxSeq})
		}
	}
	if !listed {
		info.Sources = nil
	}
	info.Rows, info.DecodedSize = all.Rows, decodedSize
	info.MinTime, info.MaxTime, info.MinSeq, info.MaxSeq = all.MinTime, all.MaxTime, all.MinSeq, all.MaxSeq
	return info, nil
}

func describe(name string, data []byte, indexOffset, indexLength int64) (Info, error) {
	return Describe(data, indexOffset, indexLength, func(sealed []byte, info Info) (sources []column.Bounds, _ int64, _ error) {
		x, err := parseIndex(name, sealed, info)
		if err != nil {
			return nil, 0, err
		}
		for i := range x.sources {
			sources = append(sources, x.sources[i].bounds)
		}
		return sources, x.decodedSize(), nil
	})
}

func (x *index) decodedSize() int64 {
	const batchBytes, vectorBytes, wordBytes, codeBytes = 160, 176, 8, 2
	var size int64
	for i := range x.sources {
		s := &x.sources[i]
		size += int64(len(s.blocks) * (batchBytes + vectorBytes*s.fields.len()))
	}
	for i := range x.fields {
		f := &x.fields[i]
		for j := range f.leaves {
			l := &f.leaves[j]
			for g := range l.chunks {
				size += l.decodedValues(&l.chunks[g].dictionary)
			}
			for p, shape := range x.pages {
				page, rows := &l.pages[p], int64(shape.rows)
				dictionary := &l.chunks[shape.group].dictionary
				switch {
				case page.values == 0 || i == sourceField:
				case dictionary.values > 0 && f.valuesIn(p) > page.values: // Mixed kinds are copied out of their dictionaries.
					size += rows + l.decodedValues(dictionary)*int64(page.values)/int64(dictionary.values)
				case dictionary.values > 0:
					size += codeBytes * rows
				case isSparse(page.values, shape.rows):
					size += codeBytes*rows + l.decodedValues(page)
				default:
					size += (wordBytes+1)*int64(shape.rows-page.values) + l.decodedValues(page)
				}
			}
		}
	}
	return size
}

// decodedValues is the size of the words and text of a dictionary or a plain page.
func (l *leaf) decodedValues(p *page) int64 {
	size := 8 * int64(p.values)
	if l.typ.kind().IsText() {
		size += int64(max(p.rawLength, p.length))
	}
	return size
}
