package passes

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// repeatHeads gives each index of axis 1 so many times in a row, as exporters write it.
func (b sketch) repeatHeads(x *graph.Value, times int) *graph.Value {
	split := b.Reshape(x, sym.Dims(x.Shape[:2], 1, x.Shape[2:]))
	repeated := b.Broadcast(split, split.Shape.With(2, sym.Of(times)))
	return b.Reshape(repeated, x.Shape.With(1, sym.Mul(x.Shape[1], times)))
}

// groupedAttention is what PyTorch exports, with its scale on both factors and its guard against NaN.
func (b sketch) groupedAttention(q, k, v, mask *graph.Value) *graph.Value {
	group := q.Shape[1].Fix() / k.Shape[1].Fix()
	keys := b.with(graph.Mul, b.Transpose(b.repeatHeads(k, group), 0, 1, 3, 2), 0.5)
	weights := b.one(graph.Softmax{Axis: 3}, b.Add(b.MatMul(b.with(graph.Mul, q, 0.5), keys), mask))
	weights = b.Apply(graph.Select, b.Apply(graph.Equal, weights, weights), weights, b.Constant(scalarOfRank(q, 0)))
	return b.MatMul(weights, b.repeatHeads(v, group))
}

func TestShareHeads(t *testing.T) {
	attend := func(shared, queries, masks int) func(b sketch) []*graph.Value {
		return func(b sketch) []*graph.Value {
			q, k, v := b.input(2, 6, queries, 4), b.input(2, shared, 5, 4), b.input(2, shared, 5, 4)
			return list(b.groupedAttention(q, k, v, b.input(2, masks, queries, 5)))
		}
	}
	checkExamples(t, "share-heads", []example{
		{"one query for each head", attend(2, 1, 1)},
		{"several queries, and a mask for each head", attend(2, 3, 6)},
		{"one head of keys", attend(1, 3, 1)},
		{"heads that take turns are no groups", func(b sketch) []*graph.Value {
			tiled := b.Reshape(b.Broadcast(b.input(1, 1, 2, 4, 5), sym.Dims(1, 3, 2, 4, 5)), sym.Dims(1, 6, 4, 5))
			return list(b.MatMul(b.input(1, 6, 1, 4), tiled))
		}},
		{"a cache is not scaled", func(b sketch) []*graph.Value {
			keys := b.Concat(1, b.input(2, 7, 4), b.input(2, 1, 4))
			return list(b.MatMul(b.input(2, 1, 4), b.Transpose(b.with(graph.Div, keys, 3), 0, 2, 1)))
		}},
		{"keys that a kernel makes keep their scale", func(b sketch) []*graph.Value {
			return list(b.MatMul(b.input(2, 1, 4), b.with(graph.Mul, b.Apply(graph.Tanh, b.input(2, 4, 7)), 0.5)))
		}},
	})
}

func TestADecoderTouchesItsCacheOnlyToJoinAndToAttend(t *testing.T) {
	for _, tokens := range []int{1, 3} {
		scope, b := sym.NewScope(), sketch{graph.NewBuilder("", nil)}
		past, fresh := scope.Symbol("past", sym.AnyExtent, 9, 128), sym.Of(tokens)
		if tokens > 1 {
			fresh = scope.Symbol("new", sym.AnyExtent, tokens, 128)
		}
		open := func(extents ...any) *graph.Value {
			return b.Input("", sym.Type{DType: tensor.Float32, Shape: sym.Dims(extents...)})
		}
		heads := func(count int) *graph.Value {
			return b.Apply(graph.Tanh, b.Transpose(open(1, fresh, count, 8), 0, 2, 1, 3))
		}
		k, v := b.Concat(2, open(1, 2, past, 8), heads(2)), b.Concat(2, open(1, 2, past, 8), heads(2))
		g := b.Finish(list(k, v, b.groupedAttention(heads(6), k, v, open(1, 1, fresh, k.Shape[2]))), nil)
		guards := len(scope.Guards())
		require.NoError(t, Optimize(t.Context(), g, testConfig()))
		require.Len(t, scope.Guards(), guards)

		var readers []string
		for _, cache := range g.Outputs[:2] {
			require.True(t, cache.Place.Storage == cache && cache.Place.IsRowMajor(), g)
			for _, n := range g.Nodes {
				isCache := func(x *graph.Value) bool {
					return x.Place.Storage == cache && sym.Same(x.Count(), cache.Count())
				}
				if !n.Info().View && slices.ContainsFunc(n.Inputs, isCache) {
					readers = append(readers, graph.OpName(n.Op))
				}
			}
		}
		require.Equal(t, []string{"Attention", "Attention"}, readers, g)
	}
}
