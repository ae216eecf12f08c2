package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// tap is one neighbour of some points along one axis: its index, which lies inside the image, and its weight.
// Where isInside is false the neighbour is zero, whatever the pixel at the index holds. It is nil if that never happens.
type tap struct{ index, weight, isInside value }

// channelsLast moves axis 1 to the end, so that one gathered row holds a whole pixel.
func (b *builder) channelsLast(x value) value { return b.moveAxis(x, 1, x.Rank()-1) }

// weightedPixels returns the pixel at each combination of one tap from each axis, times the taps' weights.
// The images are [N, spatial..., C]; image and the taps broadcast together, and C is added to that shape.
func (b *builder) weightedPixels(images, image value, axes [][]tap) []value {
	var terms []value
	var visit func(coordinates []value, weights, insides []value)
	visit = func(coordinates []value, weights, insides []value) {
		if len(coordinates) > len(axes) {
			forChannels := func(x value) value { return b.unsqueeze(x, x.Rank()) }
			pixel := b.pick(images, coordinates...)
			if insides != nil {
				pixel = b.keepWhere(forChannels(b.combine(graph.And, insides)), pixel, 0)
			}
			terms = append(terms, b.Mul(pixel, forChannels(b.combine(graph.Mul, weights))))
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

func (b *builder) combine(op graph.ScalarOp, terms []value) value {
	result := terms[0]
	for _, term := range terms[1:] {
		result = b.Apply(op, result, term)
	}
	return result
}

// nearestIndex turns whole positions into indices of an axis. Those outside it go to its ends, and NaN to 0.
func (b *builder) nearestIndex(position value, extent int) value {
	return b.clamp(b.Cast(position, tensor.Int64), 0, float64(extent-1))
}

// zeroOutside makes the tap at whole positions on an axis that is surrounded by zeros.
func (b *builder) zeroOutside(position, weight value, extent int) tap {
	isInside := b.between(position, 0, float64(extent-1))
	return tap{b.nearestIndex(position, extent), b.keepWhere(isInside, weight, 0), isInside}
}

// tapMaker makes the tap at whole positions, which may lie outside the axis.
type tapMaker func(position, weight value, extent int) tap

func (b *builder) linearTaps(position value, extent int, at tapMaker) []tap {
	low := b.Apply(graph.Floor, position)
	fraction := b.Sub(position, low)
	return []tap{at(low, b.Sub(b.Scalar(low, 1), fraction), extent), at(b.shift(low, 1), fraction, extent)}
}

// cubicTaps uses Keys' kernel.
func (b *builder) cubicTaps(position value, extent int, at tapMaker) []tap {
	const a = -0.75
	low := b.Apply(graph.Floor, position)
	var taps []tap
	for offset := -1.0; offset <= 2; offset++ {
		d := b.Apply(graph.Abs, b.shift(b.Sub(position, low), -offset))
		coefficients := []float64{a + 2, -(a + 3), 0, 1}
		if offset < 0 || offset > 1 {
			coefficients = []float64{a, -5 * a, 8 * a, -4 * a}
		}
		weight := b.Scalar(d, coefficients[0])
		for _, c := range coefficients[1:] {
			weight = b.shift(b.Mul(weight, d), c)
		}
		taps = append(taps, at(b.shift(low, offset), weight, extent))
	}
	return taps
}
