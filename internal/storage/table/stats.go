package table

import (
	"errors"

	"github.com/weirdb/weir/internal/storage/segment"
)

// Counters counts events since Open.
type Counters struct {
	Commits     int64 // log objects with records, replayed ones included
	Seals       int64
	Compactions int64
	Rewrites    int64 // of one segment, to remove deleted or expired rows
	Deletes     int64
	DeletedRows int64

	WriteFailures      int64
	SealFailures       int64
	CompactionFailures int64
	CollectFailures    int64
	DeleteFailures     int64
	RewriteFailures    int64
	RetentionFailures  int64
	FutureOverflows    int64 // checks that found a size limit passed because of rows with future times
}

// Stats describes a Store at one moment.
type Stats struct {
	Counters
	Seq                       uint64
	HeadRows, HeadBytes       int64
	Segments                  int64
	SegmentRows, SegmentBytes int64
	LogObjects, LogBytes      int64 // what a restart would replay, without fences
	Keys                      int64 // idempotency keys held, some perhaps expired
	Series                    int64 // active ones, as Options.MaxSeries counts them
	Cache                     segment.CacheStats
	PendingDeletes            int64        // those whose rows may still be stored
	Tables                    []TableStats // sorted
}

// TableStats describes a table that has rows or a floor. Its segments may include dead rows.
type TableStats struct {
	Table                     ID
	Floor                     int64 // column.MinTime if none
	SegmentRows, SegmentBytes int64
}

// Stats returns the current figures. It does no I/O.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	v := s.view
	stats := Stats{Counters: s.counters, Seq: v.active.Seq, Keys: int64(len(s.activeKeys) + len(s.frozenKeys))}
	s.mu.Unlock()
	for _, h := range v.heads() {
		stats.HeadRows += h.rows
		stats.HeadBytes += h.bytes
		stats.LogObjects += int64(h.logObjects)
		stats.LogBytes += h.logBytes
	}
	for _, file := range v.catalog.segments {
		stats.Segments++
		stats.SegmentRows += int64(file.Info.Rows)
		stats.SegmentBytes += file.Info.Size
	}
	for _, file := range v.catalog.keyFiles {
		stats.Keys += int64(file.Keys)
	}
	for _, id := range v.knownTables() {
		t := TableStats{Table: id, Floor: v.catalog.floor(id).Time}
		for _, entry := range v.catalog.tables[id] {
			t.SegmentRows += int64(entry.file.Info.Rows)
			t.SegmentBytes += entry.file.Info.Size
		}
		stats.Tables = append(stats.Tables, t)
	}
	stats.PendingDeletes = int64(len(v.pendingDeletes()))
	stats.Cache, stats.Series = s.cache.Stats(), s.series.count(s.options.Now())
	return stats
}

// noteFailure raises one of s.counters, and remembers if err says that the store is fenced.
func (s *Store) noteFailure(counter *int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter++
	if errors.Is(err, ErrFenced) {
		s.fenced.Store(true)
	}
}
