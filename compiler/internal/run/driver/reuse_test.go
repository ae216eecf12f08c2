package driver

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

const tableRows = 1 << 20

// writeTable saves a model that looks its input up in a table large enough for the cache, where element i is i + shift.
// The file always has the same size and modification time.
func writeTable(t *testing.T, path string, shift int) {
	table := tensor.New(tensor.Float32, tensor.Shape{tableRows})
	for i := range tableRows {
		table.SetFloat(i, float64(i+shift))
	}
	const float, int64Type = 1, 7
	opsets := []*onnxpb.Opset{{Version: new(int64(18))}}
	indices := &onnxpb.Type{Tensor: &onnxpb.TensorType{ElemType: new(int32(int64Type))}}
	model := &onnxpb.Model{IrVersion: new(int64(9)), OpsetImport: opsets, Graph: &onnxpb.Graph{
		Node: []*onnxpb.Node{{OpType: new("Gather"), Input: []string{"table", "i"}, Output: []string{"y"}}},
		Initializer: []*onnxpb.Tensor{
			{Name: new("table"), DataType: new(int32(float)), Dims: []int64{tableRows}, RawData: table.Data},
		},
		Input:  []*onnxpb.ValueInfo{{Name: new("i"), Type: indices}},
		Output: []*onnxpb.ValueInfo{{Name: new("y")}},
	}}
	data, err := proto.Marshal(model)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o666))
	require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
}

func TestCachedWeightsFollowTheFile(t *testing.T) {
	defer func(settled time.Duration) { cache.Settled = settled }(cache.Settled)
	cache.Settled = 50 * time.Millisecond
	path, config := filepath.Join(t.TempDir(), "table.onnx"), Config{CacheDir: t.TempDir(), Threads: 1}
	open := func() *Session {
		s, err := Load(path, config)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		return s
	}
	lookUp := func(s *Session, indices ...int64) []float32 {
		outputs, err := s.Run(t.Context(), []*tensor.Tensor{tensor.Of(tensor.Shape{len(indices)}, indices)})
		require.NoError(t, err)
		return tensor.Elements[float32](outputs[0])
	}
	stored := func() int {
		files, err := filepath.Glob(filepath.Join(config.CacheDir, "*", "large", "*"))
		require.NoError(t, err)
		return len(files)
	}

	writeTable(t, path, 0)
	time.Sleep(cache.Settled)
	for range 2 {
		assert.Equal(t, []float32{5, tableRows - 1}, lookUp(open(), 5, -1))
		assert.Equal(t, 2, stored(), "the model and its packed weights")
	}

	for _, pattern := range []string{"*.copy", "*.weights", "*"} {
		entries, err := filepath.Glob(filepath.Join(config.CacheDir, "*", "large", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		for _, entry := range entries {
			data, err := os.ReadFile(entry)
			require.NoError(t, err)
			clear(data[len(data)/4 : len(data)*3/4])
			require.NoError(t, os.WriteFile(entry, data, 0o600))
		}
		assert.Equal(t, []float32{5, tableRows / 2}, lookUp(open(), 5, tableRows/2), "after damage in %s", pattern)
		lookUp(open(), 5, -1) // this start stores what the last one discarded
	}

	serving := open()
	writeTable(t, path, 100)
	assert.Equal(t, []float32{105, 106}, lookUp(open(), 5, 6))
	time.Sleep(cache.Settled)
	assert.Equal(t, []float32{105, 106}, lookUp(open(), 5, 6))
	assert.Equal(t, []float32{5, 6, 7}, lookUp(serving, 5, 6, 7), "a loaded model does not see its file change")

	writeTable(t, path, 200)
	unsettled := open()
	require.NoError(t, os.Truncate(path, 0))
	assert.Equal(t, []float32{205}, lookUp(unsettled, 5))
}
