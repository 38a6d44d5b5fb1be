// Package jsonb is PostgreSQL's jsonb, held as the text that PostgreSQL would print.
//
// Invariants:
//   - A document is valid JSON. Its keys are unique and sorted by length and then by bytes, its
//     numbers have no exponent, and there is a space after each comma and colon.
//   - So each part of a document is a document, and is read in place, without allocating.
//   - Errors are *column.RowError.
package jsonb

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirdb/weir/internal/query/column"
)

// Kind is the type of a document. The kinds are in the order in which they sort.
type Kind byte

// The kinds.
const (
	Null Kind = iota
	String
	Number
	Boolean
	Array
	Object
)

func (k Kind) String() string {
	return [...]string{"null", "string", "number", "boolean", "array", "object"}[k]
}

// KindOf returns the type of a document.
func KindOf(doc string) Kind {
	if doc == "" {
		return Null
	}
	switch doc[0] {
	case 'n':
		return Null
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case '[':
		return Array
	case '{':
		return Object
	}
	return Number
}

// valueEnd returns where the value that starts at text[at] ends.
func valueEnd(text string, at int) int {
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth < 0 {
				return at
			}
		case ',', ':':
			if depth == 0 {
				return at
			}
		}
	}
	return len(text)
}

// next returns the value after the bracket or separator at doc[at], and where it ends.
func next(doc string, at int) (string, int) {
	for at++; at < len(doc) && doc[at] == ' '; {
		at++
	}
	end := valueEnd(doc, at)
	return doc[min(at, end):end], end
}

// Items visits the elements of an array, whose keys are empty, or the keys and values of an object.
// A key is a document too. A scalar has no items.
func Items(doc string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		kind := KindOf(doc)
		for at := 0; kind >= Array && at < len(doc)-1; {
			var key, value string
			if value, at = next(doc, at); kind == Object {
				key = value
				value, at = next(doc, at)
			}
			if value == "" || !yield(key, value) {
				return
			}
		}
	}
}

// Len is the number of items.
func Len(doc string) (n int) {
	for range Items(doc) {
		n++
	}
	return n
}

// Text returns the contents of a string, and any other document as it is.
func Text(doc string) string {
	if KindOf(doc) != String || len(doc) < 2 {
		return doc
	} else if strings.IndexByte(doc, '\\') < 0 {
		return doc[1 : len(doc)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, doc)
	return column.View(text)
}

// AppendString appends text as a document.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // It mends what is not UTF-8.
	return dst
}

// Field returns the value of a key in an object, or "".
func Field(doc, name string) string {
	if KindOf(doc) == Object {
		for key, value := range Items(doc) {
			if len(key) >= len(name)+2 && Text(key) == name {
				return value
			}
		}
	}
	return ""
}

// Element returns an element of an array, or "". A negative index counts from the end.
func Element(doc string, index int) string {
	if KindOf(doc) != Array {
		return ""
	} else if index < 0 {
		index += Len(doc)
	}
	for _, value := range Items(doc) {
		if index--; index == -1 {
			return value
		}
	}
	return ""
}

// Step returns what one step of a path leads to, or "".
func Step(doc, step string) string {
	if KindOf(doc) != Array {
		return Field(doc, step)
	} else if index, err := strconv.Atoi(step); err == nil {
		return Element(doc, index)
	}
	return ""
}

// Item is a key, which is empty in an array, and its value. Both are documents.
type Item struct{ Key, Value string }

// ItemsOf lists the items of a document.
func ItemsOf(doc string) (items []Item) {
	for key, value := range Items(doc) {
		items = append(items, Item{key, value})
	}
	return items
}

func compareKeys(a, b Item) int {
	x, y := Text(a.Key), Text(b.Key)
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
}

// Append appends an Array or Object of the items, which it may reorder. The last of equal keys wins.
func Append(dst []byte, kind Kind, items []Item) []byte {
	brackets := "[]"
	if kind == Object {
		brackets = "{}"
		slices.SortStableFunc(items, compareKeys)
	}
	dst = append(dst, brackets[0])
	start := len(dst)
	for i, item := range items {
		if kind == Object && i+1 < len(items) && item.Key == items[i+1].Key {
			continue
		} else if len(dst) > start {
			dst = append(dst, ", "...)
		}
		if kind == Object {
			dst = append(append(dst, item.Key...), ": "...)
		}
		dst = append(dst, item.Value...)
	}
	return append(dst, brackets[1])
}
