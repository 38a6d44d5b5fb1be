package ingest

import (
	"io"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/lineproto"
	"github.com/weirdb/weir/internal/ingest/records"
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
	// SkipLarge is that of lineproto.Options.
	SkipLarge bool
	// Extract and Hold are those of records.Options.
	Extract bool
	Hold    input.Hold
}

var precisions = map[string]time.Duration{
	"": 0, "n": time.Nanosecond, "ns": time.Nanosecond, "u": time.Microsecond, "us": time.Microsecond,
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour,
}

// ParsePrecision returns the unit of timestamps, which is zero for "".
func ParsePrecision(precision string) (time.Duration, error) {
	return choose(precisions, precision, input.Style{}, "precision", "n, u, ms, s, m or h")
}

// ReadPoints is Read for line protocol, except that a bad line is refused and reported, not stored.
func ReadPoints(r io.Reader, o PointOptions, emit func(*column.Batch) error) (Report, error) {
	unit, err := ParsePrecision(o.Precision)
	if err != nil {
		return rows.NewReport(), err
	}
	w := workspaces.Get().(*workspace)
	report, err := records.Write(records.Options{Now: o.Now, Extract: o.Extract, Hold: o.Hold}, emit, func(out *records.Writer) {
		out.Fail(w.in.Open(r, input.Options{MaxBytes: o.MaxBytes, KeepCR: true}))
		lineproto.Read(&w.in, lineproto.Options{Unit: unit, SourceTag: o.SourceTag, SkipLarge: o.SkipLarge}, out)
	})
	if line, _ := w.in.NotUTF8(); line != 0 {
		report.Notef("text that is not UTF-8, as on line %d, is read as Windows-1252", line)
	}
	w.in.Close()
	workspaces.Put(w)
	return report, err
}
