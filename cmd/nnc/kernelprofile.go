package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nnc/nnc/cmd/internal/cli"
	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/internal/stats"
)

type profileReport struct {
	PeakGFlops float64         `json:"peak_gflops,omitempty"`
	PeakGBytes float64         `json:"peak_gbytes,omitempty"`
	Kernels    []kernelProfile `json:"kernels"` // the slowest first
}

// A kernelProfile adds up the calls of one kernel on one shape.
type kernelProfile struct {
	Kernel  string   `json:"kernel"`
	Summary string   `json:"summary"`
	Nodes   []string `json:"nodes"`
	Calls   int      `json:"calls"`
	Time    float64  `json:"ms"`
	Flops   int      `json:"flops"`
	Bytes   int      `json:"bytes"`
	GFlops  float64  `json:"gflops"`
	GBytes  float64  `json:"gbytes"`
}

// profileModel takes each call's median over some runs.
func profileModel(
	call *cli.Call, model *compiler.Model, inputs []*compiler.Tensor, options compiler.Options, runs int,
) (*profileReport, error) {
	var calls []compiler.CallProfile
	times := map[int][]float64{}
	for range runs {
		var err error
		if calls, err = model.Profile(call.Context, inputs...); err != nil {
			return nil, err
		}
		for i, c := range calls {
			times[i] = append(times[i], c.Time.Seconds()*1e3)
		}
	}
	report := &profileReport{Kernels: []kernelProfile{}}
	rows := map[[2]string]int{}
	for i, c := range calls {
		time, key := stats.Median(times[i]), [2]string{c.Kernel, c.Summary}
		if time == 0 {
			continue // a branch that was not taken
		}
		if _, seen := rows[key]; !seen {
			rows[key] = len(report.Kernels)
			report.Kernels = append(report.Kernels, kernelProfile{Kernel: c.Kernel, Summary: c.Summary})
		}
		k := &report.Kernels[rows[key]]
		k.Nodes = append(k.Nodes, c.Nodes...)
		k.Calls, k.Time, k.Flops, k.Bytes = k.Calls+1, k.Time+time, k.Flops+c.Flops, k.Bytes+c.Bytes
		k.GFlops, k.GBytes = float64(k.Flops)/k.Time/1e6, float64(k.Bytes)/k.Time/1e6
	}
	slices.SortStableFunc(report.Kernels, func(a, b kernelProfile) int { return cmp.Compare(b.Time, a.Time) })
	peak, err := compiler.MeasurePeak(call.Context, options)
	if err != nil && call.Context.Err() == nil {
		call.Notef("warning: the machine's peak is not measured: %v", err) // a saved folder runs without a C compiler
	}
	report.PeakGFlops, report.PeakGBytes = peak.Flops/1e9, peak.Bytes/1e9
	return report, call.Context.Err()
}

func printProfile(call *cli.Call, report *profileReport) {
	var total float64
	for _, k := range report.Kernels {
		total += k.Time
	}
	against := func(rate, peak float64) string {
		if peak == 0 {
			return fmt.Sprintf("%7.1f", rate)
		}
		return fmt.Sprintf("%7.1f %4.0f%%", rate, 100*rate/peak)
	}
	rows := [][]string{{"      ms", " share", "calls", "GFLOP/s", "   GB/s", "first node", "kernel"}}
	for _, k := range report.Kernels {
		rows = append(rows, []string{
			fmt.Sprintf("%8.3f", k.Time), fmt.Sprintf("%5.1f%%", 100*k.Time/total), fmt.Sprintf("%5d", k.Calls),
			against(k.GFlops, report.PeakGFlops), against(k.GBytes, report.PeakGBytes),
			firstNode(k.Nodes), cmp.Or(k.Summary, k.Kernel),
		})
	}
	call.Printf("\n%s%8.3f  in all\n", cli.Table(rows), total)
	if report.PeakGFlops > 0 {
		call.Printf("\nPercentages are of the measured peaks: %.0f GFLOP/s, and %.1f GB/s from main memory.\n",
			report.PeakGFlops, report.PeakGBytes)
		call.Printf("Work is counted as in the plain algorithm, " +
			"so Winograd kernels and data in cache can pass 100%%.\n")
	}
}

// firstNode keeps the end of a long name, which tells the most.
func firstNode(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	if name := []rune(nodes[0]); len(name) > 40 {
		return "..." + string(name[len(name)-37:])
	}
	return nodes[0]
}
