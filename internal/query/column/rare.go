package column

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
)

// The roles of an entry in the overflow column.
const (
	rareField = iota
	rareTag
	rareRepeat // a tag whose value is also in a column
)

// AppendRepeat is AppendRare for a tag that also has a column; see Batch.Rare.
func AppendRepeat(row []byte, name string, v Value) []byte {
	return AppendValue(append(codec.AppendString(row, name), rareRepeat), v)
}

// AppendRare appends one field to a row of the overflow column.
func AppendRare(row []byte, name string, tag bool, v Value) []byte {
	return AppendValue(codec.AppendBool(codec.AppendString(row, name), tag), v)
}

// ScanRare visits the fields in one row of the overflow column. Names and text point into row.
func ScanRare(row string, visit func(name string, tag bool, v Value)) error {
	return scanRare(row, func(name string, role byte, v Value) { visit(name, role != rareField, v) })
}

func scanRare(row string, visit func(name string, role byte, v Value)) error {
	r := codec.NewReader(unsafe.Slice(unsafe.StringData(row), len(row)))
	for r.Remaining() > 0 {
		name, role, v := View(r.Bytes()), r.Byte(), ReadValue(r)
		if r.Err() != nil {
			return fmt.Errorf("overflow column: %w", r.Err())
		}
		visit(name, role, v)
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

// WithRareNames adds the names that are only in an overflow column to names, and sorts them.
func WithRareNames(names []string, rare *Vector) ([]string, error) {
	return withRare(names, rare, func(role byte, _ Value) bool { return role != rareRepeat })
}

func withRare(names []string, rare *Vector, wanted func(role byte, v Value) bool) ([]string, error) {
	for row := range rare.Len() {
		err := scanRare(rare.At(row).Text(), func(name string, role byte, v Value) {
			if wanted(role, v) {
				names = append(names, name)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// RareOf returns the overflow column that has these rows, or nil if all are empty.
func RareOf(rows [][]byte) *Vector {
	if !slices.ContainsFunc(rows, func(row []byte) bool { return len(row) > 0 }) {
		return nil
	}
	rare := new(Vector)
	for _, row := range rows {
		if len(row) == 0 {
			rare.Append(Value{})
		} else {
			rare.Append(StringValue(View(row)))
		}
	}
	return rare
}
