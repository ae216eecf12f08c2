package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Operators that move the pixels under a sliding window.
func init() {
	define("DeformConv", 19, deformConv)
	define("Col2Im", 18, col2Im)
	define("MaxUnpool", 9, maxUnpool)
}

// slidingWindow reads n's attributes for a window on images of a shape, and also returns the extents of its output.
func slidingWindow(n *node, images tensor.Shape, size []int) (graph.Window, tensor.Shape) {
	rank := len(size)
	pads := n.intsOfLength("pads", 2*rank, 0)
	w := graph.Window{
		Size: size, Strides: n.intsOfLength("strides", rank, 1), Dilations: n.intsOfLength("dilations", rank, 1),
		Before: pads[:rank], After: pads[rank:],
	}
	pooled, err := graph.Pool{Window: w, Kind: graph.Sum}.Infer([]tensor.Type{{DType: tensor.Float32, Shape: images}})
	if err != nil {
		failf("%w", err)
	}
	return w, pooled[0].Shape[2:]
}

// windowPositions returns, for each spatial axis, the position [window elements, outputs] in the unpadded image.
func (b *builder) windowPositions(w graph.Window, outputs tensor.Shape) []value {
	elements, places := b.unravel(b.iota(tensor.Shape(w.Size).Count()), w.Size), b.unravel(b.iota(outputs.Count()), outputs)
	positions := make([]value, len(outputs))
	for axis := range positions {
		corner := b.shift(b.scale(places[axis], float64(w.Strides[axis])), -float64(w.Before[axis]))
		positions[axis] = b.Add(b.unsqueeze(b.scale(elements[axis], float64(w.Dilations[axis])), 1), corner)
	}
	return positions
}

func deformConv(b *builder, n *node) value {
	x, weights, offsets := n.input(0), n.input(1), n.input(2)
	w, outputs := slidingWindow(n, x.Shape, weights.Shape[2:])
	batch, channels, filters, rank := x.Shape[0], x.Shape[1], weights.Shape[0], len(outputs)
	groups, offsetGroups, elements, places := n.int("group", 1), n.int("offset_group", 1), weights.Shape[2:].Count(), outputs.Count()
	if min(groups, offsetGroups) < 1 || channels != groups*weights.Shape[1] || channels%offsetGroups != 0 || filters%groups != 0 ||
		!offsets.Shape.Equal(slices.Concat(tensor.Shape{batch, offsetGroups * elements * rank}, outputs)) {
		failf("weights %v and offsets %v do not fit input %v", weights.Shape, offsets.Shape, x.Shape)
	}
	// Each offset group counts as an image of its own.
	images := b.Reshape(x, slices.Concat(tensor.Shape{batch * offsetGroups, channels / offsetGroups}, x.Shape[2:]))
	offsets = b.reshape(offsets, batch*offsetGroups, elements, rank, places)
	axes := make([][]tap, rank)
	for axis, position := range b.windowPositions(w, outputs) {
		axes[axis] = b.linearTaps(b.Add(b.Cast(position, x.DType), b.at(offsets, 2, axis)), x.Shape[axis+2], b.zeroOutside)
	}
	patches := b.combine(graph.Add, b.weightedPixels(b.channelsLast(images), b.along(b.iota(images.Shape[0]), 0, 3), axes))
	if n.has(4) {
		patches = b.Mul(patches, b.reshape(n.input(4), images.Shape[0], elements, places, 1))
	}
	depth := weights.Shape[1:].Count()
	y := b.MatMul(b.reshape(weights, groups, filters/groups, depth), b.reshape(b.moveAxis(patches, 3, 1), batch, groups, depth, places))
	if y = b.Reshape(y, slices.Concat(tensor.Shape{batch, filters}, outputs)); n.has(3) {
		y = b.Add(y, b.PerChannel(n.input(3), y))
	}
	return y
}

// col2Im sums the patches into a padded image, and then cuts the padding off.
func col2Im(b *builder, n *node) value {
	x, image, block := n.inputOfRank(0, 3), n.knownInts(1), tensor.Shape(n.knownInts(2))
	w, outputs := slidingWindow(n, slices.Concat(tensor.Shape{1, 1}, image), block)
	if x.Shape[1]%block.Count() != 0 || x.Shape[2] != outputs.Count() {
		failf("columns %v do not fit %v blocks of %v", x.Shape, outputs, block)
	}
	batch, channels := x.Shape[0], x.Shape[1]/block.Count()
	positions, padded := b.windowPositions(w, outputs), make(tensor.Shape, len(image))
	for axis, extent := range image {
		positions[axis], padded[axis] = b.shift(positions[axis], float64(w.Before[axis])), w.Before[axis]+extent+w.After[axis]
	}
	updates := b.moveAxis(b.reshape(x, batch*channels, block.Count(), outputs.Count()), 0, 2)
	y := b.put(graph.Sum, b.full(x.DType, append(padded, batch*channels), 0), updates, positions...)
	for axis, extent := range image {
		y = b.Narrow(y, axis, w.Before[axis], extent)
	}
	return b.Reshape(b.moveAxis(y, len(image), 0), slices.Concat(tensor.Shape{batch, channels}, image))
}

// maxUnpool reads its indices as MaxPool writes them: as positions in a tensor of the output's shape.
func maxUnpool(b *builder, n *node) value {
	n.require("kernel_shape")
	x := n.input(0)
	shape, rank := slices.Clone(x.Shape), max(x.Rank()-2, 0)
	size, strides, pads := n.intsOfLength("kernel_shape", rank, 1), n.intsOfLength("strides", rank, 1), n.intsOfLength("pads", 2*rank, 0)
	for axis := range rank {
		shape[axis+2] = (shape[axis+2]-1)*strides[axis] + size[axis] - pads[axis] - pads[rank+axis]
	}
	if n.has(2) {
		shape = n.knownInts(2)
	}
	return b.Reshape(b.put(graph.Overwrite, b.flat(b.full(x.DType, shape, 0)), x, n.input(1)), shape)
}
