package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The fused layers that ONNX Runtime's optimisers write. They are taken apart, and fused again as any others are.
func init() {
	define("com.microsoft.Gelu", 1, func(b *builder, n *node) value { return b.gelu(n.input(0)) })
	define("com.microsoft.BiasGelu", 1, func(b *builder, n *node) value { return b.gelu(b.Add(n.input(0), n.input(1))) })
	define("com.microsoft.FastGelu", 1, func(b *builder, n *node) value { return b.geluTanh(b.plus(n.input(0), n.optional(1))) })
	define("com.microsoft.QuickGelu", 1, func(b *builder, n *node) value {
		return b.Mul(n.input(0), b.Apply(graph.Sigmoid, b.scale(n.input(0), n.float("alpha", 1.702))))
	})
	define("com.microsoft.FusedMatMul", 1, fusedMatMul)
	define("com.microsoft.FusedGemm", 1, func(b *builder, n *node) value {
		y := b.delegate(n, "Gemm", n.input(0), n.input(1), n.optional(2))
		return fusedActivation(b, n, y, n.float("activation_alpha", 0), n.float("activation_beta", n.float("activation_gamma", 0)))
	})
	define("com.microsoft.FusedConv", 1, func(b *builder, n *node) value {
		y := b.plus(b.delegate(n, "Conv", n.input(0), n.input(1), n.optional(2)), n.optional(3))
		parameters := append(n.floats("activation_params"), 0, 0)
		return fusedActivation(b, n, y, parameters[0], parameters[1])
	})

	// ONNX Runtime puts this one in the default domain.
	define("SimplifiedLayerNormalization", 1, func(b *builder, n *node) value {
		return b.delegate(n, "RMSNormalization", n.input(0), n.input(1))
	})
	defineMulti("com.microsoft.SkipLayerNormalization", 1, func(b *builder, n *node) []value {
		sum := b.plus(b.Add(n.input(0), n.input(1)), n.optional(4))
		return []value{b.plus(normalizeLast(b, n, sum, n.input(2), true), n.optional(3)), nil, nil, sum}
	})
	defineMulti("com.microsoft.SkipSimplifiedLayerNormalization", 1, func(b *builder, n *node) []value {
		sum := b.plus(b.Add(n.input(0), n.input(1)), n.optional(3))
		return []value{normalizeLast(b, n, sum, n.input(2), false), nil, nil, sum}
	})
	defineMulti("com.microsoft.EmbedLayerNormalization", 1, embedLayerNormalization)
}

func fusedMatMul(b *builder, n *node) value {
	operand := func(i int, name string) value {
		x := n.input(i)
		if n.flag("transBatch"+name, false) && x.Rank() > 2 {
			x = b.moveAxis(x, 0, x.Rank()-2)
		}
		if n.flag("trans"+name, false) && x.Rank() > 1 {
			x = b.moveAxis(x, x.Rank()-1, x.Rank()-2)
		}
		return x
	}
	return b.scale(b.matMul(operand(0, "A"), operand(1, "B")), n.float("alpha", 1))
}

func fusedActivation(b *builder, n *node, x value, first, second float64) value {
	switch name := n.string("activation", ""); name {
	case "":
		return x
	case "Clip":
		return b.clamp(x, first, second)
	case "HardSwish":
		return b.delegate(n, name, x)
	case "Selu":
		return b.scale(b.elu(x, first), second)
	case "ParametricSoftplus":
		return b.scale(b.softplus(b.scale(x, second)), first)
	default:
		return namedActivation(name, func(float64) float64 { return first }, func(float64) float64 { return second })(b, x)
	}
}

func normalizeLast(b *builder, n *node, x, gain value, centered bool) value {
	return b.Mul(b.normalize(x, []int{axisOf(-1, x.Rank())}, n.float("epsilon", 1e-12), centered), gain)
}

func embedLayerNormalization(b *builder, n *node) []value {
	words := n.inputOfRank(0, 2)
	positions := n.optional(8)
	if positions == nil {
		positions = b.iota(words.Shape[1])
	}
	sum := b.Add(b.Gather(n.input(2), 0, words), b.Gather(n.input(3), 0, positions))
	if n.has(1) {
		sum = b.Add(sum, b.Gather(n.input(4), 0, n.input(1)))
	}
	lengths := b.full(tensor.Int32, words.Shape[:1], 0)
	if n.has(7) {
		mask := n.inputOfRank(7, 2)
		lengths = b.flat(b.Reduce(graph.Sum, b.Cast(b.equal(mask, b.Scalar(mask, 1)), tensor.Int32), 1))
	}
	return []value{b.Add(normalizeLast(b, n, sum, n.input(5), true), n.input(6)), lengths, sum}
}
