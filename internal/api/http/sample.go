package httpapi

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// sample sends values that share their labels. A name that ends in _total is a counter's.
type sample struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s sample) with(label, value string) sample {
	n := len(s.labels)
	return sample{s.out, append(s.labels[:n:n], label), append(s.values[:n:n], strings.ToValidUTF8(value, "?"))}
}

func send[N int | int64 | uint64 | float64](s sample, name, help string, value N) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("weir_"+name, help, s.labels, nil), kind, float64(value), s.values...)
}
