package onnx

import (
	"slices"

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

func (b *builder) normalize(x value, axes []int, epsilon float64, centered bool) value {
	return b.Node(graph.Normalize{Axes: axes, Epsilon: epsilon, Centered: centered}, x)[0]
}

func (b *builder) meanAndVariance(x value, axes []int) (mean, variance value) {
	mean = b.reduce(graph.Mean, x, axes)
	centered := b.Sub(x, mean)
	return mean, b.reduce(graph.Mean, b.Mul(centered, centered), axes)
}

func batchNormalization(b *builder, n *node) []value {
	x := n.input(0)
	shape := x.Shape
	if x.Rank() == 1 {
		x = b.unsqueeze(x, 1)
	}
	parameter := func(i int) value {
		p := b.Cast(n.input(i), x.DType)
		if n.opset < 9 && !n.flag("spatial", true) && p.Count() == x.Shape[1:].Count() {
			return b.Reshape(p, x.Shape.With(0, 1))
		}
		return b.channelVector(p, x)
	}
	gain, offset, mean, variance := parameter(1), parameter(2), parameter(3), parameter(4)
	outputs := []value{nil}
	if n.usesBatchStatistics() {
		momentum := n.float("momentum", 0.9)
		axes := slices.Delete(tensor.Axes(x.Rank()), 1, 2)
		if mean.Count() > x.Shape[1] { // without "spatial", each element has statistics of its own
			axes = axes[:1]
		}
		batchMean, batchVariance := b.meanAndVariance(x, axes)
		for i, pair := range [][2]value{{mean, batchMean}, {variance, batchVariance}} {
			running := b.Add(b.scale(pair[0], momentum), b.scale(pair[1], 1-momentum))
			outputs = append(outputs, b.Cast(b.Reshape(running, n.input(3+i).Shape), n.input(3+i).DType))
			n.declare(1+i, n.dtypeOf(3+i))
		}
		mean, variance = batchMean, batchVariance
	}
	factor := b.Div(gain, b.Apply(graph.Sqrt, b.shift(variance, n.float("epsilon", 1e-5))))
	outputs[0] = b.Reshape(b.Add(b.Mul(x, factor), b.Sub(offset, b.Mul(mean, factor))), shape)
	return outputs
}

// usesBatchStatistics reports training mode. Before opset 14 a node shows it by naming further outputs, read or not.
func (n *node) usesBatchStatistics() bool {
	if n.opset >= 14 {
		return n.flag("training_mode", false)
	}
	return !n.flag("is_test", false) && slices.ContainsFunc(n.outputs[1:], func(name string) bool { return name != "" })
}

func instanceNormalization(b *builder, n *node) value {
	x := n.input(0)
	y := b.normalize(x, axesFrom(2, x.Rank()), n.float("epsilon", 1e-5), true)
	return b.Add(b.Mul(y, b.channelVector(n.input(1), x)), b.channelVector(n.input(2), x))
}

// groupNormalization has a gain and offset for each group in opset 18, and for each channel from opset 21.
func groupNormalization(b *builder, n *node) value {
	x, groups := n.input(0), n.int("num_groups", 0)
	if x.Rank() < 2 || groups < 1 || x.Shape[1]%groups != 0 {
		failf("cannot split the channels of %v into %d groups", x.Type, groups)
	}
	width := x.Shape[1] / groups
	parameter := func(i int) value {
		p := n.input(i)
		if n.opset < 21 && p.Count() == groups {
			p = b.Broadcast(b.reshape(p, groups, 1), tensor.Shape{groups, width})
		}
		return b.channelVector(p, x)
	}
	grouped := b.Reshape(x, slices.Concat(tensor.Shape{x.Shape[0], groups, width}, x.Shape[2:]))
	y := b.Reshape(b.normalize(grouped, axesFrom(2, grouped.Rank()), n.float("epsilon", 1e-5), true), x.Shape)
	return b.Add(b.Mul(y, parameter(1)), parameter(2))
}

func layerNormalization(b *builder, n *node) []value {
	x, epsilon := n.input(0), n.float("epsilon", 1e-5)
	axes := axesFrom(n.axis("axis", -1, x.Rank()), x.Rank())
	y := b.Mul(b.normalize(x, axes, epsilon, true), n.input(1))
	if n.has(2) {
		y = b.addWithin(y, n.input(2))
	}
	if !n.wants(1) && !n.wants(2) {
		return []value{y}
	}
	stash := n.dtype("stash_type", tensor.Float32)
	n.declare(1, stash)
	n.declare(2, stash)
	mean, variance := b.meanAndVariance(x, axes)
	inverse := b.Div(b.Scalar(x, 1), b.Apply(graph.Sqrt, b.shift(variance, epsilon)))
	return []value{y, b.convert(mean, stash), b.convert(inverse, stash)}
}

func rmsNormalization(b *builder, n *node) value {
	x, gain := n.input(0), n.input(1)
	n.declare(0, n.dtypeOf(1))
	axes := axesFrom(n.axis("axis", -1, x.Rank()), x.Rank())
	return b.Mul(b.Cast(b.normalize(x, axes, n.float("epsilon", 1e-5), false), gain.DType), gain)
}

// lpNorm returns the p-th root of the sum of |x|^p.
func (b *builder) lpNorm(x value, p float64, sum func(value) value) value {
	switch p {
	case 1:
		return sum(b.Apply(graph.Abs, x))
	case 2:
		return b.Apply(graph.Sqrt, sum(b.Mul(x, x)))
	}
	return b.Apply(graph.Pow, sum(b.Apply(graph.Pow, b.Apply(graph.Abs, x), b.Scalar(x, p))), b.Scalar(x, 1/p))
}

func lpNormalization(b *builder, n *node) value {
	x := n.input(0)
	norm := b.lpNorm(x, float64(n.int("p", 2)), func(x value) value { return b.Reduce(graph.Sum, x, n.axis("axis", -1, x.Rank())) })
	zero := b.Scalar(x, 0)
	return b.where(b.equal(norm, zero), zero, b.Div(x, norm))
}

func meanVarianceNormalization(b *builder, n *node) value {
	x, axes := n.input(0), n.ints("axes", 0, 2, 3)
	if n.flag("across_channels", false) { // this and normalize_variance are from before opset 9
		axes = tensor.Axes(x.Rank())
	}
	mean, variance := b.meanAndVariance(x, axesOf(axes, x.Rank()))
	if !n.flag("normalize_variance", true) {
		return b.Sub(x, mean)
	}
	return b.Div(b.Sub(x, mean), b.shift(b.Apply(graph.Sqrt, variance), 1e-9))
}

func localResponseNormalization(b *builder, n *node) value {
	const maxSize = 1024
	x, size := n.input(0), n.int("size", 0)
	if x.Rank() < 2 || size < 1 || size > maxSize {
		failf("a size of %d does not fit %v, or is past the limit of %d", size, x.Type, maxSize)
	}
	none := make(tensor.Shape, x.Rank())
	squares := b.pad(b.Mul(x, x), none.With(1, (size-1)/2), none.With(1, size/2), b.Scalar(x, 0))
	sum := b.Narrow(squares, 1, 0, x.Shape[1])
	for start := 1; start < size; start++ {
		sum = b.Add(sum, b.Narrow(squares, 1, start, x.Shape[1]))
	}
	// The base is positive, so the power may be written with exp and log, which have vector forms.
	base := b.shift(b.scale(sum, n.float("alpha", 1e-4)/float64(size)), n.float("bias", 1))
	return b.Mul(x, b.Apply(graph.Exp, b.scale(b.Apply(graph.Log, base), -n.float("beta", 0.75))))
}
