package onnx

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Relu", 1, func(b *builder, n *node) value { return b.relu(n.input(0)) })
	define("Sigmoid", 1, unary(graph.Sigmoid))
	define("Tanh", 1, unary(graph.Tanh))
	define("LeakyRelu", 1, func(b *builder, n *node) value { return b.leakyRelu(n.input(0), n.float("alpha", 0.01)) })
	define("PRelu", 1, prelu)
	define("ThresholdedRelu", 1, func(b *builder, n *node) value { return b.thresholdedRelu(n.input(0), n.float("alpha", 1)) })
	define("Elu", 1, func(b *builder, n *node) value { return b.elu(n.input(0), n.float("alpha", 1)) })
	define("Selu", 1, selu)
	define("Celu", 12, celu)
	define("HardSigmoid", 1, func(b *builder, n *node) value {
		return b.hardSigmoid(n.input(0), n.float("alpha", 0.2), n.float("beta", 0.5))
	})
	define("HardSwish", 14, func(b *builder, n *node) value { return b.Mul(n.input(0), b.hardSigmoid(n.input(0), 1.0/6, 0.5)) })
	define("Swish", 24, swish)
	define("Mish", 18, func(b *builder, n *node) value { return b.Mul(n.input(0), b.Apply(graph.Tanh, b.softplus(n.input(0)))) })
	define("Softplus", 1, func(b *builder, n *node) value { return b.softplus(n.input(0)) })
	define("Softsign", 1, func(b *builder, n *node) value { return b.softsign(n.input(0)) })
	define("Gelu", 20, gelu)
	define("Clip", 1, clipByAttributes)
	define("Clip", 11, clip)
	define("Softmax", 1, alongSoftmaxAxis((*builder).softmax))
	define("LogSoftmax", 1, alongSoftmaxAxis((*builder).logSoftmax))
}

func (b *builder) relu(x value) value { return b.Apply(graph.Maximum, x, b.Scalar(x, 0)) }

// belowZero replaces x's negative elements by those of other.
func (b *builder) belowZero(x, other value) value {
	return b.where(b.less(x, b.Scalar(x, 0)), other, x)
}

func (b *builder) leakyRelu(x value, alpha float64) value { return b.belowZero(x, b.scale(x, alpha)) }

func (b *builder) thresholdedRelu(x value, alpha float64) value {
	return b.where(b.less(b.Scalar(x, alpha), x), x, b.Scalar(x, 0))
}

func (b *builder) elu(x value, alpha float64) value {
	return b.belowZero(x, b.scale(b.shift(b.Apply(graph.Exp, x), -1), alpha))
}

func (b *builder) hardSigmoid(x value, alpha, beta float64) value {
	return b.clamp(b.shift(b.scale(x, alpha), beta), 0, 1)
}

// softplus is log(1 + exp(x)), in a form that does not overflow.
func (b *builder) softplus(x value) value {
	return b.Add(b.relu(x), b.Apply(graph.Log1p, b.Apply(graph.Exp, b.Apply(graph.Neg, b.Apply(graph.Abs, x)))))
}

func (b *builder) softsign(x value) value { return b.Div(x, b.shift(b.Apply(graph.Abs, x), 1)) }

func (b *builder) gelu(x value) value { return b.Apply(graph.Gelu, x) }

func (b *builder) geluTanh(x value) value {
	slope := math.Sqrt(2 / math.Pi)
	inner := b.Mul(x, b.shift(b.scale(b.Mul(x, x), 0.044715*slope), slope))
	return b.Mul(b.scale(x, 0.5), b.shift(b.Apply(graph.Tanh, inner), 1))
}

func (b *builder) logSoftmax(x value, axis int) value {
	shifted := b.Sub(x, b.Reduce(graph.Max, x, axis))
	return b.Sub(shifted, b.Apply(graph.Log, b.Reduce(graph.Sum, b.Apply(graph.Exp, shifted), axis)))
}

// prelu takes, before opset 7, a vector of slopes as one for each channel.
func prelu(b *builder, n *node) value {
	x, slope := n.input(0), n.input(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() > 1 && slope.Count() == x.Shape[1] {
		slope = b.PerChannel(slope, x)
	}
	return b.belowZero(x, b.Mul(x, slope))
}

func selu(b *builder, n *node) value {
	alpha, gamma := 1.6732632423543772, 1.0507009873554805
	if n.opset < 6 {
		alpha, gamma = 1.6732, 1.0507
	}
	return b.scale(b.elu(n.input(0), n.float("alpha", alpha)), n.float("gamma", gamma))
}

func celu(b *builder, n *node) value {
	x, alpha := n.input(0), n.float("alpha", 1)
	return b.belowZero(x, b.scale(b.shift(b.Apply(graph.Exp, b.scale(x, 1/alpha)), -1), alpha))
}

func swish(b *builder, n *node) value {
	x := n.input(0)
	return b.Mul(x, b.Apply(graph.Sigmoid, b.scale(x, n.float("alpha", 1))))
}

func gelu(b *builder, n *node) value {
	if n.choice("approximate", "none", "tanh") == "tanh" {
		return b.geluTanh(n.input(0))
	}
	return b.gelu(n.input(0))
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
		x = b.Apply(graph.Maximum, x, b.single(n.input(1)))
	}
	if n.has(2) {
		x = b.Apply(graph.Minimum, x, b.single(n.input(2)))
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
		if x.Shape[axis+1:].Count() == 1 {
			return f(b, x, axis)
		}
		merged := b.Reshape(x, slices.Concat(x.Shape[:axis], tensor.Shape{x.Shape[axis:].Count()}))
		return b.Reshape(f(b, merged, axis), x.Shape)
	}
}
