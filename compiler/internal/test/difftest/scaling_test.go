package difftest

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// Shapes of graph that make a careless pass quadratic. Each adds nodes to x, a small image, until there are enough.
var largeGraphs = []struct {
	name  string
	nodes int // that one round adds, without constants
	round func(b *graph.Builder, x, input *graph.Value, i int) *graph.Value
}{
	{"residual", 5, func(b *graph.Builder, x, _ *graph.Value, i int) *graph.Value {
		y := b.Node(graph.Conv{Window: graph.NewWindow(1, 1), Groups: 1}, x, weight(b, i, 8, 8, 1, 1))[0]
		y = b.Add(b.Mul(y, weight(b, i, 8, 1, 1)), weight(b, i, 8, 1, 1))
		return b.Apply(graph.Maximum, b.Add(x, y), weight(b, 0))
	}},
	{"attention", 6, func(b *graph.Builder, x, _ *graph.Value, i int) *graph.Value {
		scores := b.MatMul(b.MatMul(x, weight(b, i, 4, 4)), b.Transpose(x, 0, 1, 3, 2))
		attended := b.MatMul(b.Node(graph.Softmax{Axis: 3}, scores)[0], x)
		return b.Node(graph.Normalize{Axes: []int{3}, Centered: true}, attended)[0]
	}},
	{"elementwise", 2, func(b *graph.Builder, x, _ *graph.Value, i int) *graph.Value {
		return b.Apply(graph.Tanh, b.Add(x, weight(b, i)))
	}},
	{"affine", 1, func(b *graph.Builder, x, _ *graph.Value, i int) *graph.Value {
		if i == 0 {
			return b.MatMul(x, weight(b, i, 4, 4))
		}
		return b.Add(x, weight(b, i, 4))
	}},
	{"fan-out", 2, func(b *graph.Builder, x, input *graph.Value, i int) *graph.Value {
		return b.Add(x, b.MatMul(input, weight(b, i, 4, 4)))
	}},
	{"views", 2, func(b *graph.Builder, x, _ *graph.Value, _ int) *graph.Value {
		return b.Reshape(b.Transpose(x, 0, 2, 3, 1), x.Shape)
	}},
	{"maps between views", 3, func(b *graph.Builder, x, _ *graph.Value, _ int) *graph.Value {
		return b.Apply(graph.Tanh, b.Reshape(b.Transpose(x, 0, 2, 3, 1), x.Shape))
	}},
	{"concats", 2, func(b *graph.Builder, x, input *graph.Value, i int) *graph.Value {
		return b.Concat(0, x, b.Add(input, weight(b, i)))
	}},
}

func weight(b *graph.Builder, number int, shape ...int) *graph.Value {
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Count() {
		t.SetFloat(i, float64(number+i)/1024)
	}
	return b.Constant(t)
}

// BenchmarkCompile covers the passes, lowering and memory planning. Both metrics should not grow with the graph.
func BenchmarkCompile(b *testing.B) {
	for _, shape := range largeGraphs {
		for _, nodes := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, nodes), func(b *testing.B) {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				for b.Loop() {
					builder := graph.NewBuilder(shape.name, interp.NewFolder())
					input := builder.Input("x", sym.Type{DType: tensor.Float32, Shape: sym.Ints(1, 8, 4, 4)})
					x := input
					for i := range nodes / shape.nodes {
						builder.Sources = []string{fmt.Sprint("node", i)}
						x = shape.round(builder, x, input, i)
					}
					g := builder.Finish([]*graph.Value{x}, nil)
					_, err := compile(b.Context(), g, decide.Config{Target: target.Host(), Threads: 2})
					require.NoError(b, err)
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*nodes), "µs/node")
				b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/float64(b.N*nodes), "B/node")
			})
		}
	}
}
