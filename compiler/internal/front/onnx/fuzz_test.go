package onnx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/interp"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// fuzzElements keeps the tensors that a fuzzed model is run on small.
const fuzzElements = 1 << 12

// exercise imports a model, and runs its first stage if that is cheap.
// Any error will do, but no panic and no invalid graph.
func exercise(t *testing.T, m *Model, inputs []*tensor.Tensor) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	stage, err := m.Import(ctx, stages.Request(inputs...))
	if err != nil || stage.Graph == nil {
		return
	}
	require.NoError(t, stage.Graph.Verify())
	errLarge := errors.New("large")
	if stage.Graph.Walk(func(g *graph.Graph) error {
		for _, n := range g.Nodes {
			if slices.ContainsFunc(n.Outputs, func(v value) bool { return v.Count().Fix() > fuzzElements }) {
				return errLarge
			}
		}
		return nil
	}) != nil {
		return
	}
	var args []*tensor.Tensor
	for _, place := range stage.Reads {
		args = append(args, inputs[place])
	}
	if outputs, err := interp.Run(ctx, stage.Graph, args); err == nil {
		declared := graph.TypesOf(stage.Graph.Outputs)
		require.True(t, slices.EqualFunc(declared, stages.Request(outputs...).Inputs, sym.Type.Equal))
	}
}

func FuzzModel(f *testing.F) {
	f.Add(fileOf(f, 18, nestedIfs(2)))
	f.Add(fileOf(f, 18, growing(2)))
	f.Add(fileOf(f, 11, graphOf("x", "y,all", doubling(""))))
	f.Add(fileOf(f, 18, graphOf("x", "y", opOf("local.F0", "x", "y")), callChain(2, 2)...))
	kernel := tensorMessage("w", tensor.New(tensor.Float32, tensor.Shape{1, 1, 1}))
	f.Add(fileOf(f, 9, withWeights(graphOf("x", "y", opOf("Conv", "x,w", "y", "pads", []int{1, 1})), kernel)))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(slices.Clone(data), "")
		if err != nil {
			return
		}
		var inputs []*tensor.Tensor
		for _, port := range m.Inputs() {
			inputs = append(inputs, tensor.New(port.DType, tensor.Shape{1, 1, 1}))
		}
		exercise(t, m, inputs)
	})
}

func FuzzTensor(f *testing.F) {
	listed := &onnxpb.Tensor{DataType: proto.Int32(10), Dims: []int64{1}, Int32Data: []int32{7}}
	for _, seed := range []*onnxpb.Tensor{tensorMessage("x", float32s(1, 2)), listed} {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		name, first, err := DecodeTensor(data)
		if err != nil {
			return
		}
		require.Len(t, first.Data, first.Bytes())
		encoded, err := EncodeTensor(name, first)
		require.NoError(t, err)
		_, second, err := DecodeTensor(encoded)
		require.NoError(t, err)
		require.True(t, first.Equal(second.Type) && bytes.Equal(first.Data, second.Data))
	})
}

// FuzzOperator gives any operator operands and attributes that are well formed, but that need make no sense for it.
func FuzzOperator(f *testing.F) {
	names := slices.Sorted(maps.Keys(operators))
	for i := range names {
		for seed := range uint64(4) {
			f.Add(uint(i), seed)
		}
	}
	f.Fuzz(func(t *testing.T, index uint, seed uint64) {
		r := rand.New(rand.NewPCG(seed, uint64(index)))
		n := opOf(names[index%uint(len(names))], "", []string{"y", "y,z"}[r.IntN(2)], wildAttributes(r)...)
		g := graphOf("", strings.Join(n.Output, ","), n)
		var inputs []*tensor.Tensor
		rank := r.IntN(5)
		for i := range 1 + r.IntN(4) {
			name, operand := fmt.Sprint("x", i), wildOperand(r, rank, i)
			if n.Input = append(n.Input, name); r.IntN(1+i) > 0 {
				g.Initializer = append(g.Initializer, tensorMessage(name, operand))
			} else {
				g.Input = append(g.Input, graphOf(name+":"+operand.DType.String(), "").Input...)
				inputs = append(inputs, operand)
			}
		}
		opset := 1 + r.Int64N(newestOpset)
		known := attributeNames(knownAttributes[names[index%uint(len(names))]], int(opset))
		n.Attribute = slices.DeleteFunc(n.Attribute, func(a *onnxpb.Attribute) bool {
			at := slices.Index(known, a.GetName())
			if at >= 0 {
				known = slices.Delete(known, at, at+1) // so that none is given twice
			}
			return at < 0
		})
		file := &onnxpb.Model{Graph: g, OpsetImport: []*onnxpb.Opset{{Domain: n.Domain, Version: &opset}}}
		data, err := proto.Marshal(file)
		require.NoError(t, err)
		if m, err := Parse(data, ""); err == nil {
			exercise(t, m, inputs)
		}
	})
}

func wildInteger(r *rand.Rand) int {
	if r.IntN(8) == 0 {
		return []int{math.MinInt64, -1 << 31, 1 << 30, 1 << 32, 1 << 62, math.MaxInt64}[r.IntN(6)]
	}
	return r.IntN(5) - 1
}

func wildOperand(r *rand.Rand, rank, position int) *tensor.Tensor {
	dtype, shape := tensor.Float32, make(tensor.Shape, rank)
	for axis := range shape {
		shape[axis] = []int{0, 1, 2, 2, 2, 2, 2, 4}[r.IntN(8)]
	}
	if position > 0 && r.IntN(2) == 0 {
		dtype, shape = tensor.Int64, []tensor.Shape{{}, {1}, {rank}, {2 * rank}}[r.IntN(4)]
	}
	if r.IntN(6) == 0 {
		dtype = tensor.Float32 + tensor.DType(r.IntN(int(tensor.Uint64)))
	}
	t := tensor.New(dtype, shape)
	for i := range t.Count() {
		t.SetInt(i, int64(wildInteger(r)))
	}
	return t
}

func wildAttributes(r *rand.Rand) (attributes []any) {
	numbers := "axis group blocksize size k to keepdims ceil_mode num_groups num_heads batch_dims antialias"
	for _, name := range strings.Fields(numbers) {
		if r.IntN(2) == 0 {
			attributes = append(attributes, name, wildInteger(r))
		}
	}
	length := 1 + r.IntN(2)
	lists := "axes perm kernel_shape kernel_shape strides dilations pads output_shape output_padding split shape"
	for _, name := range strings.Fields(lists) {
		if list := []int{wildInteger(r), wildInteger(r), wildInteger(r), wildInteger(r)}; r.IntN(4) == 0 {
			attributes = append(attributes, name, list[:length*(1+strings.Count(name, "pads"))])
		}
	}
	if r.IntN(4) == 0 {
		attributes = append(attributes, "mode", []string{"linear", "cubic", "reflect", "wrap"}[r.IntN(4)])
	}
	return attributes
}
