package tflite

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("UNIDIRECTIONAL_SEQUENCE_LSTM", asStored, func(o *op) value {
		const timeMajorField, diagonalField = 3, 5
		if o.options.flag(diagonalField) {
			graph.Failf("diagonal recurrent weights are not supported")
		}
		isTimeMajor := o.options.flag(timeMajorField)
		return o.timeMajor(o.lstm(o.timeMajor(o.args[0], isTimeMajor)), isTimeMajor)
	})
	define("LSTM", asStored, func(o *op) value {
		if kernelField := 3; o.options.flag(kernelField) {
			graph.Failf("the basic kernel is not supported")
		}
		return o.Squeeze(o.lstm(o.Unsqueeze(o.args[0], 0)), 0)
	})
}

// The gates, in the order of their operands.
const (
	inputGate = iota
	forgetGate
	candidate
	outputGate
	gateCount
)

// The places of an LSTM's operands. Where each gate has one, this is that of the first.
const (
	lstmWeights, lstmRecurrence, lstmPeepholes, lstmBiases = 1, 5, 9, 12
	lstmProjection, lstmProjectionBias                     = 16, 17
	lstmHidden, lstmMemory, lstmGains                      = 18, 19, 20
)

// The fields of its options.
const lstmActivationField, memoryClipField, projectionClipField, lstmAsymmetricField = 0, 1, 2, 4

// gates lists those that have weights. An LSTM with no input gate uses what its forget gate leaves.
func (o *op) gates() []int {
	if o.args[lstmWeights+inputGate] == nil {
		return tensor.Axes(gateCount)[forgetGate:]
	}
	return tensor.Axes(gateCount)
}

// joined returns one operand of every gate as a single one, so that a step is one product.
func (o *op) joined(first int) factor {
	var parts []value
	all := new(declared)
	for _, gate := range o.gates() {
		part := o.factor(first + gate)
		if parts, all.dtype, all.shape = append(parts, part.value), part.dtype, part.shape; part.isQuantized() {
			all.scales = append(all.scales, slices.Repeat(part.scales, part.shape[0]/len(part.scales))...)
			all.zeros = append(all.zeros, slices.Repeat(part.zeros, part.shape[0]/len(part.zeros))...)
		}
	}
	return factor{o.Concat(0, parts...), all}
}

// gateOf returns one gate's columns of sums that are joined.
func (o *op) gateOf(sums value, gate int) value {
	width := sums.Shape[1].Fix() / len(o.gates())
	return o.Part(sums, 1, slices.Index(o.gates(), gate)*width, width)
}

// lstm takes [steps, batch, inputs].
func (o *op) lstm(x value) value {
	project, step := (*op).projectFloatGates, (*op).floatStep
	if o.inputs[0].isQuantized() {
		project, step = (*op).projectIntegerGates, (*op).integerStep
	}
	projected := o.overSteps(x, func(rows value) value { return project(o, rows) })
	var first []value
	for _, kept := range o.args[lstmHidden:][:2] {
		first = append(first, o.Shaped(kept, x.Shape[1], sym.Div(kept.Count(), x.Shape[1])))
	}
	last, all := o.Repeat(x.Shape[0], first, func(r *ops.Region, counter value, state []value) (_, _ []value) {
		hidden, memory := step(o.within(r), r.Row(projected, counter, false), state[0], state[1])
		return []value{hidden, memory}, []value{hidden}
	})
	o.assign(lstmHidden, last[0])
	o.assign(lstmMemory, last[1])
	return all[0]
}

func (o *op) isNormalized() bool { return o.optional(lstmGains+forgetGate) != nil }

func (o *op) projectFloatGates(rows value) value {
	sums := o.project(rows, o.joined(lstmWeights), o.options.flag(lstmAsymmetricField))
	if o.isNormalized() {
		return sums
	}
	return o.Add(sums, o.joined(lstmBiases).value)
}

func (o *op) clipped(x value, field int) value {
	if limit := o.options.float(field); limit > 0 {
		return o.Clamp(x, -limit, limit)
	}
	return x
}

func (o *op) floatStep(projected, hidden, memory value) (_, _ value) {
	isAsymmetric, a := o.options.flag(lstmAsymmetricField), o.activationAt(lstmActivationField)
	sums := o.Add(o.project(hidden, o.joined(lstmRecurrence), isAsymmetric), projected)
	gate := func(which int) value {
		x := o.gateOf(sums, which)
		if peephole := o.factor(lstmPeepholes + min(which, candidate)); which != candidate && peephole.value != nil {
			x = o.Add(x, o.Mul(memory, o.real(peephole.value, peephole.declared)))
		}
		if o.isNormalized() {
			const epsilon = 1e-8
			x = o.Add(o.Mul(o.Normalize(x, []int{1}, epsilon, true), o.args[lstmGains+which]), o.args[lstmBiases+which])
		}
		if which == candidate {
			return o.activated(x, a)
		}
		return o.Apply(graph.Sigmoid, x)
	}
	forget := gate(forgetGate)
	input := o.Sub(o.Scalar(forget, 1), forget)
	if o.gates()[0] == inputGate {
		input = gate(inputGate)
	}
	memory = o.clipped(o.Add(o.Mul(forget, memory), o.Mul(input, gate(candidate))), memoryClipField)
	hidden = o.Mul(gate(outputGate), o.activated(memory, a))
	if o.args[lstmProjection] != nil {
		hidden = o.Plus(o.project(hidden, o.factor(lstmProjection), isAsymmetric), o.args[lstmProjectionBias])
		hidden = o.clipped(hidden, projectionClipField)
	}
	return hidden, memory
}

// gateStep is that of the 16-bit codes that the gates' sums are held in.
const gateStep = 1.0 / (1 << 12)

// gateFactors finds each in float32, as TensorFlow Lite does.
func gateFactors(x, w *declared) fixed.Factors {
	f := fixed.Factors{Shape: tensor.Shape{1, len(w.scales)}}
	for _, scale := range w.scales {
		f.List = append(f.List, fixed.MultiplierOf(single(x.scale()*scale)/gateStep))
	}
	return f
}

func (o *op) projectIntegerGates(rows value) value {
	if o.isNormalized() || o.args[lstmPeepholes+forgetGate] != nil || o.inputs[lstmMemory].dtype != tensor.Int16 {
		graph.Failf("an integer LSTM is supported only with a 16-bit memory, and without peepholes or normalisation")
	}
	w := o.joined(lstmWeights)
	sums := o.projectCodes(factor{rows, o.inputs[0]}, w)
	sums = o.Add(sums, o.Cast(o.joined(lstmBiases).value, sums.DType))
	return o.fixed.ToCodes(sums, gateFactors(o.inputs[0], w.declared), fixed.CodesOf(tensor.Int16, 0))
}

func (o *op) integerStep(projected, hidden, memory value) (_, _ value) {
	b, kept, shorts := o.fixed, o.inputs[lstmHidden], fixed.CodesOf(tensor.Int16, 0)
	narrowed := func(x value) value { return o.Cast(b.Narrow(x, shorts), tensor.Int32) }
	w := o.joined(lstmRecurrence)
	recurred := b.Scale(o.projectCodes(factor{hidden, kept}, w), gateFactors(kept, w.declared))
	sums := narrowed(o.Add(recurred, o.Cast(projected, tensor.Int32)))
	forget := b.Sigmoid16(o.gateOf(sums, forgetGate), gateStep)
	input := o.Sub(o.Scalar(forget, math.MaxInt16), forget)
	if o.gates()[0] == inputGate {
		input = b.Sigmoid16(o.gateOf(sums, inputGate), gateStep)
	}
	exponent := int(math.Round(math.Log2(o.inputs[lstmMemory].scale())))
	memoryStep, clipped := math.Ldexp(1, exponent), shorts
	if limit := o.options.float(memoryClipField); limit > 0 {
		clipped.High = int(min(limit/memoryStep, math.MaxInt16))
		clipped.Low = -clipped.High
	}
	added := narrowed(b.Halved(o.Mul(input, b.Tanh16(o.gateOf(sums, candidate), gateStep)), 30+exponent))
	memory = b.Narrow(o.Add(b.Halved(o.Mul(forget, o.Cast(memory, tensor.Int32)), 15), added), clipped)

	inner := kept
	if o.args[lstmProjection] != nil {
		inner = o.intermediates[gateCount]
	}
	opened := o.Mul(
		b.Sigmoid16(o.gateOf(sums, outputGate), gateStep),
		b.Tanh16(o.Cast(memory, tensor.Int32), memoryStep),
	)
	hidden = b.ToCodes(opened, fixed.Factor(unit*unit/inner.scale()), codesOf(inner))
	if o.args[lstmProjection] == nil {
		return hidden, memory
	}
	if o.options.float(projectionClipField) > 0 {
		graph.Failf("an integer LSTM that clips its projection is not supported")
	}
	sums = o.projectCodes(factor{hidden, inner}, o.factor(lstmProjection))
	f := factorsOf(inner, o.inputs[lstmProjection], kept.scale(), sums, 1)
	return o.requantized(sums, o.args[lstmProjectionBias], 1, f, linear), memory
}
