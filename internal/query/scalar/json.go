package scalar

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/expr"
)

// Functions of JSON.
var (
	// JSONPath parses text as JSON and follows a literal path of keys separated by dots.
	JSONPath = costly(define("json_path", 2, 2, func(args []*expr.Expr) (expr.Kernel, error) {
		path, err := literalText(args[1], "the path")
		return expr.Kernel{Unary: func(v value, s *expr.Scratch) value {
			// The standard validator bounds nesting, which gjson's does not.
			if s.Text = append(s.Text[:0], v.Text()...); !json.Valid(s.Text) {
				return value{}
			}
			return follow(gjson.Parse(v.Text()), path)
		}}, err
	}))
	// Set sorts an array and removes its repeats.
	Set = unary("set", func(v value, _ *expr.Scratch) value {
		elements, ok := Elements(v)
		if !ok {
			return value{}
		}
		slices.SortFunc(elements, column.CompareExact)
		return Array(slices.CompactFunc(elements, func(a, b value) bool { return column.Compare(a, b) == 0 }))
	})
)

// follow also finds keys that hold dots themselves.
func follow(node gjson.Result, path string) (found value) {
	if !node.IsObject() {
		return value{}
	}
	node.ForEach(func(key, child gjson.Result) bool {
		if rest, ok := strings.CutPrefix(path, key.Str); ok && rest == "" {
			found = fromJSON(child)
		} else if ok && rest[0] == '.' {
			found = follow(child, rest[1:])
		}
		return found.IsNull()
	})
	return found
}

func fromJSON(node gjson.Result) value {
	switch node.Type {
	case gjson.True, gjson.False:
		return column.BoolValue(node.Bool())
	case gjson.Number:
		return column.ParseNumber(node.Raw)
	case gjson.String:
		return column.StringValue(node.Str)
	case gjson.JSON:
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(node.Raw)) == nil {
			return column.JSONValue(compact.String())
		}
	}
	return value{}
}

func isArray(v value) bool { return v.Kind() == column.JSON && strings.HasPrefix(v.Text(), "[") }

// Elements returns the elements of v, if it is an array.
func Elements(v value) (elements []value, ok bool) {
	if !isArray(v) {
		return nil, false
	}
	for _, element := range gjson.Parse(v.Text()).Array() {
		elements = append(elements, fromJSON(element))
	}
	return elements, true
}

// someElement applies a test to v or, if v is an array, to each element until one passes.
func someElement(v value, s *expr.Scratch, test func(value, *expr.Scratch) bool) value {
	if !isArray(v) {
		return column.BoolValue(test(v, s))
	}
	passed := false
	gjson.Parse(v.Text()).ForEach(func(_, element gjson.Result) bool {
		passed = element.Type != gjson.Null && test(fromJSON(element), s)
		return !passed
	})
	return column.BoolValue(passed)
}

// Listed returns the elements of an array, or of text that spells one. Any other value stands for itself.
func Listed(v value) []value {
	if v.Kind() == column.String && strings.HasPrefix(v.Text(), "[") && json.Valid([]byte(v.Text())) {
		v = column.JSONValue(v.Text())
	}
	elements, ok := Elements(v)
	if !ok {
		elements = []value{v}
	}
	return slices.DeleteFunc(elements, value.IsNull)
}

// Array returns the array of these elements.
func Array(elements []value) value {
	out := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		out = element.AppendJSON(out)
	}
	return column.JSONValue(column.View(append(out, ']')))
}
