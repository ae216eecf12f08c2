package randgraph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// The blocks that real networks are made of, which fusion and layout look for.

var epilogues = []step{activation, activation, perChannel, perChannel, arithmetic}

func (g *generator) epilogue(x *graph.Value) *graph.Value {
	return g.chain(x, g.between(0, 3), epilogues...)
}

// layer is a convolution that keeps the spatial extents, with an epilogue. It passes nil on.
func (g *generator) layer(x *graph.Value, size, groups, filters int) *graph.Value {
	if x != nil {
		if y := g.sameConv(x, size, groups, filters); y != nil {
			return g.epilogue(g.rescale(y))
		}
	}
	return nil
}

func convLayer(g *generator, x *graph.Value) *graph.Value { return g.epilogue(g.take(x, conv)) }

func residual(g *generator, x *graph.Value) *graph.Value {
	channels, hidden := channelsOf(x), g.extent(72)
	y := g.layer(x, pick(g, 1, 3), 1, hidden)
	if g.oneIn(2) {
		y = g.layer(y, pick(g, 3, 5), hidden, hidden)
	}
	if y = g.layer(y, pick(g, 1, 3), 1, channels); y == nil {
		return nil
	}
	return g.epilogue(g.Add(y, x))
}

func branches(g *generator, x *graph.Value) *graph.Value {
	var parts []*graph.Value
	for range g.between(2, 3) {
		part := x
		if !g.oneIn(4) {
			part = g.layer(x, pick(g, 1, 3), 1, g.extent(32))
		}
		if part == nil {
			return nil
		}
		parts = append(parts, part)
	}
	return g.Concat(1, parts...)
}

func splitAndShuffle(g *generator, x *graph.Value) *graph.Value {
	half := channelsOf(x) / 2
	if half == 0 {
		return nil
	}
	y := g.layer(g.narrow(x, 1, half, half), pick(g, 1, 3), pick(g, 1, half), half)
	if y == nil {
		return nil
	}
	y = g.Concat(1, g.narrow(x, 1, 0, half), y)
	grouped := g.Reshape(y, sym.Dims(y.Shape[0], 2, half, y.Shape[2:]))
	return g.Reshape(g.Transpose(grouped, slices.Concat([]int{0, 2, 1}, tensor.Axes(grouped.Rank())[3:])...), y.Shape)
}

func squeezeAndExcite(g *generator, x *graph.Value) *graph.Value {
	means := g.Reduce(graph.Mean, x, tensor.Axes(x.Rank())[2:]...)
	gate := g.layer(g.layer(means, 1, 1, g.extent(16)), 1, 1, channelsOf(x))
	if gate == nil {
		return nil
	}
	return g.Mul(x, g.Apply(graph.Sigmoid, gate))
}

// longSkip is a level of a U-Net: it works on a smaller image, and joins that to the large one again.
func longSkip(g *generator, x *graph.Value) *graph.Value {
	if x.Rank() != 4 || !isFloat(x) || !x.Shape.IsConst() || min(x.Shape[2].Fix(), x.Shape[3].Fix()) < 4 {
		return nil
	}
	w := graph.NewWindow(2, 2)
	w.Strides = w.Size
	y := g.layer(g.Node(graph.Pool{Window: w, Kind: graph.Max}, x)[0], 3, 1, g.extent(24))
	if y == nil {
		return nil
	}
	y = g.repeat(g.repeat(y, 2, 2), 3, 2)
	return g.Concat(1, g.narrow(g.narrow(x, 2, 0, y.Shape[2].Fix()), 3, 0, y.Shape[3].Fix()), y)
}

// upsample repeats the last two axes, by way of a Broadcast or of Gathers.
func upsample(g *generator, x *graph.Value) *graph.Value {
	byGather := g.oneIn(2)
	for axis := max(2, x.Rank()-2); axis < x.Rank(); axis++ {
		doubled := sym.Mul(x.Shape[axis], 2)
		if byGather {
			x = g.Gather(x, axis, g.Div(g.Iota(doubled), g.Number(sym.Of(2))))
		} else {
			x = g.repeat(x, axis, 2)
		}
	}
	return x
}

// repeat gives each index of an axis so many times in a row.
func (g *generator) repeat(x *graph.Value, axis, times int) *graph.Value {
	split := g.Reshape(x, sym.Dims(x.Shape[:axis+1], 1, x.Shape[axis+1:]))
	repeated := g.Broadcast(split, split.Shape.With(axis+1, sym.Of(times)))
	return g.Reshape(repeated, x.Shape.With(axis, sym.Mul(x.Shape[axis], times)))
}

// channelsLast works between two transposes, as ConvNeXt and models from TensorFlow do.
func channelsLast(g *generator, x *graph.Value) *graph.Value {
	perm := slices.Concat([]int{0}, tensor.Axes(x.Rank())[2:], []int{1})
	y := g.Transpose(x, perm...)
	y = g.chain(y, g.between(1, 3), activation, perChannel, arithmetic, normalize, matMul, concat)
	return g.Transpose(y, tensor.Invert(perm)...)
}

func (g *generator) linear(x *graph.Value, width int) *graph.Value {
	k := x.Shape[x.Rank()-1]
	y := g.MatMul(x, g.weight(x.DType, sym.Dims(k, width), 1.5/math.Sqrt(float64(k.Example()))))
	if g.oneIn(4) {
		return y
	}
	return g.Add(y, g.weight(x.DType, sym.Dims(width), 0.5))
}

func feedForward(g *generator, x *graph.Value) *graph.Value {
	return g.Add(g.linear(g.take(g.linear(x, g.extent(200)), activation), x.Shape[x.Rank()-1].Fix()), x)
}
