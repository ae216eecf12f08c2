package onnx

import (
	"math"
)

func init() {
	define("MatMul", 1, func(b *builder, n *node) value { return b.matMul(n.input(0), n.input(1)) })
	define("Gemm", 1, gemm)
}

// matMul follows NumPy: a vector is a matrix of one row on the left or one column on the right, and that axis is dropped again.
func (b *builder) matMul(x, y value) value {
	switch {
	case x.Rank() == 0 || y.Rank() == 0:
		failf("cannot multiply %v by %v", x.Type, y.Type)
	case y.Rank() == 1:
		product := b.matMul(x, b.unsqueeze(y, 1))
		return b.squeeze(product, product.Rank()-1)
	case x.Rank() == 1:
		product := b.MatMul(b.unsqueeze(x, 0), y)
		return b.squeeze(product, product.Rank()-2)
	}
	return b.MatMul(x, y)
}

func gemm(b *builder, n *node) value {
	matrix := func(i int, transposed string) value {
		x := n.input(i)
		if n.opset < 7 && x.Rank() > 2 { // as Caffe2's exporter left its fully connected layers
			x = b.flatten(x, 1)
		}
		if x.Rank() != 2 {
			failf("input %d is %v, not a matrix", i, x.Type)
		}
		if n.flag(transposed, false) {
			return b.Transpose(x, 1, 0)
		}
		return x
	}
	scaled := func(x value, factor float64) value {
		if factor == math.Trunc(factor) && factor >= 0 {
			return b.scale(x, factor)
		}
		return b.inFloats(x, func(x value) value { return b.scale(x, factor) })
	}
	product := scaled(b.MatMul(matrix(0, "transA"), matrix(1, "transB")), n.float("alpha", 1))
	if beta := n.float("beta", 1); n.has(2) && beta != 0 {
		return b.addWithin(product, scaled(n.input(2), beta))
	}
	return product
}

// addWithin adds an offset that may be broadcast to x's shape, but may not widen it.
func (b *builder) addWithin(x, offset value) value {
	sum := b.Add(x, offset)
	if !sum.Shape.Equal(x.Shape) {
		failf("cannot broadcast %v to %v", offset.Type, x.Shape)
	}
	return sum
}
