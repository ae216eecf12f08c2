package randgraph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	views       = []step{transpose, transpose, reshape, reshape, slice, broadcast}
	movements   = slices.Concat(views, []step{concat, concat, pad, gather})
	elementwise = []step{
		activation, arithmetic, arithmetic, function, neutral, integer, integer,
		rounded, comparison, selection, cast, cast, positional,
	}
	alongAxes = []step{reduce, reduce, reduceAndCombine, scan, argsort, softmax, normalize}
)

// image returns [N, C, spatial...], which at times lies in memory in another order or inside a larger tensor.
func (g *generator) image(channels, elements int) *graph.Value {
	batch := pick(g, 1, 1, 1, 2, 3)
	rank := pick(g, 2, 2, 2, 2, 2, 2, 1, 1, 3)
	spatial := g.shape(rank, max(1, min(elements/batch/channels, pick(g, 60, 250, 1000, 3500))))
	shape := sym.Dims(g.openBatch(batch), channels, g.open(spatial...))
	switch g.random.IntN(8) {
	case 0, 1:
		perm := slices.Concat([]int{0}, tensor.Axes(len(shape))[2:], []int{1})
		return g.Transpose(g.input(tensor.Float32, tensor.Permute(shape, perm)), tensor.Invert(perm)...)
	case 2:
		return g.take(g.input(tensor.Float32, shape), slice)
	case 3:
		return g.take(g.input(tensor.Float32, shape), activation)
	}
	return g.input(tensor.Float32, shape)
}

func convFamily(g *generator) []*graph.Value {
	x := g.image(pick(g, 1, 3, g.extent(40), g.extent(40), g.extent(40), g.extent(100), g.extent(300)), 80_000)
	return g.outputs(g.chain(x, pick(g, 1, 1, 2), convLayer))
}

func poolFamily(g *generator) []*graph.Value {
	x := g.chain(g.image(g.extent(50), 40_000), g.between(0, 1), convLayer)
	return g.outputs(g.epilogue(g.take(x, pool)))
}

func matMulFamily(g *generator) []*graph.Value {
	batch := g.shape(pick(g, 0, 0, 0, 1, 1, 2, 2, 3, 4), 8)
	k := g.extent(pick(g, 40, 200, 1200))
	m := pick(g, 1, g.extent(30), g.extent(max(1, min(300, maxElements/k/batch.Count()))))
	x := g.input(tensor.Float32, sym.Dims(g.open(batch...), g.open(m), g.seldomOpen(k)))
	x = g.chain(x, pick(g, 0, 0, 1), transpose, transpose, slice, slice, activation, broadcast, oneHot)
	for range pick(g, 1, 1, 2) {
		x = g.chain(g.epilogue(g.take(x, matMul)), pick(g, 0, 0, 1), transpose, reshape, concat)
	}
	return g.outputs(x)
}

func rowsFamily(g *generator) []*graph.Value {
	x := g.input(tensor.Float32, g.open(g.shape(g.between(1, 4), pick(g, 500, 40_000))...))
	x = g.chain(x, g.between(0, 2), transpose, slice, activation, arithmetic, positional)
	x = g.chain(x, g.between(1, 2), reduce, reduceAndCombine, softmax, softmax, normalize, normalize)
	return g.outputs(g.epilogue(x))
}

func attentionFamily(g *generator) []*graph.Value {
	tokens := g.open(pick(g, 1, g.extent(40), g.extent(140)))
	x := g.input(tensor.Float32, sym.Dims(g.openBatch(pick(g, 1, 1, 2)), tokens, g.extent(64)))
	return g.outputs(g.chain(g.take(x, attention, attention, bareAttention), g.between(0, 2), normalize, feedForward))
}

func networkFamily(g *generator) []*graph.Value {
	x := g.take(g.image(pick(g, 3, g.extent(32)), 12_000), convLayer)
	return g.outputs(g.chain(x, g.between(2, 4),
		convLayer, residual, residual, branches, splitAndShuffle, squeezeAndExcite,
		upsample, channelsLast, pool, normalize, concat, pad))
}

// tallFamily is a plain chain of layers on a tall image, which may run in bands of rows.
func tallFamily(g *generator) []*graph.Value {
	height, width := g.seldomOpen(g.between(20, 90)), g.open(g.between(8, 24))
	x := g.input(tensor.Float32, sym.Dims(g.seldomOpen(pick(g, 1, 1, 2)), g.extent(24), height, width))
	return g.outputs(g.chain(x, g.between(2, 4), convLayer, convLayer, convLayer, pool, residual))
}

// deepFamily has many blocks on one image of few channels, so that a plan for little memory has long groups of bands,
// strips, and tensors to compute again.
func deepFamily(g *generator) []*graph.Value {
	x := g.input(tensor.Float32, sym.Dims(1, g.extent(4), g.between(12, 40), g.between(12, 40)))
	x = g.take(x, func(g *generator, x *graph.Value) *graph.Value { return g.layer(x, 3, 1, g.extent(16)) })
	return g.outputs(g.chain(x, g.between(3, 7),
		convLayer, residual, residual, branches, splitAndShuffle, squeezeAndExcite, longSkip,
		channelsLast, pool, normalize, concat, pad, slice))
}

func viewsFamily(g *generator) []*graph.Value {
	x := g.input(pick(g, tensor.Float32, pick(g, dtypes...)), g.open(g.shape(g.between(1, 4), pick(g, 100, 5000))...))
	steps := slices.Concat(views, movements, []step{arithmetic, arithmetic, activation, reduce})
	return g.outputs(g.chain(x, g.between(3, 10), steps...))
}

func mixedFamily(g *generator) []*graph.Value {
	x := g.input(pick(g, dtypes...), g.open(g.shape(g.between(0, 4), pick(g, 50, 2000))...))
	others := []step{scatter, scatter, matMul, matMul, conv, pool}
	steps := slices.Concat(elementwise, elementwise, movements, alongAxes, others)
	return g.outputs(g.chain(x, g.between(3, 12), steps...))
}

func regionsFamily(g *generator) []*graph.Value {
	shape := g.open(g.shape(g.between(2, 3), 400)...)
	x := g.input(pick(g, tensor.Float32, tensor.Float32, tensor.Float64), shape)
	if g.oneIn(4) {
		x = g.take(g.image(g.extent(12), 600), conv)
	}
	x = g.take(g.chain(x, g.between(0, 1), transpose, activation), branch, loop, loop, recurrence, call)
	return g.outputs(g.chain(x, g.between(0, 2), branch, loop, call, arithmetic, concat))
}
