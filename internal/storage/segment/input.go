package segment

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/simd"
)

// typeSet is a set of leaf types.
type typeSet uint16

func (s typeSet) has(t leafType) bool { return s&(1<<t) != 0 }

// typedValues is a flat vector or a dictionary, with the column that each value belongs in.
type typedValues struct {
	*column.Vector
	typ     leafType   // of every value, when types is nil
	types   []leafType // of each value
	present typeSet

	// For a dictionary, remap leads from its codes to those of the chunk numbered remapChunk.
	remap      []int32
	remapChunk int
}

func (v *typedValues) typeAt(i int) leafType {
	if v.types != nil {
		return v.types[i]
	}
	return v.typ
}

// classify sorts the values of a flat vector into types. Opaque text counts as binary, valid or not.
func classify(flat *column.Vector, opaque bool) *typedValues {
	v := &typedValues{Vector: flat, typ: leafType(flat.Kind)}
	if flat.Kinds == nil && (!flat.Kind.IsText() || !opaque && simd.IsASCII(flat.Data)) {
		v.present = 1 << v.typ
		return v
	}
	for i := range flat.Words {
		kind := flat.KindAt(i)
		typ := leafType(kind)
		if kind.IsText() && (opaque || !utf8.ValidString(flat.TextAt(i))) {
			typ = binaryString + leafType(kind-column.String)
		}
		if typ != v.typ && v.types == nil {
			v.types = slices.Repeat([]leafType{v.typ}, len(flat.Words))
		}
		if v.types != nil {
			v.types[i] = typ
		}
		v.present |= 1 << typ
	}
	return v
}

// input is one field of one batch. It has no values if the batch lacks the field.
type input struct {
	values *typedValues
	codes  []uint16 // nil if the values are flat
}

func (in *input) mayHold(t leafType) bool { return in.values != nil && in.values.present.has(t) }

// place returns where a row's value is.
func (in *input) place(row int) int {
	if in.codes != nil {
		return int(in.codes[row])
	}
	return row
}

// fieldPart is a field's vector in one batch.
type fieldPart struct {
	batch  int
	values *column.Vector
}

// setInputs spreads parts over inputs, by batch, and returns the types that they may hold.
func setInputs(inputs []input, parts []fieldPart, opaque bool) (present typeSet) {
	clear(inputs)
	// Batches from one segment share large dictionaries.
	classified := map[*column.Vector]*typedValues{}
	for _, part := range parts {
		flat := cmp.Or(part.values.Dict, part.values)
		values := classified[flat]
		if values == nil {
			values = classify(flat, opaque)
			classified[flat] = values
		}
		inputs[part.batch].values = values
		if part.values.Dict != nil {
			inputs[part.batch].codes = part.values.Codes
		}
		present |= values.present
	}
	return present
}

// gather sets dense to the values of one type in a page, with their text end to
// end, and levels, which has a byte for each row, to one where there is such a value.
func gather(dense *column.Vector, levels []byte, inputs []input, runs []run, t leafType) {
	clear(levels)
	words, data, isText := dense.Words[:0], dense.Data[:0], t.kind().IsText()
	for _, r := range runs {
		in, set := &inputs[r.batch], levels[:r.len()]
		levels = levels[r.len():]
		if !in.mayHold(t) {
			continue
		}
		values := in.values
		if in.codes == nil && values.types == nil && !isText {
			words = append(words, values.Words[r.start:r.end]...)
			copy(set, allPresent)
			continue
		}
		if in.codes == nil && values.types == nil {
			words, data = appendTexts(words, data, values.Words[r.start:r.end], values.Data)
			copy(set, allPresent)
			continue
		}
		for i := range set {
			at := in.place(int(r.start) + i)
			if values.typeAt(at) != t {
				continue
			}
			word := values.Words[at]
			if isText {
				text := values.TextAt(at)
				word, data = column.TextWord(len(data), len(text)), append(data, text...)
			}
			words, set[i] = append(words, word), 1
		}
	}
	*dense = column.Vector{Kind: t.kind(), Words: words, Data: data}
}

// appendTexts copies texts, with one move for each stretch of them that lie end to end.
func appendTexts(words []uint64, data []byte, from []uint64, fromData []byte) ([]uint64, []byte) {
	var start, end int
	for _, word := range from {
		offset, length := int(word>>32), int(uint32(word))
		if offset != end {
			data, start, end = append(data, fromData[start:end]...), offset, offset
		}
		words, end = append(words, column.TextWord(len(data)+end-start, length)), end+length
	}
	return words, append(data, fromData[start:end]...)
}

var allPresent = slices.Repeat([]byte{1}, column.MaxRows)
