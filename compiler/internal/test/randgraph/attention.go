package randgraph

import (
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// attention takes [batch, tokens, width]. It may attend to a cache as well, and groups of its heads may share their
// keys and values.
func attention(g *generator, x *graph.Value) *graph.Value {
	batch, tokens, depth := x.Shape[0], x.Shape[1], pick(g, 8, 16, 32, 64, g.extent(40))
	shared, group := g.between(1, 4), 1
	if g.oneIn(2) {
		shared, group = g.between(1, 3), g.between(2, 3)
	}
	var qkv [3]*graph.Value
	joint, isJoint, start := g.linear(x, (group+2)*shared*depth), g.oneIn(2), 0
	past := g.open(pick(g, 0, g.extent(70)))[0]
	for i, heads := range []int{shared * group, shared, shared} {
		flat := g.narrow(joint, 2, start, heads*depth)
		if start += heads * depth; !isJoint {
			flat = g.linear(x, heads*depth)
		}
		qkv[i] = g.Transpose(g.Reshape(flat, sym.Dims(batch, tokens, heads, depth)), 0, 2, 1, 3)
		if i > 0 && past.Example() > 0 {
			qkv[i] = g.Concat(2, g.input(x.DType, qkv[i].Shape.With(2, past)), qkv[i])
			g.made = append(g.made, qkv[i])
		}
	}
	weights := g.weigh(g.scores(qkv[0], g.forEachHead(qkv[1], group)))
	if g.oneIn(8) {
		g.made = append(g.made, weights)
	}
	heads := g.Transpose(g.MatMul(weights, g.forEachHead(qkv[2], group)), 0, 2, 1, 3)
	merged := g.Reshape(heads, sym.Dims(batch, tokens, shared*group*depth))
	if g.oneIn(3) {
		return merged
	}
	return g.Add(g.linear(merged, x.Shape[2].Fix()), x)
}

// forEachHead repeats keys or values for a group of heads, as exporters do, or in ways that only look like that.
func (g *generator) forEachHead(x *graph.Value, group int) *graph.Value {
	switch g.random.IntN(8) {
	case 0:
		return g.Transpose(g.repeat(g.Transpose(x, 0, 2, 1, 3), 2, group), 0, 2, 1, 3)
	case 1: // the heads take turns
		tiled := g.repeat(g.Reshape(x, sym.Dims(x.Shape[0], 1, x.Shape[1:])), 1, group)
		return g.Reshape(tiled, x.Shape.With(1, sym.Mul(x.Shape[1], group)))
	}
	return g.repeat(x, 1, group)
}

// bareAttention attends to keys and values of their own lengths and widths, which several queries' heads may share.
func bareAttention(g *generator, x *graph.Value) *graph.Value {
	groups := g.factor(x.Shape[1])
	q := g.Reshape(x, sym.Dims(x.Shape[0], groups, sym.Div(x.Shape[1], groups), x.Shape[2]))
	shape := sym.Dims(pick(g, one, x.Shape[0]), 1, g.open(g.extent(150)), x.Shape[2])
	if groups.Example() <= 4 {
		shape[1] = pick(g, one, groups)
	}
	source := func(shape sym.Shape) *graph.Value {
		if g.oneIn(3) {
			return g.swapLast(g.input(x.DType, tensor.Permute(shape, []int{0, 1, 3, 2})))
		}
		return pick(g, g.inputOf, g.inputOf, g.constantOf)(shape, g.filling(x.DType, 2))
	}
	weights := g.weigh(g.scores(q, source(shape)))
	y := g.MatMul(weights, source(shape.With(3, sym.Of(g.extent(70)))))
	return g.Reshape(y, x.Shape.With(2, y.Shape[3]))
}

// scores puts the scale in each of the places that exporters do.
func (g *generator) scores(q, k *graph.Value) *graph.Value {
	root := math.Sqrt(float64(q.Shape[3].Example()))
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

// weigh is a masked softmax. At times it replaces NaN by 0, as PyTorch does.
func (g *generator) weigh(scores *graph.Value) *graph.Value {
	zeroesNaN := g.oneIn(3)
	weights := g.softmaxAlong(g.masked(scores, zeroesNaN), 3)
	if zeroesNaN {
		isNaN := g.Apply(graph.Not, g.Apply(graph.Equal, weights, weights))
		return g.Apply(graph.Select, isNaN, g.Scalar(weights, 0), weights)
	}
	return weights
}

// masked hides whole leading blocks of keys, or those that come after the query. It hides all of a row only where that
// has a well-defined result.
func (g *generator) masked(scores *graph.Value, allowsNaN bool) *graph.Value {
	shape := slices.Clone(scores.Shape)
	for axis := range 3 {
		shape[axis] = pick(g, one, shape[axis])
	}
	lowest := pick(g, -1e4, -math.MaxFloat32, math.Inf(-1))
	mayHideAll := lowest == -math.MaxFloat32 || math.IsInf(lowest, 0) && allowsNaN
	mask := pick(g, g.inputOf, g.constantOf)(shape, func(shape tensor.Shape, _ func(sym.Int) int) *tensor.Tensor {
		visible := g.fill(tensor.Bool, shape, 1)
		for row := range slices.Chunk(visible.Data, max(shape[3], 1)) {
			clear(row[:g.random.IntN(len(row))])
			row[len(row)-1] = byte(oneIf(!mayHideAll || g.oneIn(2)))
		}
		return visible
	})
	if queries, keys := scores.Shape[2], scores.Shape[3]; g.oneIn(4) {
		latest := g.Add(g.Iota(queries), g.Number(sym.Max(sym.Sub(keys, queries), 0)))
		mask = g.Apply(graph.LessEqual, g.Iota(keys), g.Reshape(latest, sym.Dims(queries, 1)))
	}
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
