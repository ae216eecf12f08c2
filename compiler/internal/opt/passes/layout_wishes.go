package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// wishedOrders returns the order of axes in which each value's first reader that cares would like it.
// A producer that is free to choose follows the wish, and saves a reorder.
func wishedOrders(g *graph.Graph) map[*graph.Value][]int {
	wishes := map[*graph.Value][]int{}
	for _, v := range g.Outputs {
		wishes[v] = tensor.Axes(v.Rank())
	}
	for _, n := range slices.Backward(g.Nodes) {
		for i, v := range n.Inputs {
			if wish := wishOf(n, i, wishes[n.Output()]); wish != nil {
				wishes[v] = wish
			}
		}
	}
	return wishes
}

// wishOf returns what n would like of its input i, given what is wished of n's result. Either may be nil.
func wishOf(n *graph.Node, i int, wished []int) []int {
	x := n.Inputs[i]
	switch {
	case kind.IsImage(n):
		return channelsLast(x.Rank())
	case kind.IsTuned(n) && i == 0:
		return tensor.Axes(x.Rank())
	}
	switch op := n.Op.(type) {
	case graph.Transpose:
		if wished != nil {
			return tensor.Permute(op.Perm, wished)
		}
	case graph.Reshape:
		if wished == nil {
			wished = tensor.Axes(n.Output().Rank())
		}
		if layout, ok := sym.Ordered(op.Shape, wished).Reshaped(x.Shape); ok {
			return layout.Order()
		}
	}
	if n.Info().KeepsAxes {
		return wished
	}
	return nil
}
