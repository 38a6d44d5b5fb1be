package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// Day is 24 hours, in nanoseconds.
const Day = int64(24 * time.Hour)

// MaxStep keeps the buckets around any row's time within 64 bits.
const MaxStep = 3650 * Day

// Buckets divides time. The zero value is one bucket that holds all of it.
type Buckets struct {
	Step int64 // at most MaxStep
	// Offset is added to a time before rounding it down to a multiple of Step.
	Offset int64
	// Calendar, if set, makes Step count days of this zone, which may have 23 or
	// 25 hours. Offset is then a number of days too.
	Calendar *time.Location
	// Shift moves every bucket this much earlier.
	Shift int64
	// Cuts, in ascending order, divide the buckets further.
	Cuts []int64
}

// Divides reports whether there may be more than one bucket.
func (b *Buckets) Divides() bool { return b.Step != 0 || len(b.Cuts) > 0 }

// Of returns the bucket that holds t.
func (b *Buckets) Of(t int64) column.Range {
	bucket := column.AllTime
	if b.Step != 0 {
		bucket = b.stepOf(t + b.Shift)
		bucket = column.Range{Start: bucket.Start - b.Shift, End: bucket.End - b.Shift}
	}
	if len(b.Cuts) == 0 {
		return bucket
	}
	next, _ := slices.BinarySearch(b.Cuts, t+1)
	if next > 0 {
		bucket.Start = max(bucket.Start, b.Cuts[next-1])
	}
	if next < len(b.Cuts) {
		bucket.End = min(bucket.End, b.Cuts[next])
	}
	return bucket
}

func (b *Buckets) stepOf(t int64) column.Range {
	if b.Calendar == nil {
		start := column.Floor(t+b.Offset, b.Step) - b.Offset
		return column.Range{Start: start, End: start + b.Step}
	}
	day := column.Floor(wallClock(t, b.Calendar)+b.Offset, b.Step) - b.Offset
	// Clocks that go back across midnight make the date alone unreliable.
	for t < Midnight(day, b.Calendar) {
		day -= b.Step
	}
	for t >= Midnight(day+b.Step, b.Calendar) {
		day += b.Step
	}
	return column.Range{Start: Midnight(day, b.Calendar), End: Midnight(day+b.Step, b.Calendar)}
}

// RoundOut returns the buckets that hold some of these times.
func (b *Buckets) RoundOut(times column.Ranges) (whole column.Ranges) {
	for _, r := range times {
		whole = whole.Extend(column.Range{Start: b.Of(r.Start).Start, End: b.Of(min(r.End, column.MaxTime-b.Shift) - 1).End})
	}
	return whole
}

// wallClock returns what the zone's clocks show at t, as if it were UTC.
func wallClock(t int64, zone *time.Location) int64 {
	_, offset := time.Unix(0, t).In(zone).Zone()
	return t + int64(offset)*int64(time.Second)
}

// Midnight returns the first instant at which the zone's clocks reach a date,
// given as its midnight in UTC. Some zones skip midnight, and some pass it twice.
func Midnight(date int64, zone *time.Location) int64 {
	at := time.Unix(0, date-Day).In(zone)
	for {
		_, offset := at.Zone()
		_, end := at.ZoneBounds()
		reached := max(date-int64(offset)*int64(time.Second), at.UnixNano())
		if end.IsZero() || time.Unix(0, reached).Before(end) || !end.After(at) {
			return reached
		}
		at = end
	}
}

// Count returns about how many buckets touch r: exactly, unless they follow a calendar.
func (b *Buckets) Count(r column.Range) uint64 {
	if r.Empty() {
		return 0
	} else if b.Step == 0 {
		return 1
	}
	span := uint64(b.Of(r.End-1).Start - b.Of(r.Start).Start)
	return (span+uint64(b.Step)/2)/uint64(b.Step) + 1
}

func (b *Buckets) String() string {
	switch {
	case b.Step == 0 && len(b.Cuts) > 0:
		return fmt.Sprintf("%d uneven buckets", len(b.Cuts))
	case b.Step == 0:
		return "none"
	case b.Calendar != nil:
		return fmt.Sprintf("%dd in %s", b.Step/Day, b.Calendar)
	case b.Offset != 0:
		return fmt.Sprintf("%s offset by %s", time.Duration(b.Step), time.Duration(b.Offset))
	}
	return time.Duration(b.Step).String()
}
