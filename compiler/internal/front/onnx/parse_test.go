package onnx

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/compiler/internal/front/modelfile"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestForeignFilesAreNamed(t *testing.T) {
	for contents, want := range map[string]string{
		"": "the file is empty",
		"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n": "Git LFS pointer",
		"\ufeff\r\n<!DOCTYPE html><html>":                                     "web page",
		"PK\x03\x04rest":                                                      "zip archive",
		"\x1c\x00\x00\x00TFL3rest":                                            "TensorFlow Lite",
		"just some words":                                                     "not an ONNX model",
	} {
		path := filepath.Join(t.TempDir(), "my model.onnx")
		require.NoError(t, os.WriteFile(path, []byte(contents), 0o644))
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
	}
}

func TestEveryCutOfAFileIsRefused(t *testing.T) {
	nodes := graphOf("x", "y", opOf("local.Twice", "x", "t"), opOf("Add", "t,w", "y"))
	g := withWeights(nodes, tensorMessage("w", float32s(1, 2)))
	data := fileOf(t, 18, g, functionOf("Twice", "x", "y", opOf("Add", "x,x", "y")))
	for length := range len(data) {
		_, err := Parse(slices.Clone(data[:length]), "")
		assert.Error(t, err, "the first %d bytes", length)
	}
}

func nestedIfs(depth int) *onnxpb.Graph {
	g := graphOf("", "x")
	for range depth {
		g = graphOf("", "y", opOf("If", "c", "y", "then_branch", g, "else_branch", graphOf("", "x")))
	}
	g.Input = graphOf("c:bool,x", "").Input
	return g
}

// callChain returns functions F0, F1, ..., each of which calls the next so many times.
func callChain(depth, calls int) []*onnxpb.Function {
	functions := []*onnxpb.Function{functionOf(fmt.Sprint("F", depth), "x", "y", opOf("Neg", "x", "y"))}
	for level := range depth {
		f := functionOf(fmt.Sprint("F", level), "v0", fmt.Sprint("v", calls))
		for i := range calls {
			f.Node = append(f.Node, opOf(fmt.Sprint("local.F", level+1), fmt.Sprint("v", i), fmt.Sprint("v", i+1)))
		}
		functions = append(functions, f)
	}
	return functions
}

func TestDamagedModelsAreRefused(t *testing.T) {
	weight := func(edit func(*onnxpb.Tensor)) []byte {
		w := tensorMessage("w", float32s(1, 2))
		edit(w)
		return fileOf(t, 18, withWeights(graphOf("", "w"), w))
	}
	callsF0 := graphOf("x", "y", opOf("local.F0", "x", "y"))
	for _, c := range []struct {
		want string
		file []byte
	}{
		{`node "a" is part of a cycle`, fileOf(t, 18, graphOf("", "a", opOf("Neg", "b", "a"), opOf("Neg", "a", "b")))},
		{
			`node "y" is part of a cycle`,
			fileOf(t, 18, graphOf("c", "y", opOf("If", "c", "y", "then_branch", graphOf("", "y")))),
		},
		{`node "y" reads "z", which nothing defines`, fileOf(t, 18, graphOf("x", "y", opOf("Add", "x,z", "y")))},
		{`nothing computes the output "y"`, fileOf(t, 18, graphOf("x", "y"))},
		{`"x" is defined twice`, fileOf(t, 18, graphOf("x", "x", opOf("Constant", "", "x")))},
		{"no outputs", fileOf(t, 18, graphOf("x", ""))},
		{"uses opset 99", fileOf(t, 99, graphOf("x", "x"))},
		{`initializer "w": float32[3] takes 12 bytes, but has 8`, weight(func(w *onnxpb.Tensor) { w.Dims[0] = 3 })},
		{"takes 2 elements, but has 1", weight(func(w *onnxpb.Tensor) { w.RawData, w.FloatData = nil, []float32{1} })},
		{"negative extent", weight(func(w *onnxpb.Tensor) { w.Dims = []int64{-1, -2} })},
		{"past the limit", weight(func(w *onnxpb.Tensor) { w.Dims = []int64{1 << 32, 1 << 32, 2} })},
		{`function "F0" calls itself`, fileOf(t, 18, callsF0, functionOf("F0", "x", "y", opOf("local.F0", "x", "y")))},
		{
			`function "F0": node "y" reads "z"`,
			fileOf(t, 18, callsF0, functionOf("F0", "x", "y", opOf("Neg", "z", "y"))),
		},
		{"nest past the limit of 64", fileOf(t, 18, callsF0, callChain(64, 1)...)},
		{"nest past the limit of 64", fileOf(t, 18, nestedIfs(64))},
		{"nest past the limit of 64", fileOf(t, 18, nestedIfs(5000))},
		{"past the limit of 1000000 nodes", fileOf(t, 18, callsF0, callChain(60, 2)...)},
		{"past the limit of 4000000 nodes, names and attributes", bytes.Repeat([]byte{0x42, 0}, modelfile.MaxFields+1)},
	} {
		_, err := Parse(c.file, "")
		assert.ErrorContains(t, err, c.want)
	}
}

func TestNestingUpToTheLimitWorks(t *testing.T) {
	x := float32s(3)
	requireGives(t, modelOf(t, nestedIfs(modelfile.MaxNesting-1)), given(tensor.Scalar(tensor.Bool, 1), x), x)
	m := modelOf(t, graphOf("x", "y", opOf("local.F0", "x", "y")), callChain(modelfile.MaxNesting-2, 1)...)
	requireGives(t, m, given(x), float32s(-3))
}

func TestOneMessageListsAllThatIsUnsupported(t *testing.T) {
	branch := graphOf("", "p", opOf("Frobnicate", "x", "p"))
	g := graphOf("x,words", "a,b,c,d,e",
		opOf("Frobnicate", "x", "a"), opOf("ai.onnx.ml.CastMap", "x", "b"), opOf("Gelu", "x", "c"),
		opOf("If", "x", "d", "then_branch", branch), opOf("local.F", "x", "e"))
	g.Input[1].Type.Tensor.ElemType = proto.Int32(14)
	_, err := Parse(fileOf(t, 13, g, functionOf("F", "x", "y", opOf("Odd\n", "x", "y"))), "")
	assert.EqualError(t, err, `the model uses what is not supported:
  operator Frobnicate (opset 13): node "a", node "p"
  operator ai.onnx.ml.CastMap (opset 0): node "b"
  operator Gelu (opset 13), which exists only from opset 20: node "c"
  operator Odd\n (opset 13): node "y"
  element type complex64: input "words"`)
}

func TestNodesMayBeOutOfOrderOrDead(t *testing.T) {
	m := modelOf(t, graphOf("x", "y", opOf("Neg", "t", "y"), opOf("Reshape", "x,x", "unused"), opOf("Abs", "x", "t")))
	requireGives(t, m, given(float32s(-1, 2)), float32s(-1, -2))
}

func TestAnInitializerThatIsListedAsAnInputIsAWeight(t *testing.T) {
	m := modelOf(t, withWeights(graphOf("w,x", "y", opOf("Add", "x,w", "y")), tensorMessage("w", float32s(10))))
	assert.Equal(t, []frontend.Port{{Name: "x", DType: tensor.Float32, AnyRank: true}}, m.Inputs())
	requireGives(t, m, given(float32s(1)), float32s(11))
}

func TestWeightsStayInTheFileBufferAtEveryAlignment(t *testing.T) {
	first, second := vector([]float64{1, 2, 3}), float32s(4, 5)
	for padding := range 8 {
		a, b := "a"+strings.Repeat("_", padding), "b"
		g := withWeights(graphOf("", a+","+b), tensorMessage(a, first), tensorMessage(b, second))
		data := fileOf(t, 18, g)
		m, err := Parse(data, "")
		require.NoError(t, err)
		requireGives(t, m, nil, first, second)
		for _, w := range m.main.weights {
			assert.Less(t, uint(address(w.Tensor().Data)-address(data)), uint(len(data)))
			assert.Zero(t, misalignment(w.Tensor().Data, w.DType.Size()))
		}
	}
}

func TestTensorsInEveryEncoding(t *testing.T) {
	decode := func(dtype tensor.DType, message *onnxpb.Tensor) []float64 {
		message.DataType, message.Dims = proto.Int32(codeOf(dtype)), []int64{2}
		data, err := proto.Marshal(message)
		require.NoError(t, err)
		_, decoded, err := DecodeTensor(data)
		require.NoError(t, err)
		require.Equal(t, dtype, decoded.DType)
		return []float64{decoded.Float(0), decoded.Float(1)}
	}
	assert.Equal(t, []float64{1, -2}, decode(tensor.Float16, &onnxpb.Tensor{Int32Data: []int32{0x3c00, 0xc000}}))
	assert.Equal(t, []float64{1, -2}, decode(tensor.BFloat16, &onnxpb.Tensor{Int32Data: []int32{0x3f80, 0xc000}}))
	assert.Equal(t, []float64{-128, 5}, decode(tensor.Int8, &onnxpb.Tensor{Int32Data: []int32{-128, 5}}))
	assert.Equal(t, []float64{4e9, 5}, decode(tensor.Uint32, &onnxpb.Tensor{Uint64Data: []uint64{4e9, 5}}))
	assert.Equal(t, []float64{0.1, 5}, decode(tensor.Float64, &onnxpb.Tensor{DoubleData: []float64{0.1, 5}}))
	assert.Equal(t, []float64{0, 1}, decode(tensor.Bool, &onnxpb.Tensor{RawData: []byte{0, 255}}))
}

func TestSparseInitializers(t *testing.T) {
	parse := func(indices *tensor.Tensor) (*Model, error) {
		g := graphOf("", "w")
		g.SparseInitializer = []*onnxpb.SparseTensor{
			{Values: tensorMessage("w", float32s(7, 8)), Indices: tensorMessage("", indices), Dims: []int64{2, 2}},
		}
		return Parse(fileOf(t, 18, g), "")
	}
	square := tensor.Shape{2, 2}
	for _, indices := range given(int64s(1, 2), int64s(0, 1, 1, 0).Reshaped(square)) {
		m, err := parse(indices)
		require.NoError(t, err)
		requireGives(t, m, nil, float32s(0, 7, 8, 0).Reshaped(square))
	}
	_, err := parse(int64s(1, 4))
	assert.ErrorContains(t, err, "index 4 lies outside")
}
