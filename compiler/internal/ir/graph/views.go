package graph

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// View is an operator that only looks at its one input in another way, and so needs no kernel.
type View interface {
	Op
	// Apply returns the output's layout, given the input's. Only Reshape can fail, and never on a row-major input.
	Apply(tensor.Layout) (tensor.Layout, bool)
}

// Reshape keeps the elements in row-major order.
type Reshape struct{ Shape tensor.Shape }

// Infer implements Op.
func (op Reshape) Infer(in []tensor.Type) ([]tensor.Type, error) {
	return inferView(in, op.Shape, "reshape", func(x tensor.Shape) bool { return x.Count() == op.Shape.Count() })
}

// Apply implements View.
func (op Reshape) Apply(l tensor.Layout) (tensor.Layout, bool) { return l.Reshaped(op.Shape) }

// Transpose makes input axis Perm[i] its axis i.
type Transpose struct{ Perm []int }

// Infer implements Op.
func (op Transpose) Infer(in []tensor.Type) ([]tensor.Type, error) {
	if err := arity(in, 1); err != nil {
		return nil, err
	}
	if !slices.Equal(slices.Sorted(slices.Values(op.Perm)), tensor.Axes(in[0].Rank())) {
		return nil, fmt.Errorf("%v is not an order of the axes of %v", op.Perm, in[0])
	}
	return result(in[0].DType, tensor.Permute(in[0].Shape, op.Perm)), nil
}

// Apply implements View.
func (op Transpose) Apply(l tensor.Layout) (tensor.Layout, bool) { return l.Transposed(op.Perm), true }

// Slice takes Shape[a] elements along each axis a, from Start[a] in steps of Step[a], which may be negative.
type Slice struct {
	Start, Step []int
	Shape       tensor.Shape
}

// Infer implements Op.
func (op Slice) Infer(in []tensor.Type) ([]tensor.Type, error) {
	types, err := inferView(in, op.Shape, "slice", func(x tensor.Shape) bool {
		if len(op.Start) != len(x) || len(op.Step) != len(x) || len(op.Shape) != len(x) {
			return false
		}
		for axis, extent := range x {
			first, step, count := op.Start[axis], op.Step[axis], op.Shape[axis]
			if count == 0 {
				continue
			}
			if first < 0 || first >= extent || step == 0 ||
				step > 0 && count-1 > (extent-1-first)/step || step < 0 && count-1 > -(first/step) {
				return false
			}
		}
		return true
	})
	if err != nil {
		return nil, fmt.Errorf("%w, from %v in steps of %v", err, op.Start, op.Step)
	}
	return types, nil
}

// Apply implements View.
func (op Slice) Apply(l tensor.Layout) (tensor.Layout, bool) {
	return l.Sliced(op.Start, op.Step, op.Shape), true
}

// Broadcast repeats axes of extent 1 up to Shape, which has the input's rank.
type Broadcast struct{ Shape tensor.Shape }

// Infer implements Op.
func (op Broadcast) Infer(in []tensor.Type) ([]tensor.Type, error) {
	return inferView(in, op.Shape, "broadcast", func(x tensor.Shape) bool {
		return slices.EqualFunc(x, op.Shape, func(from, to int) bool { return from == 1 || from == to })
	})
}

// Apply implements View.
func (op Broadcast) Apply(l tensor.Layout) (tensor.Layout, bool) { return l.Broadcast(op.Shape), true }

func inferView(in []tensor.Type, shape tensor.Shape, verb string, fits func(tensor.Shape) bool) ([]tensor.Type, error) {
	if err := arity(in, 1); err != nil {
		return nil, err
	}
	if !fits(in[0].Shape) {
		return nil, fmt.Errorf("cannot %s %v to %v", verb, in[0], shape)
	}
	return result(in[0].DType, shape), nil
}
