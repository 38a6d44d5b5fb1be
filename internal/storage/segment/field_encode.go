package segment

import (
	"bytes"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/priority"
	"github.com/weirdb/weir/internal/query/column"
)

// compressionRetry is how many pages later compression is tried again, after it did not pay.
const compressionRetry = 8

// encodedLeaf is a column that is not yet placed in a file.
type encodedLeaf struct {
	typ    leafType
	values int
	chunks []encodedChunk
}

// encodedChunk has offsets that are relative to its own data and filters.
type encodedChunk struct {
	data, filters []byte
	rawSize       int
	dictionary    page
	pages         []page
	values        int
	extremes      extremes

	offset int64 // in the file, once placed
}

// fieldEncoder turns fields into columns, one at a time, reusing its buffers.
type fieldEncoder struct {
	field    int
	timeUnit int64
	inputs   []input // by batch
	// incompressible counts the chunk's latest pages that are stored as they are.
	incompressible int
	// repeats says that the chunk before had a dictionary, which spares sampling this one.
	repeats bool

	pages      pageEncoder
	dictionary dictionaryBuilder
	filter     FilterBuilder
	filters    []byte
	dense      column.Vector
	levels     [column.MaxRows]byte
}

var fieldEncoders = sync.Pool{New: func() any { return new(fieldEncoder) }}

// encodeField returns a column for each type that a field has.
func encodeField(field int, parts []fieldPart, layout *planner, timeUnit int64) ([]encodedLeaf, error) {
	e := fieldEncoders.Get().(*fieldEncoder)
	e.field, e.timeUnit, e.inputs = field, timeUnit, column.Resize(e.inputs, len(layout.batches))
	defer func() {
		clear(e.inputs)
		fieldEncoders.Put(e)
	}()
	present := setInputs(e.inputs, parts, field == rareField)
	var leaves []encodedLeaf
	for t := leafType(column.Bool); t < numLeafTypes; t++ {
		if !present.has(t) {
			continue
		}
		l := encodedLeaf{typ: t}
		e.repeats = false
		for g := range layout.groups {
			c, err := e.encodeChunk(&layout.groups[g], t)
			if err != nil {
				return nil, err
			}
			l.values, l.chunks = l.values+c.values, append(l.chunks, c)
		}
		if l.values > 0 {
			leaves = append(leaves, l)
		}
	}
	return leaves, nil
}

func (e *fieldEncoder) encodeChunk(group *groupPlan, t leafType) (c encodedChunk, err error) {
	priority.Yield()
	e.incompressible = 0
	coded := e.tryDictionary(group, t)
	e.incompressible, e.repeats = 0, coded
	e.pages.reset()
	e.filters, c.pages = e.filters[:0], make([]page, len(group.pages))
	if coded {
		e.writeCoded(&c, group, t)
	} else {
		for p := 0; p < len(group.pages) && err == nil; p++ {
			priority.Yield()
			c.pages[p], err = e.writePlain(&group.pages[p], t, &c.extremes)
		}
	}
	e.pages.flushNulls()
	for _, p := range c.pages {
		c.values += p.values
	}
	c.data, c.filters, c.rawSize = bytes.Clone(e.pages.out), bytes.Clone(e.filters), e.pages.rawSize
	return c, err
}

// tryDictionary builds a dictionary for a chunk, and reports whether to use it.
func (e *fieldEncoder) tryDictionary(group *groupPlan, t leafType) bool {
	// With this many rows to an entry, queries gain too much for size to matter.
	const rowsPerEntry = 16
	d := &e.dictionary
	if e.field < firstNamedField && e.field != sourceField || t.kind() == column.Bool ||
		!e.repeats && d.looksUnique(e.inputs, group, t) || !d.build(e.inputs, group, t) {
		return false
	}
	switch entries, values := d.entries.Len(), len(d.codes); {
	case entries == values:
		return false
	case entries*rowsPerEntry <= values:
		return true
	}
	// The page that holds the middle value stands for the cost of plain pages.
	middle, _ := slices.BinarySearch(d.pageEnds, len(d.codes)/2+1)
	e.pages.reset()
	trial, err := e.writePlain(&group.pages[middle], t, new(extremes))
	return err == nil && d.storedSize(t) < (trial.length+int(trial.filter.length))*len(d.codes)/trial.values
}

func (e *fieldEncoder) writePlain(plan *pagePlan, t leafType, all *extremes) (page, error) {
	dense, levels := &e.dense, e.levels[:plan.rows]
	if gather(dense, levels, e.inputs, plan.runs, t); dense.Len() == 0 {
		e.pages.nullRows += plan.rows
		return page{}, nil
	}
	bounds := extremesOf(dense)
	least, greatest := bounds.floats()
	if e.field == timeField && e.timeUnit > 1 {
		for i, nanoseconds := range dense.Ints() {
			dense.Words[i] = uint64(nanoseconds / e.timeUnit)
		}
		bounds.least, bounds.greatest = column.IntValue(bounds.least.Int()/e.timeUnit), column.IntValue(bounds.greatest.Int()/e.timeUnit)
	}
	all.add(bounds)
	e.pages.flushNulls()
	// Most queries read times, which are small already and take twice as long to decode if compressed.
	p := e.pages.plainPage(dense, levels, e.field != timeField && e.incompressible%compressionRetry == 0)
	if e.incompressible++; p.rawLength > 0 {
		e.incompressible = 0
	}
	filter, err := e.filter.of(e.field, t, dense)
	p.min, p.max, p.filter = least, greatest, e.keepFilter(filter)
	return p, err
}

func (e *fieldEncoder) writeCoded(c *encodedChunk, group *groupPlan, t leafType) {
	d := &e.dictionary
	entries := &d.entries.Values
	c.dictionary = e.pages.dictionaryPage(entries)
	c.extremes.add(extremesOf(entries))
	// Only the overflow column's filter can fail, and it has no dictionary.
	filter := e.keepFilter(must(e.filter.of(e.field, t, entries)))
	row, start := 0, 0
	for i, plan := range group.pages {
		codes, levels := d.codes[start:d.pageEnds[i]], d.levels[row:row+plan.rows]
		row, start = row+plan.rows, d.pageEnds[i]
		if len(codes) == 0 {
			e.pages.nullRows += plan.rows
			continue
		}
		e.pages.flushNulls()
		p := &c.pages[i]
		*p = e.pages.codedPage(codes, levels)
		if p.filter = filter; entries.Kind.IsNumber() {
			e.dense.Kind, e.dense.Words = entries.Kind, column.Resize(e.dense.Words, len(codes))
			for j, code := range codes {
				e.dense.Words[j] = entries.Words[code]
			}
			p.min, p.max = extremesOf(&e.dense).floats()
		}
	}
}

func (e *fieldEncoder) keepFilter(filter []byte) filterPlace {
	e.filters = append(e.filters, filter...)
	return filterPlace{offset: uint32(len(e.filters) - len(filter)), length: uint32(len(filter))}
}
