package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Trilu", 14, trilu)
	define("com.microsoft.Trilu", 1, trilu)
	define("EyeLike", 9, eyeLike)
	define("OneHot", 9, oneHot)
	define("Hardmax", 1, alongSoftmaxAxis((*builder).hardmax))
}

// diagonals numbers the diagonals of a matrix: each element is its column minus its row.
func (b *builder) diagonals(matrix tensor.Shape) value {
	return b.Sub(b.coordinate(matrix, 1), b.coordinate(matrix, 0))
}

func trilu(b *builder, n *node) value {
	x, k := n.input(0), b.integer(tensor.Int64, 0)
	if x.Rank() < 2 {
		failf("%v is not a matrix", x.Type)
	}
	if n.has(1) {
		k = b.single(n.input(1))
	}
	diagonals := b.diagonals(x.Shape[x.Rank()-2:])
	if n.flag("upper", true) {
		return b.keepWhere(b.atMost(k, diagonals), x, 0)
	}
	return b.keepWhere(b.atMost(diagonals, k), x, 0)
}

func eyeLike(b *builder, n *node) value {
	dtype := n.dtype("dtype", n.dtypeOf(0))
	n.declare(0, dtype)
	return b.Cast(b.equal(b.diagonals(n.inputOfRank(0, 2).Shape), b.integer(tensor.Int64, n.int("k", 0))), computed(dtype))
}

// oneHot gives a row of "off" values for an index that is out of range.
func oneHot(b *builder, n *node) value {
	indices, depth, values := b.Cast(n.input(0), tensor.Int64), n.knownInt(1), b.flat(n.input(2))
	if values.Count() != 2 {
		failf("input 2 has %d values, not the two for off and on", values.Count())
	}
	axis := n.axis("axis", -1, indices.Rank()+1)
	indices = b.where(b.less(indices, b.Scalar(indices, 0)), b.shift(indices, float64(depth)), indices)
	hot := b.equal(b.unsqueeze(indices, axis), b.along(b.iota(depth), axis, indices.Rank()+1))
	n.declare(0, n.dtypeOf(2))
	return b.where(hot, b.at(values, 0, 1), b.at(values, 0, 0))
}

func (b *builder) hardmax(x value, axis int) value {
	if x.Count() == 0 {
		return x
	}
	return b.Cast(b.equal(b.Reduce(graph.ArgMax, x, axis), b.coordinate(x.Shape, axis)), x.DType)
}
