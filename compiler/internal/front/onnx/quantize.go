package onnx

import (
	"cmp"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
	n.declare(0, n.dtype("output_dtype", n.dtypeOf(1)))
	if x, size := n.input(0), n.int("block_size", 0); size > 0 && x.Rank() == 2 && x.Constant() != nil &&
		graph.IsCode(
			x.DType,
		) && !x.Shape.IsEmpty() && n.input(1).DType == tensor.Float32 && !n.input(1).Shape.IsSingle() {
		axis := n.axis("axis", 1, 2)
		blocks := graph.Blocks{Depth: x.Shape[axis].Fix(), Size: size, DepthAxis: axis, Bits: 8}
		if n.hasNibbles {
			blocks.Bits = 4
		}
		zero := cmp.Or(n.optional(2), b.WithRank(b.Scalar(x, 0), 2))
		return b.Node(graph.Unblock{Blocks: blocks}, x, n.input(1), zero)[0]
	}
	scale, zero := linearParameters(b, n)
	if scale.DType == tensor.Float32 && n.input(0).DType.IsInteger() {
		return b.FromCodes(n.input(0), scale, zero)
	}
	return b.Mul(b.Centered(n.input(0), zero, scale.DType), scale)
}
