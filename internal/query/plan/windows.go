package plan

import (
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// Windows makes the points of an aggregate draw on rows outside their buckets. The input must then supply Reach.
type Windows struct {
	// Range holds the points. It must be closed if Width is set.
	Range column.Range
	// Width, unless zero, makes each point cover this long up to the end of its bucket.
	Width int64
	// Lookback gives each agg.Sequence its group's latest earlier sample, if that is at most this long before the window.
	Lookback int64
}

// Window is the rows of one point.
type Window struct {
	// Label is the start of its bucket.
	Label int64
	Rows  column.Range
	// Since is the earliest time of a sample that may be put before the rows.
	Since int64
}

// Of returns the window of the bucket that holds t.
func (w *Windows) Of(buckets Buckets, t int64) Window {
	bucket := buckets.Of(t)
	rows, start := bucket.Intersect(w.Range), bucket.Start
	if w.Width != 0 {
		rows.Start = earlier(bucket.End, w.Width)
	}
	if w.Width != 0 || buckets.Step == 0 {
		start = rows.Start
	}
	return Window{bucket.Start, rows, earlier(start, w.Lookback)}
}

func earlier(t, by int64) int64 { return max(t, column.MinTime+by) - by }

// Within returns the windows of the points at these times, oldest first.
func (w *Windows) Within(buckets Buckets, times column.Ranges) (windows []Window) {
	for _, r := range times {
		for t := r.Start; t < r.End; t = buckets.Of(t).End {
			windows = append(windows, w.Of(buckets, t))
		}
	}
	return windows
}

// Reach returns the times of all the rows that the windows need.
func (w *Windows) Reach(buckets Buckets) column.Range {
	if w.Range.Empty() || w.Range.Start <= column.MinTime {
		return w.Range
	}
	return column.Range{Start: w.Of(buckets, w.Range.Start).Since, End: w.Range.End}
}

// Panes returns how the rows are divided before they are joined into points: so that no window cuts a part.
func (a *Aggregate) Panes() Buckets {
	panes := a.Buckets
	switch w := a.Windows; {
	case w == nil:
	case w.Width == 0:
		panes.Cuts = []int64{w.Range.Start}
	default:
		for _, window := range w.Within(a.Buckets, column.Ranges{w.Range}) {
			panes.Cuts = append(panes.Cuts, window.Rows.Start)
		}
	}
	return panes
}

func (w *Windows) String() (text string) {
	if w != nil && w.Width != 0 {
		text += fmt.Sprintf(" sliding=%s", time.Duration(w.Width))
	}
	if w != nil && w.Lookback != 0 {
		text += fmt.Sprintf(" lookback=%s", time.Duration(w.Lookback))
	}
	return text
}

// Points returns the times for which an aggregate makes points, before any shift.
func (a *Aggregate) Points() column.Range {
	if a.Windows != nil {
		return a.Windows.Range
	} else if scan, ok := a.Input.(*Scan); ok {
		return scan.Times
	}
	return column.AllTime
}

// Reach returns the times of the rows that an aggregate on a scan needs for the points at these times.
func (a *Aggregate) Reach(points column.Ranges) (rows column.Ranges) {
	for _, r := range points {
		if a.Windows != nil && r.Start > column.MinTime {
			r.Start = a.Windows.Of(a.Buckets, r.Start).Since
		}
		rows = rows.Extend(r.Intersect(a.Input.(*Scan).Times))
	}
	return rows
}

// Reached returns the whole buckets whose points may depend on rows at these times.
func (a *Aggregate) Reached(rows column.Ranges) column.Ranges {
	var later column.Ranges
	for _, r := range rows {
		if w := a.Windows; w != nil {
			r.End += min(w.Lookback+w.Width, column.MaxTime-min(r.End, column.MaxTime))
		}
		later = later.Extend(r)
	}
	return a.Buckets.RoundOut(later)
}
