package onnx

import "github.com/nnc/nnc/compiler/internal/front/ops"

func init() { define("com.microsoft.MatMulNBits", 1, matMulNBits) }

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
	codes := b.Shaped(b.Unpack(n.input(1), columns, width), columns, blocks, block)
	weights := b.Shaped(b.Mul(b.Centered(codes, zero, scales.DType), scales), columns, blocks*block)
	return b.Plus(b.Dot(n.input(0), b.Transpose(b.Part(weights, 1, 0, depth), 1, 0)), n.optional(5))
}
