package env

import (
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/zoo"
	"github.com/nnc/nnc/training"
)

func openForMemory(t testing.TB, options Options, modules ...training.Module) *Environment {
	t.Helper()
	options.Objective = "memory"
	e, err := New(t.Context(), modules, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func TestMemoryIsRewardedAndComparedWithNoCCompiler(t *testing.T) {
	t.Setenv("PATH", "")
	const name = "zoo:residual-0"
	e := openForMemory(t, Options{Threads: []int{1}}, training.Module{Name: name})
	result, err := e.Run(t.Context(), name, advisor.Default())
	require.NoError(t, err)
	require.Zero(t, result.Reward)

	result, err = e.Run(t.Context(), name, advisor.Random(1))
	require.NoError(t, err)
	require.Negative(t, result.Reward)
	measurement, err := e.Measure(t.Context(), name, advisor.Default(), advisor.Random(1))
	require.NoError(t, err)
	cost := measurement.Metrics[0]
	require.InDelta(t, result.Reward, math.Log(cost.A[0]/cost.B[0]), 1e-12)
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkPlannedEpisodes runs a random advisor on each model of the zoo's training part, once each has been opened.
// It counts the processor time of the whole process, so the collector's is included and other programs' is not.
func BenchmarkPlannedEpisodes(b *testing.B) {
	var modules []training.Module
	for _, model := range zoo.Corpus() {
		if model.Part == zoo.Training {
			modules = append(modules, training.Module{Name: model.Name})
		}
	}
	e, seed := openForMemory(b, Options{Threads: []int{1}}, modules...), uint64(0)
	sweep := func() {
		seed++
		for _, module := range modules {
			_, err := e.Run(b.Context(), module.Name, advisor.Random(seed))
			require.NoError(b, err)
		}
	}
	began := processorTime(b)
	sweep()
	opened := processorTime(b)
	for b.Loop() {
		sweep()
	}
	b.ReportMetric(float64(b.N*len(modules))/(processorTime(b)-opened).Seconds(), "episodes/cpu-s")
	b.ReportMetric((opened - began).Seconds(), "cpu-s-to-open")
}
