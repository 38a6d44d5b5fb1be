package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/segment"
	"github.com/weirdb/weir/internal/storage/series"
)

const (
	segmentFolder = "tables/"
	// indexShare divides the cache into what stored indexes may be loaded early. In memory they are several times larger.
	indexShare = 32
)

// segmentEntry describes a segment in the manifest.
type segmentEntry struct {
	Name  string       `json:"name"`
	Table ID           `json:"table"`
	Info  segment.Info `json:"info"`
}

func (e *segmentEntry) object() objstore.Object {
	return objstore.Object{Name: e.Name, Size: e.Info.Size}
}

func (e *segmentEntry) extent() extent {
	return extent{times: e.Info.Times(), maxSeq: e.Info.MaxSeq}
}

// day returns the start of the UTC day that holds every row, or severalDays.
func (e *segmentEntry) day() int64 {
	if midnight := column.Floor(e.Info.MinTime, day); e.Info.MaxTime < midnight+day {
		return midnight
	}
	return severalDays
}

// segmentReader reads a segment of either format.
type segmentReader interface {
	Blocks(ctx context.Context, dst []column.Block, sel column.Selection) ([]column.Block, error)
	LoadIndex(ctx context.Context) error
	HasIndex() bool
	Forget()
}

func newSegmentReader(file segment.File, cache *segment.Cache) segmentReader {
	if file.Info.BySeries {
		return series.Open(file, cache)
	}
	return segment.Open(file, cache)
}

// segmentFile is an open segment. Successive catalogs share it.
type segmentFile struct {
	segmentEntry
	reader segmentReader
	// cleared is a number up to which no delete matches any of its rows.
	cleared atomic.Uint64

	// The maintenance lock guards these.
	damaged   bool   // keeps it out of compactions, and of rewrites for retention
	stuck     uint64 // the deletes up to this number have failed on its damage
	quantiles []int64
	sealed    time.Time // zero unless a seal since Open wrote it
}

func (s *Store) openSegment(entry segmentEntry) *segmentFile {
	return &segmentFile{segmentEntry: entry, reader: newSegmentReader(s.storedFile(entry), s.cache)}
}

func (s *Store) storedFile(entry segmentEntry) segment.File {
	read := func(ctx context.Context, offset, length int64) ([]byte, error) {
		data, err := s.objects.GetRange(ctx, entry.Name, offset, length)
		return data, markDamage(entry.Name, err)
	}
	return segment.File{Name: entry.Name, Info: entry.Info, Read: read, Recycle: objstore.Recycle}
}

// loadIndexes loads those of several segments at once, as long as they take a small part of the cache.
// Whoever needs a segment reports its failure.
func (s *Store) loadIndexes(ctx context.Context, files []*segmentFile) {
	var planned int64
	if past := slices.IndexFunc(files, func(file *segmentFile) bool {
		planned += file.Info.IndexLength
		return planned > s.options.CacheBytes/indexShare
	}); past >= 0 {
		files = files[:past]
	}
	_ = objstore.Each(ctx, s.objects, files, func(ctx context.Context, file *segmentFile) error { return file.reader.LoadIndex(ctx) })
}

func readSegment(ctx context.Context, objects objstore.Store, entry segmentEntry) ([]*column.Batch, error) {
	data, err := objects.Get(ctx, entry.Name)
	if err != nil {
		return nil, markDamage(entry.Name, err)
	}
	return segment.Decode(entry.Name, data, entry.Info)
}

// writeLive stores the rows that m leaves of batches, and counts the others.
// The mask must have every delete up to seq that could match.
func (s *Store) writeLive(ctx context.Context, id ID, batches []*column.Batch, size int64, m mask, seq uint64) ([]*segmentFile, uint64, error) {
	before := totalRows(batches)
	batches, removed, err := m.purge(ctx, batches)
	if err != nil || len(batches) == 0 {
		return nil, removed, err
	}
	written, err := s.writeSegments(ctx, id, batches, max(1, size-int64(float64(size)*float64(removed)/float64(before))))
	for _, file := range written {
		file.cleared.Store(seq)
	}
	return written, removed, err
}

// writeSegments stores rows of one table, which take size bytes of memory. It
// holds one encoded file at a time, besides those that are being uploaded.
func (s *Store) writeSegments(ctx context.Context, id ID, batches []*column.Batch, size int64) ([]*segmentFile, error) {
	var written []*segmentFile
	encode := segment.Encode
	var stragglers []*column.Batch
	if id.holdsSeries() {
		encode = series.Encode
	} else if size >= s.options.SegmentBytes/2 { // A smaller file would be compacted with them again.
		batches, stragglers = splitStragglers(batches)
	}
	// A head overshoots its sealing size, and should still make one file.
	files := partition(batches, size, 2*s.options.SegmentBytes)
	if stragglers != nil {
		files = append(files, partition(stragglers, 1+size*totalRows(stragglers)/totalRows(batches), 2*s.options.SegmentBytes)...)
	}
	for _, contents := range files {
		data, info, err := encode(contents)
		if err != nil {
			return nil, fmt.Errorf("encode a segment of %s: %w", id, err)
		}
		file, err := s.putSegment(ctx, id, data, info)
		if err != nil {
			return nil, err
		}
		written = append(written, file)
	}
	return written, nil
}

func (s *Store) putSegment(ctx context.Context, id ID, data []byte, info segment.Info) (_ *segmentFile, err error) {
	entry := segmentEntry{Table: id, Info: info}
	label, extension := "sparse", ".parquet"
	if midnight := entry.day(); midnight != severalDays {
		label = time.Unix(0, midnight).UTC().Format(time.DateOnly)
	}
	if info.BySeries {
		extension = ".series"
	}
	if entry.Name, err = s.putFileSoon(ctx, segmentFolder+id.String()+"/"+label+"_", extension, data); err != nil {
		return nil, err
	}
	return s.openSegment(entry), nil
}

// markDamage turns the absence of bytes that the manifest names into corruption.
func markDamage(name string, err error) error {
	switch {
	case errors.Is(err, objstore.ErrNotFound):
		return objstore.Corrupt(name, "it is missing")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return objstore.Corrupt(name, "it is cut short: %w", err)
	}
	return err
}

func isCorrupt(err error) bool {
	_, corrupt := errors.AsType[*column.CorruptError](err)
	return corrupt
}
