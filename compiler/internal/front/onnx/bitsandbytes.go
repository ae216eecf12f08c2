package onnx

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() { define("com.microsoft.MatMulBnb4", 1, matMulBnb4) }

// bnb4Levels says what each code stands for, as a share of its block's largest weight.
var bnb4Levels = map[string][]float64{
	"FP4": {
		0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4,
		0, -1. / 192, -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4,
	},
	"NF4": {
		-1, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
		-0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0,
		0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
		0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1,
	},
}

// matMulBnb4 widens its weights to floats when it is imported. Its blocks run on from one row into the next.
func matMulBnb4(b *builder, n *node) value {
	n.require("K", "N", "block_size", "quant_type")
	x, depth, columns, block := n.input(0), n.int("K", 0), n.int("N", 0), n.int("block_size", 0)
	levels, count := bnb4Levels[n.numbered("quant_type", 0, []string{"FP4", "NF4"})], sym.Mul(depth, columns)
	if block < 1 || !sym.Equal(n.input(1).Count(), sym.CeilDiv(count, 2)) ||
		!sym.Equal(n.input(2).Count(), sym.CeilDiv(count, block)) {
		failf("the codes %v and the scales %v do not fit K, N and block_size", n.input(1).Shape, n.input(2).Shape)
	}
	pairs := b.Unsqueeze(b.Flat(n.input(1)), 1)
	sixteen := b.Scalar(pairs, 16)
	codes := b.Head(b.Flat(b.Concat(1, b.Div(pairs, sixteen), b.Apply(graph.Rem, pairs, sixteen))), 0, count)
	table := b.Table(x.DType, tensor.Shape{len(levels)}, func(i int) float64 { return levels[i] })
	weights := b.Mul(
		b.Take(table, 0, b.Cast(codes, tensor.Int64)),
		b.PerBlock(b.Flat(n.input(2)), codes.Shape, 0, block),
	)
	weights = b.Shaped(weights, columns, depth)
	if n.flag("transB", true) {
		weights = b.Transpose(weights, 1, 0)
	}
	return b.Dot(x, weights)
}
