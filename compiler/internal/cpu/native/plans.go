package native

import (
	"structs"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
)

// record mirrors nnc_plan. Go's heap does not move, and the record keeps what it points to alive.
type record struct {
	_            structs.HostLayout
	terms, table *int64
	kernels      *uintptr
	segments     *int64
}

// Plan is a plan with all that it refers to in memory.
type Plan struct {
	crt.Outline
	Number int
	Before *Plan  // the stage that it follows
	Exact  *Exact // only in a folder of the first format
	Source any    // what it was loaded from

	record record
}

// NewPlan returns the plan of a table that has just been made.
func NewPlan(number int, encoded *crt.Plan, kernels []uintptr, segments []*Memory) *Plan {
	addresses := make([]int64, len(segments))
	for i, memory := range segments {
		addresses[i] = int64(uintptr(unsafe.Pointer(unsafe.SliceData(memory.Bytes))))
	}
	return &Plan{Outline: encoded.Outline, Number: number, record: record{
		terms: &encoded.Terms[0], table: unsafe.SliceData(encoded.Words),
		kernels: unsafe.SliceData(kernels), segments: unsafe.SliceData(addresses),
	}}
}

// AllCalls returns the calls of a run that ends with this plan, each at its number.
func (p *Plan) AllCalls() []crt.Call {
	calls := make([]crt.Call, p.FirstCall+len(p.Calls))
	for ; p != nil; p = p.Before {
		copy(calls[p.FirstCall:], p.Calls)
	}
	return calls
}

// Plans is the list that runs choose from. It never changes.
type Plans struct {
	List []*Plan

	records    []record
	weights    *byte
	calls      int // the most in a run
	stateBytes int

	isThreaded, hasLoop, isLean bool
}

// NewPlans lists plans, the best first.
func NewPlans(list ...*Plan) *Plans {
	plans := &Plans{List: list}
	for _, p := range list {
		plans.records, plans.calls = append(plans.records, p.record), max(plans.calls, p.FirstCall+len(p.Calls))
		plans.isThreaded, plans.hasLoop = plans.isThreaded || p.Threads > 1, plans.hasLoop || p.HasLoop
		plans.isLean, plans.stateBytes = plans.isLean || p.IsLean, max(plans.stateBytes, p.StateBytes)
	}
	return plans
}

// Plans returns those that were compiled into a saved folder's library, given a description of each.
func (l *Library) Plans(list []*Plan, weights *Memory) *Plans {
	for i, p := range list {
		if p.Exact != nil {
			p.record = record{table: unsafe.Slice(l.exports.tables, len(list))[i], kernels: l.exports.kernels}
		} else {
			p.record = unsafe.Slice(l.exports.plans, len(list))[i]
		}
	}
	plans := NewPlans(list...)
	plans.weights = &weights.Bytes[0]
	return plans
}

func (p *Plans) at(chosen *record) *Plan {
	return p.List[(uintptr(unsafe.Pointer(chosen))-uintptr(unsafe.Pointer(&p.records[0])))/unsafe.Sizeof(record{})]
}
