package ops

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Unpack splits rows of bytes into fields of that many bits, lowest first.
func (b *Builder) Unpack(packed value, rows, width int) value {
	shifts := b.Table(tensor.Uint8, tensor.Shape{8 / width}, func(i int) float64 { return float64(i * width) })
	shifted := b.Apply(graph.ShiftRight, b.Shaped(packed, packed.Count(), 1), shifts)
	fields := b.Apply(graph.And, shifted, b.Integer(tensor.Uint8, 1<<width-1))
	return b.Shaped(fields, rows, sym.Div(fields.Count(), rows))
}

// zeroPoint gives a zero point, which may be nil, the type of its codes.
func (b *Builder) zeroPoint(zero value, dtype tensor.DType) value {
	if zero == nil {
		return b.Integer(dtype, 0)
	}
	return b.Cast(zero, dtype)
}

// ToCodes is Quantize with a zero point that may be nil.
func (b *Builder) ToCodes(x, scale, zero value, dtype tensor.DType) value {
	return b.Quantize(x, scale, b.zeroPoint(zero, dtype))
}

// FromCodes is Dequantize with a zero point that may be nil.
func (b *Builder) FromCodes(codes, scale, zero value) value {
	return b.Dequantize(codes, scale, b.zeroPoint(zero, codes.DType))
}

// Centered returns codes less their zero point, which may be nil, as numbers of another type.
func (b *Builder) Centered(codes, zero value, dtype tensor.DType) value {
	x := b.Cast(codes, dtype)
	if zero == nil {
		return x
	}
	if fixed := zero.Constant(); fixed != nil && !slices.ContainsFunc(fixed.Data, func(c byte) bool { return c != 0 }) {
		return x
	}
	return b.Sub(x, b.Cast(zero, dtype))
}

// saturate rounds a number of steps, adds the zero point if there is one, and gives the nearest code of a type.
func (b *Builder) saturate(steps, zero value, dtype tensor.DType) value {
	if !dtype.IsInteger() || dtype.Size() > 2 {
		failf("cannot quantise to %v", dtype)
	}
	steps = b.Apply(graph.Round, steps)
	if zero != nil {
		steps = b.Add(steps, b.Cast(zero, steps.DType))
	}
	low, high := graph.CodeRange(dtype)
	return b.Cast(b.Clamp(steps, low, high), dtype)
}

// PerAxis shapes a scale or zero point, which may be nil, for the whole of x or for each position along an axis.
func (b *Builder) PerAxis(parameter, x value, axis int) value {
	switch {
	case parameter == nil:
		return nil
	case parameter.Shape.IsSingle():
		return b.Single(parameter)
	}
	if axis = AxisOf(axis, x.Rank()); !sym.Equal(parameter.Count(), x.Shape[axis]) {
		failf("scales or zero points of shape %v do not fit axis %d of %v", parameter.Shape, axis, x.Type)
	}
	return b.Along(parameter, axis, x.Rank())
}

// PerBlock repeats each scale or zero point over a block of positions along an axis of a shape.
func (b *Builder) PerBlock(parameter value, shape sym.Shape, axis, block int) value {
	if block = max(block, 1); block > shape[axis].Example() { // so that a huge block is not spelled out
		block = max(shape[axis].Fix(), 1)
	}
	blocks := sym.CeilDiv(shape[axis], block)
	if !parameter.Shape.Equal(shape.With(axis, blocks)) {
		failf("scales or zero points of shape %v do not fit %v in blocks of %d along axis %d",
			parameter.Shape, shape, block, axis)
	}
	parameter = b.Unsqueeze(parameter, axis+1)
	repeated := b.Broadcast(parameter, parameter.Shape.With(axis+1, sym.Of(block)))
	return b.Head(b.Reshape(repeated, shape.With(axis, sym.Mul(blocks, block))), axis, shape[axis])
}

// QuantizeToFit quantises x to uint8 over its own range, widened to hold zero. A tensor of zeros gets a scale of 1.
func (b *Builder) QuantizeToFit(x value) (codes, scale, zero value) {
	origin := b.Scalar(x, 0)
	low := b.Smaller(b.Single(b.Reduce(graph.Min, b.Flat(x), 0)), origin)
	high := b.larger(b.Single(b.Reduce(graph.Max, b.Flat(x), 0)), origin)
	scale = b.KeepWhere(b.Less(low, high), b.Div(b.Sub(high, low), b.Scalar(x, math.MaxUint8)), 1)
	zero = b.saturate(b.Div(b.Apply(graph.Neg, low), scale), nil, tensor.Uint8)
	return b.Quantize(x, scale, zero), scale, zero
}

// QuantizeIn is ToCodes for operands of any type. It divides in the given precision, or in float64 for an integer one.
func (b *Builder) QuantizeIn(precision tensor.DType, x, scale, zero value, dtype tensor.DType) value {
	if !precision.IsFloat() {
		precision = tensor.Float64
	}
	if precision == tensor.Float32 && x.DType == precision && scale.DType == precision {
		return b.ToCodes(x, scale, zero, dtype)
	}
	return b.saturate(b.Convert(b.Div(b.Convert(x, precision), b.Convert(scale, precision)), precision), zero, dtype)
}
