package kind

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Flops counts the arithmetic of a node's plain algorithm, without its epilogue, at the usual shapes.
func Flops(n *graph.Node) int {
	out := n.Output().Shape.Usual()
	in := func(i int) tensor.Shape { return n.Inputs[i].Shape.Usual() }
	count, last := out.Count(), len(out)-1
	switch op := graph.CoreOf(n).(type) {
	case graph.MatMul, graph.BlockProduct:
		return 2 * count * in(0)[last]
	case graph.Attention:
		return 2 * out[:last].Count() * in(1)[last] * (in(0)[last] + out[last])
	case graph.Conv:
		return 2 * count * in(1)[1:].Count()
	case graph.Pool:
		return count * tensor.Shape(op.Size).Count()
	case graph.Map:
		return count * op.Expr.Cost()
	case graph.Reduce, graph.Scan:
		return in(0).Count()
	case graph.Forest:
		const walk = 200 // vector operations take as long as a walk down one tree
		return walk * out[0] * in(2)[0]
	case graph.Softmax:
		return 18 * count
	case graph.Normalize:
		return 6 * count
	}
	return 0
}

// Traffic counts the bytes that a node's kernel must read and write, at the usual shapes.
func Traffic(n *graph.Node) int {
	bytes := n.Output().Usual().Bytes()
	if _, isGather := n.Op.(graph.Gather); isGather {
		return 2*bytes + n.Inputs[1].Usual().Bytes()
	}
	for _, v := range n.Inputs {
		bytes += v.Usual().Bytes()
	}
	return bytes
}
