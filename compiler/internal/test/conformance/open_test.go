package conformance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
	"github.com/nnc/nnc/internal/testenv"
)

var openCases = flag.Int("open", 20, "how many cases a quick run compiles with open extents")

// extentName starts the name of each open extent.
const extentName = "extent"

// Each case runs on its stored inputs, and then on larger ones, for which the interpreter says what is right.
func TestBackendWithOpenExtents(t *testing.T) {
	root, failures := testenv.Env(t, "NNC_ONNX_TESTS"), readFailures(t)
	kinds := casesByKind(t, root)
	var names []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		passing := slices.DeleteFunc(kinds[kind], func(name string) bool { return failures[name].Reason != "" })
		names = append(names, testenv.Sample(1, passing)...)
	}
	var ran, open, grown atomic.Int64
	t.Cleanup(func() {
		t.Logf("of %d cases, %d had open kernels and %d ran on larger inputs", ran.Load(), open.Load(), grown.Load())
		if ran.Load() >= 10 {
			assert.Greater(t, 2*min(open.Load(), grown.Load()), ran.Load(), "most cases should test open extents")
		}
	})
	for _, name := range testenv.Sample(*openCases, names) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(root, name)
			file := withOpenInputs(t, filepath.Join(dir, "model.onnx"))
			model := mustLoad(t, file, "cpu")
			ran.Add(1)
			require.NoError(t, runDataSets(t.Context(), model, dir))

			inputs, err := readTensors(filepath.Join(dir, "test_data_set_0"), "input")
			require.NoError(t, err)
			calls, err := model.Profile(t.Context(), inputs...)
			require.NoError(t, err)
			isOpen := func(c compiler.CallProfile) bool { return strings.Contains(c.Summary, extentName) }
			if slices.ContainsFunc(calls, isOpen) {
				open.Add(1)
			}
			if agreeWhenGrown(t, model, mustLoad(t, file, "interpreter"), inputs) {
				grown.Add(1)
			}
		})
	}
}

func mustLoad(t *testing.T, file, backend string) *compiler.Model {
	model, err := load(file, backend)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, model.Close()) })
	return model
}

// withOpenInputs returns a copy of a model in which each extent of each input has a name of its own.
func withOpenInputs(t *testing.T, file string) string {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var model onnxpb.Model
	require.NoError(t, proto.Unmarshal(data, &model))
	for i, input := range model.Graph.Input {
		for axis, dim := range input.GetType().GetTensor().GetShape().GetDim() {
			dim.Value, dim.Param = nil, new(fmt.Sprintf("%s%d_%d", extentName, i, axis))
		}
	}
	for _, output := range model.Graph.Output {
		output.Type.Tensor.Shape = nil
	}
	data, err = proto.Marshal(&model)
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "model.onnx")
	require.NoError(t, os.WriteFile(copied, data, 0o600))
	return copied
}

// agreeWhenGrown enlarges one extent of the first input after another, with all those that equal it, and compares the
// two models at the first shapes that the reference takes. It reports whether there are any.
func agreeWhenGrown(t *testing.T, model, reference *compiler.Model, inputs []*compiler.Tensor) bool {
	if len(inputs) == 0 {
		return false
	}
	for _, extent := range slices.Backward(inputs[0].Shape()) {
		if extent < 2 || grow(t, inputs[0], extent) == inputs[0] {
			continue
		}
		larger := make([]*compiler.Tensor, len(inputs))
		for i, x := range inputs {
			larger[i] = grow(t, x, extent)
		}
		want, err := reference.Run(t.Context(), larger...)
		if err != nil {
			continue
		}
		got, err := model.Run(t.Context(), larger...)
		require.NoError(t, err, "on %v", larger)
		require.NoError(t, stages.Compare(unwrap(got), unwrap(want), relativeTolerance, 1e-5), "on %v", larger)
		return true
	}
	return false
}

// grow takes the axes of one extent past a vector of any target, and fills them by repeating x's elements.
func grow(t *testing.T, x *compiler.Tensor, extent int) *compiler.Tensor {
	shape := slices.Clone(x.Shape())
	if x.DType() == compiler.Int64 && len(shape) == 1 { // a longer list of extents could ask for any amount of memory
		return x
	}
	for axis := range shape {
		if shape[axis] == extent {
			shape[axis] += 17
		}
	}
	larger, err := compiler.NewRawTensor(x.DType(), shape, nil)
	require.NoError(t, err)
	for rest := larger.Bytes(); len(rest) > 0; {
		rest = rest[copy(rest, x.Bytes()):]
	}
	return larger
}

func unwrap(tensors []*compiler.Tensor) (plain []*tensor.Tensor) {
	for _, x := range tensors {
		dtype, _ := tensor.ParseDType(string(x.DType()))
		plain = append(plain, &tensor.Tensor{Type: tensor.Type{DType: dtype, Shape: x.Shape()}, Data: x.Bytes()})
	}
	return plain
}
