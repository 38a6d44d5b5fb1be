// Package remotewrite reads Prometheus remote write, 1.0 and 2.0. A sample is a row:
// its source is the metric's name, its tags are the other labels, and value is its float.
//
// Invariants:
//   - A value keeps all its bits. A staleness marker is not a value, and is skipped.
//   - Nothing is allocated for a sample or a label.
//   - Metadata and exemplars are passed over.
package remotewrite

import (
	"encoding/binary"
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

type label struct{ name, value string }

// reader holds the series being read.
type reader struct {
	out   *records.Writer
	table *table // takes the ordinary series, unless it is nil
	// tags and value make the rows of any other.
	tags, value *records.Fields

	labels     []label
	samples    []sample
	histograms int
	fault      string
}

func read(out *records.Writer, t *table, walk func(*reader)) {
	walk(&reader{out: out, table: t, tags: out.Fields(), value: out.Fields()})
	if t != nil {
		t.flush(out)
		tables.Put(t)
	}
}

// ReadV1 reads a prometheus.WriteRequest.
func ReadV1(body []byte, out *records.Writer) {
	read(out, tables.Get().(*table), func(r *reader) { r.version1(body) })
}

// ReadV2 reads an io.prometheus.write.v2.Request.
func ReadV2(body []byte, out *records.Writer) {
	read(out, tables.Get().(*table), func(r *reader) { r.version2(body) })
}

// Messages are declared outside the loops here, since a loop's own variable is copied on each turn.
func (r *reader) version1(body []byte) {
	request := pb.Open("WriteRequest", body, &r.out.Err)
	for request.Next() {
		if request.Number() == seriesV2 {
			r.out.Fail(input.Errorf(0, "the body is remote write 2.0, but its Content-Type lacks proto=io.prometheus.write.v2.Request"))
		} else if request.Number() != seriesV1 {
			continue
		}
		m := request.Message("TimeSeries")
		for m.Next() {
			switch m.Number() {
			case labelsField:
				r.addLabel(m.Pair("Label"))
			case samplesField:
				r.addSample(readSample(&m))
			case histogramsV1:
				r.histograms++
			}
		}
		r.store()
	}
}

func (r *reader) version2(body []byte) {
	var symbols []string
	request := pb.Open("Request", body, &r.out.Err)
	for m := request; m.Next(); {
		switch m.Number() {
		case symbolsV2:
			symbols = records.Append(r.out, symbols, m.Text(), int(unsafe.Sizeof("")))
		case seriesV1:
			r.out.Fail(input.Errorf(0, "the body is remote write 1.0, but its Content-Type names 2.0"))
		}
	}
	for request.Seek(seriesV2) {
		m := request.Message("TimeSeries")
		references := m.Numbers(labelsField)
		for name, more := references.Uint(); more && r.fault == ""; name, more = references.Uint() {
			if value, paired := references.Uint(); !paired {
				r.fault = "has a label name without a value"
			} else if last := max(name, value); last >= uint64(len(symbols)) {
				r.fault = "refers to symbol " + strconv.FormatUint(last, 10) + ", which the request lacks"
			} else {
				r.addLabel(symbols[name], symbols[value])
			}
		}
		for m.Next() {
			switch m.Number() {
			case samplesField:
				r.addSample(readSample(&m))
			case histogramsV2:
				r.histograms++
			}
		}
		r.store()
	}
}

// addLabel leaves out one with no value, which Prometheus takes to be absent.
func (r *reader) addLabel(name, value string) {
	if value != "" {
		r.labels = records.Append(r.out, r.labels, label{name, value}, int(unsafe.Sizeof(label{})))
	}
}

func readSample(series *pb.Message) (s sample) {
	// Nearly every sample is its value and then its time, which is worth reading at once.
	const valueTag, timeTag, timeAt = 1<<3 | 1, 2 << 3, 10
	if data := series.Bytes(); len(data) > timeAt && data[0] == valueTag && data[timeAt-1] == timeTag {
		if millis, size := binary.Uvarint(data[timeAt:]); timeAt+size == len(data) {
			return sample{int64(millis), binary.LittleEndian.Uint64(data[1:])}
		}
	}
	m := series.Message("Sample")
	for m.Next() {
		switch m.Number() {
		case 1:
			s.bits = m.Fixed64()
		case 2:
			s.millis = int64(m.Uint())
		}
	}
	return s
}

func (r *reader) addSample(s sample) {
	if s.bits == staleBits {
		r.out.Report.Skipped++
	} else {
		r.samples = records.Append(r.out, r.samples, s, int(unsafe.Sizeof(s)))
	}
}

func (r *reader) store() {
	if r.fault != "" || r.histograms > 0 || r.table == nil || !r.table.add(r.labels, r.samples, r.out) {
		r.storeRows()
	}
	r.labels, r.samples, r.histograms, r.fault = r.labels[:0], r.samples[:0], 0, ""
}

// storeRows stores or refuses any series.
func (r *reader) storeRows() {
	var name string
	r.tags.Reset()
	for _, l := range r.labels {
		switch {
		case l.name == "":
			r.fault = "has a label with no name"
		case l.name != nameLabel:
			r.tags.Tag(l.name, l.value)
		case name != "":
			r.fault = "repeats the label " + nameLabel
		default:
			name = l.value
		}
	}
	if repeated := r.tags.Repeated(); repeated != "" {
		r.fault = "repeats the label " + input.Quote(repeated)
	} else if name == "" && r.fault == "" {
		r.fault = "has no " + nameLabel + " label"
	}
	if r.histograms > 0 {
		r.out.Refuse(NativeHistogram, r.histograms, "native histograms such as "+input.Quote(name)+" are not supported; send classic buckets")
	}
	if r.fault != "" {
		r.out.Refuse(records.Invalid, len(r.samples), "the series "+input.Quote(name)+" "+r.fault)
		return
	}
	for _, s := range r.samples {
		r.value.Reset()
		r.value.Set(records.ValueField, column.WordValue(column.Float, s.bits))
		r.out.Row(name, records.Nanos(s.millis, time.Millisecond), r.value, r.tags)
	}
}
