package interp

import (
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func prepared(f *Folder, weights *tensor.Tensor, scale float64) *tensor.Tensor {
	b := graph.NewBuilder("", f)
	w := b.Constant(weights)
	return b.Mul(b.Transpose(w, 1, 0), b.Scalar(w, scale)).Constant()
}

func TestFolderGivesEveryImportTheSameWeights(t *testing.T) {
	f, weights := NewFolder(), counting(40, 30)
	results := make([]*tensor.Tensor, 4)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = prepared(f, weights, 2) })
	}
	group.Wait()
	require.Equal(t, 62.0, results[0].Float(1))
	for _, result := range results {
		require.Same(t, results[0], result)
	}
	require.Equal(t, 93.0, prepared(f, weights, 3).Float(1))
	require.Zero(t, prepared(f, tensor.New(tensor.Float32, weights.Shape), 2).Float(1))
}

func TestFolderForgetsWhatDependsOnTheShapeButNotTheWeights(t *testing.T) {
	f, weights := NewFolder(), counting(40, 30)
	first := prepared(f, weights, 2)
	for length := 200; length < 300; length++ {
		b := graph.NewBuilder("", f)
		require.NotNil(t, b.Apply(graph.Less, b.Constant(counting(length, 1)), b.Constant(counting(1, 250))).Constant())
		require.Same(t, first, prepared(f, weights, 2))
	}
	require.Less(t, len(f.memo.results), 90)
}

func TestFolderKeepsNoWeightAlive(t *testing.T) {
	f, weights := NewFolder(), counting(40, 30)
	prepared(f, weights, 2)
	pointer := weak.Make(weights)
	runtime.GC()
	require.Nil(t, pointer.Value())
	runtime.KeepAlive(f)
}

func TestFolderLeavesHugeFailingAndEndlessNodes(t *testing.T) {
	b := graph.NewBuilder("", NewFolder())
	require.NotNil(t, b.Broadcast(b.Constant(counting(1)), sym.Dims(8)).Constant())
	require.Nil(t, b.Broadcast(b.Constant(counting(1)), sym.Dims(1<<20)).Constant())
	require.Nil(t, b.Add(b.Constant(counting(1<<14, 1)), b.Constant(counting(1, 1<<14))).Constant())
	require.Nil(t, b.Gather(b.Constant(counting(3)), 0, b.Constant(vector[int64](3))).Constant())
	require.Nil(t, endless(b).Constant())
}

func TestForce(t *testing.T) {
	f := NewFolder()
	b := graph.NewBuilder("", f)
	total := b.Reduce(graph.Sum, b.Broadcast(b.Constant(counting(1)), sym.Dims(5000)), 0)
	require.Nil(t, total.Constant())
	forced, err := f.Force(t.Context(), b.Add(total, total))
	require.NoError(t, err)
	require.Equal(t, []int{10000}, forced.Ints())

	_, err = f.Force(t.Context(), b.Add(total, b.Input("x", total.Type)))
	require.ErrorIs(t, err, ErrNotConstant)
	_, err = f.Force(t.Context(), b.Broadcast(total, sym.Dims(1<<32)))
	require.ErrorContains(t, err, "too large")
}

func BenchmarkScaleWeights(b *testing.B) {
	weights, scale := counting(512, 512, 3, 3), counting(512, 1, 1, 1)
	b.SetBytes(int64(weights.Bytes()))
	for b.Loop() {
		builder := graph.NewBuilder("", NewFolder())
		builder.Mul(builder.Constant(weights), builder.Constant(scale))
	}
}

func BenchmarkConv(b *testing.B) {
	builder := graph.NewBuilder("", nil)
	x, weights := builder.Constant(counting(1, 128, 30, 30)), builder.Constant(counting(128, 128, 3, 3))
	g := builder.Finish(builder.Node(graph.Conv{Window: graph.NewWindow(3, 3), Groups: 1}, x, weights), nil)
	for b.Loop() {
		_, err := Run(b.Context(), g, nil)
		require.NoError(b, err)
	}
}
