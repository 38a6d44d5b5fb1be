// Package rows is where the text formats put what they parse. It picks and reads
// each row's time, keeps lines that do not parse, and fills in the report.
//
// Invariants:
//   - Every row that a parser ends is stored. One with a fault also has
//     ErrorField, and is reported once.
//   - A parser takes a row from its stream before ending it, so the stream's line
//     is the row's, and its window starts between rows.
//   - No date is read in an order that the input leaves open or contradicts.
package rows

import (
	"cmp"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// The fields of a line that is kept as text.
const (
	MessageField = "message"
	ErrorField   = "parse_error"
)

// Parser reads a stream to its end. It can start between any two rows, which is
// how a Writer looks ahead.
type Parser func(*input.Stream, *Writer) error

// Visitor receives a field, and the text that it was read from. The text is valid only during the call.
type Visitor func(name string, v column.Value, spelling string)

// Options say how to store rows.
type Options struct {
	Source    string
	TimeField string // "" for the usual names
	Zone      *time.Location
	Now       time.Time
	DateOrder times.Order // zero to take it from the input
	Style     input.Style
	Hold      input.Hold
}

// Writer builds the rows of one input at a time. The zero Writer is ready to Open.
type Writer struct {
	Options
	Report Report

	in      *input.Stream
	parser  Parser
	builder *column.Builder
	charged int // what Hold is owed back

	held     []heldField // the current row's fields that may give its time
	heldText []byte
	fault    string

	dates      dateOrder
	timeless   int // rows that took the arrival time for want of another
	notedEpoch bool
	notedYear  bool

	previous      int64 // the last time that a row gave
	notedRepeated bool
	notedSkipped  bool
}

// Field is a handle for a name. It lasts as long as its Writer keeps the same TimeField.
type Field struct {
	slot *column.Slot
	rank rank
}

// MayBeTime reports whether the field can give a row its time, or the date for it.
func (f Field) MayBeTime() bool { return f.rank != ordinary }

// IsNamed reports whether f is known to be the handle for a name.
func (f Field) IsNamed(name string) bool { return f.slot != nil && f.slot.IsFor(name) }

// Open starts on an input.
func (w *Writer) Open(in *input.Stream, o Options, emit func(*column.Batch) error) {
	builder := w.builder
	if builder == nil {
		builder = column.NewBuilder(o.Source, emit)
	}
	builder.Reuse(o.Source, emit)
	*w = Writer{Options: o, Report: NewReport(), in: in, builder: builder, held: w.held[:0], heldText: w.heldText[:0]}
	w.dates.possible, w.previous = times.AnyOrder, column.MinTime
}

// Next starts on a message, of which an input may have many. Now is its time. What one shows of the
// order of dates says nothing of another, so that its rows do not depend on its neighbours.
func (w *Writer) Next(now time.Time) {
	w.Now, w.previous, w.dates = now, column.MinTime, dateOrder{possible: times.AnyOrder, lookedAhead: true}
}

// Run parses the whole input and emits the last rows.
func (w *Writer) Run(parser Parser) error {
	w.parser = parser
	if err := parser(w.in, w); err != nil {
		return err
	}
	if w.timeless > 0 {
		w.noteTimeless()
	}
	return emitError(w.builder.Flush())
}

// Close drops the references that an idle Writer should not keep alive.
func (w *Writer) Close() {
	w.builder.Reuse("", nil)
	_ = w.Hold.Charge(-w.charged) // Giving back cannot fail.
	w.Report, w.parser, w.Hold = Report{}, nil, nil
	if cap(w.held) > 64 || cap(w.heldText) > 4096 {
		w.held, w.heldText = nil, nil
	}
}

// Field returns the handle for a name. The empty name becomes "_".
func (w *Writer) Field(name string) Field {
	return Field{w.builder.Slot(cmp.Or(name, "_")), w.rankOf(name)}
}

// Set gives the current row a field, copying its text.
func (w *Writer) Set(f Field, v column.Value) { w.SetSpelled(f, v, v.Text()) }

// SetSpelled is Set for a value with the text it was read from, which is more
// exact than a float if it turns out to be the time.
func (w *Writer) SetSpelled(f Field, v column.Value, spelling string) {
	if f.rank == ordinary {
		w.builder.Set(f.slot, v)
	} else {
		w.hold(f, v, spelling)
	}
}

// SetString is Set for a string, and a little faster.
func (w *Writer) SetString(f Field, text string) {
	if f.rank == ordinary {
		w.builder.SetString(f.slot, text)
	} else {
		w.hold(f, column.StringValue(text), text)
	}
}

// Afford charges for the current row, and for what its parser holds besides. A parser
// calls it now and then within a very wide row, which takes many times the size of its text.
func (w *Writer) Afford(besides int) error {
	const freeBytes = 6 << 20 // A writer's turn covers these.
	owed := 2*w.builder.Pending() + besides - freeBytes - w.charged
	if owed <= 0 {
		return nil
	}
	err := w.Hold.Charge(owed)
	if err == nil {
		w.charged += owed
	}
	return err
}

// Flag gives the current row a fault, while keeping its fields.
func (w *Writer) Flag(fault string) {
	if w.fault != "" {
		fault = w.fault + "; " + fault
	}
	w.fault = fault
}

// Abort forgets the current row.
func (w *Writer) Abort() {
	w.builder.AbortRow()
	w.held, w.heldText, w.fault = w.held[:0], w.heldText[:0], ""
}

// Malformed stores text that does not parse in place of the current row.
func (w *Writer) Malformed(text, fault string) error {
	w.Abort()
	w.builder.Set(w.builder.Slot(MessageField), column.StringValue(input.TrimLine(text)))
	w.fault = fault
	return w.EndAt(w.Now.UnixNano())
}

// EndAt completes a row whose time is known, and which has no field that MayBeTime.
func (w *Writer) EndAt(nanos int64) error {
	if w.fault != "" {
		w.builder.Set(w.builder.Slot(ErrorField), column.StringValue(w.fault))
		w.Report.AddError(w.in.Line(), w.fault)
		w.fault = ""
	}
	w.Report.Accepted++
	return emitError(w.builder.EndRow(nanos))
}

func emitError(err error) error {
	if err != nil {
		return fmt.Errorf("storing rows: %w", err)
	}
	return nil
}
