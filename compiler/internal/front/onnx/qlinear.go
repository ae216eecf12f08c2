package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Operators on quantised tensors. Most are spelled as floats between Dequantize and Quantize, from which a pass makes
// integer kernels.
func init() {
	define("MatMulInteger", 10, matMulInteger)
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
		return b.requantize(n, b.where(n.input(0), b.dequantized(n, 1), b.dequantized(n, 4)), 7, n.dtypeOf(1))
	})
	for _, operator := range []string{"Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool"} {
		define("com.microsoft.QLinear"+operator, 1, qLinearUnary(operator))
	}
}

// dequantized returns input i in float32. Its scale and zero point follow it, and are single numbers.
func (b *builder) dequantized(n *node, i int) value {
	return b.dequantize(n.input(i), b.single(n.input(i+1)), b.perAxis(n.optional(i+2), n.input(i), 0))
}

// dequantizedAlong is dequantized for an input that may have a scale and zero point for each position along an axis.
func (b *builder) dequantizedAlong(n *node, i, axis int) value {
	x := n.input(i)
	return b.dequantize(x, b.perAxis(n.input(i+1), x, axis), b.perAxis(n.optional(i+2), x, axis))
}

// requantize quantises y by the scale in input i and the zero point after it, whose type overrides the given one.
func (b *builder) requantize(n *node, y value, i int, dtype tensor.DType) value {
	var zero value
	if n.has(i + 1) {
		zero, dtype = b.single(n.input(i+1)), n.dtypeOf(i+1)
	}
	return b.quantize(y, b.single(n.input(i)), zero, dtype)
}

// perMatrixAxis is perAxis for the rows or columns of matrices, where a parameter may also have its full rank already.
func (b *builder) perMatrixAxis(parameter, x value, axis int) value {
	if parameter != nil && parameter.Rank() > 1 && parameter.Count() > 1 {
		return parameter
	}
	return b.perAxis(parameter, x, axis)
}

// centeredFactors returns two quantised matrices in float32, less their zero points by row and by column.
func (b *builder) centeredFactors(x, xZero, y, yZero value) (value, value) {
	return b.centered(x, b.perMatrixAxis(xZero, x, -2), tensor.Float32), b.centered(y, b.perMatrixAxis(yZero, y, -1), tensor.Float32)
}

// scaledProduct multiplies two quantised matrices into float32. The left scale and the right one may be by row and by column.
func (b *builder) scaledProduct(x, xScale, xZero, y, yScale, yZero value) value {
	factor := func(codes, scale, zero value, axis int) value {
		return b.dequantize(codes, b.perMatrixAxis(scale, codes, axis), b.perMatrixAxis(zero, codes, axis))
	}
	return b.matMul(factor(x, xScale, xZero, -2), factor(y, yScale, yZero, -1))
}

// exactDepth is how many products of two centred bytes can be summed without passing 2^24, up to which float32 is exact.
const exactDepth = 1 << 24 / (256 * 256)

// integerProduct applies a Conv or MatMul to codes of one rank, less their zero points, which may be nil.
func (b *builder) integerProduct(op graph.Op, x, w, xZero, wZero value) value {
	fit := func(zero, codes value) value { return b.WithRank(b.zeroPoint(zero, codes.DType), codes.Rank()) }
	return b.Node(graph.Centered{Product: op}, x, w, fit(xZero, x), fit(wZero, w))[0]
}

func matMulInteger(b *builder, n *node) value {
	x, w, xZero, wZero := n.input(0), n.input(1), n.optional(2), n.optional(3)
	if w.Constant() == nil || w.Rank() != 2 || x.Rank() < 2 || xZero != nil && xZero.Count() > 1 || wZero != nil && wZero.Constant() == nil {
		return matMulIntegerInFloats(b, n)
	}
	return b.integerProduct(graph.MatMul{}, x, b.WithRank(w, x.Rank()), b.perAxis(xZero, x, 0), b.perMatrixAxis(wZero, w, -1))
}

// matMulIntegerInFloats is for the products that no integer kernel takes. It is exact too.
func matMulIntegerInFloats(b *builder, n *node) value {
	x, y := b.centeredFactors(n.input(0), n.optional(2), n.input(1), n.optional(3))
	xAxis, yAxis := axisOf(-1, x.Rank()), max(y.Rank()-2, 0)
	depth := x.Shape[xAxis]
	checkSize(b.imported + depth/exactDepth)
	if n.dtypeOf(0).Size() != 1 || n.dtypeOf(1).Size() != 1 || y.Shape[yAxis] != depth {
		failf("cannot multiply %v by %v", n.input(0).Type, n.input(1).Type)
	}
	var sum value
	for start := 0; start < depth || sum == nil; start += exactDepth {
		count := min(exactDepth, depth-start)
		sum = b.plus(b.Cast(b.matMul(b.Narrow(x, xAxis, start, count), b.Narrow(y, yAxis, start, count)), tensor.Int32), sum)
	}
	return sum
}

func qLinearMatMul(b *builder, n *node) value {
	return b.requantize(n, b.scaledProduct(n.input(0), n.input(1), n.optional(2), n.input(3), n.input(4), n.optional(5)), 6, n.dtypeOf(0))
}

func matMulIntegerToFloat(b *builder, n *node) value {
	return b.plus(b.scaledProduct(n.input(0), n.input(2), n.optional(4), n.input(1), n.input(3), n.optional(5)), n.optional(6))
}

func dynamicQuantizeMatMul(b *builder, n *node) value {
	x, scale, zero := b.quantizeToFit(n.input(0))
	return b.plus(b.scaledProduct(x, scale, zero, n.input(1), n.input(2), n.optional(3)), n.optional(4))
}

func qGemm(b *builder, n *node) value {
	x, w := n.inputOfRank(0, 2), n.inputOfRank(3, 2)
	if n.flag("transA", false) {
		x = b.Transpose(x, 1, 0)
	}
	if n.flag("transB", false) {
		w = b.Transpose(w, 1, 0)
	}
	y := b.scaledProduct(x, n.input(1), n.optional(2), w, n.input(4), n.optional(5))
	if n.has(6) {
		y = b.Add(y, b.Mul(b.Cast(n.input(6), y.DType), b.Mul(b.single(n.input(1)), b.perAxis(n.input(4), w, 1))))
	}
	y = b.scale(y, n.float("alpha", 1))
	if !n.has(7) {
		return y
	}
	return b.requantize(n, y, 7, x.DType)
}

func convInteger(b *builder, n *node) value {
	x, w := n.input(0), n.input(1)
	return b.integerProduct(n.convolution(x, w), x, w, b.perAxis(n.optional(2), x, 1), b.perAxis(n.optional(3), w, 0))
}

func qLinearConv(b *builder, n *node) value {
	y := convolve(b, n, b.dequantizedAlong(n, 0, 1), b.dequantizedAlong(n, 3, 0))
	if n.has(8) {
		y = b.Add(y, b.Mul(b.channelVector(b.Cast(n.input(8), y.DType), y), b.Mul(b.single(n.input(1)), b.perAxis(n.input(4), y, 1))))
	}
	return b.requantize(n, y, 6, n.input(0).DType)
}

func qLinearBinary(op graph.ScalarOp) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		return b.requantize(n, b.Apply(op, b.dequantized(n, 0), b.dequantized(n, 3)), 6, n.dtypeOf(0))
	}
}

func qLinearUnary(operator string) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := b.dequantized(n, 0)
		if !n.flag("channels_last", false) {
			return b.requantize(n, b.delegate(n, operator, x), 3, n.dtypeOf(0))
		}
		last := x.Rank() - 1
		return b.requantize(n, b.moveAxis(b.delegate(n, operator, b.moveAxis(x, last, 1)), 1, last), 3, n.dtypeOf(0))
	}
}

func qLinearSoftmax(b *builder, n *node) value {
	n.require("opset")
	return b.requantize(n, b.delegateAt(n, "Softmax", max(n.int("opset", 0), 1), b.dequantized(n, 0)), 3, n.dtypeOf(0))
}

func qLinearConcat(b *builder, n *node) value {
	var parts []value
	for i := 2; i < len(n.args); i += 3 {
		parts = append(parts, b.dequantized(n, i))
	}
	return b.requantize(n, b.delegate(n, "Concat", parts...), 0, n.dtypeOf(2))
}
