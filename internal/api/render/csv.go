package render

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/column"
)

// CSV writes a header and one record for each row: the time, the BY keys, and the values.
func CSV(w io.Writer, a *db.Answer, zone *time.Location) error {
	out := csv.NewWriter(w)
	record := slices.Concat(a.Columns[:1], a.GroupBy, a.Columns[1:])
	for i, name := range record {
		record[i] = inert(name)
	}
	if err := out.Write(record[a.FirstShown():]); err != nil {
		return err
	}
	values := record[1+len(a.GroupBy):]
	for _, series := range a.Series {
		for i, tag := range series.Tags {
			record[1+i] = inert(tag)
		}
		for row := series.Start; row < series.End; row++ {
			record[0] = time.UnixMilli(a.Vectors[0].Ints()[row]).In(zone).Format(time.RFC3339Nano)
			for i, vector := range a.Vectors[1:] {
				if v := vector.At(row); v.Kind().IsText() {
					values[i] = inert(v.Text())
				} else {
					values[i] = string(v.AppendText(nil))
				}
			}
			if err := out.Write(record[a.FirstShown():]); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

// inert puts an apostrophe before text that a spreadsheet would run as a formula.
// A number, and the lone dash with which logs mark a missing value, are harmless.
func inert(text string) string {
	trimmed := strings.TrimLeft(text, " ")
	if trimmed == "" || text == "-" || !strings.ContainsRune("=+-@\t\r\n", rune(trimmed[0])) || !column.ParseNumber(text).IsNull() {
		return text
	}
	return "'" + text
}
