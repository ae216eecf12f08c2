package graph

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Source is an operator without inputs whose int64 result follows from the symbols of a run.
type Source interface {
	Op
	// Contents returns the result, and fixes the symbols that it depends on.
	Contents() *tensor.Tensor
	isOpen() bool
}

// Numbers gives Values, in row-major order, under a constant shape.
type Numbers struct {
	Shape  tensor.Shape
	Values []sym.Int
}

// Infer implements Op.
func (op Numbers) Infer(in []sym.Type) ([]sym.Type, error) {
	if op.Shape.Count() != len(op.Values) {
		return nil, fmt.Errorf("%d numbers do not fill the shape %v", len(op.Values), op.Shape)
	}
	return result(tensor.Int64, sym.Ints(op.Shape...)), arity(in, 0)
}

// Contents implements Source.
func (op Numbers) Contents() *tensor.Tensor {
	t := tensor.New(tensor.Int64, op.Shape)
	for i, value := range op.Values {
		t.SetInt(i, int64(value.Fix()))
	}
	return t
}

func (op Numbers) isOpen() bool { return !sym.Shape(op.Values).IsConst() }

// Iota gives the vector 0, 1, ..., Count-1.
type Iota struct{ Count sym.Int }

// Infer implements Op.
func (op Iota) Infer(in []sym.Type) ([]sym.Type, error) {
	return result(tensor.Int64, sym.Shape{op.Count}), arity(in, 0)
}

// Contents implements Source.
func (op Iota) Contents() *tensor.Tensor {
	t := tensor.New(tensor.Int64, tensor.Shape{op.Count.Fix()})
	positions := tensor.Elements[int64](t)
	for i := range positions {
		positions[i] = int64(i)
	}
	return t
}

func (op Iota) isOpen() bool { return !op.Count.IsConst() }

// Numbers adds an int64 tensor of that shape. It is a constant if all the values are.
func (b *Builder) Numbers(shape tensor.Shape, values ...sym.Int) *Value {
	return b.source(Numbers{shape, values})
}

// Number adds an int64 of rank 0.
func (b *Builder) Number(value sym.Int) *Value { return b.Numbers(nil, value) }

// Iota adds the int64 vector 0, 1, ..., count-1. It is a constant if the count is, so the caller must limit that.
func (b *Builder) Iota(count sym.Int) *Value { return b.source(Iota{count}) }

func (b *Builder) source(op Source) *Value {
	if types, err := op.Infer(nil); err != nil || types[0].Check() != nil || op.isOpen() {
		return b.Node(op)[0]
	}
	return b.Constant(op.Contents())
}

// IsOpen reports whether a node depends on symbols other than through its inputs' contents. No such node is folded.
func (n *Node) IsOpen() bool {
	hasOpenShape := func(v *Value) bool { return !v.Shape.IsConst() }
	if slices.ContainsFunc(n.Outputs, hasOpenShape) || slices.ContainsFunc(n.Inputs, hasOpenShape) {
		return true
	}
	switch op := n.Op.(type) {
	case Source:
		return op.isOpen()
	case Slice:
		return !sym.Shape(op.Start).IsConst()
	case Pad:
		return !sym.Shape(op.Before).IsConst()
	}
	isOpen := func(body *Graph) bool { return slices.ContainsFunc(body.Nodes, (*Node).IsOpen) }
	return slices.ContainsFunc(Bodies(n.Op), isOpen)
}

// simplifyOpen is folding for a new node that may involve symbols. An empty result needs nothing computed, and
// arithmetic on shapes becomes Numbers, or a constant if it picks only constant extents.
func (b *Builder) simplifyOpen(n *Node) {
	if len(n.Outputs) != 1 {
		return
	}
	out := n.Output()
	if out.Shape.IsEmpty() {
		if !out.Shape.IsConst() {
			element := b.Constant(tensor.New(out.DType, sym.Ones(out.Rank()).Fix()))
			n.Op, n.Inputs = Broadcast{out.Shape}, []*Value{element}
		} else if n.IsOpen() {
			n.Op, n.Inputs = Constant{tensor.New(out.DType, out.Shape.Fix())}, nil
		}
		return
	}
	_, isNumbers := n.Op.(Numbers)
	if !isNumbers && !slices.ContainsFunc(n.Inputs, func(v *Value) bool { return v.numbers != nil }) {
		return
	}
	numbers := (&calculator{folder: b.folder}).node(n)
	if numbers == nil {
		return
	}
	switch op := (Numbers{out.Shape.Fix(), wholes(numbers)}); {
	case !op.isOpen():
		contents := tensor.New(out.DType, op.Shape)
		for i, value := range op.Values {
			contents.SetInt(i, int64(value.Fix()))
		}
		n.Op, n.Inputs = Constant{contents}, nil
	case out.DType == tensor.Int64:
		n.Op, n.Inputs, out.numbers = op, nil, numbers
	default:
		out.numbers = numbers
	}
}
