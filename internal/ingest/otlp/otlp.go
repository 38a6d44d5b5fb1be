// Package otlp reads OpenTelemetry's export requests for logs, metrics and traces.
//
// JSON is turned into protobuf first, so that one decoder gives both the same rows.
//
// Invariants:
//   - Every attribute of a record, its scope and its resource is kept. Where names
//     collide, the record's own fields come first, and then those three in that order.
//   - A point that cannot be stored is refused and counted, and the others are stored.
package otlp

import (
	"cmp"
	"math"
	"strconv"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// unknownService is what OpenTelemetry's SDKs call a service with no name.
const unknownService = "unknown_service"

// Signal is one kind of telemetry.
type Signal struct {
	// data has the same fields as the export request, without bringing in a gRPC library.
	data   proto.Message
	record func(*decoder, pb.Message)
	// name is the record's message, and rejected is the reply's JSON key for those refused.
	name, rejected string
	tags           bool
}

// The signals.
var (
	Logs    = &Signal{&logs.LogsData{}, (*decoder).log, "LogRecord", "rejectedLogRecords", false}
	Metrics = &Signal{&metrics.MetricsData{}, (*decoder).metric, "Metric", "rejectedDataPoints", true}
	Traces  = &Signal{&trace.TracesData{}, (*decoder).span, "Span", "rejectedSpans", false}
)

type decoder struct {
	out *records.Writer
	// tags stores attributes as tags, which are text, rather than as typed fields.
	tags                             bool
	own, attributes, scope, resource *records.Fields
	extracted                        *records.Fields
	service                          string
	json                             []byte
	// exceeded is the limit that cut json short.
	exceeded *input.LimitError
}

// ReadProtobuf reads an export request. The three have the same layout down to their records.
func (s *Signal) ReadProtobuf(body []byte, out *records.Writer) {
	const header, children = 1, 2
	d := &decoder{
		out: out, tags: s.tags,
		own: out.Fields(), attributes: out.Fields(), scope: out.Fields(), resource: out.Fields(), extracted: out.Fields(),
	}
	for request := pb.Open("the export request", body, &out.Err); request.Seek(1); {
		scopes := request.Message("a resource's records")
		d.resource.Reset()
		for m := scopes; m.Seek(header); {
			for resource := m.Message("Resource"); resource.Seek(1); {
				d.attribute(d.resource, "", resource.Message("KeyValue"), 1)
			}
		}
		d.nameService()
		for scopes.Seek(children) {
			items := scopes.Message("a scope's records")
			d.scope.Reset()
			for m := items; m.Seek(header); {
				d.readScope(m.Message("InstrumentationScope"))
			}
			for items.Seek(children) {
				s.record(d, items.Message(s.name))
			}
		}
	}
}

// aliases are the names under which Guance's dashboards look for a resource's attributes.
var aliases = [...][2]string{
	{"host", "host.name"}, {"env", "deployment.environment.name"}, {"env", "deployment.environment"}, {"version", "service.version"},
}

func (d *decoder) nameService() {
	if d.service = cmp.Or(d.resource.Text("service.name"), unknownService); d.tags {
		return
	}
	for _, alias := range aliases {
		if d.resource.Text(alias[0]) == "" {
			d.resource.SetText(alias[0], d.resource.Text(alias[1]))
		}
	}
}

func (d *decoder) readScope(m pb.Message) {
	for m.Next() {
		switch m.Number() {
		case 1, 2:
			if text := m.Text(); text != "" {
				d.set(d.scope, [...]string{1: "otel.scope.name", 2: "otel.scope.version"}[m.Number()], column.StringValue(text))
			}
		case 3:
			d.attribute(d.scope, "", m.Message("KeyValue"), 1)
		}
	}
}

func (d *decoder) begin() {
	d.own.Reset()
	d.attributes.Reset()
	d.extracted.Reset()
}

func (d *decoder) row(source string, nanos uint64) {
	d.out.Row(source, int64(min(nanos, math.MaxInt64)), d.own, d.attributes, d.scope, d.resource, d.extracted)
}

// ProtobufResponse encodes the reply to an export. It has a partial_success only if something was rejected.
func ProtobufResponse(rejected int, message string) []byte {
	if rejected == 0 {
		return nil
	}
	partial := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(rejected))
	partial = protowire.AppendString(protowire.AppendTag(partial, 2, protowire.BytesType), message)
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), partial)
}

// JSONResponse is ProtobufResponse in JSON.
func (s *Signal) JSONResponse(rejected int, message string) []byte {
	if rejected == 0 {
		return []byte("{}")
	}
	head := `{"partialSuccess":{"` + s.rejected + `":"` + strconv.Itoa(rejected) + `","errorMessage":`
	return append(column.AppendJSONString([]byte(head), message), "}}"...)
}
