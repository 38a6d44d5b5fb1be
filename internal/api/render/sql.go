package render

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db/session"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/jsonb"
)

// Statement is what one SQL statement gave.
type Statement struct {
	session.Outcome
	// Columns is nil if it gives no rows.
	Columns []types.Column
	Batches []*column.Changes
	Notices []string
	Zone    *time.Location
	Took    time.Duration
}

// rows yields the values of each row, which are valid until the next.
func (s *Statement) rows(yield func([]column.Value) bool) {
	values := make([]column.Value, len(s.Columns))
	for _, batch := range s.Batches {
		for row := range batch.Rows {
			for i := range values {
				values[i] = batch.Vectors[i].At(row)
			}
			if !yield(values) {
				return
			}
		}
	}
}

func (s *Statement) text(place int, v column.Value) string {
	if t := s.Columns[place].Type; t != types.Bool {
		return string(types.AppendText(nil, t, v, s.Zone))
	}
	return string(v.AppendText(nil))
}

// SQLJSON writes {"results": [...]}, with an entry for each statement.
func SQLJSON(w io.Writer, statements []*Statement) error {
	out := bufio.NewWriterSize(w, 32<<10)
	comma := func(dst []byte, place int) []byte { return append(dst, ","[:min(place, 1)]...) }
	line := []byte(`{"results":[`)
	for i, s := range statements {
		line = jsonb.AppendString(append(comma(line, i), `{"command":`...), s.Tag())
		line = append(line, `,"columns":[`...)
		for place, c := range s.Columns {
			line = jsonb.AppendString(append(comma(line, place), `{"name":`...), c.Name)
			line = append(jsonb.AppendString(append(line, `,"type":`...), c.Type.String()), '}')
		}
		line = append(line, `],"rows":[`...)
		count := 0
		for values := range s.rows {
			line = append(comma(line, count), '[')
			for place, v := range values {
				line = types.AppendJSON(comma(line, place), s.Columns[place].Type, v, s.Zone)
			}
			if _, err := out.Write(append(line, ']')); err != nil {
				return err
			}
			line, count = line[:0], count+1
		}
		line = append(line, `],"notices":[`...)
		for place, notice := range s.Notices {
			line = jsonb.AppendString(comma(line, place), notice)
		}
		line = fmt.Appendf(line, `],"stats":{"elapsed_ms":%.3f,"rows_scanned":%d,"accelerated":%t}}`, s.Took.Seconds()*1000, s.RowsScanned, s.Accelerated)
	}
	if _, err := out.Write(append(line, "]}\n"...)); err != nil {
		return err
	}
	return out.Flush()
}

// SQLCSV writes the last of the statements that give rows. A null is empty.
func SQLCSV(w io.Writer, statements []*Statement) error {
	for _, s := range slices.Backward(statements) {
		if s.Columns == nil {
			continue
		}
		out, record := csv.NewWriter(w), make([]string, len(s.Columns))
		for place, c := range s.Columns {
			record[place] = inert(c.Name)
		}
		if err := out.Write(record); err != nil {
			return err
		}
		for values := range s.rows {
			for place, v := range values {
				record[place] = inert(s.text(place, v))
			}
			if err := out.Write(record); err != nil {
				return err
			}
		}
		out.Flush()
		return out.Error()
	}
	return nil
}

// SQLTable writes each statement's rows for a person to read, or its command tag.
func SQLTable(w io.Writer, statements []*Statement) error {
	out := bufio.NewWriterSize(w, 32<<10)
	for _, s := range statements {
		for _, notice := range s.Notices {
			fmt.Fprintf(out, "notice: %s\n", strings.Map(Printable, notice))
		}
		g := &aligner{out: out}
		if err := s.printRows(g); err != nil {
			return err
		}
		footer := s.Tag()
		if s.Command == "SELECT" {
			footer = Count(s.Rows, "row")
		}
		if s.Accelerated {
			footer += " · datasource streaming_aggregation"
		}
		if s.Accelerated || s.RowsScanned > 0 {
			footer += " · " + Count(s.RowsScanned, "row") + " scanned"
		}
		fmt.Fprintf(out, "%s · %s\n", footer, Elapsed(s.Took))
		g.noteClipping()
	}
	return out.Flush()
}

func (s *Statement) printRows(g *aligner) error {
	if len(s.Batches) == 0 {
		return nil
	}
	defer fmt.Fprintln(g.out)
	if s.Command == "EXPLAIN" {
		for values := range s.rows {
			fmt.Fprintln(g.out, strings.Map(Printable, values[0].Text()))
		}
		return nil
	}
	cells := make([]string, len(s.Columns))
	for place, c := range s.Columns {
		cells[place], g.numeric = c.Name, append(g.numeric, c.Type.Category() == 'N')
	}
	return g.print(slices.Clone(cells), func(yield func([]string, int) bool) {
		for values := range s.rows {
			for place, v := range values {
				cells[place] = g.cell(s.text(place, v))
			}
			if !yield(cells, 0) {
				return
			}
		}
	})
}
