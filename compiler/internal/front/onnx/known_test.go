package onnx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestUnknownAttributesAreRefusedByName(t *testing.T) {
	for want, n := range map[string]*onnxpb.Node{
		`"alhpa" of Elu (opset 18) (did you mean "alpha"?): node "y"`: opOf("Elu", "x", "y", "alhpa", 2.0),
		`"axes" of ReduceMax (opset 18), which exists only up to opset 17`: opOf(
			"ReduceMax", "x", "y", "axes", []int{0}),
		`"saturate" of Cast (opset 18), which exists only from opset 19`: opOf(
			"Cast", "x", "y", "to", 1, "saturate", 1),
		`"exact" of com.microsoft.Gelu`: opOf(
			"com.microsoft.Gelu", "x", "y", "exact", 1),
		`"alpha" is given twice`: opOf(
			"Elu", "x", "y", "alpha", 1.0, "alpha", 2.0),
	} {
		never := opOf("If", "no", "z", "then_branch", graphOf("", "y", n), "else_branch", graphOf("", "x"))
		for _, file := range [][]byte{
			fileOf(t, 18, graphOf("x", "y", n)),
			fileOf(t, 18, graphOf("x", "z", constantOf("no", tensor.Of(nil, []bool{false})), never)),
			fileOf(t, 18, graphOf("x", "z", opOf("local.F", "x", "z")), functionOf("F", "x", "y", n)),
		} {
			_, err := Parse(file, "")
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestACallHasItsFunctionsAttributes(t *testing.T) {
	leak := opOf("LeakyRelu", "x", "y", "alpha", 0.0)
	leak.Attribute[0].RefAttrName = proto.String("slope")
	f := functionOf("Leak", "x", "y", leak)
	f.Attribute = []string{"inplace"}
	call := opOf("local.Leak", "x", "y", "slope", 0.5, "inplace", 1, "__note", "by a tool")
	requireGives(t, modelOf(t, graphOf("x", "y", call), f), given(float32s(-8)), float32s(-4))

	_, err := Parse(fileOf(t, 18, graphOf("x", "y", opOf("local.Leak", "x", "y", "slop", 0.5)), f), "")
	assert.ErrorContains(t, err, `attribute "slop" of local.Leak (opset 1) (did you mean "slope"?)`)
	_, _, err = interpret(t.Context(), modelOf(t, graphOf("x", "y", leak)), float32s(1))
	assert.ErrorContains(t, err, `attribute "alpha" refers to "slope", but is not in a function`)
}

func TestAttributesOfMissingVariantsAreRefused(t *testing.T) {
	for want, n := range map[string]*onnxpb.Node{
		`"is_test" is 0`: opOf("Dropout", "x", "y", "is_test", 0),
		`"v_quant_type" is "PER_TENSOR"`: opOf("com.microsoft.GroupQueryAttention", "x", "y",
			"v_quant_type", "PER_TENSOR"),
	} {
		m, err := Parse(fileOf(t, 6, graphOf("x", "y", n)), "")
		require.NoError(t, err)
		_, _, err = interpret(t.Context(), m, float32s(1))
		assert.ErrorContains(t, err, want)
	}
}

func TestBatchStatisticsThatAreNotSpatial(t *testing.T) {
	norm := opOf("BatchNormalization", "x,one,zero,zero,one", "y,m,v", "epsilon", 0.0, "spatial", 0)
	m, err := Parse(fileOf(t, 7, graphOf("x,one,zero", "y", norm)), "")
	require.NoError(t, err)
	inputs := given(shaped(float32s(2, 50, 6, 10), 2, 1, 2), shaped(float32s(1, 1), 1, 2), shaped(float32s(0, 0), 1, 2))
	requireGives(t, m, inputs, shaped(float32s(-1, 1, 1, -1), 2, 1, 2))
}

func TestAttentionWithAScaleOfZeroAverages(t *testing.T) {
	m, err := Parse(fileOf(t, 23, graphOf("x", "y", opOf("Attention", "x,x,x", "y", "scale", 0.0))), "")
	require.NoError(t, err)
	requireGives(t, m, given(shaped(float32s(2, 6), 1, 1, 2, 1)), shaped(float32s(4, 4), 1, 1, 2, 1))
}
