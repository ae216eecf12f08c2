package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("GridSample", 16, gridSample)
	define("com.microsoft.GridSample", 1, gridSample)
	define("AffineGrid", 20, affineGrid)
}

func gridSample(b *builder, n *node) value {
	x, grid := n.input(0), n.input(1)
	rank := x.Rank() - 2
	if rank < 1 || grid.Rank() != x.Rank() || grid.Shape[0] != x.Shape[0] || grid.Shape[rank+1] != rank {
		failf("grid %v does not fit input %v", grid.Shape, x.Shape)
	}
	mode := strings.TrimPrefix(n.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic"), "bi")
	padding, aligned := n.choice("padding_mode", "zeros", "border", "reflection"), n.flag("align_corners", false)
	at := b.zeroOutside
	if padding != "zeros" {
		at = func(position, weight value, extent int) tap {
			if padding == "reflection" {
				position = b.reflectInto(position, extent, aligned)
			}
			return tap{index: b.nearestIndex(position, extent), weight: weight}
		}
	}
	return b.inFloats(x, func(x value) value {
		axes := make([][]tap, rank)
		for axis, extent := range x.Shape[2:] {
			position := b.gridPosition(b.Cast(b.at(grid, rank+1, rank-1-axis), x.DType), extent, aligned)
			switch mode {
			case "nearest":
				axes[axis] = []tap{at(b.Apply(graph.Round, position), b.Scalar(x, 1), extent)}
			case "linear":
				axes[axis] = b.linearTaps(position, extent, at)
			default:
				axes[axis] = b.cubicTaps(position, extent, at)
			}
		}
		pixels := b.weightedPixels(b.channelsLast(x), b.coordinate(grid.Shape[:rank+1], 0), axes)
		return b.moveAxis(b.combine(graph.Add, pixels), rank+1, 1)
	})
}

// gridPosition maps -1 and 1 to the centres of an axis' outermost pixels if aligned, and otherwise to their outer edges.
func (b *builder) gridPosition(x value, extent int, aligned bool) value {
	if aligned {
		return b.scale(b.shift(x, 1), float64(extent-1)/2)
	}
	return b.scale(b.shift(b.scale(b.shift(x, 1), float64(extent)), -1), 0.5)
}

// reflectInto folds positions back into an axis, at the places that gridPosition gives to -1 and 1.
func (b *builder) reflectInto(position value, extent int, aligned bool) value {
	low, span := -0.5, float64(extent)
	if aligned {
		low, span = 0, float64(max(extent-1, 1))
	}
	phase := b.Apply(graph.Abs, b.shift(position, -low))
	phase = b.Sub(phase, b.scale(b.Apply(graph.Floor, b.Div(phase, b.Scalar(phase, 2*span))), 2*span))
	return b.Sub(b.Scalar(phase, low+span), b.Apply(graph.Abs, b.shift(phase, -span)))
}

func affineGrid(b *builder, n *node) value {
	theta, size := n.inputOfRank(0, 3), tensor.Shape(n.knownInts(1))
	rank := len(size) - 2
	if rank < 1 || !theta.Shape.Equal(tensor.Shape{size[0], rank, rank + 1}) {
		failf("matrices %v do not fit the size %v", theta.Shape, size)
	}
	theta = b.Reshape(theta, slices.Concat(size[:1], slices.Repeat(tensor.Shape{1}, rank), theta.Shape[1:]))
	grid, aligned := b.at(theta, rank+2, rank), n.flag("align_corners", false)
	for axis, extent := range size[2:] {
		positions := b.table(theta.DType, tensor.Shape{extent}, func(i int) float64 {
			if aligned {
				return float64(2*i)/float64(max(extent-1, 1)) - 1
			}
			return float64(2*i+1)/float64(extent) - 1
		})
		grid = b.Add(grid, b.Mul(b.at(theta, rank+2, rank-1-axis), b.along(positions, axis+1, rank+2)))
	}
	return grid
}
