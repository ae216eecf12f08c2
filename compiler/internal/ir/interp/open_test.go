package interp

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestAConstantExtentOfAnOpenShapeIsFolded(t *testing.T) {
	b := graph.NewBuilder("", NewFolder())
	n := sym.NewScope().Symbol("n", sym.AnyExtent, 5, 5)
	extents := b.Cast(b.Numbers(shape{2}, n, sym.Of(64)), tensor.Int32)
	assert.Nil(t, b.Gather(extents, 0, b.Constant(vector[int64](0))).Constant())
	assert.Equal(t, []int{64}, b.Gather(extents, 0, b.Constant(vector[int64](1))).Constant().Ints())
	assert.Equal(t, []int{0, 0}, b.Apply(graph.Equal, extents, b.Scalar(extents, -1)).Constant().Ints())
	assert.Nil(t, b.Broadcast(b.Constant(counting(1)), sym.Dims(n)).Constant())
}

// The same arithmetic is done on a symbol, and by the interpreter on each value that passes the guards.
func TestCalculatedSizesAreTheInterpreters(t *testing.T) {
	type value = *graph.Value
	float := func(b *graph.Builder, x value) value { return b.Cast(x, tensor.Float32) }
	for want, build := range map[string]func(b *graph.Builder, n value) value{
		"[((n+2)/3)]": func(b *graph.Builder, n value) value {
			return b.Apply(graph.Ceil, b.Div(float(b, n), b.Scalar(float(b, n), 3)))
		},
		"[((3*n)/2)]": func(b *graph.Builder, n value) value {
			return b.Cast(b.Mul(float(b, n), b.Scalar(float(b, n), 1.5)), tensor.Int64)
		},
		"[((n+2)/3)-3]": func(b *graph.Builder, n value) value {
			return b.Div(b.Sub(n, b.Scalar(n, 9)), b.Scalar(n, 3))
		},
		"[n-4*(n/4)]": func(b *graph.Builder, n value) value { return b.Apply(graph.Rem, n, b.Scalar(n, 4)) },
		"[n]": func(b *graph.Builder, n value) value {
			end := b.Constant(vector[int64](math.MaxInt64))
			return b.Apply(graph.Select, b.Apply(graph.Less, n, b.Scalar(n, 20)), b.Apply(graph.Minimum, n, end), end)
		},
		"[7*n*n]": func(b *graph.Builder, n value) value {
			return b.Reduce(graph.Product, b.Concat(0, n, b.Constant(vector[int64](7)), n), 0)
		},
	} {
		scope, b := sym.NewScope(), graph.NewBuilder("", NewFolder())
		got, ok := b.Calculate(build(b, b.Numbers(shape{1}, scope.Symbol("n", sym.AnyExtent, 5, 5))))
		require.True(t, ok, want)
		assert.Equal(t, want, fmt.Sprint(got))
		for n := range 30 {
			if scope.Move([]int{n}) == nil {
				assert.Equal(t, build(b, b.Constant(vector(int64(n)))).Constant().Ints(), []int{got[0].Example()}, want)
			}
		}
	}
}

func TestARoundedQuotientIsNotCalculatedWith(t *testing.T) {
	b := graph.NewBuilder("", NewFolder())
	n := b.Cast(b.Number(sym.NewScope().Symbol("n", sym.AnyExtent, 6, 6)), tensor.Float32)
	_, ok := b.Calculate(b.Cast(b.Mul(b.Div(n, b.Scalar(n, 3)), b.Scalar(n, 3)), tensor.Int64))
	assert.False(t, ok)
}

func TestAnOpenGraphRunsAtOtherShapesWithoutGuards(t *testing.T) {
	scope, b := sym.NewScope(), graph.NewBuilder("", NewFolder())
	n := scope.Symbol("n", sym.AnyExtent, 5, 5)
	g := b.Finish([]*graph.Value{b.Add(b.Narrow(b.Iota(sym.Mul(n, 2)), 0, n, n), b.Number(n))}, nil)
	guards := len(scope.Guards())
	for n, want := range [][]int{{}, {2}, {4, 5}} {
		fixed, err := g.At([]int{n})
		require.NoError(t, err)
		got, err := Run(t.Context(), fixed, nil)
		require.NoError(t, err)
		assert.Equal(t, want, got[0].Ints())
	}
	assert.Len(t, scope.Guards(), guards)
}
