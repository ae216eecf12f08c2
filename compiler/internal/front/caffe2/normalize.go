package caffe2

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// spatialBN uses the batch's own statistics only if it is not in test mode and has the further outputs
// that training needs.
func spatialBN(o *operator) build {
	isTraining := !o.flag("is_test", false) && len(o.Output) > 1
	epsilon, momentum := o.float("epsilon", 1e-5), o.float("momentum", 0.9)
	return single(func(b algebra, in []value) value {
		y, _, _ := b.BatchNorm(in[0], ops.BatchNormalization{
			Gain: in[1], Offset: in[2], Mean: in[3], Variance: in[4],
			Epsilon: epsilon, Training: isTraining, Momentum: momentum,
		})
		return y
	})
}

func affineChannel(*operator) build {
	return single(func(b algebra, in []value) value {
		return b.Add(b.Mul(in[0], b.ChannelVector(in[1], in[0])), b.ChannelVector(in[2], in[0]))
	})
}

func instanceNorm(o *operator) build {
	epsilon := o.float("epsilon", 1e-5)
	return single(func(b algebra, in []value) value { return b.InstanceNorm(in[0], in[1], in[2], epsilon) })
}

func groupNorm(o *operator) build {
	options := ops.GroupNormalization{Groups: o.int("group", 32), Epsilon: o.float("epsilon", 1e-5)}
	return single(func(b algebra, in []value) value { return b.GroupNorm(in[0], in[1], in[2], options) })
}

func lrn(o *operator) build {
	options := ops.LocalResponse{
		Size: o.int("size", 0), Alpha: o.float("alpha", 0), Beta: o.float("beta", 0), Bias: o.float("bias", 1),
	}
	return unary(func(b algebra, x value) value { return b.LRN(x, options) })
}

// linear applies a gain and an offset, if there are any, to the axes of x from that one on.
func linear(b algebra, x value, axis int, parameters []value) value {
	for i, parameter := range parameters {
		x = b.Apply([]graph.ScalarOp{graph.Mul, graph.Add}[i], x, b.Reshape(parameter, x.Shape[axis:]))
	}
	return x
}

func elementwiseLinear(o *operator) build {
	axis := o.int("axis", 1)
	return single(func(b algebra, in []value) value { return linear(b, in[0], b.Axis(in[0], axis), in[1:]) })
}

// layerNorm also gives each row's mean and standard deviation.
func layerNorm(o *operator) build {
	axis, epsilon := o.int("axis", 1), o.float("epsilon", 1e-5)
	isAffine := o.flag("elementwise_affine", false)
	if isAffine && len(o.Input) != 3 {
		failf("elementwise_affine needs a gain and an offset")
	}
	return func(b algebra, in []value) []value {
		if !isAffine {
			in = in[:1]
		}
		x, axis := in[0], b.Axis(in[0], axis)
		axes, perRow := tensor.Axes(x.Rank())[axis:], sym.Dims(x.Shape[:axis], 1)
		mean := b.Reduce(graph.Mean, x, axes...)
		variance := b.Reduce(graph.Mean, b.Power(b.Sub(x, mean), 2), axes...)
		deviation := b.Apply(graph.Sqrt, b.Affine(variance, 1, epsilon))
		y := linear(b, b.Normalize(x, axes, epsilon, true), axis, in[1:])
		return []value{y, b.Reshape(mean, perRow), b.Reshape(deviation, perRow)}
	}
}

// rmsNorm also gives the factor that it applies to each row.
func rmsNorm(o *operator) build {
	axis, epsilon := o.int("axis", 1), o.float("eps", 0)
	return func(b algebra, in []value) []value {
		x, axis := in[0], b.Axis(in[0], axis)
		axes := tensor.Axes(x.Rank())[axis:]
		one := b.Scalar(x, 1)
		factor := b.Div(one, b.Apply(graph.Sqrt, b.Affine(b.Reduce(graph.Mean, b.Mul(x, x), axes...), 1, epsilon)))
		return []value{linear(b, b.Normalize(x, axes, epsilon, false), axis, in[1:]), b.Reshape(factor, x.Shape[:axis])}
	}
}

func normalize(o *operator) build {
	axis := o.int("axis", -1)
	return unary(func(b algebra, x value) value {
		norm := b.Apply(graph.Sqrt, b.Reduce(graph.Sum, b.Mul(x, x), b.Axis(x, axis)))
		return b.Div(x, b.Clamp(norm, 1e-12, math.Inf(1)))
	})
}

// softmax takes all the axes from that one on together.
func softmax(o *operator) build {
	axis := o.int("axis", 1)
	return unary(func(b algebra, x value) value {
		return b.Reshape(b.Softmax(b.Flatten(x, b.Axis(x, axis)), 1), x.Shape)
	})
}
