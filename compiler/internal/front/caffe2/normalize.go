package caffe2

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// spatialBN uses the batch's own statistics only if it is not in test mode and has the further outputs that training needs.
func spatialBN(o *operator) build {
	isTraining := !o.flag("is_test", false) && len(o.Output) > 1
	return applying("BatchNormalization", attributes{
		"epsilon": o.float("epsilon", 1e-5), "momentum": o.float("momentum", 0.9), "training_mode": isTraining,
	})
}

func affineChannel(*operator) build {
	return single(func(b algebra, in []value) value {
		return b.Add(b.Mul(in[0], b.ChannelVector(in[1], in[0])), b.ChannelVector(in[2], in[0]))
	})
}

func instanceNorm(o *operator) build {
	return applying("InstanceNormalization", attributes{"epsilon": o.float("epsilon", 1e-5)})
}

func groupNorm(o *operator) build {
	return applying("GroupNormalization", attributes{"num_groups": o.int("group", 32), "epsilon": o.float("epsilon", 1e-5)})
}

func lrn(o *operator) build {
	return applying("LRN", attributes{"size": o.int("size", 0), "alpha": o.float("alpha", 0), "beta": o.float("beta", 0), "bias": o.float("bias", 1)})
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
		axes, perRow := tensor.Axes(x.Rank())[axis:], slices.Concat(x.Shape[:axis], []int{1})
		mean := b.Reduce(graph.Mean, x, axes...)
		deviation := b.Apply(graph.Sqrt, b.Affine(b.Reduce(graph.Mean, b.Power(b.Sub(x, mean), 2), axes...), 1, epsilon))
		return []value{linear(b, b.Normalize(x, axes, epsilon, true), axis, in[1:]), b.Reshape(mean, perRow), b.Reshape(deviation, perRow)}
	}
}

// rmsNorm also gives the factor that it applies to each row.
func rmsNorm(o *operator) build {
	axis, epsilon := o.int("axis", 1), o.float("eps", 0)
	return func(b algebra, in []value) []value {
		x, axis := in[0], b.Axis(in[0], axis)
		axes := tensor.Axes(x.Rank())[axis:]
		factor := b.Div(b.Scalar(x, 1), b.Apply(graph.Sqrt, b.Affine(b.Reduce(graph.Mean, b.Mul(x, x), axes...), 1, epsilon)))
		return []value{linear(b, b.Normalize(x, axes, epsilon, false), axis, in[1:]), b.Reshape(factor, x.Shape[:axis])}
	}
}

func normalize(o *operator) build {
	axis := o.int("axis", -1)
	return unary(func(b algebra, x value) value {
		return b.Div(x, b.Clamp(b.Apply(graph.Sqrt, b.Reduce(graph.Sum, b.Mul(x, x), b.Axis(x, axis))), 1e-12, math.Inf(1)))
	})
}

// softmax takes all the axes from that one on together.
func softmax(o *operator) build {
	axis := o.int("axis", 1)
	return unary(func(b algebra, x value) value {
		return b.Reshape(b.Op("Softmax", nil, b.Flatten(x, b.Axis(x, axis))), x.Shape)
	})
}
