package env

import (
	"context"
	"errors"
	"time"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/tools/stopwatch"
	"github.com/nnc/nnc/internal/stats"
	"github.com/nnc/nnc/training"
)

// A block gives one sample of latency. Its own pairs are not independent: they share their memory.
var wholeRuns = stopwatch.Request{Blocks: 20, Pairs: 2, Duration: 50 * time.Millisecond}

// Measure implements [training.Measurer], by whole runs that no cache stands in for.
func (e *Environment) Measure(
	ctx context.Context, module string, a, b advisor.Advisor,
) (_ training.Measurement, err error) {
	m, err := e.acquire(ctx, module)
	if err != nil {
		return training.Measurement{}, err
	}
	defer func() { err = errors.Join(err, e.models.release(m)) }()
	if m.budgeted != nil {
		return e.measureBudgeted(ctx, m.budgeted, a, b)
	}
	if m.isDevice {
		return e.measureOnDevice(ctx, m, a, b)
	}
	if e.aim.Cost.IsPlanned() {
		return e.measurePlanned(ctx, m, a, b)
	}
	programs, compileTimes, err := e.timeCompiles(ctx, m, [2]advisor.Advisor{a, b})
	if err != nil {
		return training.Measurement{}, err
	}
	manifests, blocks, err := e.race(ctx, m, programs, wholeRuns)
	if err != nil {
		return training.Measurement{}, err
	}
	change, err := e.judge(ctx, m, programs[0], programs[1])
	if err != nil {
		return training.Measurement{}, err
	}
	exact := func(name string, a, b int) training.Metric {
		return training.Metric{Name: name, Unit: "bytes", A: []float64{float64(a)}, B: []float64{float64(b)}}
	}
	latency := latencyOf(blocks)
	ships := func(side int) int { return manifests[side].CodeBytes + manifests[side].WeightBytes }
	shipped := exact("shipped_size", ships(0), ships(1))
	if e.forSize() {
		shipped.Decisive, latency.Tolerance = true, e.aim.Allowance
	}
	return training.Measurement{Credits: change.savings(e.forSize(), ships(0)), Metrics: []training.Metric{
		latency, exact("code_size", manifests[0].CodeBytes, manifests[1].CodeBytes), shipped,
		exact("arena", max(programs[0].WorkingBytes(), 1), max(programs[1].WorkingBytes(), 1)),
		{Name: "compile_time", Unit: "s", A: compileTimes[0], B: compileTimes[1]},
	}}, nil
}

func latencyOf(blocks [][]stopwatch.Pair) training.Metric {
	latency := training.Metric{Name: "latency", Unit: "s", Decisive: true}
	for _, pairs := range blocks {
		var times, ratios []float64
		for _, pair := range pairs {
			times, ratios = append(times, pair[0][0].Seconds()), append(ratios, float64(pair[1][0])/float64(pair[0][0]))
		}
		typical := stats.Median(times)
		latency.A, latency.B = append(latency.A, typical), append(latency.B, typical*stats.Median(ratios))
	}
	return latency
}
