// Package strict reads YAML, and so JSON, into structs with yaml tags.
//
// Invariants:
//   - An unknown or repeated key is an error, and every error names its key and line.
//   - Text is kept as it was written, so that a secret such as 0123 is no number, and no error of this package quotes a value.
package strict

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirdb/weir/internal/spelling"
)

// maxValues bounds what aliases can expand to.
const maxValues = 1 << 20

// Error is a mistake at a place in a document.
type Error struct {
	Line int
	// Key is the innermost one, or empty.
	Key   string
	Cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Key, e.Cause)
	} else if e.Key == "" {
		return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
	}
	return fmt.Sprintf("line %d: %s: %v", e.Line, e.Key, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// Mistake returns the error of a Validate method about one key.
func Mistake(key, format string, args ...any) error {
	return &Error{Key: key, Cause: fmt.Errorf(format, args...)}
}

// Unmarshal is Decode for a text. An empty one changes nothing.
func Unmarshal(text []byte, target any) error {
	root, err := Parse(text)
	if root == nil {
		return err
	}
	return Decode(root, target)
}

// Decode fills what target points to. One value stands for a list of it, and a struct with a Validate method is checked by that.
// Validate may return an *Error with a Key and no Line, which is then that key's.
func Decode(node *yaml.Node, target any) error {
	return new(decoder).value(node, "", reflect.ValueOf(target).Elem())
}

// UnknownKey describes a key that is none of some.
func UnknownKey(key string, known []string) error {
	if near := spelling.Suggest(key, known); near != "" {
		return fmt.Errorf("unknown key %.60q; did you mean %q?", key, near)
	}
	return fmt.Errorf("unknown key %.60q", key)
}

type decoder struct{ values int }

type textual interface{ UnmarshalText([]byte) error }

func (d *decoder) value(node *yaml.Node, key string, to reflect.Value) error {
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	var err error
	text, isTextual := to.Addr().Interface().(textual)
	switch d.values++; {
	case d.values > maxValues:
		err = errors.New("the document has too many values")
	case node.Tag == "!!null" && to.Kind() == reflect.Slice: // A list that was left empty must not read as one that was left out.
		to.Set(reflect.MakeSlice(to.Type(), 0, 0))
	case node.Tag == "!!null":
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return d.value(node, key, to.Elem())
	case !isTextual && to.Kind() == reflect.Slice:
		return d.list(node, key, to)
	case !isTextual && (to.Kind() == reflect.Struct || to.Kind() == reflect.Map):
		err = d.mapping(node, to)
	case node.Kind != yaml.ScalarNode:
		err = errors.New("it must be a single value")
	case isTextual:
		err = text.UnmarshalText([]byte(node.Value))
	case to.Kind() == reflect.String:
		to.SetString(node.Value)
	case to.CanInt() && node.Tag == "!!float", node.Decode(to.Addr().Interface()) != nil:
		err = errors.New("it must be " + describe(to))
	}
	if _, placed := errors.AsType[*Error](err); err == nil || placed {
		return err
	}
	return &Error{line, key, err}
}

func describe(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.Bool:
		return "true or false"
	case v.CanFloat():
		return "a number"
	}
	return "a whole number"
}

func (d *decoder) list(node *yaml.Node, key string, to reflect.Value) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(item, key, to.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) mapping(node *yaml.Node, to reflect.Value) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("it must have keys and values")
	} else if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0].Value
		if to.Kind() == reflect.Struct {
			key = strings.ReplaceAll(key, "-", "_")
		}
		if lines[key] != 0 {
			return &Error{pair[0].Line, key, errors.New("it is set twice")}
		}
		lines[key] = pair[0].Line
		if err := d.entry(pair[0], pair[1], to, node.Style&yaml.FlowStyle != 0); err != nil {
			return err
		}
	}
	if checked, ok := to.Addr().Interface().(interface{ Validate() error }); ok {
		err := checked.Validate()
		if e, ok := errors.AsType[*Error](err); ok && e.Line == 0 {
			e.Line = cmp.Or(lines[e.Key], node.Line)
		}
		return err
	}
	return nil
}

func (d *decoder) entry(key, value *yaml.Node, to reflect.Value, inBraces bool) error {
	if to.Kind() == reflect.Map {
		item := reflect.New(to.Type().Elem()).Elem()
		err := d.value(value, key.Value, item)
		to.SetMapIndex(reflect.ValueOf(key.Value), item)
		return err
	}
	var known []string
	for field := range to.Type().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if name == "" || name == "-" {
			continue
		} else if name == strings.ReplaceAll(key.Value, "-", "_") {
			return d.value(value, name, to.FieldByIndex(field.Index))
		}
		known = append(known, name)
	}
	if IsBlank(value) && inBraces { // What looks like a key may be part of a secret.
		return &Error{Line: key.Line, Cause: errors.New("a key has no value; put a space after each colon, and quotes around a value that has a comma")}
	}
	return &Error{Line: key.Line, Cause: UnknownKey(key.Value, known)}
}
