package onnx

import "github.com/nnc/nnc/compiler/internal/ir/sym"

func init() {
	defineMulti("TopK", 1, topK)
	define("NonZero", 9, onInput((*builder).NonZero))
	define("Compress", 9, compress)
	defineMulti("Unique", 11, unique)
}

func topK(b *builder, n *node) []value {
	x, k := n.input(0), sym.Of(n.int("k", -1))
	if n.opset >= 10 {
		k = n.size(1)
	}
	values, indices := b.TopK(x, n.axis("axis", -1, x.Rank()), k, n.flag("largest", true))
	return []value{values, indices}
}

// flatUnlessAxis returns input 0 and the axis attribute. Without that attribute, the input is flattened.
func flatUnlessAxis(b *builder, n *node) (value, int) {
	x := n.input(0)
	if !n.hasAttribute("axis") {
		return b.Flat(x), 0
	}
	return x, n.axis("axis", 0, x.Rank())
}

func compress(b *builder, n *node) value {
	x, axis := flatUnlessAxis(b, n)
	return b.Compress(x, axis, n.inputOfRank(1, 1))
}

func unique(b *builder, n *node) []value {
	x, axis := flatUnlessAxis(b, n)
	return b.Unique(x, axis, n.flag("sorted", true))
}
