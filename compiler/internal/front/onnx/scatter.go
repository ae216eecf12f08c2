package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("GatherElements", 11, gatherElements)
	define("GatherND", 11, gatherND)
	define("Scatter", 9, scatterElements)
	define("ScatterElements", 11, scatterElements)
	define("ScatterND", 11, scatterND)
	define("TensorScatter", 24, tensorScatter)
	define("ReverseSequence", 10, reverseSequence)
}

func gatherElements(b *builder, n *node) value {
	x := n.input(0)
	return b.TakeAlong(x, n.input(1), n.axis("axis", 0, x.Rank()))
}

func scatterElements(b *builder, n *node) value {
	x := n.input(0)
	coordinates := b.ElementCoordinates(x.Shape, n.input(1), n.axis("axis", 0, x.Rank()))
	return scatter(b, n, coordinates)
}

func scatter(b *builder, n *node, coordinates []value) value {
	kinds := map[string]graph.Reduction{
		"none": graph.Overwrite, "add": graph.Sum, "mul": graph.Product, "max": graph.Max, "min": graph.Min,
	}
	if n.dtypeOf(0) == tensor.Bool {
		kinds["add"], kinds["mul"] = graph.Max, graph.Min
	}
	x, updates := n.input(0), n.input(2)
	if reduction := n.choice("reduction", "none", "add", "mul", "max", "min", "mean"); reduction != "mean" {
		return b.Put(kinds[reduction], x, updates, coordinates...)
	}
	wide := tensor.Float64 // so that no sum overflows
	if !x.DType.IsFloat() {
		wide = map[bool]tensor.DType{false: tensor.Int64, true: tensor.Uint64}[x.DType.IsUnsigned()]
	}
	sums := b.Put(graph.Sum, b.Cast(x, wide), b.Cast(updates, wide), coordinates...)
	counts := b.Put(graph.Sum, b.Full(wide, x.Shape, 1), b.Full(wide, updates.Shape, 1), coordinates...)
	if !wide.IsFloat() {
		sums = b.Sub(sums, b.Modulo(sums, counts))
	}
	return b.Cast(b.Div(sums, counts), x.DType)
}

func gatherND(b *builder, n *node) value {
	x := n.input(0)
	return b.Pick(x, b.TupleCoordinates(x.Shape, n.input(1), n.int("batch_dims", 0))...)
}

func scatterND(b *builder, n *node) value {
	return scatter(b, n, b.TupleCoordinates(n.input(0).Shape, n.input(1), 0))
}

func tensorScatter(b *builder, n *node) value {
	cache, update := n.input(0), n.input(1)
	axis := n.axis("axis", -2, cache.Rank())
	if axis == 0 {
		failf("axis 0 is the batch, and cannot be the sequence")
	}
	positions := b.Coordinate(update.Shape[:axis+1], axis)
	if n.has(2) {
		positions = b.Add(positions, b.Along(n.input(2), 0, axis+1))
	}
	if n.choice("mode", "linear", "circular") == "circular" {
		positions = b.Modulo(positions, b.Number(cache.Shape[axis]))
	}
	return b.WriteCache(cache, update, positions)
}

func reverseSequence(b *builder, n *node) value {
	x, timeAxis, batchAxis := n.input(0), n.axis("time_axis", 0, 2), n.axis("batch_axis", 1, 2)
	if timeAxis == batchAxis || x.Rank() < 2 || !sym.Equal(n.input(1).Count(), x.Shape[batchAxis]) {
		failf("lengths %v do not fit %v with batch axis %d and time axis %d",
			n.input(1).Shape, x.Shape, batchAxis, timeAxis)
	}
	time := b.Coordinate(x.Shape[:2], timeAxis)
	lengths := b.Along(b.CheckedLengths(n.input(1), x.Shape[timeAxis]), batchAxis, 2)
	coordinates := make([]value, 2)
	coordinates[batchAxis] = b.Coordinate(x.Shape[:2], batchAxis)
	coordinates[timeAxis] = b.Where(b.Less(time, lengths), b.Sub(b.Shift(lengths, -1), time), time)
	return b.Pick(x, coordinates...)
}
