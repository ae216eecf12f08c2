package tflite

import (
	"cmp"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("RESHAPE", moved, reshape)
	define("SQUEEZE", moved, func(o *op) value { return o.SqueezeAxes(o.args[0], o.options.ints(0)) })
	define("EXPAND_DIMS", moved, func(o *op) value { return o.UnsqueezeAxes(o.args[0], o.list(1)) })
	define(
		"TRANSPOSE",
		moved,
		func(o *op) value { return o.Transpose(o.args[0], ops.AxesOf(o.list(1), o.args[0].Rank())...) },
	)
	define("BROADCAST_TO", moved, func(o *op) value { return o.Broadcast(o.args[0], o.Sizes(o.args[1])) })
	define("FILL", moved, func(o *op) value { return o.Broadcast(o.Single(o.args[1]), o.Sizes(o.args[0])) })
	define("ZEROS_LIKE", asStored, func(o *op) value { return o.Full(o.args[0].DType, o.args[0].Shape, 0) })
	define("SHAPE", asStored, func(o *op) value { return o.inOutputType(o.Extents(o.args[0].Shape...)) })
	define("RANK", asStored, func(o *op) value { return o.Integer(tensor.Int32, o.args[0].Rank()) })
	define("BROADCAST_ARGS", asStored, func(o *op) value {
		blank := func(shape value) value { return o.Full(tensor.Bool, o.Sizes(shape), 0) }
		return o.inOutputType(o.Extents(o.Both(blank(o.args[0]), blank(o.args[1])).Shape...))
	})
	define("RANGE", asStored, func(o *op) value { return o.Range(o.args[0], o.args[1], o.args[2]) })
	define("CONCATENATION", moved, func(o *op) value {
		return o.activatedAsStored(o.Concat(o.Axis(o.args[0], o.options.int(0)), o.args...), o.activationAt(1))
	})
	define(
		"PACK",
		moved,
		func(o *op) value { return o.Stack(ops.AxisOf(o.options.int(1), o.args[0].Rank()+1), o.args) },
	)
	defineMulti("UNPACK", moved, func(o *op) (parts []value) {
		axis := o.Axis(o.args[0], o.options.int(1))
		for _, part := range o.Split(o.args[0], axis, sym.Ones(len(o.outputs))) {
			parts = append(parts, o.Squeeze(part, axis))
		}
		return parts
	})
	defineMulti("SPLIT", moved, func(o *op) []value {
		x, count := o.args[1], len(o.outputs)
		axis := o.axis(0, x)
		return o.Split(x, axis, slices.Repeat([]sym.Int{sym.Div(x.Shape[axis], count)}, count))
	})
	defineMulti("SPLIT_V", moved, splitUnevenly)
	define("TILE", moved, func(o *op) value {
		x := o.args[0]
		for axis, times := range o.Sizes(o.args[1]) {
			x = o.Tile(x, axis, times)
		}
		return x
	})
	define("REVERSE_V2", moved, func(o *op) value {
		x := o.args[0]
		for _, axis := range ops.AxesOf(o.list(1), x.Rank()) {
			x = o.Reverse(x, axis)
		}
		return x
	})
	for _, name := range []string{"PAD", "PADV2"} {
		define(name, moved, func(o *op) value {
			before, after := pairsOf(o.Sizes(o.Flat(o.args[1])))
			return o.Pad(o.args[0], before, after, o.Single(cmp.Or(o.optional(2), o.zeroOfResult())))
		})
	}
	define("MIRROR_PAD", moved, mirrorPad)
	define("DEPTH_TO_SPACE", moved, func(o *op) value {
		return o.channelsLast(o.DepthToSpace(o.channelsFirst(o.args[0]), o.options.int(0), true))
	})
	define("SPACE_TO_DEPTH", moved, func(o *op) value {
		return o.channelsLast(o.SpaceToDepth(o.channelsFirst(o.args[0]), o.options.int(0)))
	})
	define("SPACE_TO_BATCH_ND", moved, spaceToBatch)
	define("BATCH_TO_SPACE_ND", moved, batchToSpace)
}

func (o *op) zeroOfResult() value {
	return o.Integer(ops.Computed(o.outputs[0].dtype), o.outputs[0].zero())
}

// isRest tells the -1 that stands for whatever is left.
func isRest(size sym.Int) bool { return size.Example() == -1 && sym.Equal(size, -1) }

func reshape(o *op) value {
	x, shape := o.args[0], sym.Dims(o.options.ints(0))
	if given := o.optional(1); given != nil && given.Rank() == 1 {
		shape = o.Sizes(given)
	} else if len(shape) == 1 && shape[0].Is(0) && x.Shape.IsSingle() {
		shape = nil // early converters could not write an empty list
	}
	if rest := slices.IndexFunc(shape, isRest); rest >= 0 {
		others := shape.With(rest, sym.Of(1)).Count()
		if !ops.Divides(others, x.Count()) {
			graph.Failf("cannot reshape %v to %v", x.Type, shape)
		}
		shape = shape.With(rest, sym.Div(x.Count(), others))
	}
	return o.Reshape(x, shape)
}

func splitUnevenly(o *op) []value {
	x, sizes := o.args[0], slices.Clone(o.Sizes(o.args[1]))
	axis := o.axis(2, x)
	if rest := slices.IndexFunc(sizes, isRest); rest >= 0 {
		left := sym.Sub(x.Shape[axis], 1)
		for _, size := range sizes {
			left = sym.Sub(left, size)
		}
		sizes[rest] = left
	}
	return o.Split(x, axis, sizes)
}

func pairsOf[T any](list []T) (firsts, seconds []T) {
	for pair := range slices.Chunk(list, 2) {
		firsts, seconds = append(firsts, pair[0]), append(seconds, pair[1])
	}
	return firsts, seconds
}

func mirrorPad(o *op) value {
	x, skipped := o.args[0], 1-min(o.options.enum(0), 1) // one mode repeats the edge, and the other does not
	before, after := pairsOf(o.list(1))
	for axis, extent := range x.Shape {
		first := o.Part(x, axis, skipped*min(before[axis], 1), before[axis])
		last := o.Narrow(x, axis, sym.Sub(extent, skipped*min(after[axis], 1)+after[axis]), sym.Of(after[axis]))
		x = o.Concat(axis, o.Reverse(first, axis), x, o.Reverse(last, axis))
	}
	return x
}

func spaceToBatch(o *op) value {
	x, blocks := o.args[0], o.list(1)
	before, after := pairsOf(o.list(2))
	rest := x.Shape[1+len(blocks):]
	unpadded := make([]int, len(rest))
	x = o.Pad(x, sym.Dims(0, before, unpadded), sym.Dims(0, after, unpadded), o.zeroOfResult())
	split, places := x.Shape[:1:1], sym.Shape{}
	var blockAxes, placeAxes []int
	for i, block := range blocks {
		places = append(places, sym.Div(x.Shape[1+i], block))
		split, placeAxes, blockAxes = append(
			split,
			places[i],
			sym.Of(block),
		), append(
			placeAxes,
			1+2*i,
		), append(
			blockAxes,
			2+2*i,
		)
	}
	order := slices.Concat(blockAxes, []int{0}, placeAxes, ops.AxesFrom(len(split), len(split)+len(rest)))
	return o.Shaped(
		o.Transpose(o.Shaped(x, split, rest), order...),
		sym.Mul(x.Shape[0], tensor.Shape(blocks).Count()),
		places,
		rest,
	)
}

func batchToSpace(o *op) value {
	x, blocks := o.args[0], o.list(1)
	count, batch := len(blocks), sym.Div(x.Shape[0], tensor.Shape(blocks).Count())
	order, shape := []int{count}, x.Shape.With(0, batch)
	for i, block := range blocks {
		order, shape[1+i] = append(order, count+1+i, i), sym.Mul(shape[1+i], block)
	}
	order = append(order, ops.AxesFrom(len(order), count+x.Rank())...)
	x = o.Reshape(o.Transpose(o.Shaped(x, blocks, batch, x.Shape[1:]), order...), shape)
	before, after := pairsOf(o.list(2))
	for i := range blocks {
		x = o.Narrow(x, 1+i, sym.Of(before[i]), sym.Sub(shape[1+i], before[i]+after[i]))
	}
	return x
}
