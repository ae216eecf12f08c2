package env

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/run/driver"
	"github.com/nnc/nnc/compiler/internal/tools/stopwatch"
	"github.com/nnc/nnc/internal/stats"
	"github.com/nnc/nnc/policies"
	"github.com/nnc/nnc/training"
)

var benchModel = flag.String("model", "zoo:mobilenet_v3_small", "the model of the benchmarks")

func openForBenchmark(b *testing.B) (*Environment, *model) {
	b.Helper()
	e, err := New(b.Context(), []training.Module{{Name: *benchModel}}, Options{Threads: []int{1}})
	require.NoError(b, err)
	m, err := e.acquire(b.Context(), *benchModel)
	require.NoError(b, err)
	b.Cleanup(func() {
		require.NoError(b, e.models.release(m))
		require.NoError(b, e.Close())
	})
	return e, m
}

// BenchmarkVerdicts counts how often ab finds a difference between equal programs, and a slowdown
// in one that has a call added which spins for 2% of its time. Run it with -benchtime=20x.
func BenchmarkVerdicts(b *testing.B) {
	e, m := openForBenchmark(b)
	for name, second := range map[string]*driver.Lowered{"equal": m.heuristic, "2%slower": slowedBy(b, e, m, 0.02)} {
		b.Run(name, func(b *testing.B) {
			var ratios []float64
			slower, faster := 0.0, 0.0
			for b.Loop() {
				_, blocks, err := e.race(b.Context(), m, [2]*driver.Lowered{m.heuristic, second}, wholeRuns)
				require.NoError(b, err)
				latency := latencyOf(blocks)
				ratio, low, high := stats.LogRatio(latency.A, latency.B).Ratio()
				if ratios = append(ratios, ratio); low > 1 {
					slower++
				} else if high < 1 {
					faster++
				}
			}
			b.ReportMetric(slower, "found-slower")
			b.ReportMetric(faster, "found-faster")
			b.ReportMetric(stats.Median(ratios), "ratio")
		})
	}
}

func slowedBy(b *testing.B, e *Environment, m *model, share float64) *driver.Lowered {
	b.Helper()
	spin := &instr.Kernel{Name: "nnc_spin", Source: `#include "nnc.h"
NNC_KERNEL(nnc_spin) {
  for (uint64_t i = 0, x = 3; i < (uint64_t)params[0]; i++) { x *= x; __asm__ volatile("" : "+r"(x)); }
  return 0;
}
`}
	calls := m.heuristic.Calls()
	slowed := func(turns int) *driver.Lowered {
		program := *m.heuristic.Program
		spinning := &instr.Call{
			Kernel: spin, Params: sym.Ints(turns), Args: calls[len(calls)-1].Args[:1],
			Tasks: sym.Of(1), Threads: sym.Of(1),
		}
		program.Body = append(slices.Clone(program.Body), spinning)
		return &driver.Lowered{Program: &program}
	}
	const trialTurns = 100_000
	request := stopwatch.Request{Blocks: 4, Pairs: 20, PerCall: true}
	_, blocks, err := e.race(b.Context(), m, [2]*driver.Lowered{m.heuristic, slowed(trialTurns)}, request)
	require.NoError(b, err)
	var shares []float64
	for _, pair := range slices.Concat(blocks...) {
		var whole time.Duration
		for _, call := range pair[0] {
			whole += call
		}
		shares = append(shares, float64(pair[1][len(calls)])/float64(whole))
	}
	return slowed(int(trialTurns * share / stats.Median(shares)))
}

// BenchmarkAdvising times the built-in policy inside real compilations.
func BenchmarkAdvising(b *testing.B) {
	e, m := openForBenchmark(b)
	policy, err := policies.Advisor(policies.Speed, e.description.InstructionSet, decide.Schemas())
	require.NoError(b, err)
	timed := &timedAdvisor{inner: policy}
	var program *driver.Lowered
	for b.Loop() {
		program, err = e.lower(b.Context(), m, decide.Speed, timed)
		require.NoError(b, err)
	}
	objects, err := e.objects(b.Context(), m, program.Program)
	require.NoError(b, err)
	cold := b.Elapsed() / time.Duration(b.N)
	for _, object := range objects {
		cold += object.CPU
	}
	b.ReportMetric(float64(timed.spent)/float64(timed.options), "ns/option")
	b.ReportMetric(100*float64(timed.spent)/float64(b.N)/float64(cold), "%-of-cold-compile")
}

type timedAdvisor struct {
	inner   advisor.Advisor
	spent   time.Duration
	options int
}

func (a *timedAdvisor) Advise(q *advisor.Query) (*advisor.Advice, error) {
	start := time.Now()
	advice, err := a.inner.Advise(q)
	a.spent, a.options = a.spent+time.Since(start), a.options+len(q.Choices())
	return advice, err
}
