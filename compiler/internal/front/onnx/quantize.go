package onnx

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("QuantizeLinear", 10, quantizeLinear)
	define("DequantizeLinear", 10, dequantizeLinear)
	define("com.microsoft.QuantizeLinear", 1, quantizeLinear)
	define("com.microsoft.DequantizeLinear", 1, dequantizeLinear)
	defineMulti("DynamicQuantizeLinear", 11, func(b *builder, n *node) []value {
		codes, scale, zero := b.quantizeToFit(n.input(0))
		return []value{codes, scale, zero}
	})
}

// zeroPoint gives a zero point, which may be nil, the type of its codes.
func (b *builder) zeroPoint(zero value, dtype tensor.DType) value {
	if zero == nil {
		return b.integer(dtype, 0)
	}
	return b.Cast(zero, dtype)
}

// quantize and dequantize take a zero point that may be nil.
func (b *builder) quantize(x, scale, zero value, dtype tensor.DType) value {
	return b.Quantize(x, scale, b.zeroPoint(zero, dtype))
}

func (b *builder) dequantize(codes, scale, zero value) value {
	return b.Dequantize(codes, scale, b.zeroPoint(zero, codes.DType))
}

// centered returns codes less their zero point, which may be nil, as numbers of another type.
func (b *builder) centered(codes, zero value, dtype tensor.DType) value {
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
func (b *builder) saturate(steps, zero value, dtype tensor.DType) value {
	if !dtype.IsInteger() || dtype.Size() > 2 {
		failf("cannot quantise to %v", dtype)
	}
	steps = b.Apply(graph.Round, steps)
	if zero != nil {
		steps = b.Add(steps, b.Cast(zero, steps.DType))
	}
	low, high := graph.CodeRange(dtype)
	return b.Cast(b.clamp(steps, low, high), dtype)
}

// perAxis shapes a scale or zero point, which may be nil, for the whole of x or for each position along an axis.
func (b *builder) perAxis(parameter, x value, axis int) value {
	switch {
	case parameter == nil:
		return nil
	case parameter.Count() == 1:
		return b.single(parameter)
	}
	if axis = axisOf(axis, x.Rank()); parameter.Count() != x.Shape[axis] {
		failf("scales or zero points of shape %v do not fit axis %d of %v", parameter.Shape, axis, x.Type)
	}
	return b.along(parameter, axis, x.Rank())
}

// perBlock repeats each scale or zero point over a block of positions along an axis of a shape.
func (b *builder) perBlock(parameter value, shape tensor.Shape, axis, block int) value {
	block = max(min(block, shape[axis]), 1)
	blocks := ceilDiv(shape[axis], block)
	if !parameter.Shape.Equal(shape.With(axis, blocks)) {
		failf("scales or zero points of shape %v do not fit %v in blocks of %d along axis %d", parameter.Shape, shape, block, axis)
	}
	parameter = b.unsqueeze(parameter, axis+1)
	repeated := b.Reshape(b.Broadcast(parameter, parameter.Shape.With(axis+1, block)), shape.With(axis, blocks*block))
	return b.Narrow(repeated, axis, 0, shape[axis])
}

// linearParameters returns the scale and zero point of QuantizeLinear or DequantizeLinear, shaped for its input.
func linearParameters(b *builder, n *node) (scale, zero value) {
	x, axis, block := n.input(0), n.int("axis", 1), n.int("block_size", 0)
	fit := func(parameter value) value {
		if parameter == nil || parameter.Count() == 1 || block <= 0 {
			return b.perAxis(parameter, x, axis)
		}
		return b.perBlock(parameter, x.Shape, axisOf(axis, x.Rank()), block)
	}
	return fit(n.input(1)), fit(n.optional(2))
}

func quantizeLinear(b *builder, n *node) value {
	scale, zero := linearParameters(b, n)
	dtype := n.dtype("output_dtype", tensor.Uint8)
	if zero != nil {
		dtype = zero.DType
	}
	precision := n.dtype("precision", n.dtypeOf(1))
	if !precision.IsFloat() {
		precision = tensor.Float64
	}
	if x := n.input(0); precision == tensor.Float32 && x.DType == precision && scale.DType == precision {
		return b.quantize(x, scale, zero, dtype)
	}
	return b.saturate(b.convert(b.Div(b.convert(n.input(0), precision), b.convert(scale, precision)), precision), zero, dtype)
}

func dequantizeLinear(b *builder, n *node) value {
	scale, zero := linearParameters(b, n)
	n.declare(0, n.dtype("output_dtype", n.dtypeOf(1)))
	if scale.DType == tensor.Float32 && n.input(0).DType.IsInteger() {
		return b.dequantize(n.input(0), scale, zero)
	}
	return b.Mul(b.centered(n.input(0), zero, scale.DType), scale)
}

// quantizeToFit quantises x to uint8 over its own range, widened to hold zero. A tensor of zeros gets a scale of 1.
func (b *builder) quantizeToFit(x value) (codes, scale, zero value) {
	origin := b.Scalar(x, 0)
	low := b.smaller(b.single(b.Reduce(graph.Min, b.flat(x), 0)), origin)
	high := b.larger(b.single(b.Reduce(graph.Max, b.flat(x), 0)), origin)
	scale = b.keepWhere(b.less(low, high), b.Div(b.Sub(high, low), b.Scalar(x, math.MaxUint8)), 1)
	zero = b.saturate(b.Div(b.Apply(graph.Neg, low), scale), nil, tensor.Uint8)
	return b.Quantize(x, scale, zero), scale, zero
}
