package ops

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// Activation is a function of each element, such as (*Builder).Relu.
type Activation func(b *Builder, x value) value

// Hardmax gives 1 for the first maximum along an axis, and 0 elsewhere.
func (b *Builder) Hardmax(x value, axis int) value {
	if x.Shape.IsEmpty() {
		return x
	}
	return b.Cast(b.Equal(b.Reduce(graph.ArgMax, x, axis), b.Coordinate(x.Shape, axis)), x.DType)
}

// Relu replaces negative elements by zero.
func (b *Builder) Relu(x value) value { return b.Apply(graph.Maximum, x, b.Scalar(x, 0)) }

// belowZero replaces x's negative elements by those of other.
func (b *Builder) belowZero(x, other value) value {
	return b.Where(b.Less(x, b.Scalar(x, 0)), other, x)
}

// LeakyRelu multiplies negative elements by alpha.
func (b *Builder) LeakyRelu(x value, alpha float64) value { return b.belowZero(x, b.Scale(x, alpha)) }

// ThresholdedRelu replaces the elements that are not above alpha by zero.
func (b *Builder) ThresholdedRelu(x value, alpha float64) value {
	return b.Where(b.Less(b.Scalar(x, alpha), x), x, b.Scalar(x, 0))
}

// Elu is alpha*(exp(x) - 1) below zero.
func (b *Builder) Elu(x value, alpha float64) value {
	return b.belowZero(x, b.Scale(b.Shift(b.Apply(graph.Exp, x), -1), alpha))
}

// HardSigmoid holds alpha*x + beta between 0 and 1.
func (b *Builder) HardSigmoid(x value, alpha, beta float64) value {
	return b.Clamp(b.Shift(b.Scale(x, alpha), beta), 0, 1)
}

// Softplus is log(1 + exp(x)), in a form that does not overflow.
func (b *Builder) Softplus(x value) value {
	return b.Add(b.Relu(x), b.Apply(graph.Log1p, b.Apply(graph.Exp, b.Apply(graph.Neg, b.Apply(graph.Abs, x)))))
}

// Softsign is x / (1 + |x|).
func (b *Builder) Softsign(x value) value { return b.Div(x, b.Shift(b.Apply(graph.Abs, x), 1)) }

// Gelu is x times the normal distribution's share below x.
func (b *Builder) Gelu(x value) value { return b.Apply(graph.Gelu, x) }

// GeluTanh approximates Gelu with tanh.
func (b *Builder) GeluTanh(x value) value {
	slope := math.Sqrt(2 / math.Pi)
	inner := b.Mul(x, b.Shift(b.Scale(b.Mul(x, x), 0.044715*slope), slope))
	return b.Mul(b.Scale(x, 0.5), b.Shift(b.Apply(graph.Tanh, inner), 1))
}

// LogSoftmax is the logarithm of Softmax, in a form that does not overflow. The greatest element's term, which is 1,
// is kept out of the sum, or a near certainty would come out as exactly 0.
func (b *Builder) LogSoftmax(x value, axis int) value {
	shifted := b.Sub(x, b.Reduce(graph.Max, x, axis))
	isLess := b.Differs(shifted, b.Scalar(x, 0))
	lesser := b.Reduce(graph.Sum, b.KeepWhere(isLess, b.Apply(graph.Exp, shifted), 0), axis)
	greatest := b.Reduce(graph.Sum, b.Cast(b.Apply(graph.Not, isLess), x.DType), axis)
	return b.Sub(shifted, b.Apply(graph.Log1p, b.Add(lesser, b.Shift(greatest, -1))))
}

// PRelu multiplies the negative elements by slopes that broadcast to x.
func (b *Builder) PRelu(x, slope value) value { return b.belowZero(x, b.Mul(x, slope)) }

// Selu is Elu times gamma.
func (b *Builder) Selu(x value, alpha, gamma float64) value { return b.Scale(b.Elu(x, alpha), gamma) }

// Celu is alpha*(exp(x/alpha) - 1) below zero.
func (b *Builder) Celu(x value, alpha float64) value {
	return b.belowZero(x, b.Scale(b.Shift(b.Apply(graph.Exp, b.Scale(x, 1/alpha)), -1), alpha))
}

// Swish is x times the sigmoid of alpha*x.
func (b *Builder) Swish(x value, alpha float64) value {
	return b.Mul(x, b.Apply(graph.Sigmoid, b.Scale(x, alpha)))
}

// HardSwish is x times x/6 + 1/2, which is held between 0 and 1.
func (b *Builder) HardSwish(x value) value { return b.Mul(x, b.HardSigmoid(x, 1.0/6, 0.5)) }

// Mish is x times the tanh of its Softplus.
func (b *Builder) Mish(x value) value { return b.Mul(x, b.Apply(graph.Tanh, b.Softplus(x))) }

// Softmax scales the exponentials along an axis so that they sum to 1.
func (b *Builder) Softmax(x value, axis int) value { return b.Node(graph.Softmax{Axis: axis}, x)[0] }
