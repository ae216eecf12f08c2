package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Crop", 1, crop)
	define("CenterCropPad", 18, centerCropPad)
}

// crop is a legacy operator. Its border is left, top, right, bottom; a scale gives height and width in place of the
// last two.
func crop(b *builder, n *node) value {
	x, border := n.inputOfRank(0, 4), n.intsOfLength("border", 4, 0)
	size := []sym.Int{sym.Sub(x.Shape[2], border[1]+border[3]), sym.Sub(x.Shape[3], border[0]+border[2])}
	if len(n.ints("scale")) > 0 {
		size = sym.Ints(n.intsOfLength("scale", 2, 0)...)
	}
	return b.Narrow(b.Narrow(x, 2, sym.Of(border[1]), size[0]), 3, sym.Of(border[0]), size[1])
}

func centerCropPad(b *builder, n *node) value {
	x, extents := n.input(0), n.sizes(1)
	axes := ops.AxesOf(n.ints("axes", tensor.Axes(x.Rank())...), x.Rank())
	if len(extents) != len(axes) {
		failf("there are %d extents for %d axes", len(extents), len(axes))
	}
	before, after := make([]sym.Int, x.Rank()), make([]sym.Int, x.Rank())
	for i, axis := range axes {
		change := sym.Sub(extents[i], x.Shape[axis])
		// Half of it, rounded towards zero.
		before[axis] = sym.Sub(sym.Div(sym.Max(change, 0), 2), sym.Div(sym.Max(sym.Mul(change, -1), 0), 2))
		after[axis] = sym.Sub(change, before[axis])
	}
	return b.Pad(x, before, after, b.Scalar(x, 0))
}
