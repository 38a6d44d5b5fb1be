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

// All returns every window, oldest first.
func (w *Windows) All(buckets Buckets) (all []Window) {
	for t := w.Range.Start; t < w.Range.End; t = buckets.Of(t).End {
		all = append(all, w.Of(buckets, t))
	}
	return all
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
		for _, window := range w.All(a.Buckets) {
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
