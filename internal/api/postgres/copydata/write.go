package copydata

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// Tuples writes a row as a count and then each value after its length. Both the binary format and DataRow do so.
type Tuples struct {
	Columns []types.Column
	// Binary marks the columns that are not written as text. It may be nil.
	Binary []bool
	Zone   *time.Location
}

// Append appends one row.
func (t *Tuples) Append(dst []byte, vectors []*column.Vector, row int) []byte {
	dst = order.AppendUint16(dst, uint16(len(t.Columns)))
	for place := range t.Columns {
		v := vectors[place].At(row)
		if dst = order.AppendUint32(dst, math.MaxUint32); v.IsNull() {
			continue
		}
		start := len(dst)
		if of := t.Columns[place].Type; of.OID == types.Text.OID {
			dst = append(dst, v.Text()...)
		} else if t.Binary != nil && t.Binary[place] {
			dst = types.AppendBinary(dst, of, v)
		} else {
			dst = types.AppendText(dst, of, v, t.Zone)
		}
		order.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

// Writer writes the data of one COPY TO.
type Writer struct {
	*Format
	tuples Tuples
	// special marks the bytes that need an escape or quotes.
	special [256]bool
	begun   bool
	text    []byte
}

// NewWriter returns a writer that shows times in a zone.
func NewWriter(format *Format, zone *time.Location) *Writer {
	w := &Writer{Format: format, tuples: Tuples{format.Columns, slices.Repeat([]bool{true}, len(format.Columns)), zone}}
	special := append([]byte(controls), '\\', format.delimiter)
	if format.csv {
		special = []byte{'\n', '\r', format.delimiter, format.quote}
	}
	for _, c := range special {
		w.special[c] = true
	}
	return w
}

// AppendHeader appends the line of names, if there is to be one.
func (w *Writer) AppendHeader(dst []byte) []byte {
	if !w.header {
		return dst
	}
	for place, c := range w.Columns {
		if place > 0 {
			dst = append(dst, w.delimiter)
		}
		dst = w.protect(append(dst, c.Name...), len(dst), false)
	}
	return append(dst, '\n')
}

// appendSignature sends the binary header along with what follows it, as clients that read row by row expect.
func (w *Writer) appendSignature(dst []byte) []byte {
	if w.begun {
		return dst
	}
	w.begun = true
	return order.AppendUint64(append(dst, signature...), 0)
}

// AppendRow appends one row.
func (w *Writer) AppendRow(dst []byte, vectors []*column.Vector, row int) []byte {
	if w.Binary {
		return w.tuples.Append(w.appendSignature(dst), vectors, row)
	}
	for place := range w.Columns {
		if place > 0 {
			dst = append(dst, w.delimiter)
		}
		if v := vectors[place].At(row); v.IsNull() {
			dst = append(dst, w.null...)
		} else {
			dst = w.protect(types.AppendText(dst, w.Columns[place].Type, v, w.tuples.Zone), len(dst), w.forceQuote[place])
		}
	}
	return append(dst, '\n')
}

// AppendTrailer appends what follows the last row.
func (w *Writer) AppendTrailer(dst []byte) []byte {
	if !w.Binary {
		return dst
	}
	return order.AppendUint16(w.appendSignature(dst), math.MaxUint16)
}

// protect quotes or escapes the value that dst has from start on, if it could be misread.
func (w *Writer) protect(dst []byte, start int, force bool) []byte {
	text := dst[start:]
	needed := force || w.csv && (string(text) == w.null || len(w.Columns) == 1 && string(text) == endMarker || bytes.HasPrefix(text, []byte(byteOrderMark)))
	for i := 0; i < len(text) && !needed; i++ {
		needed = w.special[text[i]]
	}
	if !needed {
		return dst
	}
	w.text, dst = append(w.text[:0], text...), dst[:start]
	if w.csv {
		dst = append(dst, w.quote)
		for _, c := range w.text {
			if c == w.quote || c == w.escape {
				dst = append(dst, w.escape)
			}
			dst = append(dst, c)
		}
		return append(dst, w.quote)
	}
	for _, c := range w.text {
		if w.special[c] {
			if dst = append(dst, '\\'); strings.IndexByte(controls, c) >= 0 {
				c = controlLetters[strings.IndexByte(controls, c)]
			}
		}
		dst = append(dst, c)
	}
	return dst
}
