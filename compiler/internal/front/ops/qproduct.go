package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// perMatrixAxis is PerAxis for the rows or columns of matrices, where a parameter may also have its full rank already.
func (b *Builder) perMatrixAxis(parameter, x value, axis int) value {
	if parameter != nil && parameter.Rank() > 1 && !parameter.Shape.IsSingle() && !parameter.Shape.IsEmpty() {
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
	hasPlainZeros := (xZero == nil || sym.NeverMore(xZero.Count(), 1)) && (wZero == nil || wZero.Constant() != nil)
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
	if left.DType.Size() != 1 || right.DType.Size() != 1 || !sym.Equal(y.Shape[yAxis], depth) {
		failf("cannot multiply %v by %v", left.Type, right.Type)
	}
	if !depth.IsConst() && min(x.Rank(), y.Rank()) > 1 {
		return b.exactProductOfOpenDepth(b.WithRank(x, y.Rank()), b.WithRank(y, x.Rank()))
	}
	fixed := depth.Fix()
	CheckSize(b.imported + fixed/exactDepth)
	var sum value
	for start := 0; start < fixed || sum == nil; start += exactDepth {
		count := min(exactDepth, fixed-start)
		part := b.Dot(b.Part(x, xAxis, start, count), b.Part(y, yAxis, start, count))
		sum = b.Plus(b.Cast(part, tensor.Int32), sum)
	}
	return sum
}

// exactProductOfOpenDepth cuts the depth into equal runs of at most exactDepth, which become a batch of products.
func (b *Builder) exactProductOfOpenDepth(x, y value) value {
	last := x.Rank() - 1
	depth := x.Shape[last]
	runs := sym.Add(sym.Div(depth, exactDepth), 1)
	length := sym.Add(sym.Div(depth, runs), 1)
	cut := func(x value, axis int) value {
		x = b.PadEnd(x, axis, sym.Mul(runs, length))
		return b.MoveAxis(b.Shaped(x, x.Shape[:axis], runs, length, x.Shape[axis+1:]), axis, 0)
	}
	parts := b.Cast(b.MatMul(cut(x, last), cut(y, last-1)), tensor.Int32)
	return b.Squeeze(b.Reduce(graph.Sum, parts, 0), 0)
}
