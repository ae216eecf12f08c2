package modelrunner_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/internal/testenv"
	"github.com/nnc/nnc/modelrunner"
	"github.com/nnc/nnc/modelrunner/libtensorflow"
)

// These SavedModels were written by TensorFlow, which also gave the answers in their cases.json.
var fixtures = []string{"module_mlp", "keras_export", "tf1_builder", "bucketized_policy"}

func checkAnswers(t *testing.T, policy *modelrunner.Policy, dir string) {
	type tensors map[string]struct {
		Shape []int
		Data  []float64
	}
	var answers struct {
		Signature string
		Cases     []struct{ Inputs, Outputs tensors }
	}
	data, err := os.ReadFile(filepath.Join(dir, "cases.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &answers))
	require.NotEmpty(t, answers.Cases)
	signature := policy.Signature(answers.Signature)
	for _, c := range answers.Cases {
		var shapes [][]int
		for _, input := range signature.Inputs {
			shapes = append(shapes, c.Inputs[input.Name].Shape)
		}
		runner, err := signature.NewRunner(shapes...)
		require.NoError(t, err)
		for i, input := range signature.Inputs {
			copy(runner.Inputs[i], c.Inputs[input.Name].Data)
		}
		require.NoError(t, runner.Run())
		require.Len(t, signature.Outputs, len(c.Outputs))
		for i, output := range signature.Outputs {
			require.Equal(t, c.Outputs[output.Name].Shape, runner.OutputShapes[i])
			require.InDeltaSlice(t, c.Outputs[output.Name].Data, []float64(runner.Outputs[i]), 1e-4)
		}
	}
}

func TestEvaluatorGivesTensorFlowsAnswers(t *testing.T) {
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Data(t, "savedmodels", name)
			policy, err := modelrunner.Load(dir)
			require.NoError(t, err)
			checkAnswers(t, policy, dir)
		})
	}
}

func TestLibtensorflowGivesTensorFlowsAnswers(t *testing.T) {
	library := testenv.Env(t, "NNC_LIBTENSORFLOW")
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Data(t, "savedmodels", name)
			policy, closeModel, err := libtensorflow.Load(library, dir)
			require.NoError(t, err)
			checkAnswers(t, policy, dir)
			require.NoError(t, closeModel())
			_, err = policy.Signatures[0].NewRunner()
			require.ErrorContains(t, err, "closed")
		})
	}
}

func TestEveryDamagedFileIsAnError(t *testing.T) {
	for _, file := range []string{
		"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001",
	} {
		for how, damage := range map[string]func([]byte) []byte{
			"empty":   func([]byte) []byte { return nil },
			"cut":     func(b []byte) []byte { return b[:len(b)/3] },
			"foreign": func([]byte) []byte { return []byte("version https://git-lfs.github.com/spec/v1\n") },
			"flipped": func(b []byte) []byte { b[2] ^= 0xff; return b },
		} {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(testenv.Data(t, "savedmodels", "module_mlp"))))
			data, err := os.ReadFile(filepath.Join(dir, file))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, file), damage(data), 0o666))
			policy, err := modelrunner.Load(dir)
			if err == nil {
				_, err = policy.Signatures[0].NewRunner()
			}
			require.ErrorContains(t, err, filepath.Base(file), how)
		}
	}
}

func TestNoDamageToTheCheckpointsIndexChangesAnAnswer(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(testenv.Data(t, "savedmodels", "tf1_builder"))))
	path := filepath.Join(dir, "variables/variables.index")
	index, err := os.ReadFile(path)
	require.NoError(t, err)
	refused := 0
	for at := range index {
		damaged := slices.Clone(index)
		copy(damaged[at:], "\xff\xff\xff\xff\xff\x7f") // as a varint, terabytes
		require.NoError(t, os.WriteFile(path, damaged, 0o666))
		policy, err := modelrunner.Load(dir)
		require.NoError(t, err)
		if _, err := policy.Signatures[0].NewRunner(); err != nil {
			refused++
		} else {
			checkAnswers(t, policy, dir)
		}
	}
	require.Greater(t, refused, len(index)/2)
}
