package ops

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The tables of sampler.go for an axis with an open extent, as algebra. Each step is rounded as it is there.

// openScale returns the axis' scale in float64.
func openScale(b *Builder, a ResizedAxis) value {
	if a.Scale != 0 {
		return b.Constant(tensor.Scalar(tensor.Float64, a.Scale))
	}
	atLeastOne := func(n sym.Int) value { return b.Cast(b.Number(sym.Max(n, 1)), tensor.Float64) }
	return b.Div(atLeastOne(a.Out), atLeastOne(a.In))
}

// openSource is source for all outputs.
func (s Sampler) openSource(b *Builder, a ResizedAxis, dtype tensor.DType) value {
	i, scale := b.Cast(b.Iota(a.Out), dtype), b.Cast(openScale(b, a), dtype)
	in, out, one := b.Extent(i, a.In), b.Extent(i, a.Out), b.Scalar(i, 1)
	ahead, last := b.Div(b.Shift(i, 0.5), scale), b.Sub(in, one)
	place := b.Shift(ahead, -0.5)
	switch s.Coordinates {
	case Asymmetric:
		place = b.Div(i, scale)
	case HalfPixelAhead:
		place = ahead
	case HalfPixelSymmetric:
		offset := b.Mul(b.Scale(in, 0.5), b.Sub(one, b.Div(out, b.Mul(scale, in))))
		place = b.Shift(b.Add(offset, ahead), -0.5)
	case AlignCorners:
		place = b.Div(b.Mul(i, last), b.larger(b.Sub(out, one), one))
	case HalfPixelOrFirst:
		place = b.KeepWhere(b.Differs(out, one), place, 0)
	case Cropped:
		place = b.Add(b.Scale(last, a.From), b.Div(b.Mul(b.Scale(i, a.To-a.From), last), b.Sub(out, one)))
		place = b.Where(b.Equal(out, one), b.Scale(last, (a.From+a.To)/2), place)
	}
	if a.Scale == 0 && a.From == 0 && a.To == 1 { // an axis that keeps its extent is left alone
		return b.Where(b.Equal(b.Number(a.In), b.Number(a.Out)), i, place)
	}
	return place
}

// repeatsWhileOpen reports whether each pixel is only repeated, whatever their number. A whole scale treats all pixels
// alike, unless the places depend on the extents, so three of them show what it does.
func (s Sampler) repeatsWhileOpen(a ResizedAxis) bool {
	const pixels, maxFactor = 3, 1 << 16
	factor := int(a.Scale)
	if factor < 1 || factor > maxFactor || float64(factor) != a.Scale || !sym.Same(a.Out, sym.Mul(a.In, factor)) ||
		s.Coordinates == AlignCorners || s.Coordinates == Cropped {
		return false
	}
	a.In, a.Out = sym.Of(pixels), sym.Of(pixels*factor)
	for i := range pixels * factor {
		if s.nearest(a, i) != i/factor {
			return false
		}
	}
	return true
}

// openNearest is nearest for all outputs.
func (s Sampler) openNearest(b *Builder, a ResizedAxis) value {
	place := b.Cast(s.openSource(b, a, tensor.Float32), tensor.Float64)
	down, up := b.Apply(graph.Floor, place), b.Apply(graph.Ceil, place)
	switch s.Rounding {
	case HalfDown:
		place = b.Apply(graph.Ceil, b.Shift(place, -0.5))
	case HalfUp:
		place = b.Apply(graph.Floor, b.Shift(place, 0.5))
	case Up:
		place = up
	case Down:
		place = down
	case ByScale:
		place = b.Where(b.Less(openScale(b, a), b.Scalar(place, 1)), up, down)
	}
	return b.nearestIndex(place, a.In)
}

// openTaps is taps, of which there are twice half.
func (s Sampler) openTaps(
	b *Builder, a ResizedAxis, half int, narrowing float64, dtype tensor.DType,
) (places, weights value) {
	centre, tap := s.openSource(b, a, tensor.Float64), b.Unsqueeze(b.Iota(sym.Of(2*half)), 1)
	place := b.Add(b.Apply(graph.Floor, centre), b.Shift(b.Cast(tap, tensor.Float64), float64(1-half)))
	at := b.ClampTo(place, sym.Sub(a.In, 1))
	by := s.openFilter(b, b.Scale(b.Apply(graph.Abs, b.Sub(place, centre)), narrowing))
	if s.ExcludeOutside {
		by = b.KeepWhere(b.Equal(place, at), by, 0)
	}
	total := b.Reduce(graph.Sum, by, 0)

	// Idle taps share the heaviest one's work: see shareOutIdleTaps.
	isHeaviest := b.Equal(tap, b.Reduce(graph.ArgMax, by, 0))
	shares := b.Apply(graph.Or, isHeaviest, b.Equal(by, b.Scalar(by, 0)))
	share := b.Div(b.Reduce(graph.Max, by, 0), b.Reduce(graph.Sum, b.Cast(shares, tensor.Float64), 0))
	at = b.Where(shares, b.Reduce(graph.Max, b.KeepWhere(isHeaviest, at, 0), 0), at)
	return b.Cast(at, tensor.Int64), b.Cast(b.Div(b.Where(shares, share, by), total), dtype)
}

func (s Sampler) openFilter(b *Builder, d value) value {
	if s.Mode == Linear {
		return b.Relu(b.Sub(b.Scalar(d, 1), d))
	}
	a := s.Sharpness
	near := b.Shift(b.Mul(b.Mul(b.Affine(d, a+2, -(a+3)), d), d), 1)
	far := b.Scale(b.Shift(b.Mul(b.Shift(b.Mul(b.Shift(d, -5), d), 8), d), -4), a)
	return b.Where(b.AtMost(d, b.Scalar(d, 1)), near, b.KeepWhere(b.Less(d, b.Scalar(d, 2)), far, 0))
}
