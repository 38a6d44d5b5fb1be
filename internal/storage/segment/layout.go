package segment

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
)

const (
	// maxGroupRows trades the cost of more dictionaries against that of wider codes.
	maxGroupRows = 32 * column.MaxRows
	// These bound the text of all columns together. One row may exceed them.
	maxGroupBytes = 64 << 20
	maxPageBytes  = 4 << 20
	// maxRowBytes keeps every page far below maxExtentBytes.
	maxRowBytes = 256 << 20
	// A page this full ends with its source, so that its statistics and filters
	// describe that source alone. Smaller sources share pages.
	minOwnPageRows = column.MaxRows / 4
)

// run is rows [start, end) of an input batch, which stay together in the file.
type run struct {
	batch      int32
	start, end uint16
}

func (r run) len() int { return int(r.end - r.start) }

// pagePlan and groupPlan say which input rows go where.
type pagePlan struct {
	runs        []run
	rows, bytes int
}

type groupPlan struct {
	pages       []pagePlan
	rows, bytes int
}

func checkBatch(b *column.Batch) error {
	if b.Len() > column.MaxRows || b.Times[0] < column.MinTime || b.Times[b.Len()-1] >= column.MaxTime {
		return fmt.Errorf("a batch of source %q has too many rows or a time out of range", b.Source)
	}
	for row := 1; row < b.Len(); row++ {
		if b.Times[row] < b.Times[row-1] || b.Times[row] == b.Times[row-1] && b.Seq(row) < b.Seq(row-1) {
			return fmt.Errorf("a batch of source %q is not sorted", b.Source)
		}
	}
	return nil
}

// cursor is the next row of a batch to be merged.
type cursor struct {
	*column.Batch
	batch, row int
}

func (c cursor) after(o cursor) bool {
	return cmp.Or(cmp.Compare(c.Times[c.row], o.Times[o.row]), cmp.Compare(c.Seq(c.row), o.Seq(o.row))) > 0
}

type cursorHeap []cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[j].after(h[i]) }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(cursor)) }
func (h *cursorHeap) Pop() any          { *h = (*h)[:len(*h)-1]; return nil }

// takeRun removes the rows of the first batch that come before those of any other.
func (h *cursorHeap) takeRun() run {
	first := &(*h)[0]
	start, end := first.row, first.Len()
	for _, rival := range (*h)[1:min(3, len(*h))] {
		passes := func(i int) bool { return cursor{Batch: first.Batch, row: start + 1 + i}.after(rival) }
		if end > start+1 && passes(0) {
			end = start + 1
		}
		end = start + 1 + sort.Search(end-start-1, passes)
	}
	r := run{int32(first.batch), uint16(start), uint16(end)}
	if first.row = end; end == first.Len() {
		heap.Pop(h)
	} else {
		heap.Fix(h, 0)
	}
	return r
}

// planner sorts rows, as runs rather than one by one, and cuts them into row groups, pages and blocks.
type planner struct {
	batches  []*column.Batch // sorted by source
	rowBytes [][]uint32
	groups   []groupPlan
	sources  []source
	sourceOf []int // by batch
}

// plan lays out batches, which it sorts by source.
func plan(batches []*column.Batch) (*planner, error) {
	slices.SortStableFunc(batches, func(a, b *column.Batch) int { return strings.Compare(a.Source, b.Source) })
	p := &planner{batches: batches, rowBytes: make([][]uint32, len(batches)), sourceOf: make([]int, len(batches))}
	var cursors cursorHeap
	for i, b := range batches {
		p.rowBytes[i], p.sourceOf[i] = textBytes(b), len(p.sources)
		if slices.Max(p.rowBytes[i]) > maxRowBytes {
			return nil, fmt.Errorf("a row of source %q is larger than %d MiB", b.Source, maxRowBytes>>20)
		}
		cursors = append(cursors, cursor{Batch: b, batch: i})
		if i+1 < len(batches) && batches[i+1].Source == b.Source {
			continue
		}
		p.sources = append(p.sources, source{bounds: column.Bounds{Source: b.Source}})
		for heap.Init(&cursors); len(cursors) > 0; {
			p.place(cursors.takeRun())
		}
	}
	return p, nil
}

// textBytes returns the length of the text in each row.
func textBytes(b *column.Batch) []uint32 {
	sizes := make([]uint32, b.Len())
	add := func(v *column.Vector) {
		switch values := cmp.Or(v.Dict, v); {
		case v.Dict != nil && len(values.Data) > 0:
			for row, code := range v.Codes {
				if values.KindAt(int(code)).IsText() {
					sizes[row] += uint32(values.Words[code])
				}
			}
		case len(values.Data) > 0:
			for row, word := range v.Words {
				if v.KindAt(row).IsText() {
					sizes[row] += uint32(word)
				}
			}
		}
	}
	for row := range sizes {
		sizes[row] = uint32(len(b.Source))
	}
	for _, f := range b.Fields {
		add(f.Values)
	}
	if b.Rare != nil {
		add(b.Rare)
	}
	return sizes
}

// place adds rows of the latest source, starting pages and row groups as they fill.
func (p *planner) place(r run) {
	s := &p.sources[len(p.sources)-1]
	sizes := p.rowBytes[r.batch]
	for r.len() > 0 {
		group, page := p.pageWithRoom(len(s.blocks) == 0)
		part, bytes := run{r.batch, r.start, r.start}, 0
		for last := r.start + uint16(min(r.len(), column.MaxRows-page.rows)); part.end < last && page.bytes+bytes < maxPageBytes; part.end++ {
			bytes += int(sizes[part.end])
		}
		if len(s.blocks) == 0 || page.rows == 0 {
			s.blocks = append(s.blocks, block{})
		}
		b := &s.blocks[len(s.blocks)-1]
		b.bounds = b.bounds.Union(runBounds(p.batches[r.batch], part))
		page.runs = append(page.runs, part)
		page.rows, page.bytes = page.rows+part.len(), page.bytes+bytes
		group.rows, group.bytes = group.rows+part.len(), group.bytes+bytes
		r.start = part.end
	}
}

func (p *planner) pageWithRoom(newSource bool) (*groupPlan, *pagePlan) {
	if len(p.groups) == 0 {
		p.groups = []groupPlan{{pages: []pagePlan{{}}}}
	}
	group := &p.groups[len(p.groups)-1]
	page := &group.pages[len(group.pages)-1]
	if page.rows < column.MaxRows && page.bytes < maxPageBytes && (!newSource || page.rows < minOwnPageRows) {
		return group, page
	}
	if group.rows+column.MaxRows > maxGroupRows || group.bytes >= maxGroupBytes {
		p.groups = append(p.groups, groupPlan{})
		group = &p.groups[len(p.groups)-1]
	}
	group.pages = append(group.pages, pagePlan{})
	return group, &group.pages[len(group.pages)-1]
}

func runBounds(b *column.Batch, r run) column.Bounds {
	bounds := column.Bounds{Rows: r.len(), MinTime: b.Times[r.start], MaxTime: b.Times[r.end-1]}
	if b.Seqs == nil {
		bounds.MinSeq, bounds.MaxSeq = b.Seq(int(r.start)), b.Seq(int(r.end-1))
	} else {
		bounds.MinSeq, bounds.MaxSeq = uint64(slices.Min(b.Seqs[r.start:r.end])), uint64(slices.Max(b.Seqs[r.start:r.end]))
	}
	return bounds
}

// coarsestTimeUnit returns the largest of Parquet's units that holds every time exactly.
func coarsestTimeUnit(batches []*column.Batch) int64 {
	unit := int64(1e6)
	for _, b := range batches {
		for _, t := range b.Times {
			if t%1e6 != 0 {
				if unit = 1e3; t%1e3 != 0 {
					return 1
				}
			}
		}
	}
	return unit
}
