package table

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// ErrTooOld refuses a difference from a number that Options.Hold has passed.
var ErrTooOld = errors.New("the rows needed are no longer kept")

// Added returns the rows numbered in (from, to] that no delete up to the latter removed, in blocks whose
// bounds meet sel. With Removed it gives the exact difference between the two numbers, which is
// the same in every later snapshot and however it is cut into steps.
//
// Retention takes nothing away: expired rows are included, and a delete does not remove a row that had
// expired before it. Only when from is 0 are the rows below the floor left out, unless Replay was called.
func (s *Snapshot) Added(ctx context.Context, id ID, from, to uint64, sel column.Selection) ([]column.Block, error) {
	if err := s.checkSpan(id, from, to); err != nil || from == to {
		return nil, err
	}
	sel.AfterSeq = max(sel.AfterSeq, from)
	blocks, err := s.addedMask(id, from, to).blocks(ctx, s.view, id, sel, to)
	if err != nil {
		return nil, err
	}
	return numbered(ctx, blocks, from, to, &sel)
}

// Replay makes a difference from 0 like any other, for a reader that has followed the store since it was empty.
// It must be called before the snapshot is used.
func (s *Snapshot) Replay() { s.replays = true }

func (s *Snapshot) addedMask(id ID, from, to uint64) mask {
	pending := s.view.pendingDeletes()
	m := s.store.maskOf(id, pending, from, to).sparingExpired()
	if from == 0 && !s.replays {
		// It must include what a later delete will remove, whatever the floor is by now.
		m.floor = s.Floor(id)
		for _, d := range s.store.maskOf(id, pending, to, math.MaxUint64).deletes {
			m.floor = min(m.floor, d.Floor)
		}
	}
	return m
}

// Removed returns the rows numbered up to from that a delete in (from, to] removed, in blocks whose
// bounds meet sel. Rows that had expired before the delete are not among them.
func (s *Snapshot) Removed(ctx context.Context, id ID, from, to uint64, sel column.Selection) ([]column.Block, error) {
	if err := s.checkSpan(id, from, to); err != nil || from == 0 {
		return nil, err
	}
	pending := s.view.pendingDeletes()
	removing := s.store.maskOf(id, pending, from, to).sparingExpired()
	var reach column.Range
	for _, d := range removing.deletes {
		reach = reach.Hull(d.Times)
	}
	if reach.Empty() {
		return nil, nil
	}
	sel.Times = sel.Times.Subtract(column.Ranges{{Start: math.MinInt64, End: reach.Start}, {Start: reach.End, End: math.MaxInt64}})
	before, err := s.store.maskOf(id, pending, 0, from).blocks(ctx, s.view, id, sel, from)
	if err != nil {
		return nil, err
	}
	var removed []column.Block
	for _, block := range before {
		var keys rowKeys
		dead, err := removing.dead(ctx, block)
		if err == nil && dead != nil {
			removed, err = appendPicked(ctx, removed, block, &keys, &sel, func(row int) bool { return dead[row] && uint64(keys.seqs[row]) <= from })
		}
		if err != nil {
			return nil, err
		}
	}
	return removed, nil
}

func (s *Snapshot) checkSpan(id ID, from, to uint64) error {
	oldest := from
	if from == 0 {
		oldest = to
	}
	switch released := s.view.catalog.Released; {
	case from > to || to > s.Seq():
		return fmt.Errorf("no difference of %s goes from %d to %d in a snapshot at %d", id, from, to, s.Seq())
	case from < to && oldest < released:
		return fmt.Errorf("the difference of %s from %d to %d: %w; they are from %d on", id, from, to, ErrTooOld, released)
	}
	return nil
}

// sparingExpired narrows each delete to the rows that had not expired before it.
func (m mask) sparingExpired() mask {
	for i := range m.deletes {
		d := &m.deletes[i]
		d.Pending = new(*d.Pending)
		d.Pending.Times.Start = max(d.Pending.Times.Start, d.Floor)
	}
	m.deletes = slices.DeleteFunc(m.deletes, func(d Delete) bool { return d.Pending.Times.Empty() })
	return m
}

// numbered keeps the rows in (from, to], reusing the slice.
func numbered(ctx context.Context, blocks []column.Block, from, to uint64, sel *column.Selection) (kept []column.Block, err error) {
	kept = blocks[:0]
	for _, block := range blocks {
		var keys rowKeys
		switch bounds := block.Bounds(); {
		case bounds.MinSeq > to:
		case bounds.MinSeq > from && bounds.MaxSeq <= to:
			kept = append(kept, block)
		default:
			kept, err = appendPicked(ctx, kept, block, &keys, sel, func(row int) bool { return from < uint64(keys.seqs[row]) && uint64(keys.seqs[row]) <= to })
			if err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

// appendPicked appends the rows of a block that pass a test, which may use keys, if their bounds meet sel.
func appendPicked(ctx context.Context, dst []column.Block, block column.Block, keys *rowKeys, sel *column.Selection, passes func(row int) bool) ([]column.Block, error) {
	if err := keys.load(ctx, block); err != nil {
		return nil, err
	}
	var rows []uint16
	for row := range keys.seqs {
		if passes(row) {
			rows = append(rows, uint16(row))
		}
	}
	return appendMasked(dst, block, rows, *keys, sel), nil
}
