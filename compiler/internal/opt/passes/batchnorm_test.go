package passes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (b sketch) pointwiseConv(x, weights *graph.Value) *graph.Value {
	return b.one(graph.Conv{Window: graph.NewWindow(1), Groups: 1}, x, weights)
}

func TestFoldBatchNorm(t *testing.T) {
	checkExamples(t, "fold-batch-norm", []example{
		{"a bias and a batch norm", func(b sketch) []*graph.Value {
			y := b.Add(b.pointwiseConv(b.input(1, 2, 4), b.weight(3, 2, 1)), b.weight(1, 3, 1))
			scaled := b.Mul(b.weight(1, 3, 1), b.Div(b.with(graph.Sub, y, 2), b.weight(1, 3, 1)))
			return list(b.Add(scaled, b.weight(1, 3, 1)))
		}},
		{"columns of a product", func(b sketch) []*graph.Value {
			return list(b.Sub(b.weight(1, 3), b.Mul(b.MatMul(b.input(3, 2), b.weight(2, 3)), b.weight(1, 3))))
		}},
		{"large weights with long sums", func(b sketch) []*graph.Value {
			y := b.MatMul(b.with(graph.Div, b.input(1, 300), 300), b.weight(300, 300))
			return list(b.Mul(b.Add(b.Mul(y, b.weight(1, 300)), b.weight(1, 300)), b.weight(1, 300)))
		}},
		{"rows of a product", func(b sketch) []*graph.Value {
			return list(b.Mul(b.MatMul(b.input(3, 2), b.weight(2, 3)), b.weight(3, 1)))
		}},
		{"a result that is read twice", func(b sketch) []*graph.Value {
			y := b.MatMul(b.input(3, 2), b.weight(2, 3))
			return list(y, b.Mul(y, b.weight(1, 3)))
		}},
		{"a division by zero", func(b sketch) []*graph.Value {
			y := b.MatMul(b.input(3, 2), b.weight(2, 2))
			return list(b.Div(y, b.Constant(tensor.Of(tensor.Shape{1, 2}, []float32{0, 1}))))
		}},
	})
}

func TestFoldedWeightsAreSharedBetweenShapes(t *testing.T) {
	c := testConfig()
	weights := wave(tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{600, 2, 1}}, 0)
	scale := wave(tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{1, 600, 1}}, 1)
	folded := func(length int) *tensor.Tensor {
		b := sketch{graph.NewBuilder("", c.Folder)}
		g := b.Finish(list(b.Mul(b.pointwiseConv(b.input(1, 2, length), b.Constant(weights)), b.Constant(scale))), nil)
		require.NoError(t, foldBatchNorm(&c, g))
		return g.Outputs[0].Node.Inputs[1].Constant()
	}
	first := folded(4)
	require.Equal(t, weights.Shape, first.Shape)
	require.NotSame(t, weights, first)
	require.Same(t, first, folded(5))
}
