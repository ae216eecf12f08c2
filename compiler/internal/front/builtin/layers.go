package builtin

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// offset is the mean that layers give their output before an activation. It
// keeps most units active; at zero, each layer would magnify rounding errors
// by a fifth.
const offset = 0.5

func meanBefore(f activation) float64 {
	if f.build == nil {
		return 0
	}
	return offset
}

// conv describes a convolution over all spatial axes. Zero fields mean 1, and
// the padding keeps the size unless it is valid or causal.
type conv struct {
	out, size, stride, dilation, groups int
	valid, causal                       bool
	act                                 activation
}

func (c conv) window(rank int) graph.Window {
	w := graph.NewWindow(slices.Repeat([]int{max(c.size, 1)}, rank)...)
	for axis := range rank {
		w.Strides[axis], w.Dilations[axis] = max(c.stride, 1), max(c.dilation, 1)
		switch {
		case c.causal:
			w.Before[axis] = w.Reach(axis) - 1
		case !c.valid:
			w.Before[axis], w.After[axis] = w.Reach(axis)/2, w.Reach(axis)/2
		}
	}
	return w
}

// coverage returns the share of a window's taps that fall inside x.
func coverage(w graph.Window, x tensor.Shape) float64 {
	share := 1.0
	for axis, extent := range x[2:] {
		inside, taps := 0, 0
		for start := -w.Before[axis]; start+w.Reach(axis) <= extent+w.After[axis]; start += w.Strides[axis] {
			for tap := range w.Size[axis] {
				taps++
				if at := start + tap*w.Dilations[axis]; at >= 0 && at < extent {
					inside++
				}
			}
		}
		share *= float64(inside) / float64(max(taps, 1))
	}
	return share
}

func (n *net) conv(x signal, c conv) signal {
	n.layer("conv")
	op := graph.Conv{Window: c.window(x.Rank() - 2), Groups: max(c.groups, 1)}
	shape := slices.Concat(tensor.Shape{c.out, x.channels() / op.Groups}, op.Size)
	fanIn, covered := shape[1:].Count(), coverage(op.Window, x.shape())
	variance := covered * (x.variance + (1-covered)*x.mean*x.mean)
	weights := n.noise(shape.Count(), 0, 1/math.Sqrt(float64(fanIn)*variance))
	bias := n.noise(c.out, meanBefore(c.act), 0.1)
	for channel := range bias {
		var sum float32
		for _, w := range weights[channel*fanIn:][:fanIn] {
			sum += w
		}
		bias[channel] -= sum * float32(x.mean*covered)
	}
	y := n.b.Node(op, x.Value, n.constant(weights, shape...))[0]
	y = n.b.Add(y, n.b.PerChannel(n.constant(bias, c.out), y))
	return n.activate(signal{y, meanBefore(c.act), 1}, c.act)
}

func (n *net) pointwise(x signal, out int, act activation) signal {
	return n.conv(x, conv{out: out, act: act})
}

func (n *net) depthwise(x signal, size, stride int, act activation) signal {
	return n.conv(x, conv{out: x.channels(), groups: x.channels(), size: size, stride: stride, act: act})
}

// linear is a fully connected layer over the last axis.
func (n *net) linear(x signal, out int, act activation) signal {
	n.layer("linear")
	weights := n.noise(x.width()*out, 0, 1/math.Sqrt(float64(x.width())*x.variance))
	bias := n.noise(out, meanBefore(act), 0.1)
	for row := range slices.Chunk(weights, out) {
		for i, w := range row {
			bias[i] -= w * float32(x.mean)
		}
	}
	y := n.b.Add(n.b.MatMul(x.Value, n.constant(weights, x.width(), out)), n.constant(bias, out))
	return n.activate(signal{y, meanBefore(act), 1}, act)
}

// batchNorm stands alone only before a convolution; exporters fold the others.
func (n *net) batchNorm(x signal) signal {
	n.layer("batch_norm")
	gain := 1 / math.Sqrt(x.variance)
	y := n.b.Mul(x.Value, n.b.PerChannel(n.parameter(gain, gain/10, x.channels()), x.Value))
	return signal{n.b.Add(y, n.b.PerChannel(n.parameter(offset-x.mean*gain, 0.1, x.channels()), y)), offset, 1}
}

func (n *net) layerNorm(x signal) signal {
	n.layer("layer_norm")
	y := n.b.Node(graph.Normalize{Axes: []int{x.Rank() - 1}, Epsilon: 1e-5, Centered: true}, x.Value)[0]
	return signal{n.b.Add(n.b.Mul(y, n.parameter(1, 0.1, x.width())), n.parameter(0, 0.1, x.width())), 0, 1}
}

func (n *net) rmsNorm(x signal) signal {
	n.layer("rms_norm")
	y := n.b.Node(graph.Normalize{Axes: []int{x.Rank() - 1}, Epsilon: 1e-6}, x.Value)[0]
	return signal{n.b.Mul(y, n.parameter(1, 0.1, x.width())), 0, 1}
}

func (n *net) instanceNorm(x signal) signal {
	n.layer("instance_norm")
	y := n.b.Node(graph.Normalize{Axes: tensor.Axes(x.Rank())[2:], Epsilon: 1e-5, Centered: true}, x.Value)[0]
	y = n.b.Mul(y, n.b.PerChannel(n.parameter(1, 0.1, x.channels()), y))
	return signal{n.b.Add(y, n.b.PerChannel(n.parameter(offset, 0.1, x.channels()), y)), offset, 1}
}

func (n *net) softmax(x signal) signal {
	n.layer("softmax")
	mean := 1 / float64(x.width())
	return signal{n.b.Node(graph.Softmax{Axis: x.Rank() - 1}, x.Value)[0], mean, 2 * mean * mean}
}

func (n *net) add(x, y signal) signal {
	n.layer("add")
	return signal{n.b.Add(x.Value, y.Value), x.mean + y.mean, x.variance + y.variance}
}

func (n *net) mul(x, y signal) signal {
	n.layer("mul")
	variance := x.variance*y.variance + x.variance*y.mean*y.mean + y.variance*x.mean*x.mean
	return signal{n.b.Mul(x.Value, y.Value), x.mean * y.mean, variance}
}

// maxPool and averagePool pad a window of odd size, and not an even one.
func (n *net) maxPool(x signal, size, stride int) signal {
	n.layer("max_pool")
	w := conv{size: size, stride: stride, valid: size%2 == 0}.window(x.Rank() - 2)
	taps := float64(tensor.Shape(w.Size).Count()) * coverage(w, x.shape())
	// Roughly how the largest of a few normal values is distributed.
	mean, variance := x.mean+0.7*math.Log(taps)*math.Sqrt(x.variance), x.variance/(1+0.2*math.Log(taps))
	return signal{n.b.Node(graph.Pool{Window: w, Kind: graph.Max}, x.Value)[0], mean, variance}
}

func (n *net) averagePool(x signal, size, stride int) signal {
	n.layer("average_pool")
	w := conv{size: size, stride: stride, valid: size%2 == 0}.window(x.Rank() - 2)
	taps := float64(tensor.Shape(w.Size).Count())
	sum := n.b.Node(graph.Pool{Window: w, Kind: graph.Sum}, x.Value)[0]
	return signal{n.b.Mul(sum, n.b.Scalar(sum, 1/taps)), x.mean, x.variance / math.Sqrt(taps)}
}

// average keeps the estimate, though the variance falls by an unknown factor:
// what follows then errs towards small values, which is harmless.
func (n *net) average(x signal, axes ...int) signal {
	n.layer("mean")
	return x.with(n.b.Reduce(graph.Mean, x.Value, axes...))
}

func (n *net) globalPool(x signal) signal { return n.average(x, tensor.Axes(x.Rank())[2:]...) }

// classify ends a convolutional network.
func (n *net) classify(x signal, classes int) signal {
	return n.linear(n.flatten(n.globalPool(x)), classes, identity)
}
