package suite

import (
	"strings"
	"testing"
	"time"
)

func TestASoakFailsOnGrowthOrHarm(t *testing.T) {
	judge := func(goroutines []float64, overload Overload) error {
		gauge := newGauges()[1]
		gauge.Samples = goroutines
		counters := map[string]float64{"weir_store_compactions_total": 1, "weir_store_rewrites_total": 1, "weir_store_deleted_rows_total": 1, floorMetric: 1}
		return (&soakRun{
			SoakOptions: SoakOptions{Duration: time.Hour, Retention: time.Minute},
			SoakResults: &SoakResults{Gauges: []Gauge{gauge}, Counters: counters, Overload: overload},
		}).judge()
	}
	flat, harmless := []float64{10, 20, 30, 40, 40, 40, 41, 90, 41}, Overload{Panels: Served{Answers: 6, Accelerated: 5}}
	if err := judge(flat, harmless); err != nil {
		t.Errorf("a sound soak failed: %v", err)
	}
	for want, err := range map[string]error{
		"Goroutines, median: grew from 50 to 80": judge([]float64{10, 20, 30, 40, 50, 60, 70, 80, 90}, harmless),
		"1 used no summary":                      judge(flat, Overload{Panels: harmless.Panels, Scanned: 1}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
