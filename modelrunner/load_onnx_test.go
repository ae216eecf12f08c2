package modelrunner_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/modelrunner"
)

// jobsPolicy takes the job of examples/pipe whose weight over length is greatest. Its one matrix is in a second file.
// checks/test_onnx_policies.py holds the operators to ONNX's own tests.
const jobsPolicy = "testdata/jobs.onnx"

func TestADecisionMakesASignatureOfWhatItNeeds(t *testing.T) {
	policy, err := modelrunner.Load(jobsPolicy)
	require.NoError(t, err)
	require.Equal(t, []string{"next"}, policy.SignatureNames())
	runner, err := policy.Signature("next").NewRunner()
	require.NoError(t, err)
	require.Len(t, runner.Inputs, 3, "only an output that is no decision reads next_default")
	for i, values := range [][]float64{{1, 2, 4, 1}, {1, 1, 1, 0}, {1, 6, 8, 9}} { // length, mask, weight
		copy(runner.Inputs[i], values)
	}
	require.NoError(t, runner.Run())
	require.EqualValues(t, []float64{1}, runner.Outputs[0])
	require.EqualValues(t, []float64{10, 30, 20, -1000, -1000, -1000}, runner.Outputs[1])
}

// start stores an ONNX file with the given weights beside it, and runs what it can of that.
func start(t *testing.T, dir string, graph, weights []byte) error {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "jobs.onnx"), graph, 0o666))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "jobs.onnx.data"), weights, 0o666))
	policy, err := modelrunner.Load(filepath.Join(dir, "jobs.onnx"))
	if err != nil {
		return err
	}
	runner, err := policy.Signatures[0].NewRunner()
	if err != nil {
		return err
	}
	return runner.Run()
}

func TestADamagedONNXFileIsAnErrorAndNoPanic(t *testing.T) {
	graph, err := os.ReadFile(jobsPolicy)
	require.NoError(t, err)
	weights, err := os.ReadFile(jobsPolicy + ".data")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, start(t, dir, graph, weights))
	require.ErrorContains(t, start(t, dir, graph, weights[1:]), "jobs.onnx.data is cut short")
	outside := bytes.Replace(graph, []byte("jobs.onnx.data"), []byte("../s.onnx.data"), 1)
	require.ErrorContains(t, start(t, dir, outside, weights), "outside the policy's folder")
	for at := range graph {
		require.Error(t, start(t, dir, graph[:at], weights))
		damaged := slices.Clone(graph)
		damaged[at] ^= 1
		_ = start(t, dir, damaged, weights)
	}
}
