package caffe

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/caffe/caffepb"
	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/network"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// The layers' arithmetic is checked against Caffe and OpenCV, in checks/test_caffe.py.

const (
	input  = `input: "data" input_shape { dim: 1 dim: 2 }` + "\n"
	layers = `# y = relu(x0 - 2*x1 + 10)
layer {
  name: "fc"
  type: "InnerProduct"
  bottom: "data"
  top: "y"
  inner_product_param { num_output: 1 weight_filler { type: "xavier" } }  # trained since
}
layer { name: "relu" type: "ReLU" bottom: "y" top: "y" }
layer { name: "drop" type: "Dropout" bottom: "y" top: "y" }
`
)

func weightsFile(t testing.TB) []byte {
	blob := func(data ...float32) *caffepb.Blob {
		return &caffepb.Blob{Data: data, Shape: &caffepb.Shape{Dim: []int64{1, int64(len(data))}}}
	}
	fc := &caffepb.Layer{Name: proto.String("fc"), Blobs: []*caffepb.Blob{blob(1, -2), blob(10)}}
	data, err := proto.Marshal(&caffepb.Net{Layers: []*caffepb.Layer{fc}})
	require.NoError(t, err)
	return data
}

func write(t *testing.T, dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return path
}

func Load(path, weightsPath string) (*network.Model, error) {
	return LoadFrom(snapshot.Live(), path, weightsPath)
}

func load(t *testing.T, prototxt string) (*network.Model, error) {
	dir := t.TempDir()
	return Load(write(t, dir, "net.prototxt", []byte(prototxt)), write(t, dir, "w.caffemodel", weightsFile(t)))
}

func importFor(t *testing.T, prototxt string, shape ...int) (*frontend.Stage, error) {
	m, err := load(t, prototxt)
	if err != nil {
		return nil, err
	}
	return m.Import(t.Context(), stages.Request(tensor.New(tensor.Float32, shape)))
}

func requireComputes(t *testing.T, prototxt string, want ...float32) {
	t.Helper()
	stage, err := importFor(t, prototxt, 2, 2)
	require.NoError(t, err)
	x := tensor.Of(tensor.Shape{2, 2}, []float32{3, 4, 0, 9})
	got, err := interp.Run(t.Context(), stage.Graph, []*tensor.Tensor{x})
	require.NoError(t, err)
	require.Len(t, got, 1)
	assert.Equal(t, want, tensor.Elements[float32](got[0]))
}

func TestLayersAtOtherShapes(t *testing.T) {
	for _, options := range []string{
		`type: "Pooling" pooling_param { kernel_size: 3 stride: 2 }`,
		`type: "Pooling" pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }`,
		`type: "Pooling" pooling_param { kernel_size: 1 stride: 3 }`,
		`type: "Pooling" pooling_param { pool: AVE global_pooling: true }`,
		`type: "Interp" interp_param { zoom_factor: 2 }`,
		`type: "ArgMax" argmax_param { top_k: 2 }`,
		`type: "Reshape" reshape_param { shape { dim: 0 dim: -1 dim: 2 } }`,
		`type: "LRN"`,
	} {
		m, err := load(t, `input: "data" input_dim: [1, 2, 7, 6] layer { bottom: "data" top: "y" `+options+" }")
		require.NoError(t, err)
		trial := stages.Trial{Model: m, IsOpen: stages.AllOpen, Random: rand.New(rand.NewPCG(1, 2))}
		assert.NoError(t, trial.Around(t.Context(), []*tensor.Tensor{stages.Noise(2, 2, 7, 6)}, 6, 12), options)
		assert.Positive(t, trial.Served, options)
	}
}

func describe(ports []frontend.Port) (descriptions []string) {
	for _, port := range ports {
		descriptions = append(descriptions, port.Name+" "+port.String())
	}
	return descriptions
}

func TestPrototxtsAsPeopleSaveThem(t *testing.T) {
	clean := input + layers
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":             clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":   "\ufeff" + clean,
		"UTF-16":            wide,
		"blank lines":       "\n\n" + strings.ReplaceAll(clean, "\n", "\n\n \n"),
		"trailing spaces":   strings.ReplaceAll(clean, "\n", " \t\n"),
		"no last newline":   clean + "# the end",
		"foreign comment":   "# \xb2\xe2\xca\xd4\n" + clean,
		"single quotes":     strings.ReplaceAll(clean, `"`, `'`),
		"colons and commas": strings.NewReplacer(" {", ": {", `" `, `", `).Replace(clean),
		"angle brackets":    strings.NewReplacer("{", "<", "}", ">").Replace(clean),
		"lists and escapes": `input: "d\141" 'ta' input_shape: [{ dim: [1, 0x2] }]` + layers,
		"input_dim":         `input: "data" input_dim: 1 input_dim: 2` + layers,
		"Input layer":       `layer { type: "Input" top: "data" input_param { shape { dim: 1 dim: 2 } } }` + layers,
	} {
		t.Run(name, func(t *testing.T) { requireComputes(t, text, 5, 0) })
	}
}

func TestTrainingPrototxt(t *testing.T) {
	const judges = `
layer { type: "Slice" bottom: "label" top: "first" top: "second" }
layer { type: "Novel" bottom: "first" top: "target" }
layer { type: "Power" bottom: "y" top: "y" power_param { scale: 7 } include { phase: TRAIN } }
layer { type: "Power" bottom: "y" top: "y" power_param { scale: 11 } include { stage: "deploy" } }
layer { type: "Power" bottom: "y" top: "y" power_param { scale: 2 } exclude { min_level: 1 } }
layer { type: "Accuracy" bottom: "y" bottom: "second" top: "accuracy" include { phase: TEST } }
layer { type: "SoftmaxWithLoss" bottom: "y" bottom: "target" top: "loss" }`
	source := func(phase string) string {
		return `layer { type: "HDF5Data" top: "data" top: "label" hdf5_data_param { source: "C:\data\x" } ` +
			`include { phase: ` + phase + " } }\n"
	}
	for _, sources := range []string{source("TRAIN") + source("TEST"), source("TRAIN")} {
		m, err := load(t, sources+layers+judges)
		require.NoError(t, err)
		assert.Equal(t, []string{"data float32[...]"}, describe(m.Inputs()))
		requireComputes(t, sources+layers+judges, 10, 0)
	}
	m, err := load(t, `layers { type: DATA top: "data" top: "label" transform_param { crop_size: 5 } }
layers { type: CONVOLUTION bottom: "data" top: "y" convolution_param { num_output: 1 kernel_size: 1 bias_term: false }
  blobs { num: 1 channels: 3 height: 1 width: 1 data: [1, 2, 3.5f] } }`)
	require.NoError(t, err)
	assert.Equal(t, []string{"data float32[batch,3,5,5]"}, describe(m.Inputs()))
}

func TestNames(t *testing.T) {
	m, err := load(t, input+layers)
	require.NoError(t, err)
	assert.Equal(t, []string{"y float32[1,1]"}, describe(m.Outputs()))
	assert.Contains(t, m.Weights(), "fc[1]")
	assert.Equal(t, []string{"w.caffemodel"}, m.Companions())

	stage, err := importFor(t, input+layers+`layer { type: "TanH" bottom: "y" top: "z" }`, 1, 2)
	require.NoError(t, err)
	var computed []string
	for _, n := range stage.Graph.Nodes {
		if v := n.Output(); v.Name != "" && v.Constant() == nil {
			computed = append(computed, v.Name)
		}
	}
	assert.Equal(t, []string{"y@fc", "y", "z"}, computed)

	inPlace := input + `layer { type: "Power" bottom: "data" top: "data" power_param { shift: 1 } }`
	requireComputes(t, inPlace, 4, 5, 1, 10)
	stage, err = importFor(t, inPlace, 1, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"data"}, stage.Graph.OutputNames)
}

func TestOneMessageListsAllThatIsUnsupported(t *testing.T) {
	_, err := load(t, input+`
layer { name: "a" type: "Warp" bottom: "data" top: "a" warp_param { any { thing: 1 } } }
layer { name: "b" type: "InnerProduct" bottom: "a" top: "b" inner_product_param { num_output: 1 transposed: true } }
layer { name: "c" type: "Python" bottom: "b" top: "c" python_param { layer: "Proposal" } }
layers { name: "d" type: IM2COL bottom: "c" top: "d" }
layer { name: "e" type: "Warp" bottom: "d" top: "e" }`)
	assert.ErrorContains(t, err, `net.prototxt: the model uses what is not supported:
  the type Warp: layer "a", layer "e"
  the option transposed in inner_product_param (did you mean transpose?): layer "b"
  the Python layer Proposal: layer "c"
  the type Im2col: layer "d"`)
}

func TestAMisspeltBlockOfOptionsIsRefused(t *testing.T) {
	_, err := load(t,
		input+`layer { type: "Eltwise" bottom: ["data", "data"] top: "y" eltwize_param { operation: PROD } }`)
	assert.ErrorContains(t, err, "the option eltwize_param in layer (did you mean eltwise_param?)")
	// Caffe ignores the options of another type, however like the name is.
	elu := `layer { type: "ELU" bottom: "data" top: "y" relu_param { negative_slope: 2 } }`
	requireComputes(t, input+elu, 3, 4, 0, 9)
}

func TestUnknownFieldsAreRefusedWhereverTheyStand(t *testing.T) {
	const relu = `layer { type: "ReLU" bottom: "y" `
	for want, text := range map[string]string{
		"quantize in net":               `quantize: true`,
		"net_quantization_param in net": `net_quantization_param {}`,
		"stag in state":                 `state { stag: "deploy" }`,
		"quantization_param in layer":   relu + `top: "z" quantization_param { bw_layer_out: 8 } }`,
		"scale_param in relu_param":     relu + `top: "z" relu_param { scale_param {} } }`,
		"phas in exclude":               relu + `top: "z" exclude { phas: TRAIN } }`,
		"tpo in layer":                  relu + `tpo: "y" }`,
		"shap in input_param":           `layer { type: "Input" top: "more" input_param { shap { dim: 1 } } }`,
		"gain in filler": `layer { type: "Bias" bottom: "y" top: "z"
			bias_param { filler { value: 1 gain: 2 } } }`,
		"Dropout with phase: TRAIN": `layer { type: "Dropout" bottom: "y" top: "z" phase: TRAIN }`,
	} {
		_, err := load(t, input+layers+text)
		assert.ErrorContains(t, err, want)
	}
	requireComputes(t, input+layers+`force_backward: true default_forward_type: FLOAT16
		layer { type: "Dropout" bottom: "y" top: "y" dropout_param { engine: CUDNN random_seed: 1 } }
		layer { type: "NovelLoss" bottom: "y" top: "loss" loss_weight: 2 novel_param { margin: 1 } }`, 5, 0)
}

func blobs(lists ...string) (text string) {
	for _, list := range lists {
		text += fmt.Sprintf("blobs { shape { dim: %d } data: [%s] } ", strings.Count(list, ",")+1, list)
	}
	return text
}

func TestNoBlobIsLeftUnused(t *testing.T) {
	for want, text := range map[string]string{
		"it takes 0 blobs": `name: "fc" type: "ReLU"`,
		"it takes 3 blobs": `type: "BatchNorm" batch_norm_param { use_global_stats: false } ` +
			blobs("0", "0", "0", "0", "0"),
		"it takes 5 blobs": `type: "BatchNorm" batch_norm_param { bias_filler {} } ` + blobs("0", "0", "0"),
	} {
		_, err := load(t, input+`layer { bottom: "data" top: "y" `+text+"}")
		assert.ErrorContains(t, err, want)
	}
	requireComputes(t, input+strings.ReplaceAll(layers, `"relu"`, `"fc"`), 5, 0)
}

func TestBatchNormOfNVIDIA(t *testing.T) {
	const mean, variance, count, gain, offset = "1, 2", "3, 15", "7", "2, 8", "10, 20"
	for _, options := range []string{"scale_bias: true use_global_stats: false", "scale_filler {}", "bias_filler {}"} {
		orders := []string{blobs(mean, variance, count, gain, offset), blobs(gain, offset, mean, variance, count)}
		for _, stored := range orders {
			norm := `layer { type: "BatchNorm" bottom: "data" top: "y" ` +
				`batch_norm_param { eps: 1 ` + options + "} " + stored + "}"
			requireComputes(t, input+norm, 12, 24, 9, 34)
		}
	}
}

func TestBatchNormInTheTrainingPhaseUsesTheBatch(t *testing.T) {
	requireComputes(t, input+`layer { type: "BatchNorm" bottom: "data" top: "y" phase: TRAIN batch_norm_param { eps: 0 }
		blobs { shape { dim: 2 } data: [0, 0] } blobs { shape { dim: 2 } data: [1, 1] }
		blobs { shape { dim: 1 } data: 1 } }`, 1, -1, -1, 1)
}

func TestMistakesAreNamed(t *testing.T) {
	changed := func(from, to string) string { return strings.Replace(input+layers, from, to, 1) }
	for want, text := range map[string]string{
		`line 3: "layer" is never closed`:                 input + layers[:strings.Index(layers, "top")],
		`line 4: a string is never closed`:                changed(`"fc"`, `"fc`),
		`line 4: want a value for name, not "\u201c"`:     changed(`"fc"`, `“fc”`),
		`line 8: want : or { after "num_output"`:          changed("num_output:", "num_output"),
		`line 8: num_output is "1.5", but must be`:        changed("num_output: 1", "num_output: 1.5"),
		`line 8: num_output is given twice`:               changed("num_output: 1", "num_output: 1 num_output: 1"),
		`line 3: want a layer, not "layr"`:                changed("layer", "layr"),
		`"fc" (InnerProduct) reads "dta", which nothing`:  changed(`bottom: "data"`, `bottom: "dta"`),
		`no weights for a layer of that name; did you`:    changed(`"fc"`, `"fc1"`),
		`it takes 1 blobs of weights, but`:                changed("num_output: 1", "num_output: 1 bias_term: false"),
		`its weights have shape [1,2], but its options a`: changed("num_output: 1", "num_output: 2"),
		`it cannot have 2 bottoms`:                        changed(`bottom: "y"`, `bottom: "y" bottom: "y"`),
		`it describes a solver`:                           `net: "train.prototxt" base_lr: 0.1`,
		`(V0) are not supported`:                          `layers { layer { name: "conv" } }`,
		`it is a web page`:                                "<!DOCTYPE html>",
		`the file is empty`:                               "",
		`nest past the limit`:                             strings.Repeat("a{", 1e6),
	} {
		_, err := importFor(t, text, 1, 2)
		assert.ErrorContains(t, err, want)
	}
}

func TestFindingTheWeights(t *testing.T) {
	dir, weights := t.TempDir(), weightsFile(t)
	deploy := write(t, dir, "deploy.prototxt", []byte(input+layers))
	other := write(t, dir, "other.prototxt", []byte(input+layers))
	_, err := Load(deploy, "")
	assert.ErrorContains(t, err, `layer "fc" (InnerProduct): it needs weights: give the .caffemodel with -weights`)
	only := write(t, dir, "trained.caffemodel", weights)
	assert.Equal(t, []string{only, ""}, []string{weightsBeside(deploy), weightsBeside(other)})
	second := write(t, dir, "other.caffemodel", weights[:len(weights)-3])
	assert.Equal(t, []string{"", second}, []string{weightsBeside(deploy), weightsBeside(other)})

	_, err = Load(other, "")
	assert.ErrorContains(t, err, "other.caffemodel: not a valid caffemodel: it is cut short")
	_, err = Load(only, "")
	assert.ErrorContains(t, err, "name the .prototxt as the model")
	_, err = Load(deploy, write(t, dir, "pointer", []byte("version https://git-lfs.github.com/spec/v1\n")))
	assert.ErrorContains(t, err, "Git LFS pointer")
}

// FuzzModel allows any error, but no panic and no invalid graph.
func FuzzModel(f *testing.F) {
	f.Add([]byte(input+layers), weightsFile(f))
	for kind, options := range map[string]string{
		"Convolution": "convolution_param { num_output: 1 kernel_size: 1 stride: 2 pad: 1 dilation: 1 " +
			"group: 1 axis: 1 }",
		"Deconvolution": "convolution_param { num_output: 1 kernel_size: 1 stride: 2 }",
		"Pooling":       `top: "mask" pooling_param { pool: MAX kernel_h: 2 kernel_w: 1 stride: 2 pad: 0 }`,
		"SPP":           "spp_param { pyramid_height: 2 }",
		"Reshape":       "reshape_param { shape { dim: [0, -1] } axis: 1 num_axes: 2 }",
		"Slice":         `top: "z" slice_param { axis: 2 slice_point: 1 }`,
		"Scale":         "scale_param { axis: 1 num_axes: 1 bias_term: true }",
		"Crop":          `bottom: "x" crop_param { axis: 1 offset: 0 }`,
		"Tile":          "tile_param { tiles: 2 }",
		"ArgMax":        "argmax_param { top_k: 2 out_max_val: 1 }",
		"Interp":        "interp_param { zoom_factor: 2 pad_beg: -1 }",
		"Upsample":      `bottom: "x" upsample_param { scale: 2 }`,
		"PriorBox": `bottom: "x" prior_box_param { min_size: 2 } }
			layer { type: "DetectionOutput" bottom: ["l", "c", "y"] top: "d"
			detection_output_param { num_classes: 2 keep_top_k: 3 } } layer { type: "DummyData" top: ["l", "c"]
			dummy_data_param { shape { dim: [1, 48] } shape { dim: [1, 24] } }`,
	} {
		net := `input: "x" input_dim: [1, 2, 3, 4] ` +
			`layer { name: "fc" type: "` + kind + `" bottom: "x" top: "y" ` + options + "}"
		f.Add([]byte(net), weightsFile(f))
	}
	f.Fuzz(func(t *testing.T, prototxt, weights []byte) {
		net, err := parseNet(prototxt)
		if err != nil {
			return
		}
		file, err := parseCaffemodel(weights, "weights")
		if err != nil {
			file = &caffemodel{}
		}
		m, err := assemble(net, file)
		if err != nil {
			return
		}
		r := stages.Request()
		for _, port := range m.Inputs() {
			typ := tensor.Type{DType: port.DType}
			for _, dim := range port.Dims {
				typ.Shape = append(typ.Shape, min(max(dim.Extent, 1), 8))
			}
			r.Inputs = append(r.Inputs, sym.TypeOf(typ))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if stage, err := m.Import(ctx, r); err == nil && stage.Graph != nil {
			require.NoError(t, stage.Graph.Verify())
		}
	})
}
