package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("Reshape", 1, reshape)
	define("Flatten", 1, flatten)
	define("Squeeze", 1, squeeze)
	define("Unsqueeze", 1, unsqueeze)
	define("Transpose", 1, transpose)
	define("Expand", 8, expand)
	define("Tile", 1, tile)
	define("Concat", 1, concat)
	define("DepthToSpace", 1, depthToSpace)
	define("SpaceToDepth", 1, spaceToDepth)
}

func reshape(b *builder, n *node) value {
	if n.opset >= 5 {
		n.arg(1)
	}
	return b.ReshapeOpen(n.input(0), n.sizesFrom("shape", 1), n.flag("allowzero", false))
}

func flatten(b *builder, n *node) value {
	return b.FlattenAt(n.input(0), n.int("axis", 1))
}

func squeeze(b *builder, n *node) value {
	return b.SqueezeAxes(n.input(0), n.intsFrom("axes", 1))
}

func unsqueeze(b *builder, n *node) value {
	x, axes := n.input(0), n.intsFrom("axes", 1)
	if axes == nil || len(axes) > tensor.MaxRank {
		failf("the axes are missing, or past the limit of %d", tensor.MaxRank)
	}
	return b.UnsqueezeAxes(x, axes)
}

func transpose(b *builder, n *node) value {
	return b.Permute(n.input(0), n.ints("perm"))
}

func expand(b *builder, n *node) value {
	shape, err := sym.Broadcast(n.input(0).Shape, n.sizes(1))
	if err != nil {
		failf("%w", err)
	}
	return b.Broadcast(n.input(0), shape)
}

func tile(b *builder, n *node) value {
	x, repeats := n.input(0), n.sizes(1)
	if n.opset < 6 && n.has(2) {
		repeats = sym.Ones(x.Rank()).With(ops.AxisOf(n.knownInt(2), x.Rank()), n.size(1))
	}
	if len(repeats) != x.Rank() {
		failf("repeats %v do not fit %v", repeats, x.Type)
	}
	return b.RepeatAxes(x, repeats, 0)
}

func concat(b *builder, n *node) value {
	if n.opset >= 4 {
		n.require("axis")
	}
	// PyTorch joins an empty tensor of any shape to others, and its exports rely on that.
	parts := n.variadic()
	isEmpty := func(x value) bool { return x.Shape.IsEmpty() }
	filled := slices.DeleteFunc(slices.Clone(parts), isEmpty)
	if len(filled) > 0 && len(filled) < len(parts) && sym.Less(0, filled[0].Count()) {
		parts = filled
	}
	return b.Concat(n.axis("axis", 1, parts[0].Rank()), parts...)
}

func depthToSpace(b *builder, n *node) value {
	return b.DepthToSpace(n.inputOfRank(0, 4), n.int("blocksize", 0), n.choice("mode", "DCR", "CRD") == "DCR")
}

func spaceToDepth(b *builder, n *node) value {
	block := n.int("blocksize", 0)
	y := b.SpaceToDepth(n.inputOfRank(0, 4), block)
	if n.choice("mode", "DCR", "CRD") == "CRD" {
		return b.ShuffleChannels(y, block*block)
	}
	return y
}
