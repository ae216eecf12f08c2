package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
	return b.takeAlong(x, n.input(1), n.axis("axis", 0, x.Rank()))
}

func scatterElements(b *builder, n *node) value {
	x := n.input(0)
	return b.put(scatterKind(n), x, n.input(2), b.elementCoordinates(x.Shape, n.input(1), n.axis("axis", 0, x.Rank()))...)
}

func scatterKind(n *node) graph.Reduction {
	kinds := map[string]graph.Reduction{"none": graph.Overwrite, "add": graph.Sum, "mul": graph.Product, "max": graph.Max, "min": graph.Min}
	if n.dtypeOf(0) == tensor.Bool {
		kinds["add"], kinds["mul"] = graph.Max, graph.Min
	}
	return kinds[n.choice("reduction", "none", "add", "mul", "max", "min")]
}

func gatherND(b *builder, n *node) value {
	x := n.input(0)
	return b.pick(x, b.tupleCoordinates(x.Shape, n.input(1), n.int("batch_dims", 0))...)
}

func scatterND(b *builder, n *node) value {
	x := n.input(0)
	return b.put(scatterKind(n), x, n.input(2), b.tupleCoordinates(x.Shape, n.input(1), 0)...)
}

// tupleCoordinates splits the last axis of indices into coordinates on a shape, which has their first axes in common with them.
func (b *builder) tupleCoordinates(shape tensor.Shape, indices value, common int) []value {
	last := indices.Rank() - 1
	if common < 0 || common > last || indices.Shape[last] < 1 || common+indices.Shape[last] > len(shape) || !shape[:common].Equal(indices.Shape[:common]) {
		failf("indices %v with %d batch axes do not fit data %v", indices.Shape, common, shape)
	}
	var coordinates []value
	for axis := range common {
		coordinates = append(coordinates, b.coordinate(indices.Shape[:last], axis))
	}
	for i := range indices.Shape[last] {
		coordinates = append(coordinates, b.checkedIndex(b.at(indices, last, i), shape[common+i]))
	}
	return coordinates
}

func tensorScatter(b *builder, n *node) value {
	cache, update := n.input(0), n.input(1)
	axis := n.axis("axis", -2, cache.Rank())
	if axis == 0 {
		failf("axis 0 is the batch, and cannot be the sequence")
	}
	positions := b.coordinate(update.Shape[:axis+1], axis)
	if n.has(2) {
		positions = b.Add(positions, b.along(n.input(2), 0, axis+1))
	}
	if n.choice("mode", "linear", "circular") == "circular" {
		positions = b.modulo(positions, b.integer(tensor.Int64, cache.Shape[axis]))
	}
	return b.writeCache(cache, update, positions)
}

// writeCache overwrites positions along one axis, which is the positions' last. They broadcast along the axes before it.
func (b *builder) writeCache(cache, update, positions value) value {
	axis := positions.Rank() - 1
	var coordinates []value
	for a := range axis {
		coordinates = append(coordinates, b.coordinate(cache.Shape[:axis+1], a))
	}
	return b.put(graph.Overwrite, cache, update, append(coordinates, b.checkedIndex(positions, cache.Shape[axis]))...)
}

func reverseSequence(b *builder, n *node) value {
	x, timeAxis, batchAxis := n.input(0), n.axis("time_axis", 0, 2), n.axis("batch_axis", 1, 2)
	if timeAxis == batchAxis || x.Rank() < 2 || n.input(1).Count() != x.Shape[batchAxis] {
		failf("lengths %v do not fit %v with batch axis %d and time axis %d", n.input(1).Shape, x.Shape, batchAxis, timeAxis)
	}
	time := b.coordinate(x.Shape[:2], timeAxis)
	lengths := b.along(b.checkedLengths(n.input(1), x.Shape[timeAxis]), batchAxis, 2)
	coordinates := make([]value, 2)
	coordinates[batchAxis] = b.coordinate(x.Shape[:2], batchAxis)
	coordinates[timeAxis] = b.where(b.less(time, lengths), b.Sub(b.shift(lengths, -1), time), time)
	return b.pick(x, coordinates...)
}
