// Package fleet is the metrics workload: hosts that run node_exporter, and the
// remote write requests that carry their samples.
//
// A Fleet alone decides every sample, so equal fleets give equal bytes.
package fleet

import (
	"math/rand/v2"
	"time"

	"github.com/weirdb/weir/bench/workload"
)

const (
	// Interval is the time between scrapes, in milliseconds.
	Interval = 30_000
	// Step is the panel's step, in milliseconds.
	Step = 600_000
	// SeriesPerHost is how many series a scrape has.
	SeriesPerHost = 200
	// PanelMetric is the counter that the panel shows. It has 20 series on each host.
	PanelMetric = "node_softirqs_functions_total"

	hour      = 3_600_000
	maxJitter = 20
	// slice is the narrowest cell of Weir's summaries.
	slice = 10_000
)

// Fleet is some hosts over a range of time that lies on multiples of Step.
type Fleet struct {
	Hosts int            `json:"hosts"`
	Seed  uint64         `json:"seed"`
	Times workload.Range `json:"times"`
}

// New returns a fleet whose samples end less than a Step before now.
func New(hosts, hours int, seed uint64, now time.Time) Fleet {
	end := now.UnixMilli() / Step * Step
	return Fleet{hosts, seed, workload.Range{Start: end - int64(hours)*hour, End: end}}
}

// Hours returns the length of the fleet's range.
func (f Fleet) Hours() int { return int((f.Times.End - f.Times.Start) / hour) }

// Samples returns how many samples there are in all.
func (f Fleet) Samples() int64 { return int64(f.Hosts) * SeriesPerHost * int64(f.scrapes()) }

func (f Fleet) scrapes() int { return int((f.Times.End - f.Times.Start) / Interval) }

// MovingRange draws a start from the first hour and an end from the last.
func (f Fleet) MovingRange(random *rand.Rand) workload.Range {
	return workload.Range{Start: f.Times.Start + random.Int64N(hour), End: f.Times.End - random.Int64N(hour)}
}

// LateSample returns a request with one sample of one of the panel's series, inside
// every moving range and in the same slice as a scrape. Its value is 0, which reads
// as a restart of the counter, so an answer that overlooks it is plainly wrong.
func (f Fleet) LateSample(random *rand.Rand) []byte {
	h := f.host(random.IntN(f.Hosts))
	var panel []*series
	for _, s := range h.series {
		if s.name == PanelMetric {
			panel = append(panel, s)
		}
	}
	scraped := f.Times.Start + hour + random.Int64N(int64(f.scrapes()-2*hour/Interval))*Interval + h.offset
	at := scraped
	for at >= scraped && at <= scraped+maxJitter {
		at = scraped/slice*slice + random.Int64N(slice)
	}
	return compress(nil, appendSample(nil, panel[random.IntN(len(panel))].labels, at, 0))
}

// Panel is the query that is timed.
func Panel() workload.Query {
	return workload.Query{ID: "the panel", Kind: workload.Average, Stepped: true, By: "host",
		DQL: "M::" + PanelMetric + ":(sum(value)) [::10m:rate] BY host"}
}

// PanelPromQL is the panel for Prometheus, with this window.
func PanelPromQL(window string) string {
	return "sum by (host) (rate(" + PanelMetric + "[" + window + "]))"
}

// SampleCount is the query whose values add up to the number of samples.
func SampleCount() workload.Query {
	return workload.Query{ID: "the count of samples", Kind: workload.Total, DQL: "M::*:(count(value))"}
}
