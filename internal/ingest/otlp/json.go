package otlp

import (
	"encoding/hex"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/jsonwalk"
	"github.com/weirdb/weir/internal/ingest/records"
)

const (
	// maxMessageDepth allows each level of a value its three messages, below those of the request.
	maxMessageDepth = 3*input.MaxDepth + 8
	// lengthBytes is set aside for a message's length, which is known only at its end.
	lengthBytes = 5
	// fieldBytes holds any tag with a number or a length.
	fieldBytes = 16
	maxIDBytes = 64
)

// routes says where each signal's top-level key belongs.
var routes = map[string]string{
	"resourceLogs": "/v1/logs", "resourceMetrics": "/v1/metrics", "resourceSpans": "/v1/traces",
	"resource_logs": "/v1/logs", "resource_metrics": "/v1/metrics", "resource_spans": "/v1/traces",
}

// ReadJSON reads an export request in OTLP's JSON.
//
// protojson would not do: it reads ids as base64, and builds a tree that no budget sees.
func (s *Signal) ReadJSON(body []byte, out *records.Writer) {
	t := transcoder{out: out}
	jsonwalk.Walk(body, &out.Err, func(r *jsonwalk.Reader) {
		t.in = r
		t.message(s.data.ProtoReflect().Descriptor(), 0)
	})
	s.ReadProtobuf(t.wire, out)
	out.Hold.Release(t.wire)
}

// transcoder turns JSON into protobuf, by the official descriptors.
type transcoder struct {
	in   *jsonwalk.Reader
	out  *records.Writer
	wire []byte
}

func (t *transcoder) message(message protoreflect.MessageDescriptor, depth int) {
	if depth > maxMessageDepth {
		t.in.SkipDeep() // What is above it is deep enough for the decoder to refuse the record.
		return
	}
	fields := message.Fields()
	for name := range t.in.Members() {
		field := fields.ByJSONName(name)
		if field == nil {
			// The specification forbids the original names, but ignoring them would drop a whole request unseen.
			field = fields.ByTextName(name)
		}
		switch {
		case field == nil && depth == 0 && routes[name] != "":
			t.out.Fail(input.Errorf(0, "the body has %s, which belongs to another signal; send it to %s", name, routes[name]))
		case field == nil || t.in.Kind() == 'n':
			t.in.Skip()
		case field.IsList():
			for range t.in.Items() {
				t.value(field, depth)
			}
		default:
			t.value(field, depth)
		}
	}
}

// reserve makes room for a field with this many bytes of text.
func (t *transcoder) reserve(size int) bool {
	if needed := len(t.wire) + fieldBytes + size; needed > cap(t.wire) && t.out.Err == nil {
		t.wire, t.out.Err = t.out.Hold.Resize(t.wire, max(needed, cap(t.wire)*3/2, 4<<10))
	}
	return t.out.Err == nil
}

func (t *transcoder) value(field protoreflect.FieldDescriptor, depth int) {
	if !t.reserve(0) {
		return
	}
	tag := func(wireType protowire.Type) []byte { return protowire.AppendTag(t.wire, field.Number(), wireType) }
	switch field.Kind() {
	case protoreflect.MessageKind:
		t.wire = append(tag(protowire.BytesType), make([]byte, lengthBytes)...)
		start := len(t.wire)
		t.message(field.Message(), depth+1)
		for i, length := 0, len(t.wire)-start; i < lengthBytes; i, length = i+1, length>>7 {
			t.wire[start-lengthBytes+i] = byte(length) | 0x80
		}
		t.wire[start-1] &^= 0x80
	case protoreflect.StringKind:
		if text := t.in.Text(); t.reserve(len(text)) {
			t.wire = protowire.AppendString(tag(protowire.BytesType), text)
		}
	case protoreflect.BytesKind:
		if data := t.bytes(field); t.reserve(len(data)) {
			t.wire = protowire.AppendBytes(tag(protowire.BytesType), data)
		}
	case protoreflect.DoubleKind:
		t.wire = protowire.AppendFixed64(tag(protowire.Fixed64Type), math.Float64bits(t.in.Float()))
	case protoreflect.Fixed64Kind:
		t.wire = protowire.AppendFixed64(tag(protowire.Fixed64Type), t.in.Uint())
	case protoreflect.Sfixed64Kind:
		t.wire = protowire.AppendFixed64(tag(protowire.Fixed64Type), uint64(t.in.Int()))
	case protoreflect.Fixed32Kind:
		t.wire = protowire.AppendFixed32(tag(protowire.Fixed32Type), uint32(t.in.Uint()))
	default:
		t.wire = protowire.AppendVarint(tag(protowire.VarintType), t.varint(field))
	}
}

func (t *transcoder) bytes(field protoreflect.FieldDescriptor) []byte {
	if !strings.HasSuffix(string(field.Name()), "_id") {
		return t.in.Base64()
	}
	text := t.in.Text()
	id, err := hex.DecodeString(text[:min(len(text), 2*maxIDBytes+1)])
	if err != nil {
		t.in.Expected("an id in hex, which OTLP uses in place of base64")
	}
	return id
}

func (t *transcoder) varint(field protoreflect.FieldDescriptor) uint64 {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protowire.EncodeBool(t.in.Bool())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return t.in.Uint()
	case protoreflect.Sint32Kind:
		return protowire.EncodeZigZag(t.in.Int())
	case protoreflect.EnumKind:
		// Senders must use numbers, but those built on a protobuf library often use names.
		if t.in.Kind() == '"' {
			if named := field.Enum().Values().ByName(protoreflect.Name(t.in.Text())); named != nil {
				return uint64(named.Number())
			}
			t.in.Expected("the number of an enum")
			return 0
		}
	}
	return uint64(t.in.Int())
}
