package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func init() {
	define("Slice", 1, slice)
	defineMulti("Split", 1, split)
	define("Gather", 1, func(b *builder, n *node) value {
		return b.Take(n.input(0), n.axis("axis", 0, n.input(0).Rank()), n.input(1))
	})
}

func slice(b *builder, n *node) value {
	x := n.input(0)
	b.SizesOfEach(n.optional(1), n.optional(2)) // so that both share a stage
	starts, ends := n.sizesFrom("starts", 1), n.sizesFrom("ends", 2)
	axes, steps := n.intsFrom("axes", 3), n.intsFrom("steps", 4)
	if starts == nil {
		failf("the starts are missing")
	}
	return b.Slice(x, starts, ends, axes, steps)
}

func split(b *builder, n *node) []value {
	x := n.input(0)
	axis, sizes := n.axis("axis", 0, x.Rank()), n.sizesFrom("split", 1)
	if parts, extent := len(n.outputs), x.Shape[axis]; len(sizes) == 0 {
		if n.int("num_outputs", parts) != parts || n.opset < 18 && !ops.Divides(parts, extent) {
			failf("cannot split axis %d of %v evenly among %d outputs", axis, x.Type, parts)
		}
		size, start := sym.CeilDiv(extent, parts), sym.Int{}
		for i := 1; i <= parts; i++ {
			end := extent
			if i < parts {
				end = sym.Min(sym.Mul(size, i), extent)
			}
			sizes, start = append(sizes, sym.Sub(end, start)), end
		}
	}
	return b.Split(x, axis, sizes)
}
