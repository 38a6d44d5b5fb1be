// Package render writes answers as JSON, as CSV and as tables for a terminal.
//
// Invariants:
//   - Output streams, in memory that does not grow with the number of rows.
//   - JSON and CSV keep every digit. A table says what it leaves out.
//   - Stored text is never taken for a formula by a spreadsheet, nor for a
//     command by a terminal that shows a table.
package render

import (
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
)

// Printable replaces a character that would steer a terminal or reorder a line. It keeps line feeds.
func Printable(r rune) rune {
	if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
		return unicode.ReplacementChar
	}
	return r
}

// Count spells a number of things, as in "1 row" and "1,200 rows".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// Elapsed spells a duration to about three digits.
func Elapsed(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
