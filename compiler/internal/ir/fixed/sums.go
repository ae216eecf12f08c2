package fixed

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Sums applies a Conv or a MatMul to codes less their zero points, exactly. The sums of 8-bit codes are int32, and
// those of 16-bit codes are int64. The weights' zero point broadcasts.
func (b Builder) Sums(product graph.Op, x value, zero int, weights, weightsZero value) value {
	weightsZero = b.WithRank(weightsZero, weights.Rank())
	centered := func(codes value, zero int) value {
		origin := b.WithRank(b.Scalar(codes, float64(zero)), codes.Rank())
		return b.Node(graph.Centered{Product: product}, codes, weights, origin, weightsZero)[0]
	}
	long := func(x value) value { return b.Cast(x, tensor.Int64) }
	switch {
	case !graph.IsCode(weights.DType) || !graph.IsCode(x.DType) && zero != 0:
		return b.Node(product, b.With(graph.Sub, long(x), zero), b.Sub(long(weights), long(weightsZero)))[0]
	case graph.IsCode(x.DType):
		return centered(x, zero)
	}
	// Each byte of a 16-bit code goes through the kernels for 8 bits.
	high := b.Cast(b.With(graph.ShiftRight, b.Cast(x, tensor.Int32), 8), tensor.Int8)
	return b.Add(b.With(graph.Mul, long(centered(high, 0)), 1<<8), long(centered(b.Cast(x, tensor.Uint8), 0)))
}

// Total adds up codes less their zero point along some axes, and leaves those with extent 1. It gives int32.
//
// It is a product with ones, because that reads the codes as they are, where a Reduce would need them widened first.
func (b Builder) Total(x value, zero int, axes []int) value {
	shape := slices.Clone(x.Shape)
	for _, axis := range axes {
		shape[axis] = sym.Of(1)
	}
	count, isFixed := tensor.Permute(x.Shape, axes).Count().Const()
	if !isFixed || count == 0 || !graph.IsCode(x.DType) {
		return b.Reduce(graph.Sum, b.Centered(x, zero), axes...)
	}
	kept := slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return slices.Contains(axes, axis) })
	rows := b.Reshape(b.Transpose(x, append(kept, axes...)...), sym.Dims(shape.Count(), count))
	return b.Reshape(
		b.Sums(graph.MatMul{}, rows, zero, b.ones(count, 1), b.Constant(tensor.Scalar(tensor.Int8, 0))),
		shape,
	)
}

// WindowTotals adds up the codes, less their zero point, under each window of an image. It gives int32.
func (b Builder) WindowTotals(x value, zero int, w graph.Window) value {
	if !w.IsPadded() && x.Shape[2:].Same(sym.Ints(w.Size...)) {
		return b.Total(x, zero, tensor.Axes(x.Rank())[2:])
	}
	channels := x.Shape[1].Fix()
	ones, origin := b.ones(append([]int{channels, 1}, w.Size...)...), b.Constant(tensor.Scalar(tensor.Int8, 0))
	return b.Cast(b.Sums(graph.Conv{Window: w, Groups: channels}, x, zero, ones, origin), tensor.Int32)
}

func (b Builder) ones(shape ...int) value {
	if err := (tensor.Type{DType: tensor.Int8, Shape: shape}).Check(); err != nil {
		graph.Failf("%w", err)
	}
	return b.Constant(tensor.Of(shape, slices.Repeat([]int8{1}, tensor.Shape(shape).Count())))
}
