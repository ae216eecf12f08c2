package graph

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Fault is what can be wrong with a run's data. The numbers are the statuses of nnc_runtime.h, which saved folders fix.
type Fault int

// The faults.
const (
	BadIndex    Fault = 1
	ZeroDivisor Fault = 3
	BadLength   Fault = 4
)

func (f Fault) Error() string {
	switch f {
	case ZeroDivisor:
		return "an integer is divided by zero"
	case BadLength:
		return "a sequence length is out of range"
	}
	return "an index is out of range"
}

// Check takes a bool of rank 0. It fails the run if that is false, and otherwise gives true.
type Check struct{ Fault Fault }

// Infer implements Op.
func (Check) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 1); err != nil {
		return nil, err
	}
	if in[0].DType != tensor.Bool || in[0].Rank() != 0 {
		return nil, fmt.Errorf("the condition is %v, not one bool", in[0])
	}
	return in, nil
}

// Checked returns x, in a form whose readers fail the run unless all of isValid is true.
func (b *Builder) Checked(x, isValid *Value, fault Fault) *Value {
	if isValid.Shape.IsEmpty() {
		return x
	}
	all := b.Reshape(b.Reduce(Min, isValid, tensor.Axes(isValid.Rank())...), nil)
	passed := b.Node(Check{fault}, all)[0]
	if passed.Constant() != nil {
		return x
	}
	return b.Apply(Select, passed, x, b.Scalar(x, 1))
}
