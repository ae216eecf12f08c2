package onnx

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func TestShapeArithmeticIsFolded(t *testing.T) {
	m := modelOf(t, graphOf("x", "y", opOf("Shape", "x", "s"), constantOf("order", int64s(1, 0)),
		opOf("Gather", "s,order", "r"), opOf("Reshape", "x,r", "y")))
	x := float32s(1, 2, 3, 4, 5, 6)
	graphs := requireGives(t, m, given(x.Reshaped(tensor.Shape{2, 3})), x.Reshaped(tensor.Shape{3, 2}))
	require.Len(t, graphs, 1)
	assert.Empty(t, computing(graphs[0]))
}

func TestAShapeThatIsAnInputNeedsNoRun(t *testing.T) {
	g := graphOf("x,s:int64", "y,t", opOf("Neg", "x", "n"), opOf("Expand", "n,s", "y"), opOf("Neg", "s", "t"))
	m := modelOf(t, g)
	graphs := requireGives(t, m, given(float32s(1), int64s(2)), float32s(-1, -1), int64s(-2))
	require.Len(t, graphs, 2)
	assert.Nil(t, graphs[0])
	assert.Equal(t, []string{"neg"}, computing(graphs[1]), "the known input is a constant from then on")
}

func TestStagesComputeNothingTwice(t *testing.T) {
	// The function holds both cuts, and reads its own values and the caller's after them.
	f := functionOf("F", "a", "y",
		opOf("Neg", "a", "n"), opOf("Floor", "n", "later"), opOf("ArgMin", "n", "i"),
		constantOf("zero", int64s(0)), opOf("Slice", "later,zero,i", "head"),
		opOf("Ceil", "head", "c"), opOf("ArgMin", "c", "j"), opOf("Slice", "c,zero,j", "y"))
	m := modelOf(t, graphOf("x", "y,a", opOf("Abs", "x", "a"), opOf("local.F", "a", "y")), f)
	graphs := requireGives(t, m, given(float32s(-1, 2, -3, 4)), float32s(-1, -2), float32s(1, 2, 3, 4))
	require.Len(t, graphs, 3)
	assert.Equal(t, []string{"abs", "neg", "Reduce"}, computing(graphs[0]))
	assert.Equal(t, []string{"floor", "ceil", "Reduce"}, computing(graphs[1]))
	assert.Empty(t, computing(graphs[2]))
}

func TestIfIsARegionWhereItCanBe(t *testing.T) {
	model := func(other *onnxpb.Node) *Model {
		then := graphOf("", "p", opOf("Neg", "x", "p"))
		return modelOf(t, graphOf("c:bool,x", "y",
			opOf("If", "c", "y", "then_branch", then, "else_branch", graphOf("", "p", other))))
	}
	yes, no, x := tensor.Scalar(tensor.Bool, 1), tensor.Scalar(tensor.Bool, 0), float32s(-1)

	graphs := requireGives(t, model(opOf("Identity", "x", "p")), given(no, x), x)
	assert.Equal(t, []string{"If"}, computing(graphs[0]))

	longer := model(opOf("Concat", "x,x", "p", "axis", 0))
	assert.Len(t, requireGives(t, longer, given(no, x), float32s(-1, -1)), 2)

	invalid := model(opOf("Concat", "x,x", "p", "axis", 3))
	requireGives(t, invalid, given(yes, x), float32s(1))
	_, _, err := interpret(t.Context(), invalid, no, x)
	assert.EqualError(t, err, `node "p" (Concat, opset 18): axis 3 is out of range for rank 1`)
}

// doubling returns a Loop that doubles x until it passes 10, and stacks the results.
func doubling(limit string) *onnxpb.Node {
	body := graphOf("i,c,v", "d,w,w",
		opOf("Add", "v,v", "w"), constantOf("ten", float32s(10)), opOf("Less", "w,ten", "d"))
	return opOf("Loop", limit+",,x", "y,all", "body", body)
}

func TestLoopsThatStopEarly(t *testing.T) {
	x, last, all := float32s(2), float32s(16), float32s(4, 8, 16).Reshaped(tensor.Shape{3, 1})

	graphs := requireGives(t, modelOf(t, graphOf("x", "y", doubling(""))), given(x), last)
	assert.Len(t, graphs, 1, "rows that nothing reads end no stage")

	bounded := modelOf(t, graphOf("x", "y,all", constantOf("m", int64s(50)), doubling("m")))
	graphs = requireGives(t, bounded, given(x), last, all)
	require.Len(t, graphs, 2)
	assert.Empty(t, computing(graphs[1]), "a loop with a small limit runs once")

	requireGives(t, modelOf(t, graphOf("x", "y,all", doubling(""))), given(x), last, all)
}

func growing(limit int64) *onnxpb.Graph {
	body := graphOf("i,c,v", "c,w", opOf("Concat", "v,x", "w", "axis", 0))
	return graphOf("x", "y", constantOf("m", int64s(limit)), opOf("Loop", "m,,x", "y", "body", body))
}

func TestALoopWhoseShapesChangeIsUnrolled(t *testing.T) {
	graphs := requireGives(t, modelOf(t, growing(2)), given(float32s(7)), float32s(7, 7, 7))
	assert.Equal(t, []string{"Concat", "Concat"}, computing(graphs[0]))
}

func TestImportCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := interpret(ctx, modelOf(t, growing(math.MaxInt64)), float32s(7))
	assert.ErrorIs(t, err, context.Canceled)
}
