package onnx

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("ReduceSum", 1, reduction(plainReduction(graph.Sum)))
	define("ReduceProd", 1, reduction(plainReduction(graph.Product)))
	define("ReduceMax", 1, reduction(plainReduction(graph.Max)))
	define("ReduceMin", 1, reduction(plainReduction(graph.Min)))
	define("ReduceMean", 1, reduction(reduceMean))
	define("ReduceSumSquare", 1, reduction(func(b *builder, x value, axes []int) value { return b.reduce(graph.Sum, b.Mul(x, x), axes) }))
	define("ReduceL1", 1, reduction(func(b *builder, x value, axes []int) value { return b.reduce(graph.Sum, b.Apply(graph.Abs, x), axes) }))
	define("ReduceL2", 1, reduction(reduceL2))
	define("ReduceLogSum", 1, reduction(reduceLogSum))
	define("ReduceLogSumExp", 1, reduction(reduceLogSumExp))
	define("ArgMax", 1, argReduction(graph.ArgMax))
	define("ArgMin", 1, argReduction(graph.ArgMin))
}

// reduce is Reduce, which it leaves out if the axes hold one element.
func (b *builder) reduce(kind graph.Reduction, x value, axes []int) value {
	if tensor.Permute(x.Shape, axes).Count() == 1 {
		return x
	}
	return b.Reduce(kind, x, axes...)
}

// reducer combines x's elements along axes, and leaves those with extent 1.
type reducer func(b *builder, x value, axes []int) value

func reduction(combine reducer) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		axes := n.intsFrom("axes", 1)
		for i, axis := range axes {
			axes[i] = axisOf(axis, x.Rank())
		}
		axes = slices.Compact(slices.Sorted(slices.Values(axes)))
		if len(axes) == 0 && !n.flag("noop_with_empty_axes", false) {
			axes = tensor.Axes(x.Rank())
		}
		return n.dropReduced(b, combine(b, x, axes), axes...)
	}
}

func (n *node) dropReduced(b *builder, y value, axes ...int) value {
	if n.flag("keepdims", true) {
		return y
	}
	return b.squeeze(y, axes...)
}

func plainReduction(kind graph.Reduction) reducer {
	return func(b *builder, x value, axes []int) value { return b.reduce(kind, x, axes) }
}

// reduceMean gives zero over no elements. The standard leaves that open, and exports of PyTorch's EmbeddingBag rely on it.
func reduceMean(b *builder, x value, axes []int) value {
	if x.Count() == 0 {
		return b.reduce(graph.Sum, x, axes)
	}
	return b.inFloats(x, func(x value) value { return b.reduce(graph.Mean, x, axes) })
}

func reduceL2(b *builder, x value, axes []int) value {
	return b.inFloats(x, func(x value) value { return b.Apply(graph.Sqrt, b.reduce(graph.Sum, b.Mul(x, x), axes)) })
}

func reduceLogSum(b *builder, x value, axes []int) value {
	return b.inFloats(x, func(x value) value { return b.Apply(graph.Log, b.reduce(graph.Sum, x, axes)) })
}

func reduceLogSumExp(b *builder, x value, axes []int) value {
	return b.inFloats(x, func(x value) value {
		peak := b.reduce(graph.Max, x, axes)
		peak = b.where(b.less(b.Apply(graph.Abs, peak), b.Scalar(x, math.Inf(1))), peak, b.Scalar(x, 0))
		return b.Add(reduceLogSum(b, b.Apply(graph.Exp, b.Sub(x, peak)), axes), peak)
	})
}

func argReduction(kind graph.Reduction) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		axis := n.axis("axis", 0, x.Rank())
		if n.flag("select_last_index", false) {
			return n.dropReduced(b, b.Sub(b.integer(tensor.Int64, x.Shape[axis]-1), b.Reduce(kind, b.reverse(x, axis), axis)), axis)
		}
		return n.dropReduced(b, b.Reduce(kind, x, axis), axis)
	}
}
