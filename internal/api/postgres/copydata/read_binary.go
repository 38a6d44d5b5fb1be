package copydata

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/query/sql/types/numeric"
)

const (
	signature = "PGCOPY\n\xff\r\n\x00"
	// binaryHeaderBytes has the signature, the flags and the length of the extension.
	binaryHeaderBytes = len(signature) + 8
)

var order = binary.BigEndian

// binaryRows reads the binary format.
type binaryRows struct {
	*reader
	begun  bool
	number []byte
	// plainBytes is, for each column, the length up to which ASCII is stored as it comes, or -1.
	plainBytes []int
}

func newBinaryRows(r *reader) *binaryRows {
	const modOffset = 4 // by which PostgreSQL's modifier exceeds the length
	b := &binaryRows{reader: r}
	for _, c := range r.Columns {
		switch t := c.Type; {
		case t.OID != types.Text.OID && t.OID != types.Varchar.OID:
			b.plainBytes = append(b.plainBytes, -1)
		case t.Mod < 0:
			b.plainBytes = append(b.plainBytes, maxRowBytes)
		default:
			b.plainBytes = append(b.plainBytes, int(t.Mod)-modOffset)
		}
	}
	return b
}

func (b *binaryRows) short() error {
	if b.last {
		return b.fail(-1, types.BadCopyFileFormat, "unexpected EOF in COPY data")
	}
	return errPartial
}

func (b *binaryRows) readHeader() error {
	if len(b.rest) < binaryHeaderBytes || !bytes.HasPrefix(b.rest, []byte(signature)) {
		return b.fail(-1, types.BadCopyFileFormat, "COPY file signature not recognized")
	} else if order.Uint16(b.rest[len(signature):]) != 0 {
		return b.fail(-1, types.BadCopyFileFormat, "unrecognized critical flags in COPY file header")
	}
	size := binaryHeaderBytes + int(order.Uint32(b.rest[binaryHeaderBytes-4:]))
	if size > len(b.rest) {
		return b.short()
	}
	b.rest, b.begun = b.rest[size:], true
	return nil
}

func (b *binaryRows) step() (bool, error) {
	data := b.rest
	switch {
	case !b.begun:
		return false, b.readHeader()
	case len(data) == 0 && b.last: // pgx sends no trailer.
		return false, io.EOF
	case len(data) < 2:
		return false, b.short()
	}
	switch count := int(int16(order.Uint16(data))); {
	case count == len(b.Columns):
	case count != -1:
		return false, b.fail(-1, types.BadCopyFileFormat, "row field count is %d, expected %d", count, len(b.Columns))
	case len(data) > 2:
		return false, b.fail(-1, types.BadCopyFileFormat, "received copy data after EOF marker")
	case b.last:
		return false, io.EOF
	default:
		return false, errPartial
	}
	end := 2
	for place := range b.Columns {
		if end+4 > len(data) {
			return false, b.short()
		}
		size := int(int32(order.Uint32(data[end:])))
		if size < -1 || size > maxRowBytes {
			return false, b.fail(place, types.BadCopyFileFormat, "invalid field size %d", size)
		}
		end += 4 + max(size, 0)
	}
	if end > len(data) {
		return false, b.short()
	}
	at := 2
	for place, vector := range b.batch.Vectors {
		size := int(int32(order.Uint32(data[at:])))
		if at += 4; size < 0 {
			vector.Append(column.Value{})
			continue
		}
		field := data[at : at+size]
		at += size
		if oid := b.Columns[place].Type.OID; oid == types.Int8.OID && size == 8 {
			appendInt(vector, int64(order.Uint64(field)))
		} else if oid == types.Int4.OID && size == 4 {
			appendInt(vector, int64(int32(order.Uint32(field))))
		} else if size <= b.plainBytes[place] && isPlain(field) {
			appendText(vector, field)
		} else if err := b.parse(place, field); err != nil {
			return false, err
		}
	}
	b.rest = data[end:]
	b.line++
	return true, nil
}

func (b *binaryRows) parse(place int, field []byte) (err error) {
	var v column.Value
	t := b.Columns[place].Type.Base()
	switch t {
	case types.Text, types.Varchar, types.Bpchar:
		v, err = column.StringValue(column.View(field)), types.CheckText(column.View(field))
	case types.Numeric:
		if n, err := numeric.ParseBinary(field); err == nil {
			b.number = n.Append(b.number[:0])
			return b.add(place, column.StringValue(column.View(b.number)))
		}
		fallthrough
	default:
		v, err = types.ParseBinary(t, field)
	}
	if err != nil {
		return b.place(place, err)
	}
	return b.add(place, v)
}

// isPlain reports whether text is ASCII without a zero byte. It looks at eight bytes at a time.
func isPlain(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		seen |= word | (word - ones)
	}
	for _, c := range text {
		seen |= uint64(c | (c - 1))
	}
	return seen&highs == 0
}

// appendInt and appendText are Vector.Append, without its tests for the usual case.
func appendInt(v *column.Vector, i int64) {
	if v.Kind == column.Int && v.Kinds == nil {
		v.Words = append(v.Words, uint64(i))
	} else {
		v.Append(column.IntValue(i))
	}
}

func appendText(v *column.Vector, text []byte) {
	if v.Kind == column.String && v.Kinds == nil {
		v.Words = append(v.Words, column.TextWord(len(v.Data), len(text)))
		v.Data = append(v.Data, text...)
	} else {
		v.Append(column.StringValue(column.View(text)))
	}
}
