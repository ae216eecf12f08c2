package onnx

import (
	"slices"
	"strings"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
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
	if rank < 1 || grid.Rank() != x.Rank() ||
		!sym.Equal(grid.Shape[0], x.Shape[0]) || !sym.Equal(grid.Shape[rank+1], rank) {
		failf("grid %v does not fit input %v", grid.Shape, x.Shape)
	}
	mode := strings.TrimPrefix(n.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic"), "bi")
	paddings := map[string]ops.PadMode{"zeros": ops.PadConstant, "border": ops.PadEdge, "reflection": ops.PadReflect}
	padding := paddings[n.choice("padding_mode", "zeros", "border", "reflection")]
	return b.GridSample(x, grid, ops.Interpolation(mode), padding, n.flag("align_corners", false))
}

func affineGrid(b *builder, n *node) value {
	theta, size := n.inputOfRank(0, 3), sym.Shape(n.sizes(1))
	rank := len(size) - 2
	if rank < 1 || !theta.Shape.Equal(sym.Dims(size[0], rank, rank+1)) {
		failf("matrices %v do not fit the size %v", theta.Shape, size)
	}
	theta = b.Reshape(theta, slices.Concat(size[:1], sym.Ones(rank), theta.Shape[1:]))
	grid, aligned := b.At(theta, rank+2, rank), n.flag("align_corners", false)
	for axis, extent := range size[2:] {
		doubled, steps := b.Scale(b.Cast(b.Iota(extent), tensor.Float64), 2), sym.Max(sym.Sub(extent, 1), 1)
		if !aligned {
			doubled, steps = b.Shift(doubled, 1), extent
		}
		positions := b.Cast(b.Shift(b.Div(doubled, b.Extent(doubled, steps)), -1), theta.DType)
		grid = b.Add(grid, b.Mul(b.At(theta, rank+2, rank-1-axis), b.Along(positions, axis+1, rank+2)))
	}
	return grid
}
