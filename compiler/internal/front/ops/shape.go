package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Single returns a tensor of one element with rank 0.
func (b *Builder) Single(x value) value {
	if x.Count() != 1 {
		failf("%v is given where one number is needed", x.Type)
	}
	return b.Reshape(x, nil)
}

// Along reshapes a vector so that it broadcasts along one axis of a tensor of that rank.
func (b *Builder) Along(x value, axis, rank int) value {
	return b.Reshape(x, slices.Repeat(tensor.Shape{1}, rank).With(axis, x.Count()))
}

// Shaped takes the extents one by one.
func (b *Builder) Shaped(x value, extents ...int) value { return b.Reshape(x, extents) }

// Unsqueeze inserts an axis of extent 1.
func (b *Builder) Unsqueeze(x value, axis int) value {
	return b.Reshape(x, slices.Insert(slices.Clone(x.Shape), axis, 1))
}

// Squeeze removes axes of extent 1.
func (b *Builder) Squeeze(x value, axes ...int) value {
	var shape tensor.Shape
	for axis, extent := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, extent)
		} else if extent != 1 {
			failf("cannot remove axis %d of %v", axis, x.Type)
		}
	}
	return b.Reshape(x, shape)
}

// MoveAxis takes one axis out and puts it back at another place.
func (b *Builder) MoveAxis(x value, from, to int) value {
	return b.Transpose(x, slices.Insert(slices.Delete(tensor.Axes(x.Rank()), from, from+1), to, from)...)
}

// Reverse flips one axis.
func (b *Builder) Reverse(x value, axis int) value {
	return b.SliceAxis(x, axis, x.Shape[axis]-1, -1, x.Shape[axis])
}

// Stack joins values of one shape along a new axis.
func (b *Builder) Stack(axis int, values []value) value {
	parts := make([]value, len(values))
	for i, v := range values {
		parts[i] = b.Unsqueeze(v, axis)
	}
	return b.Concat(axis, parts...)
}

// Flat returns x's elements as a vector.
func (b *Builder) Flat(x value) value { return b.Shaped(x, x.Count()) }

// At returns one position along an axis, without that axis.
func (b *Builder) At(x value, axis, position int) value {
	return b.Squeeze(b.Narrow(x, axis, position, 1), axis)
}

// stackLast joins values of one shape along a new last axis.
func (b *Builder) stackLast(parts ...value) value { return b.Stack(parts[0].Rank(), parts) }

// ReshapeOpen takes an extent of -1 for what is left. One of 0 copies x's extent in its place, unless zeros are meant.
func (b *Builder) ReshapeOpen(x value, stated []int, meansZeros bool) value {
	shape := tensor.Shape(slices.Clone(stated))
	for axis, extent := range shape {
		if extent == 0 && axis < x.Rank() && !meansZeros {
			shape[axis] = x.Shape[axis]
		}
	}
	if open := slices.Index(shape, -1); open >= 0 {
		if rest := shape.With(open, 1).Count(); rest > 0 {
			shape[open] = x.Count() / rest
		} else if !meansZeros {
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

// Flatten returns the matrix whose rows are x's axes before the given one.
func (b *Builder) Flatten(x value, axis int) value {
	return b.Shaped(x, x.Shape[:axis].Count(), x.Shape[axis:].Count())
}

// FlattenAt is Flatten that checks the axis, and counts a negative one from the end.
func (b *Builder) FlattenAt(x value, axis int) value {
	if axis != x.Rank() {
		axis = AxisOf(axis, x.Rank())
	}
	return b.Flatten(x, axis)
}

// SqueezeAxes is Squeeze that counts negative axes from the end. Given none, it removes all those of extent 1.
func (b *Builder) SqueezeAxes(x value, axes []int) value {
	axes = AxesOf(axes, x.Rank())
	if len(axes) == 0 {
		axes = slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return x.Shape[axis] != 1 })
	}
	return b.Squeeze(x, axes...)
}

// UnsqueezeAxes inserts axes of extent 1. They are axes of the result, and negative ones count from its end.
func (b *Builder) UnsqueezeAxes(x value, axes []int) value {
	if len(axes) > tensor.MaxRank {
		failf("%d axes are past the limit of %d", len(axes), tensor.MaxRank)
	}
	shape := slices.Clone(x.Shape)
	for _, axis := range slices.Sorted(slices.Values(AxesOf(axes, x.Rank()+len(axes)))) {
		shape = slices.Insert(shape, axis, 1)
	}
	return b.Reshape(x, shape)
}

// Permute is Transpose, for which no order stands for the reverse one.
func (b *Builder) Permute(x value, perm []int) value {
	if len(perm) == 0 {
		perm = tensor.Axes(x.Rank())
		slices.Reverse(perm)
	}
	return b.Transpose(x, perm...)
}

// RepeatAxes lengthens each axis by a factor: it repeats the whole axis if side is 0, and each element if side is 1.
func (b *Builder) RepeatAxes(x value, factors []int, side int) value {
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

func checkBlocks(x value, size int) {
	checkRank(x, 4)
	if size < 1 || size > maxWindowNumber {
		failf("blocksize %d is out of range", size)
	}
}

// DepthToSpace spreads channels over square blocks of pixels. The place in the block is the slower part of a channel's
// number if blocks come first, and otherwise the faster.
func (b *Builder) DepthToSpace(x value, block int, blocksFirst bool) value {
	checkBlocks(x, block)
	batch, depth, height, width := x.Shape[0], x.Shape[1]/(block*block), x.Shape[2], x.Shape[3]
	if blocksFirst {
		x = b.Transpose(b.Shaped(x, batch, block, block, depth, height, width), 0, 3, 4, 1, 5, 2)
	} else {
		x = b.Transpose(b.Shaped(x, batch, depth, block, block, height, width), 0, 1, 4, 2, 5, 3)
	}
	return b.Shaped(x, batch, depth, height*block, width*block)
}

// SpaceToDepth is the inverse of DepthToSpace with blocks first.
func (b *Builder) SpaceToDepth(x value, block int) value {
	checkBlocks(x, block)
	batch, depth, height, width := x.Shape[0], x.Shape[1], x.Shape[2]/block, x.Shape[3]/block
	x = b.Transpose(b.Shaped(x, batch, depth, height, block, width, block), 0, 3, 5, 1, 2, 4)
	return b.Shaped(x, batch, depth*block*block, height, width)
}

// AlignedAt reshapes y so that its axes broadcast along those of x from that one on.
func (b *Builder) AlignedAt(y, x value, axis int) value {
	end := axis + y.Rank()
	spreads := func(from, to int) bool { return from == 1 || from == to }
	if axis < 0 || end > x.Rank() || !slices.EqualFunc(y.Shape, x.Shape[axis:end], spreads) {
		failf("%v does not fit %v at axis %d", y.Type, x.Type, axis)
	}
	return b.Reshape(y, slices.Concat(slices.Repeat([]int{1}, axis), y.Shape, slices.Repeat([]int{1}, x.Rank()-end)))
}

// Tile repeats the whole of x along an axis.
func (b *Builder) Tile(x value, axis, times int) value {
	return b.RepeatAxes(x, slices.Repeat(tensor.Shape{1}, x.Rank()).With(axis, times), 0)
}

// ShuffleChannels deals the channels of each group out in turn.
func (b *Builder) ShuffleChannels(x value, groups int) value {
	if x.Rank() < 2 || groups < 1 || x.Shape[1]%groups != 0 {
		failf("cannot split the channels of %v into %d groups", x.Type, groups)
	}
	grouped := b.Reshape(x, slices.Concat([]int{x.Shape[0], groups, x.Shape[1] / groups}, x.Shape[2:]))
	return b.Reshape(b.MoveAxis(grouped, 1, 2), x.Shape)
}
