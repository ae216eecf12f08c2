package onnx

import "github.com/nnc/nnc/compiler/internal/ir/graph"

func init() {
	define("CumSum", 11, cumulative(graph.Sum, 0))
	define("CumProd", 26, cumulative(graph.Product, 1))
}

func cumulative(kind graph.Reduction, neutral float64) func(*builder, *node) value {
	return func(b *builder, n *node) value {
		x := n.input(0)
		axis := axisOf(n.knownInt(1), x.Rank())
		if x.Count() == 0 {
			return x
		}
		turn := func(x value) value {
			if n.flag("reverse", false) {
				return b.reverse(x, axis)
			}
			return x
		}
		x = turn(x)
		if n.flag("exclusive", false) {
			x = b.Concat(axis, b.full(x.DType, x.Shape.With(axis, 1), neutral), b.Narrow(x, axis, 0, x.Shape[axis]-1))
		}
		return turn(b.Node(graph.Scan{Kind: kind, Axis: axis}, x)[0])
	}
}

// runningSum returns the sums of the first 1, 2, ... elements of a vector.
func (b *builder) runningSum(x value) value { return b.Node(graph.Scan{Kind: graph.Sum}, x)[0] }
