package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// Operators that move the pixels under a sliding window.
func init() {
	define("DeformConv", 19, deformConv)
	define("Col2Im", 18, col2Im)
	define("MaxUnpool", 9, maxUnpool)
}

func deformConv(b *builder, n *node) value {
	x, weights := n.input(0), n.input(1)
	c := ops.Convolution{Window: n.paddedWindow(weights.Shape[2:].Fix(), weights.Rank()-2), Groups: n.int("group", 1)}
	return b.DeformConv(x, weights, n.input(2), n.optional(3), n.optional(4), c, n.int("offset_group", 1))
}

func col2Im(b *builder, n *node) value {
	x, image, block := n.inputOfRank(0, 3), n.sizes(1), n.knownInts(2)
	return b.Col2Im(x, image, n.paddedWindow(block, len(block)))
}

// maxUnpool reads its indices as MaxPool writes them: as positions in a tensor of the output's shape.
func maxUnpool(b *builder, n *node) value {
	n.require("kernel_shape")
	x := n.input(0)
	shape, rank := slices.Clone(x.Shape), max(x.Rank()-2, 0)
	size, strides := n.intsOfLength("kernel_shape", rank, 1), n.intsOfLength("strides", rank, 1)
	pads := n.intsOfLength("pads", 2*rank, 0)
	for axis := range rank {
		lastStart := sym.Mul(sym.Sub(shape[axis+2], 1), strides[axis])
		shape[axis+2] = sym.Add(lastStart, size[axis]-pads[axis]-pads[rank+axis])
	}
	if n.has(2) {
		shape = n.sizes(2)
	}
	return b.Reshape(b.Put(graph.Overwrite, b.Flat(b.Full(x.DType, shape, 0)), x, n.input(1)), shape)
}
