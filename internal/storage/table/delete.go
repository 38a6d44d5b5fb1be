package table

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// maxPendingDeletes bounds the filters that a query may have to run on a block.
	maxPendingDeletes = 32
	// holdPoll is how often a delete that finds too many pending looks at the hold again.
	holdPoll = 20 * time.Millisecond
	// MaxConditionBytes bounds a delete's filter and text together, which manifests repeat while it is pending.
	MaxConditionBytes = 512 << 10
)

// Deleted says that a delete is durable and visible. One that has nothing to
// remove is not stored, and Seq is then the number up to which it looked.
type Deleted struct {
	Seq  uint64
	Rows int64
}

// tally describes the visible rows, up to a number, that meet a condition.
type tally struct {
	seq   uint64
	rows  int64
	times column.Range
}

func (t *tally) cover(r column.Range) {
	if !r.Empty() {
		t.times = t.times.Hull(r)
	}
}

// Count returns how many rows Delete would remove now.
func (s *Store) Count(ctx context.Context, id ID, c Condition) (int64, error) {
	rec, err := s.newDeleteRecord(id, c)
	if err == nil {
		err = s.catchUp(ctx, rec)
	}
	if err != nil {
		return 0, fmt.Errorf("count in %.140s: %w", id, err)
	}
	return rec.found.rows, nil
}

// Delete removes the rows that meet c and were committed before it. After an
// error that does not match ErrInDoubt, none are removed.
func (s *Store) Delete(ctx context.Context, id ID, c Condition) (Deleted, error) {
	rec, err := s.newDeleteRecord(id, c)
	if err == nil {
		err = s.commitDelete(ctx, rec)
	}
	if err != nil {
		s.noteFailure(&s.counters.DeleteFailures, err)
		return Deleted{}, fmt.Errorf("delete from %.140s: %w", id, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters.Deletes++
	s.counters.DeletedRows += rec.found.rows
	return Deleted{Seq: rec.seq, Rows: rec.found.rows}, nil
}

func (s *Store) newDeleteRecord(id ID, c Condition) (*deleteRecord, error) {
	if size := len(c.Filter) + len(c.Text); size > MaxConditionBytes {
		return nil, fmt.Errorf("a condition of %d bytes passes the limit of %d", size, MaxConditionBytes)
	}
	if err := id.Validate(); err != nil {
		return nil, err
	}
	return &deleteRecord{table: id, condition: &c}, s.compile(&c)
}

// commitDelete counts in three steps, each shorter than the last: without locks,
// with seals held off, and when the record is applied.
func (s *Store) commitDelete(ctx context.Context, rec *deleteRecord) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.working.Done()
	select {
	case s.deleting <- struct{}{}:
		defer func() { <-s.deleting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.readyToWrite(ctx); err != nil {
		return err
	}
	if err := s.makeRoomForDelete(ctx); err != nil {
		return err
	}
	if err := s.catchUp(ctx, rec); err != nil {
		return err
	}
	return s.maintain(ctx, func(ctx context.Context) error {
		if err := s.catchUp(ctx, rec); err != nil {
			return err
		}
		if rec.found.rows > 0 || s.mayEraseHidden(ctx, rec) {
			var err error
			if rec.floor, err = s.floorForDelete(ctx, rec.table); err != nil {
				return err
			}
			return s.log.Append(ctx, rec.encode())
		}
		// It takes effect at its last snapshot, so rows committed since come after it.
		// A newer writer may have rows that match, which only the append would have shown.
		rec.seq = rec.found.seq
		return s.manifests.Confirm(ctx)
	})
}

// mayEraseHidden reports whether a delete that matches no visible row is still needed:
// for expired rows that are stored, or for a segment that earlier deletes are stuck on.
// It needs the maintenance lock.
func (s *Store) mayEraseHidden(ctx context.Context, rec *deleteRecord) bool {
	v, sel := s.currentView(), rec.condition.selection()
	sel.Times = sel.Times.Subtract(column.Ranges{{Start: v.catalog.floor(rec.table).Time, End: math.MaxInt64}})
	if o := v.catalog.offloaded(rec.table); o != nil && !o.Times.Empty() && len(sel.Times.Overlapping(o.Times)) > 0 {
		return true
	}
	hidden := &deleteRecord{condition: rec.condition}
	matches := func(blocks []column.Block, err error) bool {
		return err != nil || s.countBlocks(ctx, hidden, blocks) != nil || hidden.found.rows > 0
	}
	for _, entry := range v.catalog.tables[rec.table] {
		if rec.condition.coversSegment(&entry.file.Info) || entry.mayHold(&sel) && matches(entry.file.reader.Blocks(ctx, nil, sel)) {
			return true
		}
	}
	return slices.ContainsFunc(v.heads(), func(h *head) bool { return matches(h.tables[rec.table].appendBlocks(nil, &sel), nil) })
}

// makeRoomForDelete helps to apply earlier deletes while there are too many.
func (s *Store) makeRoomForDelete(ctx context.Context) error {
	deadline := time.Now().Add(s.options.RoomWait)
	for more := true; len(s.currentView().pendingDeletes()) >= maxPendingDeletes; {
		if v := s.currentView(); !more && (v.catalog.Released < v.catalog.Seq || s.options.Offloading != nil) && ctx.Err() == nil {
			time.Sleep(holdPoll) // The hold or the loader may pass them soon.
			more = true
		}
		if !more || time.Now().After(deadline) {
			return fmt.Errorf("%w: %d earlier deletes are still being applied", ErrOverloaded, maxPendingDeletes)
		}
		err := s.maintain(ctx, func(ctx context.Context) (err error) {
			more, err = s.applyDeletes(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("apply earlier deletes: %w", err)
		}
	}
	return nil
}

// catchUp extends the record's tally to the latest rows. It goes a segment at a
// time, since a block keeps its decoded dictionaries in memory.
func (s *Store) catchUp(ctx context.Context, rec *deleteRecord) error {
	snapshot := s.Snapshot()
	defer snapshot.Release()
	if err := s.countAway(ctx, rec, snapshot); err != nil {
		return err
	}
	v := snapshot.view
	m := s.newMask(v.catalog, rec.table, v.pendingDeletes())
	sel := m.aboveFloor(rec.uncounted())
	for _, entry := range v.catalog.tables[rec.table] {
		if !entry.mayHold(&sel) {
			continue
		}
		if err := s.countSegment(ctx, rec, m.within(entry.file), entry.file, &sel); err != nil {
			return err
		}
	}
	blocks, err := m.appendUnsealed(ctx, nil, v, rec.table, &sel)
	if err != nil {
		return err
	}
	if err := s.countBlocks(ctx, rec, blocks); err != nil {
		return err
	}
	rec.found.seq = snapshot.Seq()
	return nil
}

func (rec *deleteRecord) uncounted() column.Selection {
	sel := rec.condition.selection()
	sel.AfterSeq = rec.found.seq
	return sel
}

// countSegment reads a segment that the delete covers only to leave out rows that
// are dead already. If damage prevents that, they count too.
func (s *Store) countSegment(ctx context.Context, rec *deleteRecord, m mask, file *segmentFile, sel *column.Selection) error {
	before := rec.found
	covered := file.Info.MinSeq > before.seq && rec.condition.coversSegment(&file.Info)
	if !covered || !m.spares(file.Info.MinTime) {
		blocks, err := m.appendSealed(ctx, nil, file, sel)
		if err == nil {
			err = s.countBlocks(ctx, rec, blocks)
		}
		if !covered || !isCorrupt(err) {
			return err
		}
	}
	rec.found = before
	rec.found.rows += int64(file.Info.Rows)
	rec.found.cover(file.Info.Times())
	return nil
}

func (s *Store) countBlocks(ctx context.Context, rec *deleteRecord, blocks []column.Block) error {
	for _, block := range blocks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := s.countBlock(ctx, rec, block); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) countBlock(ctx context.Context, rec *deleteRecord, block column.Block) error {
	found := &rec.found
	if bounds := block.Bounds(); rec.condition.covers(bounds) && bounds.MinSeq > found.seq {
		found.rows += int64(bounds.Rows)
		found.cover(bounds.Times())
		return nil
	}
	var keys rowKeys
	return s.matches.matches(ctx, rec.condition, block, &keys, func(row int) {
		if uint64(keys.seqs[row]) > found.seq {
			found.rows++
			found.cover(column.Range{Start: keys.times[row], End: keys.times[row] + 1})
		}
	})
}

// addDelete numbers a delete and adds it to v.active, which is not yet published.
// It does no I/O and cannot fail, so where it cannot count it widens Times instead.
func (s *Store) addDelete(v view, rec *deleteRecord) {
	sel := rec.uncounted()
	for _, entry := range v.catalog.tables[rec.table] {
		if entry.mayHold(&sel) { // only in replay, or after a put in doubt
			rec.found.cover(entry.times.Intersect(rec.condition.Times))
		}
	}
	if o := v.catalog.offloaded(rec.table); o != nil && o.Through > rec.found.seq {
		rec.found.cover(o.Times.Intersect(rec.condition.Times))
	}
	for _, h := range v.heads() {
		for _, block := range h.tables[rec.table].appendBlocks(nil, &sel) {
			if s.countBlock(s.life, rec, block) != nil {
				rec.found.cover(block.Bounds().Times().Intersect(rec.condition.Times))
			}
		}
	}
	h := v.active
	h.Seq++
	rec.seq = h.Seq
	h.deletes = append(h.deletes, Delete{Seq: h.Seq, Table: rec.table, Times: rec.found.times, Floor: rec.floor, Pending: rec.condition})
}
