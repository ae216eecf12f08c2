package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	define("com.microsoft.MatMulNBits", 1, matMulNBits)
	define("com.microsoft.GatherBlockQuantized", 1, gatherBlockQuantized)
}

// matMulNBits multiplies by weights of 2, 4 or 8 bits, which have a scale and a zero point for each block of a column.
func matMulNBits(b *builder, n *node) value {
	n.require("K", "N", "block_size")
	n.refuseFlags("weight_prepacked")
	depth, columns, block, width := n.int("K", 0), n.int("N", 0), n.int("block_size", 0), n.int("bits", 4)
	if min(depth, columns, block) < 1 || width != 2 && width != 4 && width != 8 {
		failf("cannot read %d by %d weights of %d bits in blocks of %d", depth, columns, width, block)
	}
	if n.has(4) {
		failf("input 4, which reorders the blocks, is not supported")
	}
	blocks := ops.CeilDiv(depth, block)
	scales := b.Shaped(n.input(2), columns, blocks, 1)
	zero := b.Scalar(scales, float64(int(1)<<(width-1)))
	if n.has(3) {
		if zero = n.input(3); !zero.DType.IsFloat() {
			zero = b.Part(b.Unpack(zero, columns, width), 1, 0, blocks)
		}
		zero = b.Reshape(zero, scales.Shape)
	}
	if width > 2 && block%2 == 0 && (!n.has(3) || !zero.DType.IsFloat()) && n.input(0).DType == tensor.Float32 {
		stored := graph.Blocks{Depth: depth, Size: block, DepthAxis: 1, Bits: width, IsPacked: width == 4}
		codes := b.Shaped(n.input(1), columns, blocks*block*width/8)
		if !stored.IsPacked {
			codes = b.Part(codes, 1, 0, depth)
		}
		zeros := b.WithRank(b.Scalar(codes, float64(int(1)<<(width-1))), 2)
		if n.has(3) {
			zeros = b.Shaped(zero, columns, blocks)
		}
		weights := b.Node(graph.Unblock{Blocks: stored}, codes, b.Shaped(scales, columns, blocks), zeros)[0]
		return b.Plus(b.Dot(n.input(0), b.Transpose(weights, 1, 0)), n.optional(5))
	}
	codes := b.Shaped(b.Unpack(n.input(1), columns, width), columns, blocks, block)
	weights := b.Shaped(b.Mul(b.Centered(codes, zero, scales.DType), scales), columns, blocks*block)
	return b.Plus(b.Dot(n.input(0), b.Transpose(b.Part(weights, 1, 0, depth), 1, 0)), n.optional(5))
}

// gatherBlockQuantized picks codes, and widens only those. Bytes hold as many codes as fit, along their last axis.
func gatherBlockQuantized(b *builder, n *node) value {
	table, scales, zeros := n.input(0), n.input(2), n.optional(3)
	n.declare(0, n.dtypeOf(2))
	from, along := n.axis("gather_axis", 0, table.Rank()), n.axis("quantize_axis", 1, table.Rank())
	block, width, last := n.int("block_size", 128), n.int("bits", 4), table.Rank()-1
	isPacked := !n.hasNibbles && width < 8
	if !graph.IsCode(table.DType) || width != 2 && width != 4 && width != 8 || block < 1 ||
		scales.Rank() != table.Rank() ||
		isPacked && (along != last || from == last) {
		failf("cannot read %v as codes of %d bits in blocks of %d along axis %d", table.Type, width, block, along)
	}
	if from == along { // a row then shares its block with others
		scales = b.PerBlock(scales, table.Shape, along, block)
		if zeros != nil {
			zeros = b.PerBlock(zeros, table.Shape, along, block)
		}
	}
	pick := func(x value, holdsCodes bool) value {
		if x = b.Gather(x, from, n.input(1)); !holdsCodes || !isPacked {
			return x
		}
		extent := x.Shape[x.Rank()-1].Fix() * 8 / width
		return b.Reshape(b.Unpack(x, 1, width), x.Shape.With(x.Rank()-1, sym.Of(extent)))
	}
	codes, steps := pick(table, true), pick(scales, false)
	origin := b.Scalar(steps, 0)
	if !n.hasNibbles {
		origin = b.Scalar(steps, float64(int(1)<<(width-1)))
	}
	axis := along
	if along > from {
		axis += n.input(1).Rank() - 1
	}
	spread := func(x value) value {
		if from == along {
			return x
		}
		return b.PerBlock(b.Head(x, axis, steps.Shape[axis]), codes.Shape, axis, block)
	}
	if zeros != nil {
		origin = spread(b.Cast(pick(zeros, true), steps.DType))
	}
	return b.Mul(b.Sub(b.Cast(codes, steps.DType), origin), spread(steps))
}
