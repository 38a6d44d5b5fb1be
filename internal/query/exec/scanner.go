package exec

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// sparseAfter so many blocks have been ruled out, the neighbours of one that is not are unlikely to be read either.
const sparseAfter = 16

// scanner is one worker of a scan.
type scanner struct {
	filter *expr.Expr
	wants  func(column.Bounds) bool
	next   consumer
	picked []uint16
	// skipped counts the blocks ruled out since the last that was not.
	skipped int
}

func (s *scanner) readAll(ctx context.Context, tasks []task) error {
	for i := range tasks {
		if s.wants != nil && !s.wants(tasks[i].bounds) {
			continue
		}
		if err := s.read(ctx, &tasks[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) read(ctx context.Context, t *task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if may, err := expr.MayMatch(ctx, s.filter, t.block); err != nil || !may {
		t.piece.SkippedRows.Add(int64(t.bounds.Rows))
		s.skipped++
		return err
	}
	if s.skipped >= sparseAfter {
		ctx = column.Sparsely(ctx)
	}
	s.skipped = 0
	span := t.bounds.Times()
	wanted := t.piece.Times.Overlapping(span)
	if len(wanted) == 1 && wanted[0].Intersect(span) == span {
		return s.send(ctx, t, expr.All(t.block))
	}
	times, err := t.block.Column(ctx, column.TimeName)
	if err != nil || len(wanted) == 0 {
		return err
	}
	rows := expr.All(t.block)
	if t.bounds.BySeries {
		rows.Picked = s.pickTimes(times.Ints(), wanted)
		return s.send(ctx, t, rows)
	}
	for i := 0; i < len(wanted) && err == nil; i++ {
		rows.Start, _ = slices.BinarySearch(times.Ints(), wanted[i].Start)
		rows.End, _ = slices.BinarySearch(times.Ints(), wanted[i].End)
		err = s.send(ctx, t, rows)
	}
	return err
}

// pickTimes selects the rows at the wanted times, which ascend only within each series.
func (s *scanner) pickTimes(times []int64, wanted column.Ranges) []uint16 {
	picked, n := column.Resize(s.picked, len(times)), 0
	at := 0
	for row, t := range times {
		if row > 0 && t < times[row-1] {
			at = 0
		}
		for at < len(wanted)-1 && t >= wanted[at].End {
			at++
		}
		if picked[n] = uint16(row); t >= wanted[at].Start && t < wanted[at].End {
			n++
		}
	}
	s.picked = picked
	return picked[:n]
}

func (s *scanner) send(ctx context.Context, t *task, rows expr.Rows) error {
	after, through := t.piece.AfterSeq, cmp.Or(t.piece.throughSeq, math.MaxUint64)
	if (t.bounds.MinSeq <= after || t.bounds.MaxSeq > through) && rows.Len() > 0 {
		if err := s.keepBetween(ctx, &rows, after, through); err != nil {
			return err
		}
	}
	if rows.Len() == 0 {
		return nil
	}
	t.piece.Rows.Add(int64(rows.Len()))
	return s.next(ctx, rows)
}

// keepBetween may narrow in place, since a row is written no later than it is read.
func (s *scanner) keepBetween(ctx context.Context, rows *expr.Rows, afterSeq, throughSeq uint64) error {
	seqs, err := rows.From.Column(ctx, column.SeqName)
	if err != nil {
		return err
	}
	s.picked = slices.Grow(s.picked[:0], 1) // Never nil, which would pick every row.
	for i := range rows.Len() {
		if row := rows.Row(i); seqs.Words[row] > afterSeq && seqs.Words[row] <= throughSeq {
			s.picked = append(s.picked, uint16(row))
		}
	}
	rows.Picked = s.picked
	return nil
}
