package answer

import (
	"fmt"
	"math"

	"github.com/weirdb/weir/bench/stats"
	"github.com/weirdb/weir/bench/workload"
)

// Tolerance bounds the relative error of an answer's values. The zero Tolerance allows none.
type Tolerance struct {
	Error float64
	// OfMedian applies the bound to the median cell instead of to each. It suits
	// estimates that promise nothing about any one value.
	OfMedian bool
}

// Exact allows only what the order of float additions can change.
func Exact(kind workload.Kind) Tolerance {
	if kind == workload.Average {
		return Tolerance{Error: 1e-9}
	}
	return Tolerance{}
}

// Compare checks that got has exactly want's keys, with values within the
// tolerance. It returns the largest relative error.
func Compare(got, want Answer, tolerance Tolerance) (largest float64, err error) {
	deviations, err := Deviations(got, want, tolerance)
	return stats.Percentile(deviations, 100), err
}

// Deviations is Compare, but returns the relative error of every cell.
func Deviations(got, want Answer, tolerance Tolerance) (deviations []float64, err error) {
	unmatched := make(map[string]float64, len(want.Cells))
	for _, cell := range want.Cells {
		unmatched[cell.Key] = cell.Value
	}
	for i, cell := range got.Cells {
		expected, found := unmatched[cell.Key]
		if !found {
			return nil, fmt.Errorf("unexpected or repeated [%s] = %v", cell.Key, cell.Value)
		}
		delete(unmatched, cell.Key)
		if want.Descending && i > 0 && cell.Value > got.Cells[i-1].Value {
			return nil, fmt.Errorf("[%s] is out of order", cell.Key)
		}
		deviation := relativeError(cell.Value, expected)
		if math.IsNaN(deviation) || !tolerance.OfMedian && deviation > tolerance.Error {
			return nil, fmt.Errorf("[%s] = %v, want %v within %g", cell.Key, cell.Value, expected, tolerance.Error)
		}
		deviations = append(deviations, deviation)
	}
	for _, cell := range want.Cells {
		if _, missing := unmatched[cell.Key]; missing {
			return nil, fmt.Errorf("missing [%s] = %v (%d missing in all)", cell.Key, cell.Value, len(unmatched))
		}
	}
	if median := stats.Median(deviations); median > tolerance.Error {
		return nil, fmt.Errorf("the median relative error is %.3g, want at most %g", median, tolerance.Error)
	}
	return deviations, nil
}

func relativeError(got, want float64) float64 {
	if got == want {
		return 0
	}
	return math.Abs(got-want) / math.Abs(want)
}
