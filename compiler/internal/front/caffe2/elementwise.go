package caffe2

import (
	"math"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// pairFunc combines two operands, element by element.
type pairFunc func(b algebra, x, y value) value

func pair(op graph.ScalarOp) pairFunc {
	return func(b algebra, x, y value) value { return b.Apply(op, x, y) }
}

func swapped(f pairFunc) pairFunc { return func(b algebra, x, y value) value { return f(b, y, x) } }

// binary broadcasts as NumPy does, unless the argument "broadcast" asks for the old way:
// the second input along some axis.
func binary(f pairFunc) func(*operator) build {
	return func(o *operator) build {
		axis, isLegacy := o.int("axis", -1), o.flag("broadcast", false)
		if letter := o.text("axis_str", ""); letter != "" {
			if axis = strings.Index(o.text("order", "NCHW"), letter); axis < 0 {
				failf("axis_str %q is not in the order", letter)
			}
		}
		return single(func(b algebra, in []value) value {
			x, y := in[0], in[1]
			if isLegacy && y.Shape.IsSingle() {
				y = b.Reshape(y, nil)
			} else if isLegacy && axis != -1 {
				y = b.AlignedAt(y, x, axis)
			}
			return f(b, x, y)
		})
	}
}

func pow(o *operator) build {
	if len(o.Input) == 2 {
		return binary(algebra.Pow)(o)
	}
	o.require("exponent")
	exponent := o.float("exponent", 1)
	return unary(func(b algebra, x value) value { return b.Power(x, exponent) })
}

func chained(op graph.ScalarOp) func(*operator) build {
	return func(*operator) build { return single(func(b algebra, in []value) value { return b.Combine(op, in) }) }
}

// weightedSum takes each term followed by its weight.
func weightedSum(o *operator) build {
	if len(o.Input)%2 != 0 {
		failf("a term has no weight")
	}
	return single(func(b algebra, in []value) value {
		var terms []value
		for i := 0; i < len(in); i += 2 {
			terms = append(terms, b.Mul(in[i], b.Reshape(in[i+1], nil)))
		}
		return b.Combine(graph.Add, terms)
	})
}

func where(o *operator) build {
	choosesRows := o.flag("broadcast_on_rows", false)
	return single(func(b algebra, in []value) value {
		if choosesRows {
			in[0] = b.AlignedAt(in[0], in[1], 0)
		}
		return b.Where(in[0], in[1], in[2])
	})
}

func prelu(*operator) build {
	return single(func(b algebra, in []value) value {
		if in[1].Shape.IsSingle() {
			return b.PRelu(in[0], b.Reshape(in[1], nil))
		}
		return b.PRelu(in[0], b.ChannelVector(in[1], in[0]))
	})
}

func withAlpha(f func(b algebra, x value, alpha float64) value, fallback float32) func(*operator) build {
	return func(o *operator) build {
		alpha := o.float("alpha", fallback)
		return unary(func(b algebra, x value) value { return f(b, x, alpha) })
	}
}

func hardSigmoid(o *operator) build {
	alpha, beta := o.float("alpha", 0.2), o.float("beta", 0.5)
	return unary(func(b algebra, x value) value { return b.HardSigmoid(x, alpha, beta) })
}

func selu(o *operator) build {
	alpha, gamma := o.float("alpha", 1.6732632423543772), o.float("scale", 1.0507009873554805)
	return unary(func(b algebra, x value) value { return b.Selu(x, alpha, gamma) })
}

func gelu(o *operator) build {
	if o.flag("fast_gelu", false) {
		return unary(algebra.GeluTanh)
	}
	return unary(algebra.Gelu)
}

func cast(o *operator) build {
	dtype := o.dtype("to", tensor.Float32)
	return unary(func(b algebra, x value) value { return b.Convert(x, dtype) })
}

func floatToHalf(o *operator) build {
	const largest = 65504
	clips := o.flag("clip", false)
	return unary(func(b algebra, x value) value {
		if clips {
			x = b.Clamp(x, -largest, largest)
		}
		return b.Convert(x, tensor.Float16)
	})
}

func dropout(o *operator) build {
	if ratio := o.float("ratio", 0.5); !o.flag("is_test", true) && ratio != 0 {
		failf("is_test is 0, which drops elements at random: export the model for inference")
	}
	return unary(func(_ algebra, x value) value { return x })
}

func clamping(low, high float64) build {
	return unary(func(b algebra, x value) value { return b.Clamp(x, low, high) })
}

func clip(o *operator) build {
	return clamping(o.float("min", -math.MaxFloat32), o.float("max", math.MaxFloat32))
}

func reluN(o *operator) build { return clamping(0, o.float("n", 6)) }

func scale(o *operator) build {
	factor := o.float("scale", 1)
	return unary(func(b algebra, x value) value { return b.Affine(x, factor, 0) })
}

func logit(o *operator) build {
	margin := o.float("eps", 1e-6)
	return followedBy(clamping(margin, 1-margin), func(b algebra, x value) value {
		return b.Apply(graph.Log, b.Div(x, b.Affine(x, -1, 1)))
	})
}

func replaceNaN(o *operator) build {
	element := o.float("value", 0)
	return unary(func(b algebra, x value) value { return b.KeepWhere(b.Apply(graph.Equal, x, x), x, element) })
}

func mod(o *operator) build {
	o.require("divisor")
	divisor, remainder := o.int("divisor", 1), pair(graph.Rem)
	if o.flag("sign_follow_divisor", false) {
		remainder = algebra.Modulo
	}
	return unary(func(b algebra, x value) value {
		return remainder(b, x, b.Divisor(x, b.Cast(b.Reshape(b.Ints(divisor), nil), x.DType)))
	})
}

// bucketize counts the boundaries below each element.
func bucketize(o *operator) build {
	o.require("boundaries")
	boundaries := o.argument("boundaries").Floats
	return unary(func(b algebra, x value) value {
		bounds := b.Constant(tensor.Of(tensor.Shape{len(boundaries)}, boundaries))
		isBelow := b.Apply(graph.Less, bounds, b.Shaped(x, x.Count(), 1))
		return b.Reshape(b.Reduce(graph.Sum, b.Cast(isBelow, tensor.Int32), 1), x.Shape)
	})
}

func batchBoxCox(*operator) build {
	return single(func(b algebra, in []value) value {
		power, shift := b.Reshape(in[1], in[0].Shape[1:]), b.Reshape(in[2], in[0].Shape[1:])
		x := b.Clamp(b.Add(in[0], shift), 1e-6, math.Inf(1))
		powers := b.Div(b.Affine(b.Apply(graph.Pow, x, power), 1, -1), power)
		return b.Apply(graph.Select, b.Cast(power, tensor.Bool), powers, b.Apply(graph.Log, x))
	})
}
