package series

import (
	"time"

	"github.com/weirdb/weir/internal/query/column"
)

// A window should be narrow, so that a short range decodes little besides itself,
// yet give each series enough samples to repay its header, and fill a tile.
const (
	minWindowSamples = 56
	minWindowRows    = column.MaxRows / 2
)

// windowWidths each divide the next, so that a merge never cuts a full window.
var windowWidths = [...]time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 24 * time.Hour, 8 * 24 * time.Hour, 64 * 24 * time.Hour,
}

// windowing cuts time into numbered windows. With no width there is only one.
type windowing struct{ start, width int64 }

// chooseWindows returns the windows for rows of this many series. There are about
// as many as the rows fill, however far apart their times are.
func chooseWindows(rows column.Bounds, series int) windowing {
	span := float64(rows.MaxTime) - float64(rows.MinTime)
	needed := float64(max(minWindowSamples*series, minWindowRows))
	for _, width := range windowWidths {
		if float64(width) < span && float64(rows.Rows)*float64(width) >= needed*span {
			return windowing{column.Floor(rows.MinTime, int64(width)), int64(width)}
		}
	}
	return windowing{}
}

func (w windowing) window(time int64) uint32 {
	if w.width == 0 {
		return 0
	}
	return uint32(uint64(time-w.start) / uint64(w.width))
}

// position orders rows by window and then by series.
type position uint64

func positionOf(window, series uint32) position { return position(window)<<32 | position(series) }

// pastTheEnd comes after every row.
const pastTheEnd = ^position(0)
