package randgraph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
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
	channels, hidden := x.Shape[1], g.extent(72)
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
	half := x.Shape[1] / 2
	if half == 0 {
		return nil
	}
	y := g.layer(g.Narrow(x, 1, half, half), pick(g, 1, 3), pick(g, 1, half), half)
	if y == nil {
		return nil
	}
	y = g.Concat(1, g.Narrow(x, 1, 0, half), y)
	grouped := g.Reshape(y, slices.Concat(tensor.Shape{y.Shape[0], 2, half}, y.Shape[2:]))
	return g.Reshape(g.Transpose(grouped, slices.Concat([]int{0, 2, 1}, tensor.Axes(grouped.Rank())[3:])...), y.Shape)
}

func squeezeAndExcite(g *generator, x *graph.Value) *graph.Value {
	means := g.Reduce(graph.Mean, x, tensor.Axes(x.Rank())[2:]...)
	gate := g.layer(g.layer(means, 1, 1, g.extent(16)), 1, 1, x.Shape[1])
	if gate == nil {
		return nil
	}
	return g.Mul(x, g.Apply(graph.Sigmoid, gate))
}

// upsample repeats the last two axes, by way of a Broadcast or of Gathers.
func upsample(g *generator, x *graph.Value) *graph.Value {
	byGather := g.oneIn(2)
	for axis := max(2, x.Rank()-2); axis < x.Rank(); axis++ {
		extent := x.Shape[axis]
		if byGather {
			indices := make([]int64, 2*extent)
			for i := range indices {
				indices[i] = int64(i / 2)
			}
			x = g.Gather(x, axis, g.Constant(tensor.Of(tensor.Shape{len(indices)}, indices)))
			continue
		}
		split := slices.Insert(slices.Clone(x.Shape), axis+1, 1)
		x = g.Reshape(g.Broadcast(g.Reshape(x, split), split.With(axis+1, 2)), x.Shape.With(axis, 2*extent))
	}
	return x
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
	y := g.MatMul(x, g.weight(x.DType, tensor.Shape{k, width}, 1.5/math.Sqrt(float64(k))))
	if g.oneIn(4) {
		return y
	}
	return g.Add(y, g.weight(x.DType, tensor.Shape{width}, 0.5))
}

// attention takes [batch, tokens, width], and may attend to a cache as well.
func attention(g *generator, x *graph.Value) *graph.Value {
	batch, tokens, heads, depth := x.Shape[0], x.Shape[1], g.between(1, 4), pick(g, 8, 16, 32, 64, g.extent(40))
	split := func(v *graph.Value) *graph.Value {
		return g.Transpose(g.Reshape(v, tensor.Shape{batch, tokens, heads, depth}), 0, 2, 1, 3)
	}
	var qkv [3]*graph.Value
	joint, isJoint := g.linear(x, 3*heads*depth), g.oneIn(2)
	past := pick(g, 0, 0, g.extent(70))
	for i := range qkv {
		if qkv[i] = split(g.Narrow(joint, 2, i*heads*depth, heads*depth)); !isJoint {
			qkv[i] = split(g.linear(x, heads*depth))
		}
		if i > 0 && past > 0 {
			qkv[i] = g.Concat(2, g.input(x.DType, qkv[i].Shape.With(2, past)), qkv[i])
			g.made = append(g.made, qkv[i])
		}
	}
	weights := g.softmaxAlong(g.masked(g.scores(qkv[0], qkv[1])), 3)
	if g.oneIn(8) {
		g.made = append(g.made, weights)
	}
	merged := g.Reshape(g.Transpose(g.MatMul(weights, qkv[2]), 0, 2, 1, 3), tensor.Shape{batch, tokens, heads * depth})
	if g.oneIn(3) {
		return merged
	}
	return g.Add(g.linear(merged, x.Shape[2]), x)
}

// bareAttention attends to keys and values of their own lengths and widths, which several queries' heads may share.
func bareAttention(g *generator, x *graph.Value) *graph.Value {
	groups := g.divisor(x.Shape[1])
	q := g.Reshape(x, tensor.Shape{x.Shape[0], groups, x.Shape[1] / groups, x.Shape[2]})
	shape := tensor.Shape{pick(g, 1, x.Shape[0]), 1, g.extent(150), x.Shape[2]}
	if groups <= 4 {
		shape[1] = pick(g, 1, groups)
	}
	source := func(shape tensor.Shape) *graph.Value {
		if g.oneIn(3) {
			return g.swapLast(g.input(x.DType, tensor.Permute(shape, []int{0, 1, 3, 2})))
		}
		return pick(g, g.inputOf, g.inputOf, g.Constant)(g.fill(x.DType, shape, 2))
	}
	y := g.MatMul(g.softmaxAlong(g.masked(g.scores(q, source(shape))), 3), source(shape.With(3, g.extent(70))))
	return g.Reshape(y, x.Shape.With(2, y.Shape[3]))
}

// scores puts the scale in each of the places that exporters do.
func (g *generator) scores(q, k *graph.Value) *graph.Value {
	root := math.Sqrt(float64(q.Shape[3]))
	switch g.random.IntN(4) {
	case 0:
		return g.MatMul(g.Mul(q, g.Scalar(q, 1/root)), g.swapLast(k))
	case 1:
		scale := g.Scalar(q, 1/math.Sqrt(root))
		return g.MatMul(g.Mul(q, scale), g.Mul(g.swapLast(k), scale))
	case 2:
		return g.Mul(g.MatMul(q, g.swapLast(k)), g.Scalar(q, 1/root))
	}
	return g.Div(g.MatMul(q, g.swapLast(k)), g.Scalar(q, root))
}

// masked hides whole leading blocks of keys. It hides all of a row only where that has a well-defined result.
func (g *generator) masked(scores *graph.Value) *graph.Value {
	shape := slices.Clone(scores.Shape)
	for axis := range 3 {
		shape[axis] = pick(g, 1, shape[axis])
	}
	visible, lowest := g.fill(tensor.Bool, shape, 1), pick(g, -1e4, -math.MaxFloat32, math.Inf(-1))
	for row := range slices.Chunk(visible.Data, shape[3]) {
		clear(row[:g.random.IntN(len(row))])
		row[len(row)-1] = byte(oneIf(lowest != -math.MaxFloat32 || g.oneIn(2)))
	}
	mask := pick(g, g.inputOf, g.Constant)(visible)
	hidden := g.Scalar(scores, lowest)
	switch g.random.IntN(4) {
	case 0:
		return g.Apply(graph.Select, mask, scores, hidden)
	case 1:
		return g.Add(scores, g.Apply(graph.Select, mask, g.Scalar(scores, 0), hidden))
	case 2:
		return g.Add(g.weight(scores.DType, shape, 1), scores)
	}
	return scores
}

func feedForward(g *generator, x *graph.Value) *graph.Value {
	return g.Add(g.linear(g.take(g.linear(x, g.extent(200)), activation), x.Shape[x.Rank()-1]), x)
}
