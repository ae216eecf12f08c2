package onnx

import "github.com/nnc/nnc/compiler/internal/ir/graph"

func init() {
	define("CumSum", 11, cumulative(graph.Sum))
	define("CumProd", 26, cumulative(graph.Product))
	define("LogCumSumExp", 29, func(b *builder, n *node) value {
		return b.LogCumSumExp(n.input(0), n.axis("axis", 0, n.input(0).Rank()))
	})
}

func cumulative(kind graph.Reduction) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		return b.Cumulate(kind, x, b.Axis(x, n.knownInt(1)), n.flag("exclusive", false), n.flag("reverse", false))
	}
}
