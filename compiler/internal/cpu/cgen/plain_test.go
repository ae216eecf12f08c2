package cgen

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestPlainReductions(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, dtype := range some(1, tensor.Int8, tensor.Float64, tensor.Uint16, tensor.Int64) {
			for _, kind := range some(2, graph.Max, graph.Product, graph.Min, graph.Sum) {
				for _, length := range []int{3, 0} {
					x := r.place(dtype, dense(2, 700, length, 2))
					r.agree(graph.Reduce{Kind: kind, Axes: []int{0, 2}}, dense, x)
				}
			}
		}
		r.agree(graph.Reduce{Kind: graph.Mean, Axes: []int{0}}, dense, r.place(tensor.Float64, dense(5, 3)))
		r.agree(graph.Reduce{Kind: graph.Min, Axes: []int{1}}, dense, r.place(tensor.Bool, dense(20, 2)))
		for _, kind := range []graph.Reduction{graph.ArgMax, graph.ArgMin} {
			for _, arrange := range bothDirections {
				for _, shape := range groupShapes {
					x := withSpecials(near(1<<23, 1, r.floats(arrange(shape...))))
					r.agree(graph.Reduce{Kind: kind, Axes: []int{2}}, dense, x)
				}
			}
			r.agree(graph.Reduce{Kind: kind, Axes: []int{1}}, dense, r.place(tensor.Int8, dense(4, 500)))
		}
	})
}

func TestScan(t *testing.T) {
	withRig(t, func(r *rig) {
		for axis := range 3 {
			r.agree(graph.Scan{Kind: graph.Sum, Axis: axis}, dense, r.floats(dense(3, 900, 5)))
			r.agree(graph.Scan{Kind: graph.Product, Axis: axis}, dense, r.place(tensor.Int32, dense(3, 1, 9)))
		}
	})
}

func TestSort(t *testing.T) {
	withRig(t, func(r *rig) {
		dtypes := some(2, tensor.Float32, tensor.Int64, tensor.Float64, tensor.Int8, tensor.Bool, tensor.Uint32)
		for i, dtype := range dtypes {
			for _, descending := range some(1, i%2 == 0, i%2 == 1) {
				op, values := graph.Sort{Descending: descending}, edges(dtype)
				r.agree(op, dense, given(values))
				repeated := sym.Layout{Shape: sym.Dims(3, values.Count()), Strides: sym.Ints(0, 1)}.Select(values)
				r.agree(op, dense, given(repeated.Reshaped(tensor.Shape{repeated.Count()})))
				r.agree(op, dense, r.place(dtype, dense(3, 1000)))
			}
		}
	})
}

func (r *rig) indices(count, extent int) placed {
	values := make([]int64, count)
	for i := range values {
		values[i] = int64(r.random.IntN(2*extent) - extent)
	}
	return given(tensor.Of(tensor.Shape{count}, values))
}

func TestGather(t *testing.T) {
	withRig(t, func(r *rig) {
		for axis := range 3 {
			for _, count := range []int{9, 1, 300} {
				data := r.floats(dense(3, 7, 20))
				r.agree(graph.Gather{Axis: axis}, dense, data, r.indices(count, data.Shape[axis].Fix()))
			}
		}
		r.agree(graph.Gather{}, dense, r.floats(dense(3, 5000)), r.indices(4, 3))
		for i := range times(2, 12) {
			data := r.strided(allTypes[i], r.anyShape(3))
			r.agree(graph.Gather{Axis: i % 3}, r.anyOutput, data, r.indices(5, data.Shape[i%3].Fix()))
		}
	})
}

func TestScatter(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, kind := range some(2, graph.Overwrite, graph.Sum, graph.Product, graph.Max, graph.Min) {
			for _, dtype := range some(1, tensor.Float32, tensor.Int16) {
				for _, size := range [][2]int{{9, 700}, {9, 1}, {0, 3}} {
					r.agree(graph.Scatter{Kind: kind}, dense, r.place(dtype, dense(6, size[1])),
						r.indices(size[0], 6), r.place(dtype, dense(size[:]...)))
				}
			}
		}
	})
}

func TestBadIndicesFail(t *testing.T) {
	withRig(t, func(r *rig) {
		fails := func(name string, status byte, _ *tensor.Tensor) { assert.EqualValues(t, 1, status, name) }
		for _, index := range []int64{4, -5, 1 << 62, -1 << 63} {
			indices, square := given(tensor.Of(tensor.Shape{4}, []int64{0, 1, index, 3})), r.floats(dense(4, 4))
			r.add(graph.Gather{Axis: 0}, square, []placed{square, indices}, fails)
			r.add(graph.Gather{Axis: 1}, square, []placed{square, indices}, fails)
			r.add(graph.Scatter{Kind: graph.Overwrite}, square, []placed{square, indices, square}, fails)
		}
		index := given(tensor.Of(tensor.Shape{1}, []int64{0}))
		r.add(graph.Gather{}, r.floats(dense(1, 4)), []placed{r.floats(dense(0, 4)), index}, fails)
	})
}

func TestPlainProducts(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, dtype := range some(1, tensor.Int32, tensor.Float32, tensor.Float64, tensor.Uint8) {
			for _, depth := range []int{6, 1, 0} {
				r.agree(graph.MatMul{}, dense,
					r.place(dtype, dense(2, 1, 3, depth)), r.place(dtype, dense(1, 4, depth, 35)))
			}
			windows := []graph.Window{
				{
					Size: []int{2, 3, 2}, Strides: []int{1, 2, 3}, Dilations: []int{2, 1, 2},
					Before: []int{1, 0, 4}, After: []int{0, 3, 5},
				},
				{Size: []int{3}, Strides: []int{1}, Dilations: []int{1}, Before: []int{1}, After: []int{2}},
			}
			for _, window := range some(1, windows...) {
				shape := append(tensor.Shape{2, 4}, []int{4, 5, 40}[3-len(window.Size):]...)
				x := r.place(dtype, dense(shape...))
				r.agree(graph.Conv{Window: window, Groups: 2}, dense, x,
					r.place(dtype, dense(append([]int{6, 2}, window.Size...)...)))
				r.agree(graph.Conv{Window: window, Groups: 1}, dense, r.place(dtype, dense(shape.With(1, 0)...)),
					r.place(dtype, dense(append([]int{6, 0}, window.Size...)...)))
				for _, kind := range some(1, graph.Max, graph.Sum) {
					r.agree(graph.Pool{Window: window, Kind: kind}, dense, x)
				}
			}
		}
	})
}
