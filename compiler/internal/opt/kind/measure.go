package kind

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Flops counts the arithmetic of a node's plain algorithm, without its epilogue.
func Flops(n *graph.Node) int {
	count := n.Output().Count()
	switch op := graph.CoreOf(n).(type) {
	case graph.MatMul:
		return 2 * count * n.Inputs[0].Shape[n.Inputs[0].Rank()-1]
	case graph.Attention:
		last := n.Output().Rank() - 1
		width := n.Output().Shape[last]
		return 2 * count / width * n.Inputs[1].Shape[last] * (n.Inputs[0].Shape[last] + width)
	case graph.Conv:
		return 2 * count * n.Inputs[1].Shape[1:].Count()
	case graph.Pool:
		return count * tensor.Shape(op.Size).Count()
	case graph.Map:
		return count * op.Expr.Cost()
	case graph.Reduce, graph.Scan:
		return n.Inputs[0].Count()
	case graph.Softmax:
		return 18 * count
	case graph.Normalize:
		return 6 * count
	}
	return 0
}

// Traffic counts the bytes that a node's kernel must read and write.
func Traffic(n *graph.Node) int {
	bytes := n.Output().Bytes()
	if _, isGather := n.Op.(graph.Gather); isGather {
		return 2*bytes + n.Inputs[1].Bytes()
	}
	for _, v := range n.Inputs {
		bytes += v.Bytes()
	}
	return bytes
}
