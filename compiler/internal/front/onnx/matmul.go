package onnx

import "math"

func init() {
	define("MatMul", 1, func(b *builder, n *node) value { return b.Dot(n.input(0), n.input(1)) })
	define("Gemm", 1, gemm)
	define("GroupedMatMul", 29, groupedMatMul)
	define("Det", 11, onInput((*builder).Determinant))
	define("Einsum", 12, func(b *builder, n *node) value {
		n.require("equation")
		return b.Einsum(n.string("equation", ""), n.variadic())
	})
}

func gemm(b *builder, n *node) value {
	matrix := func(i int, transposed string) value {
		x := n.input(i)
		if n.opset < 7 && x.Rank() > 2 { // as Caffe2's exporter left its fully connected layers
			x = b.Flatten(x, 1)
		}
		if x.Rank() != 2 && (i == 1 || n.opset < 29) {
			failf("input %d is %v, not a matrix", i, x.Type)
		}
		if n.flag(transposed, false) && x.Rank() > 1 {
			return b.MoveAxis(x, x.Rank()-1, x.Rank()-2)
		}
		return x
	}
	scaled := func(x value, factor float64) value {
		if factor == math.Trunc(factor) && factor >= 0 {
			return b.Scale(x, factor)
		}
		return b.InFloats(x, func(x value) value { return b.Scale(x, factor) })
	}
	product := scaled(b.Dot(matrix(0, "transA"), matrix(1, "transB")), n.float("alpha", 1))
	if beta := n.float("beta", 1); n.has(2) && beta != 0 {
		return b.AddWithin(product, scaled(n.input(2), beta))
	}
	return product
}

func groupedMatMul(b *builder, n *node) value {
	x, weights, groups := n.inputOfRank(0, 2), n.inputOfRank(1, 3), n.inputOfRank(2, 2)
	if n.flag("transB", false) {
		weights = b.Transpose(weights, 0, 2, 1)
	}
	y := b.GroupedProduct(x, weights, groups)
	if n.has(3) {
		return b.AddWithin(y, b.Take(n.inputOfRank(3, 2), 0, groups))
	}
	return y
}
