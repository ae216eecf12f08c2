package training_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/training"
)

// noisy measures a known slowdown through 1% noise, with one sample in ten disturbed by up to a half.
type noisy struct {
	toy
	slowdown float64
	random   *rand.Rand
}

func (e noisy) Measure(context.Context, string, advisor.Advisor, advisor.Advisor) (training.Measurement, error) {
	sample := func() float64 {
		if e.random.IntN(10) == 0 {
			return 1 + e.random.Float64()/2
		}
		return math.Exp(e.random.NormFloat64() / 100)
	}
	latency := training.Metric{Name: "latency", Unit: "s", Decisive: true}
	for range 30 {
		latency.A, latency.B = append(latency.A, sample()), append(latency.B, sample()*e.slowdown)
	}
	return training.Measurement{Metrics: []training.Metric{latency}}, nil
}

func TestIntervalsHoldTheirLevelAndFindASmallSlowdown(t *testing.T) {
	for _, modules := range []int{1, 4} {
		rate := func(slowdown float64, verdict training.Verdict) float64 {
			environment, count := noisy{toy{modules: modules}, slowdown, rand.New(rand.NewPCG(1, 1))}, 0
			for range 1000 {
				if compare(t, environment, advisor.Default(), advisor.Default()).Verdict == verdict {
					count++
				}
			}
			return float64(count) / 1000
		}
		require.InDelta(t, 0.95, rate(1, training.NoDifference), 0.025)
		require.Greater(t, rate(1.02, training.Worse), 0.95)
	}
}

func TestReportsSayWhatDifferedAndWhatItCost(t *testing.T) {
	comparison := compare(t, toy{modules: 2, credits: true}, advisor.Default(), optimum)
	require.Equal(t, training.Better, comparison.Verdict)
	module, cost := comparison.Modules[0], 0.0
	for _, difference := range module.Differences {
		cost += *difference.Cost
	}
	require.InDelta(t, math.Log(module.Ratios[0].Ratio), cost, 1e-12)
	require.Contains(t, comparison.String(), "Verdict: second is better than first (cost -")

	var parsed struct {
		Cost struct{ Ratio, Low, High float64 }
	}
	text, err := json.Marshal(comparison)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &parsed))
	require.Equal(t, comparison.Overall[0].High, parsed.Cost.High)

	var page strings.Builder
	comparison.Modules[0].Module = "<script>"
	require.NoError(t, comparison.WriteHTML(&page))
	require.Contains(t, page.String(), "&lt;script&gt;")
	require.NotRegexp(t, "<script|src=|href=|ZgotmplZ", page.String())
}

func TestAModuleThatOnlyBBreaksIsARegression(t *testing.T) {
	asked := 0
	failsOnce := advisor.Func(func(q *advisor.Query) (int, error) {
		if asked++; asked == 1 {
			return 0, errors.New("no answer")
		}
		return q.Default, nil
	})
	comparison := compare(t, toy{modules: 2}, advisor.Default(), failsOnce)
	require.Equal(t, training.Worse, comparison.Verdict)
	require.Contains(t, comparison.String(), "failed: no answer")
	require.Equal(t, training.NoDifference, compare(t, toy{modules: 2, broken: "m0"}, advisor.Default(), advisor.Default()).Verdict)
}
