package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Pad", 1, pad)
}

func pad(b *builder, n *node) value {
	x, pads := n.input(0), n.sizesFrom("pads", 1)
	if pads == nil {
		pads = sym.Ints(n.ints("paddings")...)
	}
	axes := tensor.Axes(x.Rank())
	if n.has(3) {
		axes = ops.AxesOf(n.knownInts(3), x.Rank())
	}
	mode := ops.PadMode(n.choice("mode", "constant", "reflect", "edge", "wrap"))
	var fill value
	switch {
	case mode != ops.PadConstant:
	case n.has(2) && !sym.Equal(n.input(2).Count(), 0):
		fill = b.Single(n.input(2))
	default:
		fill = b.Scalar(x, n.float("value", 0))
	}
	return b.PadAxes(x, axes, pads, mode, fill)
}
