package table

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/series"
)

const (
	// DefaultMaxSeries is the default of Options.MaxSeries.
	DefaultMaxSeries = 1_000_000
	// CauseSeriesLimit is the Refusal.Cause of rows of new series beyond Options.MaxSeries.
	CauseSeriesLimit = "series_limit"
)

// activeSeries is the series of all metric tables that were written in the last day.
type activeSeries struct {
	recovered chan struct{} // closed once set has what was written before Open
	mu        sync.Mutex
	set       seriesSet
}

func seriesSeed(id ID, source string) uint64 {
	return xxh3.HashStringSeed(source, xxh3.HashString(id.Index))
}

// seriesHashes returns the hash of each row's series.
func seriesHashes(id ID, b *column.Batch) ([]uint64, error) {
	hashes, seed := make([]uint64, b.Len()), seriesSeed(id, b.Source)
	return hashes, column.NumberSeries(hashes, b.Fields, b.Rare, func(key string) uint64 { return xxh3.HashStringSeed(key, seed) })
}

// admit notes a write of these series, and returns the positions of those that are within limit.
func (a *activeSeries) admit(hashes []uint64, now time.Time, limit int) []uint16 {
	admitted := make([]uint16, 0, len(hashes))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.set.advance(hourOf(now.UnixNano()))
	for row, hash := range hashes {
		if a.set.touch(hash, a.set.hour, limit) {
			admitted = append(admitted, uint16(row))
		}
	}
	return admitted
}

func (a *activeSeries) count(now time.Time) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.set.advance(hourOf(now.UnixNano()))
	return int64(a.set.count)
}

// refuseNewSeries leaves the rows of series beyond the limit out of a record.
func (s *Store) refuseNewSeries(ctx context.Context, rec *rowsRecord) ([]Refusal, error) {
	if !rec.table.holdsSeries() {
		return nil, nil
	}
	select {
	case <-s.series.recovered:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	kept, refusal, now := rec.batches[:0], Refusal{Cause: CauseSeriesLimit}, s.options.Now()
	for _, b := range rec.batches {
		hashes, err := seriesHashes(rec.table, b)
		if err != nil {
			return nil, err
		}
		rows := s.series.admit(hashes, now, s.options.MaxSeries)
		if len(rows) == b.Len() {
			kept = append(kept, b)
			continue
		}
		if refusal.Rows == 0 {
			first := 0
			for first < len(rows) && int(rows[first]) == first {
				first++
			}
			refusal.Message = fmt.Sprintf("the limit of %d active series (--max-series) is reached, so new ones are refused, such as %.300s",
				s.options.MaxSeries, spellSeries(ctx, sliceBatch(b, first, first+1)))
		}
		if refusal.Rows += b.Len() - len(rows); len(rows) > 0 {
			part := b.Pick(rows)
			compactDictionaries(part)
			kept = append(kept, part)
		}
	}
	if rec.batches = kept; refusal.Rows == 0 {
		return nil, nil
	}
	return []Refusal{refusal}, nil
}

// compactDictionaries keeps the values of refused rows out of the log and the head.
func compactDictionaries(b *column.Batch) {
	for i, f := range b.Fields {
		var distinct column.Interner
		if f.Values.Dict == nil {
			continue
		}
		codes := make([]uint16, b.Len())
		for row := range codes {
			codes[row] = uint16(distinct.Intern(f.Values.At(row)))
		}
		dict := distinct.Values
		dict.Stamp = column.NewStamp()
		b.Fields[i].Values = &column.Vector{Codes: codes, Dict: &dict}
	}
}

// spellSeries names the series of a batch's first row for people.
func spellSeries(ctx context.Context, b *column.Batch) string {
	var tags []string
	if keys, err := b.Column(ctx, column.SeriesName); err == nil {
		for name, value := range column.Tags(keys.At(0).Text()) {
			tags = append(tags, fmt.Sprintf("%s=%.100q", name, value))
		}
	}
	return b.Source + "{" + strings.Join(tags, ", ") + "}"
}

// recoverSeries finds the active series in a snapshot, which it releases. Segments
// do not record when a row was written, so its time stands in for that.
func (s *Store) recoverSeries(ctx context.Context, snapshot *Snapshot) {
	defer close(s.series.recovered)
	defer snapshot.Release()
	now := s.options.Now()
	found := seriesSet{hour: hourOf(now.UnixNano())}
	for _, file := range snapshot.view.catalog.segments {
		reader, ok := file.reader.(*series.Segment)
		if !ok || s.working.IsClosing() {
			continue
		}
		err := reader.EachSeries(ctx, (found.hour-activeHours)*int64(time.Hour), func(source, key string, latest int64) {
			found.touch(xxh3.HashStringSeed(key, seriesSeed(file.Table, source)), hourOf(latest), math.MaxInt)
		})
		if err != nil && ctx.Err() == nil {
			s.options.Logger.Warn("cannot count the series of a segment", "error", err)
		}
	}
	for _, h := range snapshot.view.heads() {
		for id, t := range h.tables {
			if !id.holdsSeries() {
				continue
			}
			for _, b := range slices.Concat(t.large, t.small) {
				hashes, _ := seriesHashes(id, b) // Replay has checked the overflow column.
				for _, hash := range hashes {
					found.touch(hash, found.hour, math.MaxInt)
				}
			}
		}
	}
	s.series.mu.Lock()
	defer s.series.mu.Unlock()
	s.series.set = found
}
