package ops

import (
	"bytes"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Pooling holds the options of a pooling.
type Pooling struct {
	Window
	RoundsUp      bool // a last window may overhang the padding, if it starts before the image ends
	CountsPadding bool // in an average
}

// Pool combines the elements under each window by graph.Max, graph.Sum or graph.Mean.
func (b *Builder) Pool(kind graph.Reduction, x value, p Pooling) value {
	if kind == graph.Mean {
		return b.averagePool(x, p)
	}
	return p.placed(x).apply(b, kind, x)
}

// OverSpace reduces each channel of each image to one element.
func (b *Builder) OverSpace(kind graph.Reduction, x value) value {
	return b.reduce(kind, x, AxesFrom(2, x.Rank()))
}

// placedPool is a window with the extents of its input and output.
type placedPool struct {
	graph.Window
	in, out []int
}

func (o Pooling) placed(x value) placedPool {
	p := placedPool{Window: o.over(x), in: x.Shape[2:]}
	for axis, extent := range p.in {
		stride, room := p.Strides[axis], extent+p.Before[axis]+p.After[axis]-p.Reach(axis)
		// This rounds a negative room towards zero: such a window is applied once.
		count := room/stride + 1
		if o.RoundsUp {
			if room > 0 {
				count = CeilDiv(room, stride) + 1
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

func (p placedPool) apply(b *Builder, kind graph.Reduction, x value) value {
	if !p.IsPadded() && slices.Equal(p.Size, p.in) && slices.Max(p.Dilations) == 1 {
		return b.OverSpace(kind, x)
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
func (p placedPool) tapsWithin(axis, window, low, high int) (position, count int) {
	start, step := window*p.Strides[axis]-p.Before[axis], p.Dilations[axis]
	first := CeilDiv(max(low-start, 0), step)
	return start + first*step, max(min(CeilDiv(max(high-start, 0), step), p.Size[axis])-first, 0)
}

func (b *Builder) averagePool(x value, options Pooling) value {
	p := options.placed(x)
	sums := p.apply(b, graph.Sum, x)
	divisor := b.Scalar(x, 1)
	for axis, extent := range p.in {
		low, high := 0, extent
		if options.CountsPadding {
			low, high = -p.Before[axis], extent+p.After[axis]
		}
		counts := b.Table(x.DType, p.out[axis:axis+1], func(window int) float64 {
			_, count := p.tapsWithin(axis, window, low, high)
			return float64(max(count, 1))
		})
		divisor = b.Mul(divisor, b.Along(b.shrinkIfUniform(counts), 2+axis, x.Rank()))
	}
	return b.Mul(sums, b.Div(b.Scalar(x, 1), divisor))
}

// shrinkIfUniform cuts a constant vector whose elements are all the same down to one.
func (b *Builder) shrinkIfUniform(vector value) value {
	contents := vector.Constant()
	if size := contents.DType.Size(); !bytes.HasPrefix(contents.Data, contents.Data[size:]) {
		return vector
	}
	return b.Narrow(vector, 0, 0, 1)
}

// PlacesOfMaxima returns where in the flattened x each window has its first maximum.
func (b *Builder) PlacesOfMaxima(x value, options Pooling, columnMajor bool) value {
	p, order := options.placed(x), tensor.Axes(x.Rank())
	if columnMajor {
		slices.Reverse(order[2:])
	}
	places := b.Transpose(b.Reshape(b.Iota(x.Count()), tensor.Permute(x.Shape, order)), order...)
	best := b.Reduce(graph.ArgMax, p.unfold(b, x), 1)
	rows := b.Scale(b.Iota(best.Count()), float64(tensor.Shape(p.Size).Count()))
	candidates := p.unfold(b, places)
	picked := b.Gather(b.Shaped(candidates, candidates.Count()), 0, b.Add(rows, b.Shaped(best, best.Count())))
	return b.Reshape(picked, slices.Concat(x.Shape[:2], p.out))
}

// unfold returns a matrix with one window of x in each row. A tap in the padding repeats the window's last real one.
func (p placedPool) unfold(b *Builder, x value) value {
	windowAxes, tapAxes := []int{0, 1}, []int{}
	for axis, size := range p.Size {
		taps := b.Table(tensor.Int64, tensor.Shape{p.out[axis], size}, func(i int) float64 {
			first, count := p.tapsWithin(axis, i/size, 0, p.in[axis])
			return float64(min(max(first+min(i%size, count-1)*p.Dilations[axis], 0), p.in[axis]-1))
		})
		x = b.Gather(x, 2+2*axis, taps)
		windowAxes, tapAxes = append(windowAxes, 2+2*axis), append(tapAxes, 3+2*axis)
	}
	x = b.Transpose(x, append(windowAxes, tapAxes...)...)
	return b.Flatten(x, len(windowAxes))
}
