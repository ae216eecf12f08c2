package onnx

import "github.com/nnc/nnc/compiler/internal/ir/graph"

// These operators were dropped from the standard, and live on in old exports.
func init() {
	define("Affine", 1, func(b *builder, n *node) value {
		return b.Shift(b.Scale(n.input(0), n.float("alpha", 1)), n.float("beta", 0))
	})
	define("Scale", 1, func(b *builder, n *node) value { return b.Scale(n.input(0), n.float("scale", 1)) })
	define("ScaledTanh", 1, func(b *builder, n *node) value {
		return b.Scale(b.Apply(graph.Tanh, b.Scale(n.input(0), n.float("beta", 1))), n.float("alpha", 1))
	})
	define("ParametricSoftplus", 1, func(b *builder, n *node) value {
		return b.Scale(delegate(b, n, "Softplus", b.Scale(n.input(0), n.float("beta", 1))), n.float("alpha", 1))
	})
	define("DynamicSlice", 1, func(b *builder, n *node) value {
		return delegate(b, n, "Slice", n.input(0), n.input(1), n.input(2), n.optional(3))
	})
	define("ImageScaler", 1, imageScaler)
}

func imageScaler(b *builder, n *node) value {
	x, bias := b.Scale(n.input(0), n.float("scale", 1)), n.floats("bias")
	if len(bias) == 0 {
		return x
	}
	return b.Add(x, b.PerChannel(b.Cast(b.Constant(vector(bias)), x.DType), x))
}
