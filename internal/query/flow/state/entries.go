package state

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Entry is some bytes, and how many copies of them there are or how many come or go.
type Entry struct {
	Bytes  []byte
	Weight int64
}

// AppendEntry appends the encoding of e.
func AppendEntry(dst []byte, e Entry) []byte {
	return append(binary.AppendUvarint(binary.AppendVarint(dst, e.Weight), uint64(len(e.Bytes))), e.Bytes...)
}

// nextEntry splits the first entry off a list.
func nextEntry(list []byte) (e Entry, rest []byte, ok bool) {
	if len(list) >= 2 && list[0] == 2 && list[1] < 0x80 && int(list[1]) <= len(list)-2 {
		return Entry{list[2 : 2+list[1]], 1}, list[2+list[1]:], true
	}
	weight, n := binary.Varint(list)
	if n <= 0 {
		return Entry{}, nil, false
	}
	size, m := binary.Uvarint(list[n:])
	if list = list[n+max(m, 0):]; m <= 0 || size > uint64(len(list)) {
		return Entry{}, nil, false
	}
	return Entry{list[:size], weight}, list[size:], true
}

// ReadEntries appends the entries of a list, which point into it.
func (s *Store) ReadEntries(dst []Entry, list []byte) []Entry {
	for len(list) > 0 {
		e, rest, ok := nextEntry(list)
		if !ok {
			s.Fail(ErrDamaged)
			break
		}
		dst, list = append(dst, e), rest
	}
	return dst
}

func compareEntries(a, b Entry) int { return bytes.Compare(a.Bytes, b.Bytes) }

// Consolidate sorts entries in place, joins the equal ones, and drops those that cancel out.
func Consolidate(entries []Entry) []Entry {
	if len(entries) < 2 {
		return entries
	}
	slices.SortFunc(entries, compareEntries)
	kept := entries[:0]
	for _, e := range entries {
		if last := len(kept) - 1; last < 0 || !bytes.Equal(kept[last].Bytes, e.Bytes) {
			kept = append(kept, e)
		} else if kept[last].Weight += e.Weight; kept[last].Weight == 0 {
			kept = kept[:last]
		}
	}
	return kept
}

// Merge appends the sum of two consolidated lists.
func Merge(dst, a, b []Entry) []Entry {
	for len(a) > 0 && len(b) > 0 {
		switch order := compareEntries(a[0], b[0]); {
		case order < 0:
			dst, a = append(dst, a[0]), a[1:]
		case order > 0:
			dst, b = append(dst, b[0]), b[1:]
		default:
			if weight := a[0].Weight + b[0].Weight; weight != 0 {
				dst = append(dst, Entry{a[0].Bytes, weight})
			}
			a, b = a[1:], b[1:]
		}
	}
	return append(append(dst, a...), b...)
}
