package native

import (
	"context"
	"fmt"
	"structs"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Executable is a table with all that it refers to in memory.
type Executable struct {
	crt.Outline
	Table    *int64
	Kernels  []uintptr
	Segments [][]byte
}

// Observer asks a run for measurements. Either part may be nil.
type Observer struct {
	Times []time.Duration // each call adds its time at its number
	Spans func([]Span)
}

// Span mirrors nnc_span.
type Span struct{ Call, Thread, Start, End int64 }

// frame mirrors nnc_frame. Go's heap does not move, and the frame keeps what it points to alive.
type frame struct {
	_          structs.HostLayout
	plan       *int64
	kernels    *uintptr
	slots      **byte
	pool       uintptr
	times      *time.Duration
	trace      *trace
	cancelled  atomic.Int64
	failedCall int64
	pauseAfter time.Duration // Go has no use for pauses, since any goroutine can cancel
	pausedAt   *int64
	runs       *atomic.Uint64
	runNumber  uint64
}

// trace mirrors nnc_trace.
type trace struct {
	_               structs.HostLayout
	capacity, count int64
	spans           [1 << 15]Span
}

// The results of execute that are no graph.Fault.
const (
	runOK        = 0
	runCancelled = 2
)

// workspace is the memory of one run at a time.
type workspace struct {
	frame frame
	args  []uintptr // the frame's address; a list made for each call would be allocated
	slots []*byte
	arena *Memory
	trace *trace
}

// Runner owns a pool of threads, and as many arenas as there have been runs at once.
type Runner struct {
	functions *functions
	threads   int
	runs      atomic.Uint64

	startPool sync.Once
	pool      uintptr

	mu   sync.Mutex
	idle []*workspace
}

// NewRunner uses the runtime in a library, which must stay open until the runner is closed.
// Zero threads means all cores.
func NewRunner(runtime *Library, threads int) *Runner {
	return &Runner{functions: runtime.exports.functions, threads: threads}
}

// Run executes e on tensors of exactly the types that it was compiled for.
func (r *Runner) Run(ctx context.Context, e *Executable, inputs, outputs []*tensor.Tensor, observer Observer) error {
	w, err := r.take(e.ArenaBytes)
	if err != nil {
		return err
	}
	defer r.giveBack(w)
	w.slots = append(w.slots[:0], &w.arena.Bytes[0])
	for _, tensors := range [][]*tensor.Tensor{inputs, outputs} {
		for _, t := range tensors {
			w.slots = append(w.slots, unsafe.SliceData(t.Data))
		}
	}
	for _, segment := range e.Segments {
		w.slots = append(w.slots, unsafe.SliceData(segment))
	}
	w.frame = frame{
		plan: e.Table, kernels: unsafe.SliceData(e.Kernels),
		slots: &w.slots[0], times: unsafe.SliceData(observer.Times),
	}
	w.frame.runs = &r.runs
	if e.Threads > 1 {
		r.startPool.Do(r.createPool)
		w.frame.pool = r.pool
	}
	if observer.Spans != nil {
		if w.trace == nil {
			w.trace = new(trace)
		}
		w.trace.capacity, w.trace.count, w.frame.trace = int64(len(w.trace.spans)), 0, w.trace
		defer func() { observer.Spans(w.trace.spans[:min(w.trace.count, w.trace.capacity)]) }()
	}
	if e.HasLoop && ctx.Done() != nil {
		defer w.cancelWith(ctx)()
	}

	switch status, _, _ := purego.SyscallN(r.functions.execute, w.args...); int32(status) {
	case runOK:
		return nil
	case runCancelled:
		return ctx.Err()
	default:
		return fmt.Errorf("node %q: %w", e.Calls[w.frame.failedCall].Label(), graph.Fault(int32(status)))
	}
}

func (r *Runner) createPool() {
	r.pool, _, _ = purego.SyscallN(r.functions.createPool, uintptr(r.threads))
}

// cancelWith lets ctx end the run's loops, until the result is called.
func (w *workspace) cancelWith(ctx context.Context) func() {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		w.frame.cancelled.Store(1)
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}

// take prefers the workspace used last, which is likeliest to be in cache.
func (r *Runner) take(arenaBytes int) (*workspace, error) {
	var w *workspace
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		w, r.idle = r.idle[last], r.idle[:last]
	}
	r.mu.Unlock()
	if w == nil {
		w = new(workspace)
		w.args = []uintptr{uintptr(unsafe.Pointer(&w.frame))}
	}
	if w.arena != nil && len(w.arena.Bytes) >= arenaBytes {
		return w, nil
	}
	if w.arena != nil {
		// Shapes that grow a little at every run must not cost a new arena each. Untouched pages are free.
		arenaBytes += arenaBytes / 2
		w.arena.Free()
	}
	var err error
	w.arena, err = Allocate(arenaBytes)
	return w, err
}

func (r *Runner) giveBack(w *workspace) {
	clear(w.slots)
	r.mu.Lock()
	r.idle = append(r.idle, w)
	r.mu.Unlock()
}

// Close ends the threads and frees the arenas. No run may be in progress.
func (r *Runner) Close() {
	purego.SyscallN(r.functions.destroyPool, r.pool)
	for _, w := range r.idle {
		w.arena.Free()
	}
}
