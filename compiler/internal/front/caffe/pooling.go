package caffe

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func poolKind(l *layer, p *field) graph.Reduction {
	method := p.enum("pool", "MAX", "MAX", "AVE", "STOCHASTIC")
	if method == "STOCHASTIC" {
		l.refuse("stochastic pooling")
	}
	if method == "MAX" {
		return graph.Max
	}
	return graph.Mean
}

func pooling(l *layer) build {
	p := l.block("pooling_param")
	w, kind, isGlobal, hasMask := readWindow(p), poolKind(l, p), p.flag("global_pooling", false), len(l.tops) == 2
	// Forks named this before Caffe did.
	roundsUp := !slices.Contains([]bool{
		p.enum("round_mode", "CEIL", "CEIL", "FLOOR") == "CEIL",
		p.flag("ceil_mode", true),
		!p.flag("torch_pooling", false),
	}, false)
	if hasMask && kind != graph.Max {
		failf("only MAX pooling has a second top")
	}
	return func(b algebra, in []value) []value {
		x, w := in[0], w
		if isGlobal && x.Rank() > 2 && !x.Shape[2:].IsConst() && !hasMask && sym.Less(0, x.Shape[2:].Count()) {
			return []value{b.OverSpace(kind, x)}
		}
		if isGlobal {
			whole := geometry{numbers: x.Shape[min(2, x.Rank()):].Fix()}
			w = window{whole, geometry{numbers: []int{1}}, geometry{numbers: []int{0}}}
		}
		out := []value{pool(b, x, kind, w, roundsUp)}
		if hasMask && l.out.Wants(1) {
			places := b.PlacesOfMaxima(x, ops.Pooling{Window: w.over(x.Rank() - 2), RoundsUp: roundsUp}, false)
			area := b.Number(x.Shape[2:].Count())
			out = append(out, b.Cast(b.Apply(graph.Rem, places, area), x.DType))
		}
		return out
	}
}

// pool averages over the window's part of the padded image. Package ops drops a last window that starts past the image,
// but Caffe does so only if there is padding. Otherwise that window is empty, and keeps its starting value.
func pool(b algebra, x value, kind graph.Reduction, w window, roundsUp bool) value {
	axes := x.Rank() - 2
	y := b.Pool(kind, x, ops.Pooling{Window: w.over(axes), RoundsUp: roundsUp, CountsPadding: true})
	if !roundsUp || slices.Max(w.pad.numbers) > 0 {
		return y
	}
	empty := -math.MaxFloat32
	if kind != graph.Max {
		empty = 0
	}
	for i, stride := range w.stride.over(axes) {
		axis, size := 2+i, w.size.over(axes)[i]
		// Windows that leave no gaps cover the whole image.
		if size < stride && sym.Less(sym.Add(sym.Mul(y.Shape[axis], stride), size-stride), x.Shape[axis]) {
			y = b.Concat(axis, y, b.Full(y.DType, y.Shape.With(axis, sym.Of(1)), empty))
		}
	}
	return y
}

func spatialPyramid(l *layer) build {
	const maxLevels = 16
	p := l.block("spp_param")
	levels, kind := p.count("pyramid_height"), poolKind(l, p)
	if levels > maxLevels {
		failf("a pyramid of height %d is past the limit of %d", levels, maxLevels)
	}
	return unary(func(b algebra, x value) value {
		var parts []value
		for level := range levels {
			var w window
			for _, extent := range x.Shape[min(2, x.Rank()):].Fix() {
				size := (extent + 1<<level - 1) >> level
				w.size.numbers = append(w.size.numbers, size)
				w.pad.numbers = append(w.pad.numbers, (size<<level-extent+1)/2)
			}
			w.stride = w.size
			y := pool(b, x, kind, w, true)
			if levels == 1 {
				return y
			}
			parts = append(parts, b.Flatten(y, 1))
		}
		return b.Concat(1, parts...)
	})
}

func roiPooling(l *layer) build {
	p := l.block("roi_pooling_param")
	height, width, scale := p.count("pooled_h"), p.count("pooled_w"), p.float("spatial_scale", 1)
	return oneTop(func(b algebra, in []value) value {
		return b.MaxRoiPool(in[0], b.Shaped(in[1], sym.Div(in[1].Count(), 5), 5), height, width, scale)
	})
}

func reduction(l *layer) build {
	p := l.block("reduction_param")
	operation := p.enum("operation", "SUM", "", "SUM", "ASUM", "SUMSQ", "MEAN")
	axis, factor := p.int("axis", 0), p.float("coeff", 1)
	return unary(func(b algebra, x value) value {
		axis, kind := b.Axis(x, axis), graph.Sum
		switch operation {
		case "ASUM":
			x = b.Apply(graph.Abs, x)
		case "SUMSQ":
			x = b.Mul(x, x)
		case "MEAN":
			kind = graph.Mean
		}
		return b.Reshape(b.Affine(b.Reduce(kind, x, tensor.Axes(x.Rank())[axis:]...), factor, 0), x.Shape[:axis])
	})
}

func argMax(l *layer) build {
	p := l.block("argmax_param")
	wantsValues, count := p.flag("out_max_val", false), p.int("top_k", 1)
	hasAxis, axis := p.has("axis"), p.int("axis", 1)
	return unary(func(b algebra, x value) value {
		rank := x.Rank()
		if !hasAxis {
			x = b.Flatten(x, 1)
		}
		// Of equal elements, Caffe takes the last.
		axis := b.Axis(x, axis)
		values, places := b.TopK(b.Reverse(x, axis), axis, sym.Of(count), true)
		places = b.ShiftBy(b.Scale(b.Cast(places, x.DType), -1), sym.Sub(x.Shape[axis], 1))
		switch {
		case hasAxis && wantsValues:
			return values
		case hasAxis:
			return places
		case wantsValues:
			places = b.Concat(1, places, values)
		}
		return b.Shaped(places, x.Shape[0], sym.Div(places.Shape[1], count), count, sym.Ones(max(rank-3, 0)))
	})
}
