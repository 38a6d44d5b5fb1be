package report

import (
	"fmt"
	"slices"
	"strings"
)

// cell carries its column's heading, so that a row is written in one place.
type cell struct{ heading, text string }

type row []cell

func (r *report) printf(format string, arguments ...any) { fmt.Fprintf(&r.text, format, arguments...) }

// table writes rows that have the same headings, without the columns that are empty throughout.
func (r *report) table(rows []row) {
	if len(rows) == 0 {
		return
	}
	lines := make([]string, 2+len(rows))
	for column, first := range rows[0] {
		if !slices.ContainsFunc(rows, func(line row) bool { return line[column].text != "" }) {
			continue
		}
		lines[0] += "| " + first.heading + " "
		if column == 0 {
			lines[1] += "|---"
		} else {
			lines[1] += "|--:"
		}
		for i, line := range rows {
			lines[2+i] += "| " + line[column].text + " "
		}
	}
	r.printf("\n%s|\n", strings.Join(lines, "|\n"))
}

// whole writes a positive number with thousands separators.
func whole(value float64) string {
	digits := fmt.Sprintf("%.0f", value)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// figure writes about three significant digits, or nothing for what was not measured.
func figure(value float64) string {
	switch {
	case value == 0:
		return ""
	case value < 10:
		return fmt.Sprintf("%.2f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	}
	return whole(value)
}

func times(ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return figure(ratio) + "×"
}

func mebibytes(bytes float64) string { return whole(bytes / (1 << 20)) }
