package interp

import (
	"context"
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// forest rounds after each tree, as the kernel does, since a tie between two classes turns on the last bit.
func forest(ctx context.Context, op graph.Forest, in []*tensor.Tensor, out *tensor.Tensor) error {
	keys, nodes, roots, weights, firsts := in[0], in[1], in[2], in[3], in[4]
	field := func(node, column int) int { return int(nodes.Int(node*graph.NodeColumns + column)) }
	start, combine := 0.0, func(a, b float64) float64 { return a + b }
	switch op.Kind {
	case graph.Max:
		start, combine = math.Inf(-1), math.Max
	case graph.Min:
		start, combine = math.Inf(1), math.Min
	}
	for i := range out.Count() {
		out.SetFloat(i, start)
	}
	for row, width := 0, weights.Shape[1]; row < keys.Shape[0] && ctx.Err() == nil; row++ {
		for tree := range roots.Count() {
			at := int(roots.Int(tree))
			for field(at, graph.NodeLeaf) < 0 {
				key := int(keys.Int(row*keys.Shape[1] + field(at, graph.NodeFeature)))
				isOver := key > field(at, graph.NodeThreshold)
				if at = field(at, graph.NodeNext); isOver {
					at++
				}
			}
			leaf := field(at, graph.NodeLeaf)
			for i := range width {
				target := row*op.Targets + int(firsts.Int(leaf)) + i
				out.SetFloat(target, combine(out.Float(target), weights.Float(leaf*width+i)))
			}
		}
	}
	return ctx.Err()
}
