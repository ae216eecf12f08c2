package passes

import (
	"math"
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestFoldConstants(t *testing.T) {
	checkExamples(t, "fold-constants", []example{
		{"a chain of constants", func(b sketch) []*graph.Value {
			return list(b.MatMul(b.input(2, 3), b.Transpose(b.with(graph.Mul, b.weight(4, 3), 2), 1, 0)))
		}},
		{"a large broadcast", func(b sketch) []*graph.Value {
			return list(b.Broadcast(b.weight(1, 2), sym.Dims(1000, 2)))
		}},
	})
}

func TestSimplify(t *testing.T) {
	indices := func(b sketch, values ...int64) *graph.Value {
		return b.Constant(tensor.Of(tensor.Shape{len(values)}, values))
	}
	checkExamples(t, "simplify", []example{
		{"neutral operands", func(b sketch) []*graph.Value {
			x := b.with(graph.Maximum, b.with(graph.Sub, b.with(graph.Mul, b.input(3), 1), 0), math.Inf(-1))
			return list(b.Apply(graph.Neg, b.Apply(graph.Neg, x)), b.with(graph.Add, b.typed(tensor.Int32, 3), 0))
		}},
		{"what NaN, infinities or -0 would tell apart", func(b sketch) []*graph.Value {
			x := b.input(3)
			return list(b.with(graph.Mul, x, 0), b.with(graph.Add, x, 0), b.Sub(x, x), b.with(graph.Div, x, 3))
		}},
		{"ones that give the shape", func(b sketch) []*graph.Value {
			return list(b.Mul(b.input(1, 2), b.Constant(tensor.Of(tensor.Shape{2, 1}, []float32{1, 1}))))
		}},
		{"powers", func(b sketch) []*graph.Value {
			x := b.input(3)
			return list(b.with(graph.Pow, x, 3), b.with(graph.Pow, b.with(graph.Pow, x, 2), 0.5),
				b.with(graph.Pow, x, 0.5), b.with(graph.Div, x, 8))
		}},
		{"casts that lose nothing", func(b sketch) []*graph.Value {
			return list(b.Cast(b.Cast(b.input(3), tensor.Float64), tensor.Float32),
				b.Cast(b.Cast(b.typed(tensor.Int32, 3), tensor.Int64), tensor.Float32))
		}},
		{"casts that round or wrap", func(b sketch) []*graph.Value {
			return list(b.Cast(b.Cast(b.input(3), tensor.Float16), tensor.Float32),
				b.Cast(b.Cast(b.typed(tensor.Int8, 3), tensor.Uint16), tensor.Int32))
		}},
		{"select", func(b sketch) []*graph.Value {
			condition, x, y := b.typed(tensor.Bool, 3), b.input(3), b.input(3)
			return list(b.Apply(graph.Select, b.Apply(graph.Not, condition), x, y),
				b.Apply(graph.Select, b.Scalar(condition, 0), x, y))
		}},
		{"broadcasts sink below maps", func(b sketch) []*graph.Value {
			wide := b.Broadcast(b.input(1, 3), sym.Dims(4, 3))
			return list(b.Add(wide, b.input(4, 3)), b.Apply(graph.Exp, wide))
		}},
		{"axes of extent 1", func(b sketch) []*graph.Value {
			x := b.input(2, 1, 3)
			return list(b.Reduce(graph.Mean, x, 1), b.Reduce(graph.Sum, x, 1, 2), b.Reduce(graph.ArgMax, x, 1),
				b.one(graph.Scan{Kind: graph.Sum, Axis: 1}, x))
		}},
		{"gathers", func(b sketch) []*graph.Value {
			x := b.input(6, 2)
			return list(b.Gather(x, 0, indices(b, -1, 3, 1)), b.Gather(x, 0, indices(b, 2, 2)),
				b.Gather(x, 0, indices(b, 0, 1, 3)))
		}},
		{"concats", func(b sketch) []*graph.Value {
			x, y, z := b.input(2), b.input(3), b.input(4)
			all := b.Concat(0, b.Concat(0, x, y), z)
			return list(b.Narrow(all, 0, sym.Of(3), sym.Of(2)), b.Narrow(all, 0, sym.Of(1), sym.Of(2)))
		}},
	})
}

func TestMergeViews(t *testing.T) {
	checkExamples(t, "merge-views", []example{
		{"transposes that cancel", func(b sketch) []*graph.Value {
			return list(b.Transpose(b.Transpose(b.input(1, 2, 3, 4), 0, 2, 3, 1), 0, 3, 1, 2))
		}},
		{"transposes that combine", func(b sketch) []*graph.Value {
			return list(b.Transpose(b.Transpose(b.input(2, 3, 4, 5), 0, 2, 1, 3), 0, 1, 3, 2))
		}},
		{"transposes that cancel across reshapes", func(b sketch) []*graph.Value {
			tokens := b.Transpose(b.Reshape(b.input(1, 2, 3, 4), sym.Dims(1, 2, 12)), 0, 2, 1)
			return list(b.Transpose(b.Reshape(tokens, sym.Dims(1, 3, 4, 2)), 0, 3, 1, 2))
		}},
		{"a transpose between an unsqueeze and a squeeze", func(b sketch) []*graph.Value {
			x := b.Reshape(b.input(1, 5, 3), sym.Dims(1, 1, 5, 3))
			return list(b.Reshape(b.Transpose(x, 0, 3, 1, 2), sym.Dims(1, 3, 5)))
		}},
		{"slices", func(b sketch) []*graph.Value {
			return list(b.SliceAxis(b.SliceAxis(b.input(20), 0, sym.Of(18), -2, sym.Of(9)), 0, sym.Of(1), 3, sym.Of(3)))
		}},
		{"a channel shuffle", func(b sketch) []*graph.Value {
			return list(b.Reshape(b.Transpose(b.Reshape(b.input(6), sym.Dims(2, 3)), 1, 0), sym.Dims(6)))
		}},
	})
}

func TestShareCommonNodes(t *testing.T) {
	checkExamples(t, "cse", []example{
		{"equal chains with equal small constants", func(b sketch) []*graph.Value {
			x := b.input(2, 3)
			return list(b.Reduce(graph.Sum, b.Add(x, b.weight(1, 3)), 1),
				b.Reduce(graph.Sum, b.Add(x, b.weight(1, 3)), 1))
		}},
		{"near misses", func(b sketch) []*graph.Value {
			x, y := b.input(2, 3), b.input(2, 3)
			return list(b.Sub(x, y), b.Sub(y, x), b.Cast(x, tensor.Int8), b.Cast(x, tensor.Int16),
				b.Reduce(graph.Max, x, 0), b.Reduce(graph.Max, x, 1),
				b.with(graph.Div, x, 0), b.with(graph.Div, x, math.Copysign(0, -1)))
		}},
	})
}
