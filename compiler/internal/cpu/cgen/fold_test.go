package cgen

import (
	"math"
	"slices"
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// groupShapes are [outer, groups, length], and cross the limits of vectors, chunks, tasks and batches.
var groupShapes = []tensor.Shape{{2, 19, 37}, {1, 2, 2}, {3, 5, 8}, {2, 9, 7}, {2, 530, 35}, {1, 3, 2100}, {1, 1030, 3}}

// bothDirections puts the last axis innermost, and then the one before it.
var bothDirections = []func(...int) sym.Layout{
	dense, func(shape ...int) sym.Layout { return sym.Ordered(sym.Dims(shape), []int{0, 2, 1}) },
}

// withSpecials starts a few groups with NaN, infinities and huge values.
func withSpecials(x placed) placed {
	shape, strides := x.Shape.Fix(), sym.Shape(x.Strides).Fix()
	for i, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e4, -1e4} {
		if i+1 < shape[1] {
			x.buffer.SetFloat(x.Offset.Fix()+(i+1)*strides[1]+i*7%shape[2]*strides[2], value)
		}
	}
	return x
}

// near moves elements towards a value.
func near(centre, spread float64, x placed) placed {
	for i := range x.buffer.Count() {
		x.buffer.SetFloat(i, centre+spread*x.buffer.Float(i))
	}
	return x
}

func TestReduce(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, arrange := range bothDirections {
			for _, shape := range groupShapes {
				op := graph.Fused{
					Anchor: graph.Reduce{Kind: graph.Mean, Axes: []int{2}}, Arity: 1, Epilogue: scaleAndShift(),
				}
				r.agree(op, dense, withSpecials(r.floats(arrange(shape...))),
					r.floats(dense(1, shape[1], 1)), r.floats(dense(shape[0], 1, 1)))
				for _, kind := range some(1, graph.Max, graph.Min, graph.Sum, graph.Product) {
					x := withSpecials(near(-1, 0.01, r.floats(arrange(shape...))))
					r.agree(graph.Reduce{Kind: kind, Axes: []int{2}}, dense, x)
				}
			}
		}
		for _, kind := range some(1, graph.Max, graph.Mean, graph.Sum, graph.Product) {
			r.agree(graph.Reduce{Kind: kind, Axes: []int{0, 2}}, dense, r.floats(dense(0, 9, 4)))
		}
	})
}

func TestLongSumsStayAccurate(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, arrange := range bothDirections {
			tenths := placed{
				Operand{tensor.Float32, arrange(1, 2, 1<<20)},
				tensor.Of(tensor.Shape{2 << 20}, slices.Repeat([]float32{0.1}, 2<<20)),
			}
			r.agree(graph.Reduce{Kind: graph.Sum, Axes: []int{2}}, dense, tenths)
		}
	})
}

func TestSoftmax(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, arrange := range bothDirections {
			for _, shape := range groupShapes {
				r.agree(graph.Softmax{Axis: 2}, arrange, withSpecials(near(-200, 5, r.floats(arrange(shape...)))))
			}
		}
	})
}

func TestNormalize(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, arrange := range bothDirections {
			for _, shape := range groupShapes {
				op := graph.Fused{
					Anchor: graph.Normalize{Axes: []int{2}, Epsilon: 0.1, Centered: true},
					Arity:  1, Epilogue: scaleAndShift(),
				}
				r.agree(op, arrange, withSpecials(r.floats(arrange(shape...))),
					r.floats(dense(1, 1, shape[2])), r.floats(dense(1, shape[1], 1)))
			}
		}
		r.agree(graph.Normalize{Axes: []int{1, 2}, Epsilon: 1e-5}, dense, r.floats(dense(3, 5, 21)))

		// The mean is exact, but the mean square is far too coarse to give the variance.
		offset := tensor.Of(tensor.Shape{1, 32}, slices.Repeat([]float32{8191, 8193}, 16))
		r.agree(graph.Normalize{Axes: []int{1}, Centered: true}, dense, given(offset))

		// The middle element, which the first pass is centred on, is far from the mean.
		for _, arrange := range bothDirections {
			x := r.floats(arrange(1, 3, 20_000))
			x.buffer.SetFloat(x.Strides[1].Fix()+10_000*x.Strides[2].Fix(), 300)
			r.agree(graph.Normalize{Axes: []int{2}, Centered: true}, arrange, x)
		}
	})
}

func TestGroupsOfAnyLayouts(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range times(3, 45) {
			shape := r.anyShape(2 + r.random.IntN(4))
			axes := slices.Sorted(slices.Values(r.random.Perm(len(shape))[:1+r.random.IntN(len(shape))]))
			x, result := r.strided(tensor.Float32, shape), shape
			var anchor graph.Op = graph.Normalize{Axes: axes, Epsilon: 0.5, Centered: i%2 == 0}
			switch i % 3 {
			case 0:
				r.agree(graph.Softmax{Axis: axes[0]}, r.anyOutput, x)
				continue
			case 1:
				anchor = graph.Reduce{Kind: graph.Mean, Axes: axes}
				for _, axis := range axes {
					result = result.With(axis, 1)
				}
			}
			op := graph.Fused{Anchor: anchor, Arity: 1, Epilogue: scaleAndShift()}
			r.agree(op, r.anyOutput, x, r.anyInput(tensor.Float32, result), r.anyInput(tensor.Float32, result))
		}
	})
}
