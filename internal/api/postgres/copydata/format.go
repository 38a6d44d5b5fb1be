// Package copydata reads and writes the data of COPY, in PostgreSQL's text, CSV and binary formats.
//
// Invariants:
//   - Read gives back what a Writer of the same options wrote, however the bytes are cut into pieces.
//   - An error in the data names its line, and its column if it has one.
//   - Reading booleans, numbers, text, dates and timestamps allocates nothing for each row.
package copydata

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types"
)

// Direction is the way that the data goes.
type Direction string

// The directions.
const (
	From Direction = "FROM"
	To   Direction = "TO"
)

// Format is the checked options of one COPY.
type Format struct {
	Columns []types.Column
	Binary  bool

	csv, header, matchHeader bool
	delimiter, quote, escape byte
	null                     string
	// These have an entry for each column.
	forceQuote, forceNotNull, forceNull []bool
}

func invalid(format string, args ...any) error {
	return types.Errorf(types.InvalidParameterValue, format, args...)
}

// ParseOptions checks the options of a COPY of some columns.
func ParseOptions(options map[string]string, columns []types.Column, direction Direction) (*Format, error) {
	f := &Format{Columns: columns, delimiter: '\t', null: `\N`, quote: '"'}
	for _, list := range []*[]bool{&f.forceQuote, &f.forceNotNull, &f.forceNull} {
		*list = make([]bool, len(columns))
	}
	switch name, given := options["format"]; {
	case name == "csv":
		f.csv, f.delimiter, f.null = true, ',', ""
	case name == "binary":
		f.Binary = true
	case given && name != "text":
		return nil, invalid("COPY format %q not recognized; use text, csv or binary", name)
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := f.set(name, options[name], direction); err != nil {
			return nil, err
		}
	}
	if f.escape == 0 {
		f.escape = f.quote
	}
	switch {
	case strings.ContainsAny(f.null, "\r\n"):
		return nil, invalid("COPY null representation cannot use newline or carriage return")
	case !f.csv && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.delimiter) >= 0:
		return nil, invalid("COPY delimiter cannot be %q", string(f.delimiter))
	case f.csv && f.delimiter == f.quote:
		return nil, invalid("COPY delimiter and quote must be different")
	case strings.IndexByte(f.null, f.delimiter) >= 0:
		return nil, invalid("COPY delimiter must not appear in the NULL specification")
	case f.csv && strings.IndexByte(f.null, f.quote) >= 0:
		return nil, invalid("CSV quote character must not appear in the NULL specification")
	}
	return f, nil
}

func (f *Format) set(name, value string, direction Direction) (err error) {
	forces := strings.HasPrefix(name, "force_")
	switch {
	case (forces || name == "quote" || name == "escape") && !f.csv:
		return types.Errorf(types.FeatureNotSupported, "COPY %s is available only in CSV mode", name)
	case forces && (name == "force_quote") != (direction == To), name == "header" && strings.EqualFold(value, "match") && direction == To:
		return types.Errorf(types.FeatureNotSupported, "COPY %s %s cannot be used with COPY %s", name, value, direction)
	case f.Binary && (name == "delimiter" || name == "null"):
		return types.Errorf(types.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	}
	switch name {
	case "format", "freeze":
	case "encoding":
		if !strings.EqualFold(strings.ReplaceAll(value, "-", ""), "utf8") {
			return types.Errorf(types.FeatureNotSupported, "COPY encoding %q is not supported; convert the data to UTF8", value)
		}
	case "header":
		on, err := types.Parse(types.Bool, value, nil)
		if f.matchHeader = strings.EqualFold(value, "match"); err != nil && !f.matchHeader {
			return types.Errorf(types.SyntaxError, `header requires a Boolean value or "match"`)
		} else if f.header = on.IsTrue() || f.matchHeader; f.header && f.Binary {
			return types.Errorf(types.FeatureNotSupported, "cannot specify HEADER in BINARY mode")
		}
	case "null":
		f.null = value
	case "delimiter":
		f.delimiter, err = oneByte(name, value)
	case "quote":
		f.quote, err = oneByte(name, value)
	case "escape":
		f.escape, err = oneByte(name, value)
	case "force_quote":
		err = f.mark(f.forceQuote, name, value)
	case "force_not_null":
		err = f.mark(f.forceNotNull, name, value)
	case "force_null":
		err = f.mark(f.forceNull, name, value)
	default:
		return types.Errorf(types.SyntaxError, "option %q not recognized", name)
	}
	return err
}

func oneByte(name, value string) (byte, error) {
	if len(value) != 1 {
		return 0, types.Errorf(types.FeatureNotSupported, "COPY %s must be a single one-byte character", name)
	} else if value == "\r" || value == "\n" {
		return 0, invalid("COPY %s cannot be newline or carriage return", name)
	}
	return value[0], nil
}

func (f *Format) mark(marks []bool, option, list string) error {
	for name := range strings.SplitSeq(list, ",") {
		found := false
		for i, c := range f.Columns {
			if name == "*" || name == c.Name {
				marks[i], found = true, true
			}
		}
		if !found {
			return types.Errorf(types.InvalidColumnReference, "%s column %q not referenced by COPY", strings.ToUpper(option), name)
		}
	}
	return nil
}
