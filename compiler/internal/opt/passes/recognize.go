package passes

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// recognize rebuilds Softmax, Normalize and Gelu from the arithmetic that exporters write for them.
func recognize(c *Config, g *graph.Graph) error {
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if _, ok := scalarOpOf(v); !ok || !v.DType.IsFloat() {
			return nil
		}
		patterns := []func(*graph.Builder, *graph.Value) *graph.Value{
			asSoftmax, asGelu, asNormalize, asScaledAndShifted,
		}
		for _, rebuild := range patterns {
			if rebuilt := rebuild(b, v); rebuilt != nil {
				return b.Broadcast(rebuilt, v.Shape)
			}
		}
		return nil
	})
}

// asSoftmax matches e / sum(e), where e is exp(x - max(x)).
// Without the maximum it would overflow where Softmax does not.
func asSoftmax(b *graph.Builder, v *graph.Value) *graph.Value {
	powers, total := binary(v, graph.Div)
	for _, pair := range eitherOrder(v, graph.Mul) {
		if one, divisor := binary(pair[1], graph.Div); isExactly(one, 1) {
			powers, total = pair[0], divisor
		}
	}
	x, peak := binary(unary(powers, graph.Exp), graph.Sub)
	summed, axes := reduced(total, graph.Sum)
	searched, peakAxes := reduced(peak, graph.Max)
	if x == nil || summed != powers || searched != x || len(axes) != 1 || !slices.Equal(axes, peakAxes) {
		return nil
	}
	return b.Node(graph.Softmax{Axis: axes[0]}, x)[0]
}

// asGelu matches x * (1 + erf(x / sqrt 2)) * 0.5, with the factors in any order.
func asGelu(b *graph.Builder, v *graph.Value) *graph.Value {
	for _, outer := range eitherOrder(v, graph.Mul) {
		// x * (0.5 + 0.5 * erf)
		if x := erfArgument(without(without(outer[1], graph.Add, 0.5), graph.Mul, 0.5), 1); x == outer[0] {
			return b.Apply(graph.Gelu, x)
		}
		for _, inner := range eitherOrder(outer[1], graph.Mul) {
			factors := [3]*graph.Value{outer[0], inner[0], inner[1]}
			for i := range factors {
				if x := factors[i]; isExactly(factors[(i+1)%3], 0.5) && doubledCDFArgument(factors[(i+2)%3]) == x {
					return b.Apply(graph.Gelu, x)
				}
			}
		}
	}
	return nil
}

// doubledCDFArgument returns x if v is 1 + erf(x / sqrt 2), or TensorFlow's 1 - erf(-x / sqrt 2).
func doubledCDFArgument(v *graph.Value) *graph.Value {
	one, erf := binary(v, graph.Sub)
	if !isExactly(one, 1) {
		return erfArgument(without(v, graph.Add, 1), 1)
	}
	if x := erfArgument(erf, -1); x != nil {
		return x
	}
	return unary(erfArgument(erf, 1), graph.Neg)
}

// erfArgument returns x if v is erf(sign * x / sqrt 2).
func erfArgument(v *graph.Value, sign float64) *graph.Value {
	scaled := unary(v, graph.Erf)
	if x, divisor := binary(scaled, graph.Div); isAbout(divisor, sign*math.Sqrt2) {
		return x
	}
	return without(scaled, graph.Mul, sign/math.Sqrt2)
}

// without returns x if v is op(x, constant) or op(constant, x).
func without(v *graph.Value, op graph.ScalarOp, constant float64) *graph.Value {
	for _, pair := range eitherOrder(v, op) {
		if isAbout(pair[1], constant) {
			return pair[0]
		}
	}
	return nil
}

// isAbout allows for the last digits that model code leaves off a constant.
func isAbout(v *graph.Value, want float64) bool {
	value, ok := uniform(v)
	tolerance := 1e-6
	if ok && v.DType == tensor.Float64 {
		tolerance = 1e-15
	}
	return ok && math.Abs(value/want-1) <= tolerance
}
