package series

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

const (
	// mergeCacheBytes holds the inputs' indexes and the spans in use.
	mergeCacheBytes = 32 << 20
	// mergeRowBytes is how much a merge decodes before it writes what is complete.
	mergeRowBytes = 8 << 20
	// maxHeldFactor times as much may wait for the rest of its window. Past that it is
	// written as it is, which costs only some compression.
	maxHeldFactor = 8
	// seriesBytes is the memory that numbering and sorting a series takes, besides its text.
	seriesBytes = 88
)

// Input is a file to be merged.
type Input struct {
	segment.File
	// Drops, unless nil, returns which rows of a block to leave out, or nil for none.
	// It is asked twice about each block and must give the same answer.
	Drops func(context.Context, column.Block) ([]bool, error)
}

// Merge writes the rows of the inputs as one file, or returns no data if none is
// left. Besides the result and the series of one source it holds little in memory.
func Merge(ctx context.Context, inputs []Input) (data []byte, info segment.Info, err error) {
	return merge(ctx, inputs, mergeRowBytes)
}

// part is a section of an input.
type part struct {
	*section
	input  *Input
	reader *reader
	ranks  []uint32 // of its series in the output, or dropped
}

const dropped = ^uint32(0)

// pendingTile is a tile of an input, and the earliest position that its rows can have in the output.
type pendingTile struct {
	*part
	ref   *tileRef
	start position
}

type merger struct {
	*writer
	budget  int
	decoded []sparseColumn
	buffers [3][]uint64
	next    []uint32
}

func merge(ctx context.Context, inputs []Input, budget int) (data []byte, info segment.Info, err error) {
	cache := segment.NewCache(mergeCacheBytes)
	var parts []*part
	for i := range inputs {
		r, err := Open(inputs[i].File, cache).reader(ctx)
		if err != nil {
			return nil, info, err
		}
		for j := range r.sections {
			parts = append(parts, &part{section: &r.sections[j], input: &inputs[i], reader: r})
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return strings.Compare(a.bounds.Source, b.bounds.Source) })
	m := merger{writer: newWriter(), budget: budget}
	for len(parts) > 0 {
		n := 1
		for n < len(parts) && parts[n].bounds.Source == parts[0].bounds.Source {
			n++
		}
		if err := m.mergeSource(ctx, parts[:n]); err != nil {
			return nil, info, err
		}
		clear(parts[:n])
		parts = parts[n:]
	}
	if len(m.sections) == 0 {
		return nil, info, nil
	}
	return m.finish()
}

func (m *merger) mergeSource(ctx context.Context, parts []*part) error {
	var keys column.Interner
	var bounds column.Bounds
	var tiles []pendingTile
	votes := map[leadingTag]int{}
	for _, p := range parts {
		votes[p.lead] += p.bounds.Rows
		var err error
		if tiles, err = p.survey(ctx, &keys, tiles); err != nil {
			return err
		}
	}
	if len(tiles) == 0 {
		return nil
	}
	lead := commonest(votes)
	sorted, ranks := lead.sort(&keys)
	for _, p := range parts {
		for series, number := range p.ranks {
			if number != dropped {
				p.ranks[series] = ranks[number]
			}
		}
	}
	for _, t := range tiles {
		bounds = bounds.Union(t.ref.bounds(t.bounds.Source))
	}
	m.startSource(bounds, lead, sorted)
	for i := range tiles {
		t := &tiles[i]
		t.start = positionOf(m.windowing.window(t.ref.minTime), slices.Min(t.ranks[t.ref.first:t.ref.last+1]))
	}
	slices.SortStableFunc(tiles, func(a, b pendingTile) int { return cmp.Compare(a.start, b.start) })
	due := m.budget
	for i, t := range tiles {
		// Stopping where a window starts, if one does soon, leaves no tile half full.
		if held := m.rows.bytes(); held >= 2*due || held >= due && t.start>>32 != tiles[i-1].start>>32 {
			if m.flush(t.start); m.rows.bytes() > maxHeldFactor*m.budget/2 {
				m.flush(pastTheEnd)
			}
			due = max(m.budget, m.rows.bytes())
		}
		if err := m.load(ctx, t); err != nil {
			return err
		}
	}
	m.flush(pastTheEnd)
	return nil
}

// survey numbers the series of p that keep a row, and appends its tiles that do.
func (p *part) survey(ctx context.Context, keys *column.Interner, tiles []pendingTile) ([]pendingTile, error) {
	c, err := p.reader.catalog(ctx, p.section)
	if err != nil {
		return nil, err
	}
	kept := make([]bool, p.series)
	for i := range p.tiles {
		pending := pendingTile{part: p, ref: &p.tiles[i]}
		if p.input.Drops == nil {
			tiles = append(tiles, pending)
			continue
		}
		t, drops, err := pending.open(ctx)
		if err != nil {
			return nil, err
		}
		start, anyKept := 0, false
		for run, series := range t.series {
			if drops == nil || slices.Contains(drops[start:][:t.runs[run]], false) {
				kept[series], anyKept = true, true
			}
			start += t.runs[run]
		}
		if anyKept {
			tiles = append(tiles, pending)
		}
	}
	p.ranks = slices.Repeat([]uint32{dropped}, p.series)
	for series := range p.ranks {
		if kept[series] || p.input.Drops == nil {
			p.ranks[series] = keys.Intern(c.keys.At(series))
		}
	}
	return tiles, nil
}

func (p pendingTile) open(ctx context.Context) (t *tile, drops []bool, err error) {
	if t, err = p.reader.tile(ctx, p.ref); err != nil || p.input.Drops == nil {
		return t, nil, cmp.Or(err, ctx.Err())
	}
	c, err := p.reader.catalog(ctx, p.section)
	if err != nil {
		return nil, nil, err
	}
	drops, err = p.input.Drops(ctx, &block{c, p.ref})
	return t, drops, err
}

// load adds the rows that a tile keeps.
func (m *merger) load(ctx context.Context, from pendingTile) error {
	t, drops, err := from.open(ctx)
	if err != nil {
		return err
	}
	times, seqs, err := t.timesAndSeqs(m.buffers[0], m.buffers[1])
	if err != nil {
		return err
	}
	m.buffers[0], m.buffers[1] = times.Words, seqs.Words
	// next first counts each row's values, and then says where the next of them goes.
	m.next, m.decoded = column.Resize(m.next, int(t.rows)), m.decoded[:0]
	clear(m.next)
	for i := range t.fields {
		var words []uint64
		if i == 0 {
			m.buffers[2] = column.Resize(m.buffers[2], int(t.rows))
			words = m.buffers[2]
		}
		c, err := t.decode(&t.fields[i], words)
		if err != nil {
			return err
		}
		for j := range c.values.Words {
			m.next[c.row(j)]++
		}
		m.decoded = append(m.decoded, c)
	}
	rows, row := &m.rows, 0
	for run, series := range t.series {
		for end := row + t.runs[run]; row < end; row++ {
			if drops == nil || !drops[row] {
				start, count := len(rows.cells), int(m.next[row])
				rows.cells, m.next[row] = slices.Grow(rows.cells, count)[:start+count], uint32(start)
				rows.endRow(from.ranks[series], int64(times.Words[row]), int64(seqs.Words[row]))
			}
		}
	}
	for i := range m.decoded {
		c, field := &m.decoded[i], rows.names.number(t.fields[i].name)
		for j, word := range c.values.Words {
			row := c.row(j)
			if drops != nil && drops[row] {
				continue
			}
			if kind := c.values.KindAt(j); kind.IsText() {
				rows.cells[m.next[row]] = rows.cell(field, c.values.At(j))
			} else {
				rows.cells[m.next[row]] = cell{word, field, kind}
			}
			m.next[row]++
		}
	}
	return nil
}
