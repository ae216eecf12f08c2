package program

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/internal/savedmodel/tfpb"
)

// Whether the answers are right is checked against TensorFlow, in checks/tensorflow. Here every op gets
// operands and attributes that mostly make no sense, and must refuse them or stay within its buffers.
func TestNoOperandsMakeAnOpPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shape := func() []int {
		extents := make([]int, random.IntN(4))
		for i := range extents {
			extents[i] = random.IntN(4)
		}
		return extents
	}
	constant := func() *savedmodel.Node {
		size := &tfpb.Shape{Dim: []*tfpb.Shape_Dim{{Size: random.Int64N(3)}}}
		tensor := &tfpb.Tensor{Dtype: tfpb.DataType_DT_INT32, TensorShape: size}
		for range 2 {
			tensor.IntVal = append(tensor.IntVal, random.Int32N(6)-2)
		}
		value := &tfpb.Attr{Value: &tfpb.Attr_Tensor{Tensor: tensor}}
		return &savedmodel.Node{Op: "Const", Attr: map[string]*tfpb.Attr{"value": value}}
	}
	accepted := 0
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(ops)), slices.Sorted(maps.Keys(splittingOps))) {
		if name == "VarHandleOp" || name == "VariableV2" {
			continue
		}
		for range 600 {
			node := &savedmodel.Node{Op: name, Attr: map[string]*tfpb.Attr{}}
			for _, attr := range []string{
				"axis", "num_split", "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask",
			} {
				node.Attr[attr] = &tfpb.Attr{Value: &tfpb.Attr_I{I: random.Int64N(5) - 1}}
			}
			graph := &savedmodel.Graph{Fetches: []savedmodel.Port{{Node: node}}}
			var feeds []features.Spec
			for i := range random.IntN(5) {
				input := constant()
				if random.IntN(i+2) == 0 {
					graph.Feeds = append(graph.Feeds, input)
					feeds = append(feeds, features.Spec{Type: features.Float32, Shape: shape()})
				} else {
					graph.Nodes = append(graph.Nodes, input)
				}
				node.Inputs = append(node.Inputs, savedmodel.Port{Node: input})
			}
			graph.Nodes = append(graph.Nodes, node)
			require.NotPanics(t, func() {
				if p, err := Compile(nil, graph, feeds); err == nil {
					_, _, run := p.Start()
					run()
					accepted++
				}
			}, name)
		}
	}
	require.Greater(t, accepted, 10000)
}
