package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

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
	blocks := ceilDiv(depth, block)
	scales := b.reshape(n.input(2), columns, blocks, 1)
	zero := b.Scalar(scales, float64(int(1)<<(width-1)))
	if n.has(3) {
		if zero = n.input(3); !zero.DType.IsFloat() {
			zero = b.Narrow(b.unpack(zero, columns, width), 1, 0, blocks)
		}
		zero = b.Reshape(zero, scales.Shape)
	}
	codes := b.reshape(b.unpack(n.input(1), columns, width), columns, blocks, block)
	weights := b.reshape(b.Mul(b.centered(codes, zero, scales.DType), scales), columns, blocks*block)
	return b.plus(b.matMul(n.input(0), b.Transpose(b.Narrow(weights, 1, 0, depth), 1, 0)), n.optional(5))
}

// unpack splits rows of bytes into fields of that many bits, lowest first.
func (b *builder) unpack(packed value, rows, width int) value {
	shifts := b.table(tensor.Uint8, tensor.Shape{8 / width}, func(i int) float64 { return float64(i * width) })
	shifted := b.Apply(graph.ShiftRight, b.reshape(packed, packed.Count(), 1), shifts)
	fields := b.Apply(graph.And, shifted, b.integer(tensor.Uint8, 1<<width-1))
	return b.reshape(fields, rows, fields.Count()/rows)
}
