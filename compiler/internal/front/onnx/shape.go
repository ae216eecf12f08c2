package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Reshape", 1, reshape)
	define("Flatten", 1, flatten)
	define("Squeeze", 1, squeeze)
	define("Unsqueeze", 1, unsqueeze)
	define("Transpose", 1, transpose)
	define("Expand", 8, expand)
	define("Tile", 1, tile)
	define("Concat", 1, concat)
	define("DepthToSpace", 1, depthToSpace)
	define("SpaceToDepth", 1, spaceToDepth)
}

func reshape(b *builder, n *node) value {
	if n.opset >= 5 {
		n.arg(1)
	}
	x, stated := n.input(0), n.intsFrom("shape", 1)
	shape := tensor.Shape(slices.Clone(stated))
	for axis, extent := range shape {
		if extent == 0 && axis < x.Rank() && !n.flag("allowzero", false) {
			shape[axis] = x.Shape[axis]
		}
	}
	if open := slices.Index(shape, -1); open >= 0 {
		if rest := shape.With(open, 1).Count(); rest > 0 {
			shape[open] = x.Count() / rest
		} else if !n.flag("allowzero", false) {
			shape[open] = withoutZeros(x.Shape).Count() / max(withoutZeros(shape.With(open, 1)).Count(), 1)
		}
	}
	if shape.Count() != x.Count() || slices.Contains(shape, -1) {
		failf("cannot reshape %v to %v", x.Type, tensor.Shape(stated))
	}
	return b.Reshape(x, shape)
}

func withoutZeros(shape tensor.Shape) tensor.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(extent int) bool { return extent == 0 })
}

// flatten returns the matrix whose rows are x's axes before the given one.
func (b *builder) flatten(x value, axis int) value {
	return b.reshape(x, x.Shape[:axis].Count(), x.Shape[axis:].Count())
}

func flatten(b *builder, n *node) value {
	x, axis := n.input(0), n.int("axis", 1)
	if axis != x.Rank() {
		axis = axisOf(axis, x.Rank())
	}
	return b.flatten(x, axis)
}

func squeeze(b *builder, n *node) value {
	x := n.input(0)
	axes := axesOf(n.intsFrom("axes", 1), x.Rank())
	if len(axes) == 0 {
		axes = slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return x.Shape[axis] != 1 })
	}
	return b.squeeze(x, axes...)
}

func unsqueeze(b *builder, n *node) value {
	x, axes := n.input(0), n.intsFrom("axes", 1)
	if axes == nil || len(axes) > tensor.MaxRank {
		failf("the axes are missing, or past the limit of %d", tensor.MaxRank)
	}
	shape := slices.Clone(x.Shape)
	for _, axis := range slices.Sorted(slices.Values(axesOf(axes, x.Rank()+len(axes)))) {
		shape = slices.Insert(shape, axis, 1)
	}
	return b.Reshape(x, shape)
}

func transpose(b *builder, n *node) value {
	x, perm := n.input(0), n.ints("perm")
	if len(perm) == 0 {
		perm = tensor.Axes(x.Rank())
		slices.Reverse(perm)
	}
	return b.Transpose(x, perm...)
}

func expand(b *builder, n *node) value {
	shape, err := tensor.Broadcast(n.input(0).Shape, n.knownInts(1))
	if err != nil {
		failf("%w", err)
	}
	return b.Broadcast(n.input(0), shape)
}

func tile(b *builder, n *node) value {
	x, repeats := n.input(0), n.knownInts(1)
	if n.opset < 6 && n.has(2) {
		repeats = slices.Repeat(tensor.Shape{1}, x.Rank()).With(axisOf(n.knownInt(2), x.Rank()), n.knownInt(1))
	}
	if len(repeats) != x.Rank() {
		failf("repeats %v do not fit %v", repeats, x.Type)
	}
	return b.repeatAxes(x, repeats, 0)
}

// repeatAxes lengthens each axis by a factor: it repeats the whole axis if side is 0, and each element if side is 1.
func (b *builder) repeatAxes(x value, factors []int, side int) value {
	var split, spread, merged tensor.Shape
	for axis, extent := range x.Shape {
		if factor := factors[axis]; factor == 1 {
			split, spread = append(split, extent), append(spread, extent)
		} else {
			pair := tensor.Shape{extent, extent}
			split, spread = append(split, pair.With(side, 1)...), append(spread, pair.With(side, factor)...)
		}
		merged = append(merged, extent*factors[axis])
	}
	return b.Reshape(b.Broadcast(b.Reshape(x, split), spread), merged)
}

func concat(b *builder, n *node) value {
	if n.opset >= 4 {
		n.require("axis")
	}
	// PyTorch joins an empty tensor of any shape to others, and its exports rely on that.
	parts := n.variadic()
	if filled := slices.DeleteFunc(slices.Clone(parts), func(x value) bool { return x.Count() == 0 }); len(filled) > 0 {
		parts = filled
	}
	return b.Concat(n.axis("axis", 1, parts[0].Rank()), parts...)
}

func (n *node) blockSize() int {
	size := n.int("blocksize", 0)
	if size < 1 || size > maxWindowNumber {
		failf("blocksize %d is out of range", size)
	}
	return size
}

func depthToSpace(b *builder, n *node) value {
	x, block := n.inputOfRank(0, 4), n.blockSize()
	batch, depth, height, width := x.Shape[0], x.Shape[1]/(block*block), x.Shape[2], x.Shape[3]
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = b.Transpose(b.reshape(x, batch, block, block, depth, height, width), 0, 3, 4, 1, 5, 2)
	} else {
		x = b.Transpose(b.reshape(x, batch, depth, block, block, height, width), 0, 1, 4, 2, 5, 3)
	}
	return b.reshape(x, batch, depth, height*block, width*block)
}

func spaceToDepth(b *builder, n *node) value {
	x, block := n.inputOfRank(0, 4), n.blockSize()
	batch, depth, height, width := x.Shape[0], x.Shape[1], x.Shape[2]/block, x.Shape[3]/block
	x = b.Transpose(b.reshape(x, batch, depth, height, block, width, block), 0, 3, 5, 1, 2, 4)
	return b.reshape(x, batch, depth*block*block, height, width)
}
