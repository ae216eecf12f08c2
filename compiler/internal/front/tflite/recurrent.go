package tflite

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/fixed"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func init() {
	define("SVDF", asStored, svdf)
	define("RNN", asStored, func(o *op) value {
		return o.Squeeze(o.rnn(o.Unsqueeze(o.args[0], 0), o.activationAt(0), o.options.flag(1)), 0)
	})
	define("UNIDIRECTIONAL_SEQUENCE_RNN", asStored, func(o *op) value {
		isTimeMajor := o.options.flag(0)
		return o.timeMajor(
			o.rnn(o.timeMajor(o.args[0], isTimeMajor), o.activationAt(1), o.options.flag(2)),
			isTimeMajor,
		)
	})
}

// timeMajor swaps a sequence's first two axes, unless it is so already.
func (o *op) timeMajor(x value, isSo bool) value {
	if isSo {
		return x
	}
	return o.Transpose(x, 1, 0, 2)
}

// within returns the node as a step of its loop sees it.
func (o *op) within(r *ops.Region) *op {
	own := &op{Builder: r.Builder, node: o.node, frame: o.frame, fixed: fixed.Builder{Builder: r.Builder.Builder}}
	own.args = make([]value, len(o.args))
	for i, x := range o.args {
		if x != nil && x.Constant() != nil {
			own.args[i] = r.Pass(x)
		}
	}
	return own
}

// overSteps applies a function of rows to all the steps of a sequence at once.
func (o *op) overSteps(x value, f func(rows value) value) value {
	y := f(o.Flatten(x, 2))
	return o.Reshape(y, x.Shape.With(2, y.Shape[1]))
}

func (o *op) rnn(x value, a activation, isAsymmetric bool) value {
	const weights, recurrence, bias, hidden = 1, 2, 3, 4
	projected := o.overSteps(x, func(rows value) value {
		return o.Add(o.project(rows, o.factor(weights), isAsymmetric), o.args[bias])
	})
	last, all := o.Repeat(
		x.Shape[0],
		o.args[hidden:][:1],
		func(r *ops.Region, step value, state []value) (_, _ []value) {
			own := o.within(r)
			sums := own.Add(own.project(state[0], own.factor(recurrence), isAsymmetric), r.Row(projected, step, false))
			next := []value{own.activated(sums, a)}
			return next, next
		},
	)
	o.assign(hidden, last[0])
	return all[0]
}

// svdf filters its input's features, and then the last few of those in time.
func svdf(o *op) value {
	const features, times, bias, memory = 1, 2, 3, 4
	const rankField, activationField, asymmetricField = 0, 1, 2
	x, overTime, kept := o.factor(0), o.factor(times), o.inputs[memory]
	batch, filters, length, rank := x.Shape[0], overTime.shape[0], overTime.shape[1], o.options.int(rankField)
	var latest value
	if x.isQuantized() {
		factor := fixed.Factor(single(single(x.scale()*o.inputs[features].scale()) / kept.scale()))
		latest = o.fixed.ToCodes(o.projectCodes(x, o.factor(features)), factor, codesOf(kept))
	} else {
		latest = o.project(x.value, o.factor(features), o.options.flag(asymmetricField))
	}
	history := o.Part(o.Shaped(o.args[memory], batch, filters, length), 2, 1, length-1)
	history = o.Concat(2, history, o.Unsqueeze(latest, 2))
	o.assign(memory, history)
	sums := func(history, weights value) value {
		products := o.Shaped(o.Mul(history, weights), batch, filters/rank, rank*length)
		return o.Plus(o.Squeeze(o.Reduce(graph.Sum, products, 2), 2), o.optional(bias))
	}
	if !x.isQuantized() {
		return o.activated(sums(history, o.real(overTime.value, overTime.declared)), o.activationAt(activationField))
	}
	factor := fixed.Factor(single(single(kept.scale()*overTime.scale()) / o.outputs[0].scale()))
	return o.fixed.ToCodes(
		sums(o.fixed.Centered(history, kept.zero()), o.centered(times)),
		factor,
		codesOf(o.outputs[0]),
	)
}
