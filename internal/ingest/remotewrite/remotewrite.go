// Package remotewrite reads Prometheus remote write, 1.0 and 2.0. A sample is a row:
// its source is the metric's name, its tags are the other labels, and value is its float.
//
// Invariants:
//   - A value keeps all its bits. A staleness marker is not a value, and is skipped.
//   - Nothing is allocated for a sample or a label.
//   - Metadata and exemplars are passed over.
package remotewrite

import (
	"strconv"
	"time"
	"unsafe"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// NativeHistogram is the cause for which such samples are refused.
const NativeHistogram = "native_histogram"

const (
	nameLabel = "__name__"
	// staleBits is the NaN with which Prometheus marks the end of a series.
	staleBits = 0x7ff0000000000002
)

// Field numbers. The two versions agree on labels and samples.
const (
	seriesV1, histogramsV1            = 1, 4
	symbolsV2, seriesV2, histogramsV2 = 4, 5, 3
	labelsField, samplesField         = 1, 2
)

// series is the one being read.
type series struct {
	out           *records.Writer
	labels, value *records.Fields

	name, previous string
	unsorted       bool
	fault          string
}

// ReadV1 reads a prometheus.WriteRequest.
func ReadV1(body []byte, out *records.Writer) {
	s := series{out: out, labels: out.Fields(), value: out.Fields()}
	for request := pb.Open("WriteRequest", body, &out.Err); request.Next(); {
		switch request.Number() {
		case seriesV1:
			s.begin()
			m := request.Message("TimeSeries")
			s.store(s.readLabels(m), histogramsV1)
		case seriesV2:
			out.Fail(input.Errorf(0, "the body is remote write 2.0, but its Content-Type lacks proto=io.prometheus.write.v2.Request"))
		}
	}
}

// readLabels returns the place before the first field that is not a label. Senders put them first.
func (s *series) readLabels(m pb.Message) (rest pb.Message) {
	inLabels := true
	for rest = m; m.Next(); {
		if m.Number() != labelsField {
			inLabels = false
			continue
		}
		var name, value string
		for label := m.Message("Label"); label.Next(); {
			switch label.Number() {
			case 1:
				name = label.Text()
			case 2:
				value = label.Text()
			}
		}
		if s.label(name, value); inLabels {
			rest = m
		}
	}
	return rest
}

// ReadV2 reads an io.prometheus.write.v2.Request.
func ReadV2(body []byte, out *records.Writer) {
	var symbols []string
	for request := pb.Open("Request", body, &out.Err); request.Next(); {
		switch request.Number() {
		case symbolsV2:
			symbols = records.Append(out, symbols, request.Text(), int(unsafe.Sizeof("")))
		case seriesV1:
			out.Fail(input.Errorf(0, "the body is remote write 1.0, but its Content-Type names 2.0"))
		}
	}
	s := series{out: out, labels: out.Fields(), value: out.Fields()}
	for request := pb.Open("Request", body, &out.Err); request.Seek(seriesV2); {
		s.begin()
		m := request.Message("TimeSeries")
		for references := m.Numbers(labelsField); s.fault == ""; {
			name, more := references.Uint()
			if !more {
				break
			}
			if value, paired := references.Uint(); !paired {
				s.fault = "has a label name without a value"
			} else if last := max(name, value); last >= uint64(len(symbols)) {
				s.fault = "refers to symbol " + strconv.FormatUint(last, 10) + ", which the request lacks"
			} else {
				s.label(symbols[name], symbols[value])
			}
		}
		s.store(m, histogramsV2)
	}
}

func (s *series) begin() {
	s.labels.Reset()
	s.name, s.previous, s.unsorted, s.fault = "", "", false, ""
}

func (s *series) label(name, value string) {
	switch {
	case name == "":
		s.fault = "has a label with no name"
	case name != nameLabel:
		if value != "" {
			s.unsorted, s.previous = s.unsorted || name <= s.previous, name
			s.labels.Tag(name, value)
		}
	case s.name != "":
		s.fault = "repeats the label " + nameLabel
	default:
		s.name = value
	}
}

func (s *series) store(m pb.Message, histogramsField uint32) {
	if s.unsorted {
		if name := s.labels.Repeated(); name != "" {
			s.fault = "repeats the label " + input.Quote(name)
		}
	}
	if s.name == "" && s.fault == "" {
		s.fault = "has no " + nameLabel + " label"
	}
	invalid, histograms := 0, 0
	for m.Next() {
		switch {
		case m.Number() == histogramsField:
			histograms++
		case m.Number() != samplesField:
		case s.fault != "":
			invalid++
		default:
			s.sample(m.Message("Sample"))
		}
	}
	if invalid > 0 {
		s.out.Refuse(records.Invalid, invalid, "the series "+input.Quote(s.name)+" "+s.fault)
	}
	if histograms > 0 {
		s.out.Refuse(NativeHistogram, histograms, "native histograms such as "+input.Quote(s.name)+" are not supported; send classic buckets")
	}
}

func (s *series) sample(m pb.Message) {
	var bits, millis uint64
	for m.Next() {
		switch m.Number() {
		case 1:
			bits = m.Fixed64()
		case 2:
			millis = m.Uint()
		}
	}
	if bits == staleBits {
		s.out.Report.Skipped++
		return
	}
	s.value.Reset()
	s.value.Set(records.ValueField, column.WordValue(column.Float, bits))
	s.out.Row(s.name, records.Nanos(int64(millis), time.Millisecond), s.value, s.labels)
}
