package segment

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

// chooseColumns returns the sorted names that get columns of their own, and
// replaces each batch that disagrees with a copy that does not.
func chooseColumns(batches []*column.Batch) ([]string, error) {
	counts := map[string]int{}
	anyRare := false
	for _, b := range batches {
		for _, f := range b.Fields {
			counts[f.Name] = 0
		}
		anyRare = anyRare || b.Rare != nil
	}
	if !anyRare && len(counts) <= column.MaxFields {
		return slices.Sorted(maps.Keys(counts)), nil
	}
	for _, b := range batches {
		if err := countValues(counts, b); err != nil {
			return nil, err
		}
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
	})
	names = names[:min(len(names), column.MaxFields)]
	slices.Sort(names)
	chosen := make(map[string]bool, len(names))
	for _, name := range names {
		chosen[name] = true
	}
	for i, b := range batches {
		var err error
		if batches[i], err = regroup(b, chosen); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func countValues(counts map[string]int, b *column.Batch) error {
	for _, f := range b.Fields {
		values := 0
		eachValue(f.Values, func(int, column.Value) { values++ })
		counts[f.Name] += values
	}
	return eachRare(b.Rare, func(_ int, name string, _ bool, _ column.Value) { counts[name]++ })
}

// eachValue visits the rows of v that are not null.
func eachValue(v *column.Vector, visit func(row int, v column.Value)) {
	values := cmp.Or(v.Dict, v)
	for row := range v.Len() {
		at := row
		if v.Dict != nil {
			at = int(v.Codes[row])
		}
		if values.KindAt(at) != column.Null {
			visit(row, values.At(at))
		}
	}
}

// eachRare visits the fields in an overflow column, which may be nil.
func eachRare(rare *column.Vector, visit func(row int, name string, tag bool, v column.Value)) error {
	for row := 0; rare != nil && row < rare.Len(); row++ {
		err := column.ScanRare(rare.At(row).Text(), func(name string, tag bool, v column.Value) { visit(row, name, tag, v) })
		if err != nil {
			return err
		}
	}
	return nil
}

// regroup returns b with the chosen names as fields, in no order, and all others in the overflow column.
func regroup(b *column.Batch, chosen map[string]bool) (*column.Batch, error) {
	if b.Rare == nil && !slices.ContainsFunc(b.Fields, func(f column.Field) bool { return !chosen[f.Name] }) {
		return b, nil
	}
	out := *b
	out.Fields, out.Rare = nil, nil
	rareRows := make([][]byte, b.Len())
	for _, f := range b.Fields {
		if chosen[f.Name] {
			out.Fields = append(out.Fields, f)
			continue
		}
		eachValue(f.Values, func(row int, v column.Value) { rareRows[row] = column.AppendRare(rareRows[row], f.Name, f.Tag, v) })
	}
	promoted := map[string]int{}
	err := eachRare(b.Rare, func(row int, name string, tag bool, v column.Value) {
		if !chosen[name] {
			rareRows[row] = column.AppendRare(rareRows[row], name, tag, v)
			return
		}
		i, seen := promoted[name]
		if !seen {
			i = len(out.Fields)
			promoted[name] = i
			nulls := &column.Vector{Codes: make([]uint16, b.Len()), Dict: column.Of(column.Value{})}
			out.Fields = append(out.Fields, column.Field{Name: name, Values: nulls})
		}
		f := &out.Fields[i]
		f.Tag, f.Values.Codes[row] = f.Tag || tag, uint16(f.Values.Dict.Len())
		f.Values.Dict.Append(v)
	})
	if slices.ContainsFunc(rareRows, func(row []byte) bool { return row != nil }) {
		out.Rare = new(column.Vector)
		for _, row := range rareRows {
			if row == nil {
				out.Rare.Append(column.Value{})
			} else {
				out.Rare.Append(column.StringValue(column.View(row)))
			}
		}
	}
	return &out, err
}
