package onnx

import (
	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

func init() {
	defineMulti("MaxPool", 1, maxPool)
	define("AveragePool", 1, func(b *builder, n *node) value { return b.Pool(graph.Mean, n.input(0), n.pooling()) })
	define("LpPool", 1, func(b *builder, n *node) value {
		return b.LpNorm(n.input(0), n.normOrder(), func(x value) value { return b.Pool(graph.Sum, x, n.pooling()) })
	})
	define("GlobalAveragePool", 1, func(b *builder, n *node) value { return b.OverSpace(graph.Mean, n.input(0)) })
	define("GlobalMaxPool", 1, func(b *builder, n *node) value { return b.OverSpace(graph.Max, n.input(0)) })
	define("GlobalLpPool", 1, func(b *builder, n *node) value {
		return b.LpNorm(n.input(0), n.normOrder(), func(x value) value { return b.OverSpace(graph.Sum, x) })
	})
}

// normOrder reads p, which was a float in opset 1.
func (n *node) normOrder() float64 {
	if n.opset == 1 {
		return n.float("p", 2)
	}
	return float64(n.int("p", 2))
}

func maxPool(b *builder, n *node) []value {
	x, p := n.input(0), n.pooling()
	outputs := []value{b.Pool(graph.Max, x, p)}
	if n.wants(1) {
		outputs = append(outputs, b.PlacesOfMaxima(x, p, n.flag("storage_order", false)))
	}
	return outputs
}

func (n *node) pooling() ops.Pooling {
	n.require("kernel_shape")
	return ops.Pooling{
		Window:        n.window(n.input(0), n.ints("kernel_shape")),
		RoundsUp:      n.flag("ceil_mode", false),
		CountsPadding: n.flag("count_include_pad", false),
	}
}
