package graph

import (
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Centered takes two tensors of 8-bit codes and then a zero point for each, shaped as in Dequantize. It applies
// Product, a Conv or a MatMul, to the codes less their zero points, and gives the exact sums in int32.
type Centered struct{ Product Op }

// Infer implements Op.
func (op Centered) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 4); err != nil {
		return nil, err
	}
	var factors []sym.Type
	for i, codes := range in[:2] {
		if zero := in[2+i]; !IsCode(codes.DType) || zero.DType != codes.DType || !repeatsTo(zero.Shape, codes.Shape) {
			return nil, fmt.Errorf("%v and %v are not 8-bit codes and their zero point", codes, zero)
		}
		factors = append(factors, sym.Type{DType: tensor.Int32, Shape: codes.Shape})
	}
	return op.Product.Infer(factors)
}

// Expand implements Composite.
func (op Centered) Expand(b *Builder, in []*Value) []*Value {
	centered := func(i int) *Value { return b.Sub(b.Cast(in[i], tensor.Int32), b.Cast(in[2+i], tensor.Int32)) }
	return b.Node(op.Product, centered(0), centered(1))
}

// IsCode reports whether a type is one of the two that integer kernels read.
func IsCode(dtype tensor.DType) bool { return dtype == tensor.Int8 || dtype == tensor.Uint8 }

// CoreOf returns a node's operator without its epilogue, and without the Centered around a product of codes.
func CoreOf(n *Node) Op {
	op := AsFused(n).Anchor
	if centered, ok := op.(Centered); ok {
		return centered.Product
	}
	return op
}
