package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"golang.org/x/sys/cpu"

	"github.com/weirdb/weir/internal/codec"
	"github.com/weirdb/weir/internal/query/column"
)

var (
	levelEncoding = rle.Encoding{BitWidth: 1}
	pageDecoders  = sync.Pool{New: func() any { return new(pageDecoder) }}
	errValueCount = errors.New("its values do not match the index")
)

// pageDecoder holds the buffers for turning page bodies into vectors, which never share them.
type pageDecoder struct {
	levels []byte
	raw    []byte
	ints   []int32
}

// isSparse reports whether codes hold a page in less memory than a word for each row.
func isSparse(values, rows int) bool { return 2*values < rows }

// plainPage decodes a page that has no dictionary.
func (d *pageDecoder) plainPage(body []byte, p *page, kind column.Kind, rows int, buffer *column.Vector) (*column.Vector, error) {
	v := &column.Vector{Kind: kind}
	if isSparse(p.values, rows) {
		// This becomes a stamped dictionary, which must never change.
		v.Words = make([]uint64, p.values, p.values+1)
	} else {
		buffer.Words = column.Resize(buffer.Words, rows)
		v.Words, v.Data = buffer.Words[:p.values], buffer.Data
		defer func() { buffer.Data = v.Data }()
	}
	if err := d.plainValues(v, body[p.levelsLength:], p.rawLength); err != nil || p.values == rows {
		return v, err
	}
	if err := d.readLevels(body, p, rows); err != nil {
		return nil, err
	}
	if !isSparse(p.values, rows) {
		v.Words, v.Kinds = spread(v.Words, d.levels, 0), make([]column.Kind, rows)
		for row, level := range d.levels {
			v.Kinds[row] = kind * column.Kind(level)
		}
		return v, nil
	}
	codes := make([]uint16, p.values, rows)
	for i := range codes {
		codes[i] = uint16(i)
	}
	v.Append(column.Value{})
	v.Stamp = column.NewStamp()
	return &column.Vector{Codes: spread(codes, d.levels, uint16(p.values)), Dict: v}, nil
}

// plainValues fills the words of v.
func (d *pageDecoder) plainValues(v *column.Vector, data []byte, rawLength int) (err error) {
	if v.Kind.IsText() {
		if v.Data, err = ownedValues(v.Data, data, rawLength); err != nil {
			return err
		}
		return d.deltaText(v)
	}
	v.Data = nil
	if data, err = d.values(data, rawLength); err != nil {
		return err
	}
	switch v.Kind {
	case column.Float:
		return plainWords(v.Words, data)
	case column.Bool:
		if len(data) != (len(v.Words)+7)/8 {
			return errValueCount
		}
		for i := range v.Words {
			v.Words[i] = uint64(data[i/8] >> (i % 8) & 1)
		}
		return nil
	}
	if deltaCount(data) != uint64(len(v.Words)) {
		return errValueCount
	}
	_, err = parquet.DeltaBinaryPacked.DecodeInt64(v.Ints(), data)
	return err
}

// values returns the uncompressed values, which are valid until the next call.
func (d *pageDecoder) values(data []byte, rawLength int) (_ []byte, err error) {
	if rawLength == 0 {
		return data, nil
	}
	d.raw, err = Decompress(d.raw, data, rawLength)
	return d.raw, err
}

// ownedValues returns the uncompressed values in dst, or in new memory if they do not fit.
func ownedValues(dst, data []byte, rawLength int) ([]byte, error) {
	if rawLength == 0 {
		return append(dst[:0], data...), nil
	}
	return Decompress(dst, data, rawLength)
}

// deltaText points the words of v at the text in its data, which follows the packed lengths.
func (d *pageDecoder) deltaText(v *column.Vector) (err error) {
	if deltaCount(v.Data) != uint64(len(v.Words)) {
		return errValueCount
	}
	if d.ints, err = parquet.DeltaBinaryPacked.DecodeInt32(d.ints, v.Data); err != nil {
		return err
	}
	offset := len(v.Data)
	for i, length := range slices.Backward(d.ints) {
		if offset -= int(length); length < 0 || offset < 0 {
			return errValueCount
		}
		v.Words[i] = column.TextWord(offset, int(length))
	}
	return nil
}

// plainText points the words of v at the text in its data, where each follows its length.
func plainText(v *column.Vector) error {
	offset := 0
	for i := range v.Words {
		if offset += 4; offset > len(v.Data) {
			return errValueCount
		}
		length := int(binary.LittleEndian.Uint32(v.Data[offset-4:]))
		v.Words[i], offset = column.TextWord(offset, length), offset+length
	}
	if offset != len(v.Data) {
		return errValueCount
	}
	return nil
}

func plainWords(words []uint64, data []byte) error {
	if len(data) != 8*len(words) {
		return errValueCount
	}
	if !cpu.IsBigEndian {
		copy(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(data)), data)
		return nil
	}
	for i := range words {
		words[i] = binary.LittleEndian.Uint64(data[8*i:])
	}
	return nil
}

// dictionaryPage returns the entries of a dictionary page, with room for a null.
func (d *pageDecoder) dictionaryPage(body []byte, p *page, kind column.Kind) (_ *column.Vector, err error) {
	v := &column.Vector{Kind: kind, Words: make([]uint64, p.values, p.values+1)}
	if kind.IsText() {
		if v.Data, err = ownedValues(nil, body, p.rawLength); err != nil {
			return nil, err
		}
		return v, plainText(v)
	}
	if body, err = d.values(body, p.rawLength); err != nil {
		return nil, err
	}
	return v, plainWords(v.Words, body)
}

// codedPage returns a code for each row. A null's code is the one after the entries.
func (d *pageDecoder) codedPage(body []byte, p *page, entries, rows int, buffer *column.Vector) (_ []uint16, err error) {
	data := body[p.levelsLength:]
	if len(data) == 0 || data[0] > 16 {
		return nil, errValueCount
	}
	buffer.Codes = column.Resize(buffer.Codes, rows)
	codes := buffer.Codes[:p.values]
	if err := decodeCodes(codes, data[1:], int(data[0]), entries); err != nil {
		return nil, err
	}
	if p.values == rows {
		return codes, nil
	}
	if err := d.readLevels(body, p, rows); err != nil {
		return nil, err
	}
	return spread(codes, d.levels, uint16(entries)), nil
}

// readLevels sets d.levels to one for each row that has a value, and zero for the others.
func (d *pageDecoder) readLevels(body []byte, p *page, rows int) error {
	if !runsHold(body[:p.levelsLength], rows) {
		return errValueCount
	}
	levels, err := levelEncoding.DecodeLevels(d.levels, body[:p.levelsLength])
	if err != nil {
		return err
	}
	d.levels = levels[:rows]
	if bytes.Count(d.levels, []byte{1}) != p.values || bytes.Count(d.levels, []byte{0}) != rows-p.values {
		return errValueCount
	}
	return nil
}

// spread moves values out, in place, to the rows whose level is set.
func spread[T any](values []T, levels []byte, null T) []T {
	next := len(values)
	values = values[:len(levels)]
	for row, level := range slices.Backward(levels) {
		if level == 0 {
			values[row] = null
		} else {
			next--
			values[row] = values[next]
		}
	}
	return values
}

// mergeKinds joins a field's columns, of which at most one has a value in any row.
func mergeKinds(parts []*column.Vector) *column.Vector {
	rows := parts[0].Len()
	merged := &column.Vector{Kinds: make([]column.Kind, 0, rows), Words: make([]uint64, 0, rows)}
	for row := range rows {
		var v column.Value
		for i := 0; i < len(parts) && v.IsNull(); i++ {
			v = parts[i].At(row)
		}
		merged.Append(v)
	}
	return merged
}

// parquet-go allocates for as many values as its input claims, so the two
// functions below check the claim first.

// deltaCount returns the number of values that a delta-packed header announces.
func deltaCount(data []byte) uint64 {
	r := codec.NewReader(data)
	r.Uvarint() // block size
	r.Uvarint() // miniblocks
	return r.Uvarint()
}

// runsHold reports whether hybrid run-length data holds count levels, padded to at most a group of eight.
func runsHold(data []byte, count int) bool {
	r := codec.NewReader(data)
	for r.Remaining() > 0 && count > 0 {
		header := r.Index(2*column.MaxRows + 2)
		if n := header >> 1; header&1 == 1 {
			count -= 8 * n
			r.Take(n)
		} else {
			count -= n
			r.Take(1)
		}
		if header < 2 {
			return false
		}
	}
	return r.Close() == nil && count <= 0 && count > -8
}
