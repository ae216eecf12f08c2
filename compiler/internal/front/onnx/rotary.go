package onnx

import "cmp"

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
		positions = b.WithRank(b.Add(b.single(positions), b.iota(x.Shape[axisOf(-2, x.Rank())])), 2)
	}
	width := 2 * cos.Shape[1]
	heads := cmp.Or(n.int("num_heads", 0), x.Shape[x.Rank()-1]/max(width, 1))
	return rotateInput(b, n, b.Gather(cos, 0, positions), b.Gather(sin, 0, positions), heads, width)
}

// rotateInput turns input 0, whose heads are joined if it has rank 3. Without the attribute and a width, whole heads turn.
func rotateInput(b *builder, n *node, cos, sin value, heads, width int) value {
	x := n.input(0)
	if x.Rank() != 4 {
		x = b.splitHeads(x, heads)
	}
	if width = cmp.Or(n.int("rotary_embedding_dim", 0), width, x.Shape[3]); cos.Rank() != 3 || sin.Rank() != 3 || width%2 != 0 {
		failf("cosines %v and sines %v cannot turn %d elements of %v", cos.Shape, sin.Shape, width, x.Shape)
	}
	y := b.rotate(x, b.Narrow(cos, 2, 0, width/2), b.Narrow(sin, 2, 0, width/2), n.flag("interleaved", false))
	if n.input(0).Rank() == 3 {
		return b.joinHeads(y)
	}
	return y
}

// rotate turns the first pairs of each head by angles [batch, positions, pairs].
// A pair is two neighbours if interleaved, and otherwise an element from each half.
func (b *builder) rotate(x, cos, sin value, interleaved bool) value {
	pairs := cos.Shape[2]
	z := phasors{b.Narrow(x, 3, 0, pairs), b.Narrow(x, 3, pairs, pairs)}
	if interleaved {
		z = phasors{b.SliceAxis(x, 3, 0, 2, pairs), b.SliceAxis(x, 3, 1, 2, pairs)}
	}
	z = b.complexProduct(b.Mul, z, phasors{b.unsqueeze(cos, 1), b.unsqueeze(sin, 1)})
	rest := b.Narrow(x, 3, 2*pairs, x.Shape[3]-2*pairs)
	if interleaved {
		return b.Concat(3, b.Reshape(b.stackLast(z.re, z.im), x.Shape.With(3, 2*pairs)), rest)
	}
	return b.Concat(3, z.re, z.im, rest)
}
