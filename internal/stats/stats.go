// Package stats estimates ratios from paired measurements.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// An Estimate is the logarithm of a ratio, with the square of its standard error.
type Estimate struct {
	Log, Variance, Freedom float64
}

// Paired estimates b over a from independent pairs. A single pair is taken to be exact.
//
// It is the mean of the log ratios without a fifth at each end, with Yuen's standard error, so that a
// few disturbed pairs neither move the estimate nor widen its interval.
func Paired(a, b []float64) Estimate {
	logs := make([]float64, len(a))
	for i := range a {
		if a[i] != b[i] {
			logs[i] = math.Log(b[i] / a[i])
		}
	}
	if len(logs) == 1 {
		return Estimate{Log: logs[0]}
	}
	slices.Sort(logs)
	n, cut := len(logs), len(logs)/5
	kept := float64(n - 2*cut)
	mean := stat.Mean(logs[cut:n-cut], nil)
	for i := range cut {
		logs[i], logs[n-1-i] = logs[cut], logs[n-1-cut]
	}
	return Estimate{mean, stat.Variance(logs, nil) * float64(n-1) / (kept * (kept - 1)), kept - 1}
}

// Mean is the weighted geometric mean of independent estimates, with Satterthwaite's degrees of freedom.
// The weights sum to 1.
func Mean(estimates []Estimate, weights []float64) (mean Estimate) {
	spread := 0.0
	for i, e := range estimates {
		mean.Log += weights[i] * e.Log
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

// Interval returns the ratio and the ends of its 95% interval.
func (e Estimate) Interval() (ratio, low, high float64) {
	margin := 0.0
	if e.Freedom > 0 {
		margin = distuv.StudentsT{Sigma: 1, Nu: e.Freedom}.Quantile(0.975) * math.Sqrt(e.Variance)
	}
	return math.Exp(e.Log), math.Exp(e.Log - margin), math.Exp(e.Log + margin)
}

// Median leaves its argument as it is.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
