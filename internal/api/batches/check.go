package batches

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/query/column"
)

// rowSlack allows for the parse_error that a parser adds to a row of the largest size.
const rowSlack = 4 << 10

// TextBytes is the size of the text in b with its dictionaries spelled out.
// It counts against the request size limit, as a compressed body's plain size does.
func TextBytes(b *column.Batch) (total int64) {
	sizes := fieldTextBytes(b)
	if b.Rare != nil {
		addTextBytes(sizes, b.Rare)
	}
	for _, size := range sizes {
		total += size
	}
	return total
}

func fieldTextBytes(b *column.Batch) []int64 {
	sizes := make([]int64, b.Len())
	for _, field := range b.Fields {
		addTextBytes(sizes, field.Values)
	}
	return sizes
}

func addTextBytes(sizes []int64, v *column.Vector) {
	if len(cmp.Or(v.Dict, v).Data) == 0 {
		return
	}
	for row := range sizes {
		sizes[row] += int64(len(v.At(row).Text()))
	}
}

// check covers what column.ReadBatch takes on trust from the store's own log.
func check(b *column.Batch, source string) error {
	if b.Source != source {
		return fmt.Errorf("its source is %.80q, but the path names %q", b.Source, source)
	}
	for _, field := range b.Fields {
		err := checkText(field.Name)
		values := cmp.Or(field.Values.Dict, field.Values)
		for i := 0; i < values.Len() && err == nil; i++ {
			err = checkValue(values.At(i))
		}
		if err != nil {
			return fmt.Errorf("field %.80q: %w", field.Name, err)
		}
	}
	sizes := fieldTextBytes(b)
	for row := 0; b.Rare != nil && row < b.Len(); row++ {
		var fault error
		err := column.ScanRare(b.Rare.At(row).Text(), func(name string, _ bool, v column.Value) {
			sizes[row] += int64(len(v.Text()))
			fault = cmp.Or(fault, checkText(name), checkValue(v))
		})
		if err = cmp.Or(err, fault); err != nil {
			return fmt.Errorf("row %d: %w", row+1, err)
		}
	}
	if slices.Max(sizes) > ingest.MaxRowBytes+rowSlack {
		return exceeded("row size", ingest.MaxRowBytes)
	}
	return nil
}

func checkText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("text is not valid UTF-8")
	}
	return nil
}

func checkValue(v column.Value) error {
	text := v.Text()
	if err := checkText(text); err != nil || v.Kind() != column.JSON || text == "{}" {
		return err
	}
	if depth(text) > ingest.MaxDepth {
		return &ingest.LimitError{Limit: "nesting depth", Max: fmt.Sprintf("%d levels", ingest.MaxDepth)}
	}
	// Replies copy this text as it is, so it must be one well-formed value.
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil || compact.Len() != len(text) || text[0] != '[' {
		return errors.New("a JSON value is neither a compact array nor an empty object")
	}
	return nil
}

func depth(text string) (deepest int) {
	level, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			level++
			deepest = max(deepest, level)
		case c == ']' || c == '}':
			level--
		}
	}
	return deepest
}
