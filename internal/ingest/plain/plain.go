// Package plain reads lines of text. Each is stored whole as message, and a
// timestamp at its start gives its time.
package plain

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/ingest/times"
	"github.com/weirdb/weir/internal/query/column"
)

// Read is a rows.Parser.
func Read(in *input.Stream, out *rows.Writer) error {
	message := out.Field(rows.MessageField)
	for {
		line, err := in.NextLine()
		if line == "" {
			return err
		}
		out.Set(message, column.StringValue(line))
		if err := out.EndSpelled(timestamp(line)); err != nil {
			return err
		}
	}
}

const digits = "0123456789"

// timestamp returns the time with which a line starts, or "". It may come after
// a syslog priority, a terminal colour, a bracket or a quote.
func timestamp(line string) string {
	if priority, ok := strings.CutPrefix(line, "<"); ok {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(priority, digits), ">"), "1 ")
	}
	for strings.HasPrefix(line, "\x1b[") {
		line = strings.TrimPrefix(strings.TrimLeft(line[2:], digits+";"), "m")
	}
	line = strings.TrimLeft(line, `[(" `)
	if _, length := times.Leading(line); length > 0 {
		return line[:length]
	}
	// A whole number may be anything, but ten digits and a fraction are an epoch.
	if rest := strings.TrimLeft(line, digits); len(line)-len(rest) == 10 && line[0] == '1' && strings.HasPrefix(rest, ".") {
		if after := strings.TrimLeft(rest[1:], digits); len(rest)-len(after) > 3 {
			return line[:len(line)-len(after)]
		}
	}
	return ""
}
