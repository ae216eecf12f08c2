package ops

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Cumulate returns the running graph.Sum or graph.Product along an axis. An exclusive one lags by one element.
func (b *Builder) Cumulate(kind graph.Reduction, x value, axis int, exclusive, backward bool) value {
	if x.Shape.IsEmpty() {
		return x
	}
	turn := func(x value) value {
		if backward {
			return b.Reverse(x, axis)
		}
		return x
	}
	if x = turn(x); exclusive {
		neutral := 0.0
		if kind == graph.Product {
			neutral = 1
		}
		first := b.Full(x.DType, x.Shape.With(axis, sym.Of(1)), neutral)
		x = b.Concat(axis, first, b.Head(x, axis, sym.Sub(x.Shape[axis], 1)))
	}
	return turn(b.Node(graph.Scan{Kind: kind, Axis: axis}, x)[0])
}

// RunningSum returns the sums of the first 1, 2, ... elements of a vector, or rows of a matrix.
func (b *Builder) RunningSum(x value) value { return b.Node(graph.Scan{Kind: graph.Sum}, x)[0] }

// reduce is Reduce, which it leaves out if the axes hold one element.
func (b *Builder) reduce(kind graph.Reduction, x value, axes []int) value {
	if tensor.Permute(x.Shape, axes).IsSingle() {
		return x
	}
	return b.Reduce(kind, x, axes...)
}

// Reducer combines x's elements along axes, and leaves those with extent 1.
type Reducer func(b *Builder, x value, axes []int) value

// ReduceWith takes axes in any order, of which a negative one counts from the end. It removes them unless told not to.
func (b *Builder) ReduceWith(combine Reducer, x value, axes []int, keepsAxes bool) value {
	axes = slices.Clone(axes)
	for i, axis := range axes {
		axes[i] = AxisOf(axis, x.Rank())
	}
	slices.Sort(axes)
	axes = slices.Compact(axes)
	if x = combine(b, x, axes); keepsAxes {
		return x
	}
	return b.Squeeze(x, axes...)
}

// Plain returns the Reducer that is one of the graph's own reductions.
func Plain(kind graph.Reduction) Reducer {
	return func(b *Builder, x value, axes []int) value { return b.reduce(kind, x, axes) }
}

// ReduceMean gives zero over no elements, on which exports of PyTorch's EmbeddingBag rely.
func (b *Builder) ReduceMean(x value, axes []int) value {
	if x.Shape.IsEmpty() || sym.Equal(tensor.Permute(x.Shape, axes).Count(), 0) {
		return b.reduce(graph.Sum, x, axes)
	}
	return b.InFloats(x, func(x value) value { return b.reduce(graph.Mean, x, axes) })
}

// ReduceSumSquare sums the squares.
func (b *Builder) ReduceSumSquare(x value, axes []int) value {
	return b.reduce(graph.Sum, b.Mul(x, x), axes)
}

// ReduceL1 sums the magnitudes.
func (b *Builder) ReduceL1(x value, axes []int) value {
	return b.reduce(graph.Sum, b.Apply(graph.Abs, x), axes)
}

// ReduceL2 returns the root of the sum of squares.
func (b *Builder) ReduceL2(x value, axes []int) value {
	return b.InFloats(x, func(x value) value { return b.Apply(graph.Sqrt, b.reduce(graph.Sum, b.Mul(x, x), axes)) })
}

// ReduceLogSum returns the logarithm of the sum.
func (b *Builder) ReduceLogSum(x value, axes []int) value {
	return b.InFloats(x, func(x value) value { return b.Apply(graph.Log, b.reduce(graph.Sum, x, axes)) })
}

// ReduceLogSumExp returns the logarithm of the sum of exponentials, in a form that does not overflow.
func (b *Builder) ReduceLogSumExp(x value, axes []int) value {
	return b.InFloats(x, func(x value) value {
		peak := b.reduce(graph.Max, x, axes)
		peak = b.Where(b.Less(b.Apply(graph.Abs, peak), b.Scalar(x, math.Inf(1))), peak, b.Scalar(x, 0))
		return b.Add(b.ReduceLogSum(b.Apply(graph.Exp, b.Sub(x, peak)), axes), peak)
	})
}

// LogCumSumExp is the logarithm of the running sum of exponentials. No one shift would suit all of an axis, so each
// step adds in logarithms.
func (b *Builder) LogCumSumExp(x value, axis int) value {
	rows := b.MoveAxis(x, axis, 0)
	start := []value{b.Full(x.DType, rows.Shape[1:], math.Inf(-1))}
	_, sums := b.Recur([]value{rows}, start, nil, func(b *Builder, rows, state, _ []value) []value {
		gap := b.Apply(graph.Abs, b.Sub(rows[0], state[0]))
		gap = b.KeepWhere(b.Differs(rows[0], state[0]), gap, 0) // two infinities have no difference
		rest := b.Apply(graph.Log1p, b.Apply(graph.Exp, b.Apply(graph.Neg, gap)))
		return []value{b.Add(b.larger(rows[0], state[0]), rest)}
	})
	return b.MoveAxis(sums, 0, axis)
}
