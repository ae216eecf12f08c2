package kind

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func floats(shape ...int) *graph.Value {
	return &graph.Value{Type: sym.Type{DType: tensor.Float32, Shape: sym.Ints(shape...)}}
}

func weights(shape ...int) *graph.Value {
	v := floats(shape...)
	v.Node = &graph.Node{Op: graph.Constant{Value: tensor.Of(shape, make([]float32, v.Count().Fix()))}}
	return v
}

func node(op graph.Op, out *graph.Value, in ...*graph.Value) *graph.Node {
	return &graph.Node{Op: op, Inputs: in, Outputs: []*graph.Value{out}}
}

func TestEachNodeHasOneFamily(t *testing.T) {
	image, smaller, matrix := floats(1, 8, 5, 5), floats(1, 8, 3, 3), floats(4, 4)
	doubles := &graph.Value{Type: sym.Type{DType: tensor.Float64, Shape: matrix.Shape}}
	conv := func(size, groups int) graph.Op {
		return graph.Conv{Window: graph.NewWindow(size, size), Groups: groups}
	}
	for name, c := range map[string]struct {
		n       *graph.Node
		want    Family
		isImage bool
	}{
		"product":            {node(graph.MatMul{}, matrix, matrix, matrix), MatrixProduct, false},
		"product of doubles": {node(graph.MatMul{}, doubles, doubles, doubles), Other, false},
		"pointwise":          {node(conv(1, 1), image, image, weights(8, 8, 1, 1)), MatrixProduct, true},
		"grouped pointwise":  {node(conv(1, 2), image, image, weights(8, 4, 1, 1)), Convolution, true},
		"windowed":           {node(conv(3, 1), smaller, image, weights(8, 8, 3, 3)), Convolution, true},
		"depthwise":          {node(conv(3, 8), smaller, image, weights(8, 1, 3, 3)), Depthwise, true},
		"weights that vary":  {node(conv(3, 1), smaller, image, floats(8, 8, 3, 3)), Other, false},
		"pool":               {node(graph.Pool{Window: graph.NewWindow(3, 3)}, smaller, image), Pooling, true},
		"softmax of doubles": {node(graph.Softmax{}, doubles, doubles), Normalization, false},
	} {
		assert.Equal(t, c.want, Of(c.n), name)
		assert.Equal(t, c.isImage, IsImage(c.n), name)
		accepting := 0
		for _, f := range families {
			if f.accepts != nil && f.accepts(c.n, graph.CoreOf(c.n)) {
				accepting++
			}
		}
		assert.LessOrEqual(t, accepting, 1, name)
	}
}

func TestTilesFitTheRegistersOfEveryTarget(t *testing.T) {
	for _, set := range target.InstructionSets() {
		for _, tile := range MatrixProduct.Tiles(&set, false) {
			needed := tile.Rows*tile.Vectors + min(tile.Rows, tile.Vectors) + 1
			assert.LessOrEqual(t, needed, set.Registers, "%s %v", set.ISA, tile)
		}
	}
}

func TestRereadingIsFreeWithoutCaches(t *testing.T) {
	const bytes = 1 << 20
	cached := Machine{Target: &target.Target{L1: 32 << 10, L2: 256 << 10}}
	uncached := Machine{Target: &target.Target{L1: target.Uncached, L2: target.Uncached}}
	assert.Positive(t, cached.RereadCycles(bytes, bytes))
	assert.Zero(t, uncached.RereadCycles(bytes, bytes))
}
