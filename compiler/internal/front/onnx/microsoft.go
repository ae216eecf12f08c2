package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The fused layers that ONNX Runtime's optimisers write. They are taken apart, and fused again as any others are.
func init() {
	define("com.microsoft.Gelu", 1, func(b *builder, n *node) value { return b.Gelu(n.input(0)) })
	define("com.microsoft.BiasGelu", 1, func(b *builder, n *node) value {
		return b.Gelu(b.Add(n.input(0), n.input(1)))
	})
	define("com.microsoft.FastGelu", 1, func(b *builder, n *node) value {
		return b.GeluTanh(b.Plus(n.input(0), n.optional(1)))
	})
	define("com.microsoft.QuickGelu", 1, func(b *builder, n *node) value {
		return b.Mul(n.input(0), b.Apply(graph.Sigmoid, b.Scale(n.input(0), n.float("alpha", 1.702))))
	})
	define("com.microsoft.FusedMatMul", 1, fusedMatMul)
	define("com.microsoft.FusedGemm", 1, func(b *builder, n *node) value {
		y := delegate(b, n, "Gemm", n.input(0), n.input(1), n.optional(2))
		beta := n.float("activation_beta", n.float("activation_gamma", 0))
		return fusedActivation(b, n, y, n.float("activation_alpha", 0), beta)
	})
	define("com.microsoft.FusedConv", 1, func(b *builder, n *node) value {
		y := b.Plus(delegate(b, n, "Conv", n.input(0), n.input(1), n.optional(2)), n.optional(3))
		parameters := append(n.floats("activation_params"), 0, 0)
		return fusedActivation(b, n, y, parameters[0], parameters[1])
	})

	// ONNX Runtime puts this one in the default domain.
	define("SimplifiedLayerNormalization", 1, func(b *builder, n *node) value {
		return delegate(b, n, "RMSNormalization", n.input(0), n.input(1))
	})
	defineMulti("com.microsoft.SkipLayerNormalization", 1, func(b *builder, n *node) []value {
		sum := b.Plus(b.Add(n.input(0), n.input(1)), n.optional(4))
		return []value{b.Plus(normalizeLast(b, n, sum, n.input(2), true), n.optional(3)), nil, nil, sum}
	})
	defineMulti("com.microsoft.SkipSimplifiedLayerNormalization", 1, func(b *builder, n *node) []value {
		sum := b.Plus(b.Add(n.input(0), n.input(1)), n.optional(3))
		return []value{normalizeLast(b, n, sum, n.input(2), false), nil, nil, sum}
	})
	defineMulti("com.microsoft.EmbedLayerNormalization", 1, embedLayerNormalization)
}

func fusedMatMul(b *builder, n *node) value {
	operand := func(i int, name string) value {
		x := n.input(i)
		if n.flag("transBatch"+name, false) && x.Rank() > 2 {
			x = b.MoveAxis(x, 0, x.Rank()-2)
		}
		if n.flag("trans"+name, false) && x.Rank() > 1 {
			x = b.MoveAxis(x, x.Rank()-1, x.Rank()-2)
		}
		return x
	}
	return b.Scale(b.Dot(operand(0, "A"), operand(1, "B")), n.float("alpha", 1))
}

func fusedActivation(b *builder, n *node, x value, first, second float64) value {
	switch name := n.string("activation", ""); name {
	case "":
		return x
	case "Clip":
		return b.Clamp(x, first, second)
	case "HardSwish":
		return delegate(b, n, name, x)
	case "Selu":
		return b.Scale(b.Elu(x, first), second)
	case "ParametricSoftplus":
		return b.Scale(b.Softplus(b.Scale(x, second)), first)
	default:
		fixed := func(given float64) func(float64) float64 { return func(float64) float64 { return given } }
		return namedActivation(name, fixed(first), fixed(second))(b, x)
	}
}

func normalizeLast(b *builder, n *node, x, gain value, centered bool) value {
	return b.Mul(b.Normalize(x, []int{ops.AxisOf(-1, x.Rank())}, n.float("epsilon", 1e-12), centered), gain)
}

func embedLayerNormalization(b *builder, n *node) []value {
	words := n.inputOfRank(0, 2)
	positions := n.optional(8)
	if positions == nil {
		positions = b.Iota(words.Shape[1])
	}
	sum := b.Add(b.Gather(n.input(2), 0, words), b.Gather(n.input(3), 0, positions))
	if n.has(1) {
		sum = b.Add(sum, b.Gather(n.input(4), 0, n.input(1)))
	}
	lengths := b.Full(tensor.Int32, words.Shape[:1], 0)
	if n.has(7) {
		mask := n.inputOfRank(7, 2)
		lengths = b.Flat(b.Reduce(graph.Sum, b.Cast(b.Equal(mask, b.Scalar(mask, 1)), tensor.Int32), 1))
	}
	return []value{b.Add(normalizeLast(b, n, sum, n.input(5), true), n.input(6)), lengths, sum}
}
