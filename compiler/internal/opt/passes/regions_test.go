package passes

import (
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func productOrSum(b sketch) graph.If {
	return graph.If{
		Then: b.body(func(b sketch) []*graph.Value {
			x, w := b.input(2, 2), b.input(2, 2)
			return list(b.MatMul(x, w), b.Apply(graph.Exp, x))
		}),
		Else: b.body(func(b sketch) []*graph.Value {
			x, w := b.input(2, 2), b.input(2, 2)
			return list(b.Add(x, w), x)
		}),
	}
}

func TestSpecializeRegions(t *testing.T) {
	checkExamples(t, "specialize-regions", []example{
		{"a constant condition", func(b sketch) []*graph.Value {
			return b.Node(productOrSum(b), b.Constant(tensor.Scalar(tensor.Bool, 0)), b.input(2, 2), b.weight(2, 2))
		}},
		{"weights reach a branch inside a loop, and a constant start stays outside", func(b sketch) []*graph.Value {
			body := b.body(func(b sketch) []*graph.Value {
				counter, x, w := b.typed(tensor.Int64), b.input(2, 2), b.input(2, 2)
				first := b.with(graph.Less, counter, 1)
				return list(first, b.one(productOrSum(b), first, x, b.Transpose(w, 1, 0)))
			})
			loop := graph.Loop{Body: body, Carried: 1}
			return b.Node(loop, b.typed(tensor.Int64), b.typed(tensor.Bool), b.weight(2, 2), b.weight(2, 2))
		}},
	})
}

func TestRemoveDeadCode(t *testing.T) {
	checkExamples(t, "dead-code", []example{
		{"an unread result, and the input that only it needs", func(b sketch) []*graph.Value {
			condition, x := b.typed(tensor.Bool), b.input(2, 2)
			return b.Node(productOrSum(b), condition, x, b.Apply(graph.Tanh, x))[1:]
		}},
	})
}
