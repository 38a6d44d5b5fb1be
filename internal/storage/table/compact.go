package table

import (
	"context"
	"fmt"
	"math/bits"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// fanIn is how many segments of like size the background waits for, and the
	// ratio between tiers. A row is rewritten about once in each tier.
	fanIn = 4
	// lowestTierBytes is the size below which rewriting costs no more than a put.
	lowestTierBytes = 64 << 10
	// maxCompactionInputs bounds how long a compaction can delay a seal.
	maxCompactionInputs = 32
)

// Compact folds each day's small segments together, without waiting, as the
// background does, for several of like size. Full-size segments are left alone.
func (s *Store) Compact(ctx context.Context) error {
	return s.maintainInSteps(ctx, func(ctx context.Context) (bool, error) {
		if err := s.claim(ctx); err != nil {
			return false, err
		}
		return s.compactNext(ctx, true)
	})
}

// compactNext folds one group of segments, and reports whether there was one.
func (s *Store) compactNext(ctx context.Context, eager bool) (bool, error) {
	current := s.currentView().catalog
	inputs := pickCompaction(current.segments, s.options.SegmentBytes, eager)
	if inputs == nil {
		return false, nil
	}
	if err := s.fold(ctx, current, inputs); err != nil {
		err = fmt.Errorf("compact %s: %w", inputs[0].Table, err)
		s.noteFailure(&s.counters.CompactionFailures, err)
		s.discardUnpublished(ctx)
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counters.Compactions++
	return true, nil
}

// fold replaces segments of one table with new ones that hold their live rows.
func (s *Store) fold(ctx context.Context, current *catalog, inputs []*segmentFile) error {
	var batches []*column.Batch
	var size int64
	for _, input := range inputs {
		decoded, err := s.readSegment(ctx, input.segmentEntry)
		if err != nil {
			input.damaged = isCorrupt(err)
			return err
		}
		batches, size = append(batches, decoded...), size+input.Info.DecodedSize
	}
	id := inputs[0].Table
	written, removed, err := s.writeLive(ctx, id, batches, size, s.newMask(current, id, current.pending), current.Seq)
	if err != nil {
		return err
	}
	return s.publish(ctx, current.with(append(without(current.segments, inputs), written...), removed))
}

// pickCompaction returns segments of one table and day whose decoded size is at
// most budget, or nil. A segment is small if fanIn of its size fit the budget.
func pickCompaction(segments []*segmentFile, budget int64, eager bool) []*segmentFile {
	type class struct {
		table ID
		day   int64
		tier  int
	}
	classOf := func(file *segmentFile) class {
		if eager {
			return class{table: file.Table, day: file.day()}
		}
		return class{file.Table, file.day(), (bits.Len64(uint64(file.Info.DecodedSize/lowestTierBytes)) + 1) / 2}
	}
	needed := fanIn
	if eager {
		needed = 2
	}
	groups := map[class][]*segmentFile{}
	var ready *class
	for _, file := range segments {
		if file.damaged || file.Info.DecodedSize > budget/fanIn {
			continue
		}
		c := classOf(file)
		if groups[c] = append(groups[c], file); ready == nil && len(groups[c]) == needed {
			ready = &c
		}
	}
	if ready == nil {
		return nil
	}
	inputs := groups[*ready]
	for i, file := range inputs {
		if budget -= file.Info.DecodedSize; budget < 0 || i == maxCompactionInputs {
			return inputs[:i]
		}
	}
	return inputs
}
