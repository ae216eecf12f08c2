package main

import (
	"math"
	"slices"
	"time"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/cmd/internal/flags/compileflags"
	"github.com/nnc/nnc/compiler"
)

// floatReport compares an int8 model with the float one.
type floatReport struct {
	Median  float64 `json:"median_ms"`
	SpeedUp float64 `json:"speed_up"`
	Error   float64 `json:"error"` // the largest difference, as a share of its output's largest element
}

// timedRound holds the seconds that a run of each model took in one turn.
type timedRound struct{ float, int8 float64 }

// compareWithFloat times the two in turns.
func compareWithFloat(
	call *cli.Call, flags *modelFlags, quantized *compiler.Model, inputs []*compiler.Tensor, duration time.Duration,
) (*floatReport, error) {
	const rounds = 5
	options := flags.Options
	options.Objective, options.Backend = *flags.Objective, *flags.backend
	options.Progress, options.Trace, options.DumpDir = compileflags.KernelProgress(call), "", ""
	var outputs [2][]*compiler.Tensor
	var timed []timedRound
	err := compileflags.WithLoaded(call.Args[0], options, func(float *compiler.Model) error {
		if _, err := float.Compile(call.Context, shapesOf(float, inputs)); err != nil {
			return err
		}
		for range rounds {
			var seconds [2]float64
			for i, model := range []*compiler.Model{float, quantized} {
				times, err := timeRuns(call, model, inputs, duration/(2*rounds), 0)
				if err == nil {
					outputs[i], err = model.Run(call.Context, inputs...)
				}
				if err != nil {
					return err
				}
				seconds[i] = middle(times).Seconds()
			}
			timed = append(timed, timedRound{seconds[0], seconds[1]})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	report := judgeRounds(call, timed)
	report.Error = largestDifference(outputs[1], outputs[0])
	return report, nil
}

// judgeRounds warns if int8 is the slower.
func judgeRounds(call *cli.Call, rounds []timedRound) *floatReport {
	var medians, ratios []float64
	for _, r := range rounds {
		medians, ratios = append(medians, 1e3*r.float), append(ratios, r.float/r.int8)
	}
	report := &floatReport{Median: middle(medians), SpeedUp: middle(ratios)}
	if report.SpeedUp < 1 {
		call.Notef("warning: int8 makes this model slower than float here, by %.0f%%", 100*(1/report.SpeedUp-1))
	}
	return report
}

func middle[T float64 | time.Duration](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

func sum(times []time.Duration) (total time.Duration) {
	for _, t := range times {
		total += t
	}
	return total
}

// largestDifference leaves out the outputs that are not floats, or that cannot be compared.
func largestDifference(got, want []*compiler.Tensor) (largest float64) {
	for i := range got {
		if share, err := feed.Compare(got[i], want[i], math.MaxFloat32); err == nil {
			largest = max(largest, share)
		}
	}
	return largest
}
