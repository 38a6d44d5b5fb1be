package series

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"
	"strings"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

const (
	// spanBytes is how much is read at once. A remote store takes about as long for less.
	spanBytes = 128 << 10
	// maxTextBytes bounds the text of a tile, and the tags of a section. One row may exceed it.
	maxTextBytes = 4 << 20
	// maxRowBytes keeps every item far below maxItemBytes.
	maxRowBytes = 256 << 20
)

// Encode writes numbered batches, of any sources and in any order, as one file.
// It does not change them, and the result does not refer to them.
func Encode(batches []*column.Batch) (data []byte, info segment.Info, err error) {
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *column.Batch) bool { return b.Len() == 0 })
	if len(batches) == 0 {
		return nil, info, errors.New("a segment needs at least one row")
	}
	slices.SortStableFunc(batches, func(a, b *column.Batch) int { return strings.Compare(a.Source, b.Source) })
	w := newWriter()
	var keys column.Interner
	var bounds column.Bounds
	for i, b := range batches {
		if b.Len() > column.MaxRows || !slices.IsSorted(b.Times) || b.Times[0] < column.MinTime || b.Times[b.Len()-1] >= column.MaxTime {
			return nil, info, fmt.Errorf("a batch of source %q has too many rows, or times out of range or order", b.Source)
		}
		if err := w.rows.addBatch(b, &keys); err != nil {
			return nil, info, err
		}
		if bounds = bounds.Union(b.Bounds()); i+1 < len(batches) && batches[i+1].Source == b.Source {
			continue
		}
		lead := chooseLeadingTag(&w.rows, &keys)
		sorted, ranks := lead.sort(&keys)
		for row, number := range w.rows.series {
			w.rows.series[row] = ranks[number]
		}
		w.startSource(bounds, lead, sorted)
		w.flush(pastTheEnd)
		keys, bounds = column.Interner{}, column.Bounds{}
	}
	return w.finish()
}

// writer assembles a file, source by source.
type writer struct {
	index
	encoder
	sorter
	filters   segment.FilterBuilder
	data      []byte
	spanStart int
	err       error

	// These are of the current source.
	rows, later   rowSet
	windowing     windowing
	firstSection  int
	sectionStarts []uint32 // the first series of each, and then the number of series
	columns       []*sparseColumn

	tile, part  []byte
	times, seqs []int64
	runSeries   []uint16
	runs        []int
	used        []uint32
}

func newWriter() *writer {
	names := new(fieldNames)
	return &writer{data: []byte(magic), spanStart: len(magic), rows: rowSet{names: names}, later: rowSet{names: names}}
}

// place adds an item to the file.
func (w *writer) place(data []byte) item {
	at := item{uint32(len(w.spans)), uint32(len(w.data) - w.spanStart), uint32(len(data))}
	if w.data = append(w.data, data...); len(w.data)-w.spanStart >= spanBytes {
		w.endSpan()
	}
	return at
}

func (w *writer) endSpan() {
	data := w.data[w.spanStart:]
	w.spans, w.spanStart = append(w.spans, span{length: len(data), crc: crc32.ChecksumIEEE(data)}), len(w.data)
}

// startSource writes the sorted series of a source, each of which must get a row.
func (w *writer) startSource(bounds column.Bounds, lead leadingTag, keys []string) {
	w.windowing, w.firstSection, w.sectionStarts = chooseWindows(bounds, len(keys)), len(w.sections), w.sectionStarts[:0]
	for start := 0; start < len(keys); {
		end, size := start, 0
		for ; end < min(len(keys), start+maxSectionSeries) && size < maxTextBytes; end++ {
			size += len(keys[end])
		}
		w.checkSize(bounds.Source, size)
		w.tile = w.appendKeys(w.tile[:0], keys[start:end])
		w.sections = append(w.sections, section{bounds: column.Bounds{Source: bounds.Source}, lead: lead, series: end - start, keyBytes: size, keys: w.place(w.tile)})
		w.sectionStarts, start = append(w.sectionStarts, uint32(start)), end
	}
	w.sectionStarts = append(w.sectionStarts, uint32(len(keys)))
	// The filters lie together, so that a look-up reads few spans.
	for i, start := range w.sectionStarts[:len(w.sectionStarts)-1] {
		s := &w.sections[w.firstSection+i]
		s.filter = w.place(w.filters.OfHashes(s.filterHashes(keys[start:][:s.series]...)))
	}
}

func (w *writer) checkSize(source string, size int) {
	if size > maxRowBytes {
		w.err = fmt.Errorf("a row of source %q is larger than %d MiB", source, maxRowBytes>>20)
	}
}

// flush writes the rows before a position as tiles, and keeps the others.
func (w *writer) flush(limit position) {
	rows := &w.rows
	if rows.len() == 0 {
		return
	}
	w.sort(rows, w.windowing)
	ready := sort.Search(len(w.order), func(i int) bool { return positionOf(w.windows[w.order[i]], rows.series[w.order[i]]) >= limit })
	for rest := w.order[:ready]; len(rest) > 0; {
		section := sort.Search(len(w.sectionStarts), func(i int) bool { return w.sectionStarts[i] > rows.series[rest[0]] }) - 1
		n := w.tileLength(rest, w.sectionStarts[section+1])
		w.writeTile(&w.sections[w.firstSection+section], w.sectionStarts[section], rest[:n])
		rest = rest[n:]
	}
	w.later.reset()
	for _, row := range w.order[ready:] {
		w.later.addRow(rows, row)
	}
	// The larger buffers stay in use.
	rows.reset()
	for row := range uint32(w.later.len()) {
		rows.addRow(&w.later, row)
	}
}

// tileLength returns how many of these sorted rows make the next tile. It keeps a series whole if it can.
func (w *writer) tileLength(order []uint32, seriesLimit uint32) int {
	rows, window := &w.rows, w.windows[order[0]]
	wholeRuns, size := 0, 0
	for n, row := range order {
		if w.windows[row] != window || rows.series[row] >= seriesLimit {
			return n
		}
		if n > 0 && rows.series[row] != rows.series[order[n-1]] {
			wholeRuns = n
		}
		if n == column.MaxRows || size >= maxTextBytes {
			if wholeRuns < n/2 {
				return n
			}
			return wholeRuns
		}
		if len(rows.text) > 0 {
			for _, c := range rows.cellsOf(row) {
				size += len(rows.value(c).Text())
			}
		}
	}
	return len(order)
}

func (w *writer) writeTile(s *section, firstSeries uint32, order []uint32) {
	w.gather(firstSeries, order)
	w.tile = w.appendShape(w.tile[:0], w.runSeries, w.runs)
	for _, ints := range [][]int64{w.times, w.seqs} {
		w.part = w.appendInts(w.part[:0], ints, w.runs)
		w.tile = codec.AppendString(w.tile, column.View(w.part))
	}
	names := w.rows.names
	slices.SortFunc(w.used, func(a, b uint32) int { return strings.Compare(names.name(a), names.name(b)) })
	w.tile = codec.AppendCount(w.tile, len(w.used))
	size := 0
	for _, field := range w.used {
		c := w.columns[field]
		w.part, size = w.appendField(w.part[:0], c, len(order), w.runs), size+len(c.values.Data)
		w.tile = codec.AppendString(codec.AppendString(w.tile, names.name(field)), column.View(w.part))
		s.noteValues(names.name(field), &c.values)
		c.rows = c.rows[:0]
		if c.values.Reset(); field >= column.MaxFields {
			w.columns[field] = nil // Buffers are kept for a bounded number of names.
		}
	}
	w.checkSize(s.bounds.Source, size)
	s.tiles = append(s.tiles, tileRef{
		item: w.place(w.tile), first: w.runSeries[0], last: w.runSeries[len(w.runs)-1], rows: int32(len(order)),
		minTime: slices.Min(w.times), maxTime: slices.Max(w.times), minSeq: uint64(slices.Min(w.seqs)), maxSeq: uint64(slices.Max(w.seqs)),
	})
}

// gather turns rows into the runs and columns of a tile.
func (w *writer) gather(firstSeries uint32, order []uint32) {
	rows := &w.rows
	w.times, w.seqs, w.runSeries, w.runs, w.used = w.times[:0], w.seqs[:0], w.runSeries[:0], w.runs[:0], w.used[:0]
	w.columns = append(w.columns, make([]*sparseColumn, rows.names.Len()-len(w.columns))...)
	for i, row := range order {
		if series := uint16(rows.series[row] - firstSeries); i == 0 || series != w.runSeries[len(w.runs)-1] {
			w.runSeries, w.runs = append(w.runSeries, series), append(w.runs, 0)
		}
		w.runs[len(w.runs)-1]++
		w.times, w.seqs = append(w.times, rows.times[row]), append(w.seqs, rows.seqs[row])
		for _, cell := range rows.cellsOf(row) {
			c := w.columns[cell.field]
			if c == nil {
				c = new(sparseColumn)
				w.columns[cell.field] = c
			}
			if c.rows = append(c.rows, uint16(i)); len(c.rows) == 1 {
				w.used = append(w.used, cell.field)
			}
			if v := &c.values; cell.kind == v.Kind && v.Kinds == nil && !cell.kind.IsText() {
				v.Words = append(v.Words, cell.word)
			} else {
				v.Append(rows.value(cell))
			}
		}
	}
}

func (s *section) noteValues(name string, values *column.Vector) {
	s.values += values.Len()
	i, found := s.findField(name)
	if !found && len(s.fields) == column.MaxFields {
		s.unlisted = true
		return
	}
	if !found {
		s.fields = slices.Insert(s.fields, i, fieldStats{strings.Clone(name), column.AbsentStats()})
	}
	s.fields[i].Stats = withValues(s.fields[i].Stats, values)
}

// finish adds the index and its place, for anyone without the manifest.
func (w *writer) finish() ([]byte, segment.Info, error) {
	if w.err != nil {
		return nil, segment.Info{}, w.err
	}
	if len(w.data) > w.spanStart {
		w.endSpan()
	}
	offset := int64(len(w.data))
	data := appendIndex(w.data, &w.index)
	length := int64(len(data)) - offset
	data = binary.LittleEndian.AppendUint64(data, uint64(offset))
	info, err := describe("a new segment", data, offset, length)
	return data, info, err
}
