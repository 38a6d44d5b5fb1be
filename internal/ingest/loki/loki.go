// Package loki reads Loki's push requests, in protobuf and JSON. An entry is a row:
// its line is message, its stream's labels are tags, and its structured metadata are fields.
//
// A stream whose labels do not parse is refused, and the others are stored.
package loki

import (
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/jsonwalk"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/ingest/rows"
	"github.com/weirdb/weir/internal/query/column"
)

// sourceLabels may name a stream's source. The first that it has does.
var sourceLabels = [...]string{"source", "service_name", "service", "app", "job", "compose_service", "container", "container_name"}

const defaultSource = "loki"

// stream is the one being read.
type stream struct {
	out                               *records.Writer
	labels, line, metadata, extracted *records.Fields
	source, fault                     string
}

func newStream(out *records.Writer) *stream {
	return &stream{out: out, labels: out.Fields(), line: out.Fields(), metadata: out.Fields(), extracted: out.Fields()}
}

func (s *stream) chooseSource() {
	for _, label := range sourceLabels {
		s.source = s.labels.Text(label)
		// Docker's driver uses source for the output that a line came from.
		if isOutput := label == "source" && (s.source == "stdout" || s.source == "stderr"); s.source != "" && !isOutput {
			return
		}
	}
	s.source = defaultSource
}

// entry stores a line with the metadata that has been set.
func (s *stream) entry(nanos int64, line string) {
	if s.fault != "" {
		s.out.Refuse(records.Invalid, 1, s.fault)
	} else {
		s.line.Set(rows.MessageField, column.StringValue(line))
		s.extracted.ExtractFrom(line)
		s.out.Row(s.source, nanos, s.line, s.labels, s.metadata, s.extracted)
	}
	s.line.Reset()
	s.metadata.Reset()
	s.extracted.Reset()
}

// ReadProtobuf reads a logproto.PushRequest.
func ReadProtobuf(body []byte, out *records.Writer) {
	const streamsField, labelsField, entriesField = 1, 1, 2
	s := newStream(out)
	for request := pb.Open("PushRequest", body, &out.Err); request.Seek(streamsField); {
		m, selector := request.Message("Stream"), ""
		for labels := m; labels.Seek(labelsField); {
			selector = labels.Text()
		}
		if s.labels.Reset(); parseLabels(selector, s.labels) {
			s.fault = ""
		} else {
			s.fault = "the labels " + input.Quote(selector) + ` are not of the form {name="value", ...}`
		}
		for s.chooseSource(); m.Seek(entriesField); {
			s.readEntry(m.Message("Entry"))
		}
	}
}

func (s *stream) readEntry(m pb.Message) {
	nanos, line := s.out.Now.UnixNano(), ""
	for m.Next() {
		switch m.Number() {
		case 1:
			nanos = readTimestamp(m.Message("Timestamp"))
		case 2:
			line = m.Text()
		case 3:
			s.metadata.SetText(m.Pair("LabelPair"))
		}
	}
	s.entry(nanos, line)
}

func readTimestamp(m pb.Message) int64 {
	var seconds, nanos int64
	for m.Next() {
		switch m.Number() {
		case 1:
			seconds = int64(m.Uint())
		case 2:
			nanos = int64(m.Uint())
		}
	}
	if nanos < 0 || nanos >= int64(time.Second) {
		return column.MaxTime
	}
	return records.Nanos(seconds, time.Second) + nanos
}

// parseLabels reads Prometheus's spelling of a set of labels, in which a name may be quoted.
func parseLabels(text string, labels *records.Fields) bool {
	text, ok := strings.CutPrefix(strings.TrimSpace(text), "{")
	for ok {
		if text = strings.TrimSpace(text); text == "}" {
			return true
		}
		name, rest, quoted := cutQuoted(text)
		if !quoted {
			end := max(strings.IndexAny(text, "=,{}\"!~ \t"), 0)
			name, rest = text[:end], text[end:]
		}
		rest, assigned := strings.CutPrefix(strings.TrimSpace(rest), "=")
		value, rest, quoted := cutQuoted(strings.TrimSpace(rest))
		if name == "" || !assigned || !quoted {
			return false
		}
		labels.Tag(name, value)
		text, ok = strings.CutPrefix(strings.TrimSpace(rest), ",")
		ok = ok || text == "}"
	}
	return false
}

func cutQuoted(text string) (value, rest string, ok bool) {
	quoted, err := strconv.QuotedPrefix(text[:min(len(text), input.MaxRowBytes)])
	if err == nil {
		value, err = strconv.Unquote(quoted)
	}
	return value, text[len(quoted):], err == nil
}

// ReadJSON reads {"streams": [{"stream": {...}, "values": [[time, line, {...}], ...]}]}.
func ReadJSON(body []byte, out *records.Writer) {
	s := newStream(out)
	jsonwalk.Walk(body, &out.Err, func(r *jsonwalk.Reader) {
		var hasStreams, hasOthers bool
		for name := range r.Members() {
			if name != "streams" {
				hasOthers = true
				r.Skip()
				continue
			}
			hasStreams = true
			for range r.Items() {
				s.readJSON(r)
			}
		}
		if hasOthers && !hasStreams {
			out.Fail(input.Errorf(0, `the body has no "streams", so it is not a Loki push request`))
		}
	})
}

func (s *stream) readJSON(r *jsonwalk.Reader) {
	s.labels.Reset()
	var labelled, valued bool
	var early []byte // values that came before their labels
	for name := range r.Members() {
		switch {
		case name == "stream" && !labelled:
			for label := range r.Members() {
				s.labels.Tag(label, r.Scalar())
			}
			labelled = true
		case name == "values" && !valued && labelled:
			valued = true
			s.readValues(r)
		case name == "values" && !valued:
			valued = true
			early = r.Skip()
		case name == "stream", name == "values", name == "entries":
			r.Expected(`one "stream" and one "values"`)
		default:
			r.Skip()
		}
	}
	if len(early) > len("[]") {
		jsonwalk.Walk(early, &s.out.Err, s.readValues)
	}
}

func (s *stream) readValues(r *jsonwalk.Reader) {
	s.chooseSource()
	for range r.Items() {
		nanos, line, last := int64(0), "", 0
		for last = range r.Items() {
			switch last {
			case 0:
				nanos = r.Int()
			case 1:
				line = r.Text()
			case 2:
				for name := range r.Members() {
					s.metadata.SetText(name, r.Scalar())
				}
			default:
				r.Skip()
			}
		}
		if last == 0 {
			r.Expected("a time in nanoseconds and a line")
		}
		s.entry(nanos, line)
	}
}
