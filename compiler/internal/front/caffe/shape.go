package caffe

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func split(l *layer) build {
	tops := len(l.tops)
	return func(_ algebra, in []value) []value { return slices.Repeat(in[:1], tops) }
}

func parameter(l *layer) build {
	shape := dimsOf(l.block("parameter_param").block("shape"))
	l.wantBlobs(1, false)
	return unary(func(b algebra, blob value) value { return blobAs(b, blob, shape) })
}

func concat(l *layer) build {
	p := l.block("concat_param")
	axis := p.int("concat_dim", p.int("axis", 1))
	return oneTop(func(b algebra, in []value) value { return b.Concat(b.Axis(in[0], axis), in...) })
}

func slice(l *layer) build {
	p := l.block("slice_param")
	axis, points, tops := p.int("slice_dim", p.int("axis", 1)), p.ints("slice_point"), len(l.tops)
	if points != nil && len(points) != tops-1 {
		failf("it has %d slice points for %d tops", len(points), tops)
	}
	return func(b algebra, in []value) []value {
		x, axis := in[0], b.Axis(in[0], axis)
		sizes := slices.Repeat([]sym.Int{sym.Div(x.Shape[axis], tops)}, tops)
		if points != nil {
			sizes = sym.Dims(points, x.Shape[axis])
			for i, point := range points {
				sizes[i+1] = sym.Sub(sizes[i+1], point)
			}
		}
		return b.Split(x, axis, sizes)
	}
}

func flatten(l *layer) build {
	p := l.block("flatten_param")
	first, last := p.int("axis", 1), p.int("end_axis", -1)
	return unary(func(b algebra, x value) value {
		start, end := b.Axis(x, first), b.Axis(x, last)+1
		if start >= end {
			failf("axes %d to %d do not fit %v", first, last, x.Type)
		}
		return b.Shaped(x, x.Shape[:start], x.Shape[start:end].Count(), x.Shape[end:])
	})
}

// reshape replaces a run of axes. An extent of 0 copies the one in its place, and -1 takes what is left.
func reshape(l *layer) build {
	p := l.block("reshape_param")
	stated, axis, axes := dimsOf(p.block("shape")), p.int("axis", 0), p.int("num_axes", -1)
	return unary(func(b algebra, x value) value {
		start, end := axis, x.Rank()
		if axis < 0 {
			start += x.Rank() + 1
		}
		if axes != -1 {
			end = start + axes
		}
		if start < 0 || start > end || end > x.Rank() {
			failf("axis %d and num_axes %d do not fit %v", axis, axes, x.Type)
		}
		return b.ReshapeOpen(x, sym.Dims(x.Shape[:start], stated, x.Shape[end:]), false)
	})
}

// permute keeps the axes that it does not name, in order, after those that it does.
func permute(l *layer) build {
	order := l.block("permute_param").ints("order")
	return unary(func(b algebra, x value) value {
		rest := slices.DeleteFunc(tensor.Axes(x.Rank()), func(axis int) bool { return slices.Contains(order, axis) })
		return b.Transpose(x, slices.Concat(order, rest)...)
	})
}

func crop(l *layer) build {
	p := l.block("crop_param")
	first, offsets := p.int("axis", 2), geometry{"offset", p.ints("offset")}
	if offsets.numbers == nil {
		offsets.numbers = []int{0}
	}
	return oneTop(func(b algebra, in []value) value {
		x, like, start := in[0], in[1], b.Axis(in[0], first)
		for i, offset := range offsets.over(x.Rank() - start) {
			axis := start + i
			if like.Rank() != x.Rank() || offset < 0 || sym.Less(x.Shape[axis], sym.Add(offset, like.Shape[axis])) {
				failf("cannot crop %v to %v at the offsets %v", in[0].Type, like.Type, offsets.numbers)
			}
			x = b.Narrow(x, axis, sym.Of(offset), like.Shape[axis])
		}
		return x
	})
}

func tile(l *layer) build {
	p := l.block("tile_param")
	axis, times := p.int("axis", 1), p.count("tiles")
	return unary(func(b algebra, x value) value { return b.Tile(x, b.Axis(x, axis), sym.Of(times)) })
}

func batchReindex(*layer) build {
	return oneTop(func(b algebra, in []value) value { return b.Gather(in[0], 0, in[1]) })
}

func shuffleChannel(l *layer) build {
	groups := l.block("shuffle_channel_param").int("group", 1)
	return unary(func(b algebra, x value) value { return b.ShuffleChannels(x, groups) })
}
