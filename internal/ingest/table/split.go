package table

import (
	"strings"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

// maxColumns is a spreadsheet's, and bounds the cells of a record.
const maxColumns = 16384

// splitter cuts records into cells. It is not encoding/csv, which cannot return the
// text of a bad record or resume on the line after a stray quote.
type splitter struct {
	delimiter byte

	// The last record, valid until the next.
	text    string
	cells   []string
	fault   string
	scratch []byte
}

// next takes the next record that has a value or a fault.
func (s *splitter) next(in *input.Stream) (found bool, err error) {
	for {
		window := in.Window()
		end, cut := s.split(window)
		if s.delimiter == '\t' && len(window) > input.MaxRowBytes {
			cut = false // No row is that long, so the quote is just text.
		}
		switch {
		case end > input.MaxRowBytes+len("\r"):
			return false, in.RowTooLarge()
		case (cut || end == len(window)) && !in.Complete():
			if err := in.More(); err != nil {
				return false, err
			}
			continue
		}
		in.Take(min(end+1, len(window)))
		s.text = window[:end]
		if found = s.fault != "" || width(s.cells) > 0; found || window == "" {
			return found, nil
		}
	}
}

// split reads the record with which text starts, and returns the position of the
// line end that follows. It is cut if a quote is still open at the end of text.
func (s *splitter) split(text string) (end int, cut bool) {
	s.cells, s.scratch, s.fault = s.cells[:0], s.scratch[:0], ""
	i := len(text) - len(strings.TrimPrefix(text, input.ByteOrderMark))
	for end = lineEnd(text, i); len(s.cells) < maxColumns; i++ {
		for i < end && text[i] == ' ' {
			i++
		}
		cell, after := "", -1
		if i < end && text[i] == '"' {
			limit := len(text)
			if cut {
				limit = end
			}
			var open bool
			cell, after, open = s.quoted(text[:limit], i)
			// Many programs write tab-separated values with no quoting at all.
			if cut = cut || open; after < 0 && s.delimiter != '\t' {
				s.fault = "a quote is not closed, or text follows it, in " + input.Quote(input.TrimLine(text[i:end]))
				return end, cut
			}
		}
		if after < 0 {
			if after = strings.IndexByte(text[i:end], s.delimiter) + i; after < i {
				after = end
			}
			cell = strings.TrimSpace(text[i:after])
		} else if after > end {
			end = lineEnd(text, after)
		}
		if s.cells, i = append(s.cells, cell), after; i == end {
			return end, cut
		}
	}
	s.fault = "the row has more than 16384 values"
	return end, cut
}

// quoted reads the cell that opens at text[i], and returns the position of the
// delimiter or line end after it, or -1.
func (s *splitter) quoted(text string, i int) (cell string, after int, open bool) {
	kept := len(s.scratch)
	for i++; ; i++ {
		length := strings.IndexByte(text[i:], '"')
		if length < 0 {
			return "", -1, true
		}
		cell, i = text[i:i+length], i+length+1
		if i == len(text) || text[i] != '"' {
			break
		}
		s.scratch = append(append(s.scratch, cell...), '"')
	}
	if len(s.scratch) > kept {
		s.scratch = append(s.scratch, cell...)
		cell = column.View(s.scratch[kept:])
	}
	for i < len(text) && (text[i] == ' ' || text[i] == '\r') {
		i++
	}
	if i < len(text) && text[i] != s.delimiter && text[i] != '\n' {
		return "", -1, false
	}
	return strings.ReplaceAll(cell, "\r\n", "\n"), i, false
}

func lineEnd(text string, from int) int {
	if length := strings.IndexByte(text[from:], '\n'); length >= 0 {
		return from + length
	}
	return len(text)
}

// width counts cells up to the last one that has a value.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}
