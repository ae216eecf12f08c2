package onnx

import "github.com/nnc/nnc/compiler/internal/front/ops"

func init() {
	define("Slice", 1, slice)
	defineMulti("Split", 1, split)
	define("Gather", 1, func(b *builder, n *node) value {
		return b.Take(n.input(0), n.axis("axis", 0, n.input(0).Rank()), n.input(1))
	})
}

func slice(b *builder, n *node) value {
	x := n.input(0)
	starts, ends := n.intsFrom("starts", 1), n.intsFrom("ends", 2)
	axes, steps := n.intsFrom("axes", 3), n.intsFrom("steps", 4)
	if starts == nil {
		failf("the starts are missing")
	}
	return b.Slice(x, starts, ends, axes, steps)
}

func split(b *builder, n *node) []value {
	x := n.input(0)
	axis, sizes := n.axis("axis", 0, x.Rank()), n.intsFrom("split", 1)
	if parts, extent := len(n.outputs), x.Shape[axis]; len(sizes) == 0 {
		if n.int("num_outputs", parts) != parts || n.opset < 18 && extent%parts != 0 {
			failf("cannot split axis %d of %v evenly among %d outputs", axis, x.Type, parts)
		}
		for i, size := 0, ops.CeilDiv(extent, parts); i < parts; i++ {
			sizes = append(sizes, min(size, max(extent-i*size, 0)))
		}
	}
	return b.Split(x, axis, sizes)
}
