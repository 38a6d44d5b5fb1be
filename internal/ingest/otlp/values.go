package otlp

import (
	"encoding/hex"
	"math"
	"slices"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// The fields of an AnyValue.
const (
	stringField = 1 + iota
	boolField
	intField
	doubleField
	arrayField
	mapField
	bytesField
)

// anyValue is a scalar, or the members of an array or a map.
type anyValue struct {
	field   uint32
	scalar  column.Value
	members pb.Message
}

func readValue(m pb.Message) (v anyValue) {
	for m.Next() {
		switch number := m.Number(); number {
		case stringField:
			v = anyValue{scalar: column.StringValue(m.Text())}
		case boolField:
			v = anyValue{scalar: column.BoolValue(m.Uint() != 0)}
		case intField:
			v = anyValue{scalar: column.IntValue(int64(m.Uint()))}
		case doubleField:
			v = anyValue{scalar: m.Double()}
		case bytesField:
			v = anyValue{scalar: records.BytesValue(m.Bytes())}
		case arrayField, mapField:
			v = anyValue{field: number, members: m.Message("a list of values")}
		}
	}
	return v
}

func readPair(m pb.Message) (key string, v anyValue) {
	for m.Next() {
		switch m.Number() {
		case 1:
			key = m.Text()
		case 2:
			v = readValue(m.Message("AnyValue"))
		}
	}
	return key, v
}

// attribute adds a KeyValue to a list. As in JSON rows, a map flattens to dotted names, and an array stays JSON.
func (d *decoder) attribute(to *records.Fields, prefix string, m pb.Message, depth int) {
	name, v := readPair(m)
	if depth > 1 {
		name = to.Keep(prefix, ".", name)
	}
	if members := v.members; v.field != mapField || !members.Seek(1) {
		d.set(to, name, d.whole(to, v, depth))
		return
	}
	if depth >= input.MaxDepth {
		to.Exceed(input.TooDeep())
	}
	for members := v.members; !to.Exceeded() && members.Seek(1); {
		d.attribute(to, name, members.Message("KeyValue"), depth+1)
	}
}

func (d *decoder) set(to *records.Fields, name string, v column.Value) {
	switch {
	case !d.tags:
		to.Set(name, v)
	case v.Kind().IsText():
		to.Tag(name, v.Text())
	default:
		var digits [32]byte
		to.Tag(name, to.Keep(column.View(v.AppendText(digits[:0]))))
	}
}

// within reports whether the JSON may go on at this depth.
func (d *decoder) within(depth int) bool {
	if depth > input.MaxDepth {
		d.exceeded = input.TooDeep()
	} else if len(d.json) > input.MaxRowBytes {
		d.exceeded = records.ErrRowSize
	}
	return d.exceeded == nil
}

// whole returns a scalar as it is, and anything else as JSON that the list keeps.
func (d *decoder) whole(to *records.Fields, v anyValue, depth int) column.Value {
	if v.field == 0 {
		return v.scalar
	}
	d.writeValue(v, depth)
	return d.takeJSON(to)
}

func (d *decoder) takeJSON(to *records.Fields) column.Value {
	to.Exceed(d.exceeded)
	text := to.Keep(column.View(d.json))
	d.json, d.exceeded = d.json[:0], nil
	return column.JSONValue(text)
}

func (d *decoder) writeValue(v anyValue, depth int) {
	switch v.field {
	case arrayField:
		d.json = append(d.json, '[')
		for d.within(depth+1) && v.members.Seek(1) {
			d.separate()
			d.writeValue(readValue(v.members.Message("AnyValue")), depth+1)
		}
		d.json = append(d.json, ']')
	case mapField:
		d.writePairs(v.members, 1, depth+1)
	default:
		d.writeScalar(v.scalar)
	}
}

// writePairs writes as an object the KeyValues that have a field number.
func (d *decoder) writePairs(m pb.Message, number uint32, depth int) {
	d.json = append(d.json, '{')
	for d.within(depth) && m.Seek(number) {
		key, v := readPair(m.Message("KeyValue"))
		d.writeKey(key)
		d.writeValue(v, depth)
	}
	d.json = append(d.json, '}')
}

func (d *decoder) writeScalar(v column.Value) {
	switch {
	case len(d.json)+len(v.Text()) > input.MaxRowBytes:
		d.exceeded = records.ErrRowSize
	case v.Kind() == column.Float && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		d.json = column.AppendJSONString(d.json, v.String())
	default:
		d.json = v.AppendJSON(d.json)
	}
}

func (d *decoder) writeKey(key string) {
	d.separate()
	d.writeScalar(column.StringValue(key))
	d.json = append(d.json, ':')
}

func (d *decoder) separate() {
	if last := d.json[len(d.json)-1]; last != '[' && last != '{' {
		d.json = append(d.json, ',')
	}
}

// id spells an id in lower-case hex. One of all zeros is no id.
func (d *decoder) id(id []byte) string {
	if !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }) {
		return ""
	}
	var digits [32]byte
	return d.own.Keep(column.View(hex.AppendEncode(digits[:0], id[:min(len(id), input.MaxRowBytes)])))
}

// setCount adds a number, unless it is zero.
func (d *decoder) setCount(name string, n uint64) {
	if n != 0 {
		d.own.Set(name, column.UintValue(n))
	}
}
