package ops

import (
	"bytes"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
	placedWindow
	in, out sym.Shape
	ends    []int // the padding after each axis, with the room for windows that overhang it
}

func (o Pooling) placed(x value) placedPool {
	p := placedPool{placedWindow: o.over(x), in: x.Shape[2:]}
	for axis, extent := range p.in {
		count, end := p.countWhileOpen(axis, o.RoundsUp)
		if count.Example() < 1 {
			if count, end = p.count(axis, extent.Fix(), o.RoundsUp); count.Example() < 1 {
				failf("a window of size %v is larger than the padded input %v", p.Size, x.Type)
			}
		}
		p.out, p.ends = append(p.out, count), append(p.ends, end)
	}
	return p
}

// count returns the number of windows along an axis, and the padding that the last one needs.
func (p placedPool) count(axis, extent int, roundsUp bool) (_ sym.Int, end int) {
	stride, room := p.Strides[axis], extent+p.Before[axis]+p.After[axis]-p.Reach(axis)
	// This rounds a negative room towards zero: such a window is applied once.
	count := room/stride + 1
	if roundsUp {
		if room > 0 {
			count = CeilDiv(room, stride) + 1
		}
		if (count-1)*stride >= extent+p.Before[axis] {
			count--
		}
	}
	return sym.Of(count), max(p.After[axis], (count-1)*stride+p.Reach(axis)-p.Before[axis]-extent)
}

// countWhileOpen is count for an open extent. It gives no windows where one padding cannot serve all extents.
func (p placedPool) countWhileOpen(axis int, roundsUp bool) (_ sym.Int, end int) {
	extent, stride, reach := p.in[axis], p.Strides[axis], p.Reach(axis)
	switch end = p.After[axis]; {
	case p.isOpen[axis]:
		return sym.CeilDiv(extent, stride), 0
	case extent.IsConst(), roundsUp && end > reach:
		return sym.Int{}, 0
	case roundsUp: // a stride's worth more rounds up, and with under a reach every window starts before the end
		end = min(end+stride-1, reach-1)
	}
	return sym.Add(sym.Div(sym.Add(extent, p.Before[axis]+end-reach), stride), 1), end
}

func (p placedPool) apply(b *Builder, kind graph.Reduction, x value) value {
	if !p.IsPadded() && p.in.Same(sym.Ints(p.Size...)) && slices.Max(p.Dilations) == 1 {
		return b.OverSpace(kind, x)
	}
	w := p.Window
	w.After = p.ends
	x = p.padded(b, x, func() value { // what no elements reduce to takes no part
		return b.Single(b.Reduce(kind, b.Full(x.DType, sym.Dims(0), 0), 0))
	})
	y := b.Node(graph.Pool{Window: w, Kind: kind}, x)[0]
	for axis, count := range p.out {
		y = b.Head(y, 2+axis, count)
	}
	return y
}

// tapsWithin returns, for each window along an axis, the first of its taps from low up to high, and their count.
func (p placedPool) tapsWithin(b *Builder, axis int, low, high sym.Int) (position, count value) {
	step := float64(p.Dilations[axis])
	start := b.ShiftBy(b.Scale(b.Iota(p.out[axis]), float64(p.Strides[axis])), sym.Mul(p.margins[axis], -1))
	tapsBefore := func(place sym.Int) value {
		distance := b.Relu(b.Sub(b.Extent(start, place), start))
		if step == 1 {
			return distance
		}
		return b.Div(b.Shift(distance, step-1), b.Scalar(start, step))
	}
	first, last := tapsBefore(low), b.Smaller(tapsBefore(high), b.Scalar(start, float64(p.Size[axis])))
	return b.Add(start, b.Scale(first, step)), b.Relu(b.Sub(last, first))
}

func (b *Builder) averagePool(x value, options Pooling) value {
	p := options.placed(x)
	sums := p.apply(b, graph.Sum, x)
	divisor := b.Scalar(x, 1)
	for axis, extent := range p.in {
		low, high := sym.Int{}, extent
		if options.CountsPadding {
			low, high = sym.Of(-p.Before[axis]), sym.Add(extent, p.After[axis])
		}
		isPadded := p.isOpen[axis] || p.Before[axis] > 0 || p.After[axis] > 0
		counts := b.Full(x.DType, sym.Dims(1), float64(p.Size[axis]))
		if p.ends[axis] > p.After[axis] || isPadded && !options.CountsPadding {
			_, taps := p.tapsWithin(b, axis, low, high)
			counts = b.shrinkIfUniform(b.Cast(b.larger(taps, b.Scalar(taps, 1)), x.DType))
		}
		divisor = b.Mul(divisor, b.Along(counts, 2+axis, x.Rank()))
	}
	return b.Mul(sums, b.Div(b.Scalar(x, 1), divisor))
}

// shrinkIfUniform cuts a constant vector whose elements are all the same down to one.
func (b *Builder) shrinkIfUniform(vector value) value {
	contents := vector.Constant()
	if contents == nil || !bytes.HasPrefix(contents.Data, contents.Data[contents.DType.Size():]) {
		return vector
	}
	return b.Part(vector, 0, 0, 1)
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
		first, count := p.tapsWithin(b, axis, sym.Int{}, p.in[axis])
		steps := b.Smaller(b.Iota(sym.Of(size)), b.Unsqueeze(b.Shift(count, -1), 1))
		taps := b.Add(b.Unsqueeze(first, 1), b.Scale(steps, float64(p.Dilations[axis])))
		taps = b.ClampTo(taps, sym.Sub(p.in[axis], 1))
		x = b.Gather(x, 2+2*axis, taps)
		windowAxes, tapAxes = append(windowAxes, 2+2*axis), append(tapAxes, 3+2*axis)
	}
	x = b.Transpose(x, append(windowAxes, tapAxes...)...)
	return b.Flatten(x, len(windowAxes))
}
