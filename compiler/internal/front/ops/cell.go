package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// cell is one direction of an RNN, GRU or LSTM. Its gates lie side by side along the last axis.
type cell struct {
	RecurrentLayer
	direction   int
	hidden      sym.Int
	activations []Activation

	recurrence value // [hidden, gates]
	lateBias   value // the part of a GRU's bias that the reset gate scales, if any
	peepholes  value
}

// project takes this direction's weights, and applies those of the input to all steps at once.
func (c *cell) project(b *Builder, x value) value {
	own := func(all value) value { return b.Take(all, 0, b.Integer(tensor.Int64, c.direction)) }
	c.recurrence = b.Transpose(own(c.Recurrence), 1, 0)
	if c.Peepholes != nil {
		c.peepholes = own(c.Peepholes)
	}
	width := c.recurrence.Shape[1]
	projected := b.MatMul(c.factor(b, b.Flatten(x, 2)), b.Transpose(own(c.Weights), 1, 0))
	if c.Bias != nil {
		biases := b.Split(own(c.Bias), 0, []sym.Int{width, width})
		if c.ResetsLate {
			c.lateBias = c.gates(b, biases[1], 2, 1)
			biases[1] = b.PadEnd(c.gates(b, biases[1], 0, 2), 0, width)
		}
		projected = b.Add(projected, b.Add(biases[0], biases[1]))
	}
	return b.Reshape(projected, x.Shape.With(2, width))
}

func (c *cell) factor(b *Builder, x value) value {
	if !c.RoundsFactors {
		return x
	}
	codes, scale, zero := b.QuantizeToFit(x)
	return b.Mul(b.Centered(codes, zero, x.DType), scale)
}

func (c *cell) gates(b *Builder, x value, first, count int) value {
	return b.Narrow(x, x.Rank()-1, sym.Mul(first, c.hidden), sym.Mul(count, c.hidden))
}

// activate clips a gate's input if the layer says so, and applies one of its functions.
func (c *cell) activate(b *Builder, function int, x value) value {
	if c.Clips {
		x = b.Clamp(x, -c.Clip, c.Clip)
	}
	return c.activations[function](b, x)
}

func (c *cell) rnn(r *Region, projected value, state []value) []value {
	return []value{c.activate(r.Builder, 0, r.Add(r.MatMul(state[0], r.Pass(c.recurrence)), projected))}
}

// gru's gates are update, reset and candidate.
func (c *cell) gru(r *Region, projected value, state []value) []value {
	b, h, recurrence := r.Builder, state[0], r.Pass(c.recurrence)
	var recurred value
	if c.ResetsLate {
		recurred = b.MatMul(h, recurrence)
	} else {
		recurred = b.MatMul(h, c.gates(b, recurrence, 0, 2))
	}
	opened := c.activate(b, 0, b.Add(c.gates(b, recurred, 0, 2), c.gates(b, projected, 0, 2)))
	update, reset := c.gates(b, opened, 0, 1), c.gates(b, opened, 1, 1)
	var memory value
	switch {
	case !c.ResetsLate:
		memory = b.MatMul(b.Mul(reset, h), c.gates(b, recurrence, 2, 1))
	case c.lateBias == nil:
		memory = b.Mul(reset, c.gates(b, recurred, 2, 1))
	default:
		memory = b.Mul(reset, b.Add(c.gates(b, recurred, 2, 1), r.Pass(c.lateBias)))
	}
	candidate := c.activate(b, 1, b.Add(memory, c.gates(b, projected, 2, 1)))
	return []value{b.Add(candidate, b.Mul(update, b.Sub(h, candidate)))}
}

func (c *cell) lstm(r *Region, projected value, state []value) []value {
	const inputGate, outputGate, forgetGate, candidate = 0, 1, 2, 3
	b := r.Builder
	sums := b.Add(b.MatMul(c.factor(b, state[0]), r.Pass(c.recurrence)), projected)
	gate := func(which int, memory value) value {
		x := c.gates(b, sums, which, 1)
		if c.peepholes != nil {
			x = b.Add(x, b.Mul(memory, c.gates(b, r.Pass(c.peepholes), which, 1)))
		}
		return c.activate(b, 0, x)
	}
	input, forget := gate(inputGate, state[1]), gate(forgetGate, state[1])
	if c.CouplesGates {
		forget = b.Sub(b.Scalar(input, 1), input)
	}
	memory := b.Add(b.Mul(forget, state[1]), b.Mul(input, c.activate(b, 1, c.gates(b, sums, candidate, 1))))
	return []value{b.Mul(gate(outputGate, memory), c.activations[2](b, memory)), memory}
}
