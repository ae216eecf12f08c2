package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Trilu", 14, trilu)
	define("com.microsoft.Trilu", 1, trilu)
	define("EyeLike", 9, eyeLike)
	define("OneHot", 9, oneHot)
	define("Hardmax", 1, alongSoftmaxAxis((*builder).Hardmax))
}

func trilu(b *builder, n *node) value {
	x, k := n.input(0), b.Integer(tensor.Int64, 0)
	if x.Rank() < 2 {
		failf("%v is not a matrix", x.Type)
	}
	if n.has(1) {
		k = b.Single(n.input(1))
	}
	diagonals := b.Diagonals(x.Shape[x.Rank()-2:])
	if n.flag("upper", true) {
		return b.KeepWhere(b.AtMost(k, diagonals), x, 0)
	}
	return b.KeepWhere(b.AtMost(diagonals, k), x, 0)
}

func eyeLike(b *builder, n *node) value {
	dtype := n.dtype("dtype", n.dtypeOf(0))
	n.declare(0, dtype)
	isOne := b.Equal(b.Diagonals(n.inputOfRank(0, 2).Shape), b.Integer(tensor.Int64, n.int("k", 0)))
	return b.Cast(isOne, ops.Computed(dtype))
}

// oneHot gives a row of "off" values for an index that is out of range.
func oneHot(b *builder, n *node) value {
	indices, depth, values := b.Cast(n.input(0), tensor.Int64), n.size(1), b.Flat(n.input(2))
	if !sym.Equal(values.Count(), 2) {
		failf("input 2 has %v values, not the two for off and on", values.Count())
	}
	axis := n.axis("axis", -1, indices.Rank()+1)
	indices = b.Where(b.Less(indices, b.Scalar(indices, 0)), b.ShiftBy(indices, depth), indices)
	hot := b.Equal(b.Unsqueeze(indices, axis), b.Along(b.Iota(depth), axis, indices.Rank()+1))
	n.declare(0, n.dtypeOf(2))
	return b.Where(hot, b.At(values, 0, 1), b.At(values, 0, 0))
}
