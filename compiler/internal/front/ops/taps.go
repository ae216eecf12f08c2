package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// tap is one neighbour of some points along one axis: its index, which lies inside the image, and its weight.
// Where isInside is false the neighbour is zero, whatever the pixel at the index holds.
// It is nil if that never happens.
type tap struct{ index, weight, isInside value }

// channelsLast moves axis 1 to the end, so that one gathered row holds a whole pixel.
func (b *Builder) channelsLast(x value) value { return b.MoveAxis(x, 1, x.Rank()-1) }

// weightedPixels returns the pixel at each combination of one tap from each axis, times the taps' weights.
// The images are [N, spatial..., C]; image and the taps broadcast together, and C is added to that shape.
func (b *Builder) weightedPixels(images, image value, axes [][]tap) []value {
	var terms []value
	var visit func(coordinates []value, weights, insides []value)
	visit = func(coordinates []value, weights, insides []value) {
		if len(coordinates) > len(axes) {
			forChannels := func(x value) value { return b.Unsqueeze(x, x.Rank()) }
			pixel := b.Pick(images, coordinates...)
			if insides != nil {
				pixel = b.KeepWhere(forChannels(b.Combine(graph.And, insides)), pixel, 0)
			}
			terms = append(terms, b.Mul(pixel, forChannels(b.Combine(graph.Mul, weights))))
			return
		}
		for _, t := range axes[len(coordinates)-1] {
			conditions := insides
			if t.isInside != nil {
				conditions = append(slices.Clip(insides), t.isInside)
			}
			visit(append(slices.Clip(coordinates), t.index), append(slices.Clip(weights), t.weight), conditions)
		}
	}
	if len(axes) > maxSampledAxes {
		failf("%d spatial axes are past the limit of %d", len(axes), maxSampledAxes)
	}
	visit([]value{image}, nil, nil)
	return terms
}

// maxSampledAxes bounds the number of neighbours of a point, which grows exponentially.
const maxSampledAxes = 5

// nearestIndex turns whole positions into indices of an axis. Those outside it go to its ends, and NaN to 0.
func (b *Builder) nearestIndex(position value, extent sym.Int) value {
	return b.ClampTo(b.Cast(position, tensor.Int64), sym.Sub(extent, 1))
}

// zeroOutside makes the tap at whole positions on an axis that is surrounded by zeros.
func (b *Builder) zeroOutside(position, weight value, extent sym.Int) tap {
	isInside := b.Within(position, 0, sym.Sub(extent, 1))
	return tap{b.nearestIndex(position, extent), b.KeepWhere(isInside, weight, 0), isInside}
}

// tapMaker makes the tap at whole positions, which may lie outside the axis.
type tapMaker func(position, weight value, extent sym.Int) tap

func (b *Builder) linearTaps(position value, extent sym.Int, at tapMaker) []tap {
	low := b.Apply(graph.Floor, position)
	fraction := b.Sub(position, low)
	return []tap{at(low, b.Sub(b.Scalar(low, 1), fraction), extent), at(b.Shift(low, 1), fraction, extent)}
}

// cubicTaps uses Keys' kernel.
func (b *Builder) cubicTaps(position value, extent sym.Int, at tapMaker) []tap {
	const a = -0.75
	low := b.Apply(graph.Floor, position)
	var taps []tap
	for offset := -1.0; offset <= 2; offset++ {
		d := b.Apply(graph.Abs, b.Shift(b.Sub(position, low), -offset))
		coefficients := []float64{a + 2, -(a + 3), 0, 1}
		if offset < 0 || offset > 1 {
			coefficients = []float64{a, -5 * a, 8 * a, -4 * a}
		}
		weight := b.Scalar(d, coefficients[0])
		for _, c := range coefficients[1:] {
			weight = b.Shift(b.Mul(weight, d), c)
		}
		taps = append(taps, at(b.Shift(low, offset), weight, extent))
	}
	return taps
}
