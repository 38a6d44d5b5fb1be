package jsonb

import (
	"encoding/binary"
	"strings"

	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

// keyEmptyArray is the whole key of [], which sorts before every other document.
const keyEmptyArray = 1

// keyKinds is added to a Kind to make the first byte of a value's key.
const keyKinds = 2

// AppendKey appends bytes that are equal for equal documents, and sort as PostgreSQL sorts them.
// They are part of the stored formats.
func AppendKey(dst []byte, doc string) []byte {
	if doc == "[]" {
		return append(dst, keyEmptyArray)
	}
	return appendKey(dst, doc)
}

func appendKey(dst []byte, doc string) []byte {
	kind := KindOf(doc)
	switch dst = append(dst, keyKinds+byte(kind)); kind {
	case String:
		return append(append(dst, Text(doc)...), 0)
	case Number:
		n, _ := numeric.Parse(doc)
		dst = n.Append(dst)
		return dst[:len(dst)-numeric.ScaleBytes]
	case Boolean:
		return append(dst, doc[0])
	case Array, Object:
		dst = binary.BigEndian.AppendUint32(dst, uint32(Len(doc)))
		for key, value := range Items(doc) {
			if kind == Object {
				dst = appendKey(dst, key)
			}
			dst = appendKey(dst, value)
		}
	}
	return dst
}

// AppendFromKey appends a document that has this key.
func AppendFromKey(dst []byte, key string) []byte {
	if key == string(rune(keyEmptyArray)) {
		return append(dst, "[]"...)
	}
	dst, _ = appendFromKey(dst, key)
	return dst
}

func appendFromKey(dst []byte, key string) (_ []byte, rest string) {
	if len(key) < 2 {
		return append(dst, "null"...), ""
	}
	switch kind, key := Kind(key[0]-keyKinds), key[1:]; {
	case kind == String:
		text, rest, _ := strings.Cut(key, "\x00")
		return AppendString(dst, text), rest
	case kind == Number:
		n, size := numeric.DecodeKey(key)
		return n.AppendText(dst), key[size:]
	case kind == Boolean && key[0] == 't':
		return append(dst, "true"...), key[1:]
	case kind == Boolean:
		return append(dst, "false"...), key[1:]
	case kind >= Array && len(key) >= 4:
		open := byte('[')
		if kind == Object {
			open = '{'
		}
		dst, rest = append(dst, open), key[4:]
		for i := range min(int(binary.BigEndian.Uint32([]byte(key[:4]))), len(rest)) {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			if dst, rest = appendFromKey(dst, rest); kind == Object {
				dst, rest = appendFromKey(append(dst, ": "...), rest)
			}
		}
		return append(dst, open+2), rest
	default:
		return append(dst, "null"...), key
	}
}

// Contains is the operator @>.
func Contains(doc, part string) bool {
	if KindOf(doc) == Array && KindOf(part) < Array {
		return someElementContains(doc, part)
	}
	return contains(doc, part)
}

func contains(doc, part string) bool {
	switch kind := KindOf(doc); {
	case kind != KindOf(part):
		return false
	case kind == Number && doc != part:
		a, _ := numeric.Parse(doc)
		b, _ := numeric.Parse(part)
		return numeric.Compare(a, b) == 0
	case kind < Array:
		return doc == part
	}
	for key, wanted := range Items(part) {
		if key == "" {
			if !someElementContains(doc, wanted) {
				return false
			}
		} else if value := Field(doc, Text(key)); value == "" || !contains(value, wanted) {
			return false
		}
	}
	return true
}

func someElementContains(array, part string) bool {
	for _, element := range Items(array) {
		if contains(element, part) {
			return true
		}
	}
	return false
}

// Has is the operator ?: whether name is a key, a string in an array, or the whole document.
func Has(doc, name string) bool {
	if KindOf(doc) == Object {
		return Field(doc, name) != ""
	}
	for _, element := range Items(doc) {
		if isString(element, name) {
			return true
		}
	}
	return isString(doc, name)
}

func isString(doc, text string) bool { return KindOf(doc) == String && Text(doc) == text }
