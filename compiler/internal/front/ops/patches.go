package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// slidingWindow spells out a window on images of a shape, and also returns the extents of its output.
func slidingWindow(window Window, images sym.Shape) (graph.Window, sym.Shape) {
	w := window.spelled()
	pooled, err := graph.Pool{Window: w, Kind: graph.Sum}.Infer([]sym.Type{{DType: tensor.Float32, Shape: images}})
	if err != nil {
		failf("%w", err)
	}
	return w, pooled[0].Shape[2:]
}

// windowPositions returns, for each spatial axis, the position [window elements, outputs] in the unpadded image.
func (b *Builder) windowPositions(w graph.Window, outputs sym.Shape) []value {
	elements := b.unravel(b.Iota(sym.Dims(w.Size).Count()), sym.Dims(w.Size))
	places := b.unravel(b.Iota(outputs.Count()), outputs)
	positions := make([]value, len(outputs))
	for axis := range positions {
		corner := b.Shift(b.Scale(places[axis], float64(w.Strides[axis])), -float64(w.Before[axis]))
		positions[axis] = b.Add(b.Unsqueeze(b.Scale(elements[axis], float64(w.Dilations[axis])), 1), corner)
	}
	return positions
}

// DeformConv is a convolution whose taps are moved by offsets, and weighted by a mask. The bias and mask may be nil.
func (b *Builder) DeformConv(x, weights, offsets, bias, mask value, c Convolution, offsetGroups int) value {
	w, outputs := slidingWindow(c.windowFor(weights), x.Shape)
	batch, channels, filters, rank := x.Shape[0], x.Shape[1], weights.Shape[0], len(outputs)
	groups, elements, places := c.Groups, weights.Shape[2:].Count(), outputs.Count()
	if !Divides(offsetGroups, channels) || !Divides(groups, filters) ||
		!sym.Equal(channels, sym.Mul(groups, weights.Shape[1])) ||
		!offsets.Shape.Equal(sym.Dims(batch, sym.Mul(offsetGroups*rank, elements), outputs)) {
		failf("weights %v and offsets %v do not fit input %v", weights.Shape, offsets.Shape, x.Shape)
	}
	// Each offset group counts as an image of its own.
	images := b.Shaped(x, sym.Mul(batch, offsetGroups), sym.Div(channels, offsetGroups), x.Shape[2:])
	offsets = b.Shaped(offsets, images.Shape[0], elements, rank, places)
	axes := make([][]tap, rank)
	for axis, position := range b.windowPositions(w, outputs) {
		moved := b.Add(b.Cast(position, x.DType), b.At(offsets, 2, axis))
		axes[axis] = b.linearTaps(moved, x.Shape[axis+2], b.zeroOutside)
	}
	pixels := b.weightedPixels(b.channelsLast(images), b.Along(b.Iota(images.Shape[0]), 0, 3), axes)
	patches := b.Combine(graph.Add, pixels)
	if mask != nil {
		patches = b.Mul(patches, b.Shaped(mask, images.Shape[0], elements, places, 1))
	}
	depth := weights.Shape[1:].Count()
	kernels := b.Shaped(weights, groups, sym.Div(filters, groups), depth)
	y := b.MatMul(kernels, b.Shaped(b.MoveAxis(patches, 3, 1), batch, groups, depth, places))
	if y = b.Shaped(y, batch, filters, outputs); bias != nil {
		y = b.Add(y, b.PerChannel(bias, y))
	}
	return y
}

// Col2Im sums patches [batch, channels*window elements, windows] into a padded image, and then cuts the padding off.
func (b *Builder) Col2Im(x value, image []sym.Int, window Window) value {
	block := tensor.Shape(window.Size)
	w, outputs := slidingWindow(window, sym.Dims(1, 1, image))
	if !Divides(block.Count(), x.Shape[1]) || !sym.Equal(x.Shape[2], outputs.Count()) {
		failf("columns %v do not fit %v blocks of %v", x.Shape, outputs, block)
	}
	batch, channels := x.Shape[0], sym.Div(x.Shape[1], block.Count())
	positions, padded := b.windowPositions(w, outputs), make(sym.Shape, len(image))
	for axis, extent := range image {
		positions[axis] = b.Shift(positions[axis], float64(w.Before[axis]))
		padded[axis] = sym.Add(extent, w.Before[axis]+w.After[axis])
	}
	planes := sym.Mul(batch, channels)
	updates := b.MoveAxis(b.Shaped(x, planes, block.Count(), outputs.Count()), 0, 2)
	y := b.Put(graph.Sum, b.Full(x.DType, append(padded, planes), 0), updates, positions...)
	for axis, extent := range image {
		y = b.Narrow(y, axis, sym.Of(w.Before[axis]), extent)
	}
	return b.Shaped(b.MoveAxis(y, len(image), 0), batch, channels, image)
}
