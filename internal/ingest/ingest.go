// Package ingest turns the bytes that users send or import into batches of rows.
// Each format has a package of its own; this one chooses among them.
//
// Invariants:
//   - Reading streams, in bounded memory, whatever the size of the input.
//   - Read drops nothing: a line that does not parse is stored as text and reported.
//   - A value with two readings is settled by an option or by the rest of the
//     input, or the input is refused.
//   - Stored text is valid UTF-8, and stored times lie in column.AllTime.
//   - An error may come after some batches were emitted. A caller that promises
//     all or nothing holds them until the end.
package ingest

import (
	"cmp"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/jsonrows"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/table"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// The limits on an input.
const (
	MaxRequestBytes = input.MaxRequestBytes // after decompression; a server passes it as MaxBytes
	MaxRowBytes     = input.MaxRowBytes
	MaxDepth        = input.MaxDepth
)

type (
	// Report says what became of an input.
	Report = rows.Report
	// LineError is the fault in one line.
	LineError = rows.LineError
	// Refusal counts the rows that were left out for one cause.
	Refusal = rows.Refusal
	// LimitError refuses an input that exceeds a limit.
	LimitError = input.LimitError
	// InputError refuses a bad option, an ambiguous input or a broken stream.
	InputError = input.Error
)

// Options say how to read an input. All but Source may be left zero.
type Options struct {
	Source    string
	Format    string         // json, csv, tsv, logfmt, access or text; "" detects
	TimeField string         // replaces the usual names
	Zone      *time.Location // of times that have none; nil is UTC
	Now       time.Time      // the arrival time; zero is the clock's
	DateOrder string         // dmy, mdy or ymd; "" takes it from the input
	Decimal   string         // point or comma; "" takes it from the input
	Encoding  string         // a name such as windows-1251; "" detects
	MaxBytes  int64          // zero for no limit
	Hold      input.Hold     // is charged for very wide rows
	// CommandLine makes messages say "--date-order dmy" rather than "date_order=dmy".
	CommandLine bool
}

// workspace is the buffers that reading needs. Reusing them makes small requests cheap.
type workspace struct {
	in   input.Stream
	out  rows.Writer
	json jsonrows.Reader
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

var (
	dateOrders = map[string]times.Order{"": 0, "dmy": times.DMY, "mdy": times.MDY, "ymd": times.YMD}
	decimals   = map[string]table.Decimal{"": 0, "point": table.Point, "comma": table.Comma}
)

// Read parses r, which is not compressed, and hands each batch to emit, which may keep it.
// The error is a *LimitError or an *InputError, or wraps the error of emit.
func Read(r io.Reader, o Options, emit func(*column.Batch) error) (Report, error) {
	style := input.Style{Flags: o.CommandLine}
	format, formatErr := choose(formats, o.Format, style, "format", "json, csv, tsv, logfmt, access or text")
	order, orderErr := choose(dateOrders, o.DateOrder, style, "date_order", "dmy, mdy or ymd")
	decimal, decimalErr := choose(decimals, o.Decimal, style, "decimal", "point or comma")
	if err := cmp.Or(formatErr, orderErr, decimalErr); err != nil {
		return rows.NewReport(), err
	}

	w := workspaces.Get().(*workspace)
	w.out.Open(&w.in, rows.Options{
		Source: o.Source, TimeField: o.TimeField, Zone: cmp.Or(o.Zone, time.UTC), Now: arrival(o.Now), DateOrder: order, Style: style, Hold: o.Hold,
	}, emit)
	err := w.in.Open(r, input.Options{Encoding: o.Encoding, MaxBytes: o.MaxBytes, Style: style})
	if err == nil {
		err = w.read(format, decimal)
	}
	report := w.out.Report
	w.in.Close()
	w.out.Close()
	workspaces.Put(w)
	return report, err
}

func (w *workspace) read(format string, decimal table.Decimal) error {
	parser, err := w.parser(format, decimal)
	if err == nil {
		err = w.out.Run(parser)
	}
	if line, _ := w.in.NotUTF8(); line != 0 {
		w.out.Report.Notef("text that is not UTF-8, as on line %d, is read as Windows-1252; if that is wrong, give %s",
			line, w.out.Style.Option("encoding", "NAME"))
	}
	return err
}

func choose[T any](choices map[string]T, given string, style input.Style, option, allowed string) (T, error) {
	choice, ok := choices[strings.ToLower(given)]
	if !ok {
		return choice, input.Errorf(0, "%s is not known; use %s", style.Option(option, input.Quote(given)), allowed)
	}
	return choice, nil
}

func arrival(now time.Time) time.Time {
	if now.IsZero() {
		return time.Now()
	}
	return now
}
