package column

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
)

// AppendRare appends one field to a row of the overflow column.
func AppendRare(row []byte, name string, tag bool, v Value) []byte {
	return AppendValue(codec.AppendBool(codec.AppendString(row, name), tag), v)
}

// ScanRare visits the fields in one row of the overflow column. Names and text point into row.
func ScanRare(row string, visit func(name string, tag bool, v Value)) error {
	r := codec.NewReader(unsafe.Slice(unsafe.StringData(row), len(row)))
	for r.Remaining() > 0 {
		name, tag, v := View(r.Bytes()), r.Bool(), ReadValue(r)
		if r.Err() != nil {
			return fmt.Errorf("overflow column: %w", r.Err())
		}
		visit(name, tag, v)
	}
	return nil
}

// RareColumn extracts one field from an overflow column.
func RareColumn(rare *Vector, field string) (*Vector, error) {
	out := new(Vector)
	for row := range rare.Len() {
		var found Value
		if text := rare.At(row).Text(); strings.Contains(text, field) {
			err := ScanRare(text, func(name string, _ bool, v Value) {
				if name == field {
					found = v
				}
			})
			if err != nil {
				return nil, err
			}
		}
		out.Append(found)
	}
	return out, nil
}

// WithRareNames adds the names in an overflow column to names, and sorts them.
func WithRareNames(names []string, rare *Vector) ([]string, error) {
	for row := range rare.Len() {
		err := ScanRare(rare.At(row).Text(), func(name string, _ bool, _ Value) { names = append(names, name) })
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
