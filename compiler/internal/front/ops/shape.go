package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Single returns a tensor of one element with rank 0.
func (b *Builder) Single(x value) value {
	checkSingle(x)
	return b.Reshape(x, nil)
}

func checkSingle(x value) {
	if !x.Shape.IsSingle() {
		failf("%v is given where one number is needed", x.Type)
	}
}

// Along reshapes a vector so that it broadcasts along one axis of a tensor of that rank.
func (b *Builder) Along(x value, axis, rank int) value {
	return b.Reshape(x, sym.Ones(rank).With(axis, x.Count()))
}

// Shaped takes the extents as sym.Dims does.
func (b *Builder) Shaped(x value, extents ...any) value { return b.Reshape(x, sym.Dims(extents...)) }

// Unsqueeze inserts an axis of extent 1.
func (b *Builder) Unsqueeze(x value, axis int) value {
	return b.Reshape(x, slices.Insert(slices.Clone(x.Shape), axis, sym.Of(1)))
}

// Squeeze removes axes of extent 1.
func (b *Builder) Squeeze(x value, axes ...int) value {
	var shape sym.Shape
	for axis, extent := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, extent)
		} else if !sym.Equal(extent, 1) {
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
	return b.SliceAxis(x, axis, sym.Sub(x.Shape[axis], 1), -1, x.Shape[axis])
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
	return b.Squeeze(b.Part(x, axis, position, 1), axis)
}

// stackLast joins values of one shape along a new last axis.
func (b *Builder) stackLast(parts ...value) value { return b.Stack(parts[0].Rank(), parts) }

// ReshapeOpen takes an extent of -1 for what is left. One of 0 copies x's extent in its place, unless zeros are meant.
func (b *Builder) ReshapeOpen(x value, stated []sym.Int, meansZeros bool) value {
	shape, open := sym.Shape(slices.Clone(stated)), -1
	for axis, extent := range stated {
		copies := axis < x.Rank() && !meansZeros && !sym.Same(extent, x.Shape[axis])
		switch {
		case copies && sym.Less(0, extent):
		case copies && extent.Is(0):
			shape[axis] = x.Shape[axis]
		case sym.AtMost(0, extent):
		case open < 0 && extent.Is(-1):
			open = axis
		default:
			failf("cannot reshape %v to %v", x.Type, sym.Shape(stated))
		}
	}
	if open >= 0 {
		shape[open] = leftOver(x.Shape, slices.Delete(slices.Clone(shape), open, open+1), meansZeros)
	}
	if open >= 0 && sym.Less(shape[open], 0) || !sym.Equal(shape.Count(), x.Count()) {
		failf("cannot reshape %v to %v", x.Type, sym.Shape(stated))
	}
	return b.Reshape(x, shape)
}

// leftOver returns the extent that fills a shape up to another, or -1. Zeros on both sides cancel unless meant.
func leftOver(whole, rest sym.Shape, meansZeros bool) sym.Int {
	if !meansZeros && sameOpenExtents(whole, rest) && whole.Example().Count() > 0 || sym.Less(0, rest.Count()) {
		return sym.Div(whole.Count(), rest.Count())
	}
	if meansZeros {
		return sym.Of(-1)
	}
	return sym.Div(withoutZeros(whole).Count(), sym.Max(withoutZeros(rest).Count(), 1))
}

// sameOpenExtents reports whether two shapes have the same open extents in order, and the second no constant 0.
func sameOpenExtents(a, b sym.Shape) bool {
	open := func(shape sym.Shape) sym.Shape { return slices.DeleteFunc(slices.Clone(shape), sym.Int.IsConst) }
	return b.Example().Count() > 0 && open(a).Same(open(b))
}

func withoutZeros(shape sym.Shape) sym.Shape {
	return slices.DeleteFunc(slices.Clone(shape), func(extent sym.Int) bool { return sym.Equal(extent, 0) })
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
		axes = slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return !sym.Equal(x.Shape[axis], 1) })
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
		shape = slices.Insert(shape, axis, sym.Of(1))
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
func (b *Builder) RepeatAxes(x value, factors []sym.Int, side int) value {
	var split, spread, merged sym.Shape
	for axis, extent := range x.Shape {
		if factor := factors[axis]; sym.Same(factor, 1) {
			split, spread = append(split, extent), append(spread, extent)
		} else {
			pair := sym.Shape{extent, extent}
			split, spread = append(split, pair.With(side, sym.Of(1))...), append(spread, pair.With(side, factor)...)
		}
		merged = append(merged, sym.Mul(extent, factors[axis]))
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
	batch, depth, height, width := x.Shape[0], sym.Div(x.Shape[1], block*block), x.Shape[2], x.Shape[3]
	if blocksFirst {
		x = b.Transpose(b.Shaped(x, batch, block, block, depth, height, width), 0, 3, 4, 1, 5, 2)
	} else {
		x = b.Transpose(b.Shaped(x, batch, depth, block, block, height, width), 0, 1, 4, 2, 5, 3)
	}
	return b.Shaped(x, batch, depth, sym.Mul(height, block), sym.Mul(width, block))
}

// SpaceToDepth is the inverse of DepthToSpace with blocks first.
func (b *Builder) SpaceToDepth(x value, block int) value {
	checkBlocks(x, block)
	batch, depth, height, width := x.Shape[0], x.Shape[1], sym.Div(x.Shape[2], block), sym.Div(x.Shape[3], block)
	x = b.Transpose(b.Shaped(x, batch, depth, height, block, width, block), 0, 3, 5, 1, 2, 4)
	return b.Shaped(x, batch, sym.Mul(depth, block*block), height, width)
}

// AlignedAt reshapes y so that its axes broadcast along those of x from that one on.
func (b *Builder) AlignedAt(y, x value, axis int) value {
	end := axis + y.Rank()
	spreads := func(from, to sym.Int) bool { return sym.Same(from, to) || from.Is(1) || sym.Equal(from, to) }
	if axis < 0 || end > x.Rank() || !slices.EqualFunc(y.Shape, x.Shape[axis:end], spreads) {
		failf("%v does not fit %v at axis %d", y.Type, x.Type, axis)
	}
	return b.Shaped(y, sym.Ones(axis), y.Shape, sym.Ones(x.Rank()-end))
}

// Tile repeats the whole of x along an axis.
func (b *Builder) Tile(x value, axis int, times sym.Int) value {
	return b.RepeatAxes(x, sym.Ones(x.Rank()).With(axis, times), 0)
}

// ShuffleChannels deals the channels of each group out in turn.
func (b *Builder) ShuffleChannels(x value, groups int) value {
	if x.Rank() < 2 || !Divides(groups, x.Shape[1]) {
		failf("cannot split the channels of %v into %d groups", x.Type, groups)
	}
	grouped := b.Shaped(x, x.Shape[0], groups, sym.Div(x.Shape[1], groups), x.Shape[2:])
	return b.Reshape(b.MoveAxis(grouped, 1, 2), x.Shape)
}
