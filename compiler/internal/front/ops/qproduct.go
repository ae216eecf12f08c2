package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// perMatrixAxis is PerAxis for the rows or columns of matrices, where a parameter may also have its full rank already.
func (b *Builder) perMatrixAxis(parameter, x value, axis int) value {
	if parameter != nil && parameter.Rank() > 1 && parameter.Count() > 1 {
		return parameter
	}
	return b.PerAxis(parameter, x, axis)
}

// centeredFactors returns two quantised matrices in float32, less their zero points by row and by column.
func (b *Builder) centeredFactors(x, xZero, y, yZero value) (value, value) {
	x = b.Centered(x, b.perMatrixAxis(xZero, x, -2), tensor.Float32)
	return x, b.Centered(y, b.perMatrixAxis(yZero, y, -1), tensor.Float32)
}

// ScaledProduct multiplies two quantised matrices into float32.
// The left scale and the right one may be by row and by column.
func (b *Builder) ScaledProduct(x, xScale, xZero, y, yScale, yZero value) value {
	factor := func(codes, scale, zero value, axis int) value {
		return b.FromCodes(codes, b.perMatrixAxis(scale, codes, axis), b.perMatrixAxis(zero, codes, axis))
	}
	return b.Dot(factor(x, xScale, xZero, -2), factor(y, yScale, yZero, -1))
}

// exactDepth is how many products of two centred bytes can be summed without passing 2^24,
// up to which float32 is exact.
const exactDepth = 1 << 24 / (256 * 256)

// IntegerProduct applies a Conv or MatMul to codes of one rank, less their zero points, which may be nil.
func (b *Builder) IntegerProduct(op graph.Op, x, w, xZero, wZero value) value {
	fit := func(zero, codes value) value { return b.WithRank(b.zeroPoint(zero, codes.DType), codes.Rank()) }
	return b.Node(graph.Centered{Product: op}, x, w, fit(xZero, x), fit(wZero, w))[0]
}

// MatMulInteger multiplies two matrices of bytes, less their zero points, exactly. Either zero point may be nil.
func (b *Builder) MatMulInteger(x, w, xZero, wZero value) value {
	hasPlainZeros := (xZero == nil || xZero.Count() <= 1) && (wZero == nil || wZero.Constant() != nil)
	if w.Constant() == nil || w.Rank() != 2 || x.Rank() < 2 || !hasPlainZeros {
		return b.matMulIntegerInFloats(x, w, xZero, wZero)
	}
	weights := b.WithRank(w, x.Rank())
	return b.IntegerProduct(graph.MatMul{}, x, weights, b.PerAxis(xZero, x, 0), b.perMatrixAxis(wZero, w, -1))
}

// matMulIntegerInFloats is for the products that no integer kernel takes. It is exact too.
func (b *Builder) matMulIntegerInFloats(left, right, leftZero, rightZero value) value {
	x, y := b.centeredFactors(left, leftZero, right, rightZero)
	xAxis, yAxis := AxisOf(-1, x.Rank()), max(y.Rank()-2, 0)
	depth := x.Shape[xAxis]
	CheckSize(b.imported + depth/exactDepth)
	if left.DType.Size() != 1 || right.DType.Size() != 1 || y.Shape[yAxis] != depth {
		failf("cannot multiply %v by %v", left.Type, right.Type)
	}
	var sum value
	for start := 0; start < depth || sum == nil; start += exactDepth {
		count := min(exactDepth, depth-start)
		part := b.Dot(b.Narrow(x, xAxis, start, count), b.Narrow(y, yAxis, start, count))
		sum = b.Plus(b.Cast(part, tensor.Int32), sum)
	}
	return sum
}
