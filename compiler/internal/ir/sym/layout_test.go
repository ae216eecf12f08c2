package sym

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// positions lists where a layout's elements lie, in row-major order, by the definition.
func positions(l Layout) []int {
	list := []int{}
	for i := range l.Shape.Count().Example() {
		position := l.Offset.Example()
		for axis, extent := range slices.Backward(l.Shape.Example()) {
			position += i % extent * l.Strides[axis].Example()
			i /= extent
		}
		list = append(list, position)
	}
	return list
}

const maxExtent = 6

// drawLayout returns a transposed, sliced and broadcast view of a dense tensor.
func drawLayout(t *rapid.T, drawExtent func() Int) Layout {
	rank := rapid.IntRange(0, 4).Draw(t, "rank")
	shape, start, step, counts := make(Shape, rank), make([]Int, rank), make([]int, rank), make(Shape, rank)
	for axis := range shape {
		shape[axis], step[axis] = drawExtent(), rapid.SampledFrom([]int{1, 1, 2, -1}).Draw(t, "step")
		if counts[axis] = CeilDiv(shape[axis], max(step[axis], 1)); step[axis] < 0 {
			start[axis] = Sub(shape[axis], 1)
		}
	}
	l := Ordered(shape, rapid.Permutation(tensor.Axes(rank)).Draw(t, "order")).Sliced(start, step, counts)
	if axis := slices.Index(counts.Example(), 1); axis >= 0 && rapid.Bool().Draw(t, "broadcast") {
		l = l.Broadcast(counts.With(axis, Of(2)))
	}
	return l
}

func counting(shape ...int) *tensor.Tensor {
	storage := tensor.New(tensor.Int16, shape)
	for i := range storage.Count() {
		storage.SetInt(i, int64(i))
	}
	return storage
}

func TestLayoutsAgreeWithTheirDefinition(t *testing.T) {
	storage := counting(maxExtent, maxExtent, maxExtent, maxExtent)
	rapid.Check(t, func(t *rapid.T) {
		l := drawLayout(t, func() Int { return Of(rapid.IntRange(1, maxExtent).Draw(t, "extent")) })
		want := positions(l)
		require.Equal(t, want, l.Select(storage).Ints())
		require.Equal(t, want, positions(Collapse(l)[0]))

		low, high := l.ExampleSpan()
		require.Equal(t, []int{slices.Min(want), slices.Max(want) + 1}, []int{low, high})
		require.Equal(t, slices.Equal(want, tensor.Axes(high)[low:]), l.IsRowMajor())

		if reshaped, ok := l.Reshaped(rapid.Permutation(Dims(l.Shape, 1)).Draw(t, "reshape")); ok {
			require.Equal(t, want, positions(reshaped))
		} else {
			require.False(t, l.IsRowMajor())
		}
	})
}

func TestOpenLayoutsHoldForOtherShapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := NewScope()
		extents := Shape{Of(2), Of(3)}
		for range 2 {
			extents = append(extents, s.Symbol("n", AnyExtent, rapid.IntRange(1, 4).Draw(t, "example"), 4))
		}
		l := drawLayout(t, func() Int { return rapid.SampledFrom(extents).Draw(t, "extent") })
		alike := Collapse(l)
		if reshaped, ok := l.Reshaped(rapid.Permutation(Dims(l.Shape, 1)).Draw(t, "reshape")); ok {
			alike = append(alike, reshaped)
		}
		if l.IsRowMajor() {
			alike = append(alike, Layout{l.Shape, RowMajor(l.Shape).Strides, l.Offset})
		}
		for point := range 25 {
			if s.Move([]int{point % 5, point / 5}) == nil {
				for _, other := range alike {
					require.Equal(t, positions(l), positions(other))
				}
			}
		}
	})
}

func TestOrderUndoesOrdered(t *testing.T) {
	require.Equal(t, []int{2, 0, 1}, Ordered(Dims(2, 3, 4), []int{2, 0, 1}).Order())
	require.Equal(t, []int{0, 2, 3, 1}, Ordered(Dims(1, 3, 4, 5), []int{2, 3, 1, 0}).Order())
}

func TestCollapseMergesOnlyWhatEveryLayoutCan(t *testing.T) {
	shape := Dims(2, 3, 4)
	collapsed := Collapse(RowMajor(shape), RowMajor(Dims(2, 1, 1)).Broadcast(shape))
	want := []Layout{{Shape: Dims(2, 12), Strides: Ints(12, 1)}, {Shape: Dims(2, 12), Strides: Ints(1, 0)}}
	require.Equal(t, want, collapsed)
}

func TestReshapeGroups(t *testing.T) {
	want := []AxisGroup{{[]int{1, 2}, []int{0}}, {[]int{3}, []int{1, 3}}}
	require.Equal(t, want, ReshapeGroups(Dims(1, 2, 3, 20), Dims(6, 4, 1, 5)))

	n := NewScope().Symbol("n", AnyExtent, 4, 4)
	require.Len(t, ReshapeGroups(Dims(n, 4), Dims(4, n)), 1, "they match only in the example")
}

func TestSelectTransposesAcrossTiles(t *testing.T) {
	storage := counting(33, 70)
	l := LayoutOf(storage).Transposed([]int{1, 0})
	require.Equal(t, positions(l), l.Select(storage).Ints())
}

func TestBroadcast(t *testing.T) {
	shape, err := Broadcast(Dims(3, 1), nil, Dims(2, 1, 0))
	require.NoError(t, err)
	require.Equal(t, Dims(2, 3, 0), shape)
	_, err = Broadcast(Dims(2), Dims(0))
	require.Error(t, err)

	s := NewScope()
	a, b, c := s.Symbol("a", AnyExtent, 4, 4), s.Symbol("b", AnyExtent, 4, 4), s.Symbol("c", AnyExtent, 1, 1)
	shape, err = Broadcast(Dims(a, c), Dims(b, a))
	require.NoError(t, err)
	require.Equal(t, "[a,a]", shape.String())
	require.Equal(t, []string{"a = b", "c = 1"}, guardTexts(s, 6))
}
