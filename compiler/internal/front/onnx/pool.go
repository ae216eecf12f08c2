package onnx

import (
	"bytes"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("MaxPool", 1, maxPool)
	define("AveragePool", 1, averagePool)
	define("LpPool", 1, func(b *builder, n *node) value {
		return b.lpNorm(n.input(0), n.normOrder(), func(x value) value { return n.pooling().apply(b, graph.Sum, x) })
	})
	define("GlobalAveragePool", 1, func(b *builder, n *node) value { return b.overSpace(graph.Mean, n.input(0)) })
	define("GlobalMaxPool", 1, func(b *builder, n *node) value { return b.overSpace(graph.Max, n.input(0)) })
	define("GlobalLpPool", 1, func(b *builder, n *node) value {
		return b.lpNorm(n.input(0), n.normOrder(), func(x value) value { return b.overSpace(graph.Sum, x) })
	})
}

func (b *builder) overSpace(kind graph.Reduction, x value) value {
	return b.reduce(kind, x, axesFrom(2, x.Rank()))
}

// normOrder reads p, which was a float in opset 1.
func (n *node) normOrder() float64 {
	if n.opset == 1 {
		return n.float("p", 2)
	}
	return float64(n.int("p", 2))
}

// pooling is a window with the extents of its input and output. In ceil mode, the last window may overhang the padding.
type pooling struct {
	graph.Window
	in, out []int
}

func (n *node) pooling() pooling {
	n.require("kernel_shape")
	x := n.input(0)
	p := pooling{Window: n.window(x, n.ints("kernel_shape")), in: x.Shape[2:]}
	for axis, extent := range p.in {
		stride, room := p.Strides[axis], extent+p.Before[axis]+p.After[axis]-p.Reach(axis)
		// Like ONNX's shape inference, this rounds a negative room towards zero: such a window is applied once.
		count := room/stride + 1
		if n.flag("ceil_mode", false) {
			if room > 0 {
				count = ceilDiv(room, stride) + 1
			}
			if (count-1)*stride >= extent+p.Before[axis] {
				count--
			}
		}
		if count < 1 {
			failf("a window of size %v is larger than the padded input %v", p.Size, x.Type)
		}
		p.out = append(p.out, count)
	}
	return p
}

func (p pooling) apply(b *builder, kind graph.Reduction, x value) value {
	if !p.IsPadded() && slices.Equal(p.Size, p.in) && slices.Max(p.Dilations) == 1 {
		return b.overSpace(kind, x)
	}
	w := p.Window
	w.After = slices.Clone(w.After)
	for axis, count := range p.out {
		w.After[axis] = max(w.After[axis], (count-1)*w.Strides[axis]+w.Reach(axis)-w.Before[axis]-p.in[axis])
	}
	y := b.Node(graph.Pool{Window: w, Kind: kind}, x)[0]
	for axis, count := range p.out {
		y = b.Narrow(y, 2+axis, 0, count)
	}
	return y
}

// tapsWithin returns the first of the taps of one window that lie from low up to high along an axis, and their count.
func (p pooling) tapsWithin(axis, window, low, high int) (position, count int) {
	start, step := window*p.Strides[axis]-p.Before[axis], p.Dilations[axis]
	first := ceilDiv(max(low-start, 0), step)
	return start + first*step, max(min(ceilDiv(max(high-start, 0), step), p.Size[axis])-first, 0)
}

func averagePool(b *builder, n *node) value {
	x, p, countsPadding := n.input(0), n.pooling(), n.flag("count_include_pad", false)
	sums := p.apply(b, graph.Sum, x)
	divisor := b.Scalar(x, 1)
	for axis, extent := range p.in {
		low, high := 0, extent
		if countsPadding {
			low, high = -p.Before[axis], extent+p.After[axis]
		}
		counts := b.table(x.DType, p.out[axis:axis+1], func(window int) float64 {
			_, count := p.tapsWithin(axis, window, low, high)
			return float64(max(count, 1))
		})
		divisor = b.Mul(divisor, b.along(b.shrinkIfUniform(counts), 2+axis, x.Rank()))
	}
	return b.Mul(sums, b.Div(b.Scalar(x, 1), divisor))
}

// shrinkIfUniform cuts a constant vector whose elements are all the same down to one.
func (b *builder) shrinkIfUniform(vector value) value {
	contents := vector.Constant()
	if size := contents.DType.Size(); !bytes.HasPrefix(contents.Data, contents.Data[size:]) {
		return vector
	}
	return b.Narrow(vector, 0, 0, 1)
}

func maxPool(b *builder, n *node) []value {
	x, p := n.input(0), n.pooling()
	outputs := []value{p.apply(b, graph.Max, x)}
	if n.wants(1) {
		outputs = append(outputs, p.placesOfMaxima(b, x, n.flag("storage_order", false)))
	}
	return outputs
}

// placesOfMaxima returns where in the flattened x each window has its first maximum.
func (p pooling) placesOfMaxima(b *builder, x value, columnMajor bool) value {
	order := tensor.Axes(x.Rank())
	if columnMajor {
		slices.Reverse(order[2:])
	}
	places := b.Transpose(b.Reshape(b.iota(x.Count()), tensor.Permute(x.Shape, order)), order...)
	best := b.Reduce(graph.ArgMax, p.unfold(b, x), 1)
	rows := b.scale(b.iota(best.Count()), float64(tensor.Shape(p.Size).Count()))
	candidates := p.unfold(b, places)
	picked := b.Gather(b.reshape(candidates, candidates.Count()), 0, b.Add(rows, b.reshape(best, best.Count())))
	return b.Reshape(picked, slices.Concat(x.Shape[:2], p.out))
}

// unfold returns a matrix with one window of x in each row. A tap in the padding repeats the window's last real one.
func (p pooling) unfold(b *builder, x value) value {
	windowAxes, tapAxes := []int{0, 1}, []int{}
	for axis, size := range p.Size {
		taps := b.table(tensor.Int64, tensor.Shape{p.out[axis], size}, func(i int) float64 {
			first, count := p.tapsWithin(axis, i/size, 0, p.in[axis])
			return float64(min(max(first+min(i%size, count-1)*p.Dilations[axis], 0), p.in[axis]-1))
		})
		x = b.Gather(x, 2+2*axis, taps)
		windowAxes, tapAxes = append(windowAxes, 2+2*axis), append(tapAxes, 3+2*axis)
	}
	x = b.Transpose(x, append(windowAxes, tapAxes...)...)
	return b.flatten(x, len(windowAxes))
}
