package stats

import (
	"math"
	"testing"
)

func TestStatistics(t *testing.T) {
	var countdown []float64
	for n := 200.0; n > 0; n-- {
		countdown = append(countdown, n)
	}
	check := func(got, want float64) {
		t.Helper()
		if !(math.Abs(got-want) < 1e-12) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	check(Median([]float64{9, 1, 2}), 2)
	check(Median(countdown), 100.5)
	check(Percentile(countdown, 99), 198)
	check(Percentile([]float64{3, 1}, 99), 3)
	check(Percentile([]float64{3, 1}, 0), 1)
	check(GeometricMean([]float64{20, 80}), 40)
	check(Median(nil)+Percentile(nil, 99)+GeometricMean(nil), 0)
	check(countdown[0], 200) // The input keeps its order.
}
