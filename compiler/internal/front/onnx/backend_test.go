package onnx

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
	"github.com/nnc/nnc/internal/testenv"
)

// backendCase is one of ONNX's backend tests. Package conformance says which of them pass with constant shapes.
type backendCase struct {
	file            []byte
	inputs, outputs []*tensor.Tensor
}

// eachBackendCase visits the cases that draw no random numbers, and that pass with constant shapes.
func eachBackendCase(t *testing.T, visit func(t *testing.T, c backendCase, m *Model)) {
	root, visited := testenv.Env(t, "NNC_ONNX_TESTS"), 0
	files, err := filepath.Glob(filepath.Join(root, "*", "*", "model.onnx"))
	require.NoError(t, err)
	for _, file := range files {
		dir := filepath.Dir(file)
		c := backendCase{inputs: storedTensors(dir, "input"), outputs: storedTensors(dir, "output")}
		c.file, err = os.ReadFile(file)
		require.NoError(t, err)
		m, err := Parse(slices.Clone(c.file), "")
		if err != nil {
			continue
		}
		got, graphs, err := interpret(t.Context(), m, c.inputs...)
		draws := func(g *graph.Graph) bool { return g != nil && slices.ContainsFunc(g.Nodes, (*graph.Node).IsRandom) }
		if err == nil && c.matches(got) == nil && !slices.ContainsFunc(graphs, draws) {
			visited++
			t.Run(strings.TrimPrefix(filepath.Base(dir), "test_"), func(t *testing.T) { visit(t, c, m) })
		}
	}
	assert.Greater(t, visited, len(files)*3/4)
}

func storedTensors(dir, role string) (list []*tensor.Tensor) {
	for {
		data, err := os.ReadFile(filepath.Join(dir, "test_data_set_0", fmt.Sprintf("%s_%d.pb", role, len(list))))
		if err != nil {
			return list
		}
		_, x, err := DecodeTensor(data)
		if err != nil {
			return list
		}
		list = append(list, x)
	}
}

// matches has the tolerances of ONNX's own runner.
func (c backendCase) matches(got []*tensor.Tensor) error {
	return stages.Compare(got, c.outputs, 1e-3, 1e-7)
}

// withOneInput makes weights of the other inputs, as they mostly are in real models.
func (c backendCase) withOneInput(t *testing.T, m *Model) *Model {
	var file onnxpb.Model
	require.NoError(t, proto.Unmarshal(c.file, &file))
	for i, port := range m.Inputs()[1:] {
		file.Graph.Initializer = append(file.Graph.Initializer, tensorMessage(port.Name, c.inputs[1+i]))
	}
	data, err := proto.Marshal(&file)
	require.NoError(t, err)
	m, err = Parse(data, "")
	require.NoError(t, err)
	return m
}

func TestBackendCasesWithEveryExtentOpen(t *testing.T) {
	eachBackendCase(t, func(t *testing.T, c backendCase, m *Model) {
		_, got, err := stages.Take(t.Context(), m, stages.AllOpen, c.inputs...)
		require.NoError(t, err)
		assert.NoError(t, c.matches(got))
	})
}

func TestBackendCasesAtOtherShapes(t *testing.T) {
	const maxElements = 10_000 // the few larger cases would take most of the time, and their operators have small ones
	paths, others, cases, served := testenv.Pick(2, 6), testenv.Pick(6, 16), 0, 0
	eachBackendCase(t, func(t *testing.T, c backendCase, m *Model) {
		if slices.ContainsFunc(c.inputs, func(x *tensor.Tensor) bool { return x.Count() > maxElements }) {
			return
		}
		trial := stages.Trial{Model: m, IsOpen: stages.AllOpen, Random: rand.New(rand.NewPCG(1, uint64(len(c.file))))}
		assert.NoError(t, trial.Around(t.Context(), c.inputs, paths, others))
		if len(c.inputs) > 1 {
			trial.Model = c.withOneInput(t, m)
			assert.NoError(t, trial.Around(t.Context(), c.inputs[:1], paths, others))
		}
		cases, served = cases+1, served+trial.Served
	})
	t.Logf("%d cases served %d runs on other shapes", cases, served)
	assert.Greater(t, served, cases, "guards that few shapes pass would make this test idle")
}
