package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Operators on quantised tensors. Most are spelled as floats between Dequantize and Quantize, from which a pass makes
// integer kernels.
func init() {
	define("MatMulInteger", 10, func(b *builder, n *node) value {
		return b.MatMulInteger(n.input(0), n.input(1), n.optional(2), n.optional(3))
	})
	define("ConvInteger", 10, convInteger)
	define("QLinearMatMul", 10, qLinearMatMul)
	define("QLinearConv", 10, qLinearConv)

	define("com.microsoft.QGemm", 1, qGemm)
	define("com.microsoft.MatMulIntegerToFloat", 1, matMulIntegerToFloat)
	define("com.microsoft.DynamicQuantizeMatMul", 1, dynamicQuantizeMatMul)
	define("com.microsoft.QLinearAdd", 1, qLinearBinary(graph.Add))
	define("com.microsoft.QLinearMul", 1, qLinearBinary(graph.Mul))
	define("com.microsoft.QLinearConcat", 1, qLinearConcat)
	define("com.microsoft.QLinearSoftmax", 1, qLinearSoftmax)
	define("com.microsoft.QLinearWhere", 1, func(b *builder, n *node) value {
		return requantize(b, n, b.Where(n.input(0), dequantized(b, n, 1), dequantized(b, n, 4)), 7, n.dtypeOf(1))
	})
	for _, operator := range []string{"Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool"} {
		define("com.microsoft.QLinear"+operator, 1, qLinearUnary(operator))
	}
}

// dequantized returns input i in float32. Its scale and zero point follow it, and are single numbers.
func dequantized(b *builder, n *node, i int) value {
	return b.FromCodes(n.input(i), b.Single(n.input(i+1)), b.PerAxis(n.optional(i+2), n.input(i), 0))
}

// dequantizedAlong is dequantized for an input that may have a scale and zero point for each position along an axis.
func dequantizedAlong(b *builder, n *node, i, axis int) value {
	x := n.input(i)
	return b.FromCodes(x, b.PerAxis(n.input(i+1), x, axis), b.PerAxis(n.optional(i+2), x, axis))
}

// requantize quantises y by the scale in input i and the zero point after it, whose type overrides the given one.
func requantize(b *builder, n *node, y value, i int, dtype tensor.DType) value {
	var zero value
	if n.has(i + 1) {
		zero, dtype = b.Single(n.input(i+1)), n.dtypeOf(i+1)
	}
	return b.ToCodes(y, b.Single(n.input(i)), zero, dtype)
}

func qLinearMatMul(b *builder, n *node) value {
	y := b.ScaledProduct(n.input(0), n.input(1), n.optional(2), n.input(3), n.input(4), n.optional(5))
	return requantize(b, n, y, 6, n.dtypeOf(0))
}

func matMulIntegerToFloat(b *builder, n *node) value {
	y := b.ScaledProduct(n.input(0), n.input(2), n.optional(4), n.input(1), n.input(3), n.optional(5))
	return b.Plus(y, n.optional(6))
}

func dynamicQuantizeMatMul(b *builder, n *node) value {
	x, scale, zero := b.QuantizeToFit(n.input(0))
	return b.Plus(b.ScaledProduct(x, scale, zero, n.input(1), n.input(2), n.optional(3)), n.optional(4))
}

func qGemm(b *builder, n *node) value {
	x, w := n.inputOfRank(0, 2), n.inputOfRank(3, 2)
	if n.flag("transA", false) {
		x = b.Transpose(x, 1, 0)
	}
	if n.flag("transB", false) {
		w = b.Transpose(w, 1, 0)
	}
	y := b.ScaledProduct(x, n.input(1), n.optional(2), w, n.input(4), n.optional(5))
	if n.has(6) {
		y = b.Add(y, b.Mul(b.Cast(n.input(6), y.DType), b.Mul(b.Single(n.input(1)), b.PerAxis(n.input(4), w, 1))))
	}
	y = b.Scale(y, n.float("alpha", 1))
	if !n.has(7) {
		return y
	}
	return requantize(b, n, y, 7, x.DType)
}

func convInteger(b *builder, n *node) value {
	x, w := n.input(0), n.input(1)
	return b.ConvInteger(x, w, b.PerAxis(n.optional(2), x, 1), b.PerAxis(n.optional(3), w, 0), n.convolution(x, w))
}

func qLinearConv(b *builder, n *node) value {
	x, w := dequantizedAlong(b, n, 0, 1), dequantizedAlong(b, n, 3, 0)
	y := b.Conv(x, w, nil, n.convolution(x, w))
	if n.has(8) {
		bias := b.ChannelVector(b.Cast(n.input(8), y.DType), y)
		y = b.Add(y, b.Mul(bias, b.Mul(b.Single(n.input(1)), b.PerAxis(n.input(4), y, 1))))
	}
	return requantize(b, n, y, 6, n.input(0).DType)
}

func qLinearBinary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		return requantize(b, n, b.Apply(op, dequantized(b, n, 0), dequantized(b, n, 3)), 6, n.dtypeOf(0))
	}
}

func qLinearUnary(operator string) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := dequantized(b, n, 0)
		if !n.flag("channels_last", false) {
			return requantize(b, n, delegate(b, n, operator, x), 3, n.dtypeOf(0))
		}
		last := x.Rank() - 1
		return requantize(b, n, b.MoveAxis(delegate(b, n, operator, b.MoveAxis(x, last, 1)), 1, last), 3, n.dtypeOf(0))
	}
}

func qLinearSoftmax(b *builder, n *node) value {
	n.require("opset")
	y := delegateAt(b, n, "Softmax", max(n.int("opset", 0), 1), dequantized(b, n, 0))
	return requantize(b, n, y, 3, n.dtypeOf(0))
}

func qLinearConcat(b *builder, n *node) value {
	var parts []value
	for i := 2; i < len(n.args); i += 3 {
		parts = append(parts, dequantized(b, n, i))
	}
	return requantize(b, n, delegate(b, n, "Concat", parts...), 0, n.dtypeOf(2))
}
