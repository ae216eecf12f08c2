package onnx

import (
	"cmp"

	"github.com/nnc/nnc/compiler/internal/front/ops"
)

func init() {
	define("RotaryEmbedding", 23, rotaryEmbedding)
	define("com.microsoft.RotaryEmbedding", 1, microsoftRotaryEmbedding)
}

func rotaryEmbedding(b *builder, n *node) value {
	cos, sin := n.input(1), n.input(2)
	if n.has(3) {
		cos, sin = b.Gather(cos, 0, n.input(3)), b.Gather(sin, 0, n.input(3))
	}
	return rotateInput(b, n, cos, sin, n.int("num_heads", 0), 0)
}

func microsoftRotaryEmbedding(b *builder, n *node) value {
	n.refuseFlags("is_packed_batching")
	x, positions, cos, sin := n.input(0), n.input(1), n.inputOfRank(2, 2), n.inputOfRank(3, 2)
	if positions.Rank() < 2 {
		positions = b.WithRank(b.Add(b.Single(positions), b.Iota(x.Shape[ops.AxisOf(-2, x.Rank())])), 2)
	}
	width, heads := 2*cos.Shape[1].Fix(), n.int("num_heads", 0)
	if heads == 0 {
		heads = x.Shape[x.Rank()-1].Fix() / max(width, 1)
	}
	return rotateInput(b, n, b.Gather(cos, 0, positions), b.Gather(sin, 0, positions), heads, width)
}

// rotateInput turns input 0, whose heads are joined if it has rank 3.
// Without the attribute and a width, whole heads turn.
func rotateInput(b *builder, n *node, cos, sin value, heads, width int) value {
	x := n.input(0)
	if x.Rank() != 4 {
		x = b.SplitHeads(x, heads)
	}
	if width = cmp.Or(n.int("rotary_embedding_dim", 0), width); width == 0 {
		width = x.Shape[3].Fix()
	}
	if cos.Rank() != 3 || sin.Rank() != 3 || width%2 != 0 {
		failf("cosines %v and sines %v cannot turn %d elements of %v", cos.Shape, sin.Shape, width, x.Shape)
	}
	y := b.Rotate(x, b.Part(cos, 2, 0, width/2), b.Part(sin, 2, 0, width/2), n.flag("interleaved", false))
	if n.input(0).Rank() == 3 {
		return b.JoinHeads(y)
	}
	return y
}
