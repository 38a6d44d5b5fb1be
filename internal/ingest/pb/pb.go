// Package pb walks protobuf messages in place, without allocating.
//
// Generated types would build the whole request as a tree, which can be a hundred
// times its size and cannot be charged to a budget beforehand.
//
// The first error is kept, where every message of a request shares it, and ends every walk.
package pb

import (
	"encoding/binary"

	"github.com/VictoriaMetrics/easyproto"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/query/column"
)

// Message is a place in a message. A copy walks on from there by itself.
type Message struct {
	name  string
	rest  []byte
	field easyproto.FieldContext
	err   *error
}

// Open starts before the first field of data. The name is the message's, for errors.
func Open(name string, data []byte, err *error) Message {
	return Message{name: name, rest: data, err: err}
}

// Next moves to the next field, and reports whether there is one.
func (m *Message) Next() bool {
	if len(m.rest) == 0 || *m.err != nil {
		return false
	}
	var err error
	if m.rest, err = m.field.NextField(m.rest); err != nil {
		*m.err = &input.Error{Message: "invalid protobuf in " + m.name, Cause: err}
	} else if m.field.FieldNum == 0 {
		*m.err = input.Errorf(0, "invalid protobuf in %s: a field has the number 0", m.name)
	}
	return *m.err == nil
}

// Seek moves to the next field with a number, and reports whether there is one.
func (m *Message) Seek(number uint32) bool {
	for m.Next() {
		if m.field.FieldNum == number {
			return true
		}
	}
	return false
}

// Number is that of the current field.
func (m *Message) Number() uint32 { return m.field.FieldNum }

func (m *Message) check(ok bool) {
	if !ok {
		m.wrongType()
	}
}

func (m *Message) wrongType() {
	if *m.err == nil {
		*m.err = input.Errorf(0, "invalid protobuf in %s: field %d has the wrong type", m.name, m.field.FieldNum)
	}
}

// Message opens the current field.
func (m *Message) Message(name string) Message { return Open(name, m.Bytes(), m.err) }

// Bytes points into the message.
func (m *Message) Bytes() []byte {
	data, ok := m.field.Bytes()
	m.check(ok)
	return data
}

// Text points into the message, and may not be UTF-8.
func (m *Message) Text() string { return column.View(m.Bytes()) }

// Uint reads a varint, which is also how booleans, enums and plain signed integers are sent.
func (m *Message) Uint() uint64 {
	n, ok := m.field.Uint64()
	m.check(ok)
	return n
}

// Fixed64 reads eight bytes.
func (m *Message) Fixed64() uint64 {
	n, ok := m.field.Fixed64()
	m.check(ok)
	return n
}

// Fixed32 reads four bytes.
func (m *Message) Fixed32() uint32 {
	n, ok := m.field.Fixed32()
	m.check(ok)
	return n
}

// Double reads a float with all its bits.
func (m *Message) Double() column.Value { return column.WordValue(column.Float, m.Fixed64()) }

// Pair reads the current field as a message of two strings, such as a label.
func (m *Message) Pair(name string) (first, second string) {
	if text := m.Text(); isShortPair(text) {
		return text[2 : 2+text[1]], text[4+int(text[1]):]
	}
	pair := m.Message(name)
	for pair.Next() {
		switch pair.Number() {
		case 1:
			first = pair.Text()
		case 2:
			second = pair.Text()
		}
	}
	return first, second
}

// isShortPair recognises how encoders write nearly every pair: both strings, in order, each with a one-byte length.
func isShortPair(text string) bool {
	const firstTag, secondTag = 1<<3 | 2, 2<<3 | 2
	if len(text) < 4 || text[0] != firstTag || text[1] >= 0x80 {
		return false
	}
	at := 2 + int(text[1])
	return at+2 <= len(text) && text[at] == secondTag && text[at+1] < 0x80 && at+2+int(text[at+1]) == len(text)
}

// Numbers walks a repeated number, whose values may be packed, unpacked or both.
type Numbers struct {
	m      Message
	number uint32
	packed []byte
}

// Numbers starts on the remaining fields with a number.
func (m *Message) Numbers(number uint32) Numbers { return Numbers{m: *m, number: number} }

// refill reports whether there is another value, and whether it is packed.
func (n *Numbers) refill() (more, packed bool) {
	for len(n.packed) == 0 {
		if !n.m.Seek(n.number) {
			return false, false
		}
		if n.packed, packed = n.m.field.Bytes(); !packed {
			return true, false
		}
	}
	return *n.m.err == nil, true
}

// Uint returns the next varint, if there is one.
func (n *Numbers) Uint() (uint64, bool) {
	if more, packed := n.refill(); !more {
		return 0, false
	} else if !packed {
		return n.m.Uint(), true
	}
	value, size := binary.Uvarint(n.packed)
	n.m.check(size > 0)
	n.packed = n.packed[max(size, 0):]
	return value, size > 0
}

// Fixed64 returns the next eight bytes, if there are any.
func (n *Numbers) Fixed64() (uint64, bool) {
	if more, packed := n.refill(); !more {
		return 0, false
	} else if !packed {
		return n.m.Fixed64(), true
	} else if len(n.packed) < 8 {
		n.m.wrongType()
		return 0, false
	}
	value := binary.LittleEndian.Uint64(n.packed)
	n.packed = n.packed[8:]
	return value, true
}
