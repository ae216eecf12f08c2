package graph

import (
	"errors"
	"fmt"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Blocks says how a matrix of weights is stored as codes, with a scale and a zero point for each block along its depth.
// The codes, the scales and the zero points are matrices with their axes in the same order. There may be one zero point
// for all.
type Blocks struct {
	Depth, Size int  // the terms in all, and in a block
	DepthAxis   int  // 0 or 1
	Bits        int  // 4 or 8
	IsPacked    bool // a byte holds two codes, the first in its low half; the depth is then last, in whole blocks
}

// Count returns the blocks in a column.
func (k Blocks) Count() int { return tensor.CeilDiv(k.Depth, k.Size) }

// columns checks the types of the codes, the scales and the zero points.
func (k Blocks) columns(in []sym.Type) (columns sym.Int, _ error) {
	if len(in) != 3 || in[0].Rank() != 2 || k.Depth < 1 || k.Size < 1 || k.IsPacked && k.DepthAxis != 1 {
		return columns, errors.New("weights in blocks are matrices of codes, scales and zero points")
	}
	codes, scales, zeros, stored := in[0], in[1], in[2], k.Depth
	if k.IsPacked {
		stored = k.Count() * k.Size / 2
	}
	perBlock := codes.Shape.With(k.DepthAxis, sym.Of(k.Count()))
	if !IsCode(codes.DType) || !sym.Equal(codes.Shape[k.DepthAxis], stored) || scales.DType != tensor.Float32 ||
		!scales.Shape.Equal(perBlock) || zeros.DType != codes.DType || zeros.Rank() != 2 ||
		!zeros.Shape.IsSingle() && !zeros.Shape.Equal(perBlock) {
		return columns, fmt.Errorf(
			"scales of %v and zero points of %v do not fit %v in blocks of %d",
			scales,
			zeros,
			codes,
			k.Size,
		)
	}
	return codes.Shape[1-k.DepthAxis], nil
}

// Unblock takes codes, scales and zero points, and gives the weights in float32, with their axes as the codes have
// them.
type Unblock struct{ Blocks }

// Infer implements Op.
func (op Unblock) Infer(in []sym.Type) ([]sym.Type, error) {
	if _, err := op.columns(in); err != nil {
		return nil, err
	}
	return result(tensor.Float32, in[0].Shape.With(op.DepthAxis, sym.Of(op.Depth))), nil
}

// Expand implements Composite.
func (op Unblock) Expand(b *Builder, in []*Value) []*Value {
	depthLast := func(x *Value) *Value { return b.Transpose(x, 1-op.DepthAxis, op.DepthAxis) }
	codes, columns := depthLast(in[0]), in[0].Shape[1-op.DepthAxis]
	if op.IsPacked {
		shifts := b.Constant(tensor.Of(tensor.Shape{2}, []uint8{0, 4}))
		halves := b.Apply(ShiftRight, b.Reshape(codes, sym.Dims(codes.Shape, 1)), shifts)
		codes = b.Reshape(b.Apply(And, halves, b.Scalar(halves, 15)), sym.Dims(columns, op.Count()*op.Size))
	}
	spread := func(x *Value) *Value {
		if x = b.Cast(depthLast(x), tensor.Float32); x.Shape.IsSingle() {
			return x
		}
		size := min(op.Size, op.Depth)
		x = b.Broadcast(b.Reshape(x, sym.Dims(x.Shape, 1)), sym.Dims(x.Shape, size))
		return b.Narrow(b.Reshape(x, sym.Dims(columns, op.Count()*size)), 1, sym.Of(0), sym.Of(op.Depth))
	}
	steps := b.Sub(b.Cast(b.Narrow(codes, 1, sym.Of(0), sym.Of(op.Depth)), tensor.Float32), spread(in[2]))
	return []*Value{depthLast(b.Mul(steps, spread(in[1])))}
}

// BlockProduct multiplies rows by weights in blocks, which are its other three inputs.
type BlockProduct struct{ Blocks }

// Infer implements Op.
func (op BlockProduct) Infer(in []sym.Type) ([]sym.Type, error) {
	if err := arity(in, 4); err != nil {
		return nil, err
	}
	x := in[0]
	columns, err := op.columns(in[1:])
	if err == nil && (x.DType != tensor.Float32 || x.Rank() < 2 || !sym.Equal(x.Shape[x.Rank()-1], op.Depth)) {
		err = fmt.Errorf("cannot multiply %v by weights of depth %d", x, op.Depth)
	}
	if err != nil {
		return nil, err
	}
	return result(x.DType, x.Shape.With(x.Rank()-1, columns)), nil
}

// Expand implements Composite.
func (op BlockProduct) Expand(b *Builder, in []*Value) []*Value {
	weights := Unblock(op).Expand(b, in[1:])[0]
	return []*Value{b.MatMul(in[0], b.Transpose(weights, op.DepthAxis, 1-op.DepthAxis))}
}
