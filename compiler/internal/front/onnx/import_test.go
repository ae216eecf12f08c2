package onnx

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

func TestImportsShareTheirWeights(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float16} {
		w := tensorMessage("w", tensor.New(dtype, tensor.Shape{32, 64}))
		m := modelOf(t, withWeights(graphOf("x:"+dtype.String(), "y", opOf("Gemm", "x,w", "y", "transB", 1)), w))
		folder, weights := interp.NewFolder(), make([]*tensor.Tensor, 4)
		var imports sync.WaitGroup
		for i := range weights {
			imports.Go(func() {
				r := stages.Request(tensor.New(dtype, tensor.Shape{i + 1, 64}))
				r.Folder = folder
				stage, err := m.Import(t.Context(), r)
				if assert.NoError(t, err) {
					isProduct := func(n *graph.Node) bool { return n.Op == graph.MatMul{} }
					at := slices.IndexFunc(stage.Graph.Nodes, isProduct)
					weights[i] = stage.Graph.Nodes[at].Inputs[1].Constant()
				}
			})
		}
		imports.Wait()
		require.NotNil(t, weights[0])
		assert.Len(t, slices.Compact(weights), 1)
	}
}

func TestHalvesAreComputedInFloat32(t *testing.T) {
	m := modelOf(t, graphOf("h:float16,x", "y,r", opOf("Add", "h,h", "s"), opOf("Relu", "s", "y"),
		opOf("CastLike", "x,s", "c"), opOf("Cast", "c", "r", "to", 1)))
	inputs := given(tensor.Scalar(tensor.Float16, 1.5), float32s(2049))
	graphs := requireGives(t, m, inputs, tensor.Scalar(tensor.Float16, 3), float32s(2048))
	assert.Equal(t, []string{"cast", "add", "max", "cast", "cast", "cast"}, computing(graphs[0]))
}

func TestFunctionsBecomeCallsThatKnowTheirSources(t *testing.T) {
	scale := opOf("LeakyRelu", "x", "y", "alpha", 0.0)
	scale.Attribute[0].RefAttrName = proto.String("slope")
	f := functionOf("Leak", "x", "y", scale)
	f.Defaults = opOf("", "", "", "slope", 0.5).Attribute
	m := modelOf(t, graphOf("x", "a,b", opOf("local.Leak", "x", "a"), opOf("local.Leak", "x", "b", "slope", 0.25)), f)
	g := requireGives(t, m, given(float32s(-8)), float32s(-4), float32s(-2))[0]
	require.Equal(t, []string{"Call", "Call"}, computing(g))
	assert.Equal(t, []string{"b"}, g.Nodes[1].Sources)
	assert.Equal(t, []string{"b/y"}, graph.Bodies(g.Nodes[1].Op)[0].Outputs[0].Node.Sources)
}

func TestBadNodesAreNamed(t *testing.T) {
	constants := []*onnxpb.Node{
		constantOf("five", int64s(5)), constantOf("huge", int64s(1<<40, 1<<40)),
		constantOf("zero", int64s(0)), constantOf("far", int64s(1<<40)),
	}
	for want, n := range map[string]*onnxpb.Node{
		"cannot reshape float32[2,3] to [5]":         opOf("Reshape", "x,five", "y"),
		"input 1 is missing":                         opOf("Add", "x", "y"),
		"index 5 is out of range":                    opOf("Gather", "x,five", "y"),
		`attribute "axis" is of kind FLOAT, not INT`: opOf("Softmax", "x", "y", "axis", 1.0),
		`attribute "mode" is "mirror"`:               opOf("Pad", "x,four", "y", "mode", "mirror"),
		"element type float8e5m2 is not supported":   opOf("Cast", "x", "y", "to", 19),
		"past the limit of 64 GiB":                   opOf("ConstantOfShape", "huge", "y"),
		"elements is past the limit":                 opOf("Range", "zero,far,five", "y"),
		"sizes [5] do not add up":                    opOf("Split", "x,five", "y"),
		"the operator has no output 1":               opOf("Relu", "x", ",y"),
		"needs rank 3":                               opOf("LSTM", "x", "y"),
	} {
		nodes := append(slices.Clone(constants), constantOf("four", int64s(1, 1, 1, 1)), n)
		m := modelOf(t, graphOf("x", "y", nodes...))
		_, _, err := interpret(t.Context(), m, tensor.New(tensor.Float32, tensor.Shape{2, 3}))
		assert.ErrorContains(t, err, fmt.Sprintf(`node "y" (%s, opset 18): `, n.GetOpType()))
		assert.ErrorContains(t, err, want)
	}
}

// The fast kernels rely on these forms.
func TestOperatorsTakeTheirCheapForms(t *testing.T) {
	ones := func(name string, shape ...int) *onnxpb.Node {
		return constantOf(name, tensor.Of(shape, slices.Repeat([]float32{1}, tensor.Shape(shape).Count())))
	}
	steps := []*onnxpb.Node{
		constantOf("s", int64s(16, 1, 2)), opOf("Reshape", "x,s", "steps"), ones("w", 1, 3, 2), ones("r", 1, 3, 3),
	}
	for want, nodes := range map[string][]*onnxpb.Node{
		"Conv": {
			ones("w", 2, 3, 4, 4), opOf("ConvTranspose", "x,w", "y", "strides", []int{2, 2}, "pads", []int{1, 1, 1, 1}),
		},
		"":            {constantOf("s", float32s(1, 1, 2, 3)), opOf("Resize", "x,,s", "y")},
		"Pool mul":    {opOf("AveragePool", "x", "y", "kernel_shape", []int{3, 3}, "pads", []int{1, 1, 1, 1})},
		"Reduce":      {opOf("MaxPool", "x", "y", "kernel_shape", []int{4, 4})},
		"mul add":     {ones("p", 2), opOf("BatchNormalization", "x,p,p,p,p", "y")},
		"mul":         {ones("one"), opOf("Add", "one,one", "two"), opOf("Pow", "x,two", "y")},
		"MatMul Loop": append(steps, opOf("RNN", "steps,w,r", "y")),
	} {
		m := modelOf(t, graphOf("x", "y", nodes...))
		_, graphs, err := interpret(t.Context(), m, tensor.New(tensor.Float32, tensor.Shape{1, 2, 4, 4}))
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(computing(graphs[0]), " "))
	}
}

func TestSmallCasesWorkedByHand(t *testing.T) {
	line := func(elements ...float32) *tensor.Tensor {
		return tensor.Of(tensor.Shape{1, 1, len(elements)}, elements)
	}
	for name, c := range map[string]struct {
		operand *tensor.Tensor
		node    *onnxpb.Node
		want    *tensor.Tensor
	}{
		"transposed": {
			line(1, 10, 100), opOf("ConvTranspose", "x,k", "y", "strides", []int{2}),
			line(1, 10, 102, 20, 204, 40, 400),
		},
		"dilated": {
			line(1, 10),
			opOf("ConvTranspose", "x,k", "y", "strides", []int{2}, "dilations", []int{3}, "pads", []int{2, 0}),
			line(2, 10, 4, 20, 0, 40),
		},
		"ceil mode": {
			line(),
			opOf("AveragePool", "x", "y", "kernel_shape", []int{2}, "strides", []int{2},
				"ceil_mode", 1, "count_include_pad", 1),
			line(1.5, 4),
		},
		"linear": {
			float32s(1, 1, 2), opOf("Resize", "x,,k", "y", "mode", "linear"), line(1, 1.25, 1.75, 2.5, 3.5, 4),
		},
		"far reflected": {
			int64s(0, 0, 5, 0, 0, 1), opOf("Pad", "x,k", "y", "mode", "reflect"), line(2, 1, 2, 4, 2, 1, 2, 4, 2),
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := modelOf(t, graphOf("x", "y", constantOf("k", c.operand), c.node))
			requireGives(t, m, given(line(1, 2, 4)), c.want)
		})
	}
}

func BenchmarkParseAndImport(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		g := graphOf("v0", fmt.Sprint("v", count))
		for i := range count {
			node := opOf([]string{"Add", "MatMul"}[i%2], fmt.Sprintf("v%d,v%d", i, i/2), fmt.Sprint("v", i+1))
			g.Node = append(g.Node, node)
		}
		data, x := fileOf(b, 18, g), noise(4, 4)
		b.Run(fmt.Sprint(count, " nodes"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				m, err := Parse(slices.Clone(data), "")
				require.NoError(b, err)
				_, err = m.Import(b.Context(), stages.Request(x))
				require.NoError(b, err)
			}
		})
	}
}
