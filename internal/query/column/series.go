package column

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"unsafe"
	"weak"

	"github.com/weirdb/weir/internal/codec"
)

// AppendTag adds a tag to a value of the SeriesName column. Tags go in order of
// name, and one with an empty value counts as absent.
func AppendTag(series []byte, name, value string) []byte {
	if value == "" {
		return series
	}
	return codec.AppendString(codec.AppendString(series, name), value)
}

// Tags yields the name and value of each tag in a value of the SeriesName column,
// in order of name. They point into series. It stops at anything malformed.
func Tags(series string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := series; rest != ""; {
			name, afterName, _ := cutCounted(rest)
			value, afterValue, ok := cutCounted(afterName)
			if !ok || !yield(name, value) {
				return
			}
			rest = afterValue
		}
	}
}

func cutCounted(s string) (text, rest string, ok bool) {
	length, n := binary.Uvarint(unsafe.Slice(unsafe.StringData(s), len(s)))
	if n <= 0 || length > uint64(len(s)-n) {
		return "", "", false
	}
	return s[n:][:length], s[n:][length:], true
}

// IsTagValue reports whether a value that was written as a tag counts as one.
func IsTagValue(v Value) bool { return v.kind == String && v.text != "" }

var untagged = Of(StringValue(""))

// Untagged returns the SeriesName column of rows that have no tags.
func Untagged(rows int) *Vector { return new(Repeat(untagged, rows)) }

// SeriesColumn derives the SeriesName column from fields sorted by name and an
// overflow column, which may be nil. The same input always gives the same
// dictionary, so a caller that derives it again may pass the same stamp.
func SeriesColumn(rows int, fields []Field, rare *Vector, stamp uint64) (*Vector, error) {
	if rare == nil && !slices.ContainsFunc(fields, func(f Field) bool { return f.Tag }) {
		return Untagged(rows), nil
	}
	var distinct Interner
	codes := make([]uint16, rows)
	if err := NumberSeries(codes, fields, rare, func(series string) uint16 { return uint16(distinct.Intern(StringValue(series))) }); err != nil {
		return nil, err
	}
	dict := distinct.Values
	dict.Stamp = stamp
	return &Vector{Codes: codes, Dict: &dict}, nil
}

// NumberSeries sets each row of out to what number gives for the row's series. It
// may spare the call for a series that it has seen. The text is valid only during the call.
func NumberSeries[N any](out []N, fields []Field, rare *Vector, number func(series string) N) error {
	writer := seriesWriter{tags: slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !f.Tag }), rare: rare}
	like := firstOfKind(len(out), writer.tags, rare)
	for row := range out {
		if like != nil && int(like[row]) < row {
			out[row] = out[like[row]]
			continue
		}
		series, err := writer.of(row)
		if err != nil {
			return err
		}
		out[row] = number(series)
	}
	return nil
}

// firstOfKind returns for each row the first that has the same codes, which
// spares spelling out its tags. It returns nil if codes cannot tell.
func firstOfKind(rows int, tags []Field, rare *Vector) []uint16 {
	if rare != nil {
		return nil
	}
	packed, width := make([]uint64, rows), 0
	for _, f := range tags {
		if f.Values.Dict == nil {
			return nil
		}
		shift := bits.Len(uint(f.Values.Dict.Len() - 1))
		if width += shift; width > 64 {
			return nil
		}
		for row, code := range f.Values.Codes {
			packed[row] = packed[row]<<shift | uint64(code)
		}
	}
	first, seen := make([]uint16, rows), make([]uint16, 2<<bits.Len(uint(rows))) // seen holds rows plus one
	mask := uint64(len(seen) - 1)
	for row, word := range packed {
		at := mix(word) & mask
		for seen[at] != 0 && packed[seen[at]-1] != word {
			at = (at + 1) & mask
		}
		if seen[at] == 0 {
			seen[at] = uint16(row + 1)
		}
		first[row] = seen[at] - 1
	}
	return first
}

type seriesWriter struct {
	tags  []Field
	rare  *Vector
	pairs [][2]string
	text  []byte
}

// of spells out the series of a row. The result is valid until the next call.
func (w *seriesWriter) of(row int) (string, error) {
	if w.rare == nil {
		text := w.text[:0]
		for i := range w.tags {
			values, at := w.tags[i].Values, row
			if values.Dict != nil {
				values, at = values.Dict, int(values.Codes[row])
			}
			if values.KindAt(at) == String {
				text = AppendTag(text, w.tags[i].Name, values.TextAt(at))
			}
		}
		w.text = text
		return View(text), nil
	}
	w.pairs, w.text = w.pairs[:0], w.text[:0]
	add := func(name string, tag bool, v Value) {
		if tag && IsTagValue(v) {
			w.pairs = append(w.pairs, [2]string{name, v.text})
		}
	}
	for _, f := range w.tags {
		add(f.Name, true, f.Values.At(row))
	}
	if err := ScanRare(w.rare.At(row).Text(), add); err != nil {
		return "", err
	}
	slices.SortFunc(w.pairs, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	for _, pair := range w.pairs {
		w.text = AppendTag(w.text, pair[0], pair[1])
	}
	return View(w.text), nil
}

// seriesMemo remembers a batch's series. They can be several times its size and
// are not counted in it, so the collector may take them; the stamp stays.
type seriesMemo struct {
	stamp  uint64
	column weak.Pointer[Vector]
}

func (b *Batch) seriesColumn() (*Vector, error) {
	memo, _ := b.series.Load().(seriesMemo)
	if v := memo.column.Value(); v != nil {
		return v, nil
	}
	stamp := cmp.Or(memo.stamp, NewStamp())
	v, err := SeriesColumn(b.Len(), b.Fields, b.Rare, stamp)
	if err == nil && v.Dict != untagged {
		b.series.Store(seriesMemo{stamp, weak.Make(v)})
	}
	return v, err
}

// WithRareTags adds the names of the tags in an overflow column to names, and sorts them.
func WithRareTags(names []string, rare *Vector) ([]string, error) {
	return withRare(names, rare, func(role byte, v Value) bool { return role != rareField && IsTagValue(v) })
}
