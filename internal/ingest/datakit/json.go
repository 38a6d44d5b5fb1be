package datakit

import (
	"github.com/weirdb/weir/internal/ingest/jsonwalk"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// ReadJSON reads [{"measurement": s, "tags": {...}, "fields": {...}, "time": n}].
func (o Options) ReadJSON(body []byte, out *records.Writer) {
	p := o.open(out)
	p.readAll(body, func(r *jsonwalk.Reader, key string) {
		switch {
		case key == "measurement":
			p.name = r.Text()
		case key == "tags":
			for name := range r.Members() {
				p.fields.Tag(name, r.Scalar())
			}
		case key == "fields" && r.Kind() != 'n':
			if fault := p.fields.SetObject(column.View(r.SkipDeep()), nil); fault != "" {
				r.Expected("an object of fields, but: " + fault)
			}
		case key == "time":
			p.time = r.Int()
		default:
			r.Skip()
		}
	})
}

// ReadProtobufJSON reads an array of PBPoint messages in protobuf's JSON.
func (o Options) ReadProtobufJSON(body []byte, out *records.Writer) {
	p := o.open(out)
	p.readAll(body, func(r *jsonwalk.Reader, key string) {
		switch key {
		case "name":
			p.name = r.Text()
		case "fields":
			for range r.Items() {
				p.readJSONField(r)
			}
		case "time":
			p.time = r.Int()
		default:
			r.Skip()
		}
	})
}

func (p *point) readAll(body []byte, member func(r *jsonwalk.Reader, key string)) {
	jsonwalk.Walk(body, &p.out.Err, func(r *jsonwalk.Reader) {
		for range r.Items() {
			for key := range r.Members() {
				member(r, key)
			}
			p.store()
		}
	})
}

func (p *point) readJSONField(r *jsonwalk.Reader) {
	var name string
	var v column.Value
	var isTag bool
	for key := range r.Members() {
		switch key {
		case "key":
			name = r.Text()
		case "is_tag", "isTag":
			isTag = r.Bool()
		case "a":
			v = p.readJSONAny(r.Skip())
		default:
			v = basicJSON(r, key, v)
		}
	}
	p.set(name, v, isTag)
}

// basicJSON reads the member if it is a value, and otherwise skips it and returns v.
func basicJSON(r *jsonwalk.Reader, key string, v column.Value) column.Value {
	if r.Kind() == 'n' {
		key = ""
	}
	switch key {
	case "i":
		return column.IntValue(r.Int())
	case "u":
		return column.UintValue(r.Uint())
	case "f":
		return column.FloatValue(r.Float())
	case "b":
		return column.BoolValue(r.Bool())
	case "d":
		return records.BytesValue(r.Base64())
	case "s":
		return column.StringValue(r.Text())
	}
	r.Skip()
	return v
}

// readJSONAny reads an array. Any other type is kept as it was written.
func (p *point) readJSONAny(written []byte) column.Value {
	var typeURL string
	jsonwalk.Walk(written, &p.out.Err, func(r *jsonwalk.Reader) {
		for key := range r.Members() {
			switch key {
			case "@type":
				typeURL = r.Text()
			case "arr":
				for range r.Items() {
					var v column.Value
					for kind := range r.Members() {
						v = basicJSON(r, kind, v)
					}
					p.addElement(v)
				}
			default:
				r.Skip()
			}
		}
	})
	if array := p.takeArray(); typeURL == arrayType {
		return array
	}
	return column.StringValue(column.View(written))
}
