package series

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/storage/segment"
)

// tile is the shape of a tile's rows, and its columns before they are decoded.
type tile struct {
	*tileRef
	reader      *reader
	entry       *segment.Entry
	series      []uint16 // of each run, as positions in the section
	runs        []int
	times, seqs storedColumn
	fields      []storedColumn // sorted by name
}

type storedColumn struct {
	name    string
	data    []byte
	decoded segment.Slot // holds a *column.Vector from the second use on
	seen    atomic.Bool
}

func (r *reader) tile(ctx context.Context, ref *tileRef) (*tile, error) {
	e, err := r.cache.Get(ctx, &ref.loaded, func() (*segment.Entry, error) {
		data, span, err := r.item(ctx, ref.item)
		if err != nil {
			return nil, err
		}
		t := &tile{tileRef: ref, reader: r}
		if err := r.decode(ref.item, data, t.parse); err != nil {
			return nil, err
		}
		size := int64(unsafe.Sizeof(*t)) + sizeOf(t.series) + sizeOf(t.runs) + sizeOf(t.fields)
		t.entry = &segment.Entry{Value: t, Size: size, Parent: span}
		return t.entry, nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*tile), nil
}

// appendShape appends the series and the length of each run.
func (p *packer) appendShape(dst []byte, series []uint16, runs []int) []byte {
	var shape []byte
	next := series[0]
	for i, s := range series {
		shape, next = codec.AppendCount(codec.AppendCount(shape, int(s-next)), runs[i]-1), s+1
	}
	return p.pack(codec.AppendCount(dst, len(runs)), shape, true)
}

func (t *tile) parse(d *decoder, r *codec.Reader) {
	n := r.Index(int(t.rows) + 1)
	t.series, t.runs = make([]uint16, n), make([]int, n)
	shape := codec.NewReader(d.unpack(r, &d.header, 2*binary.MaxVarintLen16*n))
	next, left := int(t.first), int(t.rows)
	for i := 0; i < n && shape.Err() == nil; i++ {
		next += shape.Index(int(t.last) + 1 - next)
		t.series[i], t.runs[i] = uint16(next), 1+shape.Index(left)
		next, left = next+1, left-t.runs[i]
	}
	if nested(r, shape); left != 0 || t.series[0] != t.first || t.series[n-1] != t.last {
		r.Fail("the runs disagree with the index")
	}
	t.times.data, t.seqs.data, t.fields = r.Bytes(), r.Bytes(), make([]storedColumn, r.Count())
	for i := range t.fields {
		f := &t.fields[i]
		if f.name, f.data = column.View(r.Bytes()), r.Bytes(); column.IsReserved(f.name) || i > 0 && f.name <= t.fields[i-1].name {
			r.Fail("field %q is reserved or out of order", f.name)
		}
	}
}

// column returns the stored column of this name, or nil.
func (t *tile) column(name string) *storedColumn {
	switch name {
	case column.TimeName:
		return &t.times
	case column.SeqName:
		return &t.seqs
	}
	for low, high := 0, len(t.fields); low < high; {
		switch middle := (low + high) / 2; strings.Compare(t.fields[middle].name, name) {
		case 0:
			return &t.fields[middle]
		case -1:
			low = middle + 1
		default:
			high = middle
		}
	}
	return nil
}

// decode reads a column, into words if they have room.
func (t *tile) decode(c *storedColumn, words []uint64) (out sparseColumn, err error) {
	err = t.reader.decode(t.item, c.data, func(d *decoder, r *codec.Reader) {
		if c != &t.times && c != &t.seqs {
			out = d.readField(r, int(t.rows), t.runs, words)
			return
		}
		out.values = column.Vector{Kind: column.Int, Words: column.Resize(words, int(t.rows))}
		d.readInts(r, out.values.Ints(), t.runs)
	})
	return out, err
}

// vector returns a column. Given a buffer, it decodes a first use there and caches
// nothing, so that a scan that runs once evicts little.
func (t *tile) vector(ctx context.Context, c *storedColumn, buffer *column.Vector) (*column.Vector, error) {
	if buffer != nil && c.decoded.Load() == nil && !c.seen.Swap(true) {
		buffer.Words = slices.Grow(buffer.Words[:0], int(t.rows))
		decoded, err := t.decode(c, buffer.Words)
		if err != nil {
			return nil, err
		}
		return decoded.dense(int(t.rows)), nil
	}
	e, err := t.reader.cache.Get(ctx, &c.decoded, func() (*segment.Entry, error) {
		decoded, err := t.decode(c, nil)
		if err != nil {
			return nil, err
		}
		v := decoded.dense(int(t.rows))
		if v.Dict != nil {
			v.Dict.Stamp = column.NewStamp()
		}
		return &segment.Entry{Value: v, Size: v.Bytes(), Parent: t.entry}, nil
	})
	if err != nil {
		return nil, err
	}
	return e.Value.(*column.Vector), nil
}

// spread returns a column whose rows have the code of their series, or without codes its position.
func (t *tile) spread(dict *column.Vector, codes []uint16, buffer *column.Vector) *column.Vector {
	if dict.Len() == 1 {
		return new(column.Repeat(dict, int(t.rows)))
	}
	if buffer == nil {
		buffer = new(column.Vector)
	}
	// Eight codes are written at a time, and what overshoots a run is overwritten by the next.
	const stride = 8
	buffer.Codes = column.Resize(buffer.Codes, int(t.rows)+stride)
	start := 0
	for i, code := range t.series {
		if codes != nil {
			code = codes[code]
		}
		end, repeated := start+t.runs[i], [stride]uint16{code, code, code, code, code, code, code, code}
		for ; start < end; start += stride {
			*(*[stride]uint16)(buffer.Codes[start:]) = repeated
		}
		start = end
	}
	return &column.Vector{Codes: buffer.Codes[:t.rows], Dict: dict}
}
