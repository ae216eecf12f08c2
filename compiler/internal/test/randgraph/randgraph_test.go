package randgraph

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestCasesAreReproducible(t *testing.T) {
	for _, family := range Families {
		first, second := family.Generate(1), family.Generate(1)
		require.NoError(t, first.Graph.Verify())
		require.Equal(t, first.Graph.String(), second.Graph.String())
		require.Equal(t, first.Inputs, second.Inputs)
		require.NotEqual(t, first.Inputs, family.Generate(2).Inputs)
	}
}

func TestEveryOperatorAndTypeOccurs(t *testing.T) {
	seen := map[string]bool{}
	for _, family := range Families {
		if !slices.Contains([]string{"mixed", "regions", "extremes"}, family.Name) {
			continue
		}
		for seed := range uint64(300) {
			for _, n := range family.Generate(seed).Graph.Nodes {
				seen[graph.OpName(n.Op)], seen[n.Output().DType.String()] = true, true
				if op, ok := n.Op.(graph.Map); ok {
					seen[op.Expr[len(op.Expr)-1].Op.String()] = true
				}
			}
		}
	}
	want := []string{
		"Reduce", "Scan", "MatMul", "Conv", "Pool", "Concat", "Gather", "Scatter", "Sort",
		"Reshape", "Transpose", "Slice", "Broadcast", "If", "Loop", "Call", "Softmax", "Normalize", "Pad",
	}
	for op := graph.Add; op <= graph.Bitcast; op++ {
		want = append(want, op.String())
	}
	for dtype := tensor.Float32; dtype <= tensor.Uint64; dtype++ {
		want = append(want, dtype.String())
	}
	require.Empty(t, slices.DeleteFunc(want, func(name string) bool { return seen[name] }))
}

func TestCheckFindsOneWrongElement(t *testing.T) {
	c := Families[0].Generate(0)
	require.NoError(t, c.Check(c.Want))
	got := slices.Clone(c.Want)
	got[0] = &tensor.Tensor{Type: got[0].Type, Data: slices.Clone(got[0].Data)}
	last := got[0].Count() - 1
	got[0].SetFloat(last, got[0].Float(last)+0.005)
	require.ErrorContains(t, c.Check(got), "wrong in 1 elements")
}
