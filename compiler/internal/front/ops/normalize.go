package ops

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Normalize divides by the root of epsilon plus the mean square along the axes. It may subtract the mean first.
func (b *Builder) Normalize(x value, axes []int, epsilon float64, centered bool) value {
	return b.Node(graph.Normalize{Axes: axes, Epsilon: epsilon, Centered: centered}, x)[0]
}

// MeanAndVariance leaves the axes with extent 1.
func (b *Builder) MeanAndVariance(x value, axes []int) (mean, variance value) {
	mean = b.reduce(graph.Mean, x, axes)
	centered := b.Sub(x, mean)
	return mean, b.reduce(graph.Mean, b.Mul(centered, centered), axes)
}

// BatchNormalization holds the operands and options of BatchNorm. Each operand has a number for each channel.
type BatchNormalization struct {
	Gain, Offset, Mean, Variance value
	Epsilon                      float64
	PerElement                   bool    // the operands may have a number for each element of an image instead
	Training                     bool    // the batch's own statistics are used
	Momentum                     float64 // in training, the share that the old statistics keep
}

// BatchNorm normalises each channel. In training it also returns the new running statistics.
func (b *Builder) BatchNorm(x value, o BatchNormalization) (y, runningMean, runningVariance value) {
	shape := x.Shape
	if x.Rank() == 1 {
		x = b.Unsqueeze(x, 1)
	}
	spread := func(p value) value {
		if p = b.Cast(p, x.DType); o.PerElement && sym.Equal(p.Count(), x.Shape[1:].Count()) {
			return b.Reshape(p, x.Shape.With(0, sym.Of(1)))
		}
		return b.ChannelVector(p, x)
	}
	gain, offset, mean, variance := spread(o.Gain), spread(o.Offset), spread(o.Mean), spread(o.Variance)
	if o.Training {
		axes := slices.Delete(tensor.Axes(x.Rank()), 1, 2)
		if sym.Less(x.Shape[1], mean.Count()) { // each element has statistics of its own
			axes = axes[:1]
		}
		blend := func(old, batch, like value) value {
			running := b.Add(b.Scale(old, o.Momentum), b.Scale(batch, 1-o.Momentum))
			return b.Cast(b.Reshape(running, like.Shape), like.DType)
		}
		batchMean, batchVariance := b.MeanAndVariance(x, axes)
		runningMean, runningVariance = blend(mean, batchMean, o.Mean), blend(variance, batchVariance, o.Variance)
		mean, variance = batchMean, batchVariance
	}
	factor := b.Div(gain, b.Apply(graph.Sqrt, b.Shift(variance, o.Epsilon)))
	return b.Reshape(b.Add(b.Mul(x, factor), b.Sub(offset, b.Mul(mean, factor))), shape), runningMean, runningVariance
}

// InstanceNorm normalises each channel of each image, and applies a gain and an offset for each channel.
func (b *Builder) InstanceNorm(x, gain, offset value, epsilon float64) value {
	y := b.Normalize(x, AxesFrom(2, x.Rank()), epsilon, true)
	return b.Add(b.Mul(y, b.ChannelVector(gain, x)), b.ChannelVector(offset, x))
}

// GroupNormalization holds the options of GroupNorm.
type GroupNormalization struct {
	Groups   int
	Epsilon  float64
	PerGroup bool // the gain and the offset may have a number for each group, and not for each channel
}

// GroupNorm normalises each group of channels of each image, and applies a gain and an offset.
func (b *Builder) GroupNorm(x, gain, offset value, o GroupNormalization) value {
	groups := o.Groups
	if x.Rank() < 2 || !Divides(groups, x.Shape[1]) {
		failf("cannot split the channels of %v into %d groups", x.Type, groups)
	}
	width := sym.Div(x.Shape[1], groups)
	parameter := func(p value) value {
		if o.PerGroup && sym.Equal(p.Count(), groups) {
			p = b.Broadcast(b.Shaped(p, groups, 1), sym.Dims(groups, width))
		}
		return b.ChannelVector(p, x)
	}
	grouped := b.Shaped(x, x.Shape[0], groups, width, x.Shape[2:])
	y := b.Reshape(b.Normalize(grouped, AxesFrom(2, grouped.Rank()), o.Epsilon, true), x.Shape)
	return b.Add(b.Mul(y, parameter(gain)), parameter(offset))
}

// LpNorm returns the p-th root of the sum of |x|^p.
func (b *Builder) LpNorm(x value, p float64, sum func(value) value) value {
	switch p {
	case 1:
		return sum(b.Apply(graph.Abs, x))
	case 2:
		return b.Apply(graph.Sqrt, sum(b.Mul(x, x)))
	}
	return b.Apply(graph.Pow, sum(b.Apply(graph.Pow, b.Apply(graph.Abs, x), b.Scalar(x, p))), b.Scalar(x, 1/p))
}

// LocalResponse holds the options of LRN.
type LocalResponse struct {
	Size              int
	Alpha, Beta, Bias float64
}

// LRN divides x by (Bias + Alpha*m)^Beta, where m is the mean square of Size neighbouring channels.
func (b *Builder) LRN(x value, o LocalResponse) value {
	const maxSize = 1024
	size := o.Size
	if x.Rank() < 2 || size < 1 || size > maxSize {
		failf("a size of %d does not fit %v, or is past the limit of %d", size, x.Type, maxSize)
	}
	squares := b.padAxis(b.Mul(x, x), 1, sym.Of((size-1)/2), sym.Of(size/2), b.Scalar(x, 0))
	sum := b.Head(squares, 1, x.Shape[1])
	for start := 1; start < size; start++ {
		sum = b.Add(sum, b.Narrow(squares, 1, sym.Of(start), x.Shape[1]))
	}
	// The base is positive, so the power may be written with exp and log, which have vector forms.
	base := b.Shift(b.Scale(sum, o.Alpha/float64(size)), o.Bias)
	return b.Mul(x, b.Apply(graph.Exp, b.Scale(b.Apply(graph.Log, base), -o.Beta)))
}
