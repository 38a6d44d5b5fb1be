package table

import (
	"context"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/query/column"
)

// mask tells the dead rows of one table, deleted or expired, from the live ones.
type mask struct {
	floor int64
	// heldFrom, unless zero, is the first number of the rows that the floor spares.
	heldFrom uint64
	deletes  []Delete // all pending
	cache    *matchCache
}

func (s *Store) newMask(c *catalog, id ID, pending []Delete) mask {
	m := s.maskOf(id, pending, 0, math.MaxUint64)
	m.floor = c.floor(id).Time
	return m
}

// maskOf has a table's deletes numbered in (from, to], and no floor.
func (s *Store) maskOf(id ID, pending []Delete, from, to uint64) mask {
	m := mask{floor: column.MinTime, cache: &s.matches}
	for _, d := range pending {
		if d.Table == id && from < d.Seq && d.Seq <= to {
			m.deletes = append(m.deletes, d)
		}
	}
	return m
}

// within leaves out the deletes that a segment is known to be clear of.
func (m mask) within(file *segmentFile) mask {
	if len(m.deletes) > 0 {
		m.deletes = slices.DeleteFunc(slices.Clone(m.deletes), func(d Delete) bool { return !file.awaits(&d) })
	}
	return m
}

// spares reports whether all rows from this time on are live.
func (m mask) spares(minTime int64) bool { return len(m.deletes) == 0 && minTime >= m.floor }

func (m mask) holds(seq uint64) bool { return m.heldFrom != 0 && seq >= m.heldFrom }

// live returns the live rows of a block, unless it is whole.
func (m mask) live(ctx context.Context, block column.Block, keys *rowKeys) (rows []uint16, whole bool, err error) {
	bounds := block.Bounds()
	if bounds.MaxTime < m.floor && !m.holds(bounds.MaxSeq) {
		return nil, false, nil
	}
	var deleted rowSet
	for i := range m.deletes {
		d := &m.deletes[i]
		if !d.reaches(bounds.MinSeq, bounds.Times()) {
			continue
		}
		if d.Pending.covers(bounds) && bounds.MaxSeq < d.Seq {
			return nil, false, nil
		}
		err := m.cache.matches(ctx, d.Pending, block, keys, func(row int) {
			if uint64(keys.seqs[row]) < d.Seq {
				deleted.add(row)
			}
		})
		if err != nil {
			return nil, false, err
		}
	}
	if bounds.MinTime >= m.floor && deleted == (rowSet{}) {
		return nil, true, nil
	}
	if err := keys.load(ctx, block); err != nil {
		return nil, false, err
	}
	rows = make([]uint16, 0, bounds.Rows)
	for row, time := range keys.times {
		if (time >= m.floor || m.holds(uint64(keys.seqs[row]))) && !deleted.has(row) {
			rows = append(rows, uint16(row))
		}
	}
	return rows, false, nil
}

// empties reports whether a delete is known, without reading, to remove all of a segment.
func (m mask) empties(file *segmentFile) bool {
	return slices.ContainsFunc(m.deletes, func(d Delete) bool { return file.Info.MaxSeq < d.Seq && d.Pending.coversSegment(&file.Info) })
}

// aboveFloor takes the expired times out of a selection.
func (m mask) aboveFloor(sel column.Selection) column.Selection {
	if m.floor > column.MinTime && len(sel.Times) > 0 && sel.Times[0].Start < m.floor {
		sel.Times = sel.Times.Subtract(column.Ranges{{Start: math.MinInt64, End: m.floor}})
	}
	return sel
}

// blocks returns the rows of a table that m leaves, in blocks whose bounds meet sel.
// It skips the segments that hold no row up to a number.
func (m mask) blocks(ctx context.Context, v view, id ID, sel column.Selection, through uint64) (blocks []column.Block, err error) {
	if sel = m.aboveFloor(sel); sel.AfterSeq < v.catalog.Seq {
		for _, entry := range v.catalog.tables[id] {
			if !entry.mayHold(&sel) || entry.file.Info.MinSeq > through {
				continue
			}
			if blocks, err = m.appendSealed(ctx, blocks, entry.file, &sel); err != nil {
				return nil, err
			}
		}
	}
	return m.appendUnsealed(ctx, blocks, v, id, &sel)
}

// appendSealed appends the live rows of a segment, in blocks whose bounds meet sel.
func (m mask) appendSealed(ctx context.Context, dst []column.Block, file *segmentFile, sel *column.Selection) ([]column.Block, error) {
	if m = m.within(file); m.empties(file) {
		return dst, nil
	}
	blocks, err := file.reader.Blocks(ctx, dst, *sel)
	if err != nil || m.spares(file.Info.MinTime) {
		return blocks, err
	}
	return m.hide(ctx, blocks, len(dst), sel)
}

// appendUnsealed is appendSealed for a table's rows in the heads.
func (m mask) appendUnsealed(ctx context.Context, dst []column.Block, v view, id ID, sel *column.Selection) ([]column.Block, error) {
	from := len(dst)
	for _, h := range v.heads() {
		dst = h.tables[id].appendBlocks(dst, sel)
	}
	if m.spares(column.MinTime) {
		return dst, nil
	}
	return m.hide(ctx, dst, from, sel)
}

// hide takes the dead rows out of blocks[from:].
func (m mask) hide(ctx context.Context, blocks []column.Block, from int, sel *column.Selection) ([]column.Block, error) {
	kept := blocks[:from]
	for _, block := range blocks[from:] {
		var keys rowKeys
		switch rows, whole, err := m.live(ctx, block, &keys); {
		case err != nil:
			return nil, err
		case whole:
			kept = append(kept, block)
		default:
			kept = appendMasked(kept, block, rows, keys, sel)
		}
	}
	return kept, nil
}

// purge takes the dead rows out of batches, reusing the slice.
func (m mask) purge(ctx context.Context, batches []*column.Batch) (kept []*column.Batch, removed uint64, err error) {
	kept = batches[:0]
	for _, b := range batches {
		rows, whole, err := m.live(ctx, b, new(rowKeys))
		if err != nil {
			return nil, 0, err
		}
		if whole {
			kept = append(kept, b)
			continue
		}
		if removed += uint64(b.Len() - len(rows)); len(rows) > 0 {
			kept = append(kept, b.Pick(rows))
		}
	}
	return kept, removed, nil
}

// maskedBlock is some rows of a block. Its names, statistics and filters may overstate, as any block's may.
type maskedBlock struct {
	column.Block
	rows   []uint16
	bounds column.Bounds
}

// appendMasked appends some rows of a block, if there are any and their bounds meet sel.
func appendMasked(dst []column.Block, block column.Block, rows []uint16, keys rowKeys, sel *column.Selection) []column.Block {
	if len(rows) == 0 {
		return dst
	}
	b := block.Bounds()
	b.Rows, b.MinTime, b.MaxTime, b.MinSeq, b.MaxSeq = len(rows), b.MaxTime, b.MinTime, b.MaxSeq, b.MinSeq
	for _, row := range rows {
		time, seq := keys.times[row], uint64(keys.seqs[row])
		b.MinTime, b.MaxTime, b.MinSeq, b.MaxSeq = min(b.MinTime, time), max(b.MaxTime, time), min(b.MinSeq, seq), max(b.MaxSeq, seq)
	}
	if !sel.MayHold(b) {
		return dst
	}
	return append(dst, &maskedBlock{block, rows, b})
}

func (b *maskedBlock) Len() int { return len(b.rows) }

func (b *maskedBlock) Bounds() column.Bounds { return b.bounds }

func (b *maskedBlock) Column(ctx context.Context, name string) (*column.Vector, error) {
	v, err := b.Block.Column(ctx, name)
	if err != nil {
		return nil, err
	}
	if first, end := int(b.rows[0]), int(b.rows[len(b.rows)-1])+1; end-first == len(b.rows) {
		return new(v.Slice(first, end)), nil
	}
	return column.Gather(new(column.Scratch), v, b.rows), nil
}

// dead returns which rows of a block are dead, or nil if none is.
func (m mask) dead(ctx context.Context, block column.Block) ([]bool, error) {
	live, whole, err := m.live(ctx, block, new(rowKeys))
	if whole || err != nil {
		return nil, err
	}
	dead := slices.Repeat([]bool{true}, block.Len())
	for _, row := range live {
		dead[row] = false
	}
	return dead, nil
}
