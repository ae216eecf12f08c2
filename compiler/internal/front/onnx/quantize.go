package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("QuantizeLinear", 10, quantizeLinear)
	define("DequantizeLinear", 10, dequantizeLinear)
	define("com.microsoft.QuantizeLinear", 1, quantizeLinear)
	define("com.microsoft.DequantizeLinear", 1, dequantizeLinear)
	defineMulti("DynamicQuantizeLinear", 11, func(b *builder, n *node) []value {
		codes, scale, zero := b.QuantizeToFit(n.input(0))
		return []value{codes, scale, zero}
	})
}

// linearParameters returns the scale and zero point of QuantizeLinear or DequantizeLinear, shaped for its input.
func linearParameters(b *builder, n *node) (scale, zero value) {
	x, axis, block := n.input(0), n.int("axis", 1), n.int("block_size", 0)
	fit := func(parameter value) value {
		if parameter == nil || parameter.Shape.IsSingle() || block <= 0 {
			return b.PerAxis(parameter, x, axis)
		}
		return b.PerBlock(parameter, x.Shape, ops.AxisOf(axis, x.Rank()), block)
	}
	return fit(n.input(1)), fit(n.optional(2))
}

func quantizeLinear(b *builder, n *node) value {
	scale, zero := linearParameters(b, n)
	dtype := n.dtype("output_dtype", tensor.Uint8)
	if zero != nil {
		dtype = zero.DType
	}
	return b.QuantizeIn(n.dtype("precision", n.dtypeOf(1)), n.input(0), scale, zero, dtype)
}

func dequantizeLinear(b *builder, n *node) value {
	scale, zero := linearParameters(b, n)
	n.declare(0, n.dtype("output_dtype", n.dtypeOf(1)))
	if scale.DType == tensor.Float32 && n.input(0).DType.IsInteger() {
		return b.FromCodes(n.input(0), scale, zero)
	}
	return b.Mul(b.Centered(n.input(0), zero, scale.DType), scale)
}
