package env

import (
	"math"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/advisor"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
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

func TestASketchHasTheWorkingMemoryOfTheCompiledPlan(t *testing.T) {
	for _, name := range []string{"zoo:residual-0", "zoo:inverted-0", "zoo:encoder-0", "zoo:lstm-0"} {
		e := openForMemory(t, Options{Threads: []int{2}}, training.Module{Name: name})
		m, err := e.acquire(t.Context(), name)
		require.NoError(t, err)
		for _, a := range []advisor.Advisor{advisor.Default(), advisor.Random(1), advisor.Random(2)} {
			sketch, err := m.sketcher.Sketch(t.Context(), decide.Memory, a)
			require.NoError(t, err)
			whole, err := e.lower(t.Context(), m, decide.Memory, a)
			require.NoError(t, err)
			table := crt.Whole(whole.Program).Encode(crt.Placement{
				Kernels: whole.Kernels(), Threads: 2,
				Buffer: func(*instr.Buffer) (_, _ int, _ bool) { return 0, 0, false },
			}, 0)
			require.Equal(t, table.ArenaBytes, sketch.WorkingBytes(), name)
			require.Equal(t, whole.Cycles, sketch.Cycles, name)
		}
		require.NoError(t, e.models.release(m))
	}
}

func TestTheMemoryHeuristicSavesMemoryWithinItsAllowance(t *testing.T) {
	for name, means := range map[string]string{
		"zoo:unet-0": "scratch", "zoo:inverted-1": "bands", "zoo:encoder-3": "attention in parts",
	} {
		e := openForMemory(t, Options{Threads: []int{1}, Targets: []string{"avx2"}}, training.Module{Name: name})
		m, err := e.acquire(t.Context(), name)
		require.NoError(t, err)
		require.Less(t, float64(m.usual.WorkingBytes()), 0.9*float64(m.fastest.WorkingBytes()), means)
		require.LessOrEqual(t, m.slowdown(m.usual), 1.25, means)
		require.NoError(t, e.models.release(m))
	}
}

func TestABatchIsCutNoFinerThanManyThreadsCanAfford(t *testing.T) {
	for _, name := range []string{"zoo:unet-1", "zoo:unet-3", "zoo:inception-9"} {
		e := openForMemory(t, Options{Threads: []int{8}, Targets: []string{"avx2"}}, training.Module{Name: name})
		m, err := e.acquire(t.Context(), name)
		require.NoError(t, err)
		require.LessOrEqual(t, m.slowdown(m.usual), 1.21, name)
		require.Less(t, m.usual.WorkingBytes(), m.fastest.WorkingBytes(), name)
		require.NoError(t, e.models.release(m))
	}
}

func TestTradeOffsBuyMemoryWithLatency(t *testing.T) {
	const name = "zoo:inverted-1"
	e := openForMemory(t, Options{Threads: []int{1}, Targets: []string{"avx2"}}, training.Module{Name: name})
	points, err := e.TradeOffs(t.Context(), name, advisor.Default(), false)
	require.NoError(t, err)
	limited := slices.DeleteFunc(slices.Clone(points), func(p training.TradeOff) bool { return p.Limit == 0 })
	require.Greater(t, len(limited), 3)
	for i, p := range limited {
		require.LessOrEqual(t, p.Bytes, p.Limit)
		require.Less(t, p.Bytes, points[0].Bytes)
		if i > 0 {
			require.Less(t, p.Bytes, limited[i-1].Bytes)
		}
	}
	require.Greater(t, limited[len(limited)-1].EstimatedLatency, limited[0].EstimatedLatency)
}

func TestEstimatedEpisodesTimeNothingAndBuildOnlyForSize(t *testing.T) {
	var site training.Site
	cache := t.TempDir()
	e := open(t, Options{Estimate: true, CacheDir: cache})
	require.True(t, e.Describe().Fast)
	result, err := e.Run(t.Context(), tiny, flipping("fusion", &site))
	require.NoError(t, err)
	require.Negative(t, result.Reward, "a value that is stored and loaded again takes longer")
	require.Contains(t, result.Credits[0].Sites, site)
	require.Empty(t, filesEndingIn(t, cache, ".o"))

	e = open(t, Options{Estimate: true, Objective: "size", CacheDir: cache})
	result, err = e.Run(t.Context(), tiny, flipping("fusion", &site))
	require.NoError(t, err)
	require.NotZero(t, result.Reward)
	require.NotEmpty(t, filesEndingIn(t, cache, ".o"))
	require.Empty(t, filesEndingIn(t, cache, ".ratio"))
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
	e, seed := openForMemory(b, Options{Threads: []int{1}, Targets: []string{"avx2"}}, modules...), uint64(0)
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

// This is what nnc demo shows, on fewer models.
func TestRolloutsLearnToSaveMemoryOnAnotherFamily(t *testing.T) {
	var modules []training.Module
	for _, m := range zoo.Corpus() {
		if slices.Contains([]string{"plain", "temporal", "perceptron", "lstm", "waveform"}, m.Family) {
			modules = append(modules, training.Module{Name: m.Name, Validation: m.Part == zoo.Validation})
		}
	}
	e, err := New(t.Context(), modules, Options{Objective: "memory", Threads: []int{2}, Targets: []string{"avx2"}})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	options := training.TrainOptions{Kinds: []string{"band"}, Iterations: 2}
	summary, err := training.Train(t.Context(), e, filepath.Join(t.TempDir(), "policy"), options)
	require.NoError(t, err)
	require.Equal(t, training.Rollout, summary.Algorithm)
	require.Greater(t, summary.Best.Validation, 0.02)
}
