package randgraph

import (
	"math"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

var (
	extremeFloats = []float64{
		math.NaN(), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1),
		1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 2, 3, -3, 9.5, -9.5, 20, -20, 87, -87, 88.5, 90, -90, -104, 300, -300,
		65504, 65520, 1e-8, 1e-20, 1e-40, -1e-40, 8388609, 1 << 31, -(1 << 31), 1 << 32,
		1 << 63, -(1 << 63), 1 << 64, 1e30, -1e30, math.MaxFloat32, -math.MaxFloat32,
	}
	extremeIntegers = []int64{
		0, 1, -1, 2, -2, 7, 8, 15, 16, 31, 32, 63, 64, 65,
		math.MaxInt8, math.MinInt8, math.MaxUint8, math.MaxInt16, math.MinInt16, math.MaxUint16,
		math.MaxInt32, math.MinInt32, math.MaxUint32, math.MaxInt64, math.MinInt64, 1<<53 + 1, 1<<24 + 1,
	}
)

// extremeInput has an extreme value in about one of every spacing elements.
func (g *generator) extremeInput(dtype tensor.DType, shape sym.Shape, spacing int) *graph.Value {
	return g.inputOf(shape, func(shape tensor.Shape, _ func(sym.Int) int) *tensor.Tensor {
		t := g.fill(dtype, shape, 4)
		for i := range t.Count() {
			switch {
			case !g.oneIn(spacing):
			case dtype.IsFloat():
				t.SetFloat(i, pick(g, extremeFloats...))
			default:
				t.SetInt(i, pick(g, extremeIntegers...))
			}
		}
		return t
	})
}

// extremesFamily applies single operators to NaN, infinities and the ends of each type's range, and to empty tensors.
func extremesFamily(g *generator) []*graph.Value {
	dtype := pick(g, tensor.Float32, pick(g, dtypes...))
	shape := g.open(g.between(1, 3), g.between(2, 9), g.between(5, 70))
	x, y := g.extremeInput(dtype, shape, 1), g.extremeInput(dtype, shape, 2)
	sparse, empty := g.extremeInput(dtype, shape, 8), g.input(dtype, shape.With(1, sym.Of(0)))
	var outputs []*graph.Value
	for len(outputs) < 6 {
		g.Sources = []string{"extreme" + string(rune('0'+len(outputs)))}
		// The builder refuses the operators that are not defined on this type.
		_ = graph.Catch(func() { outputs = append(outputs, g.extreme(x, y, sparse, empty)) })
	}
	return outputs
}

func (g *generator) extreme(x, y, sparse, empty *graph.Value) *graph.Value {
	switch g.random.IntN(16) {
	case 0:
		return g.Cast(g.Cast(x, pick(g, dtypes...)), pick(g, dtypes...))
	case 1:
		return g.Cast(x, pick(g, dtypes...))
	case 2:
		return g.Reduce(pick(g, graph.Max, graph.Min, graph.ArgMax, graph.ArgMin), sparse, g.between(0, 2))
	case 3:
		return g.Node(graph.Sort{Descending: g.oneIn(2)}, sparse)[0]
	case 4:
		return g.Node(graph.Pool{Window: g.window(sparse), Kind: graph.Max}, sparse)[0]
	case 5:
		return g.Reduce(pick(g, graph.Sum, graph.Mean, graph.Product, graph.Max, graph.Min), empty, g.between(0, 1))
	case 6:
		return pick(g, g.MatMul(g.swapLast(empty), empty), g.Concat(1, empty, x), g.Apply(graph.Neg, empty))
	case 7:
		constant := g.Scalar(x, pick(g, 0, 1, 2, 3, 4, 0.5, -0.5, -1))
		op := pick(g, graph.Add, graph.Sub, graph.Mul, graph.Div, graph.Pow, graph.Minimum, graph.Maximum)
		return g.Apply(op, x, constant)
	case 8:
		return g.Node(graph.Softmax{Axis: g.between(1, 2)}, sparse)[0]
	case 10: // windows over no channels, or over nothing but padding
		image := pick(g, empty, g.swapLast(empty))
		w := g.window(image)
		if g.oneIn(2) {
			return g.Node(graph.Pool{Window: w, Kind: pick(g, graph.Max, graph.Sum)}, image)[0]
		}
		filters := g.weight(x.DType, sym.Dims(9, image.Shape[1], w.Size[0]), 1)
		return g.Node(graph.Conv{Window: w, Groups: 1}, image, filters)[0]
	case 9: // a NaN must survive a product and its epilogue, and stay in its row
		a := g.inputOf(x.Shape, func(shape tensor.Shape, _ func(sym.Int) int) *tensor.Tensor {
			t := g.fill(x.DType, shape, 1)
			if x.DType.IsFloat() && t.Count() > 0 {
				t.SetFloat(g.random.IntN(t.Count()), math.NaN())
			}
			return t
		})
		return g.clip(g.MatMul(a, g.weight(x.DType, sym.Dims(x.Shape[2], g.extent(40)), 0.5)), 0, 6)
	}
	op := graph.ScalarOp(g.between(int(graph.Add), int(graph.ShiftRight)))
	return g.Apply(op, []*graph.Value{x, y}[:op.Arity()]...)
}
