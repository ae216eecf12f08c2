package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/nnc/nnc/compiler/internal/cpu/crt"
	"github.com/nnc/nnc/compiler/internal/cpu/native"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// CallTime is the time that one call took in one run, over all trips of any loop around it.
type CallTime struct {
	crt.Call
	Time         time.Duration
	Instructions int // in place of the time, on a microcontroller
}

// Run returns the model's outputs.
func (s *Session) Run(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return s.run(ctx, inputs, nil, nil)
}

// RunInto is Run into tensors that the caller owns. Once the model is compiled, it allocates nothing.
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

// What passes through an interface must lie on the heap. Reused lists spare each run an allocation, its caller's too.
var operandLists = sync.Pool{New: func() any { return new(make([]*tensor.Tensor, 0, 16)) }}

// run returns nothing if it is given outputs.
func (s *Session) run(
	ctx context.Context, inputs, into []*tensor.Tensor, profile *[]CallTime,
) (outputs []*tensor.Tensor, err error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return nil, errClosed
	}
	if err := s.checkOperands(inputs, into); err != nil {
		return nil, err
	}
	list := operandLists.Get().(*[]*tensor.Tensor)
	operands := append(append(*list, inputs...), into...)
	if into == nil {
		outputs, err = s.engine.run(ctx, operands, nil, profile)
	} else {
		_, err = s.engine.run(ctx, slices.Clip(operands[:len(inputs)]), operands[len(inputs):], profile)
	}
	clear(operands)
	*list = operands[:0]
	operandLists.Put(list)
	if wrong, ok := errors.AsType[native.OutputError](err); ok {
		return nil, fmt.Errorf("output %q needs a tensor of %v", s.Outputs[wrong.Index].Name, wrong.Type)
	}
	return outputs, err
}

func (s *Session) checkOperands(inputs, outputs []*tensor.Tensor) error {
	if err := checkCount(s.Inputs, len(inputs)); err != nil {
		return err
	}
	for i, t := range inputs {
		if t == nil {
			return fmt.Errorf("input %q is nil", s.Inputs[i].Name)
		}
		if !s.Inputs[i].Fits(t.Type) {
			return checkInput(s.Inputs[i], t.Type)
		}
	}
	for i, t := range outputs {
		if t == nil {
			return fmt.Errorf("output %q is nil", s.Outputs[i].Name)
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

func typesOf(tensors []*tensor.Tensor) []tensor.Type {
	types := make([]tensor.Type, len(tensors))
	for i, t := range tensors {
		types[i] = t.Type
	}
	return types
}
