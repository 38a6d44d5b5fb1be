// Package table reads CSV and TSV as programs and spreadsheets save them.
//
// Invariants:
//   - A cell becomes a number only if that loses nothing, and never by a decimal
//     mark that the input leaves open or contradicts.
//   - Only titles, headers and empty rows are skipped, and the report notes the first two.
//   - A row that does not fit the header is stored and reported.
package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
)

// Begin takes everything up to the first row of values, and returns the parser for
// the rest. With no decimal mark, the numbers must show it.
func (l *Layout) Begin(in *input.Stream, out *rows.Writer, decimal Decimal) (rows.Parser, error) {
	if out.TimeField != "" && l.timeColumn < 0 && len(l.sample) > 0 {
		return nil, input.Errorf(0, "%s names no column; the columns are %s",
			out.Style.Option("time_field", out.TimeField), input.Quote(strings.Join(l.names, ", ")))
	}
	if l.declared {
		if _, err := in.NextLine(); err != nil {
			return nil, err
		}
	}
	shape := reader{layout: l, decimal: decimal, columns: l.describeColumns(out)}
	if l.header > 0 {
		out.Report.Notef("what is above the header on line %d was skipped, starting with %s", l.sample[l.header].line, input.Quote(l.sample[0].text))
		shape.fenced = strings.HasPrefix(l.sample[0].text, fence)
	}
	if l.header >= 0 {
		shape.header = l.sample[l.header].cells
		shape.header = shape.header[:width(shape.header)]
	} else if len(l.sample) > 0 {
		out.Report.Notef("there is no header, so the columns are named column_1, column_2 and so on")
	}
	s := splitter{delimiter: l.delimiter}
	for range l.header + 1 {
		if _, err := s.next(in); err != nil {
			return nil, err
		}
	}
	shape.unitsLine = l.unitsLine()
	l.sample = nil // Its text points into the window, which is about to move.
	return func(in *input.Stream, out *rows.Writer) error {
		r := shape
		r.in, r.out, r.delimiter, r.columns = in, out, l.delimiter, slices.Clone(shape.columns)
		return r.read()
	}, nil
}

// fence surrounds a table that was copied from Markdown.
const fence = "```"

func (l *Layout) describeColumns(out *rows.Writer) []tableColumn {
	columns := make([]tableColumn, len(l.names))
	for i, name := range l.names {
		values := l.column(i)
		columns[i] = tableColumn{name: name, codes: slices.ContainsFunc(values, isCode)}
		if i != l.timeColumn {
			columns[i].codes = columns[i].codes || holdsVersions(name, values, &out.Report)
			continue
		}
		counts, others := 0, 0
		for _, cell := range values {
			if _, ok := days(cell); ok {
				counts++
			} else if isTyped(cell) {
				others++
			}
		}
		if columns[i].days = counts > 0 && others == 0; columns[i].days {
			out.Report.Notef("the column %s is read as a spreadsheet's count of days", input.Quote(name))
		}
	}
	if l.timeColumn < 0 && l.header+1 < len(l.sample) {
		if i := slices.IndexFunc(l.sample[l.header+1].cells, isDate); i >= 0 && i < len(l.names) {
			out.Report.Notef("no column is named as the time; to use the dates in %s, give %s",
				input.Quote(l.names[i]), out.Style.Option("time_field", l.names[i]))
		}
	}
	return columns
}

// unitsLine returns the line of a row of words that has no time, and comes between the header and the values.
func (l *Layout) unitsLine() int {
	if l.header < 0 || l.header+2 >= len(l.sample) {
		return 0
	}
	first, second := l.sample[l.header+1], l.sample[l.header+2]
	if first.typed > 0 || second.typed == 0 || len(first.cells) != len(second.cells) {
		return 0
	}
	for i, cell := range first.cells {
		isBracketed := strings.HasPrefix(cell, "(") || strings.HasPrefix(cell, "[")
		if strings.ContainsFunc(cell, unicode.IsLetter) && !isBracketed && (l.timeColumn < 0 || len(cell) > 12 || i == l.timeColumn) {
			return 0
		}
	}
	return first.line
}

type reader struct {
	layout    *Layout
	decimal   Decimal
	header    []string
	fenced    bool
	unitsLine int

	in  *input.Stream
	out *rows.Writer
	splitter
	columns []tableColumn

	shown      Decimal // the marks that any column proves
	surveyed   bool
	notedComma bool
	scratch    []byte
}

func (r *reader) read() error {
	for i := range r.columns {
		r.columns[i].field = r.out.Field(r.columns[i].name)
	}
	for {
		found, err := r.next(r.in)
		if found {
			err = r.row()
		}
		if err != nil {
			return err
		}
		if !found {
			r.noteMixedColumns()
			return nil
		}
	}
}

func (r *reader) row() error {
	cells := r.cells[:width(r.cells)]
	switch {
	case r.fault != "":
		return r.out.Malformed(r.text, "invalid row: "+r.fault)
	case len(r.cells) == 1 && r.fenced && cells[0] == fence:
		return nil
	case len(cells) > len(r.columns) || len(r.cells) == 1 && len(r.header) > 1:
		return r.out.Malformed(r.text, r.wrongWidth(len(cells)))
	case len(cells) > 1 && slices.Equal(cells, r.header):
		r.out.Report.Notef("repeats of the header were skipped")
		return nil
	case r.unitsLine != 0 && r.in.Line() == r.unitsLine:
		return r.out.Malformed(r.text, "a row of units is kept as text")
	case r.isTotal(cells):
		return r.out.Malformed(r.text, "a row of totals is kept as text, so that sums do not count it")
	case len(r.cells) < len(r.header):
		r.out.Flag(r.wrongWidth(len(r.cells)))
	}
	r.unitsLine = 0
	for i, cell := range cells {
		if cell != "" {
			if err := r.set(&r.columns[i], cell); err != nil {
				return err
			}
		}
	}
	return r.out.End()
}

func (r *reader) wrongWidth(cells int) string {
	return fmt.Sprintf("invalid row: expected %d values, found %d", len(r.columns), cells)
}

var totalLabels = []string{"total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt"}

// isTotal recognises a row that starts with such a label, and either lacks the time
// that others have or ends a table without times.
func (r *reader) isTotal(cells []string) bool {
	first := slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
	label := strings.TrimSuffix(cells[first], ":")
	if len(label) > len("grand total") || !slices.ContainsFunc(totalLabels, func(total string) bool { return strings.EqualFold(label, total) }) {
		return false
	}
	if at := r.layout.timeColumn; at >= 0 {
		return at == first || at >= len(cells) || cells[at] == ""
	}
	return r.out.Report.Accepted > 1 && r.in.Complete() && strings.TrimLeft(r.in.Window(), " \r\n"+string(r.delimiter)) == ""
}

// noteMixedColumns points out the odd text among numbers, which sums will pass over.
func (r *reader) noteMixedColumns() {
	room := 5 // Leave the rest for notes that matter more.
	for _, c := range r.columns {
		switch {
		case room == 0 || c.others == 0:
		case c.hasUnit:
			room--
			r.out.Report.Notef("the column %s has amounts with a unit, such as %s on line %d, which are stored as text; remove the unit to calculate with them",
				input.Quote(c.name), c.other, c.otherLine)
		case c.numbers >= c.others:
			room--
			r.out.Report.Notef("the column %s has numbers, but also other values, such as %s on line %d", input.Quote(c.name), c.other, c.otherLine)
		}
	}
}
