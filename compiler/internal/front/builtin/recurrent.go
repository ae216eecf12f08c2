package builtin

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// A cell takes one step's projected input and the states, and gives the next
// states. The first state is also the step's output.
type cell struct {
	gates, states int
	step          func(n *net, x signal, states []signal) []signal
}

var lstm = cell{4, 2, func(n *net, x signal, states []signal) []signal {
	gates := n.split(n.add(x, n.linear(states[0], x.width(), identity)), 1, 4)
	kept := n.mul(n.activate(gates[0], sigmoid), states[1])
	memory := n.add(kept, n.mul(n.activate(gates[1], sigmoid), n.activate(gates[2], tanh)))
	return []signal{n.mul(n.activate(gates[3], sigmoid), n.activate(memory, tanh)), memory}
}}

var gru = cell{3, 1, func(n *net, x signal, states []signal) []signal {
	h := states[0]
	now, before := n.split(x, 1, 3), n.split(n.linear(h, x.width(), identity), 1, 3)
	update, reset := n.activate(n.add(now[0], before[0]), sigmoid), n.activate(n.add(now[1], before[1]), sigmoid)
	fresh := n.activate(n.add(now[2], n.mul(reset, before[2])), tanh)
	n.layer("blend")
	return []signal{h.with(n.b.Add(fresh.Value, n.b.Mul(update.Value, n.b.Sub(h.Value, fresh.Value))))}
}}

// stateVariance is high for a hidden state, so that the recurrence contracts.
const stateVariance = 0.5

// recur runs a cell over x [steps, batch, features].
func (n *net) recur(x signal, c cell, hidden int) signal {
	x = n.linear(x, c.gates*hidden, identity)
	steps, zeros := x.shape()[0], tensor.New(tensor.Float32, tensor.Shape{x.shape()[1], hidden})

	outer := n.b
	n.b = outer.Nested("step")
	counter := n.b.Input("counter", graph.CounterType)
	var states []signal
	for range c.states {
		states = append(states, signal{n.b.Input("state", sym.TypeOf(zeros.Type)), 0, stateVariance})
	}
	n.layer("step_input")
	states = c.step(n, x.with(n.b.Gather(n.b.Input("inputs", x.Type), 0, counter)), states)
	always := tensor.Scalar(tensor.Bool, 1)
	gives := []*graph.Value{n.b.Constant(always)}
	for _, state := range states {
		gives = append(gives, state.Value)
	}
	body := n.b.Finish(append(gives, states[0].Value), nil)
	n.b = outer

	n.layer("recurrence")
	takes := []*graph.Value{n.b.Constant(tensor.Scalar(tensor.Int64, float64(steps))), n.b.Constant(always)}
	for range c.states {
		takes = append(takes, n.b.Constant(zeros))
	}
	results := n.b.Node(graph.Loop{Body: body, Carried: c.states, Capacity: x.Shape[0]}, append(takes, x.Value)...)
	return signal{results[c.states], 0, 0.2}
}

func (n *net) reverse(x signal) signal {
	n.layer("reverse")
	return x.with(n.b.SliceAxis(x.Value, 0, sym.Sub(x.Shape[0], 1), -1, x.Shape[0]))
}

// recurrentNetwork is either one step of a streaming model, whose states are
// inputs and outputs, or a pass over a whole sequence.
func (n *net) recurrentNetwork(c cell) []signal {
	features, hidden, layers := pick(n, 13, 40, 64, 80, 161, 257), pick(n, 48, 64, 96, 128, 192, 256), n.between(1, 3)
	if n.oneIn(3) {
		x := n.input("frame", pick(n, 1, 1, 4), features)
		var carried []signal
		for range layers {
			var states []signal
			for i := range c.states {
				states = append(states, n.input(numbered("state", len(carried)+i), x.shape()[0], hidden))
			}
			states = c.step(n, n.linear(x, c.gates*hidden, identity), states)
			x, carried = states[0], append(carried, states...)
		}
		return append([]signal{n.linear(x, features, sigmoid)}, carried...)
	}
	x, bidirectional := n.input("frames", pick(n, 16, 25, 32, 50), pick(n, 1, 1, 2, 8), features), n.oneIn(2)
	for range min(layers, 2) {
		y := n.recur(x, c, hidden)
		if bidirectional {
			y = n.concat(2, y, n.reverse(n.recur(n.reverse(x), c, hidden)))
		}
		x = y
	}
	return []signal{n.softmax(n.linear(x, pick(n, 12, 29, 97), identity))}
}
