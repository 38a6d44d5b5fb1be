package relation

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/kv"
	"github.com/weirdb/weir/internal/storage/objstore"
	"github.com/weirdb/weir/internal/storage/wal"
)

// bitmap has a bit for each row of a batch.
type bitmap [column.MaxRows / 64]uint64

func (b *bitmap) add(row int)      { b[row/64] |= 1 << (row % 64) }
func (b *bitmap) has(row int) bool { return b != nil && b[row/64]&(1<<(row%64)) != 0 }

func (b *bitmap) count() (n int) {
	if b != nil {
		for _, word := range b {
			n += bits.OnesCount64(word)
		}
	}
	return n
}

// chunk is the header of some rows of a table without a key, whose ids lie in a stretch of at most column.MaxRows.
type chunk struct {
	first, last int64
	rows        int      // stored, whether dead or not
	slots       []uint16 // each row's id, less first; nil if the ids have no gaps
	dead        *bitmap  // by row; nil if none is
	// object is the log object that holds the columns, or zero if they are records.
	object    uint64
	columns   []span
	checksums []uint64 // only for a log object

	// batch stands in for the stored columns when the rows are not yet durable.
	batch *column.Changes
}

func (c *chunk) id(row int) int64 {
	if c.slots == nil {
		return c.first + int64(row)
	}
	return c.first + int64(c.slots[row])
}

// find returns the row with an id, unless it is missing or dead.
func (c *chunk) find(id int64) (row int, live bool) {
	if id < c.first || id > c.last {
		return 0, false
	}
	if row, live = int(id-c.first), true; c.slots != nil {
		row, live = slices.BinarySearch(c.slots, uint16(row))
	}
	return row, live && !c.dead.has(row)
}

// liveRows appends the rows that are not dead, nor hidden by id if hides is not nil.
func (c *chunk) liveRows(dst []uint16, hides func(id int64) bool) []uint16 {
	for row := range c.rows {
		if !c.dead.has(row) && (hides == nil || !hides(c.id(row))) {
			dst = append(dst, uint16(row))
		}
	}
	return dst
}

func (c *chunk) bytes() (size int64) {
	for _, at := range c.columns {
		size += at.size
	}
	return size
}

func (c *chunk) encode() []byte {
	dst := codec.AppendCount(codec.AppendCount(nil, int(c.last-c.first)), c.rows)
	if int64(c.rows) <= c.last-c.first {
		for _, slot := range c.slots {
			dst = codec.AppendCount(dst, int(slot))
		}
	}
	if dst = codec.AppendBool(dst, c.dead != nil); c.dead != nil {
		for _, word := range c.dead[:(c.rows+63)/64] {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
	}
	dst = binary.AppendUvarint(dst, c.object)
	for i, at := range c.columns {
		if dst = binary.AppendUvarint(dst, uint64(at.size)); c.object != 0 {
			dst = binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, uint64(at.offset)), c.checksums[i])
		}
	}
	return dst
}

// chunks iterates over the headers of a table.
type chunks struct {
	*kv.Iterator
	table uint64
	width int
}

// chunksFrom starts before the first chunk that ends at this id or later.
func (v *version) chunksFrom(table uint64, id int64) chunks {
	return chunks{v.data.Iterate(headerKey(table, id), partKey(table, headersPart+1)), table, v.tables[table].Width}
}

func (it chunks) chunk() (*chunk, error) {
	if len(it.Key()) != partKeyBytes+8 {
		return nil, damaged(it.table, errors.New("a chunk has an invalid key"))
	}
	r := codec.NewReader(it.Value())
	c := &chunk{last: int64(binary.BigEndian.Uint64(it.Key()[partKeyBytes:])), columns: make([]span, it.width)}
	ids := r.Index(column.MaxRows) + 1
	c.first, c.rows = c.last-int64(ids-1), r.Index(ids+1)
	if c.rows < ids {
		c.slots = make([]uint16, c.rows)
		for row := range c.slots {
			c.slots[row] = uint16(r.Index(ids))
		}
	}
	if r.Bool() {
		c.dead = new(bitmap)
		for i := range (c.rows + 63) / 64 {
			c.dead[i] = r.Uint64()
		}
	}
	c.object = r.Uvarint()
	for i := range c.columns {
		if c.columns[i].size = int64(r.Index(math.MaxInt32)); c.object != 0 {
			c.columns[i].offset, c.checksums = int64(r.Uvarint()), append(c.checksums, r.Uint64())
		}
	}
	return c, damaged(it.table, r.Close())
}

// eachChunk visits the chunks that end at this id or later.
func (v *version) eachChunk(table uint64, id int64, visit func(*chunk) error) error {
	it := v.chunksFrom(table, id)
	defer it.Close()
	for it.Next() {
		c, err := it.chunk()
		if err == nil {
			err = visit(c)
		}
		if err != nil {
			return err
		}
	}
	return it.Close()
}

// seek returns the first chunk that ends at this id or later, or nil.
func (it chunks) seek(id int64) (*chunk, error) {
	if !it.Seek(headerKey(it.table, id)) {
		return nil, it.Close()
	}
	return it.chunk()
}

// readChunk returns some columns of a chunk, for the rows picked, which ascend. Nil picks all.
func (v *version) readChunk(ctx context.Context, table uint64, c *chunk, columns []int, picked []uint16) (*column.Changes, error) {
	out := &column.Changes{Rows: c.rows, Vectors: make([]*column.Vector, len(columns))}
	if picked != nil {
		out.Rows = len(picked)
	}
	for i, place := range columns {
		vector, err := v.readChunkColumn(ctx, table, c, place)
		if err != nil {
			return nil, err
		}
		if out.Vectors[i] = vector; out.Rows < c.rows {
			out.Vectors[i] = column.Gather(new(column.Scratch), vector, picked)
		}
	}
	return out, nil
}

func (v *version) readChunkColumn(ctx context.Context, table uint64, c *chunk, place int) (*column.Vector, error) {
	var data []byte
	var err error
	switch {
	case place == RowID:
		ids := make([]int64, c.rows)
		for row := range ids {
			ids[row] = c.id(row)
		}
		return column.FromInts(ids), nil
	case c.batch != nil:
		return c.batch.Vectors[place], nil
	case c.object == 0:
		data, _, err = v.data.Get(nil, columnKey(table, c.last, place)) // A missing one fails to decode.
	default:
		name, at := wal.Series.Name(c.object), c.columns[place]
		data, err = v.store.objects.GetRange(ctx, name, at.offset, at.size)
		if errors.Is(err, objstore.ErrNotFound) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = objstore.Corrupt(name, "%w", err)
		} else if err == nil && xxh3.Hash(data) != c.checksums[place] {
			err = objstore.Corrupt(name, "the checksum of the column at byte %d does not match", at.offset)
		}
	}
	if err != nil {
		return nil, err
	}
	vector, err := readColumn(data, c.rows)
	return vector, damaged(table, err)
}

func allColumns(width int) []int {
	columns := make([]int, width, width+1)
	for i := range columns {
		columns[i] = i
	}
	return columns
}
