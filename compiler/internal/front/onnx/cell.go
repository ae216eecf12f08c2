package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// cell is one direction of an RNN, GRU or LSTM. Its gates lie side by side along the last axis.
type cell struct {
	n           *node
	direction   int
	hidden      int
	activations []activationFunc

	recurrence value // [hidden, gates]
	lateBias   value // the part of a GRU's bias that the reset gate scales, if any
	peepholes  value
}

// project takes this direction's weights, and applies those of the input to all steps at once.
func (c *cell) project(b *builder, x value) value {
	n := c.n
	own := func(i int) value { return b.take(n.input(i), 0, b.integer(tensor.Int64, c.direction)) }
	c.recurrence = b.Transpose(own(rnnR), 1, 0)
	if n.has(rnnPeepholes) {
		c.peepholes = own(rnnPeepholes)
	}
	width := c.recurrence.Shape[1]
	projected := b.MatMul(b.flatten(x, 2), b.Transpose(own(rnnW), 1, 0))
	if n.has(rnnBias) {
		biases := b.split(own(rnnBias), 0, []int{width, width})
		if n.flag("linear_before_reset", false) {
			c.lateBias = c.gates(b, biases[1], 2, 1)
			biases[1] = b.padEnd(c.gates(b, biases[1], 0, 2), 0, width)
		}
		projected = b.Add(projected, b.Add(biases[0], biases[1]))
	}
	return b.Reshape(projected, x.Shape.With(2, width))
}

func (c *cell) gates(b *builder, x value, first, count int) value {
	return b.Narrow(x, x.Rank()-1, first*c.hidden, count*c.hidden)
}

// activate clips a gate's input if the node says so, and applies one of its functions.
func (c *cell) activate(b *builder, function int, x value) value {
	if c.n.hasAttribute("clip") {
		x = b.clamp(x, -c.n.float("clip", 0), c.n.float("clip", 0))
	}
	return c.activations[function](b, x)
}

func (c *cell) rnn(r *region, projected value, state []value) []value {
	return []value{c.activate(r.builder, 0, r.Add(r.MatMul(state[0], r.pass(c.recurrence)), projected))}
}

// gru's gates are update, reset and candidate.
func (c *cell) gru(r *region, projected value, state []value) []value {
	b, h, recurrence := r.builder, state[0], r.pass(c.recurrence)
	resetsLate := c.n.flag("linear_before_reset", false)
	var recurred value
	if resetsLate {
		recurred = b.MatMul(h, recurrence)
	} else {
		recurred = b.MatMul(h, c.gates(b, recurrence, 0, 2))
	}
	opened := c.activate(b, 0, b.Add(c.gates(b, recurred, 0, 2), c.gates(b, projected, 0, 2)))
	update, reset := c.gates(b, opened, 0, 1), c.gates(b, opened, 1, 1)
	var memory value
	switch {
	case !resetsLate:
		memory = b.MatMul(b.Mul(reset, h), c.gates(b, recurrence, 2, 1))
	case c.lateBias == nil:
		memory = b.Mul(reset, c.gates(b, recurred, 2, 1))
	default:
		memory = b.Mul(reset, b.Add(c.gates(b, recurred, 2, 1), r.pass(c.lateBias)))
	}
	candidate := c.activate(b, 1, b.Add(memory, c.gates(b, projected, 2, 1)))
	return []value{b.Add(candidate, b.Mul(update, b.Sub(h, candidate)))}
}

func (c *cell) lstm(r *region, projected value, state []value) []value {
	const inputGate, outputGate, forgetGate, candidate = 0, 1, 2, 3
	b := r.builder
	sums := b.Add(b.MatMul(state[0], r.pass(c.recurrence)), projected)
	gate := func(which int, memory value) value {
		x := c.gates(b, sums, which, 1)
		if c.peepholes != nil {
			x = b.Add(x, b.Mul(memory, c.gates(b, r.pass(c.peepholes), which, 1)))
		}
		return c.activate(b, 0, x)
	}
	input, forget := gate(inputGate, state[1]), gate(forgetGate, state[1])
	if c.n.flag("input_forget", false) {
		forget = b.Sub(b.Scalar(input, 1), input)
	}
	memory := b.Add(b.Mul(forget, state[1]), b.Mul(input, c.activate(b, 1, c.gates(b, sums, candidate, 1))))
	return []value{b.Mul(gate(outputGate, memory), c.activations[2](b, memory)), memory}
}
