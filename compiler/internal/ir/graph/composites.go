package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Softmax gives exp(x) over its sum along Axis.
type Softmax struct{ Axis int }

// Infer implements Op.
func (op Softmax) Infer(in []sym.Type) ([]sym.Type, error) { return inferAlong(in, op.Axis) }

// Expand implements Composite.
func (op Softmax) Expand(b *Builder, in []*Value) []*Value {
	powers := b.Apply(Exp, b.Sub(in[0], b.Reduce(Max, in[0], op.Axis)))
	return []*Value{b.Div(powers, b.Reduce(Sum, powers, op.Axis))}
}

// Normalize divides by sqrt(mean square + Epsilon) along Axes, after subtracting the mean if Centered.
// It is the core of layer, instance, group and RMS normalisation; their gain and offset are Maps.
type Normalize struct {
	Axes     []int
	Epsilon  float64
	Centered bool
}

// Infer implements Op.
func (op Normalize) Infer(in []sym.Type) ([]sym.Type, error) { return inferAlong(in, op.Axes...) }

// Expand implements Composite.
func (op Normalize) Expand(b *Builder, in []*Value) []*Value {
	x := in[0]
	if op.Centered {
		x = b.Sub(x, b.Reduce(Mean, x, op.Axes...))
	}
	variance := b.Reduce(Mean, b.Mul(x, x), op.Axes...)
	return []*Value{b.Mul(x, b.Div(b.Scalar(x, 1), b.Apply(Sqrt, b.Add(variance, b.Scalar(x, op.Epsilon)))))}
}

func inferAlong(in []sym.Type, axes ...int) ([]sym.Type, error) {
	if err := errors.Join(arity(in, 1), computable(in)); err != nil {
		return nil, err
	}
	if !in[0].DType.IsFloat() {
		return nil, fmt.Errorf("takes floats, not %v", in[0].DType)
	}
	return in, checkAxes(in[0], axes...)
}

// Pad takes x and a rank-0 value, and puts Before and After copies of that value around each axis.
type Pad struct{ Before, After []sym.Int }

// Infer implements Op.
func (op Pad) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 2); err != nil {
		return nil, err
	}
	x := in[0]
	outOfRange := func(pad sym.Int) bool { return sym.Less(pad, 0) || pad.Example() > tensor.MaxBytes }
	if len(op.Before) != x.Rank() || len(op.After) != x.Rank() || !in[1].Equal(sym.Type{DType: x.DType}) ||
		slices.ContainsFunc(slices.Concat(op.Before, op.After), outOfRange) {
		return nil, fmt.Errorf("cannot pad %v by %v and %v with %v", x, op.Before, op.After, in[1])
	}
	shape := slices.Clone(x.Shape)
	for axis := range shape {
		shape[axis] = sym.Add(shape[axis], sym.Add(op.Before[axis], op.After[axis]))
	}
	return result(x.DType, shape), nil
}

// Expand implements Composite.
func (op Pad) Expand(b *Builder, in []*Value) []*Value {
	x := in[0]
	for axis := range x.Shape {
		border := func(extent sym.Int) *Value { return b.Broadcast(in[1], x.Shape.With(axis, extent)) }
		x = b.Concat(axis, border(op.Before[axis]), x, border(op.After[axis]))
	}
	return []*Value{x}
}

// Fused is Anchor, applied to the first Arity inputs, and then Epilogue, which leaves the anchor's shape as it is.
// The epilogue's operand 0 is the anchor's result, and its further operands are the remaining inputs.
type Fused struct {
	Anchor   Op
	Arity    int
	Epilogue Expr
}

// Infer implements Op.
func (op Fused) Infer(in []sym.Type) ([]sym.Type, error) {
	anchor, err := op.Anchor.Infer(in[:min(op.Arity, len(in))])
	if err != nil {
		return nil, err
	}
	out, err := Map{op.Epilogue}.Infer(slices.Concat(anchor, in[op.Arity:]))
	if err != nil {
		return nil, err
	}
	return out, matchTypes("results of the epilogue", out, result(out[0].DType, anchor[0].Shape))
}

// Expand implements Composite.
func (op Fused) Expand(b *Builder, in []*Value) []*Value {
	return b.Node(Map{op.Epilogue}, slices.Concat(b.Node(op.Anchor, in[:op.Arity]...), in[op.Arity:])...)
}

// AsFused describes any node with one output as an anchor and an epilogue, which may do nothing.
func AsFused(n *Node) Fused {
	if fused, ok := n.Op.(Fused); ok {
		return fused
	}
	return Fused{n.Op, len(n.Inputs), Identity(n.Output().DType)}
}
