package native

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Supplier gives a runner the plans that it lacks.
type Supplier interface {
	// Supply returns other plans than those that the run had. It says whether one was made for this very run.
	Supply(ctx context.Context, had *Plans, p Progress) (_ *Plans, isForRun bool, _ error)
	// Hot hears of a run whose shapes have been much used.
	Hot(Progress)
}

// Progress is how far a run has come, with all that chose its plans.
type Progress struct {
	Inputs []tensor.Type
	After  int    // the number of the last plan that it has run, or 0
	Needs  []byte // the contents that its stages have needed, one after another
}

// Observer asks a run for measurements. Any part may be nil, and none may keep what it is shown.
type Observer struct {
	Times func([]crt.Call, []time.Duration)
	Spans func([]crt.Call, []Span)
	Arena func(last *Plan, contents []byte) error
}

// Span mirrors nnc_span.
type Span struct{ Call, Thread, Start, End int64 }

// OutputError says that one of the caller's outputs is not of the type that the run gives.
type OutputError struct {
	Index int
	Type  tensor.Type
}

func (e OutputError) Error() string {
	return fmt.Sprintf("output %d needs a tensor of %v", e.Index, e.Type)
}

// Runner owns a pool of threads, and as many arenas as there have been runs at once.
type Runner struct {
	exports  *exports
	threads  int
	outputs  int
	supplier Supplier
	runs     atomic.Uint64

	// A run of a model with state holds the lock. The first word stands in for runs.
	stateMu sync.Mutex
	lasting []atomic.Uint64

	startPool sync.Once
	pool      uintptr

	mu   sync.Mutex
	idle []*workspace
}

// NewRunner runs a model of so many outputs with the runtime in a library, which must stay open until the runner is
// closed. Zero threads means all cores.
func NewRunner(runtime *Library, threads, outputs int, supplier Supplier) *Runner {
	return &Runner{exports: runtime.exports, threads: threads, outputs: outputs, supplier: supplier}
}

// ResetState forgets what earlier runs have left.
func (r *Runner) ResetState() {
	r.stateMu.Lock()
	defer r.stateMu.Unlock()
	clear(r.lasting)
}

// Run computes the outputs, into new tensors if into is nil.
func (r *Runner) Run(
	ctx context.Context, plans *Plans, inputs, into []*tensor.Tensor, observer Observer,
) (_ []*tensor.Tensor, err error) {
	w := r.take()
	defer r.giveBack(w)
	w.begin(inputs, r.outputs)
	w.run.runtime, w.run.runs, w.run.heat = r.exports.functions, &r.runs, &w.heat
	if into != nil {
		w.setOutputs(into)
	}
	if observer.Spans != nil {
		if w.trace == nil {
			w.trace = new(trace)
		}
		w.trace.capacity, w.trace.count, w.run.trace = int64(len(w.trace.spans)), 0, w.trace
	}
	var times []time.Duration
	var stopWatching func()
	holdsState := false
	defer func() {
		if holdsState {
			r.stateMu.Unlock()
		}
		if stopWatching != nil {
			stopWatching()
		}
	}()
	const never = -1
	outputs, suppliedAfter, isFirst := into, never, true
	for status := int32(runNoPlan); ; {
		if status == runNoPlan {
			if w.use(plans); plans.isThreaded {
				r.startPool.Do(r.createPool)
				w.run.pool = r.pool
			}
			if plans.stateBytes > 0 {
				if !holdsState {
					r.stateMu.Lock()
				}
				missing := max(1+tensor.CeilDiv(plans.stateBytes, 8)-len(r.lasting), 0)
				r.lasting = append(r.lasting, make([]atomic.Uint64, missing)...)
				holdsState, w.run.runs = true, &r.lasting[0]
			}
			if plans.hasLoop && ctx.Done() != nil && stopWatching == nil {
				stopWatching = w.cancelWith(ctx)
			}
			if observer.Times != nil {
				times = append(times, make([]time.Duration, max(plans.calls-len(times), 0))...)
				w.run.times = unsafe.SliceData(times)
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := w.provideArena(plans.isLean); err != nil {
			return nil, err
		}
		switch status, isFirst = r.advance(w, plans, inputs, isFirst), false; status {
		case runNeedsMemory:
			if w.run.outputWords > 0 && w.run.hasOutputs == 0 {
				if outputs, err = provide(w.wantedOutputs(), into); err != nil {
					return nil, err
				}
				w.setOutputs(outputs)
			}
		case runNoPlan:
			progress, isForRun := r.progress(w, inputs), false
			if progress.After == suppliedAfter {
				return nil, fmt.Errorf("the sizes for inputs of %v are past all limits", progress.Inputs)
			}
			if plans, isForRun, err = r.supplier.Supply(ctx, plans, progress); err != nil {
				return nil, err
			} else if isForRun {
				suppliedAfter = progress.After
			}
		case runHot:
			r.supplier.Hot(r.progress(w, inputs))
			fallthrough
		case runOK:
			return outputs, observer.report(w, plans.at(w.run.chosen), times)
		case runCancelled:
			return nil, ctx.Err()
		default:
			plan := plans.at(w.run.chosen)
			label := plan.Calls[w.run.failedCall-plan.FirstCall].Label()
			return nil, fmt.Errorf("node %q: %w", label, graph.Fault(status))
		}
	}
}

func (r *Runner) advance(w *workspace, plans *Plans, inputs []*tensor.Tensor, isFirst bool) int32 {
	if len(plans.List) > 0 && plans.List[0].Exact != nil {
		return r.proceedExactly(w, plans, inputs)
	}
	function := r.exports.chooser.proceed
	if isFirst {
		function = r.exports.chooser.start
	}
	status, _, _ := purego.SyscallN(function, w.args...)
	return int32(status)
}

// provide is called only if the caller's outputs, if there are any, are wrong.
func provide(types []tensor.Type, into []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	for i, t := range into {
		if !t.Equal(types[i]) {
			return nil, OutputError{i, types[i]}
		}
	}
	outputs := make([]*tensor.Tensor, len(types))
	for i, typ := range types {
		if err = typ.Check(); err == nil {
			outputs[i], err = tensor.Allocate(typ)
		}
		if err != nil {
			return nil, fmt.Errorf("a result of %v: %w", typ, err)
		}
	}
	return outputs, nil
}

func (r *Runner) progress(w *workspace, inputs []*tensor.Tensor) (p Progress) {
	for _, t := range inputs {
		p.Inputs = append(p.Inputs, tensor.Type{DType: t.DType, Shape: slices.Clone(t.Shape)})
	}
	if w.run.done == nil {
		return p
	}
	size, _, _ := purego.SyscallN(r.exports.chooser.copyNeeds, w.args[0], 0)
	p.After, p.Needs = int(*w.run.done.terms), make([]byte, size)
	purego.SyscallN(r.exports.chooser.copyNeeds, w.args[0], uintptr(unsafe.Pointer(unsafe.SliceData(p.Needs))))
	runtime.KeepAlive(p.Needs)
	return p
}

func (o Observer) report(w *workspace, last *Plan, times []time.Duration) error {
	if o.Times != nil {
		o.Times(last.AllCalls(), times)
	}
	if o.Spans != nil {
		o.Spans(last.AllCalls(), w.trace.spans[:min(w.trace.count, w.trace.capacity)])
	}
	if o.Arena != nil {
		return o.Arena(last, w.arena.Bytes)
	}
	return nil
}

// Measurement is what can be told of a run without computing anything.
type Measurement struct {
	Plan       *Plan // the first that computes, or nil if none serves
	Progress   Progress
	ArenaBytes int
	Outputs    []tensor.Type // nil unless the plan is the last
}

// Measure takes inputs whose data is nil where it is not known.
func (r *Runner) Measure(plans *Plans, inputs []*tensor.Tensor) Measurement {
	w := r.take()
	defer r.giveBack(w)
	w.begin(inputs, r.outputs)
	w.use(plans)
	if r.advance(w, plans, inputs, true) != runNeedsMemory {
		return Measurement{Progress: r.progress(w, inputs)}
	}
	m := Measurement{Plan: plans.at(w.run.chosen), ArenaBytes: w.run.wantedBytes}
	if w.run.outputWords > 0 {
		m.Outputs = slices.Clone(w.wantedOutputs())
	}
	return m
}

func (r *Runner) createPool() {
	r.pool, _, _ = purego.SyscallN(r.exports.functions.createPool, uintptr(r.threads))
}

// take prefers the workspace used last, which is likeliest to be in cache.
func (r *Runner) take() (w *workspace) {
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		w, r.idle = r.idle[last], r.idle[:last]
	}
	r.mu.Unlock()
	if w == nil {
		w = new(workspace)
		w.args = []uintptr{uintptr(unsafe.Pointer(&w.run))}
	}
	return w
}

func (r *Runner) giveBack(w *workspace) {
	w.end()
	r.mu.Lock()
	r.idle = append(r.idle, w)
	r.mu.Unlock()
}

// Close ends the threads and frees the arenas. No run may be in progress.
func (r *Runner) Close() {
	purego.SyscallN(r.exports.functions.destroyPool, r.pool)
	for _, w := range r.idle {
		w.arena.Free()
	}
}
