package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Cell is a kind of recurrent layer.
type Cell struct {
	gates, states, activations int
	step                       func(c *cell, r *Region, projected value, state []value) []value
}

// The cells, with the order of their gates and of their activations.
var (
	RNN  = Cell{1, 1, 1, (*cell).rnn}
	GRU  = Cell{3, 1, 2, (*cell).gru}  // update, reset, candidate; for gates and for the candidate
	LSTM = Cell{4, 2, 3, (*cell).lstm} // input, output, forget, candidate; as in GRU, and then for the memory
)

// Gates returns how many rows of weights the cell has for each hidden unit.
func (c Cell) Gates() int { return c.gates }

// RecurrentLayer holds the operands and options of Recurrent. The operands after the first two may be nil.
type RecurrentLayer struct {
	Cell        Cell
	Backward    []bool       // for each direction
	Activations []Activation // those of each direction in turn

	Weights    value    // [directions, gates*hidden, inputs]
	Recurrence value    // [directions, gates*hidden, hidden]
	Bias       value    // [directions, 2*gates*hidden]: that of the weights, and that of the recurrence
	Peepholes  value    // [directions, 3*hidden], in an LSTM
	Lengths    value    // [batch]
	Initial    [2]value // [directions, batch, hidden]: the hidden state, and an LSTM's memory

	BatchFirst    bool // the batch is the first axis of the input, the states and the results
	ResetsLate    bool // a GRU's reset gate acts after the recurrence
	CouplesGates  bool // an LSTM's forget gate is 1 minus its input gate
	Clips         bool // each gate's input is held within Clip of zero
	Clip          float64
	RoundsFactors bool // an LSTM rounds its input, and each hidden state, to bytes that just cover them
	GivesSequence bool
}

// Recurrent runs a layer over x [steps, batch, inputs]. It returns every hidden state [steps, directions, batch,
// hidden], or nil if those are not wanted, and then the last states.
func (b *Builder) Recurrent(x value, layer RecurrentLayer) []value {
	if layer.BatchFirst {
		x = b.Transpose(x, 1, 0, 2)
	}
	columns := make([][]value, 1+layer.Cell.states)
	for d := range layer.Backward {
		c := &cell{RecurrentLayer: layer, direction: d, hidden: layer.Recurrence.Shape[2]}
		c.activations = layer.Activations[d*layer.Cell.activations:]
		for i, y := range c.walk(b, x) {
			columns[i] = append(columns[i], y)
		}
	}
	outputs := make([]value, len(columns))
	for i, column := range columns {
		if column[0] != nil {
			y := b.Stack(column[0].Rank()-2, column)
			if outputs[i] = y; layer.BatchFirst {
				outputs[i] = b.MoveAxis(y, y.Rank()-2, 0)
			}
		}
	}
	return outputs
}

// walk runs one direction. It returns the hidden state of every step, if that is wanted, and then the last states.
func (c *cell) walk(b *Builder, x value) []value {
	count, backward, directionAxis := x.Shape[0], c.Backward[c.direction], 0
	if c.BatchFirst {
		directionAxis = 1
	}
	projected := c.project(b, x)
	initial := make([]value, c.Cell.states)
	for i := range initial {
		initial[i] = b.Full(x.DType, sym.Shape{x.Shape[1], c.hidden}, 0)
		if given := c.Initial[i]; given != nil {
			initial[i] = b.Take(given, directionAxis, b.Integer(tensor.Int64, c.direction))
		}
	}
	running := b.runningSteps(c.Lengths, count)
	last, stacked := b.Repeat(count, initial, func(r *Region, counter value, state []value) (next, rows []value) {
		next = c.Cell.step(c, r, r.Row(projected, counter, backward), state)
		output := next[0]
		if running != nil {
			runs := r.Row(running, counter, backward)
			output = r.Where(runs, output, r.Scalar(output, 0))
			for i := range next {
				next[i] = r.Where(runs, next[i], state[i])
			}
		}
		if c.GivesSequence {
			rows = append(rows, output)
		}
		return next, rows
	})
	var all value
	if c.GivesSequence {
		if all = stacked[0]; backward {
			all = b.Reverse(all, 0)
		}
	}
	return append([]value{all}, last...)
}

// runningSteps returns bools [step, batch, 1] that say which steps lie within each sequence's length, or nil if all do.
func (b *Builder) runningSteps(lengths value, count sym.Int) value {
	if lengths == nil {
		return nil
	}
	lengths = b.CheckedLengths(lengths, count)
	isShort := func(length int) bool { return !sym.NeverMore(count, length) }
	if lengths.Constant() != nil && !slices.ContainsFunc(lengths.Constant().Ints(), isShort) {
		return nil
	}
	return b.Less(b.Along(b.Iota(count), 0, 3), b.Along(lengths, 1, 3))
}
