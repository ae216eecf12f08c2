package native

import (
	"context"
	"slices"
	"structs"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// frame mirrors nnc_frame.
type frame struct {
	_          structs.HostLayout
	table      *int64
	kernels    *uintptr
	slots      **byte
	pool       uintptr
	times      *time.Duration
	trace      *trace
	cancelled  atomic.Int64
	failedCall int
	pauseAfter time.Duration // Go has no use for pauses, since any goroutine can cancel
	pausedAt   uintptr
	runs       *atomic.Uint64
	runNumber  uint64
}

// run mirrors nnc_run.
type run struct {
	frame
	runtime     *functions
	plans       *record
	planCount   int
	weights     *byte
	inputTypes  *int
	tensors     **byte
	arena       *byte
	arenaBytes  int
	outputTypes *int
	hasOutputs  int
	heat        *[heatEntries]heat

	done, chosen                        *record
	wantedBytes, keptBytes, outputWords int
	_                                   heat
}

// heat mirrors nnc_heat, which only C looks into.
type heat [3]int64

const heatEntries = 64

// trace mirrors nnc_trace.
type trace struct {
	_               structs.HostLayout
	capacity, count int64
	spans           [1 << 15]Span
}

// The endings of a run that are no graph.Fault.
const (
	runOK          = 0
	runCancelled   = 2
	runNoPlan      = -2
	runNeedsMemory = -3
	runHot         = -4
)

// workspace is the memory of one run at a time.
type workspace struct {
	run  run
	args []uintptr // the run's address; a list made for each call would be allocated

	inputTypes, outputTypes, spare []int
	tensors, slots                 []*byte
	outputs                        []tensor.Type // the last run's
	used                           []*Plans      // by this run, whose C part points into them

	arena *Memory
	trace *trace
	heat  [heatEntries]heat
}

func appendType(words []int, typ tensor.Type) []int {
	return append(append(words, typ.DType.Code(), typ.Rank()), typ.Shape...)
}

// begin readies the run for inputs, and for so many outputs.
func (w *workspace) begin(inputs []*tensor.Tensor, outputs int) {
	w.inputTypes, w.tensors = w.inputTypes[:0], w.tensors[:0]
	for _, t := range inputs {
		w.inputTypes, w.tensors = appendType(w.inputTypes, t.Type), append(w.tensors, unsafe.SliceData(t.Data))
	}
	w.tensors = slices.Grow(w.tensors, outputs)[:len(inputs)+outputs]
	words := outputs * (2 + tensor.MaxRank)
	w.outputTypes = slices.Grow(w.outputTypes[:0], words)[:words]
	w.run = run{
		inputTypes: unsafe.SliceData(w.inputTypes), tensors: unsafe.SliceData(w.tensors), arenaBytes: -1,
		outputTypes: unsafe.SliceData(w.outputTypes),
	}
}

func (w *workspace) use(plans *Plans) {
	w.used = append(w.used, plans)
	w.run.plans, w.run.planCount, w.run.weights = unsafe.SliceData(plans.records), len(plans.records), plans.weights
}

func (w *workspace) setOutputs(outputs []*tensor.Tensor) {
	words := w.outputTypes[:0]
	for i, t := range outputs {
		words, w.tensors[len(w.tensors)-len(outputs)+i] = appendType(words, t.Type), unsafe.SliceData(t.Data)
	}
	w.run.hasOutputs = 1
}

// wantedOutputs returns the types that the runtime has asked for. It allocates only those that differ from the last.
func (w *workspace) wantedOutputs() []tensor.Type {
	last := w.outputs
	w.outputs = w.outputs[:0]
	for words := w.outputTypes[:w.run.outputWords]; len(words) > 0; words = words[2+words[1]:] {
		typ := tensor.Type{DType: tensor.DTypeCoded(words[0]), Shape: words[2 : 2+words[1]]}
		if i := len(w.outputs); i < len(last) && last[i].Equal(typ) {
			typ = last[i]
		} else {
			typ.Shape = slices.Clone(typ.Shape)
		}
		w.outputs = append(w.outputs, typ)
	}
	return w.outputs
}

// provideArena makes the arena large enough, and keeps what earlier stages have left in it.
func (w *workspace) provideArena(isLean bool) error {
	if size := w.run.wantedBytes; w.arena == nil || len(w.arena.Bytes) < size {
		if w.arena != nil && !isLean {
			// Shapes that grow a little at every run must not cost a new arena each. Untouched pages are free.
			size += size / 2
		}
		larger, err := allocate(size, !isLean)
		if err != nil {
			return err
		}
		if w.arena != nil {
			copy(larger.Bytes, w.arena.Bytes[:w.run.keptBytes])
			w.arena.Free()
		}
		w.arena = larger
	}
	w.run.arena, w.run.arenaBytes = &w.arena.Bytes[0], len(w.arena.Bytes)
	return nil
}

// cancelWith lets ctx end the run's loops, until the result is called.
func (w *workspace) cancelWith(ctx context.Context) func() {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		w.run.cancelled.Store(1)
		close(done)
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}

// end lets go of all that was the caller's.
func (w *workspace) end() {
	w.run = run{}
	clear(w.tensors)
	clear(w.used)
	w.used = w.used[:0]
}
