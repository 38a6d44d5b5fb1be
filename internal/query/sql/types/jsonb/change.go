package jsonb

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/weirdb/weir/internal/query/column"
)

func invalid(message string) error { return &column.RowError{Code: "22023", Message: message} }

func build(kind Kind, items []Item) string { return column.View(Append(nil, kind, items)) }

// AppendConcatenated is the operator ||.
func AppendConcatenated(dst []byte, a, b string) []byte {
	if KindOf(a) == Object && KindOf(b) == Object {
		return Append(dst, Object, append(ItemsOf(a), ItemsOf(b)...))
	}
	var items []Item
	for _, doc := range [...]string{a, b} {
		if KindOf(doc) == Array {
			items = append(items, ItemsOf(doc)...)
		} else {
			items = append(items, Item{Value: doc})
		}
	}
	return Append(dst, Array, items)
}

// Without returns doc without the keys, or an array without the strings, that are among names.
func Without(doc string, names []string) (string, error) {
	if KindOf(doc) < Array {
		return "", invalid("cannot delete from scalar")
	}
	return build(KindOf(doc), slices.DeleteFunc(ItemsOf(doc), func(item Item) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return isString(item.Key, name) || item.Key == "" && isString(item.Value, name)
		})
	})), nil
}

// WithoutElement returns an array without one element. A negative index counts from the end.
func WithoutElement(doc string, index int) (string, error) {
	if KindOf(doc) != Array {
		return "", invalid("cannot delete from a scalar or an object using an integer index")
	}
	return Change(doc, []string{strconv.Itoa(index)}, Delete, "")
}

// Action is what Change does at the end of a path.
type Action int

// The actions.
const (
	Delete Action = iota
	Replace
	ReplaceOrAdd
	InsertBefore
	InsertAfter
)

// Change acts at the end of a path. It changes nothing if the path breaks off before its last step.
func Change(doc string, path []string, action Action, value string) (string, error) {
	if KindOf(doc) < Array {
		return "", invalid("cannot change a path in a scalar")
	} else if action < ReplaceOrAdd && Len(doc) == 0 {
		return doc, nil
	}
	return change(doc, path, action, value)
}

func change(doc string, path []string, action Action, value string) (_ string, err error) {
	kind, items := KindOf(doc), ItemsOf(doc)
	if kind < Array || len(path) == 0 {
		return doc, nil
	}
	added := Item{Value: value}
	var at int
	if kind == Object {
		added.Key = string(AppendString(nil, path[0]))
		at = slices.IndexFunc(items, func(item Item) bool { return item.Key == added.Key })
	} else if index, err := strconv.ParseInt(path[0], 10, 32); err != nil {
		return "", &column.RowError{Code: "22P02", Message: fmt.Sprintf("path element is not an integer: %q", path[0])}
	} else if at = int(index); at < 0 {
		at += len(items)
	}
	switch found := at >= 0 && at < len(items); {
	case !found && (len(path) > 1 || action < ReplaceOrAdd):
		return doc, nil
	case !found:
		items = slices.Insert(items, min(max(at, 0), len(items)), added)
	case len(path) > 1:
		items[at].Value, err = change(items[at].Value, path[1:], action, value)
	case action == Delete:
		items = slices.Delete(items, at, at+1)
	case action <= ReplaceOrAdd:
		items[at].Value = value
	case kind == Object:
		return "", invalid("cannot replace existing key")
	default:
		items = slices.Insert(items, at+int(action-InsertBefore), added)
	}
	return build(kind, items), err
}

// WithoutNulls drops the keys whose values are null, at any depth.
func WithoutNulls(doc string) string {
	if KindOf(doc) < Array {
		return doc
	}
	var items []Item
	for key, value := range Items(doc) {
		if key == "" || KindOf(value) != Null {
			items = append(items, Item{key, WithoutNulls(value)})
		}
	}
	return build(KindOf(doc), items)
}

// AppendPretty appends doc with an item on each line. It stops early once dst is longer than limit.
func AppendPretty(dst []byte, doc string, depth, limit int) []byte {
	if KindOf(doc) < Array {
		return append(dst, doc...)
	}
	dst = append(dst, doc[0])
	start := len(dst)
	for key, value := range Items(doc) {
		if len(dst) > limit {
			return dst
		} else if len(dst) > start {
			dst = append(dst, ',')
		}
		if dst = appendLine(dst, depth+1); key != "" {
			dst = append(append(dst, key...), ": "...)
		}
		dst = AppendPretty(dst, value, depth+1, limit)
	}
	return append(appendLine(dst, depth), doc[len(doc)-1])
}

func appendLine(dst []byte, depth int) []byte {
	for dst = append(dst, '\n'); depth > 0; depth-- {
		dst = append(dst, "    "...)
	}
	return dst
}
