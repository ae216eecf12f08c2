package tflite

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the manual's list of operators")

func contentsOf(t *testing.T, name string) []byte {
	data, err := os.ReadFile(testenv.Data(t, "tflite", name+".tflite"))
	require.NoError(t, err)
	return data
}

// imported takes a file as far as a graph, with each input at the shape that it declares.
func imported(t *testing.T, data []byte, options Options) (*frontend.Stage, error) {
	m, err := Parse("model.tflite", data)
	if err == nil {
		err = m.Adapt(options)
	}
	if err != nil {
		return nil, err
	}
	request := frontend.Request{Folder: interp.NewFolder()}
	for i, port := range m.Inputs() {
		request.Inputs = append(
			request.Inputs,
			sym.TypeOf(tensor.Type{DType: port.DType, Shape: m.subgraphs[0].inputs[i].shape}),
		)
	}
	return m.Import(t.Context(), request)
}

func TestADamagedFileGetsAnErrorOrAGraph(t *testing.T) {
	for _, name := range []string{"kws_ref_model", "micro_speech_quantized", "trained_lstm"} {
		whole, random, refused := contentsOf(t, name), rand.New(rand.NewPCG(1, 2)), 0
		_, err := imported(t, whole, Options{})
		require.NoError(t, err)
		for trial := range testenv.Pick(400, 20000) {
			data := slices.Clone(whole)
			for range 1 + random.IntN(6) {
				// The weights lie at the start, and damage there is not to be seen.
				at := len(data) - 1 - random.IntN(1+random.IntN(len(data)))
				data[at] = []byte{0, 1, 0xff, 0x7f, 0x80, data[at] + 1, byte(random.Uint32())}[random.IntN(7)]
			}
			if trial%10 == 0 {
				data = data[:random.IntN(len(data))]
			}
			require.NotPanics(t, func() { _, err = imported(t, data, Options{}) }, "%s, trial %d", name, trial)
			if err != nil {
				refused++
				assert.NotContains(t, err.Error(), "internal error", "%s, trial %d", name, trial)
			}
		}
		assert.Positive(t, refused)
	}
}

func TestOptionsChangeThePorts(t *testing.T) {
	stage, err := imported(t, contentsOf(t, "kws_ref_model"), Options{FloatInputs: true, FloatOutputs: true})
	require.NoError(t, err)
	assert.Equal(t, tensor.Float32, stage.Graph.Inputs[0].DType)
	assert.Equal(t, tensor.Float32, stage.Graph.Outputs[0].DType)

	_, err = imported(t, contentsOf(t, "kws_ref_model"), Options{BiasTolerance: 1e-6})
	assert.NoError(t, err)
	_, err = imported(t, contentsOf(t, "kws_ref_model"), Options{BiasTolerance: 1e-12})
	assert.ErrorContains(t, err, "the scale of its bias is")
}

func TestTheManualListsTheOperators(t *testing.T) {
	text := ""
	for names := range slices.Chunk(OperatorNames(), 4) {
		text += "`" + strings.Join(names, "`, `") + "`,\n"
	}
	marker := "Written by go test ./compiler/internal/front/tflite -run Manual -update"
	testenv.CheckSection(t, "reference/tflite.md", marker, strings.TrimSuffix(text, ",\n")+".\n", *update)
}
