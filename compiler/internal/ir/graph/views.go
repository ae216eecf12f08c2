package graph

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// View is an operator that only looks at its one input in another way, and so needs no kernel.
type View interface {
	Op
	// Apply returns the output's layout, given the input's. Only Reshape can fail, and never on a row-major input.
	Apply(sym.Layout) (sym.Layout, bool)
}

// Reshape keeps the elements in row-major order.
type Reshape struct{ Shape sym.Shape }

// Infer implements Op.
func (op Reshape) Infer(in []sym.Type) ([]sym.Type, error) {
	return inferView(in, op.Shape, "reshape", func(x sym.Shape) bool {
		return sym.Equal(x.Count(), op.Shape.Count())
	})
}

// Apply implements View.
func (op Reshape) Apply(l sym.Layout) (sym.Layout, bool) { return l.Reshaped(op.Shape) }

// Transpose makes input axis Perm[i] its axis i.
type Transpose struct{ Perm []int }

// Infer implements Op.
func (op Transpose) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 1); err != nil {
		return nil, err
	}
	if !slices.Equal(slices.Sorted(slices.Values(op.Perm)), tensor.Axes(in[0].Rank())) {
		return nil, fmt.Errorf("%v is not an order of the axes of %v", op.Perm, in[0])
	}
	return result(in[0].DType, tensor.Permute(in[0].Shape, op.Perm)), nil
}

// Apply implements View.
func (op Transpose) Apply(l sym.Layout) (sym.Layout, bool) { return l.Transposed(op.Perm), true }

// Slice takes Shape[a] elements along each axis a, from Start[a] in steps of Step[a], which may be negative.
type Slice struct {
	Start []sym.Int
	Step  []int
	Shape sym.Shape
}

// Infer implements Op.
func (op Slice) Infer(in []sym.Type) ([]sym.Type, error) {
	types, err := inferView(in, op.Shape, "slice", func(x sym.Shape) bool {
		if len(op.Start) != len(x) || len(op.Step) != len(x) || len(op.Shape) != len(x) {
			return false
		}
		for axis, extent := range x {
			if !liesWithin(op.Start[axis], op.Step[axis], op.Shape[axis], extent) {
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

// liesWithin reports whether so many elements from first are all on an axis. Its guards let the count fall to 0.
func liesWithin(first sym.Int, step int, count, extent sym.Int) bool {
	if count.Is(0) {
		return true
	}
	if step == 0 || count.Example()-1 > max(extent.Example()/step, -(extent.Example()/step)) { // or last could overflow
		return false
	}
	lowest, highest := first, sym.Add(first, sym.Mul(sym.Sub(count, 1), step))
	if step < 0 {
		lowest, highest = highest, lowest
	}
	return sym.AtMost(0, lowest) && sym.Less(highest, extent)
}

// Apply implements View.
func (op Slice) Apply(l sym.Layout) (sym.Layout, bool) {
	return l.Sliced(op.Start, op.Step, op.Shape), true
}

// Broadcast repeats axes of extent 1 up to Shape, which has the input's rank.
type Broadcast struct{ Shape sym.Shape }

// Infer implements Op.
func (op Broadcast) Infer(in []sym.Type) ([]sym.Type, error) {
	repeats := func(from, to sym.Int) bool { return sym.Same(from, to) || from.Is(1) || sym.Equal(from, to) }
	return inferView(in, op.Shape, "broadcast", func(x sym.Shape) bool {
		return slices.EqualFunc(x, op.Shape, repeats)
	})
}

// Apply implements View.
func (op Broadcast) Apply(l sym.Layout) (sym.Layout, bool) { return l.Broadcast(op.Shape), true }

func inferView(in []sym.Type, shape sym.Shape, verb string, fits func(sym.Shape) bool) ([]sym.Type, error) {
	if err := arity(in, 1); err != nil {
		return nil, err
	}
	if !fits(in[0].Shape) {
		return nil, fmt.Errorf("cannot %s %v to %v", verb, in[0], shape)
	}
	return result(in[0].DType, shape), nil
}
