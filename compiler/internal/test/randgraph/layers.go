package randgraph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// window is half of the time one that networks really use.
func (g *generator) window(x *graph.Value) graph.Window {
	spatial := x.Shape[2:].Example()
	size, stride, usual := pick(g, 1, 1, 3, 3, 3, 3, 2, 5, 7), pick(g, 1, 1, 1, 2), g.oneIn(2)
	w := graph.NewWindow(slices.Repeat([]int{size}, len(spatial))...)
	for axis, extent := range spatial {
		if usual {
			w.Strides[axis], w.Before[axis], w.After[axis] = stride, (size-1)/2, size/2
			continue
		}
		w.Size[axis] = pick(g, size, size, g.between(1, 5))
		w.Strides[axis] = pick(g, stride, stride, 1, 3, 4)
		w.Dilations[axis] = pick(g, 1, 1, 1, 2, 3)
		w.Before[axis], w.After[axis] = pick(g, 0, g.between(0, w.Reach(axis))), pick(g, 0, g.between(0, w.Reach(axis)))
		w.After[axis] = max(w.After[axis], w.Reach(axis)-extent-w.Before[axis])
	}
	return w
}

// explicitPad moves some of the window's padding into a node of its own.
func (g *generator) explicitPad(x *graph.Value, w *graph.Window, value float64) *graph.Value {
	op := graph.Pad{Before: sym.Dims(0, 0, w.Before), After: sym.Dims(0, 0, w.After)}
	w.Before, w.After = make([]int, len(w.Size)), make([]int, len(w.Size))
	return g.Node(op, x, g.Scalar(x, value))[0]
}

// hasChannels reports whether x is an image with as many channels in every run.
func hasChannels(x *graph.Value) bool { return x.Rank() >= 3 && x.Shape[1].IsConst() }

func channelsOf(image *graph.Value) int { return image.Shape[1].Fix() }

func conv(g *generator, x *graph.Value) *graph.Value {
	if !hasChannels(x) || !isNumeric(x) {
		return nil
	}
	channels := channelsOf(x)
	op := graph.Conv{Window: g.window(x), Groups: pick(g, 1, 1, 1, 1, channels, channels, g.divisor(channels))}
	filters := op.Groups * g.extent(max(1, pick(g, 40, 40, 150)/op.Groups))
	if op.Groups == channels && channels > 1 {
		filters = channels * pick(g, 1, 1, 1, 1, 2, 3)
	} else if g.oneIn(4) {
		filters = channels
	}
	return g.convolve(x, op, filters)
}

func (g *generator) convolve(x *graph.Value, op graph.Conv, filters int) *graph.Value {
	shape := sym.Dims(filters, channelsOf(x)/op.Groups, op.Size)
	out, err := op.Infer([]sym.Type{x.Type, {DType: x.DType, Shape: shape}})
	if err != nil {
		panic(err)
	}
	elements, depth := out[0].Example().Count(), shape[1:].Count().Fix()
	if elements > maxElements || elements*depth > maxProducts {
		return nil
	}
	if g.oneIn(8) {
		x = g.explicitPad(x, &op.Window, pick(g, 0.0, 0, 1))
	}
	return g.Node(op, x, g.weight(x.DType, shape, 2/math.Sqrt(float64(depth))))[0]
}

// sameConv keeps the spatial extents.
func (g *generator) sameConv(x *graph.Value, size, groups, filters int) *graph.Value {
	w := graph.NewWindow(slices.Repeat([]int{size}, x.Rank()-2)...)
	for axis := range w.Size {
		w.Before[axis], w.After[axis] = size/2, size/2
	}
	return g.convolve(x, graph.Conv{Window: w, Groups: groups}, filters)
}

func pool(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() < 3 || !isNumeric(x) {
		return nil
	}
	op := graph.Pool{Window: g.window(x), Kind: pick(g, graph.Max, graph.Sum)}
	if g.oneIn(8) && x.Shape[2:].IsConst() {
		op.Window = graph.NewWindow(x.Shape[2:].Fix()...)
	}
	size := tensor.Shape(op.Size).Count()
	if count(x)*size > maxProducts/4 {
		return nil
	}
	if g.oneIn(5) {
		x = g.explicitPad(x, &op.Window, 0)
	}
	y := g.Node(op, x)[0]
	switch {
	case !isFloat(x):
		return y
	case op.Kind == graph.Sum:
		return g.Mul(y, g.Scalar(x, 1/math.Sqrt(float64(size))))
	case slices.Max(op.Dilations) > 1 || slices.Max(slices.Concat(op.Before, op.After)) >= slices.Min(op.Size):
		return g.Apply(graph.Maximum, y, g.Scalar(x, -8)) // a window of only padding gives -inf
	}
	return y
}

// matMul multiplies on either side, by a matrix that may be batched or transposed.
func matMul(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() < 2 || !isNumeric(x) {
		return nil
	}
	rank, onLeft := x.Rank(), g.oneIn(5)
	k := x.Shape[rank-1-oneIf(onLeft)]
	depth := k.Example()
	n := g.extent(max(1, min(pick(g, 40, 150, 600), maxProducts/count(x), maxElements*depth/count(x))))
	shape := sym.Dims(k, n)
	if g.oneIn(4) && x.Shape[:rank-2].Example().Count()*depth*n < maxElements {
		shape = sym.Dims(x.Shape[:rank-2], k, g.small(n))
		for axis := range rank - 2 {
			shape[axis] = pick(g, shape[axis], shape[axis], sym.Of(max(1, 3*oneIf(sym.Same(shape[axis], 1)))))
		}
	}
	scale := 2 / math.Sqrt(float64(depth))
	w := g.weight(x.DType, shape, scale)
	if g.oneIn(4) {
		w = g.swapLast(g.weight(x.DType, g.swapLast(w).Shape, scale))
	}
	if onLeft {
		return g.MatMul(g.swapLast(w), x)
	}
	return g.MatMul(x, w)
}

func (g *generator) swapLast(x *graph.Value) *graph.Value {
	return g.Transpose(x, append(tensor.Axes(x.Rank()-2), x.Rank()-1, x.Rank()-2)...)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// oneHot replaces x by rows with at most one 1.
func oneHot(g *generator, x *graph.Value) *graph.Value {
	last := x.Rank() - 1
	columns := g.Cast(g.Iota(x.Shape[last]), pick(g, tensor.Int32, tensor.Int64, tensor.Uint8))
	return g.Cast(g.Apply(graph.Equal, g.input(columns.DType, x.Shape.With(last, one)), columns), x.DType)
}
