package render

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/dql"
)

const (
	// minCollapsedRun is the shortest run of empty buckets that becomes one line.
	minCollapsedRun = 4
	// maxExactFloat is the longest spelling of a float that is shown unrounded.
	// A longer one keeps roundedDecimals or, below 1, roundedDigits.
	maxExactFloat   = 12
	roundedDecimals = 3
	roundedDigits   = 4
)

// table lays out one answer.
type table struct {
	*db.Answer
	aligner
	zone       *time.Location
	timeLayout string
	// decimals is the least number of them that each column's floats show, so that their points line up.
	decimals []int
}

// Table writes an answer for a person to read: aligned rows, a chart if it is
// a time series, and a footer that says where it came from.
func Table(w io.Writer, a *db.Answer, zone *time.Location) error {
	t := &table{Answer: a, aligner: aligner{out: bufio.NewWriterSize(w, 32<<10), hidden: a.FirstShown()}, zone: zone}
	rows := 0
	for _, series := range a.Series {
		rows += series.End - series.Start
	}
	if rows > 0 {
		t.timeLayout = t.chooseTimeLayout()
		if err := t.printRows(); err != nil {
			return err
		}
		t.printCharts()
		fmt.Fprintln(t.out)
	}
	t.printFooter(rows)
	return t.out.Flush()
}

// chooseTimeLayout returns the shortest layout that loses nothing.
func (t *table) chooseTimeLayout() string {
	layout := time.DateOnly
	for _, series := range t.Series {
		for _, millis := range t.Vectors[0].Ints()[series.Start:series.End] {
			if millis%1000 != 0 {
				return time.DateTime + ".000"
			}
			if hour, minute, second := time.UnixMilli(millis).In(t.zone).Clock(); hour+minute+second > 0 {
				layout = time.DateTime
			}
		}
	}
	return layout
}

func (t *table) formatTime(millis int64) string {
	return time.UnixMilli(millis).In(t.zone).Format(t.timeLayout)
}

func (t *table) printRows() error {
	header := slices.Concat([]string{"time (" + t.zone.String() + ")"}, t.GroupBy, t.Columns[1:])
	t.numeric, t.decimals = make([]bool, len(header)), make([]int, len(header))
	for i, vector := range t.Vectors[1:] {
		at := 1 + len(t.GroupBy) + i
		t.numeric[at], t.decimals[at] = t.survey(vector)
	}
	return t.print(header, t.lines)
}

func (t *table) survey(vector *column.Vector) (numeric bool, decimals int) {
	for _, series := range t.Series {
		for row := series.Start; row < series.End; row++ {
			switch v := vector.At(row); {
			case v.Kind() == column.Float:
				_, fraction, _ := strings.Cut(t.value(v, 0), ".")
				decimals = max(decimals, min(len(fraction), roundedDecimals))
			case !v.IsNull() && !v.Kind().IsNumber():
				return false, 0
			}
		}
	}
	return true, decimals
}

// lines yields the cells of each row, or the length of a run of empty buckets in place of its rows.
func (t *table) lines(yield func(cells []string, skipped int) bool) {
	cells := make([]string, len(t.widths))
	for _, series := range t.Series {
		for i, tag := range series.Tags {
			cells[1+i] = t.cell(tag)
		}
		for row := series.Start; row < series.End; row++ {
			// The first row of a series stays, so that even an empty one shows its keys.
			if run := t.emptyRun(series, row); run >= minCollapsedRun && (row > series.Start || row+run < series.End) {
				if row += run - 1; !yield(nil, run) {
					return
				}
				continue
			}
			cells[0] = t.formatTime(t.Vectors[0].Ints()[row])
			for i, vector := range t.Vectors[1:] {
				at := 1 + len(series.Tags) + i
				cells[at] = t.value(vector.At(row), t.decimals[at])
			}
			if !yield(cells, 0) {
				return
			}
		}
	}
}

func (t *table) emptyRun(series dql.Series, from int) int {
	row := from
	filled := func(vector *column.Vector) bool { return vector.KindAt(row) != column.Null }
	for t.Step > 0 && row < series.End && !slices.ContainsFunc(t.Vectors[1:], filled) {
		row++
	}
	return row - from
}

func (t *table) value(v column.Value, decimals int) string {
	if v.Kind().IsText() {
		return t.cell(v.Text())
	}
	text, size := string(v.AppendText(nil)), math.Abs(v.Float())
	if v.Kind() != column.Float || size >= 1e15 {
		return text
	}
	if len(text) > maxExactFloat {
		if size >= 1 {
			return strconv.FormatFloat(v.Float(), 'f', roundedDecimals, 64)
		}
		text = strconv.FormatFloat(v.Float(), 'g', roundedDigits, 64)
	}
	if _, fraction, _ := strings.Cut(text, "."); len(fraction) < decimals && !strings.Contains(text, "e") {
		return strconv.FormatFloat(v.Float(), 'f', decimals, 64)
	}
	return text
}

func (t *table) printFooter(rows int) {
	fmt.Fprintf(t.out, "%s · datasource %s · %s scanned", Count(rows, "row"), t.Datasource, Count(t.RowsScanned, "row"))
	if t.StatesMerged > 0 {
		fmt.Fprintf(t.out, " · %s merged", Count(t.StatesMerged, "state"))
	}
	fmt.Fprintf(t.out, " · %s\n", Elapsed(t.Cost))
	t.noteClipping()
	for _, warning := range t.Warnings {
		fmt.Fprintf(t.out, "warning: %s\n", strings.Map(Printable, warning))
	}
	if t.Explanation != nil {
		fmt.Fprint(t.out, "\n"+strings.Map(Printable, explanation(t.Explanation)))
	}
}
