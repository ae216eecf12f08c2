package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("Scan", 8, batchedScan)
	defineMulti("Scan", 9, scan)
}

// scanOperands splits a Scan's inputs into its state and the tensors that it walks along.
func (n *node) scanOperands(args []binding) (state, walked []binding) {
	count := n.int("num_scan_inputs", 0)
	if count < 1 || count > len(args) || len(n.subgraph("body").outputs) < len(args)-count {
		failf("num_scan_inputs is %d, which does not fit the inputs and the body", count)
	}
	for _, x := range args {
		if x.tensor().Rank() == 0 && n.opset < 9 {
			failf("an input has no batch axis")
		}
	}
	return args[:len(args)-count], slices.Clone(args[len(args)-count:])
}

func scan(b *builder, n *node) []value {
	state, walked := n.scanOperands(n.args)
	for i, axis := range n.intsOfLength("scan_input_axes", len(walked), 0) {
		x := walked[i].tensor()
		walked[i] = walked[i].with(b.MoveAxis(x, ops.AxisOf(axis, x.Rank()), 0))
	}
	results := n.scanFirstAxis(b, state, walked, n.intsOfLength("scan_input_directions", len(walked), 0))
	stacked := results[len(state):]
	directions := n.intsOfLength("scan_output_directions", len(stacked), 0)
	for i, axis := range n.intsOfLength("scan_output_axes", len(stacked), 0) {
		y := stacked[i].tensor()
		if directions[i] != 0 {
			y = b.Reverse(y, 0)
		}
		stacked[i] = stacked[i].with(b.MoveAxis(y, 0, ops.AxisOf(axis, y.Rank())))
	}
	return n.results(results...)
}

func (n *node) scanFirstAxis(b *builder, state, walked []binding, directions []int) []binding {
	count := walked[0].value.Shape[0]
	if slices.ContainsFunc(walked, func(x binding) bool { return !sym.Equal(x.value.Shape[0], count) }) {
		failf("the scanned inputs %v differ in length", graph.TypesOf(valuesIn(walked...)))
	}
	var results []binding
	step := func(r *region, counter value, current []value) (next, rows []value) {
		inputs := rebound(state, current)
		for i, x := range walked {
			inputs = append(inputs, x.with(r.Row(x.value, counter, directions[i] != 0)))
		}
		results = n.runSubgraph(r, n.subgraph("body"), inputs...)
		return valuesIn(results[:len(state)]...), valuesIn(results[len(state):]...)
	}
	by := func(repeat func(sym.Int, []value, ops.StepFunc) (last, stacked []value)) func() []binding {
		return func() []binding {
			last, stacked := repeat(count, valuesIn(state...), step)
			return rebound(results, slices.Concat(last, stacked))
		}
	}
	return regionOrInLine(b, !ops.IsUnrolled(count) && !sym.Same(count, 0), by(b.Repeat), by(b.RepeatInLine))
}

// batchedScan is opset 8's Scan, in which every tensor has a batch axis first,
// and each member of the batch its own length.
func batchedScan(b *builder, n *node) []value {
	state, walked := n.scanOperands(n.args[min(1, len(n.args)):])
	batch, longest := walked[0].value.Shape[0].Fix(), walked[0].value.Shape[1]
	ops.CheckSize(batch)
	lengths := slices.Repeat([]sym.Int{longest}, batch)
	if n.has(0) {
		lengths = n.sizes(0)
	}
	if batch == 0 || len(lengths) != batch {
		failf("%d lengths do not fit a batch of %d", len(lengths), batch)
	}
	var results []binding
	columns := make([][]value, len(n.subgraph("body").outputs))
	for i, length := range lengths {
		var member []binding
		for k, x := range slices.Concat(state, walked) {
			v := b.Take(x.value, 0, b.Integer(tensor.Int64, i))
			if k >= len(state) {
				v = b.Head(v, 0, length)
			}
			member = append(member, x.with(v))
		}
		directions := n.intsOfLength("directions", len(walked), 0)
		results = n.scanFirstAxis(b, member[:len(state)], member[len(state):], directions)
		for k, y := range results {
			v := y.tensor()
			if k >= len(state) {
				v = b.PadEnd(v, 0, longest)
			}
			columns[k] = append(columns[k], v)
		}
	}
	for k, column := range columns {
		results[k] = results[k].with(b.Stack(0, column))
	}
	return n.results(results...)
}
