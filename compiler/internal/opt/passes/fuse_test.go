package passes

import (
	"testing"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func (b sketch) conv(x *graph.Value, filters int, size ...int) *graph.Value {
	weights := b.weight(append([]int{filters, x.Shape[1].Fix()}, size...)...)
	return b.one(graph.Conv{Window: graph.NewWindow(size...), Groups: 1}, x, weights)
}

func TestFuse(t *testing.T) {
	checkExamples(t, "fuse", []example{
		{"bias, SiLU and residual", func(b sketch) []*graph.Value {
			x := b.input(1, 2, 3, 3)
			y := b.Add(b.conv(x, 2, 1, 1), b.weight(1, 2, 1, 1))
			return list(b.Add(b.Mul(y, b.Apply(graph.Sigmoid, y)), x))
		}},
		{"a costly value with two readers", func(b sketch) []*graph.Value {
			y := b.Apply(graph.Exp, b.input(4))
			return list(b.with(graph.Add, y, 1), b.with(graph.Mul, y, 2))
		}},
		{"a value that would be computed for every row", func(b sketch) []*graph.Value {
			return list(b.Mul(b.input(5, 4), b.Apply(graph.Tanh, b.input(1, 4))))
		}},
		{"an operand that varies along one axis of the image", func(b sketch) []*graph.Value {
			return list(b.Add(b.conv(b.input(1, 2, 3, 3), 2, 1, 1), b.input(1, 1, 3, 1)))
		}},
		{"attention", func(b sketch) []*graph.Value {
			scores := b.Add(b.with(graph.Mul, b.MatMul(b.input(2, 5, 3), b.input(2, 3, 6)), 0.125), b.input(1, 1, 6))
			return list(b.MatMul(b.one(graph.Softmax{Axis: 2}, scores), b.input(2, 6, 4)))
		}},
	})
}

func TestFuseBands(t *testing.T) {
	small := *testTarget
	small.L2 = 2 << 10
	defer func(usual *target.Target) { testTarget = usual }(testTarget)
	testTarget = &small
	checkExamples(t, "fuse-bands", []example{{"a pointwise layer, then a padded window", func(b sketch) []*graph.Value {
		window := graph.NewWindow(3, 3)
		window.Before, window.After = []int{1, 1}, []int{1, 1}
		return b.Node(graph.Pool{Window: window, Kind: graph.Max}, b.conv(b.input(1, 2, 18, 8), 4, 1, 1))
	}}, {"a batch of small images", func(b sketch) []*graph.Value {
		return list(b.conv(b.conv(b.input(11, 1, 3, 3), 8, 1, 1), 2, 2, 2))
	}}})
}

func TestSplitBatches(t *testing.T) {
	small := *testTarget
	small.L2 = 1 << 10
	defer func(usual *target.Target) { testTarget = usual }(testTarget)
	testTarget = &small
	checkExamples(t, "split-batches", []example{
		{"branches, with as many filters as images, and a reduction over the batch", func(b sketch) []*graph.Value {
			x := b.conv(b.input(3, 1, 4, 4), 3, 1, 1)
			return list(b.Reduce(graph.Sum, b.Concat(1, b.Apply(graph.Neg, x), x), 0), x)
		}},
		{"rows of all items as one matrix", func(b sketch) []*graph.Value {
			y := b.MatMul(b.Reshape(b.input(2, 16, 8), sym.Dims(32, 8)), b.weight(8, 8))
			return list(b.Transpose(b.Reshape(y, sym.Dims(2, 16, 8)), 0, 2, 1))
		}},
		{"a second factor that is computed", func(b sketch) []*graph.Value {
			x := b.input(2, 128)
			return list(b.MatMul(b.Transpose(x, 1, 0), b.Apply(graph.Tanh, b.Apply(graph.Neg, x))))
		}},
		{"weights too large to read again", func(b sketch) []*graph.Value {
			return list(b.Apply(graph.Tanh, b.MatMul(b.input(2, 4), b.weight(4, 256))))
		}},
	})
}

func TestHoistMaps(t *testing.T) {
	checkExamples(t, "hoist-maps", []example{
		{"a gain and a residual after a transpose", func(b sketch) []*graph.Value {
			y := b.Transpose(b.MatMul(b.input(1, 4, 3), b.weight(3, 2)), 0, 2, 1)
			return list(b.Add(b.Mul(y, b.weight(1, 2, 1)), b.input(1, 2, 4)))
		}},
		{"a scale after heads are split", func(b sketch) []*graph.Value {
			y := b.Reshape(b.MatMul(b.input(4, 3), b.weight(3, 6)), sym.Dims(4, 2, 3))
			return list(b.with(graph.Mul, b.Transpose(y, 1, 0, 2), 0.5))
		}},
		{"an operand for a part of a split axis", func(b sketch) []*graph.Value {
			y := b.MatMul(b.input(4, 3), b.weight(3, 6))
			return list(b.Mul(b.Reshape(y, sym.Dims(4, 2, 3)), b.weight(1, 1, 3)))
		}},
	})
}

func TestFloatMasks(t *testing.T) {
	checkExamples(t, "float-masks", []example{{"a mask for every row", func(b sketch) []*graph.Value {
		x := b.input(3, 4)
		return list(b.Apply(graph.Select, b.with(graph.Less, b.input(1, 4), 0), x, b.Scalar(x, -9)))
	}}})
}

func TestInline(t *testing.T) {
	checkExamples(t, "inline-functions", []example{{"a function", func(b sketch) []*graph.Value {
		negate := b.body(func(b sketch) []*graph.Value { return list(b.Apply(graph.Neg, b.input(3))) })
		return b.Node(graph.Call{Body: negate}, b.input(3))
	}}})
	checkExamples(t, "inline-composites", []example{
		{"a softmax that has a kernel", func(b sketch) []*graph.Value { return b.Node(graph.Softmax{}, b.input(3)) }},
		{"one that has none", func(b sketch) []*graph.Value {
			return b.Node(graph.Softmax{}, b.typed(tensor.Float64, 3))
		}},
		{"padding", func(b sketch) []*graph.Value {
			x := b.input(3)
			return b.Node(graph.Pad{Before: sym.Ints(1), After: sym.Ints(2)}, x, b.Scalar(x, 7))
		}},
	})
}

func TestReshapeProducts(t *testing.T) {
	checkExamples(t, "reshape-products", []example{
		{"weights on the left", func(b sketch) []*graph.Value { return list(b.MatMul(b.weight(5, 3), b.input(3, 2))) }},
		{"one-hot rows, some of them empty", func(b sketch) []*graph.Value {
			ids := b.typed(tensor.Int32, 9, 1)
			matches := b.Apply(graph.Equal, ids, b.Constant(tensor.Of(tensor.Shape{1, 2}, []int32{0, 1})))
			return list(b.MatMul(b.Cast(matches, tensor.Float32), b.weight(2, 3)))
		}},
		{"two filters for each channel", func(b sketch) []*graph.Value {
			return b.Node(graph.Conv{Window: graph.NewWindow(2), Groups: 3}, b.input(2, 3, 5), b.weight(6, 1, 2))
		}},
		{"a volume", func(b sketch) []*graph.Value {
			w := graph.NewWindow(2, 2, 1)
			w.Before[0], w.Strides[0] = 1, 2
			return b.Node(graph.Conv{Window: w, Groups: 1}, b.input(2, 3, 5, 3, 2), b.weight(4, 3, 2, 2, 1))
		}},
		{"weights that are an input", func(b sketch) []*graph.Value {
			w := graph.NewWindow(2, 3)
			w.After[1], w.Dilations[0] = 1, 2
			return b.Node(graph.Conv{Window: w, Groups: 2}, b.input(1, 4, 32, 32), b.input(8, 2, 2, 3))
		}},
	})
}

func TestLayout(t *testing.T) {
	checkExamples(t, "layout", []example{
		{"a channels-last input", func(b sketch) []*graph.Value {
			y := b.conv(b.Transpose(b.input(1, 3, 3, 8), 0, 3, 1, 2), 4, 1, 1)
			return list(b.Transpose(y, 0, 2, 3, 1))
		}},
		{"a planar input, and parts written in place", func(b sketch) []*graph.Value {
			x := b.input(1, 8, 3, 3)
			return list(b.conv(b.Concat(1, b.conv(x, 4, 1, 1), b.conv(x, 5, 1, 1)), 2, 1, 1))
		}},
		{"a channel shuffle", func(b sketch) []*graph.Value {
			split := b.Reshape(b.conv(b.input(1, 2, 4, 4), 6, 2, 2), sym.Dims(1, 2, 3, 3, 3))
			return list(b.conv(b.Reshape(b.Transpose(split, 0, 2, 1, 3, 4), sym.Dims(1, 6, 3, 3)), 2, 1, 1))
		}},
		{"heads that are joined", func(b sketch) []*graph.Value {
			y := b.MatMul(b.input(2, 5, 3), b.input(2, 3, 4))
			return list(b.Reshape(b.Transpose(y, 1, 0, 2), sym.Dims(5, 8)))
		}},
	})
}
