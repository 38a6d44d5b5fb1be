package ingest

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/access"
	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/jsonrows"
	"github.com/weirdb/weir/internal/ingest/logfmt"
	"github.com/weirdb/weir/internal/ingest/plain"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/table"
)

const (
	formatJSON   = "json"
	formatCSV    = "csv"
	formatTSV    = "tsv"
	formatLogfmt = "logfmt"
	formatAccess = "access"
	formatText   = "text"
)

var formats = map[string]string{
	"": "", formatJSON: formatJSON, "jsonl": formatJSON, "ndjson": formatJSON, formatCSV: formatCSV, formatTSV: formatTSV,
	formatLogfmt: formatLogfmt, formatAccess: formatAccess, formatText: formatText,
}

const (
	anyDelimiter = ",;\t|"
	// votingLines is enough to outvote a banner or a stack trace at the top of a log.
	votingLines = 64
)

// parser returns the parser for a format, detecting it if it is "".
func (w *workspace) parser(format string, decimal table.Decimal) (rows.Parser, error) {
	if err := w.widenHead(); err != nil {
		return nil, err
	}
	var layout *table.Layout
	switch format {
	case "":
		format, layout = w.detect()
	case formatCSV:
		layout = table.Sniff(&w.in, anyDelimiter, &w.out.Options)
	case formatTSV:
		layout = table.Sniff(&w.in, "\t", &w.out.Options)
	}
	w.out.Report.Format = format
	switch format {
	case formatJSON:
		return w.json.Read, nil
	case formatLogfmt:
		return logfmt.Read, nil
	case formatCSV, formatTSV:
		// A table is saved in one encoding, where a log may only have a garbled line.
		if line, doubtful := w.in.NotUTF8(); doubtful {
			return nil, input.Errorf(line, "the text is not UTF-8, and does not look like Windows-1252; name its encoding, as in %s",
				w.out.Style.Option("encoding", "windows-1251"))
		}
		return layout.Begin(&w.in, &w.out, decimal)
	}
	if name := w.out.TimeField; name != "" {
		w.out.TimeField = ""
		w.out.Report.Notef("%s does not apply to the %s format", w.out.Style.Option("time_field", name), format)
	}
	if format == formatAccess {
		return access.Read, nil
	}
	return plain.Read, nil
}

// widenHead makes sure that the window holds a whole line to judge by, unless it is plainly JSON.
func (w *workspace) widenHead() error {
	for !w.in.Complete() {
		head := strings.TrimLeft(w.in.Window(), " \t\r\n")
		if head == "" {
			w.in.Take(len(w.in.Window()))
		} else if strings.Contains(head, "\n") || jsonrows.Resembles(head) {
			break
		}
		if err := w.in.More(); err != nil {
			return err
		}
	}
	return nil
}

var lineFormats = [...]struct {
	name      string
	resembles func(line string) bool
}{
	{formatJSON, jsonrows.Resembles}, {formatAccess, access.Resembles}, {formatLogfmt, logfmt.Resembles},
}

// detect lets the first lines vote, so that no one line decides.
func (w *workspace) detect() (string, *table.Layout) {
	var votes [len(lineFormats)]int
	voters, opener := 0, -1
	for line := range strings.Lines(w.in.Window()) {
		if line = input.TrimLine(line); line == "" {
			continue
		}
		for i, format := range lineFormats {
			if format.resembles(line) {
				if votes[i]++; voters == 0 {
					opener = i
				}
				break
			}
		}
		if voters++; voters == votingLines {
			break
		}
	}
	best := 0
	for i := range votes {
		if votes[i] > votes[best] {
			best = i
		}
	}
	if 2*votes[best] > voters {
		return lineFormats[best].name, nil
	}
	if layout := table.Sniff(&w.in, anyDelimiter, &w.out.Options); layout.Convincing() && !opensIndentedJSON(w.in.Window()) {
		if layout.IsTabbed() {
			return formatTSV, layout
		}
		return formatCSV, layout
	}
	// Structured lines among stack traces are worth more than text, which keeps no fields.
	if votes[best] > 0 && (4*votes[best] >= voters || opener == best) {
		return lineFormats[best].name, nil
	}
	return formatText, nil
}

// opensIndentedJSON catches an object whose first lines are mostly the items of a long array.
func opensIndentedJSON(head string) bool {
	first, _, _ := strings.Cut(strings.TrimLeft(head, " \t\r\n"), "\n")
	return strings.Trim(first, "[{ \r") == ""
}
