package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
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
	paddings := map[string]ops.PadMode{"zeros": ops.PadConstant, "border": ops.PadEdge, "reflection": ops.PadReflect}
	padding := paddings[n.choice("padding_mode", "zeros", "border", "reflection")]
	return b.GridSample(x, grid, ops.Interpolation(mode), padding, n.flag("align_corners", false))
}

func affineGrid(b *builder, n *node) value {
	theta, size := n.inputOfRank(0, 3), tensor.Shape(n.knownInts(1))
	rank := len(size) - 2
	if rank < 1 || !theta.Shape.Equal(tensor.Shape{size[0], rank, rank + 1}) {
		failf("matrices %v do not fit the size %v", theta.Shape, size)
	}
	theta = b.Reshape(theta, slices.Concat(size[:1], slices.Repeat(tensor.Shape{1}, rank), theta.Shape[1:]))
	grid, aligned := b.At(theta, rank+2, rank), n.flag("align_corners", false)
	for axis, extent := range size[2:] {
		positions := b.Table(theta.DType, tensor.Shape{extent}, func(i int) float64 {
			if aligned {
				return float64(2*i)/float64(max(extent-1, 1)) - 1
			}
			return float64(2*i+1)/float64(extent) - 1
		})
		grid = b.Add(grid, b.Mul(b.At(theta, rank+2, rank-1-axis), b.Along(positions, axis+1, rank+2)))
	}
	return grid
}
