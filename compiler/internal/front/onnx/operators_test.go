package onnx

import (
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
)

// The backend tests and checks/opcases compare operators with outside references.
// These tests hold what neither can show.

func shaped(t *tensor.Tensor, shape ...int) *tensor.Tensor { return t.Reshaped(shape) }

var noise = stages.Noise

func TestIndexPastItsOwnAxisFailsTheRun(t *testing.T) {
	x, pair := noise(3, 2), shaped(int64s(0, 2), 1, 2)
	for op, inputs := range map[string][]*tensor.Tensor{
		"GatherND": given(x, pair), "GatherElements": given(x, pair),
		"ScatterND": given(x, pair, noise(1)), "ScatterElements": given(x, pair, noise(1, 2)),
	} {
		var axis []any
		if strings.HasSuffix(op, "Elements") {
			axis = []any{"axis", 1}
		}
		g := graphOf("x,i:int64", "y", opOf(op, "x,i", "y", axis...))
		if len(inputs) == 3 {
			g = graphOf("x,i:int64,u", "y", opOf(op, "x,i,u", "y", axis...))
		}
		_, _, err := interpret(t.Context(), modelOf(t, g), inputs...)
		assert.ErrorContains(t, err, "out of range", op)
	}
}

func TestLongTransformsMatchTheDefinition(t *testing.T) {
	m := modelOf(t, graphOf("x", "y", opOf("DFT", "x", "y")))
	for _, length := range []int{1, 400, 1024, 521, 2 * 521} { // direct, split, prime, and with a large prime factor
		x := noise(1, length, 2)
		got, _, err := interpret(t.Context(), m, x)
		require.NoError(t, err)
		for bin := 0; bin < length; bin += 37 {
			var want complex128
			for i := range length {
				want += complex(x.Float(2*i), x.Float(2*i+1)) * cmplx.Rect(1, -2*math.Pi*float64(i*bin)/float64(length))
			}
			distance := cmplx.Abs(complex(got[0].Float(2*bin), got[0].Float(2*bin+1)) - want)
			assert.InDelta(t, 0, distance, 1e-3, "bin %d of %d", bin, length)
		}
	}
}

func TestGraphsDoNotGrowWithTheInput(t *testing.T) {
	for name, c := range map[string]struct {
		model  *Model
		inputs func(size int) []*tensor.Tensor
	}{
		"NonMaxSuppression": {
			modelOf(t, graphOf("b,s,n:int64", "y", opOf("NonMaxSuppression", "b,s,n", "y"))),
			func(size int) []*tensor.Tensor { return given(noise(1, size, 4), noise(1, size, size), int64s(3)) },
		},
		"RoiAlign": {
			modelOf(t, graphOf("x,r,i:int64", "y", opOf("RoiAlign", "x,r,i", "y"))),
			func(size int) []*tensor.Tensor {
				return given(noise(1, 2, size, size), noise(size, 4), tensor.New(tensor.Int64, tensor.Shape{size}))
			},
		},
		"Det": {
			modelOf(t, graphOf("x", "y", opOf("Det", "x", "y"))),
			func(size int) []*tensor.Tensor { return given(noise(size, size)) },
		},
		"Unique": {
			modelOf(t, graphOf("x", "y", opOf("Unique", "x", "y", "axis", 0))),
			func(size int) []*tensor.Tensor { return given(noise(size, size)) },
		},
	} {
		nodes := func(size int) (count int) {
			_, stages, err := interpret(t.Context(), c.model, c.inputs(size)...)
			require.NoError(t, err, name)
			require.NoError(t, stages[0].Walk(func(g *graph.Graph) error { count += len(computing(g)); return nil }))
			return count
		}
		assert.Equal(t, nodes(5), nodes(40), name)
	}
}

func TestSuppressionRunsOnlyInItsFirstStage(t *testing.T) {
	m := modelOf(t, graphOf("b,s,n:int64", "y", opOf("NonMaxSuppression", "b,s,n", "y")))
	boxes := shaped(float32s(0, 0, 2, 2, 1, 1, 3, 3, 5, 5, 6, 6), 1, 3, 4)
	inputs := given(boxes, shaped(float32s(1, 3, 2), 1, 1, 3), int64s(9))
	stages := requireGives(t, m, inputs, shaped(int64s(0, 0, 1, 0, 0, 2), 2, 3))
	require.Len(t, stages, 2)
	assert.Contains(t, computing(stages[0]), "Loop")
	assert.NotContains(t, computing(stages[1]), "Loop")
}

func TestMatMulIntegerIsExactPastFloat32(t *testing.T) {
	const depth = 1001
	m := modelOf(t, graphOf("x:uint8", "y", opOf("MatMulInteger", "x,x", "y")))
	requireGives(t, m, given(vector(slices.Repeat([]uint8{255}, depth))), shaped(vector([]int32{255 * 255 * depth})))
}

func TestAttentionKeepsHiddenKeysHidden(t *testing.T) {
	g := graphOf("x,v,mask:bool", "y", opOf("Attention", "x,x,v,mask", "y", "softcap", 1.0))
	m, err := Parse(fileOf(t, 23, g), "")
	require.NoError(t, err)
	mask := shaped(vector([]bool{false, false, false, true}), 2, 2)
	inputs := given(noise(1, 1, 2, 3), shaped(float32s(5, 7), 1, 1, 2, 1), mask)
	requireGives(t, m, inputs, shaped(float32s(0, 7), 1, 1, 2, 1))
}

func TestUnidirectionalCrossAttentionIsRefused(t *testing.T) {
	attention := opOf("com.microsoft.MultiHeadAttention", "q,k,k", "y", "num_heads", 1, "unidirectional", 1)
	g := graphOf("q,k", "y", attention)
	opsets := []*onnxpb.Opset{{Domain: new("com.microsoft"), Version: new(int64(1))}}
	m, err := newModel(&onnxpb.Model{Graph: g, OpsetImport: opsets}, &externalFiles{})
	require.NoError(t, err)
	_, _, err = interpret(t.Context(), m, noise(1, 2, 4), noise(1, 3, 4))
	assert.ErrorContains(t, err, "a new key for each query, not 3 for 2")
}

func TestOldBatchNormalizationTrainsThoughItsStatisticsAreUnread(t *testing.T) {
	for _, c := range []struct {
		opset, isTest int
		outputs       string
		want          []float32
	}{{9, 0, "y,m,v,sm,sv", []float32{-1, 1}}, {9, 0, "y,,", []float32{2, 6}}, {6, 1, "y,m,v,sm,sv", []float32{2, 6}}} {
		norm := opOf("BatchNormalization", "x,one,zero,zero,one", c.outputs, "epsilon", 0.0, "is_test", c.isTest)
		if c.opset > 6 {
			norm.Attribute = norm.Attribute[:1]
		}
		m, err := Parse(fileOf(t, c.opset, graphOf("x,one,zero", "y", norm)), "")
		require.NoError(t, err)
		requireGives(t, m, given(shaped(float32s(2, 6), 2, 1), float32s(1), float32s(0)), shaped(vector(c.want), 2, 1))
	}
}

func TestOldClipOfIntegersMayOmitABound(t *testing.T) {
	g := graphOf("x:int64", "low,high", opOf("Clip", "x", "low", "min", 0.0), opOf("Clip", "x", "high", "max", 1.0))
	m, err := Parse(fileOf(t, 9, g), "")
	require.NoError(t, err)
	requireGives(t, m, given(int64s(-3, 5)), int64s(0, 5), int64s(-3, 1))
}

func TestRandomOperatorsFollowTheirDistributions(t *testing.T) {
	const count = 20000
	m := modelOf(t, graphOf("p", "normal,uniform,again,coin",
		opOf("RandomNormalLike", "p", "normal", "mean", 3.0, "scale", 2.0),
		opOf("RandomUniform", "", "uniform", "shape", []int{count}, "low", -1.0, "high", 5.0),
		opOf("RandomUniformLike", "p", "again", "low", -1.0, "high", 5.0),
		opOf("Bernoulli", "p", "coin")))
	got, _, err := interpret(t.Context(), m, vector(slices.Repeat([]float32{0.2}, count)))
	require.NoError(t, err)
	for i, want := range []struct{ mean, variance float64 }{{3, 4}, {2, 3}, {2, 3}, {0.2, 0.16}} {
		var sum, squares float64
		for k := range count {
			sum, squares = sum+got[i].Float(k), squares+math.Pow(got[i].Float(k)-want.mean, 2)
		}
		assert.InEpsilon(t, want.mean, sum/count, 0.05)
		assert.InEpsilon(t, want.variance, squares/count, 0.05)
	}
	assert.NotEqual(t, got[1].Data, got[2].Data)
}

func TestEinsumNamesWhatIsWrong(t *testing.T) {
	for equation, want := range map[string]string{
		"ij":       "1 terms for 2 inputs",
		"ijk,ij":   `term "ijk" does not fit input 0`,
		"ij,jk":    "has extent 2, but its label has 3",
		"ij,ij->k": "new or repeated label 'k'",
		"i1,ij":    "other than letters",
	} {
		m := modelOf(t, graphOf("x", "y", opOf("Einsum", "x,x", "y", "equation", equation)))
		_, _, err := interpret(t.Context(), m, noise(2, 3))
		assert.ErrorContains(t, err, want)
	}
}
