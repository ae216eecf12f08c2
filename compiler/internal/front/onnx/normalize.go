package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("BatchNormalization", 1, batchNormalization)
	define("InstanceNormalization", 1, instanceNormalization)
	define("GroupNormalization", 18, groupNormalization)
	// ONNX Runtime's optimiser wrote LayerNormalization into the default domain long before opset 17 defined it.
	defineMulti("LayerNormalization", 1, layerNormalization)
	define("RMSNormalization", 23, rmsNormalization)
	define("LpNormalization", 1, lpNormalization)
	define("MeanVarianceNormalization", 1, meanVarianceNormalization)
	define("LRN", 1, localResponseNormalization)
}

func batchNormalization(b *builder, n *node) []value {
	norm := ops.BatchNormalization{
		Gain: n.input(1), Offset: n.input(2), Mean: n.input(3), Variance: n.input(4),
		Epsilon:    n.float("epsilon", 1e-5),
		PerElement: n.opset < 9 && !n.flag("spatial", true),
	}
	if norm.Training = n.usesBatchStatistics(); norm.Training {
		norm.Momentum = n.float("momentum", 0.9)
		n.declare(1, n.dtypeOf(3))
		n.declare(2, n.dtypeOf(4))
	}
	y, mean, variance := b.BatchNorm(n.input(0), norm)
	return []value{y, mean, variance}
}

// usesBatchStatistics reports training mode. Before opset 14 a node shows it by naming further outputs, read or not.
func (n *node) usesBatchStatistics() bool {
	if n.opset >= 14 {
		return n.flag("training_mode", false)
	}
	return !n.flag("is_test", false) && slices.ContainsFunc(n.outputs[1:], func(name string) bool { return name != "" })
}

func instanceNormalization(b *builder, n *node) value {
	return b.InstanceNorm(n.input(0), n.input(1), n.input(2), n.float("epsilon", 1e-5))
}

// groupNormalization has a gain and offset for each group in opset 18, and for each channel from opset 21.
func groupNormalization(b *builder, n *node) value {
	return b.GroupNorm(n.input(0), n.input(1), n.input(2), ops.GroupNormalization{
		Groups: n.int("num_groups", 0), Epsilon: n.float("epsilon", 1e-5), PerGroup: n.opset < 21,
	})
}

func layerNormalization(b *builder, n *node) []value {
	x, epsilon := n.input(0), n.float("epsilon", 1e-5)
	axes := ops.AxesFrom(n.axis("axis", -1, x.Rank()), x.Rank())
	y := b.Mul(b.Normalize(x, axes, epsilon, true), n.input(1))
	if n.has(2) {
		y = b.AddWithin(y, n.input(2))
	}
	if !n.wants(1) && !n.wants(2) {
		return []value{y}
	}
	stash := n.dtype("stash_type", tensor.Float32)
	n.declare(1, stash)
	n.declare(2, stash)
	mean, variance := b.MeanAndVariance(x, axes)
	inverse := b.Div(b.Scalar(x, 1), b.Apply(graph.Sqrt, b.Shift(variance, epsilon)))
	return []value{y, b.Convert(mean, stash), b.Convert(inverse, stash)}
}

func rmsNormalization(b *builder, n *node) value {
	x, gain := n.input(0), n.input(1)
	n.declare(0, n.dtypeOf(1))
	axes := ops.AxesFrom(n.axis("axis", -1, x.Rank()), x.Rank())
	return b.Mul(b.Cast(b.Normalize(x, axes, n.float("epsilon", 1e-5), false), gain.DType), gain)
}

func lpNormalization(b *builder, n *node) value {
	x := n.input(0)
	sum := func(x value) value { return b.Reduce(graph.Sum, x, n.axis("axis", -1, x.Rank())) }
	norm := b.LpNorm(x, float64(n.int("p", 2)), sum)
	zero := b.Scalar(x, 0)
	return b.Where(b.Equal(norm, zero), zero, b.Div(x, norm))
}

func meanVarianceNormalization(b *builder, n *node) value {
	x, axes := n.input(0), n.ints("axes", 0, 2, 3)
	if n.flag("across_channels", false) || len(axes) == 0 { // the flag and normalize_variance are from before opset 9
		axes = tensor.Axes(x.Rank())
	}
	mean, variance := b.MeanAndVariance(x, ops.AxesOf(axes, x.Rank()))
	if !n.flag("normalize_variance", true) {
		return b.Sub(x, mean)
	}
	return b.Div(b.Sub(x, mean), b.Shift(b.Apply(graph.Sqrt, variance), n.float("epsilon", 1e-9)))
}

func localResponseNormalization(b *builder, n *node) value {
	return b.LRN(n.input(0), ops.LocalResponse{
		Size: n.int("size", 0), Alpha: n.float("alpha", 1e-4), Beta: n.float("beta", 0.75), Bias: n.float("bias", 1),
	})
}
