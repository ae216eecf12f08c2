package passes

import (
	"math"
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestRecognize(t *testing.T) {
	mean := func(b sketch, x *graph.Value) *graph.Value { return b.Reduce(graph.Mean, x, 1) }
	square := func(b sketch, x *graph.Value) *graph.Value { return b.Mul(x, x) }
	root := func(b sketch, variance *graph.Value) *graph.Value {
		return b.Apply(graph.Sqrt, b.with(graph.Add, variance, 0.125))
	}
	checkExamples(t, "recognize", []example{
		{"softmax", func(b sketch) []*graph.Value {
			return graph.Softmax{Axis: 1}.Expand(b.Builder, list(b.input(2, 5)))
		}},
		{"a sum along another axis than the maximum", func(b sketch) []*graph.Value {
			x := b.input(2, 5)
			powers := b.Apply(graph.Exp, b.Sub(x, b.Reduce(graph.Max, x, 0)))
			return list(b.Div(powers, b.Reduce(graph.Sum, powers, 1)))
		}},
		{"PyTorch's GELU", func(b sketch) []*graph.Value {
			x := b.input(5)
			cdf := b.with(graph.Add, b.Apply(graph.Erf, b.with(graph.Div, x, math.Sqrt2)), 1)
			return list(b.with(graph.Mul, b.Mul(x, cdf), 0.5), b.Mul(x, b.with(graph.Mul, cdf, 0.5)))
		}},
		{"TensorFlow's GELU", func(b sketch) []*graph.Value {
			x := b.input(5)
			one := b.Constant(scalarOfRank(x, 1))
			erfc := b.Sub(one, b.Apply(graph.Erf, b.with(graph.Mul, b.Apply(graph.Neg, x), 1/math.Sqrt2)))
			return list(b.Mul(b.with(graph.Mul, x, 0.5), erfc))
		}},
		{"GELU with another constant", func(b sketch) []*graph.Value {
			x := b.input(5)
			erf := b.Apply(graph.Erf, b.with(graph.Div, x, 1.41))
			return list(b.with(graph.Mul, b.Mul(x, b.with(graph.Add, erf, 1)), 0.5))
		}},
		{"PyTorch's layer norm", func(b sketch) []*graph.Value {
			x := b.input(2, 5)
			centered := b.Sub(x, mean(b, x))
			return list(b.Div(centered, root(b, mean(b, square(b, centered)))))
		}},
		{"RMS norm of a product, by a sum", func(b sketch) []*graph.Value {
			x := b.with(graph.Mul, b.input(2, 5), 3)
			return list(b.Mul(x, b.inverse(root(b, b.with(graph.Div, b.Reduce(graph.Sum, square(b, x), 1), 5)))))
		}},
		{"TensorFlow's layer norm", func(b sketch) []*graph.Value {
			x := b.input(2, 5)
			center := mean(b, x)
			scale := b.Mul(b.inverse(root(b, mean(b, square(b, b.Sub(x, center))))), b.weight(1, 5))
			return list(b.Add(b.Mul(x, scale), b.Sub(b.weight(1, 5), b.Mul(center, scale))))
		}},
		{"Keras's layer norm, by moments", func(b sketch) []*graph.Value {
			x := b.input(2, 5)
			center := mean(b, x)
			scale := b.inverse(root(b, b.Sub(mean(b, square(b, x)), square(b, center))))
			return list(b.Add(b.Mul(x, scale), b.Add(b.Mul(b.Apply(graph.Neg, center), scale), b.weight(1, 5))))
		}},
		{"an uncentered numerator over a centered variance", func(b sketch) []*graph.Value {
			x := b.input(2, 5)
			return list(b.Div(x, root(b, mean(b, square(b, b.Sub(x, mean(b, x)))))))
		}},
		{"an unbiased variance", func(b sketch) []*graph.Value {
			x := b.typed(tensor.Float64, 2, 5)
			centered := b.Sub(x, mean(b, x))
			return list(b.Div(centered, root(b, b.with(graph.Div, b.Reduce(graph.Sum, square(b, centered), 1), 4))))
		}},
	})
}

func TestKeepReducedAxes(t *testing.T) {
	sum := func(b sketch, x *graph.Value, axis int) *graph.Value {
		return b.Reshape(b.Reduce(graph.Sum, x, axis), sym.Dims(3))
	}
	checkExamples(t, "keep-reduced-axes", []example{
		{"a variance by moments", func(b sketch) []*graph.Value {
			x := b.input(3, 4)
			mean := b.with(graph.Div, sum(b, x, 1), 4)
			return list(b.Sub(b.with(graph.Div, sum(b, b.Mul(x, x), 1), 4), b.Mul(mean, mean)))
		}},
		{"sums of rows and of columns", func(b sketch) []*graph.Value {
			x := b.input(3, 3)
			return list(b.Add(sum(b, x, 0), sum(b, x, 1)))
		}},
	})
}
