package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// deviation is sqrt(variance + epsilon) of x, or for an op that is not centered, the same of its mean square.
type deviation struct {
	op graph.Normalize
	x  *graph.Value
}

// asNormalize matches (x - mean) / deviation and x / deviation, with a gain on either side of the fraction.
func asNormalize(b *graph.Builder, v *graph.Value) *graph.Value {
	if numerator, divisor := binary(v, graph.Div); numerator != nil {
		if d, ok := deviationOf(divisor); ok {
			return d.divide(b, numerator)
		}
	}
	for _, pair := range eitherOrder(v, graph.Mul) {
		if d, gain, ok := inverseDeviationOf(pair[1]); ok {
			if normalized := d.divide(b, pair[0]); normalized != nil {
				return times(b, normalized, gain)
			}
		}
	}
	return nil
}

// asScaledAndShifted matches TensorFlow's x*scale + (offset - mean*scale), where scale is gain / deviation.
func asScaledAndShifted(b *graph.Builder, v *graph.Value) *graph.Value {
	for _, terms := range eitherOrder(v, graph.Add) {
		for _, factors := range eitherOrder(terms[0], graph.Mul) {
			d, gain, ok := inverseDeviationOf(factors[1])
			if !ok || !d.op.Centered || d.x != factors[0] {
				continue
			}
			if offset, ok := d.offsetIn(terms[1], factors[1]); ok {
				y := times(b, b.Node(d.op, d.x)[0], gain)
				if offset != nil {
					y = b.Add(y, offset)
				}
				return y
			}
		}
	}
	return nil
}

// offsetIn matches offset - mean*scale, offset + -mean*scale, and -mean*scale, for which the offset is nil.
func (d deviation) offsetIn(shift, scale *graph.Value) (offset *graph.Value, ok bool) {
	scaled := func(v *graph.Value) *graph.Value {
		for _, pair := range eitherOrder(v, graph.Mul) {
			if pair[1] == scale {
				return pair[0]
			}
		}
		return nil
	}
	if offset, product := binary(shift, graph.Sub); d.isMean(scaled(product)) {
		return offset, true
	}
	for _, terms := range append(eitherOrder(shift, graph.Add), [2]*graph.Value{nil, shift}) {
		if d.isMean(unary(scaled(terms[1]), graph.Neg)) {
			return terms[0], true
		}
	}
	return nil, false
}

// divide returns numerator / d if the numerator is what d normalizes, perhaps with a gain.
func (d deviation) divide(b *graph.Builder, numerator *graph.Value) *graph.Value {
	for _, factors := range append([][2]*graph.Value{{numerator, nil}}, eitherOrder(numerator, graph.Mul)...) {
		x, mean := binary(factors[0], graph.Sub)
		if d.op.Centered && x == d.x && d.isMean(mean) || !d.op.Centered && factors[0] == d.x {
			return times(b, b.Node(d.op, d.x)[0], factors[1])
		}
	}
	return nil
}

func (d deviation) isMean(v *graph.Value) bool {
	x, axes := averaged(v)
	return x == d.x && slices.Equal(axes, d.op.Axes)
}

func times(b *graph.Builder, x, gain *graph.Value) *graph.Value {
	if gain == nil || isExactly(gain, 1) {
		return x
	}
	return b.Mul(x, gain)
}

// inverseDeviationOf matches gain / deviation and (1 / deviation) * gain.
func inverseDeviationOf(v *graph.Value) (d deviation, gain *graph.Value, ok bool) {
	if gain, divisor := binary(v, graph.Div); gain != nil {
		d, ok = deviationOf(divisor)
		return d, gain, ok
	}
	for _, pair := range eitherOrder(v, graph.Mul) {
		if one, divisor := binary(pair[0], graph.Div); isExactly(one, 1) {
			if d, ok = deviationOf(divisor); ok {
				return d, pair[1], true
			}
		}
	}
	return d, nil, false
}

func deviationOf(v *graph.Value) (deviation, bool) {
	for _, terms := range eitherOrder(unary(v, graph.Sqrt), graph.Add) {
		if epsilon, ok := uniform(terms[1]); ok && epsilon >= 0 {
			d, ok := varianceOf(terms[0])
			d.op.Epsilon = epsilon
			return d, ok
		}
	}
	return deviation{}, false
}

// varianceOf matches mean((x - mean)^2), mean(x^2) - mean^2, which may be clipped at 0, and the uncentered mean(x^2).
func varianceOf(v *graph.Value) (deviation, bool) {
	for _, pair := range eitherOrder(v, graph.Maximum) {
		if isExactly(pair[1], 0) {
			v = pair[0]
		}
	}
	if meanSquare, squaredMean := binary(v, graph.Sub); meanSquare != nil {
		squares, axes := averaged(meanSquare)
		d := deviation{graph.Normalize{Axes: axes, Centered: true}, squared(squares)}
		return d, d.x != nil && d.isMean(squared(squaredMean))
	}
	squares, axes := averaged(v)
	x, mean := binary(squared(squares), graph.Sub)
	if d := (deviation{graph.Normalize{Axes: axes, Centered: true}, x}); x != nil && d.isMean(mean) {
		return d, true
	}
	return deviation{graph.Normalize{Axes: axes}, squared(squares)}, squared(squares) != nil
}

// averaged returns x and the axes if v is the mean of x, or its sum divided by the count.
func averaged(v *graph.Value) (*graph.Value, []int) {
	if sum, divisor := binary(v, graph.Div); sum != nil {
		if x, axes := reduced(sum, graph.Sum); x != nil && isCount(divisor, tensor.Permute(x.Shape, axes).Count()) {
			return x, axes
		}
	}
	for _, pair := range eitherOrder(v, graph.Mul) {
		x, axes := reduced(pair[0], graph.Sum)
		if x != nil && isInverseCount(pair[1], tensor.Permute(x.Shape, axes).Count()) {
			return x, axes
		}
	}
	return reduced(v, graph.Mean)
}

// isCount reports whether v is that number, as a float, in every run.
func isCount(v *graph.Value, count sym.Int) bool {
	if value, ok := count.Const(); ok {
		return isAbout(v, float64(value))
	}
	number, ok := numberOf(unary(unreshaped(v), graph.Cast))
	return ok && sym.Same(number, count)
}

func isInverseCount(v *graph.Value, count sym.Int) bool {
	if value, ok := count.Const(); ok {
		return isAbout(v, 1/float64(value))
	}
	one, divisor := binary(unreshaped(v), graph.Div)
	return isExactly(one, 1) && isCount(divisor, count)
}
