package passes

import (
	"slices"
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (b sketch) grid(rank int, scale, zero float64) (_, _ *graph.Value) {
	one := slices.Repeat(tensor.Shape{1}, rank)
	return b.Constant(tensor.Scalar(tensor.Float32, scale).Reshaped(one)),
		b.Constant(tensor.Scalar(tensor.Uint8, zero).Reshaped(one))
}

func (b sketch) quantized(x *graph.Value, scale, zero float64) *graph.Value {
	s, z := b.grid(x.Rank(), scale, zero)
	return b.Quantize(x, s, z)
}

func (b sketch) dequantizedInput(shape ...int) *graph.Value {
	s, z := b.grid(len(shape), 0.5, 3)
	return b.Dequantize(b.typed(tensor.Uint8, shape...), s, z)
}

// codedWeight has a scale for each element of a shape.
func (b sketch) codedWeight(scales tensor.Shape, shape ...int) *graph.Value {
	codes := b.Constant(wave(tensor.Type{DType: tensor.Int8, Shape: shape}, 0))
	return b.Dequantize(codes, b.weight(scales...), b.Constant(tensor.Scalar(tensor.Int8, 0)))
}

func TestIntegerProducts(t *testing.T) {
	conv := graph.Conv{Window: graph.NewWindow(3), Groups: 1}
	checkExamples(t, "integer-products", []example{
		{"a convolution", func(b sketch) []*graph.Value {
			return list(b.one(conv, b.dequantizedInput(1, 2, 5), b.codedWeight(tensor.Shape{4, 1, 1}, 4, 2, 3)))
		}},
		{"views on both sides", func(b sketch) []*graph.Value {
			x := b.Reshape(b.dequantizedInput(1, 2, 3), sym.Dims(1, 6))
			return list(b.MatMul(x, b.Transpose(b.codedWeight(tensor.Shape{4, 1}, 4, 6), 1, 0)))
		}},
		{"scales along the depth", func(b sketch) []*graph.Value {
			return list(b.MatMul(b.dequantizedInput(1, 6), b.codedWeight(tensor.Shape{6, 1}, 6, 4)))
		}},
		{"a float input", func(b sketch) []*graph.Value {
			return list(b.MatMul(b.input(1, 6), b.codedWeight(nil, 6, 4)))
		}},
		{"a pool between equal grids", func(b sketch) []*graph.Value {
			maxPool := graph.Pool{Window: graph.NewWindow(2), Kind: graph.Max}
			return list(b.quantized(b.one(maxPool, b.dequantizedInput(1, 2, 5)), 0.5, 3))
		}},
		{"a concatenation", func(b sketch) []*graph.Value {
			return list(b.quantized(b.Concat(1, b.dequantizedInput(1, 2), b.input(1, 3)), 0.25, 3))
		}},
		{"a table", func(b sketch) []*graph.Value {
			return list(b.Gather(b.codedWeight(nil, 6, 4), 0, b.typed(tensor.Int64, 2)))
		}},
	})
}

func TestFoldRequantization(t *testing.T) {
	sums := func(b sketch) *graph.Value {
		return b.Add(b.Mul(b.Cast(b.typed(tensor.Int32, 2, 4), tensor.Float32), b.weight(1, 4)), b.weight(1, 4))
	}
	checkExamples(t, "fold-requantization", []example{
		{"a ReLU that the saturation does", func(b sketch) []*graph.Value {
			return list(b.quantized(b.with(graph.Maximum, sums(b), 0), 0.125, 0))
		}},
		{"a ReLU that it does not, and an odd zero point", func(b sketch) []*graph.Value {
			return list(b.quantized(b.with(graph.Maximum, sums(b), 0), 0.125, 7))
		}},
		{"a residual", func(b sketch) []*graph.Value {
			return list(b.quantized(b.Add(sums(b), b.dequantizedInput(2, 4)), 0.125, 100))
		}},
		{"no integers", func(b sketch) []*graph.Value {
			return list(b.quantized(b.with(graph.Mul, b.input(2, 4), 3), 0.125, 100))
		}},
	})
}
