package native

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/cpu/cc"
	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/instr"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func kernel(name, body string) *instr.Kernel {
	return &instr.Kernel{Name: name, Source: "#include <stdint.h>\nint " + name +
		"(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch) {\n" +
		"int64_t *out = args[0];\n" + body + "\nreturn 0;\n}\n"}
}

var (
	// count adds 1 for each task, by way of its scratch, and slowly enough for threads to meet.
	count = kernel("count", `volatile int64_t *own = scratch;
		for (int64_t i = begin; i < end; i++) {
		  *own = out[i];
		  for (volatile int64_t wait = 0; wait < params[0]; wait++) {}
		  out[i] = *own + 1;
		}`)
	measure  = kernel("measure", `__atomic_fetch_add(out, end - begin, __ATOMIC_RELAXED);`)
	failLast = kernel("fail_last", `if (end == params[0]) return 1;`)
	nothing  = kernel("nothing", "")
	kernels  = []*instr.Kernel{count, measure, failLast, nothing}
)

func open(t testing.TB, entry string, units []cc.Unit) *Library {
	store, err := cache.Open("")
	require.NoError(t, err)
	toolchain, err := cc.Find(t.Context(), cc.Config{Target: target.Host(), Headers: crt.Headers(), Cache: store})
	require.NoError(t, err)
	built, err := toolchain.Library(t.Context(), entry, units, nil)
	require.NoError(t, err)
	library, err := OpenLibrary(built.Path, crt.ExportsSymbol)
	require.NoError(t, err)
	t.Cleanup(library.Close)
	return library
}

type rig struct {
	runner  *Runner
	kernels []uintptr
}

func newRig(t testing.TB) rig {
	entry, units := crt.RuntimeLibrary()
	r := rig{runner: NewRunner(open(t, entry, units), 0, 1, nil)}
	t.Cleanup(r.runner.Close)
	entry, units = crt.KernelLibrary(kernels)
	r.kernels = open(t, entry, units).Kernels(len(kernels))
	return r
}

// The test programs have one input and one output.
var (
	input  = &instr.Buffer{Space: instr.Input}
	output = &instr.Buffer{Space: instr.Output}
)

// load makes a program of lists of int64.
func (r rig) load(inputs, outputs int, body ...instr.Instr) *Plans {
	port := func(length int) []instr.Port {
		return []instr.Port{{Type: sym.Type{DType: tensor.Int64, Shape: sym.Dims(length)}}}
	}
	p := &instr.Program{Inputs: port(inputs), Outputs: port(outputs), Body: body}
	p.PlanArena()
	encoded := crt.Whole(p).Encode(crt.Placement{
		Threads: 8, Kernels: kernels, Buffer: func(*instr.Buffer) (int, int, bool) { return 0, 0, false },
	}, 0)
	return NewPlans(NewPlan(1, encoded, r.kernels, nil))
}

func (r rig) Run(ctx context.Context, plans *Plans, inputs, outputs []*tensor.Tensor, observer Observer) error {
	_, err := r.runner.Run(ctx, plans, inputs, outputs, observer)
	return err
}

func call(k *instr.Kernel, at, tasks, param int) *instr.Call {
	return &instr.Call{
		Kernel: k, Args: []instr.Ref{{Buffer: output, Offset: sym.Of(8 * at)}},
		Params: sym.Ints(param), Tasks: sym.Of(tasks), Threads: sym.Of(8), Scratch: sym.Of(8),
	}
}

func list(values ...int64) []*tensor.Tensor {
	return []*tensor.Tensor{tensor.Of(tensor.Shape{len(values)}, values)}
}

func TestEveryTaskRunsOnceWhateverTheCallers(t *testing.T) {
	r := newRig(t)
	const most = 70
	var body []instr.Instr
	want := make([]int64, most)
	for tasks := range most + 1 {
		body = append(body, call(count, 0, tasks, tasks%3*40))
		for i := range tasks {
			want[i]++
		}
	}
	e := r.load(0, most, body...)
	for _, callers := range []int{1, 4} {
		var group errgroup.Group
		for range callers {
			group.Go(func() error {
				for run := range 200 {
					if run%50 == 0 {
						time.Sleep(time.Millisecond) // the workers fall asleep
					}
					got := make([]int64, most)
					err := r.Run(t.Context(), e, list(), list(got...), Observer{})
					if err != nil || !assert.Equal(t, want, got) {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(t, group.Wait())
	}
}

func TestTaskCountsPast32Bits(t *testing.T) {
	r, got := newRig(t), []int64{0}
	require.NoError(t, r.Run(t.Context(), r.load(0, 1, call(measure, 0, 1<<36+5, 0)), list(), list(got...), Observer{}))
	assert.EqualValues(t, 1<<36+5, got[0])
}

func TestLoopsAndBranches(t *testing.T) {
	r := newRig(t)
	at := func(i int) instr.Ref { return instr.Ref{Buffer: input, Offset: sym.Of(8 * i)} }
	e := r.load(3, 4,
		&instr.Loop{Counter: instr.Ref{Buffer: output}, Limit: at(0), Condition: at(1), Body: []instr.Instr{
			&instr.If{
				Condition: at(2), Then: []instr.Instr{call(count, 1, 1, 0)},
				Else: []instr.Instr{call(count, 2, 1, 0), call(count, 2, 1, 0)},
			},
		}},
		call(count, 3, 1, 0))
	for _, c := range []struct{ inputs, want []int64 }{
		{[]int64{3, 1, 1}, []int64{3, 3, 0, 1}},
		{[]int64{3, 1, 0}, []int64{3, 0, 6, 1}},
		{[]int64{3, 0, 1}, []int64{0, 0, 0, 1}},
		{[]int64{-1, 1, 1}, []int64{0, 0, 0, 1}},
	} {
		got, times := []int64{9, 0, 0, 0}, []time.Duration(nil)
		observer := Observer{Times: func(_ []crt.Call, spent []time.Duration) { times = spent }}
		require.NoError(t, r.Run(t.Context(), e, list(c.inputs...), list(got...), observer))
		assert.Equal(t, c.want, got)
		assert.Equal(t, got[1] > 0, times[0] > 0, "only calls that ran take time")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, r.Run(ctx, e, list(math.MaxInt64, 1, 1), list(0, 0, 0, 0), Observer{}), context.DeadlineExceeded)
}

func TestAFailedTaskNamesItsNodeAndEndsTheRun(t *testing.T) {
	r, failing, got := newRig(t), call(failLast, 0, 64, 64), []int64{0}
	failing.Sources = []string{"lookup"}
	e := r.load(0, 1, call(nothing, 0, 1, 0), failing, call(count, 0, 1, 0))
	err := r.Run(t.Context(), e, list(), list(got...), Observer{})
	assert.EqualError(t, err, `node "lookup": an index is out of range`)
	assert.Zero(t, got[0])
}

func TestSpansCoverEveryCall(t *testing.T) {
	r, seen := newRig(t), map[int64]bool{}
	e := r.load(0, 4, call(count, 0, 4, 1000), call(count, 0, 1, 1000))
	observer := Observer{Spans: func(_ []crt.Call, spans []Span) {
		for _, span := range spans {
			seen[span.Call] = span.End > span.Start
		}
	}}
	require.NoError(t, r.Run(t.Context(), e, list(), list(0, 0, 0, 0), observer))
	assert.Equal(t, map[int64]bool{0: true, 1: true}, seen)
}

func TestTheCallersFloatModeIsSetAsideAndRestored(t *testing.T) {
	library := open(t, `#include <fenv.h>
		#include "nnc_runtime.h"
		extern const nnc_functions nnc_runtime;
		static int look(const int64_t *params, void *const *args, int64_t begin, int64_t end, void *scratch) {
		  volatile float one = 1, tiny = 1e-30f;
		  return one + tiny != one;
		}
		static int probe(void) {
		  nnc_kernel *kernels[] = {look};
		  char *slots[] = {""};
		  const int64_t plan[] = {9, 0, 0, NNC_CALL, 0, 0, 1, 1, 1, 0, 0, 0};
		  fesetround(FE_UPWARD);
		  int inside = nnc_runtime.execute(&(nnc_frame){.table = plan, .kernels = kernels, .slots = slots});
		  volatile int after = look(0, 0, 0, 0, 0);
		  fesetround(FE_TONEAREST);
		  return 10 * inside + after;
		}
		const nnc_exports nnc_library = {.runs_here = probe};`, []cc.Unit{crt.Runtime()})
	roundsUp, _, _ := purego.SyscallN(library.exports.runsHere)
	assert.EqualValues(t, 1, int32(roundsUp), "tens are inside the run, and units after it")
}

// BenchmarkCall reports what the runtime adds to each kernel call.
func BenchmarkCall(b *testing.B) {
	const calls = 1000
	r, inputs, outputs := newRig(b), list(), list(0)
	for name, tasks := range map[string]int{"serial": 1, "parallel": 8} {
		e := r.load(0, 1, slices.Repeat([]instr.Instr{call(nothing, 0, tasks, 0)}, calls)...)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, r.Run(b.Context(), e, inputs, outputs, Observer{}))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*calls), "ns/call")
		})
	}
}
