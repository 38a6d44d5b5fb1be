package otlp

import (
	"math"
	"strconv"

	"github.com/weirdb/weir/internal/ingest/input"
	"github.com/weirdb/weir/internal/ingest/pb"
	"github.com/weirdb/weir/internal/ingest/records"
	"github.com/weirdb/weir/internal/query/column"
)

// ExponentialHistogram is the cause for which such points are refused.
const ExponentialHistogram = "exponential_histogram"

const (
	deltaTemporality = 1
	noRecordedValue  = 1 // a point's flag
	longestSuffix    = "_bucket"
)

// shape is one type of metric, and where its points keep what all points have.
type shape struct {
	message           string
	attributes, flags uint32
	hasTemporality    bool
	store             func(*point, pb.Message)
}

// shapes are listed by their field in a Metric.
var shapes = map[uint32]shape{
	5:  {"NumberDataPoint", 7, 8, false, (*point).number},
	7:  {"NumberDataPoint", 7, 8, true, (*point).number},
	9:  {"HistogramDataPoint", 9, 10, true, (*point).histogram},
	10: {"ExponentialHistogramDataPoint", 1, 10, true, (*point).exponential},
	11: {"SummaryDataPoint", 7, 8, false, (*point).summary},
}

// point is the data point being read.
type point struct {
	*decoder
	name  string
	delta bool
	nanos uint64
}

func (d *decoder) metric(m pb.Message) {
	p := point{decoder: d}
	for names := m; names.Seek(1); {
		p.name = names.Text()
	}
	for m.Next() {
		s, ok := shapes[m.Number()]
		if !ok {
			continue
		}
		points := m.Message("a metric's points")
		for options := points; s.hasTemporality && options.Seek(2); {
			p.delta = options.Uint() == deltaTemporality
		}
		for points.Seek(1) {
			p.read(&s, points.Message(s.message))
		}
	}
}

func (p *point) read(s *shape, m pb.Message) {
	p.begin()
	p.nanos = 0
	var flags uint64
	for fields := m; fields.Next(); {
		switch fields.Number() {
		case s.attributes:
			p.attribute(p.attributes, "", fields.Message("KeyValue"), 1)
		case s.flags:
			flags = fields.Uint()
		case 3:
			p.nanos = fields.Fixed64()
		}
	}
	switch {
	case flags&noRecordedValue != 0:
		p.out.Report.Skipped++
	case p.nanos == 0:
		p.refuse(records.InvalidTime, "has a point with no time")
	case p.nanos >= uint64(column.MaxTime):
		p.refuse(records.InvalidTime, "has a point after the year 2249")
	default:
		// Measuring first refuses the point once, rather than each of its rows.
		if _, fault := p.out.Measure(p.name, p.attributes, p.scope, p.resource); fault == "" {
			s.store(p, m)
		}
	}
}

func (p *point) refuse(cause, fault string) {
	p.out.Refuse(cause, 1, "the metric "+input.Quote(p.name)+" "+fault)
}

// canSuffix refuses a point once, rather than each of its rows, if they cannot be named.
func (p *point) canSuffix() bool {
	fault := records.SourceFault(p.name)
	if fault == "" {
		fault = records.SourceFault(p.name + longestSuffix)
	}
	if fault != "" {
		p.out.Refuse(records.InvalidSource, 1, fault)
	}
	return fault == ""
}

// sample stores one row of the point. Unless tag is empty, it has that tag for the bound.
func (p *point) sample(suffix string, v column.Value, tag string, bound float64) {
	if v.IsNull() {
		return
	}
	p.own.Reset()
	p.own.Set(records.ValueField, v)
	if tag != "" {
		var digits [32]byte
		p.own.Tag(tag, p.own.Keep(column.View(strconv.AppendFloat(digits[:0], bound, 'f', -1, 64))))
	}
	if p.delta {
		p.own.Tag("temporality", "delta")
	}
	source := p.name
	if suffix != "" {
		source = p.own.Keep(p.name, suffix)
	}
	p.row(source, p.nanos)
}

func (p *point) number(m pb.Message) {
	var v column.Value
	for m.Next() {
		switch m.Number() {
		case 4:
			v = m.Double()
		case 6:
			v = column.IntValue(int64(m.Fixed64()))
		}
	}
	if v.IsNull() {
		p.refuse(records.Invalid, "has a point with no value")
	}
	p.sample("", v, "", 0)
}

func (p *point) exponential(pb.Message) {
	p.refuse(ExponentialHistogram, "is an exponential histogram, which is not supported; export explicit buckets")
}

const bucketCountsField, boundsField = 6, 7

func (p *point) histogram(m pb.Message) {
	var count uint64
	var sum, least, most column.Value
	for fields := m; fields.Next(); {
		switch fields.Number() {
		case 4:
			count = fields.Fixed64()
		case 5:
			sum = fields.Double()
		case 11:
			least = fields.Double()
		case 12:
			most = fields.Double()
		}
	}
	if !validBuckets(m) {
		p.refuse(records.Invalid, "needs rising bounds, and one bucket more than it has bounds")
		return
	}
	if !p.canSuffix() {
		return
	}
	counts, bounds := m.Numbers(bucketCountsField), m.Numbers(boundsField)
	var total uint64
	for n, more := counts.Fixed64(); more; n, more = counts.Fixed64() {
		total += n
		if bits, bounded := bounds.Fixed64(); bounded && !math.IsInf(math.Float64frombits(bits), 1) {
			p.sample("_bucket", column.UintValue(total), "le", math.Float64frombits(bits))
		}
	}
	// A point may have a count and no buckets.
	p.sample("_bucket", column.UintValue(max(total, count)), "le", math.Inf(1))
	p.sample("_count", column.UintValue(count), "", 0)
	p.sample("_sum", sum, "", 0)
	p.sample("_min", least, "", 0)
	p.sample("_max", most, "", 0)
}

func validBuckets(m pb.Message) bool {
	counts, bounds := m.Numbers(bucketCountsField), m.Numbers(boundsField)
	counts.Fixed64() // The one that has no bound.
	previous := math.NaN()
	for bits, more := bounds.Fixed64(); more; bits, more = bounds.Fixed64() {
		bound := math.Float64frombits(bits)
		if _, counted := counts.Fixed64(); !counted || math.IsNaN(bound) || bound <= previous {
			return false
		}
		previous = bound
	}
	_, extra := counts.Fixed64()
	return !extra
}

func (p *point) summary(m pb.Message) {
	if !p.canSuffix() {
		return
	}
	count, sum := uint64(0), column.FloatValue(0)
	for m.Next() {
		switch m.Number() {
		case 4:
			count = m.Fixed64()
		case 5:
			sum = m.Double()
		case 6:
			quantile, v := 0.0, column.FloatValue(0)
			for pair := m.Message("ValueAtQuantile"); pair.Next(); {
				switch pair.Number() {
				case 1:
					quantile = pair.Double().Float()
				case 2:
					v = pair.Double()
				}
			}
			p.sample("", v, "quantile", quantile)
		}
	}
	p.sample("_count", column.UintValue(count), "", 0)
	p.sample("_sum", sum, "", 0)
}
