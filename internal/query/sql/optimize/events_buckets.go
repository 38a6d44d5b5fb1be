package optimize

import (
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/plan"
	"github.com/weirdb/weir/internal/query/sql/builtin"
)

// exactEpochs holds the times whose seconds a float can divide without crossing into the next bucket.
var exactEpochs = column.Range{Start: -(1 << 32) * int64(time.Second), End: (1 << 32) * int64(time.Second)}

// buckets returns those of a rounding, unless the clocks of its zone make them irregular where the scan has rows.
func (s *scanning) buckets(r builtin.Rounding) (plan.Buckets, bool) {
	const micro = int64(time.Microsecond)
	if !r.Monthly && r.Width > plan.MaxStep/micro {
		return plan.Buckets{}, false
	}
	fixed := plan.Buckets{Step: r.Width * micro, Offset: -r.Offset * micro}
	if r.Zone == nil {
		r.Zone = time.UTC
	}
	if r.Zone == time.UTC && !r.Monthly && !r.Inexact {
		return fixed, true
	} else if s.facts == nil {
		return plan.Buckets{}, false
	}
	times := s.scan.Times.Intersect(s.facts.Span())
	if times.Empty() {
		times = column.Range{End: 1}
	}
	if r.Monthly {
		return plan.Buckets{Cuts: monthStarts(r, times)}, !clockChanges(r.Zone, times, plan.Day).returnsToDate
	} else if r.Inexact {
		return fixed, times.Intersect(exactEpochs) == times
	}
	times.Start -= fixed.Step + plan.Day // The first bucket's start is shown too.
	switch changes := clockChanges(r.Zone, times, fixed.Step); {
	case !changes.any || r.KeepsOffset && !changes.uneven:
		fixed.Offset = (fixed.Offset + changes.first) % fixed.Step
		return fixed, true
	case fixed.Step%plan.Day == 0 && fixed.Offset%plan.Day == 0 && !changes.returnsToDate:
		fixed.Calendar = r.Zone
		return fixed, true
	}
	return plan.Buckets{}, false
}

// changes describes how a zone's clocks are set within a range.
type changes struct {
	// first is the offset at its start.
	first int64
	// uneven says that some change is not by whole steps, and returnsToDate that one goes back into the day before.
	any, uneven, returnsToDate bool
}

func clockChanges(zone *time.Location, times column.Range, step int64) changes {
	offsetAt := func(t time.Time) int64 {
		_, seconds := t.Zone()
		return int64(seconds) * int64(time.Second)
	}
	at := time.Unix(0, times.Start).In(zone)
	c := changes{first: offsetAt(at)}
	for {
		_, next := at.ZoneBounds()
		if next.IsZero() || !next.Before(time.Unix(0, times.End)) {
			return c
		} else if !next.After(at) {
			next = at.Add(24 * time.Hour) // Where rules give the changes, a period may seem to end early at the turn of a year.
		}
		before, after, t := offsetAt(at), offsetAt(next), next.UnixNano()
		c.any, c.uneven = c.any || before != after, c.uneven || (after-before)%step != 0
		c.returnsToDate = c.returnsToDate || column.Floor(t+after, plan.Day) < column.Floor(t-1+before, plan.Day)
		at = next
	}
}

// monthStarts returns the start of a range, and of each bucket of months that begins within it.
func monthStarts(r builtin.Rounding, times column.Range) []int64 {
	cuts := []int64{times.Start}
	year, month, _ := time.Unix(0, times.Start).In(r.Zone).Date()
	lastYear := time.Unix(0, times.End).UTC().Year() + 1
	for n := 12*int64(year) + int64(month); n/12 <= int64(lastYear); n++ {
		if (n-r.Offset)%r.Width != 0 {
			continue
		}
		if start := plan.Midnight(time.Date(int(n/12), time.Month(n%12+1), 1, 0, 0, 0, 0, time.UTC).UnixNano(), r.Zone); start > times.Start && start < times.End {
			cuts = append(cuts, start)
		}
	}
	return cuts
}
