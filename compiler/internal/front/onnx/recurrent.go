package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("RNN", 1, recurrentKind{1, 1, []string{"Tanh"}, (*cell).rnn}.build)
	defineMulti("GRU", 1, recurrentKind{3, 1, []string{"Sigmoid", "Tanh"}, (*cell).gru}.build)
	defineMulti("LSTM", 1, recurrentKind{4, 2, []string{"Sigmoid", "Tanh", "Tanh"}, (*cell).lstm}.build)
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

type recurrentKind struct {
	gates, states int
	activations   []string
	step          func(c *cell, r *region, projected value, state []value) []value
}

func (k recurrentKind) build(b *builder, n *node) []value {
	x, batchFirst := n.inputOfRank(rnnX, 3), n.flag("layout", false)
	if batchFirst {
		x = b.Transpose(x, 1, 0, 2)
	}
	backward := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.choice("direction", "forward", "reverse", "bidirectional")]
	directions, hidden := len(backward), n.inputOfRank(rnnR, 3).Shape[2]
	stateShape := tensor.Shape{directions, x.Shape[1], hidden}
	if batchFirst {
		stateShape = tensor.Shape{x.Shape[1], directions, hidden}
	}
	for i, shape := range []tensor.Shape{
		rnnW: {directions, k.gates * hidden, x.Shape[2]}, rnnR: {directions, k.gates * hidden, n.int("hidden_size", hidden)},
		rnnBias: {directions, 2 * k.gates * hidden}, rnnLengths: {x.Shape[1]},
		rnnInitialState: stateShape, rnnInitialState + 1: stateShape, rnnPeepholes: {directions, 3 * hidden},
	} {
		if shape != nil && n.has(i) && !n.input(i).Shape.Equal(shape) {
			failf("input %d has shape %v, not %v", i, n.input(i).Shape, shape)
		}
	}
	activations := n.recurrentActivations(k.activations, directions)
	columns := make([][]value, 1+k.states)
	for d := range directions {
		c := &cell{n: n, direction: d, hidden: hidden, activations: activations[d*len(k.activations):]}
		for i, y := range k.walk(b, c, x, backward[d]) {
			columns[i] = append(columns[i], y)
		}
	}
	outputs := make([]value, len(columns))
	for i, column := range columns {
		if column[0] != nil {
			y := b.stack(column[0].Rank()-2, column)
			if outputs[i] = y; batchFirst {
				outputs[i] = b.moveAxis(y, y.Rank()-2, 0)
			}
		}
	}
	return outputs
}

// walk runs one direction. It returns the hidden state of every step, if that is wanted, and then the last states.
func (k recurrentKind) walk(b *builder, c *cell, x value, backward bool) []value {
	n, count := c.n, x.Shape[0]
	projected := c.project(b, x)
	initial := make([]value, k.states)
	for i := range initial {
		initial[i] = b.full(x.DType, tensor.Shape{x.Shape[1], c.hidden}, 0)
		if given := n.optional(rnnInitialState + i); given != nil {
			initial[i] = b.take(given, min(n.int("layout", 0), 1), b.integer(tensor.Int64, c.direction))
		}
	}
	running := n.runningSteps(b, count)
	last, stacked := b.repeat(count, initial, func(r *region, counter value, state []value) (next, rows []value) {
		next = k.step(c, r, r.row(projected, counter, backward), state)
		output := next[0]
		if running != nil {
			runs := r.row(running, counter, backward)
			output = r.where(runs, output, r.Scalar(output, 0))
			for i := range next {
				next[i] = r.where(runs, next[i], state[i])
			}
		}
		if n.wants(0) {
			rows = append(rows, output)
		}
		return next, rows
	})
	var all value
	if n.wants(0) {
		if all = stacked[0]; backward {
			all = b.reverse(all, 0)
		}
	}
	return append([]value{all}, last...)
}

// runningSteps returns bools [step, batch, 1] that say which steps lie within each sequence's length, or nil if all do.
func (n *node) runningSteps(b *builder, count int) value {
	if !n.has(rnnLengths) {
		return nil
	}
	lengths := b.checkedLengths(n.input(rnnLengths), count)
	isShort := func(length int) bool { return length < count }
	if lengths.Constant() != nil && !slices.ContainsFunc(lengths.Constant().Ints(), isShort) {
		return nil
	}
	return b.less(b.along(b.iota(count), 0, 3), b.along(lengths, 1, 3))
}

type activationFunc func(b *builder, x value) value

// recurrentActivations returns the functions of all directions. Each takes an alpha or beta from the lists only if it has a use for one.
func (n *node) recurrentActivations(defaults []string, directions int) []activationFunc {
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
	functions := make([]activationFunc, len(names))
	for i, name := range names {
		functions[i] = namedActivation(name, nextAlpha, nextBeta)
	}
	return functions
}

func namedActivation(name string, nextAlpha, nextBeta func(fallback float64) float64) activationFunc {
	withAlpha := func(f func(*builder, value, float64) value, alpha float64) activationFunc {
		return func(b *builder, x value) value { return f(b, x, alpha) }
	}
	switch strings.ToLower(name) {
	case "sigmoid":
		return func(b *builder, x value) value { return b.Apply(graph.Sigmoid, x) }
	case "tanh":
		return func(b *builder, x value) value { return b.Apply(graph.Tanh, x) }
	case "relu":
		return (*builder).relu
	case "softsign":
		return (*builder).softsign
	case "softplus":
		return (*builder).softplus
	case "leakyrelu":
		return withAlpha((*builder).leakyRelu, nextAlpha(0.01))
	case "thresholdedrelu":
		return withAlpha((*builder).thresholdedRelu, nextAlpha(1))
	case "elu":
		return withAlpha((*builder).elu, nextAlpha(1))
	case "affine":
		alpha, beta := nextAlpha(1), nextBeta(0)
		return func(b *builder, x value) value { return b.shift(b.scale(x, alpha), beta) }
	case "scaledtanh":
		alpha, beta := nextAlpha(1), nextBeta(1)
		return func(b *builder, x value) value { return b.scale(b.Apply(graph.Tanh, b.scale(x, beta)), alpha) }
	case "hardsigmoid":
		alpha, beta := nextAlpha(0.2), nextBeta(0.5)
		return func(b *builder, x value) value { return b.hardSigmoid(x, alpha, beta) }
	}
	failf("there is no activation %q", name)
	return nil
}
