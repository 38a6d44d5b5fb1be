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
	used, err := rolesOf(batches)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for key := range used {
		counts[key.name] = 0
	}
	if len(counts) > column.MaxFields {
		for _, b := range batches {
			if err := countValues(counts, b); err != nil {
				return nil, err
			}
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
		mixed := func(name string) bool { return used[sourceName{b.Source, name}] == asField|asTag }
		if batches[i], err = regroup(b, chosen, mixed); err != nil {
			return nil, err
		}
	}
	return names, nil
}

type sourceName struct{ source, name string }

// roles says how a source uses a name.
type roles uint8

const (
	asField roles = 1 << iota
	asTag
)

func rolesOf(batches []*column.Batch) (map[sourceName]roles, error) {
	used := map[sourceName]roles{}
	for _, b := range batches {
		note := func(_ int, name string, tag bool, _ column.Value) {
			if tag {
				used[sourceName{b.Source, name}] |= asTag
			} else {
				used[sourceName{b.Source, name}] |= asField
			}
		}
		for _, f := range b.Fields {
			note(0, f.Name, f.Tag, column.Value{})
		}
		if err := eachRare(b.Rare, note); err != nil {
			return nil, err
		}
	}
	return used, nil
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

// regroup returns b with the chosen names as fields, in no order, and all others in
// the overflow column. That also repeats the tags whose names have mixed roles,
// since the index has one flag for each source and name.
func regroup(b *column.Batch, chosen map[string]bool, mixed func(name string) bool) (*column.Batch, error) {
	moves := func(f column.Field) bool { return !chosen[f.Name] || f.Tag && mixed(f.Name) }
	if b.Rare == nil && !slices.ContainsFunc(b.Fields, moves) {
		return b, nil
	}
	out := &column.Batch{Source: b.Source, Times: b.Times, MinSeq: b.MinSeq, MaxSeq: b.MaxSeq, Seqs: b.Seqs}
	rareRows := make([][]byte, b.Len())
	place := func(row int, name string, tag bool, v column.Value) {
		if !chosen[name] {
			rareRows[row] = column.AppendRare(rareRows[row], name, tag, v)
		} else if tag && mixed(name) {
			rareRows[row] = column.AppendRepeat(rareRows[row], name, v)
		}
	}
	type cell struct {
		row  int
		name string
	}
	promoted, repeated := map[string]int{}, map[cell]bool{}
	err := eachRare(b.Rare, func(row int, name string, tag bool, v column.Value) {
		place(row, name, tag, v)
		if tag && b.Field(name) != nil {
			repeated[cell{row, name}] = true
			return
		}
		if !chosen[name] {
			return
		}
		i, seen := promoted[name]
		if !seen {
			i = len(out.Fields)
			promoted[name] = i
			nulls := &column.Vector{Codes: make([]uint16, b.Len()), Dict: column.Of(column.Value{})}
			out.Fields = append(out.Fields, column.Field{Name: name, Tag: tag && !mixed(name), Values: nulls})
		}
		values := out.Fields[i].Values
		values.Codes[row] = uint16(values.Dict.Len())
		values.Dict.Append(v)
	})
	for _, f := range b.Fields {
		if moves(f) {
			eachValue(f.Values, func(row int, v column.Value) {
				if !repeated[cell{row, f.Name}] {
					place(row, f.Name, f.Tag, v)
				}
			})
			f.Tag = false
		}
		if chosen[f.Name] {
			out.Fields = append(out.Fields, f)
		}
	}
	out.Rare = column.RareOf(rareRows)
	return out, err
}
