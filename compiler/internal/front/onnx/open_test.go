package onnx

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/front/onnx/onnxpb"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/test/stages"
	"github.com/nnc/nnc/internal/testenv"
)

// withCommonValues makes a model of x [batch, 2, length]. Its nodes may also read a few constants, and x's shape.
func withCommonValues(t *testing.T, nodes ...*onnxpb.Node) *Model {
	g := graphOf("x", "y",
		opOf("Shape", "x", "shape"), opOf("Gather", "shape,0", "batch"), opOf("Gather", "shape,2", "length"),
		opOf("Cast", "length", "real", "to", 1), opOf("Less", "x,half", "mask"))
	g.Node = append(g.Node, nodes...)
	for name, x := range map[string]*tensor.Tensor{
		"0": int64s(0), "1": int64s(1), "2": int64s(2), "5": int64s(5), "-1": int64s(-1), "end": int64s(math.MaxInt64),
		"half": float32s(0.5), "kernel": noise(2, 2, 3),
	} {
		g.Initializer = append(g.Initializer, tensorMessage(name, x))
	}
	return modelOf(t, g)
}

func isBatchOrLength(_, axis int) bool { return axis != 1 }

// A model needs a plan for each way through its guards, so these lists hold what real exports must not add to.
func TestExtentsStayOpen(t *testing.T) {
	type nodes = []*onnxpb.Node
	stride, three := []int{2}, []int{3}
	for name, c := range map[string]struct {
		nodes  nodes
		stages int
		guards string
	}{
		"view": {nodes{opOf("Concat", "batch,-1,length", "s", "axis", 0), opOf("Reshape", "x,s", "y")}, 1, ""},
		"expand with -1": {nodes{
			opOf("Concat", "batch,-1,length", "s", "axis", 0), opOf("Equal", "s,-1", "kept"),
			opOf("Where", "kept,1,s", "to"), opOf("Expand", "length,to", "y"),
		}, 1, ""},
		"causal mask": {nodes{
			opOf("Concat", "length,length", "s", "axis", 0), opOf("ConstantOfShape", "s", "ones", "value", float32s(1)),
			opOf("Trilu", "ones,1", "y"),
		}, 1, ""},
		"positions": {nodes{opOf("Add", "batch,length", "total"), opOf("Range", "batch,total,1", "y")}, 1, ""},
		"ceiling in floats": {nodes{
			opOf("Mul", "real,half", "h"), opOf("Ceil", "h", "up"), opOf("Cast", "up", "n", "to", 7),
			opOf("ConstantOfShape", "n", "y"),
		}, 1, "length <= 8388608"},
		"first five":   {nodes{opOf("Slice", "x,0,5,2", "y")}, 1, ""},
		"every other":  {nodes{opOf("Slice", "x,0,end,2,2", "y")}, 1, ""},
		"last":         {nodes{opOf("Slice", "x,-1,end,2", "y")}, 1, "length >= 1"},
		"uneven split": {nodes{opOf("Split", "x", "a,b,y", "axis", 2, "num_outputs", 3)}, 1, ""},
		"computed pads": {nodes{
			opOf("Sub", "length,5", "over"), opOf("Max", "over,0", "p"), opOf("Concat", "p,p", "pads", "axis", 0),
			opOf("Pad", "x,pads,,2", "y"),
		}, 1, ""},
		"same padding": {
			nodes{opOf("Conv", "x,kernel", "y", "strides", stride, "auto_pad", "SAME_UPPER")}, 1, "length >= 1",
		},
		"transposed": {nodes{opOf("ConvTranspose", "x,kernel", "y", "strides", stride)}, 1, ""},
		"pool that rounds up": {nodes{
			opOf("AveragePool", "x", "y", "kernel_shape", three, "strides", stride, "ceil_mode", 1),
		}, 1, "length >= 2"},
		"doubled": {nodes{constantOf("s", float32s(1, 1, 2)), opOf("Resize", "x,,s", "y", "mode", "linear")}, 1, ""},
		"resized to a shape": {nodes{
			opOf("Add", "length,5", "n"), opOf("Concat", "batch,2,n", "s", "axis", 0), opOf("Resize", "x,,,s", "y"),
		}, 1, "length >= 1"},
		"running sum": {nodes{opOf("CumSum", "x,2", "y")}, 1, ""},
		"best five":   {nodes{opOf("Min", "length,5", "k"), opOf("TopK", "x,k", "y,places")}, 1, ""},
		"recurrent": {nodes{
			opOf("Transpose", "x", "steps", "perm", []int{2, 0, 1}), constantOf("w", noise(2, 8, 2)),
			opOf("LSTM", "steps,w,w", "y", "direction", "bidirectional"),
		}, 1, ""},
		"quantised product": {nodes{
			opOf("DynamicQuantizeLinear", "x", "q,scale,zero"),
			opOf("Transpose", "q", "turned", "perm", []int{0, 2, 1}),
			opOf("MatMulInteger", "q,turned,zero,zero", "y"),
		}, 1, ""},
		"assignment through a mask and its negation": {nodes{
			opOf("NonZero", "mask", "in"), opOf("Transpose", "in", "inside"), opOf("GatherND", "x,inside", "picked"),
			opOf("Expand", "mask,shape", "again"), opOf("NonZero", "again", "in2"), opOf("Transpose", "in2", "inside2"),
			opOf("Neg", "picked", "n"), opOf("ScatterND", "x,inside2,n", "changed"), opOf("Not", "mask", "rest"),
			opOf("NonZero", "rest", "out"), opOf("Transpose", "out", "outside"),
			opOf("GatherND", "changed,outside", "y"),
		}, 2, ""},
		"predicted duration": {nodes{
			opOf("ReduceSum", "x", "sum", "keepdims", 0), opOf("Cast", "sum", "frames", "to", 7),
			opOf("Range", "0,frames,1", "r"), opOf("Mul", "frames,2", "samples"), opOf("Tile", "r,samples", "y"),
		}, 2, "size0_0 >= 0"},
	} {
		t.Run(name, func(t *testing.T) {
			m, x := withCommonValues(t, c.nodes...), noise(3, 2, 11)
			path, _, err := stages.Take(t.Context(), m, isBatchOrLength, x)
			require.NoError(t, err)
			assert.Len(t, path.Stages, c.stages)
			assert.Equal(t, c.guards, strings.NewReplacer("x0_0", "batch", "x0_2", "length").Replace(
				strings.Join(path.Guards(), "; ")))

			trial := stages.Trial{Model: m, IsOpen: isBatchOrLength, Random: rand.New(rand.NewPCG(1, 2))}
			assert.NoError(t, trial.Around(t.Context(), given(x), 6, 12))
			assert.Positive(t, trial.Served)
		})
	}
}

func TestAnEmptyPartIsIgnoredOnlyBesideOthersThatAreNot(t *testing.T) {
	m := modelOf(t, graphOf("a,b", "y", opOf("Concat", "a,b", "y", "axis", 0)))
	path, _, err := stages.Take(t.Context(), m, stages.AllOpen, noise(2, 0), noise(1, 3))
	require.NoError(t, err)
	_, err = path.Run(t.Context(), noise(2, 0), noise(1, 0))
	assert.ErrorIs(t, err, stages.ErrOffPath)
}

// randomArithmetic returns nodes that calculate the integers "p" and "q" from a shape, partly in floats.
func randomArithmetic(r *rand.Rand) (nodes []*onnxpb.Node) {
	pools := [2][]string{{"batch", "2", "5", "-1", "length"}, {"half", "three", "tenth", "real"}}
	nodes = append(nodes, constantOf("three", float32s(3)), constantOf("tenth", float32s(0.1)))
	// Each node reads the latest value of a kind, so that most of them bear on the results.
	latest := func(kind int) string { return pools[kind][len(pools[kind])-1] }
	pick := func(kind int) string { return pools[kind][r.IntN(len(pools[kind]))] }
	oneOf := func(names string) string { return namesIn(names)[r.IntN(len(namesIn(names)))] }
	for i := range 2 + r.IntN(5) {
		kind, name := r.IntN(2), fmt.Sprint("v", i)
		pair := []string{latest(kind) + "," + pick(kind), pick(kind) + "," + latest(kind)}[r.IntN(2)]
		switch choice := r.IntN(8); {
		case choice <= 1:
			nodes = append(nodes, opOf(oneOf("Less,Equal,GreaterOrEqual"), pair, name+"?"),
				opOf("Where", name+"?,"+pick(kind)+","+pick(kind), name))
		case choice == 2:
			nodes = append(nodes, opOf(oneOf([]string{"Neg,Abs", "Floor,Ceil,Neg"}[kind]), latest(kind), name))
		case choice == 3:
			nodes = append(nodes, opOf("Cast", latest(1-kind), name, "to", []int{7, 1}[kind]))
		default:
			nodes = append(nodes, opOf(oneOf("Add,Sub,Mul,Div,Div,Mod,Min,Max"), pair, name))
		}
		pools[kind] = append(pools[kind], name)
	}
	return append(nodes, opOf("Identity", latest(0), "p"), opOf("Cast", latest(1), "q", "to", 7))
}

func TestRandomArithmeticOnShapes(t *testing.T) {
	readers := [][]*onnxpb.Node{
		{opOf("Range", "a,b,2", "y")},
		{opOf("Range", "a,b,-1", "y")},
		{opOf("Slice", "x,a,b,2", "y")},
		{opOf("Slice", "x,a,b,2,-1", "y")},
		{opOf("Concat", "a,b", "s", "axis", 0), opOf("Pad", "x,s,,2", "y")},
		{opOf("Concat", "a,b", "s", "axis", 0), opOf("Pad", "x,s,,2", "y", "mode", "reflect")},
		{opOf("Concat", "a,b,-1", "s", "axis", 0), opOf("Reshape", "x,s", "y")},
		{opOf("Concat", "a,1,b", "s", "axis", 0), opOf("Expand", "x,s", "y")},
	}
	served, seeds := 0, testenv.Pick(400, 4000)
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		nodes := append(randomArithmetic(r), constantOf("low", int64s(-40)), constantOf("high", int64s(40)),
			opOf("Clip", "p,low,high", "a"), opOf("Clip", "q,low,high", "b"))
		m := withCommonValues(t, append(nodes, readers[seed%len(readers)]...)...)
		trial := stages.Trial{Model: m, IsOpen: isBatchOrLength, Random: r}
		assert.NoError(t, trial.Around(t.Context(), given(noise(3, 2, 2+r.IntN(9))), 2, 8), "seed %d", seed)
		served += trial.Served
	}
	assert.Greater(t, served, seeds)
}
