// Package stats summarises repeated measurements. Every function gives 0 for no values.
package stats

import (
	"math"
	"slices"
)

// Median returns the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Percentile returns the smallest value that at least percent of the values do not exceed.
func Percentile(values []float64, percent int) float64 {
	if len(values) == 0 {
		return 0
	}
	rank := max(1, (percent*len(values)+99)/100)
	return slices.Sorted(slices.Values(values))[rank-1]
}

// GeometricMean averages ratios.
func GeometricMean(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	var logs float64
	for _, value := range values {
		logs += math.Log(value)
	}
	return math.Exp(logs / float64(len(values)))
}
