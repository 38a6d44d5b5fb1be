package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// finisher holds the buffers with which a builder lays its entries out as a batch.
type finisher struct {
	order    []uint16 // the arrival row at each sorted position
	late     []uint16
	position []uint16 // the inverse of order
	distinct Interner
	recent   []shortText
}

func (b *Builder) finish() *Batch {
	b.sortRows(b.times)
	batch := &Batch{Source: b.source, Times: gather(nil, b.times, b.order)}
	if len(b.seqs) > 0 {
		batch.SetSeqs(gather(nil, b.seqs, b.order))
	}
	slots := slices.DeleteFunc(slices.Clone(b.used), func(s *Slot) bool { return len(s.entries) == 0 })
	var rare [][]byte
	if len(slots) > MaxFields {
		slices.SortStableFunc(slots, func(x, y *Slot) int { return cmp.Compare(len(y.entries), len(x.entries)) })
		for _, s := range slots[MaxFields:] {
			rare = b.overflow(rare, s, false)
		}
		slots = slots[:MaxFields]
	}
	batch.Fields = make([]Field, len(slots))
	for i, s := range slots {
		values := b.coded(s)
		if values == nil {
			values = b.flat(s)
		}
		tag := s.tagged && !slices.ContainsFunc(s.entries, func(e entry) bool { return !e.tag })
		if s.tagged && !tag {
			rare = b.overflow(rare, s, true)
		}
		batch.Fields[i] = Field{s.name, tag, values}
	}
	batch.Rare = RareOf(rare)
	slices.SortFunc(batch.Fields, func(x, y Field) int { return strings.Compare(x.Name, y.Name) })
	return batch
}

// sortRows orders the rows by time, stably. Rows mostly arrive in order, so it
// sorts only those that do not and merges them back in.
func (f *finisher) sortRows(times []int64) {
	f.order, f.late = f.order[:0], f.late[:0]
	newest := MinTime
	for row, t := range times {
		if t >= newest {
			newest, f.order = t, append(f.order, uint16(row))
		} else {
			f.late = append(f.late, uint16(row))
		}
	}
	before := func(x, y uint16) int { return cmp.Or(cmp.Compare(times[x], times[y]), cmp.Compare(x, y)) }
	slices.SortFunc(f.late, before)
	inOrder, late := len(f.order), len(f.late)
	f.order = append(f.order, f.late...)
	for late > 0 {
		if inOrder > 0 && times[f.order[inOrder-1]] > times[f.late[late-1]] {
			inOrder--
			f.order[inOrder+late] = f.order[inOrder]
		} else {
			late--
			f.order[inOrder+late] = f.late[late]
		}
	}
	f.position = Resize(f.position, len(times))
	for at, row := range f.order {
		f.position[row] = uint16(at)
	}
}

func (s *Slot) value(e entry) Value {
	if e.kind.IsText() {
		return Value{kind: e.kind, text: View(s.data[e.word>>32 : e.word>>32+e.word&0xffffffff])}
	}
	return Value{kind: e.kind, word: e.word}
}

func (f *finisher) flat(s *Slot) *Vector {
	v := &Vector{Kind: s.entries[0].kind, Words: make([]uint64, len(f.position)), Data: bytes.Clone(s.data)}
	uniform := len(s.entries) == len(f.position)
	for _, e := range s.entries {
		v.Words[f.position[e.row]] = e.word
		uniform = uniform && e.kind == v.Kind
	}
	if !uniform {
		v.Kinds = make([]Kind, len(f.position))
		for _, e := range s.entries {
			v.Kinds[f.position[e.row]] = e.kind
		}
	}
	return v
}

// shortText caches the code of a string that fits two words, which spares most
// values of a repetitive field a call to hash them and another to compare them.
type shortText struct {
	low, high uint64
	size      uint32 // the length plus one; zero when the place is free
	code      uint16
}

const shortTextBytes = 16

// shortTextMasks keeps the first n bytes of two words.
var shortTextMasks = func() (masks [shortTextBytes + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// coded returns a dictionary-coded vector for repetitive text or a sparse field, and otherwise nil.
func (f *finisher) coded(s *Slot) *Vector {
	const tooFewRows, probe = 16, 256
	rows := len(f.position)
	sparse := 2*len(s.entries) < rows
	if rows < tooFewRows || len(s.data) == 0 && !sparse {
		return nil
	}
	f.distinct.Reset()
	if len(s.entries) < rows {
		f.distinct.Intern(Value{})
	}
	f.recent = Resize(f.recent, 1<<bits.Len(uint(len(s.entries)/8)))
	clear(f.recent)
	s.data = slices.Grow(s.data, shortTextBytes)
	codes, recent, padded := make([]uint16, rows), f.recent, s.data[:cap(s.data)]
	for i, e := range s.entries {
		if length := uint32(e.word); e.kind == String && length <= shortTextBytes {
			text := padded[e.word>>32:][:shortTextBytes]
			mask := &shortTextMasks[length]
			low, high := binary.LittleEndian.Uint64(text)&mask[0], binary.LittleEndian.Uint64(text[8:])&mask[1]
			upper, lower := bits.Mul64(low^0x9e3779b97f4a7c15, high^0xbf58476d1ce4e5b9)
			seen := &recent[(upper^lower)>>32&uint64(len(recent)-1)]
			if seen.low != low || seen.high != high || seen.size != length+1 {
				*seen = shortText{low, high, length + 1, uint16(f.distinct.Intern(s.value(e)))}
			}
			codes[f.position[e.row]] = seen.code
		} else {
			codes[f.position[e.row]] = uint16(f.distinct.Intern(s.value(e)))
		}
		if i%probe == probe-1 && !sparse && f.distinct.Len() > min(i-i/16, rows/2+probe) {
			return nil
		}
	}
	values := &f.distinct.Values
	return &Vector{Codes: codes, Dict: &Vector{
		Kind: values.Kind, Kinds: values.Kinds, Words: slices.Clone(values.Words), Data: bytes.Clone(values.Data), Stamp: NewStamp(),
	}}
}

// overflow adds the entries of s to the rows of an overflow column, which may be nil.
func (f *finisher) overflow(rows [][]byte, s *Slot, hasColumn bool) [][]byte {
	if rows == nil {
		rows = make([][]byte, len(f.position))
	}
	for _, e := range s.entries {
		if at := f.position[e.row]; !hasColumn {
			rows[at] = AppendRare(rows[at], s.name, e.tag, s.value(e))
		} else if e.tag {
			rows[at] = AppendRepeat(rows[at], s.name, s.value(e))
		}
	}
	return rows
}
