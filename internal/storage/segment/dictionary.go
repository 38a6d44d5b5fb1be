package segment

import (
	"math/bits"
	"math/rand/v2"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// maxDictionaryEntries leaves a code for the null that a reader adds.
	maxDictionaryEntries = column.MaxDictionary - 1
	// maxDictionaryBytes bounds what reading a single row can cost.
	maxDictionaryBytes = 4 << 20
	// sampleRows is enough to expect 128 repeats among values that would just fit a dictionary.
	sampleRows = 4096

	// In typedValues.remap, beside codes plus one.
	unmapped  = 0
	otherType = -1
)

// dictionaryBuilder codes the values of one type in a row group.
type dictionaryBuilder struct {
	// entries has the values. Its table finds only text, and numbers finds the rest.
	entries  column.Interner
	numbers  numberTable
	codes    []int32 // of the rows that have a value
	levels   []byte  // of every row
	pageEnds []int   // in codes
	remaps   []int32
	chunks   int // counts calls of build
}

// looksUnique reports whether a sample has too few repeats for a dictionary to
// hold the group. It samples the whole group, since series that take turns
// repeat nothing in their first rows.
func (d *dictionaryBuilder) looksUnique(inputs []input, group *groupPlan, t leafType) bool {
	stride := group.rows / sampleRows
	if stride < 2 {
		return false
	}
	d.entries.Reset()
	var jitter rand.PCG
	sampled, next := 0, 0
	for _, page := range group.pages {
		for _, r := range page.runs {
			for in := &inputs[r.batch]; next < r.len(); next += 1 + int(jitter.Uint64()%uint64(2*stride-1)) {
				if at := in.place(int(r.start) + next); in.mayHold(t) && in.values.typeAt(at) == t {
					d.entries.Intern(in.values.At(at))
					sampled++
				}
			}
			next -= r.len()
		}
	}
	// Drawing n of u equally likely values gives about n²/2u repeats.
	return sampled-d.entries.Len() < sampled*sampled/(2*maxDictionaryEntries)
}

// build codes a group, or reports false as soon as the dictionary is too large.
func (d *dictionaryBuilder) build(inputs []input, group *groupPlan, t leafType) bool {
	d.entries.Reset()
	if !t.kind().IsText() {
		d.numbers.reset()
	}
	d.chunks++
	d.codes, d.levels = column.Resize(d.codes, group.rows)[:0], column.Resize(d.levels, group.rows)
	d.pageEnds, d.remaps = d.pageEnds[:0], d.remaps[:0]
	clear(d.levels)
	row := 0
	for _, page := range group.pages {
		for _, r := range page.runs {
			switch in, levels := &inputs[r.batch], d.levels[row:row+r.len()]; {
			case !in.mayHold(t):
			case in.codes != nil:
				d.addCoded(in.values, in.codes[r.start:r.end], levels, t)
			default:
				d.addFlat(in.values, int(r.start), levels, t)
			}
			row += r.len()
		}
		if d.entries.Len() > maxDictionaryEntries || len(d.entries.Values.Data) > maxDictionaryBytes {
			return false
		}
		d.pageEnds = append(d.pageEnds, len(d.codes))
	}
	return true
}

func (d *dictionaryBuilder) intern(v column.Value) int32 {
	if v.Kind().IsText() {
		return int32(d.entries.Intern(v))
	}
	var code [1]int32
	return d.numbers.appendCodes(code[:0], &d.entries.Values, []uint64{v.Word()}, v.Kind())[0]
}

// numberTable finds the codes of numbers of one kind. It spares them the Interner's tests of kind, which were a tenth of ingest.
type numberTable struct {
	// slots holds code+1. It has room for a page more than a dictionary may hold, which is when that is checked.
	slots [1 << 17]uint32
}

func (t *numberTable) reset() { clear(t.slots[:]) }

func (t *numberTable) appendCodes(codes []int32, entries *column.Vector, words []uint64, kind column.Kind) []int32 {
	known := entries.Words
	for _, word := range words {
		at := (word ^ word>>32) * 0x9e3779b97f4a7c15 >> 47
		for t.slots[at] != 0 && known[t.slots[at]-1] != word {
			at = (at + 1) % uint64(len(t.slots))
		}
		if t.slots[at] == 0 {
			known = append(known, word)
			t.slots[at] = uint32(len(known))
		}
		codes = append(codes, int32(t.slots[at]-1))
	}
	entries.Kind, entries.Words = kind, known
	return codes
}

func (d *dictionaryBuilder) addFlat(values *typedValues, start int, levels []byte, t leafType) {
	if values.types == nil && !t.kind().IsText() {
		d.codes = d.numbers.appendCodes(d.codes, &d.entries.Values, values.Words[start:][:len(levels)], t.kind())
		copy(levels, allPresent)
		return
	}
	for i := range levels {
		if values.typeAt(start+i) == t {
			d.codes, levels[i] = append(d.codes, d.intern(values.At(start+i))), 1
		}
	}
}

// addCoded hashes each entry of the input's dictionary once, when a row first uses it.
func (d *dictionaryBuilder) addCoded(values *typedValues, from []uint16, levels []byte, t leafType) {
	if values.remapChunk != d.chunks {
		start := len(d.remaps)
		d.remaps = append(d.remaps, make([]int32, values.Len())...)
		values.remap, values.remapChunk = d.remaps[start:], d.chunks
	}
	remap, codes, levels := values.remap, d.codes, levels[:len(from)]
	if values.types == nil {
		copy(levels, allPresent)
		added := codes[len(codes):][:len(from)]
		for i, old := range from {
			if remap[old] == unmapped {
				remap[old] = 1 + d.intern(values.At(int(old)))
			}
			added[i] = remap[old] - 1
		}
		d.codes = codes[:len(codes)+len(from)]
		return
	}
	for i, old := range from {
		if remap[old] == unmapped {
			if remap[old] = otherType; values.typeAt(int(old)) == t {
				remap[old] = 1 + d.intern(values.At(int(old)))
			}
		}
		if code := remap[old]; code != otherType {
			codes, levels[i] = append(codes, code-1), 1
		}
	}
	d.codes = codes
}

// storedSize estimates what the built chunk would take in the file, with its filter.
func (d *dictionaryBuilder) storedSize(t leafType) int {
	const typicalCompression = 2
	entries := d.entries.Len()
	size := len(d.codes)*bits.Len(uint(entries))/8 + (8*entries+len(d.entries.Values.Data))/typicalCompression
	if t.isIndexed() {
		size += entries * valueFilterBits / 8
	}
	return size
}
