package otlp

import (
	"cmp"

	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/query/column"
)

// kinds has each SpanKind's name, and Guance's span_type for it.
var kinds = [...]struct{ name, role string }{
	{"unspecified", "local"}, {"internal", "local"}, {"server", "entry"}, {"client", "exit"}, {"producer", "exit"}, {"consumer", "entry"},
}

// exceptionFields are where Guance's error tracking reads an exception event's attributes.
var exceptionFields = map[string]string{"exception.type": "error_type", "exception.message": "error_message", "exception.stacktrace": "error_stack"}

const (
	eventsField = 11
	linksField  = 13
	errorCode   = 2
	// rootParent is the parent_id by which dashboards find a trace's first span.
	rootParent = "0"
)

func (d *decoder) span(m pb.Message) {
	d.begin()
	var start, end, kind uint64
	var name, parent string
	var hasEvents, hasLinks bool
	whole, status := m, "ok"
	for m.Next() {
		switch m.Number() {
		case 1:
			d.own.SetText("trace_id", d.id(m.Bytes()))
		case 2:
			d.own.SetText("span_id", d.id(m.Bytes()))
		case 3:
			d.own.SetText("trace_state", m.Text())
		case 4:
			parent = d.id(m.Bytes())
		case 5:
			name = m.Text()
		case 6:
			kind = m.Uint()
		case 7:
			start = m.Fixed64()
		case 8:
			end = m.Fixed64()
		case 9:
			d.attribute(d.attributes, "", m.Message("KeyValue"), 1)
		case 10:
			d.setCount("dropped_attributes_count", m.Uint())
		case eventsField:
			hasEvents = true
		case 12:
			d.setCount("dropped_events_count", m.Uint())
		case linksField:
			hasLinks = true
		case 14:
			d.setCount("dropped_links_count", m.Uint())
		case 15:
			status = d.status(m.Message("Status"))
		case 16:
			d.setCount("trace_flags", uint64(m.Fixed32()))
		}
	}
	if kind >= uint64(len(kinds)) {
		kind = 0
	}
	role := kinds[kind].role
	if parent == "" {
		parent, role = rootParent, "entry"
	}
	d.own.SetText("parent_id", parent)
	d.own.SetText("resource", name)
	d.own.SetText("operation", name)
	d.own.SetText("span_kind", kinds[kind].name)
	d.own.SetText("span_type", role)
	d.own.SetText("status", status)
	d.setCount("start", start/1000)
	if start != 0 && end != 0 {
		d.own.Set("duration", column.IntValue(int64(end-start)/1000))
		d.own.Set("duration_ns", column.IntValue(int64(end-start)))
	}
	if hasEvents {
		d.setList("events", whole, eventsField, "Span.Event", d.event)
	}
	if hasLinks {
		d.setList("links", whole, linksField, "Span.Link", d.link)
	}
	d.row(d.service, cmp.Or(start, end, uint64(d.out.Now.UnixNano())))
}

func (d *decoder) status(m pb.Message) string {
	status := "ok"
	for m.Next() {
		switch m.Number() {
		case 2:
			d.own.SetText("status_message", m.Text())
		case 3:
			if m.Uint() == errorCode {
				status = "error"
			}
		}
	}
	return status
}

// setList stores a span's repeated message as a JSON array of objects.
func (d *decoder) setList(name string, span pb.Message, number uint32, message string, write func(pb.Message)) {
	d.json = append(d.json, '[')
	for d.within(1) && span.Seek(number) {
		d.separate()
		d.json = append(d.json, '{')
		write(span.Message(message))
		d.json = append(d.json, '}')
	}
	d.json = append(d.json, ']')
	d.own.Set(name, d.takeJSON(d.own))
}

func (d *decoder) writeMember(key string, v column.Value) {
	d.writeKey(key)
	d.writeScalar(v)
}

func (d *decoder) event(m pb.Message) {
	const attributesField = 3
	var nanos uint64
	var name string
	for fields := m; fields.Next(); {
		switch fields.Number() {
		case 1:
			nanos = fields.Fixed64()
		case 2:
			name = fields.Text()
		}
	}
	d.writeMember("time", column.UintValue(nanos))
	d.writeMember("name", column.StringValue(name))
	d.writeKey("attributes")
	d.writePairs(m, attributesField, 3)
	if name != "exception" || d.extracted.Len() > 0 {
		return
	}
	for m.Seek(attributesField) {
		if key, v := readPair(m.Message("KeyValue")); exceptionFields[key] != "" {
			d.extracted.Set(exceptionFields[key], v.scalar)
		}
	}
}

func (d *decoder) link(m pb.Message) {
	var traceID, spanID []byte
	var state string
	for fields := m; fields.Next(); {
		switch fields.Number() {
		case 1:
			traceID = fields.Bytes()
		case 2:
			spanID = fields.Bytes()
		case 3:
			state = fields.Text()
		}
	}
	d.writeMember("trace_id", column.StringValue(d.id(traceID)))
	d.writeMember("span_id", column.StringValue(d.id(spanID)))
	if state != "" {
		d.writeMember("trace_state", column.StringValue(state))
	}
	d.writeKey("attributes")
	d.writePairs(m, 4, 3)
}
