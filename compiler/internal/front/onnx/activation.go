package onnx

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func init() {
	define("Relu", 1, onInput((*builder).Relu))
	define("Sigmoid", 1, unary(graph.Sigmoid))
	define("Tanh", 1, unary(graph.Tanh))
	define("LeakyRelu", 1, withAlpha((*builder).LeakyRelu, 0.01))
	define("PRelu", 1, prelu)
	define("ThresholdedRelu", 1, withAlpha((*builder).ThresholdedRelu, 1))
	define("Elu", 1, withAlpha((*builder).Elu, 1))
	define("Selu", 1, selu)
	define("Celu", 12, withAlpha((*builder).Celu, 1))
	define("HardSigmoid", 1, func(b *builder, n *node) value {
		return b.HardSigmoid(n.input(0), n.float("alpha", 0.2), n.float("beta", 0.5))
	})
	define("HardSwish", 14, onInput((*builder).HardSwish))
	define("Swish", 24, withAlpha((*builder).Swish, 1))
	define("Mish", 18, onInput((*builder).Mish))
	define("Softplus", 1, onInput((*builder).Softplus))
	define("Softsign", 1, onInput((*builder).Softsign))
	define("Gelu", 20, gelu)
	define("GeGLU", 29, gated(gelu))
	define("SwiGLU", 28, gated(withAlpha((*builder).Swish, 1)))
	define("Clip", 1, clipByAttributes)
	define("Clip", 11, clip)
	define("Softmax", 1, alongSoftmaxAxis((*builder).Softmax))
	define("LogSoftmax", 1, alongSoftmaxAxis((*builder).LogSoftmax))
}

// prelu takes, before opset 7, a vector of slopes as one for each channel.
func prelu(b *builder, n *node) value {
	x, slope := n.input(0), n.input(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() > 1 && sym.Equal(slope.Count(), x.Shape[1]) {
		slope = b.PerChannel(slope, x)
	}
	return b.PRelu(x, slope)
}

func selu(b *builder, n *node) value {
	alpha, gamma := 1.6732632423543772, 1.0507009873554805
	if n.opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return b.Selu(n.input(0), n.float("alpha", alpha), n.float("gamma", gamma))
}

func withAlpha(f func(b *builder, x value, alpha float64) value, fallback float64) func(*builder, *node) value {
	return func(b *builder, n *node) value { return f(b, n.input(0), n.float("alpha", fallback)) }
}

func gelu(b *builder, n *node) value {
	if n.choice("approximate", "none", "tanh") == "tanh" {
		return b.GeluTanh(n.input(0))
	}
	return b.Gelu(n.input(0))
}

// clipByAttributes also takes integers, as old exports give it. The default bounds lie outside their range.
func clipByAttributes(b *builder, n *node) value {
	x := n.input(0)
	limit := func(op graph.ScalarOp, name string, fallback float64) {
		if bound := n.float(name, fallback); x.DType.IsFloat() || math.Abs(bound) < math.MaxInt64 {
			x = b.Apply(op, x, b.Scalar(x, bound))
		}
	}
	limit(graph.Maximum, "min", -math.MaxFloat32)
	limit(graph.Minimum, "max", math.MaxFloat32)
	return x
}

func clip(b *builder, n *node) value {
	x := n.input(0)
	if n.has(1) {
		x = b.Apply(graph.Maximum, x, b.Single(n.input(1)))
	}
	if n.has(2) {
		x = b.Apply(graph.Minimum, x, b.Single(n.input(2)))
	}
	return x
}

// alongSoftmaxAxis applies f along the node's axis. Before opset 13, that axis and all after it count as one.
func alongSoftmaxAxis(f func(b *builder, x value, axis int) value) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		if n.opset >= 13 {
			return f(b, x, n.axis("axis", -1, x.Rank()))
		}
		axis := n.axis("axis", min(1, x.Rank()-1), x.Rank())
		if x.Shape[axis+1:].IsSingle() {
			return f(b, x, axis)
		}
		merged := b.Shaped(x, x.Shape[:axis], x.Shape[axis:].Count())
		return b.Reshape(f(b, merged, axis), x.Shape)
	}
}

// gated multiplies the second input by an activation of the first.
func gated(activate func(*builder, *node) value) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		if !n.input(0).Shape.Equal(n.input(1).Shape) {
			failf("the gate is %v, but the value is %v", n.input(0).Shape, n.input(1).Shape)
		}
		return b.Mul(activate(b, n), n.input(1))
	}
}
