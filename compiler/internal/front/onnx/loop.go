package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("Loop", 1, importLoop)
}

// maxSpareRowBytes bounds the room that a loop which may stop early reserves for its stacked outputs.
const maxSpareRowBytes = 64 << 20

// onnxLoop is a Loop node. Like ONNX Runtime, it heeds the body's condition even if the node has none.
type onnxLoop struct {
	*node
	body             *body
	limit, condition value
	initial          []binding
}

func importLoop(b *builder, n *node) []value {
	l := onnxLoop{
		n, n.subgraph("body"), b.Integer(tensor.Int64, math.MaxInt64),
		b.Integer(tensor.Bool, 1), n.args[min(2, len(n.args)):],
	}
	if n.has(0) {
		l.limit = b.Cast(b.Single(n.input(0)), tensor.Int64)
	}
	if n.has(1) {
		l.condition = b.Single(n.input(1))
	}
	if len(l.body.inputs) != 2+len(l.initial) || len(l.body.outputs) < 1+len(l.initial) {
		failf("the body does not carry the node's %d values", len(l.initial))
	}
	if isNever(b, l.limit) || isNever(b, l.condition) {
		return n.results(l.unrolled(b)...) // the body need not fit these shapes
	}
	asRegion := func() []binding { return l.asRegion(b) }
	return n.results(regionOrInLine(b, true, asRegion, func() []binding { return l.unrolled(b) })...)
}

// isNever reports whether a limit or a condition is known to allow no trip, and guards only a yes.
func isNever(b *builder, x value) bool {
	values, ok := b.Calculate(x)
	return ok && values[0].Example() <= 0 && sym.AtMost(values[0], 0)
}

// iterate imports the body once.
func (l onnxLoop) iterate(r *region, counter value, carried []binding) (condition value, next, rows []binding) {
	var inputs []binding
	for i, v := range []value{counter, r.Integer(tensor.Bool, 1)} {
		inputs = append(inputs, tensorBinding(r.WithRank(v, min(len(l.body.inputPorts[i].Dims), 1)), v.DType))
	}
	results := l.runSubgraph(r, l.body, append(inputs, carried...)...)
	return r.Single(results[0].tensor()), results[1:][:len(carried)], results[1+len(carried):]
}

func (l onnxLoop) asRegion(b *builder) []binding {
	r := b.NewRegion(l.body.name)
	counter := r.Input("", graph.CounterType)
	initial := valuesIn(l.initial...)
	condition, next, rows := l.iterate(r, counter, rebound(l.initial, r.InputsLike(initial)))
	// Unrolling would fix the number of trips, so a guard that the shapes stay as they are is the smaller price.
	stays := func(a, b sym.Type) bool { return a.Example().Equal(b.Example()) && a.Equal(b) }
	if !sameTypes(next, l.initial, stays) {
		failf("%w", ops.ErrNotStatic)
	}
	for i := range rows {
		if !l.wants(len(next) + i) {
			rows[i] = binding{}
		}
	}
	steps := valuesIn(rows...)
	body := r.Finish(slices.Concat([]value{condition}, valuesIn(next...), steps), nil)
	op := graph.Loop{Body: body, Carried: len(initial)}
	args := slices.Concat([]value{l.limit, l.condition}, initial, r.Args)
	results := slices.Concat(next, rows)
	switch {
	case len(steps) == 0:
		return rebound(results, b.Node(op, args...))
	case isTrue(condition) && isTrue(l.condition):
		op.Capacity = sym.Max(b.Size(l.limit), 0)
		return rebound(results, b.Node(op, args...))
	}
	return rebound(results, loopOfUnknownLength(b, op, args))
}

func isTrue(condition value) bool {
	return condition.Constant() != nil && condition.Constant().Int(0) != 0
}

// loopOfUnknownLength runs a loop that stacks values and may stop early. Its trips are counted, and that ends the
// stage. If room for the most trips that it could make is too dear, it runs once to count them and again to stack.
func loopOfUnknownLength(b *builder, op graph.Loop, args []value) []value {
	rowBytes := 1
	for _, row := range op.Body.Outputs[1+op.Carried:] {
		rowBytes += row.Bytes().Example()
	}
	var capacity sym.Int
	limit, hasRoom := b.Calculate(args[0])
	if hasRoom = hasRoom && limit[0].Example() <= maxSpareRowBytes/rowBytes; hasRoom {
		capacity = sym.Max(limit[0], 0)
	}
	r := b.NewRegion(op.Body.Name)
	inputs := r.InputsLike(slices.Insert(slices.Clone(op.Body.Inputs), 1, op.Body.Inputs[0]))
	outputs := r.Splice(op.Body, slices.Concat(inputs[:1], inputs[2:]))
	if !hasRoom {
		outputs = outputs[:1+op.Carried]
	}
	body := r.Finish(slices.Insert(outputs, 1, r.Shift(inputs[1], 1)), nil)
	counting := graph.Loop{Body: body, Carried: op.Carried + 1, Capacity: capacity}
	results := b.Node(counting, slices.Insert(slices.Clone(args), 2, b.Integer(tensor.Int64, 0))...)
	trips, results := results[0], results[1:]
	if !hasRoom {
		op.Capacity = b.Counted(trips, sym.Of(sym.AnyExtent.High))
		return b.Node(op, args...)
	}
	count := b.Counted(trips, capacity, results...)
	for i := op.Carried; i < len(results); i++ {
		results[i] = b.Head(results[i], 0, count)
	}
	return results
}

// unrolled imports the body once for each trip, so that shapes may differ from one to the next.
func (l onnxLoop) unrolled(b *builder) []binding {
	var held []binding
	defer b.Hold(func() []value { return valuesIn(held...) })()
	carried, condition := l.initial, l.condition
	columns := make([]binding, len(l.body.outputs)-1-len(carried))
	for trip, limit := 0, int(b.Known(l.limit).Int(0)); trip < limit; trip++ {
		held = slices.Concat(carried, columns)
		if b.Known(condition).Int(0) == 0 {
			break
		}
		var rows []binding
		condition, carried, rows = l.iterate(b.InLine(), b.Integer(tensor.Int64, trip), carried)
		for i, row := range rows {
			columns[i] = binding{kind: aSequence, items: append(columns[i].items, row)}
		}
	}
	for i, column := range columns {
		if column.isOmitted() {
			columns[i] = noRows(b, l.body.outputPorts[1+len(carried)+i])
		} else {
			columns[i] = column.items[0].with(b.Stack(0, valuesIn(column)))
		}
	}
	return slices.Concat(carried, columns)
}

// noRows returns what a loop stacks in no trips, going by the body's declaration.
func noRows(b *builder, declared frontend.Port) binding {
	shape, dtype := tensor.Shape{0}, cmp.Or(declared.DType, tensor.Float32)
	for _, dim := range declared.Dims {
		shape = append(shape, max(dim.Extent, 0))
	}
	return tensorBinding(b.Full(ops.Computed(dtype), sym.Dims(shape), 0), dtype)
}
