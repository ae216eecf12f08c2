// Package stats estimates ratios from paired measurements.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// An Estimate is a value with the square of its standard error.
type Estimate struct {
	Value, Variance, Freedom float64
}

// Trimmed is the mean of independent samples without a fifth at each end, with Yuen's standard error,
// so that a few disturbed samples neither move it nor widen its interval. One sample is taken to be exact.
func Trimmed(samples []float64) Estimate {
	if len(samples) == 1 {
		return Estimate{Value: samples[0]}
	}
	sorted := slices.Sorted(slices.Values(samples))
	n, cut := len(sorted), len(sorted)/5
	kept := float64(n - 2*cut)
	mean := stat.Mean(sorted[cut:n-cut], nil)
	for i := range cut {
		sorted[i], sorted[n-1-i] = sorted[cut], sorted[n-1-cut]
	}
	return Estimate{mean, stat.Variance(sorted, nil) * float64(n-1) / (kept * (kept - 1)), kept - 1}
}

// LogRatio estimates log(b/a) from independent pairs.
func LogRatio(a, b []float64) Estimate {
	logs := make([]float64, len(a))
	for i := range a {
		if a[i] != b[i] {
			logs[i] = math.Log(b[i] / a[i])
		}
	}
	// Yuen's standard error is too small among many equal samples, such as a coarse clock gives.
	if n := len(logs); len(slices.Compact(slices.Sorted(slices.Values(logs)))) <= n/2 {
		mean, variance := stat.MeanVariance(logs, nil)
		return Estimate{mean, variance / float64(n), float64(n - 1)}
	}
	return Trimmed(logs)
}

// Mean is the weighted mean of independent estimates, with Satterthwaite's degrees of freedom.
// The weights sum to 1.
func Mean(estimates []Estimate, weights []float64) (mean Estimate) {
	spread := 0.0
	for i, e := range estimates {
		mean.Value += weights[i] * e.Value
		if variance := weights[i] * weights[i] * e.Variance; variance > 0 {
			mean.Variance += variance
			spread += variance * variance / e.Freedom
		}
	}
	if spread > 0 {
		mean.Freedom = mean.Variance * mean.Variance / spread
	}
	return mean
}

// Ratio takes the value for a logarithm, and returns the ratio and the ends of its 95% interval.
func (e Estimate) Ratio() (ratio, low, high float64) {
	margin := 0.0
	if e.Freedom > 0 {
		margin = distuv.StudentsT{Sigma: 1, Nu: e.Freedom}.Quantile(0.975) * math.Sqrt(e.Variance)
	}
	return math.Exp(e.Value), math.Exp(e.Value - margin), math.Exp(e.Value + margin)
}

// Median leaves its argument as it is.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
