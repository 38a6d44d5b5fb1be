package ingest

import (
	"io"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/lineproto"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

// PointOptions say how to read line protocol. All may be left zero.
type PointOptions struct {
	Precision string    // n, u, ms, s, m or h; "" chooses by each timestamp's size
	Now       time.Time // the time of points that have none; zero is the clock's
	MaxBytes  int64     // zero for no limit
	// SourceTag names the tag that gives a point its source. Without it, the measurement does.
	SourceTag string
}

var precisions = map[string]time.Duration{
	"": 0, "n": time.Nanosecond, "ns": time.Nanosecond, "u": time.Microsecond, "us": time.Microsecond,
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
}

// ReadPoints is Read for line protocol, except that a bad line is only reported, not stored.
func ReadPoints(r io.Reader, o PointOptions, emit func(*column.Batch) error) (Report, error) {
	report := rows.NewReport()
	unit, err := choose(precisions, o.Precision, input.Style{}, "precision", "n, u, ms, s, m or h")
	if err != nil {
		return report, err
	}
	w := workspaces.Get().(*workspace)
	if err = w.in.Open(r, input.Options{MaxBytes: o.MaxBytes, KeepCR: true}); err == nil {
		err = lineproto.Read(&w.in, lineproto.Options{Unit: unit, Now: arrival(o.Now), SourceTag: o.SourceTag}, &report, emit)
	}
	if line, _ := w.in.NotUTF8(); line != 0 {
		report.Notef("text that is not UTF-8, as on line %d, is read as Windows-1252", line)
	}
	w.in.Close()
	workspaces.Put(w)
	return report, err
}
