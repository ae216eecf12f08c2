package caffe2

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// The operators' arithmetic is checked against Caffe2, in checks/test_caffe.py.

func fill(name, shape, values string) string {
	return fmt.Sprintf("op { type: 'GivenTensorFill' output: %q "+
		"arg { name: 'shape' ints: [%s] } arg { name: 'values' floats: [%s] } }\n", name, shape, values)
}

// The bias is a single zero, as a placeholder is.
var weights = fill("w", "1, 2, 1, 1", "1, -2") + fill("b", "1", "0")

const predict = `name: "net" # y = relu(x0 - 2*x1)
op { type: "Conv" input: ["data", "w", "b"] output: "y" engine: "CUDNN" device_option { device_type: 1 }
	arg { name: "ws_nbytes_limit" i: 9 } }
op { type: "Relu" input: "y" output: "y" }
op { type: "Dropout" input: "y" output: ["y", "mask"] }
`

func folder(t *testing.T, namesAndContents ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(namesAndContents, 2) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o644))
	}
	return dir
}

func encode(t testing.TB, text string) string {
	net, err := parseNet([]byte(text), true)
	require.NoError(t, err)
	data, err := proto.Marshal(net)
	require.NoError(t, err)
	return string(data)
}

func Load(path, initPath string) (*network.Model, error) {
	return LoadFrom(snapshot.Live(), path, initPath)
}

func load(t *testing.T, predict, init string, others ...string) (*network.Model, error) {
	return Load(folder(t, append(others, "predict_net.pbtxt", predict, "init_net.pbtxt", init)...), "")
}

func describe(ports []frontend.Port) string {
	var descriptions []string
	for _, port := range ports {
		descriptions = append(descriptions, port.Name+" "+port.String())
	}
	return strings.Join(descriptions, ", ")
}

func requireComputes(t *testing.T, m *network.Model, want ...float32) {
	t.Helper()
	x := tensor.Of(tensor.Shape{2, 2, 1, 1}, []float32{9, 2, 0, 9})
	stage, err := m.Import(t.Context(), stages.Request(x))
	require.NoError(t, err)
	got, err := interp.Run(t.Context(), stage.Graph, []*tensor.Tensor{x})
	require.NoError(t, err)
	assert.Equal(t, []string{"y"}, stage.Graph.OutputNames)
	assert.Equal(t, want, tensor.Elements[float32](got[0]))
}

func TestLegacyPaddingAtOtherShapes(t *testing.T) {
	const caffe, same = 3, 2
	for _, c := range []struct {
		kind                        string
		legacy, kernel, stride, pad int
	}{
		{"MaxPool", caffe, 3, 2, 0}, {"MaxPool", caffe, 2, 3, 1}, {"AveragePool", caffe, 3, 2, 1},
		{"AveragePool", caffe, 4, 3, 2}, {"MaxPool", same, 3, 2, 0},
	} {
		net := fmt.Sprintf(`op { type: %q input: "data" output: "y" arg { name: "legacy_pad" i: %d }
			arg { name: "kernel" i: %d } arg { name: "stride" i: %d }`, c.kind, c.legacy, c.kernel, c.stride)
		if c.pad > 0 {
			net += fmt.Sprintf(` arg { name: "pad" i: %d }`, c.pad)
		}
		m, err := load(t, net+" }", weights)
		require.NoError(t, err)
		trial := stages.Trial{Model: m, IsOpen: stages.AllOpen, Random: rand.New(rand.NewPCG(1, 2))}
		assert.NoError(t, trial.Around(t.Context(), []*tensor.Tensor{stages.Noise(2, 2, 7, 6)}, 8, 16), net)
		assert.Positive(t, trial.Served, net)
	}
}

func TestInputsAreToldFromWeights(t *testing.T) {
	const open, stated = "data float32[batch,2,?,?]", "data float32[1,2,1,2]"
	for name, c := range map[string]struct{ init, lists, want string }{
		"not filled": {"", "", open},
		"one zero": {
			fill("data", "1", "0"), `external_input: ["w", "data", "b"] external_output: ["mask", "y"]`, open,
		},
		"mobile exporter":   {fill("data", "1, 1", "0"), `external_output: "mask"`, open},
		"Caffe translator":  {`op { type: "ConstantFill" output: "data" arg { name: "shape" ints: 1 } }`, "", open},
		"converted by ONNX": {fill("data", "1, 2, 1, 2", "1, 1, 1, 1"), "", stated},
		"the last batch":    {fill("data", "1, 2, 1, 2", "1, 2, 3, 4"), "", stated},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := load(t, predict+c.lists, weights+c.init)
			require.NoError(t, err)
			assert.Equal(t, c.want, describe(m.Inputs()))
			requireComputes(t, m, 5, 0)
		})
	}
	m, err := load(t, predict, weights, "value_info.json", "\ufeff"+`{"data": [1, [1, 2, 1, 2]]}`+"\r\n")
	require.NoError(t, err)
	assert.Equal(t, stated+"; y float32[1,1,1,2]", describe(m.Inputs())+"; "+describe(m.Outputs()))

	m, err = load(t, `op { type: "SparseLengthsSum" input: ["w", "ids", "lengths"] output: "y" }
		external_input: ["lengths", "ids"]`,
		weights+fill("ids", "1, 1", "0"))
	require.NoError(t, err)
	assert.Equal(t, "lengths int32[...], ids int64[...]", describe(m.Inputs()))
}

func TestArgumentsThatChangeAResultAreHeeded(t *testing.T) {
	op := func(kind, inputs, arguments string) string {
		return fmt.Sprintf(`op { type: %q input: [%s] output: "y" %s }`, kind, inputs, arguments)
	}
	for name, c := range map[string]struct {
		predict, init string
		want          []float32
	}{
		"a fused activation": {
			op("Conv", `"x", "w"`, `arg { name: "activation" s: "Relu" }`),
			fill("w", "1, 2, 1, 1", "1, -2"), []float32{5, 0},
		},
		"a condition for each row": {
			`op { type: "Flatten" input: "x" output: "x" }` +
				op("Where", `"c", "x", "w"`, `arg { name: "broadcast_on_rows" i: 1 }`),
			fill("w", "2, 2", "5, 6, 7, 8") +
				`op { type: "GivenTensorBoolFill" output: "c" arg { name: "shape" ints: 2 }
					arg { name: "values" ints: [1, 0] } }`,
			[]float32{9, 2, 7, 8},
		},
		"a slice of one axis": {
			op("Int8Slice", `"x"`, `arg { name: "dim" i: 1 } arg { name: "start_idx" i: 1 }
				arg { name: "end_idx" i: -1 }`),
			"", []float32{2, 9},
		},
		"a clip to 16 bits": {
			op("Scale", `"x"`, `arg { name: "scale" f: 1e4 }`) + op("FloatToHalf", `"y"`, `arg { name: "clip" i: 1 }`),
			"", []float32{65504, 20000, 0, 65504},
		},
		"a size to resize to": {
			op("Int8ResizeNearest", `"x"`, `arg { name: "output_size" ints: [2, 2] }`),
			"", []float32{9, 9, 2, 2, 0, 0, 9, 9},
		},
		"a weight that is filled again": {
			op("Conv", `"x", "w"`, ""),
			`op { type: "ConstantFill" output: "w" arg { name: "shape" ints: [1, 2, 1, 1] } }` +
				fill("w", "1, 2, 1, 1", "1, -2"), []float32{5, -18},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, err := load(t, c.predict, c.init)
			require.NoError(t, err)
			requireComputes(t, m, c.want...)
		})
	}
}

func TestUnknownArgumentsAreRefusedByName(t *testing.T) {
	with := func(text, after, arguments string) string {
		return strings.Replace(text, after, after+" "+arguments, 1)
	}
	for want, c := range map[string]struct{ predict, init string }{
		`strid of Conv (did you mean stride?): operator "y"`: {
			with(predict, `"Conv"`, `arg { name: "strid" i: 2 }`), weights,
		},
		"alpha of Relu":           {with(predict, `"Relu"`, `arg { name: "alpha" f: 0.1 }`), weights},
		"gain of GivenTensorFill": {predict, with(weights, `"w"`, `arg { name: "gain" f: 2 }`)},
		"pad of Conv, given twice": {
			with(predict, `"Conv"`, `arg { name: "pad" i: 0 } arg { name: "pad" i: 1 }`), weights,
		},
		"is_test is 0, which drops": {with(predict, `"Dropout"`, `arg { name: "is_test" i: 0 }`), weights},
	} {
		_, err := load(t, c.predict, c.init)
		assert.ErrorContains(t, err, want)
	}
	hinted := with(predict, `"Relu"`, `arg { name: "order" s: "NCHW" } arg { name: "use_cudnn" i: 1 }`)
	hinted += `op { type: "MaxPool" input: "y" output: "y"
		arg { name: "global_pooling" i: 1 } arg { name: "kernel" i: 0 } }`
	m, err := load(t, with(hinted, `"Conv"`, `arg { name: "no_bias" i: 0 }`), weights)
	require.NoError(t, err)
	requireComputes(t, m, 5, 0)
}

func TestFindingTheFiles(t *testing.T) {
	saved := "\ufeff" + strings.ReplaceAll(predict, "\n", " \r\n\r\n")
	dir := folder(t, "predict_net.pb", encode(t, predict), "predict_net.pbtxt", saved,
		"init_net.pb", encode(t, weights),
		"a_predict.pb", encode(t, predict), "a_init.pbtxt", weights, "model.pb", encode(t, predict))
	at := func(name string) string { return filepath.Join(dir, name) }
	wholes := map[string]bool{
		dir: true, at("predict_net.pb"): true, at("predict_net.pbtxt"): false, at("a_predict.pb"): true,
	}
	for path, isWhole := range wholes {
		assert.True(t, IsModel(path, ""), path)
		assert.Equal(t, isWhole, IsWhole(path), path)
		m, err := Load(path, "")
		require.NoError(t, err)
		requireComputes(t, m, 5, 0)
	}
	assert.False(t, IsModel(at("model.pb"), ""), "it may be ONNX")
	m, err := Load(at("model.pb"), at("init_net.pb"))
	require.NoError(t, err)
	requireComputes(t, m, 5, 0)

	base := filepath.Base(dir)
	assert.Equal(t, []string{base, base}, []string{Name(dir + "/"), Name(at("predict_net.pb"))})
	m, err = Load(dir, "")
	require.NoError(t, err)
	assert.Equal(t, []string{base + "/predict_net.pb", base + "/init_net.pb"}, m.Companions())

	_, err = Load(at("init_net.pb"), at("predict_net.pb"))
	assert.ErrorContains(t, err, "name the predict net as the model")
	_, err = Load(at("model.pb"), "")
	assert.ErrorContains(t, err, "has no init_net.pb beside it")
	_, err = Load(folder(t, "predict_net.pb", encode(t, predict), "init_net.pb", encode(t, weights)[:20]), "")
	assert.ErrorContains(t, err, "init_net.pb: not a valid Caffe2 net: it is cut short")
}

func TestMistakesAreNamed(t *testing.T) {
	for want, c := range map[string]struct{ predict, init string }{
		`operator "y" (Conv): it reads "w", which the init net does not fill`: {predict, fill("b", "1", "0")},
		`the fill of "w": it has 1 values for the shape [2]`:                  {predict, fill("w", "2", "1")},
		`the argument "stride" is not an integer`: {
			strings.Replace(predict, `"ws_nbytes_limit" i`, `"stride" f`, 1), weights,
		},
		`the activation "Tanh" is not supported`: {
			strings.Replace(predict, `"ws_nbytes_limit" i: 9`, `"activation" s: "Tanh"`, 1), weights,
		},
		`the argument "starts" is missing`: {
			`op { type: "Slice" input: "x" output: "y" }`, "",
		},
		`unknown field: inptu`: {
			strings.Replace(predict, "input", "inptu", 1), weights,
		},
		`the model uses what is not supported:
  the type XavierFill, which makes up its numbers (is this the init net from before training?): operator "w"
  the type Warp: operator "bend"
  the type If: operator "If"`: {
			predict + `op { type: "Warp" name: "bend" input: "y" output: "z" }
				op { type: "If" input: "y" arg { name: "then_net" n { op {} } } }`,
			`op { type: "XavierFill" output: "w" }` + fill("b", "1", "0"),
		},
	} {
		_, err := load(t, c.predict, c.init)
		assert.ErrorContains(t, err, want)
	}
}

// FuzzModel allows any error, but no panic and no invalid graph.
func FuzzModel(f *testing.F) {
	init := []byte(encode(f, weights))
	f.Add([]byte(predict), init, true)
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		inputs := strings.Repeat(`input: "x" `, definitions[name].inputs.least)
		for _, argument := range []string{`"engine"`, `"kernel" i: 1`, `"shape" ints: [0, -1]`, `"dims" ints: 0`} {
			op := fmt.Sprintf(`op { type: %q %s output: "y" arg { name: %s } }`, name, inputs, argument)
			f.Add([]byte(encode(f, op)), init, false)
		}
	}
	f.Fuzz(func(t *testing.T, predictFile, initFile []byte, isText bool) {
		predict, predictErr := parseNet(predictFile, isText)
		init, initErr := parseNet(initFile, false)
		if predictErr != nil || initErr != nil {
			return
		}
		m, err := assemble(predict, init, nil)
		if err != nil {
			return
		}
		var inputs []*tensor.Tensor
		for _, port := range m.Inputs() {
			inputs = append(inputs, tensor.New(port.DType, tensor.Shape{1, 2, 3, 4}[len(initFile)%5:]))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if stage, err := m.Import(ctx, stages.Request(inputs...)); err == nil && stage.Graph != nil {
			require.NoError(t, stage.Graph.Verify())
		}
	})
}
