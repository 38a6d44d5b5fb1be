package table

import (
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	day = int64(24 * time.Hour)
	// severalDays is the partition of the rows of sparse days.
	severalDays = math.MinInt64

	// A day gets files of its own if it has denseDayBytes, or one part in
	// denseDayShare of the rows being written. That bounds the number of files.
	denseDayBytes = 1 << 20
	denseDayShare = 16
)

// partition deals batches, which take size bytes in all, into the contents of
// files: some for each dense UTC day and some for all the other days, each of
// about maxBytes at most. It weighs by rows, as batches may share their storage.
func partition(batches []*column.Batch, size, maxBytes int64) [][]*column.Batch {
	rowsByDay := map[int64]int64{}
	for _, b := range batches {
		for midnight, rows := range days(b) {
			rowsByDay[midnight] += int64(rows.end - rows.start)
		}
	}
	total := totalRows(batches)
	rowsIn := func(bytes int64) float64 { return float64(total) * float64(bytes) / float64(size) }
	denseRows := min(rowsIn(denseDayBytes), float64(total)/denseDayShare)

	parts := map[int64][]*column.Batch{}
	for _, b := range batches {
		start, current := 0, int64(severalDays)
		cut := func(end int) {
			if end > start {
				parts[current] = append(parts[current], sliceBatch(b, start, end))
			}
			start = end
		}
		for midnight, rows := range days(b) {
			if float64(rowsByDay[midnight]) < denseRows {
				midnight = severalDays
			}
			if midnight != current {
				cut(rows.start)
				current = midnight
			}
		}
		cut(b.Len())
	}
	var files [][]*column.Batch
	for _, midnight := range slices.Sorted(maps.Keys(parts)) {
		files = appendEvenFiles(files, parts[midnight], rowsIn(maxBytes))
	}
	return files
}

func totalRows(batches []*column.Batch) (rows int64) {
	for _, b := range batches {
		rows += int64(b.Len())
	}
	return rows
}

type rowRange struct{ start, end int }

// days yields the start of each UTC day in a batch, and the rows of that day.
func days(b *column.Batch) iter.Seq2[int64, rowRange] {
	return func(yield func(int64, rowRange) bool) {
		for start := 0; start < b.Len(); {
			midnight := column.Floor(b.Times[start], day)
			end, _ := slices.BinarySearch(b.Times, midnight+day)
			if !yield(midnight, rowRange{start, end}) {
				return
			}
			start = end
		}
	}
}

// appendEvenFiles splits evenly, so that no small remainder is left to compact.
func appendEvenFiles(files [][]*column.Batch, batches []*column.Batch, maxRows float64) [][]*column.Batch {
	total := float64(totalRows(batches))
	share := total / math.Ceil(total/maxRows)
	start, rows := 0, 0
	for i, b := range batches {
		if rows += b.Len(); float64(rows) >= share || i == len(batches)-1 {
			files, start, rows = append(files, batches[start:i+1]), i+1, 0
		}
	}
	return files
}

// sliceBatch returns rows [start, end) of b, sharing their storage.
func sliceBatch(b *column.Batch, start, end int) *column.Batch {
	if end-start == b.Len() {
		return b
	}
	part := &column.Batch{Source: b.Source, Times: b.Times[start:end], Fields: slices.Clone(b.Fields)}
	for i := range part.Fields {
		part.Fields[i].Values = new(b.Fields[i].Values.Slice(start, end))
	}
	if b.Rare != nil {
		part.Rare = new(b.Rare.Slice(start, end))
	}
	if b.Seqs != nil {
		part.SetSeqs(b.Seqs[start:end])
	} else {
		part.Number(b.Seq(start))
	}
	return part
}
