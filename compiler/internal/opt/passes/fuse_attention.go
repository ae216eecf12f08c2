package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// becomeAttention makes a product of a softmax of a product into one kernel, if so advised.
func (f *fuser) becomeAttention(n *graph.Node) error {
	if _, ok := n.Op.(graph.MatMul); !ok || kind.Of(n) != kind.MatrixProduct {
		return nil
	}
	weights, last := n.Inputs[0], n.Output().Rank()-1
	softmax := weights
	if zeroesNaN(weights) && f.readers[weights] == 1 {
		softmax = weights.Node.Inputs[0]
	}
	if op, ok := graph.ProducedBy[graph.Softmax](softmax); !ok || op.Axis != last || f.readers[softmax] > 1 {
		return nil
	}
	scores := softmax.Node.Inputs[0]
	if scores.Node == nil || kind.Of(scores.Node) != kind.MatrixProduct || kind.IsImage(scores.Node) ||
		kind.IsInteger(scores.Node) || f.readers[scores] > 1 || !scores.Shape[:last].Same(n.Output().Shape[:last]) {
		return nil
	}
	product := scores.Node
	inputs := slices.Concat(product.Inputs[:2], n.Inputs[1:], product.Inputs[2:])
	for _, earlier := range []*graph.Node{softmax.Node, product} {
		weights.Node.Sources = graph.Union(earlier.Sources, weights.Node.Sources)
		weights.Node.Sites = graph.Union(earlier.Sites, weights.Node.Sites)
	}
	return f.ask(weights, n, &decide.Edge{
		Producer: kind.MatrixProduct, Consumer: kind.Attention,
		Bytes: usualBytes(scores), Repeats: 1, Operands: len(inputs),
		ProducerCost: product.Inputs[0].Shape[last].Usual(), ConsumerCost: scores.Shape[last].Usual(),
		Channels: n.Output().Shape[last].Usual(),
	}, graph.Attention{Scores: graph.AsFused(product).Epilogue, ZeroesNaN: softmax != weights}, inputs)
}

// zeroesNaN reports whether v is select(equal(x, x), x, 0), as one Map.
func zeroesNaN(v *graph.Value) bool {
	op, ok := graph.ProducedBy[graph.Map](v)
	if !ok || len(v.Node.Inputs) != 1 {
		return false
	}
	e := op.Expr
	choice := e[len(e)-1]
	if choice.Op != graph.Select {
		return false
	}
	test, kept, other := e[choice.Args[0]], e[choice.Args[1]], e[choice.Args[2]]
	return test.Op == graph.Equal && e[test.Args[0]] == kept && e[test.Args[1]] == kept && kept.Op == graph.Operand &&
		other == graph.LiteralStep(v.DType, 0)
}

// floatMasks makes a Select of floats test a float copy of its condition, where that is small or constant.
// The Select can then run on vectors, as an epilogue.
func floatMasks(c *Config, g *graph.Graph) error {
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if op, _ := scalarOpOf(v); op != graph.Select || v.DType != tensor.Float32 {
			return nil
		}
		in := v.Node.Inputs
		if sym.Same(in[0].Count(), v.Count()) && !isConstant(in[0]) {
			return nil
		}
		return b.Node(graph.Map{Expr: graph.Expr{
			graph.OperandStep(v.DType, 0), graph.OperandStep(v.DType, 1), graph.OperandStep(v.DType, 2),
			graph.LiteralStep(v.DType, 0),
			{Op: graph.Less, DType: tensor.Bool, Args: [3]int{3, 0}},
			{Op: graph.Select, DType: v.DType, Args: [3]int{4, 1, 2}},
		}}, b.Cast(in[0], v.DType), in[1], in[2])[0]
	})
}
