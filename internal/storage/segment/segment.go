// Package segment writes and reads sealed rows as Parquet files.
//
// A segment is plain Parquet, so other tools can read it. It also carries an
// index and Bloom filters of Weir's own, which are all that this package reads
// besides the pages. docs/segments.md gives the layout.
// Package series shares its cache, files, compression and filters.
//
// Invariants:
//   - Rows are sorted by source, time and sequence number.
//   - Every column is cut into pages at the same rows. A block is the part of one
//     page that belongs to one source.
//   - A name has columns of its own or lives in the overflow column. It is in both
//     only if one source has it as a tag and as a field; see column.Batch.Rare.
//   - No byte is used before its checksum has been checked. Damage is reported as
//     a *column.CorruptError.
//   - Cached data is immutable and owned by the garbage collector, so eviction
//     never invalidates a vector that a query holds.
package segment

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/weirdb/weir/internal/query/column"
)

// Segment reads one stored file on demand. It is safe for concurrent use.
type Segment struct {
	File
	cache *Cache
	index Slot // holds a *reader
}

// Open returns the segment in a file, without reading anything.
func Open(file File, cache *Cache) *Segment { return &Segment{File: file, cache: cache} }

// Blocks appends the blocks that may hold selected rows, in file order.
func (s *Segment) Blocks(ctx context.Context, dst []column.Block, sel column.Selection) ([]column.Block, error) {
	if !s.Info.MayHold(&sel) {
		return dst, nil
	}
	r, err := s.reader(ctx)
	if err != nil {
		return dst, err
	}
	anySource := column.Selection{Times: sel.Times, AfterSeq: sel.AfterSeq}
	for i := range r.sources {
		source := &r.sources[i]
		if !sel.MayHold(source.bounds) {
			continue
		}
		// A source's blocks follow one another in time, so only a stretch of them needs a look.
		times := sel.Times.Overlapping(source.bounds.Times())
		if all := source.bounds.Times(); times[0].Intersect(all) == all && source.bounds.MinSeq > sel.AfterSeq {
			dst = appendAll(dst, source.blocks)
			continue
		}
		first := sort.Search(len(source.blocks), func(j int) bool { return source.blocks[j].bounds.MaxTime >= times[0].Start })
		for j := first; j < len(source.blocks) && source.blocks[j].bounds.MinTime < times[len(times)-1].End; j++ {
			if b := &source.blocks[j]; anySource.MayHold(b.bounds) {
				dst = append(dst, b)
			}
		}
	}
	return dst, nil
}

// appendAll doubles dst as needed. A sample's list is so long that append's gentler growth would be a large part of its cost.
func appendAll(dst []column.Block, blocks []block) []column.Block {
	if len(dst)+len(blocks) > cap(dst) {
		dst = slices.Grow(dst, len(dst)+len(blocks))
	}
	for i := range blocks {
		dst = append(dst, &blocks[i])
	}
	return dst
}

// LoadIndex reads the index into the cache, ahead of the first query that needs it.
func (s *Segment) LoadIndex(ctx context.Context) error {
	_, err := s.reader(ctx)
	return err
}

// HasIndex reports whether the index is in the cache.
func (s *Segment) HasIndex() bool { return s.index.Load() != nil }

// Forget drops what the cache holds for s. The segment and its blocks stay usable.
func (s *Segment) Forget() { s.cache.DropTree(&s.index) }

func (s *Segment) reader(ctx context.Context) (*reader, error) {
	e, err := s.cache.Get(ctx, &s.index, func() (*Entry, error) {
		data, err := s.ReadRange(ctx, s.Info.IndexOffset, s.Info.IndexLength)
		if err != nil {
			return nil, err
		}
		x, err := parseIndex(s.Name, data, s.Info)
		if err != nil {
			return nil, err
		}
		return newReader(s, x).root, nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*reader), nil
}

func corrupt(object, format string, args ...any) error {
	return &column.CorruptError{Object: object, Err: fmt.Errorf(format, args...)}
}
