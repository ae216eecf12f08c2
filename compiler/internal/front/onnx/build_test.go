package onnx

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/base/snapshot"
	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// opOf makes a node. Inputs and outputs are separated by commas, and attributes alternate names with values.
func opOf(opType, inputs, outputs string, attributes ...any) *onnxpb.Node {
	n := &onnxpb.Node{OpType: &opType, Input: namesIn(inputs), Output: namesIn(outputs)}
	if dot := strings.LastIndex(opType, "."); dot >= 0 {
		n.Domain, n.OpType = proto.String(opType[:dot]), proto.String(opType[dot+1:])
	}
	for pair := range slices.Chunk(attributes, 2) {
		a := &onnxpb.Attribute{Name: proto.String(pair[0].(string))}
		switch x := pair[1].(type) {
		case int:
			a.Kind, a.I = onnxpb.Attribute_INT.Enum(), proto.Int64(int64(x))
		case float64:
			a.Kind, a.F = onnxpb.Attribute_FLOAT.Enum(), proto.Float32(float32(x))
		case string:
			a.Kind, a.S = onnxpb.Attribute_STRING.Enum(), &x
		case []int:
			a.Kind, a.Ints = onnxpb.Attribute_INTS.Enum(), convertAll[int64](x)
		case *tensor.Tensor:
			a.Kind, a.T = onnxpb.Attribute_TENSOR.Enum(), tensorMessage("", x)
		default:
			a.Kind, a.G = onnxpb.Attribute_GRAPH.Enum(), x.(*onnxpb.Graph)
		}
		n.Attribute = append(n.Attribute, a)
	}
	return n
}

func namesIn(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}

func constantOf(name string, t *tensor.Tensor) *onnxpb.Node {
	return opOf("Constant", "", name, "value", t)
}

// graphOf makes a graph of any shapes. An input is float32 unless it is written as name:type.
func graphOf(inputs, outputs string, nodes ...*onnxpb.Node) *onnxpb.Graph {
	g := &onnxpb.Graph{Node: nodes}
	for _, input := range namesIn(inputs) {
		name, typeName, _ := strings.Cut(input, ":")
		dtype, _ := tensor.ParseDType(cmp.Or(typeName, "float32"))
		typ := &onnxpb.Type{Tensor: &onnxpb.TensorType{ElemType: proto.Int32(codeOf(dtype))}}
		g.Input = append(g.Input, &onnxpb.ValueInfo{Name: &name, Type: typ})
	}
	for _, name := range namesIn(outputs) {
		g.Output = append(g.Output, &onnxpb.ValueInfo{Name: &name})
	}
	return g
}

func withWeights(g *onnxpb.Graph, weights ...*onnxpb.Tensor) *onnxpb.Graph {
	g.Initializer = weights
	return g
}

func functionOf(name, inputs, outputs string, nodes ...*onnxpb.Node) *onnxpb.Function {
	return &onnxpb.Function{
		Name: &name, Domain: proto.String("local"), Input: namesIn(inputs), Output: namesIn(outputs), Node: nodes,
	}
}

func fileOf(t testing.TB, opset int, g *onnxpb.Graph, functions ...*onnxpb.Function) []byte {
	opsets := []*onnxpb.Opset{
		{Version: proto.Int64(int64(opset))}, {Domain: proto.String("local"), Version: proto.Int64(1)},
	}
	opsets = append(opsets, &onnxpb.Opset{Domain: proto.String("com.microsoft"), Version: proto.Int64(1)})
	model := &onnxpb.Model{IrVersion: proto.Int64(9), Graph: g, Functions: functions, OpsetImport: opsets}
	data, err := proto.Marshal(model)
	require.NoError(t, err)
	return data
}

// Load reads the model at path. Weights in other files are mapped until Close, and must not change meanwhile.
func Load(path string) (*Model, error) {
	return Glance(func(files *snapshot.Snapshot) (*Model, error) { return LoadFrom(files, path) })
}

// Parse reads a model from data, which it keeps and rearranges.
// External weights lie beside path; if that is empty they are refused.
func Parse(data []byte, path string) (*Model, error) {
	return Glance(func(files *snapshot.Snapshot) (*Model, error) {
		external := &externalFiles{files: files, model: path}
		if path != "" {
			external.folder = filepath.Dir(path)
		}
		return parse(data, external)
	})
}

func modelOf(t testing.TB, g *onnxpb.Graph, functions ...*onnxpb.Function) *Model {
	m, err := Parse(fileOf(t, 18, g, functions...), "")
	require.NoError(t, err)
	return m
}

func float32s(elements ...float32) *tensor.Tensor { return vector(elements) }
func int64s(elements ...int64) *tensor.Tensor     { return vector(elements) }

// interpret runs a model with constant shapes. It also returns the graph of each stage,
// which is nil where nothing is computed.
func interpret(
	ctx context.Context, m *Model, inputs ...*tensor.Tensor,
) (outputs []*tensor.Tensor, graphs []*graph.Graph, err error) {
	path, outputs, err := stages.Take(ctx, m, nil, inputs...)
	return outputs, path.Graphs(), err
}

// requireGives checks a model's outputs exactly, and returns the graphs of its stages.
func requireGives(t *testing.T, m *Model, inputs []*tensor.Tensor, want ...*tensor.Tensor) []*graph.Graph {
	t.Helper()
	got, graphs, err := interpret(t.Context(), m, inputs...)
	require.NoError(t, err)
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, want[i].String(), got[i].String())
		for k := range want[i].Count() {
			require.Equal(t, want[i].Float(k), got[i].Float(k), "output %d, element %d", i, k)
		}
	}
	return graphs
}

func given(tensors ...*tensor.Tensor) []*tensor.Tensor { return tensors }

// computing lists a graph's operators other than constants and views. A Map of one operator goes by that one's name.
func computing(g *graph.Graph) (names []string) {
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case graph.Constant, graph.View:
		case graph.Map:
			single, _ := op.Expr.Single()
			names = append(names, single.String())
		default:
			names = append(names, graph.OpName(op))
		}
	}
	return names
}
