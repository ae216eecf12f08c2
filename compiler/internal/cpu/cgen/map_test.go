package cgen

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// within returns an arrangement that is a window into a channels-last buffer with more channels.
func within(channels int) func(...int) sym.Layout {
	return func(shape ...int) sym.Layout {
		wider := channelsLast(tensor.Shape(shape).With(1, channels)...)
		return sym.Layout{Shape: sym.Dims(shape), Strides: wider.Strides}
	}
}

func TestMapBroadcasts(t *testing.T) {
	withRig(t, func(r *rig) {
		op := graph.Map{Expr: scaleAndShift()}
		for _, width := range []int{37, 1, 2, 7, 8, 9, 16, 31, 2048, 4099} {
			r.agree(op, dense, r.floats(dense(2, 3, width)), r.floats(dense(1, 3, 1)), r.floats(dense(2, 1, width)))
			r.agree(op, dense, r.floats(dense(width)), r.floats(dense(width)), r.floats(dense(width)))
		}
		for _, width := range some(2, 3, 40, 2, 4, 5) {
			r.agree(op, dense, r.floats(dense(1027, width)), r.floats(dense(1, width)), r.floats(dense(1027, 1)))
		}
		r.agree(op, dense, r.floats(dense()), r.floats(dense()), r.floats(dense()))
	})
}

func TestMapReorders(t *testing.T) {
	withRig(t, func(r *rig) {
		floatCopy := graph.Map{Expr: graph.Identity(tensor.Float32)}
		for _, channels := range some(6, 3, 2, 4, 17, 40, 135, 5, 7, 8, 12, 16) {
			for _, side := range []int{33, 2, 5} {
				shape := tensor.Shape{2, channels, side, side}
				r.agree(floatCopy, channelsLast, r.floats(dense(shape...)))
				r.agree(floatCopy, dense, r.floats(channelsLast(shape...)))
				if channels == 3 || *thorough {
					r.agree(floatCopy, within(channels+2), r.floats(dense(shape...)))
					r.agree(floatCopy, dense, r.floats(within(channels+2)(shape...)))
				}
			}
		}
		for _, groups := range []int{2, 3, 4} { // channel shuffles, and depth to space
			r.agree(floatCopy, dense, r.floats(dense(50, groups, 29).Transposed([]int{0, 2, 1})))
			r.agree(floatCopy, dense, r.floats(dense(groups, groups, 20, 35).Transposed([]int{2, 0, 3, 1})))
		}
		for _, step := range []int{2, -1} {
			r.agree(floatCopy, dense, r.floats(sym.Layout{Shape: sym.Dims(48), Strides: sym.Ints(step)}))
		}
		for _, dtype := range some(1, tensor.Uint8, tensor.Int32, tensor.Float16, tensor.Float64, tensor.Int64) {
			for _, channels := range []int{3, 70} {
				x := r.place(dtype, dense(1, channels, 35, 35))
				r.agree(graph.Map{Expr: graph.Identity(dtype)}, channelsLast, x)
			}
		}
	})
}

func TestMapConvertsAsItLoads(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, dtype := range some(
			1, tensor.Uint8, tensor.Int8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Int64,
		) {
			var b exprBuilder
			b.apply(graph.Select, b.operand(tensor.Bool, 1),
				b.apply(graph.Tanh, b.operand(tensor.Float32, 2)), b.cast(b.operand(dtype, 0), tensor.Float32))
			for _, arrange := range []func(...int) sym.Layout{dense, channelsLast} {
				r.agree(graph.Map{Expr: b.Expr}, dense, r.place(dtype, arrange(1, 3, 33, 35)),
					r.place(tensor.Bool, dense(1, 1, 33, 35)), r.floats(dense(1, 3, 1, 1)))
				assert.Equal(t, "map", r.trials[len(r.trials)-1].launch.Family)
			}
		}
	})
}

func (r *rig) anyShape(rank int) tensor.Shape {
	for {
		shape := make(tensor.Shape, rank)
		for axis := range shape {
			shape[axis] = []int{1, 2, 3, 4, 5, 8, 17, 33, 70, 300}[r.random.IntN(10)]
		}
		if shape.Count() <= 20_000 {
			return shape
		}
	}
}

// anyInput has any strides, and broadcasts against shape.
func (r *rig) anyInput(dtype tensor.DType, shape tensor.Shape) placed {
	shape = slices.Clone(shape)
	for axis := range shape {
		if r.random.IntN(3) == 0 {
			shape[axis] = 1
		}
	}
	return r.strided(dtype, shape)
}

func (r *rig) strided(dtype tensor.DType, shape tensor.Shape) placed {
	return r.place(dtype, r.anyLayout(shape, 1, 1, 1, 1, 1, 1, 2, -1, 0))
}

func (r *rig) anyOutput(shape ...int) sym.Layout { return r.anyLayout(shape, 1) }

func TestMapOfAnyLayouts(t *testing.T) {
	withRig(t, func(r *rig) {
		for i := range times(4, 60) {
			shape := r.anyShape(1 + i%5)
			dtype := []tensor.DType{tensor.Float32, tensor.Int64, tensor.Float32, tensor.Int16}[i%4]
			var b exprBuilder
			b.apply(graph.Sub, b.operand(dtype, 0), b.operand(dtype, 1))
			r.agree(graph.Map{Expr: b.Expr}, r.anyOutput, r.strided(dtype, shape), r.anyInput(dtype, shape))
		}
	})
}

// A plan for a new sequence length must find its kernels already built.
func TestSharedKernelsServeOtherLengths(t *testing.T) {
	machine, err := target.Parse("avx2")
	assert.NoError(t, err)
	kernels := func(length int) (names []string) {
		add := func(op graph.Op, out sym.Layout, layouts ...sym.Layout) {
			var in []Operand
			for _, layout := range layouts {
				in = append(in, Operand{tensor.Float32, layout})
			}
			kernel, _ := LaunchFor(machine, op, Operand{tensor.Float32, out}, in).Kernel(false)
			names = append(names, kernel.Name)
		}
		hidden, perFeature, scores := dense(1, length, 384), dense(1, 1, 384), dense(12, length, length)
		add(graph.Map{Expr: scaleAndShift()}, hidden, hidden, perFeature, dense(1, length, 1))
		add(graph.Map{Expr: scaleAndShift()}, scores, scores, dense(1, 1, 1), dense(1, 1, length))
		add(graph.Map{Expr: graph.Identity(tensor.Float32)}, dense(1, 384, length), hidden.Transposed([]int{0, 2, 1}))
		add(graph.Softmax{Axis: 2}, scores, scores)
		add(graph.Reduce{Kind: graph.Mean, Axes: []int{1}}, perFeature, hidden)
		add(graph.Fused{Anchor: graph.Normalize{Axes: []int{2}}, Epilogue: scaleAndShift()},
			hidden, hidden, perFeature, perFeature)
		add(graph.Gather{Axis: 1}, hidden, dense(1, 30000, 384), dense(length))
		return names
	}
	for _, length := range []int{2, 3, 5, 8, 77, 512} {
		assert.Equal(t, kernels(128), kernels(length), "length %d", length)
	}
}
