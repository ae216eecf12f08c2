package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/cmd/internal/feed"
	"github.com/nnc/nnc/compiler"
)

func init() {
	register(cli.Command{
		Name:    "bench",
		Args:    "MODEL",
		Summary: "Measure a model's latency, or each of its kernels",
		Details: "Inputs that are not given are generated. To compare two advisors on a machine\n" +
			"whose speed drifts, use 'nnc ab'. For a microcontroller, it counts instructions under QEMU.",
		Examples: []string{
			"nnc bench zoo:resnet18 -threads=1",
			"nnc bench keywords.tflite -target=cortex-m4 -profile",
			"nnc bench bert.onnx -dim sequence=128 -profile",
		},
		Setup: setUpBench,
	})
}

type benchReport struct {
	Model   string         `json:"model"`
	Inputs  []portReport   `json:"inputs"`
	Runs    int            `json:"runs"`
	Min     float64        `json:"min_ms"`
	P10     float64        `json:"p10_ms"`
	Median  float64        `json:"median_ms"`
	P90     float64        `json:"p90_ms"`
	P99     float64        `json:"p99_ms"`
	Profile *profileReport `json:"profile,omitempty"`
	Float   *floatReport   `json:"float,omitempty"`
}

const (
	minRuns = 5
	maxRuns = 10_000_000 // bounds the memory for samples
)

func setUpBench(flags *pflag.FlagSet) func(*cli.Call) error {
	duration := flags.Duration("time", 2*time.Second, "measure for `DURATION`")
	runs := flags.Int("runs", 0, "measure exactly `N` runs instead")
	profile := flags.Bool("profile", false, "show each kernel's time and its share of the machine's peak")
	modelFlags := registerModelFlags(flags)
	inputFlags := modelFlags.inputs
	return func(call *cli.Call) error {
		if *duration <= 0 || *runs < 0 || *runs > maxRuns {
			return cli.Usagef("-time must be positive, and -runs between 1 and %d", maxRuns)
		}
		if *profile && *modelFlags.backend != "cpu" {
			return cli.Usagef("-profile times compiled kernels, so it needs -backend=cpu")
		}
		if _, err := modelFlags.dumpProfile(call, call.Args[0], inputFlags); err != nil {
			return err
		}
		report := benchReport{Model: call.Args[0]}
		var plan *compiler.Plan
		var counted *instructionReport
		err := modelFlags.withModel(call, call.Args[0], func(model *compiler.Model) error {
			shapes, err := inputFlags.settle(call, model, modelFlags)
			if err != nil {
				return err
			}
			var inputs []*compiler.Tensor
			if plan, inputs, err = prepare(call, model, shapes, 0); err != nil {
				return err
			}
			if plan.Device != nil {
				counted, err = countInstructions(call, model, plan, inputs, *profile)
				return err
			}
			times, err := timeRuns(call, model, inputs, *duration, *runs)
			if err == nil {
				err = modelFlags.reportLayers(call, model, plan, shapes)
			}
			if err == nil && plan.Quantization != nil {
				report.Float, err = compareWithFloat(call, modelFlags, model, inputs, min(*duration, sum(times)))
			}
			if err != nil {
				return err
			}
			slices.Sort(times)
			percentile := func(p int) float64 { return times[(len(times)-1)*p/100].Seconds() * 1e3 }
			report.Inputs, report.Runs = reportPorts(plan.Inputs), len(times)
			report.Min, report.P10, report.Median = percentile(0), percentile(10), percentile(50)
			report.P90, report.P99 = percentile(90), percentile(99)
			if *profile {
				report.Profile, err = profileModel(call, model, inputs, modelFlags.Options, min(len(times), 51))
			}
			return err
		})
		if err != nil {
			return err
		}
		if counted != nil {
			return call.Result(counted, func() { printInstructions(call, counted, plan) })
		}
		return call.Result(report, func() { printLatency(call, report, plan) })
	}
}

// timeRuns first warms up for a tenth of the time, which wakes the threads and the processor's clock.
func timeRuns(
	call *cli.Call, model *compiler.Model, inputs []*compiler.Tensor, duration time.Duration, runs int,
) ([]time.Duration, error) {
	outputs, err := model.Run(call.Context, inputs...)
	if err != nil {
		return nil, err
	}
	measure := func(duration time.Duration, least int) (times []time.Duration, err error) {
		end := time.Now().Add(duration)
		for err == nil && (len(times) < least || len(times) < maxRuns && time.Now().Before(end)) {
			start := time.Now()
			err = model.RunInto(call.Context, outputs, inputs...)
			times, err = append(times, time.Since(start)), cmp.Or(err, call.Context.Err())
		}
		return times, err
	}
	if _, err := measure(min(duration/10, time.Second), 0); err != nil {
		return nil, err
	}
	if runs > 0 {
		return measure(0, runs)
	}
	return measure(duration, minRuns)
}

func describeInputs(plan *compiler.Plan) string {
	var inputs []string
	for _, port := range plan.Inputs {
		inputs = append(inputs, fmt.Sprintf("%s %s", port.Name, feed.Describe(port)))
	}
	return cmp.Or(strings.Join(inputs, ", "), "no inputs")
}

func printLatency(call *cli.Call, r benchReport, plan *compiler.Plan) {
	call.Printf("%s on %s\n", r.Model, describeInputs(plan))
	call.Printf("median %.4g ms over %d runs (min %.4g, p10 %.4g, p90 %.4g, p99 %.4g)\n",
		r.Median, r.Runs, r.Min, r.P10, r.P90, r.P99)
	if r.Float != nil {
		call.Printf(
			"%s runs at %.2f times the speed of float (%.4g ms); its outputs differ by %.2g of their size\n",
			map[bool]string{true: "int8", false: "the mix"}[plan.Quantization.Budget == nil],
			r.Float.SpeedUp,
			r.Float.Median,
			r.Float.Error,
		)
	}
	if r.Profile != nil {
		printProfile(call, r.Profile)
	}
}
