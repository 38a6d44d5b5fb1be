package table

import (
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// A batch of this many rows or bytes scans at full speed and is never merged.
	// Raising them would copy more of bulk ingest on the commit path.
	largeBatchRows  = 512
	largeBatchBytes = 256 << 10
	// mergeEvery spreads the fixed cost of a merge over this many small batches.
	mergeEvery = 16
	// shelfBatches is how many large batches a scan can skip with one comparison.
	shelfBatches = 32
)

// head is the unsealed rows of a stretch of the log. A published head never
// changes. Its successor shares its slices, and only appends to them.
type head struct {
	progress
	tables      map[ID]headTable
	deletes     []Delete
	rows, bytes int64
	guestBytes  int64 // the part of bytes that a snapshot does not hold
	logObjects  int   // those with records; 0 means there is nothing to seal
	logBytes    int64
	started     time.Time
}

type headTable struct {
	large   []*column.Batch
	shelves []extent        // of each full run of shelfBatches in large
	small   []*column.Batch // in order of sequence number within each source
	// smallLeft is how many small batches the last merge left. Waiting for that
	// to double keeps merging amortised when there are many sources.
	smallLeft int
	written   int64 // the bytes of the batches as they came, which is about what the log holds
}

// extent bounds rows of any sources.
type extent struct {
	times  column.Range
	maxSeq uint64
}

func (e extent) mayHold(sel *column.Selection) bool {
	return e.maxSeq > sel.AfterSeq && len(sel.Times.Overlapping(e.times)) > 0
}

func extentOf(batches []*column.Batch) (e extent) {
	for _, b := range batches {
		e.times, e.maxSeq = e.times.Hull(b.Bounds().Times()), max(e.maxSeq, b.MaxSeq)
	}
	return e
}

// add numbers the rows of a record and adds them to a head not yet published.
func (h *head) add(rec *rowsRecord) {
	h.bytes += rec.bytes()
	if len(rec.batches) > 0 {
		t := h.tables[rec.table]
		for _, b := range rec.batches {
			b.Number(h.Seq + 1)
			h.Seq, h.rows = b.MaxSeq, h.rows+int64(b.Len())
			t.written += b.Bytes()
			t.add(b)
		}
		if len(t.small) >= 2*t.smallLeft+mergeEvery {
			h.bytes += t.mergeSmall()
		}
		h.tables[rec.table] = t
	}
	rec.lastSeq = h.Seq
	if rec.key != nil {
		rec.key.seq = h.Seq
	}
}

func (t *headTable) add(b *column.Batch) {
	if b.Len() < largeBatchRows && b.Bytes() < largeBatchBytes {
		t.small = append(t.small, b)
		return
	}
	if t.large = append(t.large, b); len(t.large)%shelfBatches == 0 {
		t.shelves = append(t.shelves, extentOf(t.large[len(t.large)-shelfBatches:]))
	}
}

// mergeSmall merges each source's small batches, and returns the change in bytes.
func (t *headTable) mergeSmall() (growth int64) {
	pending := slices.Clone(t.small)
	slices.SortStableFunc(pending, func(a, b *column.Batch) int { return strings.Compare(a.Source, b.Source) })
	t.small = nil
	for len(pending) > 0 {
		end := 1
		for end < len(pending) && pending[end].Source == pending[0].Source {
			end++
		}
		start := mergeStart(pending[:end])
		t.small = append(t.small, pending[:start]...)
		if start < end {
			growth -= totalBytes(pending[start:end])
			for _, b := range column.Merge(pending[start:end]) {
				growth += b.Bytes()
				t.add(b)
			}
		}
		pending = pending[end:]
	}
	t.smallLeft = len(t.small)
	return growth
}

// mergeStart returns the first batch that is at most twice the size of all after
// it, or len(batches). Merging from there copies a row a logarithmic number of times.
func mergeStart(batches []*column.Batch) int {
	start, laterRows := len(batches), 0
	for i, b := range slices.Backward(batches) {
		if b.Len() <= 2*laterRows {
			start = i
		}
		laterRows += b.Len()
	}
	return start
}

func totalBytes(batches []*column.Batch) (size int64) {
	for _, b := range batches {
		size += b.Bytes()
	}
	return size
}

func (t headTable) appendBlocks(dst []column.Block, sel *column.Selection) []column.Block {
	for i, shelf := range t.shelves {
		if shelf.mayHold(sel) {
			dst = appendSelected(dst, t.large[i*shelfBatches:][:shelfBatches], sel)
		}
	}
	return appendSelected(appendSelected(dst, t.large[len(t.shelves)*shelfBatches:], sel), t.small, sel)
}

func appendSelected(dst []column.Block, batches []*column.Batch, sel *column.Selection) []column.Block {
	for _, b := range batches {
		if b.MaxSeq > sel.AfterSeq && sel.MayHold(b.Bounds()) {
			dst = append(dst, b)
		}
	}
	return dst
}
