package types

import (
	"iter"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weirdb/weir/internal/query/column"
)

// Array returns an array of the elements.
func Array(elements []column.Value) column.Value {
	var data []byte
	for _, element := range elements {
		data = column.AppendKey(data, element)
	}
	return column.StringValue(column.View(data))
}

// Elements returns the elements of an array. They may point into it.
func Elements(array column.Value) []column.Value { return slices.Collect(EachElement(array)) }

// EachElement is Elements without the slice.
func EachElement(array column.Value) iter.Seq[column.Value] {
	return func(yield func(column.Value) bool) {
		for rest := unsafe.Slice(unsafe.StringData(array.Text()), len(array.Text())); len(rest) > 0; {
			element, size := column.ReadKey(rest)
			if size == 0 || !yield(element) {
				return
			}
			rest = rest[size:]
		}
	}
}

func errDimensions() error {
	return Errorf(FeatureNotSupported, "only arrays of one dimension that start at 1 are supported")
}

func parseArray(element Type, text string, zone *time.Location) (column.Value, error) {
	malformed := func() (column.Value, error) {
		return column.Value{}, Errorf(InvalidTextRepresentation, "malformed array literal: %q", text)
	}
	rest := trimSpace(text)
	if bounds, after, ok := strings.Cut(rest, "="); ok && strings.HasPrefix(rest, "[") {
		if !strings.HasPrefix(bounds, "[1:") {
			return column.Value{}, errDimensions()
		}
		rest = trimSpace(after)
	}
	if len(rest) < 2 || rest[0] != '{' || rest[len(rest)-1] != '}' {
		return malformed()
	} else if rest = rest[1:]; trimSpace(rest) == "}" {
		return column.StringValue(""), nil
	}
	var data []byte
	for rest != "" {
		if rest = trimSpace(rest); rest[0] == '{' && data == nil {
			return column.Value{}, errDimensions()
		}
		item, plain, end := cutElement(rest)
		if end <= 0 || (rest[end] == '}') != (end == len(rest)-1) {
			return malformed()
		}
		var v column.Value
		if !plain || !strings.EqualFold(item, "null") {
			var err error
			if v, err = parse(element, item, zone); err != nil {
				return v, err
			}
		}
		data, rest = column.AppendKey(data, v), rest[end+1:]
	}
	return column.StringValue(column.View(data)), nil
}

// cutElement reads up to the comma or brace that ends an element, and returns its place, or -1.
// A plain element had neither quotes nor escapes.
func cutElement(text string) (item string, plain bool, end int) {
	var data []byte
	quoted, closed, kept := text[0] == '"', false, 0
	plain = !quoted
	if quoted {
		end++
	}
	for ; end < len(text); end++ {
		switch c := text[end]; {
		case quoted && c == '"':
			quoted, closed = false, true
		case !quoted && (c == ',' || c == '}'):
			return column.View(data[:kept]), plain, end
		case !quoted && isSpace(c):
			data = append(data, c)
		case closed || !quoted && (c == '"' || c == '{'):
			return "", false, -1
		default:
			if c == '\\' && end+1 < len(text) {
				plain, end = false, end+1
			}
			data = append(data, text[end])
			kept = len(data)
		}
	}
	return "", false, -1
}

func appendArray(dst []byte, element Type, array column.Value, zone *time.Location) []byte {
	dst = append(dst, '{')
	first := len(dst)
	for v := range EachElement(array) {
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if v.IsNull() {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = AppendText(dst, element, v, zone)
		if text := column.View(dst[start:]); text == "" || strings.EqualFold(text, "null") || strings.ContainsAny(text, "{},\"\\ \t\n\r\v\f") {
			text = elementEscapes.Replace(strings.Clone(text))
			dst = append(append(append(dst[:start], '"'), text...), '"')
		}
	}
	return append(dst, '}')
}

var elementEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
