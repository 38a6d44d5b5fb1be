// Package datakit reads DataKit's points as protobuf, as protobuf's JSON, and as plain JSON.
// A point is stored as it would be from line protocol.
//
// A point with no name, with a time out of range or past a row's limits is refused, and the others are stored.
package datakit

import (
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

const arrayType = "type.googleapis.com/point.Array"

// Options say how to read points.
type Options struct {
	Unit      time.Duration // of times; zero chooses by size
	SourceTag string
}

// point is the one being read.
type point struct {
	Options
	out    *records.Writer
	fields *records.Fields
	name   string
	time   int64
	array  []byte
}

func (o Options) open(out *records.Writer) *point {
	return &point{Options: o, out: out, fields: out.Fields()}
}

func (p *point) set(name string, v column.Value, isTag bool) {
	switch {
	case !isTag:
		p.fields.Set(name, v)
	case v.Kind().IsText():
		p.fields.Tag(name, v.Text())
	default:
		p.fields.Tag(name, string(v.AppendText(nil)))
	}
}

func (p *point) store() {
	nanos := p.out.Now.UnixNano()
	if p.time != 0 {
		nanos = records.Nanos(p.time, p.Unit)
	}
	p.out.Point(p.name, p.SourceTag, nanos, p.fields)
	p.fields.Reset()
	p.name, p.time = "", 0
}

func (p *point) addElement(v column.Value) {
	if len(p.array)+len(v.Text()) > input.MaxRowBytes {
		p.fields.Exceed(records.ErrRowSize)
		return
	}
	if len(p.array) > 0 {
		p.array = append(p.array, ',')
	}
	p.array = v.AppendJSON(p.array)
}

func (p *point) takeArray() column.Value {
	text := p.fields.Keep("[", column.View(p.array), "]")
	p.array = p.array[:0]
	return column.JSONValue(text)
}

// ReadProtobuf reads a PBPoints message.
func (o Options) ReadProtobuf(body []byte, out *records.Writer) {
	p := o.open(out)
	for points := pb.Open("PBPoints", body, &out.Err); points.Seek(1); p.store() {
		for m := points.Message("PBPoint"); m.Next(); {
			switch m.Number() {
			case 1:
				p.name = m.Text()
			case 2:
				p.readField(m.Message("Field"))
			case 3:
				p.time = int64(m.Uint())
			}
		}
	}
}

func (p *point) readField(m pb.Message) {
	var name string
	var v column.Value
	var isTag bool
	for m.Next() {
		switch m.Number() {
		case 1:
			name = m.Text()
		case 2, 3, 4, 5, 6:
			v = basic(&m, m.Number()-1)
		case 7:
			v = p.readAny(m.Message("Any"))
		case 8:
			isTag = m.Uint() != 0
		case 11:
			v = column.StringValue(m.Text())
		}
	}
	p.set(name, v, isTag)
}

// basic reads a value by its field number in an array's element.
func basic(m *pb.Message, number uint32) column.Value {
	switch number {
	case 1:
		return column.IntValue(int64(m.Uint()))
	case 2:
		return column.UintValue(m.Uint())
	case 3:
		return m.Double()
	case 4:
		return column.BoolValue(m.Uint() != 0)
	case 5:
		return records.BytesValue(m.Bytes())
	}
	return column.StringValue(m.Text())
}

// readAny reads an array. Any other type is kept as its bytes.
func (p *point) readAny(m pb.Message) column.Value {
	var typeURL string
	var data []byte
	for m.Next() {
		switch m.Number() {
		case 1:
			typeURL = m.Text()
		case 2:
			data = m.Bytes()
		}
	}
	if typeURL != arrayType {
		return records.BytesValue(data)
	}
	for array := pb.Open("Array", data, &p.out.Err); array.Seek(1); {
		var v column.Value
		for element := array.Message("BasicTypes"); element.Next(); {
			if element.Number() <= 6 {
				v = basic(&element, element.Number())
			}
		}
		p.addElement(v)
	}
	return p.takeArray()
}
