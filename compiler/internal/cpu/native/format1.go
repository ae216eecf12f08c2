package native

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Exact describes a plan in a folder of the first format, whose library can run a table but not choose one.
type Exact struct {
	Inputs, Outputs []tensor.Type
	Contents        map[int][]byte // by input
	Segments        []int          // their offsets in the weights
}

func (e *Exact) takes(inputs []*tensor.Tensor) bool {
	for input, contents := range e.Contents {
		if !bytes.Equal(inputs[input].Data, contents) {
			return false
		}
	}
	return slices.EqualFunc(inputs, e.Inputs, func(t *tensor.Tensor, typ tensor.Type) bool { return t.Equal(typ) })
}

// proceedExactly does for such a folder what nnc_plans.c does for any other.
func (r *Runner) proceedExactly(w *workspace, plans *Plans, inputs []*tensor.Tensor) int32 {
	at := slices.IndexFunc(plans.List, func(p *Plan) bool { return p.Exact.takes(inputs) })
	if at < 0 {
		return runNoPlan
	}
	run, plan := &w.run, plans.List[at]
	w.spare = w.spare[:0]
	for _, typ := range plan.Exact.Outputs {
		w.spare = appendType(w.spare, typ)
	}
	run.chosen, run.wantedBytes, run.outputWords = &plans.records[at], plan.ArenaBytes, len(w.spare)
	if !slices.Equal(w.spare, w.outputTypes[:len(w.spare)]) {
		copy(w.outputTypes, w.spare)
		run.hasOutputs = 0
	}
	if run.hasOutputs == 0 || run.arenaBytes < run.wantedBytes {
		return runNeedsMemory
	}
	w.slots = append(append(w.slots[:0], run.arena), w.tensors...)
	for _, offset := range plan.Exact.Segments {
		w.slots = append(w.slots, (*byte)(unsafe.Add(unsafe.Pointer(plans.weights), offset)))
	}
	defer clear(w.slots)
	run.table, run.kernels, run.slots = plan.record.table, plan.record.kernels, &w.slots[0]
	status, _, _ := purego.SyscallN(r.exports.functions.execute, w.args...)
	return int32(status)
}
