package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("ReduceSum", 1, reduction(ops.Plain(graph.Sum)))
	define("ReduceProd", 1, reduction(ops.Plain(graph.Product)))
	define("ReduceMax", 1, reduction(ops.Plain(graph.Max)))
	define("ReduceMin", 1, reduction(ops.Plain(graph.Min)))
	define("ReduceMean", 1, reduction((*builder).ReduceMean))
	define("ReduceSumSquare", 1, reduction((*builder).ReduceSumSquare))
	define("ReduceL1", 1, reduction((*builder).ReduceL1))
	define("ReduceL2", 1, reduction((*builder).ReduceL2))
	define("ReduceLogSum", 1, reduction((*builder).ReduceLogSum))
	define("ReduceLogSumExp", 1, reduction((*builder).ReduceLogSumExp))
	define("ArgMax", 1, argReduction(graph.ArgMax))
	define("ArgMin", 1, argReduction(graph.ArgMin))
}

func reduction(combine ops.Reducer) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x, axes := n.input(0), n.intsFrom("axes", 1)
		if len(axes) == 0 && !n.flag("noop_with_empty_axes", false) {
			axes = tensor.Axes(x.Rank())
		}
		return b.ReduceWith(combine, x, axes, n.flag("keepdims", true))
	}
}

func (n *node) dropReduced(b *builder, y value, axes ...int) value {
	if n.flag("keepdims", true) {
		return y
	}
	return b.Squeeze(y, axes...)
}

func argReduction(kind graph.Reduction) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		axis := n.axis("axis", 0, x.Rank())
		if n.flag("select_last_index", false) {
			last := b.Number(sym.Sub(x.Shape[axis], 1))
			return n.dropReduced(b, b.Sub(last, b.Reduce(kind, b.Reverse(x, axis), axis)), axis)
		}
		return n.dropReduced(b, b.Reduce(kind, x, axis), axis)
	}
}
