package tensor

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// positions lists where a layout's elements lie, in row-major order, by the definition.
func positions(l Layout) []int {
	list := []int{}
	for i := range l.Shape.Count() {
		position := l.Offset
		for axis, extent := range slices.Backward(l.Shape) {
			position += i % extent * l.Strides[axis]
			i /= extent
		}
		list = append(list, position)
	}
	return list
}

const storageCount = 6 * 6 * 6 * 6

// drawLayout returns a transposed, sliced and broadcast view of a dense tensor of at most storageCount elements.
func drawLayout(t *rapid.T) Layout {
	shape := Shape(rapid.SliceOfN(rapid.IntRange(1, 6), 0, 4).Draw(t, "shape"))
	l := Ordered(shape, rapid.Permutation(Axes(len(shape))).Draw(t, "order"))
	start, step, counts := make([]int, len(shape)), make([]int, len(shape)), make(Shape, len(shape))
	for axis, extent := range shape {
		step[axis] = rapid.SampledFrom([]int{1, 1, 2, -1}).Draw(t, "step")
		counts[axis] = (extent-1)/max(step[axis], 1) + 1
		start[axis] = max(0, -step[axis]*(extent-1))
	}
	l = l.Sliced(start, step, counts)
	if axis := slices.Index(counts, 1); axis >= 0 && rapid.Bool().Draw(t, "broadcast") {
		l = l.Broadcast(counts.With(axis, 2))
	}
	return l
}

func TestLayoutsAgreeWithTheirDefinition(t *testing.T) {
	storage := New(Int16, Shape{storageCount})
	for i := range storageCount {
		storage.SetInt(i, int64(i))
	}
	rapid.Check(t, func(t *rapid.T) {
		l := drawLayout(t)
		want := positions(l)
		require.Equal(t, want, storage.Select(l).Ints())
		require.Equal(t, want, positions(Collapse(l)[0]))

		low, high := l.Span()
		require.Equal(t, []int{slices.Min(want), slices.Max(want) + 1}, []int{low, high})
		require.Equal(t, slices.Equal(want, Axes(high)[low:]), l.IsRowMajor())

		shape := rapid.Permutation(append(slices.Clone(l.Shape), 1)).Draw(t, "reshape")
		if reshaped, ok := l.Reshaped(shape); ok {
			require.Equal(t, want, positions(reshaped))
		} else {
			require.False(t, l.IsRowMajor())
		}
	})
}

func TestOrderUndoesOrdered(t *testing.T) {
	require.Equal(t, []int{2, 0, 1}, Ordered(Shape{2, 3, 4}, []int{2, 0, 1}).Order())
	require.Equal(t, []int{0, 2, 3, 1}, Ordered(Shape{1, 3, 4, 5}, []int{2, 3, 1, 0}).Order())
}

func TestCollapseMergesOnlyWhatEveryLayoutCan(t *testing.T) {
	shape := Shape{2, 3, 4}
	collapsed := Collapse(RowMajor(shape), RowMajor(Shape{2, 1, 1}).Broadcast(shape))
	require.Equal(t, []Layout{{Shape{2, 12}, []int{12, 1}, 0}, {Shape{2, 12}, []int{1, 0}, 0}}, collapsed)
}

func TestReshapeGroups(t *testing.T) {
	require.Equal(t, []AxisGroup{{[]int{1, 2}, []int{0}}, {[]int{3}, []int{1, 3}}},
		ReshapeGroups(Shape{1, 2, 3, 20}, Shape{6, 4, 1, 5}))
}

func TestSelectTransposesAcrossTiles(t *testing.T) {
	storage := New(Int32, Shape{33, 70})
	for i := range storage.Count() {
		storage.SetInt(i, int64(i))
	}
	l := RowMajor(storage.Shape).Transposed([]int{1, 0})
	require.Equal(t, positions(l), storage.Select(l).Ints())
}
