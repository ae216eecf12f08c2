package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("RNN", 1, recurrent(ops.RNN, "Tanh"))
	defineMulti("GRU", 1, recurrent(ops.GRU, "Sigmoid", "Tanh"))
	defineMulti("LSTM", 1, recurrent(ops.LSTM, "Sigmoid", "Tanh", "Tanh"))
	defineMulti("com.microsoft.DynamicQuantizeLSTM", 1, dynamicQuantizeLSTM)
}

// The inputs that the recurrent operators share.
const (
	rnnX = iota
	rnnW
	rnnR
	rnnBias
	rnnLengths
	rnnInitialState // and the next, in an LSTM
	_
	rnnPeepholes
)

func recurrent(kind ops.Cell, activations ...string) buildFunc {
	return func(b *builder, n *node) []value {
		return b.Recurrent(n.input(rnnX), n.recurrentLayer(kind, activations...))
	}
}

// dynamicQuantizeLSTM has codes for weights, with the gates last, and then the scale and zero point of each matrix.
func dynamicQuantizeLSTM(b *builder, n *node) []value {
	plain := *n
	plain.args = slices.Clone(n.args)
	for i, at := range []int{rnnW, rnnR} {
		codes := b.Transpose(n.inputOfRank(at, 3), 0, 2, 1)
		parameter := func(k int) value { return b.AlignedAt(n.input(rnnPeepholes+1+2*i+k), codes, 0) }
		weights := b.Mul(b.Centered(codes, parameter(1), tensor.Float32), parameter(0))
		plain.args[at] = tensorBinding(weights, weights.DType)
	}
	layer := plain.recurrentLayer(ops.LSTM, "Sigmoid", "Tanh", "Tanh")
	layer.RoundsFactors = true
	return b.Recurrent(n.input(rnnX), layer)
}

func (n *node) recurrentLayer(kind ops.Cell, activations ...string) ops.RecurrentLayer {
	x := n.inputOfRank(rnnX, 3)
	directions := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}
	layer := ops.RecurrentLayer{
		Cell:     kind,
		Backward: directions[n.choice("direction", "forward", "reverse", "bidirectional")],
		Weights:  n.input(rnnW), Recurrence: n.inputOfRank(rnnR, 3), Bias: n.optional(rnnBias),
		Peepholes: n.optional(rnnPeepholes), Lengths: n.optional(rnnLengths),
		Initial:      [2]value{n.optional(rnnInitialState), n.optional(rnnInitialState + 1)},
		BatchFirst:   n.flag("layout", false),
		ResetsLate:   n.flag("linear_before_reset", false),
		CouplesGates: n.flag("input_forget", false),
		Clips:        n.hasAttribute("clip"), Clip: n.float("clip", 0),
		GivesSequence: n.wants(0),
	}
	n.checkRecurrentShapes(x, layer)
	layer.Activations = n.recurrentActivations(activations, len(layer.Backward))
	return layer
}

func (n *node) checkRecurrentShapes(x value, layer ops.RecurrentLayer) {
	directions, batch, hidden := len(layer.Backward), x.Shape[1], layer.Recurrence.Shape[2]
	state, width := sym.Dims(directions, batch, hidden), sym.Mul(layer.Cell.Gates(), hidden)
	if layer.BatchFirst {
		batch = x.Shape[0]
		state = sym.Dims(batch, directions, hidden)
	}
	stated := hidden
	if n.hasAttribute("hidden_size") {
		stated = sym.Of(n.int("hidden_size", 0))
	}
	for i, shape := range []sym.Shape{
		rnnW:                sym.Dims(directions, width, x.Shape[2]),
		rnnR:                sym.Dims(directions, width, stated),
		rnnBias:             sym.Dims(directions, sym.Mul(2, width)),
		rnnLengths:          {batch},
		rnnInitialState:     state,
		rnnInitialState + 1: state,
		rnnPeepholes:        sym.Dims(directions, sym.Mul(3, hidden)),
	} {
		if shape != nil && n.has(i) && !n.input(i).Shape.Equal(shape) {
			failf("input %d has shape %v, not %v", i, n.input(i).Shape, shape)
		}
	}
}

// recurrentActivations returns the functions of all directions.
// Each takes an alpha or beta from the lists only if it has a use for one.
func (n *node) recurrentActivations(defaults []string, directions int) []ops.Activation {
	names := n.strings("activations", slices.Repeat(defaults, directions)...)
	if len(names) < len(defaults)*directions {
		failf("activations %q are too few for %d directions", names, directions)
	}
	drawFrom := func(list []float64) func(float64) float64 {
		return func(next float64) float64 {
			if len(list) > 0 {
				next, list = list[0], list[1:]
			}
			return next
		}
	}
	nextAlpha, nextBeta := drawFrom(n.floats("activation_alpha")), drawFrom(n.floats("activation_beta"))
	functions := make([]ops.Activation, len(names))
	for i, name := range names {
		functions[i] = namedActivation(name, nextAlpha, nextBeta)
	}
	return functions
}

func namedActivation(name string, nextAlpha, nextBeta func(fallback float64) float64) ops.Activation {
	bound := func(f func(*builder, value, float64) value, alpha float64) ops.Activation {
		return func(b *builder, x value) value { return f(b, x, alpha) }
	}
	switch strings.ToLower(name) {
	case "sigmoid":
		return func(b *builder, x value) value { return b.Apply(graph.Sigmoid, x) }
	case "tanh":
		return func(b *builder, x value) value { return b.Apply(graph.Tanh, x) }
	case "relu":
		return (*builder).Relu
	case "softsign":
		return (*builder).Softsign
	case "softplus":
		return (*builder).Softplus
	case "leakyrelu":
		return bound((*builder).LeakyRelu, nextAlpha(0.01))
	case "thresholdedrelu":
		return bound((*builder).ThresholdedRelu, nextAlpha(1))
	case "elu":
		return bound((*builder).Elu, nextAlpha(1))
	case "affine":
		alpha, beta := nextAlpha(1), nextBeta(0)
		return func(b *builder, x value) value { return b.Shift(b.Scale(x, alpha), beta) }
	case "scaledtanh":
		alpha, beta := nextAlpha(1), nextBeta(1)
		return func(b *builder, x value) value { return b.Scale(b.Apply(graph.Tanh, b.Scale(x, beta)), alpha) }
	case "hardsigmoid":
		alpha, beta := nextAlpha(0.2), nextBeta(0.5)
		return func(b *builder, x value) value { return b.HardSigmoid(x, alpha, beta) }
	}
	failf("there is no activation %q", name)
	return nil
}
