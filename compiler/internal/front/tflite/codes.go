package tflite

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("DEQUANTIZE", asStored, func(o *op) value { return o.real(o.args[0], o.inputs[0]) })
	define("QUANTIZE", asStored, func(o *op) value {
		if o.inputs[0].isQuantized() {
			return o.recoded(o.args[0], o.inputs[0], o.outputs[0])
		}
		return o.coded(o.args[0], o.outputs[0])
	})
}

func (t *declared) isQuantized() bool { return t != nil && len(t.scales) > 0 }

// scale is for a tensor that must have just one.
func (t *declared) scale() float64 {
	if len(t.scales) != 1 {
		graph.Failf("tensor %q has %d scales, where it needs one", t.name, len(t.scales))
	}
	return t.scales[0]
}

// zero is the element that stands for 0.
func (t *declared) zero() int { return append(slices.Clip(t.zeros), 0)[0] }

// single rounds as a float32 does, where TensorFlow Lite finds a factor in those.
func single(x float64) float64 { return float64(float32(x)) }

// parameters returns t's scales and zero points, in a form that broadcasts.
func (o *op) parameters(t *declared) (scales, zeros value) {
	var shape tensor.Shape
	if len(t.scales) > 1 {
		shape = slices.Repeat(tensor.Shape{1}, len(t.shape)).With(t.axis, len(t.scales))
	} else {
		t.scale()
	}
	return o.Table(tensor.Float32, shape, func(i int) float64 { return t.scales[i] }),
		o.Table(t.dtype, shape, func(i int) float64 { return float64(t.zeros[i]) })
}

// real returns the numbers that x, a value of t, stands for. It may be nil.
func (o *op) real(x value, t *declared) value {
	if x == nil || !t.isQuantized() {
		return x
	}
	scales, zeros := o.parameters(t)
	return o.Dequantize(x, scales, zeros)
}

// coded returns t's codes for floats.
func (o *op) coded(x value, t *declared) value {
	scales, zeros := o.parameters(t)
	return o.Saturate(o.Add(o.roundAway(o.Div(x, scales)), o.Cast(zeros, tensor.Float32)), t.dtype)
}

// roundAway takes ties away from zero.
func (o *op) roundAway(x value) value {
	nearest := o.Apply(graph.Round, x)
	isTie := o.Equal(o.Apply(graph.Abs, o.Sub(x, nearest)), o.Scalar(x, 0.5))
	return o.Where(isTie, o.Add(x, o.Where(o.Less(x, o.Scalar(x, 0)), o.Scalar(x, -0.5), o.Scalar(x, 0.5))), nearest)
}

func codesOf(t *declared) fixed.Codes { return fixed.CodesOf(t.dtype, t.zero()) }

// centered returns input i as int32, less its zero point.
func (o *op) centered(i int) value { return o.fixed.Centered(o.args[i], o.inputs[i].zero()) }

// recoded turns codes of one tensor into those of another.
func (o *op) recoded(x value, from, to *declared) value {
	if from.dtype == to.dtype && slices.Equal(from.scales, to.scales) && slices.Equal(from.zeros, to.zeros) {
		return x
	}
	return o.fixed.ToCodes(o.fixed.Centered(x, from.zero()), fixed.Factor(from.scale()/to.scale()), codesOf(to))
}

// An activation is one that a layer may end with.
type activation int

const (
	linear activation = iota
	relu
	reluFromMinus1To1
	relu6
	tanh
)

func (o *op) activationAt(field int) activation { return activation(o.options.enum(field)) }

func (a activation) bounds() (low, high float64) {
	bounds := [...][2]float64{linear: {math.Inf(-1), math.Inf(1)}, relu: {0, math.Inf(1)}, {-1, 1}, {0, 6}}
	if int(a) >= len(bounds) {
		graph.Failf("its fused activation %d is not supported", a)
	}
	return bounds[a][0], bounds[a][1]
}

// activated applies an activation to plain numbers.
func (o *op) activated(x value, a activation) value {
	switch a {
	case linear:
		return x
	case relu:
		return o.Relu(x)
	case tanh:
		return o.Apply(graph.Tanh, x)
	}
	low, high := a.bounds()
	return o.Clamp(x, low, high)
}

// codesWithin returns those of the node's result that lie between two numbers.
func (o *op) codesWithin(low, high float64) fixed.Codes {
	codes := codesOf(o.outputs[0])
	nearest := func(x float64) int {
		code := float64(codes.Zero) + math.Round(single(x/o.outputs[0].scale()))
		return int(min(max(code, float64(codes.Low)), float64(codes.High)))
	}
	codes.Low, codes.High = nearest(low), nearest(high)
	return codes
}

// tabulated turns a function of each element into a table. One of 16-bit codes is interpolated.
func (o *op) tabulated(build func(o *op) []value) value {
	from, to := o.inputs[0], o.outputs[0]
	within := func(b *graph.Builder) *op {
		return &op{Builder: o.Beside(b), node: o.node, fixed: fixed.Builder{Builder: b}}
	}
	apply := func(own *op, x value) value {
		own.args = []value{x}
		return build(own)[0]
	}
	if graph.IsCode(from.dtype) {
		return o.fixed.Tabulated(o.args[0], func(b *graph.Builder, codes value) value {
			own := within(b)
			return own.coded(apply(own, own.real(codes, from)), to)
		})
	}
	const samples, span = 1025, 1<<16 - 1
	inputs := tensor.New(tensor.Float32, tensor.Shape{samples})
	for i := range samples {
		inputs.SetFloat(i, from.scale()*(math.MinInt16+span*float64(i)/(samples-1)-float64(from.zero())))
	}
	results := fixed.Evaluate(inputs, func(b *graph.Builder, x value) value { return apply(within(b), x) })
	return o.fixed.Narrow(o.fixed.Interpolated(o.Cast(o.args[0], tensor.Int32), func(place float64) float64 {
		return results.Float(int(place*(samples-1)))*(span+1)/span/to.scale() + float64(to.zero())
	}), codesOf(to))
}
