package series

import (
	"cmp"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// The memory that a rowSet needs for a row, its sorting included, and for each value.
const rowBytes, cellBytes = 36, 16

// rowSet is rows of one source on their way into tiles. It holds values row by
// row, so that fields that few rows have cost in proportion to their values.
type rowSet struct {
	times, seqs []int64
	series      []uint32
	ends        []uint32 // of each row's cells
	cells       []cell
	text        []byte
	names       *fieldNames
}

type cell struct {
	word  uint64 // for text, its length and its place in rowSet.text
	field uint32
	kind  column.Kind
}

// fieldNames numbers the names of fields.
type fieldNames struct{ column.Interner }

func (n *fieldNames) number(name string) uint32 { return n.Intern(column.StringValue(name)) }
func (n *fieldNames) name(field uint32) string  { return n.Values.TextAt(int(field)) }

func (s *rowSet) len() int { return len(s.times) }

func (s *rowSet) bytes() int { return rowBytes*s.len() + cellBytes*len(s.cells) + len(s.text) }

func (s *rowSet) reset() {
	*s = rowSet{s.times[:0], s.seqs[:0], s.series[:0], s.ends[:0], s.cells[:0], s.text[:0], s.names}
}

func (s *rowSet) cellsOf(row uint32) []cell {
	if row == 0 {
		return s.cells[:s.ends[0]]
	}
	return s.cells[s.ends[row-1]:s.ends[row]]
}

func (s *rowSet) value(c cell) column.Value {
	if !c.kind.IsText() {
		return column.WordValue(c.kind, c.word)
	}
	text := column.View(s.text[c.word>>32:][:uint32(c.word)])
	if c.kind == column.JSON {
		return column.JSONValue(text)
	}
	return column.StringValue(text)
}

func (s *rowSet) cell(field uint32, v column.Value) cell {
	c := cell{v.Word(), field, v.Kind()}
	if c.kind.IsText() {
		c.word, s.text = column.TextWord(len(s.text), len(v.Text())), append(s.text, v.Text()...)
	}
	return c
}

func (s *rowSet) endRow(series uint32, time, seq int64) {
	s.times, s.seqs, s.series, s.ends = append(s.times, time), append(s.seqs, seq), append(s.series, series), append(s.ends, uint32(len(s.cells)))
}

func (s *rowSet) addRow(from *rowSet, row uint32) {
	for _, c := range from.cellsOf(row) {
		s.cells = append(s.cells, s.cell(c.field, from.value(c)))
	}
	s.endRow(from.series[row], from.times[row], from.seqs[row])
}

// addBatch adds the rows of a batch, numbering their series with keys.
func (s *rowSet) addBatch(b *column.Batch, keys *column.Interner) error {
	numbers, fields := make([]uint32, b.Len()), make([]uint32, len(b.Fields))
	if err := column.NumberSeries(numbers, b.Fields, b.Rare, func(series string) uint32 { return keys.Intern(column.StringValue(series)) }); err != nil {
		return err
	}
	var valued []int // the fields that hold something besides tags
	for i, f := range b.Fields {
		if !f.Tag || !onlyTags(cmp.Or(f.Values.Dict, f.Values)) {
			valued, fields[i] = append(valued, i), s.names.number(f.Name)
		}
	}
	var repeated []string
	add := func(field uint32, tag bool, v column.Value) {
		if !v.IsNull() && (!tag || !column.IsTagValue(v)) {
			s.cells = append(s.cells, s.cell(field, v))
		}
	}
	addRare := func(name string, tag bool, v column.Value) {
		if b.Field(name) == nil {
			add(s.names.number(name), tag, v)
		} else {
			repeated = append(repeated, name)
		}
	}
	for row, time := range b.Times {
		if repeated = repeated[:0]; b.Rare != nil {
			if err := column.ScanRare(b.Rare.At(row).Text(), addRare); err != nil {
				return err
			}
		}
		for _, i := range valued {
			f := &b.Fields[i]
			add(fields[i], f.Tag || slices.Contains(repeated, f.Name), f.Values.At(row))
		}
		s.endRow(numbers[row], time, int64(b.Seq(row)))
	}
	return nil
}

func onlyTags(flat *column.Vector) bool {
	for i := range flat.Words {
		if v := flat.At(i); !v.IsNull() && !column.IsTagValue(v) {
			return false
		}
	}
	return true
}

// sorter orders rows, reusing its buffers.
type sorter struct{ order, spare, windows, counts []uint32 }

// sort orders the rows of s by window, series, time and sequence number. Each
// series mostly arrives in order, so counting does nearly all of the work.
func (o *sorter) sort(s *rowSet, cut windowing) {
	o.order, o.windows = column.Resize(o.order, s.len()), column.Resize(o.windows, s.len())
	for row, time := range s.times {
		o.order[row], o.windows[row] = uint32(row), cut.window(time)
	}
	o.sortBy(s.series)
	o.sortBy(o.windows)
	earlier := func(a, b uint32) int {
		if s.times[a] != s.times[b] {
			return cmp.Compare(s.times[a], s.times[b])
		}
		return cmp.Compare(s.seqs[a], s.seqs[b])
	}
	for rest := o.order; len(rest) > 0; {
		n, sorted := 1, true
		for ; n < len(rest) && s.series[rest[n]] == s.series[rest[0]] && o.windows[rest[n]] == o.windows[rest[0]]; n++ {
			sorted = sorted && s.times[rest[n-1]] < s.times[rest[n]]
		}
		if !sorted {
			slices.SortFunc(rest[:n], earlier)
		}
		rest = rest[n:]
	}
}

// sortBy is a stable counting sort.
func (o *sorter) sortBy(keys []uint32) {
	least := slices.Min(keys)
	o.counts, o.spare = column.Resize(o.counts, int(slices.Max(keys)-least)+2), column.Resize(o.spare, len(keys))
	clear(o.counts)
	for _, key := range keys {
		o.counts[key-least+1]++
	}
	for i := 1; i < len(o.counts); i++ {
		o.counts[i] += o.counts[i-1]
	}
	for _, row := range o.order {
		at := &o.counts[keys[row]-least]
		o.spare[*at] = row
		*at++
	}
	o.order, o.spare = o.spare, o.order
}
