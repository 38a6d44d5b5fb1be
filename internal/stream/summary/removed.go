package summary

import (
	"slices"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/storage/table"
)

// deletedSince returns the times at which rows of the shape's tables were deleted after a sequence number.
func (s shape) deletedSince(snapshot *table.Snapshot, seq uint64) (times column.Ranges) {
	deletes, complete := snapshot.DeletesAfter(seq)
	if !complete {
		return column.Ranges{column.AllTime}
	}
	for _, d := range deletes {
		if slices.Contains(s.tables, plan.Table(d.Table)) {
			times = append(times, d.Times)
		}
	}
	return times.Union(nil)
}

// floors returns the lowest and the highest retention floor of the shape's tables.
func (s shape) floors(snapshot *table.Snapshot) (lowest, highest int64) {
	lowest, highest = column.MaxTime, column.MinTime
	for _, t := range s.tables {
		floor := snapshot.Floor(table.ID(t))
		lowest, highest = min(lowest, floor), max(highest, floor)
	}
	return lowest, highest
}

// withoutRemoved returns b, or a copy that no longer covers the days in which rows were
// deleted or that have wholly expired. A backfill builds them again from what is left.
func (b *body) withoutRemoved(s shape, snapshot *table.Snapshot) *body {
	var days column.Ranges
	for _, r := range s.deletedSince(snapshot, b.applied).Intersect(b.covered) {
		days = days.Extend(r.RoundOut(plan.Day))
	}
	floor, _ := s.floors(snapshot)
	if expired := (column.Range{Start: column.MinTime, End: column.Floor(floor, plan.Day)}); len(b.coarsest().cells.Within(expired)) > 0 {
		days = days.Union(column.Ranges{expired})
	}
	if len(days) == 0 {
		return b
	}
	return b.trimmed(s, b.states, column.Ranges{column.AllTime}.Subtract(days))
}
