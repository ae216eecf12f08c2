package caffe

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// cell is what tells Caffe's two recurrent layers apart.
type cell struct {
	gates, states int
	// step gets the sums for all gates, whether each sequence goes on, and the last state.
	step func(b algebra, sums, goesOn value, state []value) []value
	// projects is set if the top is another layer's function of the hidden state.
	projects bool
}

func rnn(l *layer) build {
	step := func(b algebra, sums, _ value, _ []value) []value { return []value{b.Apply(graph.Tanh, sums)} }
	return recurrent(l, cell{gates: 1, states: 1, projects: true, step: step})
}

func lstm(l *layer) build {
	return recurrent(l, cell{gates: 4, states: 2, step: func(b algebra, sums, goesOn value, state []value) []value {
		gates := b.Split(sums, 1, slices.Repeat([]sym.Int{sym.Div(sums.Shape[1], 4)}, 4))
		input, forget := b.Apply(graph.Sigmoid, gates[0]), b.Apply(graph.Sigmoid, gates[1])
		output := b.Apply(graph.Sigmoid, gates[2])
		memory := b.Add(b.Mul(b.Mul(goesOn, forget), state[1]), b.Mul(input, b.Apply(graph.Tanh, gates[3])))
		return []value{b.Mul(output, b.Apply(graph.Tanh, memory)), memory}
	}})
}

// recurrent's bottoms are the sequence [T, N, ...], a marker [T, N] that is 0 where a sequence starts, maybe an input
// [N, ...] that holds for all steps, and the first state if that is exposed.
func recurrent(l *layer, c cell) build {
	p := l.block("recurrent_param")
	width, exposed, bottoms := p.count("num_output"), 0, len(l.bottoms)
	if p.flag("expose_hidden", false) {
		exposed = c.states
	}
	arity{2 + exposed, 3 + exposed}.check("bottoms", bottoms)
	arity{1 + exposed, 1 + exposed}.check("tops", len(l.tops))
	statics := bottoms - exposed - 2
	if l.wantBlobs(3+statics, false); c.projects {
		l.wantBlobs(5+statics, false)
	}
	return func(b algebra, in []value) []value {
		x, blobs := in[0], in[bottoms:]
		if x.Rank() < 2 || !sym.Equal(in[1].Count(), x.Shape[:2].Count()) {
			failf("the markers %v do not fit the sequence %v", in[1].Type, x.Type)
		}
		steps, batch := x.Shape[0], x.Shape[1]
		sums := dense(b, x, 2, c.gates*width, blobs[:2]...)
		if statics > 0 {
			sums = b.Add(sums, dense(b, in[2], 1, c.gates*width, blobs[2]))
		}
		first := slices.Repeat([]value{b.Full(x.DType, sym.Dims(batch, width), 0)}, c.states)
		for i, given := range in[bottoms-exposed : bottoms] {
			first[i] = b.Shaped(given, batch, width)
		}
		feedback := b.Transpose(blobAs(b, blobs[2+statics], c.gates*width, width), 1, 0)
		step := func(b algebra, rows, state, fixed []value) []value {
			return c.step(b, b.Add(rows[0], b.MatMul(b.Mul(rows[1], state[0]), fixed[0])), rows[1], state)
		}
		last, y := b.Recur([]value{sums, b.Shaped(in[1], steps, batch, 1)}, first, []value{feedback}, step)
		if c.projects {
			y = b.Apply(graph.Tanh, dense(b, y, 2, width, blobs[3+statics:]...))
		}
		out := []value{y}
		for _, state := range last[:exposed] {
			out = append(out, b.WithRank(state, 3))
		}
		return out
	}
}
