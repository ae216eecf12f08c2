package caffe2

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// joinAxis is the axis of Concat and Split: the channels, unless it is stated.
func (o *operator) joinAxis() int {
	if o.isInt8() && !o.has("order") {
		return o.int("axis", 0)
	}
	if o.isChannelsLast() {
		return o.int("axis", 3)
	}
	return o.int("axis", 1)
}

// concat also gives each part's extent.
func concat(o *operator) build {
	axis, addsAxis := o.joinAxis(), o.flag("add_axis", false)
	return func(b algebra, in []value) []value {
		var extents []sym.Int
		for i := range in {
			if addsAxis {
				in[i] = b.UnsqueezeAxes(in[i], []int{axis})
			}
			extents = append(extents, in[i].Shape[b.Axis(in[i], axis)])
		}
		return []value{b.Concat(b.Axis(in[0], axis), in...), b.Cast(b.Extents(extents...), tensor.Int32)}
	}
}

// sizesFrom returns the contents of input i if there is one, or else an argument's.
func sizesFrom(b algebra, in []value, i int, stated []int) []sym.Int {
	if i < len(in) {
		return b.Sizes(in[i])
	}
	return sym.Ints(stated...)
}

func split(o *operator) build {
	axis, stated, dropsAxis, parts := o.joinAxis(), o.ints("split"), o.flag("add_axis", false), len(o.Output)
	return func(b algebra, in []value) []value {
		x, axis, sizes := in[0], b.Axis(in[0], axis), sizesFrom(b, in, 1, stated)
		if len(sizes) == 0 {
			sizes = slices.Repeat([]sym.Int{sym.Div(x.Shape[axis], parts)}, parts)
		}
		out := b.Split(x, axis, sizes)
		for i := range out {
			if dropsAxis {
				out[i] = b.Squeeze(out[i], axis)
			}
		}
		return out
	}
}

// reshape also gives the old shape.
func reshape(o *operator) build {
	stated := o.ints("shape")
	return func(b algebra, in []value) []value {
		return []value{b.ReshapeOpen(in[0], sizesFrom(b, in, 1, stated), false), b.Extents(in[0].Shape...)}
	}
}

func resizeLike(*operator) build {
	return single(func(b algebra, in []value) value { return b.Reshape(in[0], in[1].Shape) })
}

func flatten(o *operator) build {
	axis := o.int("axis", 1)
	return unary(func(b algebra, x value) value { return b.FlattenAt(x, axis) })
}

func withDims(f func(b algebra, x value, axes []int) value) func(*operator) build {
	return func(o *operator) build {
		o.require("dims")
		axes := slices.Compact(slices.Sorted(slices.Values(o.ints("dims"))))
		return unary(func(b algebra, x value) value { return f(b, x, axes) })
	}
}

func transpose(o *operator) build {
	axes := o.ints("axes")
	return unary(func(b algebra, x value) value { return b.Permute(x, axes) })
}

func slice(o *operator) build {
	statedStarts, statedEnds := o.ints("starts"), o.ints("ends")
	switch {
	case len(o.Input) > 1:
	case o.isInt8() && o.has("dim", "start_idx", "end_idx"):
		return sliceOneAxis(o)
	default:
		o.require("starts", "ends")
	}
	return single(func(b algebra, in []value) value {
		b.SizesOfEach(in[1:]...) // so that both share a stage
		x, starts, ends := in[0], sizesFrom(b, in, 1, statedStarts), sizesFrom(b, in, 2, statedEnds)
		if len(starts) != len(ends) || len(starts) > x.Rank() {
			failf("the starts %v and ends %v do not fit %v", starts, ends, x.Type)
		}
		for axis := range starts {
			x = between(b, x, axis, starts[axis], ends[axis])
		}
		return x
	})
}

func sliceOneAxis(o *operator) build {
	axis, start, end := o.int("dim", 0), o.int("start_idx", 0), o.int("end_idx", -1)
	return unary(func(b algebra, x value) value { return between(b, x, b.Axis(x, axis), sym.Of(start), sym.Of(end)) })
}

// between counts a negative bound from one past the end, so that -1 is the end itself.
func between(b algebra, x value, axis int, start, end sym.Int) value {
	place := func(bound sym.Int) sym.Int {
		if sym.Less(bound, 0) {
			return sym.Add(bound, sym.Add(x.Shape[axis], 1))
		}
		return sym.Min(bound, x.Shape[axis])
	}
	return b.Narrow(x, axis, place(start), sym.Sub(place(end), place(start)))
}

func tile(o *operator) build {
	times, axis := []int{o.int("tiles", 1)}, []int{o.int("axis", 0)}
	return single(func(b algebra, in []value) value {
		return b.Tile(in[0], b.Axis(in[0], sizesFrom(b, in, 2, axis)[0].Fix()), sizesFrom(b, in, 1, times)[0])
	})
}

func shape(o *operator) build {
	axes := o.ints("axes")
	return unary(func(b algebra, x value) value {
		if axes == nil {
			return b.Extents(x.Shape...)
		}
		return b.Take(b.Extents(x.Shape...), 0, b.Ints(axes...))
	})
}

func gather(axis int) func(*operator) build {
	return func(o *operator) build {
		o.refuseFlags("match_outer")
		axis := o.int("axis", axis)
		return single(func(b algebra, in []value) value { return b.Take(in[0], b.Axis(in[0], axis), in[1]) })
	}
}

func scatterAssign(*operator) build {
	return single(func(b algebra, in []value) value {
		return b.PutRows(graph.Overwrite, in[0], b.Reshape(in[2], slices.Concat(in[1].Shape, in[0].Shape[1:])), in[1])
	})
}
