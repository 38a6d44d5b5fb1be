package summary

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/query/agg"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/exec"
	"github.com/weirdb/weir/internal/query/grid"
	"github.com/weirdb/weir/internal/query/plan"
)

// mend rebuilds the states that late samples have broken: one series' cell in the finest tier
// from its rows, and in each other tier from the one before. Until then, queries mend their own copies.
func (b *body) mend(ctx context.Context, run *exec.Run, s *summary, changes []change) error {
	for level, t := range b.tiers {
		var fromRows, fromFiner []exec.Break
		for _, broken := range exec.Breaks(t.cells, b.touched(level, changes)) {
			if level > 0 && b.tiers[level-1].since <= broken.Cell.Start {
				fromFiner = append(fromFiner, broken)
			} else {
				fromRows = append(fromRows, broken)
			}
		}
		if len(fromRows) > 0 {
			apply, err := run.Mend(ctx, s.shape.scan(b.states), b.covered, b.grouping(s.shape, t), t.cells, fromRows)
			if err != nil {
				return err
			}
			s.alter(apply)
		}
		if len(fromFiner) > 0 {
			s.alter(func() { t.rebuild(fromFiner, b.tiers[level-1].cells) })
		}
	}
	return nil
}

func (b *body) grouping(s shape, t tier) exec.Grouping {
	return exec.Grouping{Buckets: plan.Buckets{Step: t.width}, Keys: s.keys, States: b.states}
}

// touched returns the cells of a tier into which changes went, if any of its states may be broken.
func (b *body) touched(level int, changes []change) (cells []*grid.Cell) {
	t := b.tiers[level]
	if !slices.ContainsFunc(t.cells.States, func(states agg.States) bool {
		ordered, ok := states.(agg.Ordered)
		return ok && ordered.EverBroken()
	}) {
		return nil
	}
	var times column.Ranges
	for _, c := range changes {
		if c.level > level || len(c.cells) == 0 {
			continue
		}
		for _, cell := range c.cells[level-c.level].Cells() {
			times = append(times, column.Range{Start: cell.Start, End: cell.Start + 1}.RoundOut(t.width))
		}
	}
	for _, r := range times.Union(nil) {
		cells = append(cells, t.cells.Within(r)...)
	}
	return cells
}

func (t tier) rebuild(breaks []exec.Break, finer *grid.Grid) {
	var moves []agg.Move
	for _, broken := range breaks {
		moves = moves[:0]
		for _, part := range finer.Within(column.Range{Start: broken.Cell.Start, End: broken.Cell.Start + t.width}) {
			if slot, ok := part.Find(broken.Member.Group); ok {
				moves = append(moves, agg.Move{From: slot, To: broken.Member.Slot})
			}
		}
		states := t.cells.States[broken.Column].(agg.Ordered)
		states.Clear(broken.Member.Slot)
		states.Merge(finer.States[broken.Column], moves)
	}
}
