package tflite

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	for name, scalarOp := range map[string]graph.ScalarOp{
		"NEG": graph.Neg, "FLOOR": graph.Floor, "CEIL": graph.Ceil, "ROUND": graph.Round, "SQRT": graph.Sqrt,
		"EXP": graph.Exp, "LOG": graph.Log, "SIN": graph.Sin, "COS": graph.Cos,
	} {
		define(name, oneReal, func(o *op) value { return o.Apply(scalarOp, o.args[0]) })
	}
	for name, f := range map[string]ops.Activation{
		"SIGN":   (*ops.Builder).Sign,
		"SQUARE": func(b *ops.Builder, x value) value { return b.Mul(x, x) },
		"RSQRT":  func(b *ops.Builder, x value) value { return b.Reciprocal(b.Apply(graph.Sqrt, x)) },
		"ELU":    func(b *ops.Builder, x value) value { return b.Elu(x, 1) },
	} {
		define(name, oneReal, func(o *op) value { return f(o.Builder, o.args[0]) })
	}
	define("GELU", oneReal, func(o *op) value {
		if o.options.flag(0) {
			return o.GeluTanh(o.args[0])
		}
		return o.Gelu(o.args[0])
	})
	for name, bounds := range map[string][2]float64{
		"RELU": {0, math.Inf(1)}, "RELU6": {0, 6}, "RELU_N1_TO_1": {-1, 1}, "RELU_0_TO_1": {0, 1},
	} {
		define(name, asStored, func(o *op) value { return o.clamped(bounds[0], bounds[1]) })
	}
	define("ABS", asStored, func(o *op) value {
		if !o.inputs[0].isQuantized() {
			return o.Apply(graph.Abs, o.args[0])
		}
		return o.result(o.Apply(graph.Abs, o.centered(0)), o.inputs[0].scale(), linear)
	})
	define("LEAKY_RELU", asStored, func(o *op) value {
		if !o.inputs[0].isQuantized() {
			return o.LeakyRelu(o.args[0], o.options.float(0))
		}
		return o.bent(o.centered(0), o.options.float(0))
	})
	define("HARD_SWISH", asStored, hardSwish)
	define("LOGISTIC", asStored, func(o *op) value { return o.squashed(graph.Sigmoid, o.fixed.Sigmoid16) })
	define("TANH", asStored, func(o *op) value { return o.squashed(graph.Tanh, o.fixed.Tanh16) })
	define("SOFTMAX", asStored, softmax)
	define("LOG_SOFTMAX", reals, func(o *op) value { return o.LogSoftmax(o.args[0], o.args[0].Rank()-1) })
	define("L2_NORMALIZATION", reals, func(o *op) value {
		const leastNorm = 1e-6
		norm := o.ReduceL2(o.args[0], []int{o.args[0].Rank() - 1})
		return o.Div(o.args[0], o.Apply(graph.Maximum, norm, o.Scalar(norm, leastNorm)))
	})
}

// unit is the step of the 16-bit results that stand for shares.
const unit = 1.0 / (1 << 15)

func (o *op) clamped(low, high float64) value {
	switch {
	case o.inputs[0].isQuantized():
		factor := fixed.Factor(single(o.inputs[0].scale() / o.outputs[0].scale()))
		return o.fixed.ToCodes(o.centered(0), factor, o.codesWithin(low, high))
	case math.IsInf(high, 1):
		return o.Relu(o.args[0])
	}
	return o.Clamp(o.args[0], low, high)
}

func (o *op) squashed(function graph.ScalarOp, on16Bits func(value, float64) value) value {
	if o.args[0].DType == tensor.Int16 {
		return o.result(on16Bits(o.centered(0), o.inputs[0].scale()), unit, linear)
	}
	return o.build(operator{oneReal, func(o *op) []value { return []value{o.Apply(function, o.args[0])} }})[0]
}

// hardSwish follows the 16-bit arithmetic in which TensorFlow Lite takes 8-bit codes.
func hardSwish(o *op) value {
	if !graph.IsCode(o.args[0].DType) {
		return o.build(operator{oneReal, func(o *op) []value { return []value{o.HardSwish(o.args[0])} }})[0]
	}
	const spareBits, one = 7, 1 << 15
	from, to, fine := o.inputs[0], o.outputs[0], o.inputs[0].scale()/(1<<spareBits)
	toOutput, toGate := fixed.MultiplierOf(single(fine/to.scale())), fixed.MultiplierOf(single(fine*one/3))
	return o.fixed.Tabulated(o.args[0], func(own *graph.Builder, codes value) value {
		b := fixed.Builder{Builder: own}
		times := func(x value, m fixed.Multiplier) value {
			fraction := min((int(m.Fraction)+one)>>16, one-1)
			return b.With(graph.ShiftRight, b.With(graph.Add, b.With(graph.Mul, x, fraction), one/2), 15)
		}
		doubled := func(x value, count int) value {
			return b.Cast(b.Saturate(b.With(graph.ShiftLeft, x, min(max(count, 0), 15)), tensor.Int16), tensor.Int32)
		}
		x := b.With(graph.ShiftLeft, b.Centered(codes, from.zero()), spareBits)
		gate := doubled(times(doubled(x, toGate.Exponent-1), toGate), min(toGate.Exponent, 1))
		gate = b.With(graph.ShiftRight, b.With(graph.Add, b.Halved(gate, max(-toGate.Exponent, 0)), one), 1)
		y := b.Halved(b.With(graph.Div, b.Mul(gate, times(x, toOutput)), one), -toOutput.Exponent)
		return b.Narrow(b.With(graph.Add, y, to.zero()), codesOf(to))
	})
}

func softmax(o *op) value {
	x, beta := o.args[0], o.options.float(0)
	switch last := x.Rank() - 1; {
	case !o.inputs[0].isQuantized():
		return o.Softmax(o.Scale(x, beta), last)
	case o.frame.options.FloatSoftmax:
		return o.coded(o.Softmax(o.Scale(o.real(x, o.inputs[0]), beta), last), o.outputs[0])
	case graph.IsCode(x.DType):
		return o.fixed.Softmax(x, last, beta*o.inputs[0].scale(), o.outputs[0].scale(), codesOf(o.outputs[0]))
	default:
		return o.result(o.fixed.Softmax16(x, last, beta*o.inputs[0].scale()), unit, linear)
	}
}
