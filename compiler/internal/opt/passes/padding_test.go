package passes

import (
	"testing"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

func TestFoldPadding(t *testing.T) {
	padded := func(b sketch, x *graph.Value, value float64) *graph.Value {
		return b.one(graph.Pad{Before: sym.Ints(0, 0, 1), After: sym.Ints(0, 0, 2)}, x, b.Scalar(x, value))
	}
	conv := graph.Conv{Window: graph.NewWindow(3), Groups: 1}
	maxPool := graph.Pool{Window: graph.NewWindow(3), Kind: graph.Max}
	checkExamples(t, "fold-padding", []example{
		{"zeros, before a transpose", func(b sketch) []*graph.Value {
			x := b.input(1, 5, 2)
			x = b.one(graph.Pad{Before: sym.Ints(0, 1, 0), After: sym.Ints(0, 2, 0)}, x, b.Scalar(x, 0))
			return list(b.one(conv, b.Transpose(x, 0, 2, 1), b.weight(4, 2, 3)))
		}},
		{"ones", func(b sketch) []*graph.Value {
			return list(b.one(conv, padded(b, b.input(1, 2, 5), 1), b.weight(4, 2, 3)))
		}},
		{"zeros that can be the maximum", func(b sketch) []*graph.Value {
			return list(b.one(maxPool, padded(b, b.input(1, 2, 5), 0)))
		}},
		{"zeros around a ReLU", func(b sketch) []*graph.Value {
			return list(b.one(maxPool, padded(b, b.with(graph.Maximum, b.input(1, 2, 5), 0), 0)))
		}},
		{"a window of only zeros", func(b sketch) []*graph.Value {
			x := padded(b, b.with(graph.Maximum, b.input(1, 2, 5), 0), 0)
			return list(b.one(graph.Pool{Window: graph.NewWindow(2), Kind: graph.Max}, x))
		}},
	})
}
