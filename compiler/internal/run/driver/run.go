package driver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// CallTime is the time that one call took in one run, over all trips of any loop around it.
type CallTime struct {
	crt.Call
	Time time.Duration
}

// Run returns the model's outputs.
func (s *Session) Run(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return s.run(ctx, inputs, nil, nil)
}

// RunInto is Run into tensors that the caller owns. If the model is one compiled stage, it allocates nothing.
func (s *Session) RunInto(ctx context.Context, inputs, outputs []*tensor.Tensor) error {
	if len(outputs) != len(s.Outputs) {
		return fmt.Errorf("the model gives %d outputs, not %d", len(s.Outputs), len(outputs))
	}
	_, err := s.run(ctx, inputs, outputs, nil)
	return err
}

// Profile runs the model once, and returns the time of every call, in order.
func (s *Session) Profile(ctx context.Context, inputs []*tensor.Tensor) ([]CallTime, error) {
	var profile []CallTime
	_, err := s.run(ctx, inputs, nil, &profile)
	return profile, err
}

func (s *Session) run(
	ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return nil, errClosed
	}
	if err := checkCount(s.Inputs, len(inputs)); err != nil {
		return nil, err
	}
	key := make([]byte, 0, 1024)
	for i, t := range inputs {
		if t == nil {
			return nil, fmt.Errorf("input %q is nil", s.Inputs[i].Name)
		}
		key = appendType(key, t.Type)
	}
	var previous *stage
	for tensors := slices.Clip(inputs); ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		st := s.stages.find(key)
		if st == nil {
			var err error
			if st, err = s.stages.obtain(ctx, string(key), requestAfter(previous, tensors), AsNeeded); err != nil {
				return nil, err
			}
		}
		outputs, err := s.runStage(ctx, st, tensors, into, profile)
		if err != nil || st.IsLast() {
			return outputs, err
		}
		previous, tensors = st, append(tensors, outputs...)
		for _, at := range st.Needs {
			key = appendKnown(key, tensors[at])
		}
	}
}

func requestAfter(previous *stage, tensors []*tensor.Tensor) Request {
	if previous != nil {
		return previous.Following(pick(nil, tensors, previous.Needs))
	}
	types := make([]tensor.Type, len(tensors))
	for i, t := range tensors {
		types[i] = t.Type
	}
	return Request{Inputs: types}
}

func pick(picked, tensors []*tensor.Tensor, places []int) []*tensor.Tensor {
	for _, at := range places {
		picked = append(picked, tensors[at])
	}
	return picked
}

// runStage runs a stage and releases it. Only the last stage writes into the caller's tensors.
func (s *Session) runStage(
	ctx context.Context, st *stage, tensors, into []*tensor.Tensor, profile *[]CallTime,
) ([]*tensor.Tensor, error) {
	var spent time.Duration
	defer func() { s.stages.release(st, spent) }()
	reads := pick(make([]*tensor.Tensor, 0, 128), tensors, st.Reads)
	outputs := into
	if into == nil || !st.IsLast() {
		outputs = make([]*tensor.Tensor, len(st.Outputs))
		for i, typ := range st.Outputs {
			var err error
			if outputs[i], err = tensor.Allocate(typ); err != nil {
				return nil, fmt.Errorf("a result of %v: %w", typ, err)
			}
		}
	} else if err := s.checkOutputs(st.Outputs, into, reads); err != nil {
		return nil, err
	}
	switch {
	case st.probes != nil:
		return outputs, s.runProbed(ctx, st, reads, outputs, profile)
	case st.program == nil:
		return nil, nil
	case !st.Shared:
		return outputs, st.run(ctx, reads, outputs, profile)
	}
	start := time.Now()
	err := st.run(ctx, reads, outputs, profile)
	spent = time.Since(start)
	return outputs, err
}

func (s *Session) checkOutputs(types []tensor.Type, outputs, inputs []*tensor.Tensor) error {
	for i, t := range outputs {
		if t == nil || !t.Equal(types[i]) {
			return fmt.Errorf("output %q needs a tensor of %v", s.Outputs[i].Name, types[i])
		}
		overlaps := func(other *tensor.Tensor) bool { return overlap(t.Data, other.Data) }
		if slices.ContainsFunc(inputs, overlaps) || slices.ContainsFunc(outputs[:i], overlaps) {
			return fmt.Errorf("output %q shares memory with an input or another output", s.Outputs[i].Name)
		}
	}
	return nil
}

func overlap(a, b []byte) bool {
	startA, startB := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return max(startA, startB) < min(startA+uintptr(len(a)), startB+uintptr(len(b)))
}

// What passes through an interface must lie on the heap. Reused lists spare each run an allocation, its caller's too.
var operandLists = sync.Pool{New: func() any { return new(make([]*tensor.Tensor, 0, 16)) }}

func (s *stage) run(ctx context.Context, inputs, outputs []*tensor.Tensor, profile *[]CallTime) error {
	list := operandLists.Get().(*[]*tensor.Tensor)
	operands := append(append(*list, inputs...), outputs...)
	err := s.program.run(ctx, slices.Clip(operands[:len(inputs)]), operands[len(inputs):], profile)
	clear(operands)
	*list = operands[:0]
	operandLists.Put(list)
	return err
}
