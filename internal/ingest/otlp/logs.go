package otlp

import (
	"cmp"
	"strings"

	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

// statuses has Guance's name for each four severity numbers.
var statuses = [...]string{"trace", "debug", "info", "warning", "error", "critical"}

const maxSeverityTextBytes = 64

func (d *decoder) log(m pb.Message) {
	d.begin()
	var happened, observed, severity uint64
	var severityText string
	var body column.Value
	for m.Next() {
		switch m.Number() {
		case 1:
			happened = m.Fixed64()
		case 2:
			severity = m.Uint()
		case 3:
			severityText = m.Text()
		case 5:
			body = d.whole(d.own, readValue(m.Message("AnyValue")), 1)
		case 6:
			d.attribute(d.attributes, "", m.Message("KeyValue"), 1)
		case 7:
			d.setCount("dropped_attributes_count", m.Uint())
		case 8:
			d.setCount("trace_flags", uint64(m.Fixed32()))
		case 9:
			d.own.SetText("trace_id", d.id(m.Bytes()))
		case 10:
			d.own.SetText("span_id", d.id(m.Bytes()))
		case 11:
			observed = m.Fixed64()
		case 12:
			d.own.SetText("event_name", m.Text())
		}
	}
	if body.Kind().IsText() {
		body = column.StringValue(body.Text()) // A map is searched as a JSON line would be.
		d.extracted.ExtractFrom(body.Text())
	}
	d.own.Set(rows.MessageField, body)
	d.own.SetText("service", d.service)
	if level := (severity - 1) / 4; level < uint64(len(statuses)) {
		d.own.SetText("status", statuses[level])
	} else if len(severityText) <= maxSeverityTextBytes {
		d.own.SetText("status", strings.ToLower(severityText))
	}
	d.own.SetText("severity_text", severityText)
	d.setCount("severity_number", severity)
	if happened != 0 && happened != observed {
		d.setCount("observed_time", observed)
	}
	d.row(d.service, cmp.Or(happened, observed, uint64(d.out.Now.UnixNano())))
}
