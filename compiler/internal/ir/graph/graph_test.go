package graph

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func floatType(shape ...int) sym.Type { return sym.Type{DType: tensor.Float32, Shape: sym.Dims(shape)} }

func TestInferRefuses(t *testing.T) {
	types := func(list ...sym.Type) []sym.Type { return list }
	half := sym.Type{DType: tensor.Float16, Shape: sym.Dims(2, 2)}
	indices := sym.Type{DType: tensor.Int64, Shape: sym.Dims(2)}
	for _, c := range []struct {
		op      Op
		in      []sym.Type
		message string
	}{
		{MatMul{}, types(floatType(2, 3), floatType(2, 3)), "cannot multiply"},
		{MatMul{}, types(half, half), "only stored"},
		{MatMul{}, nil, "takes 2 inputs"},
		{Reduce{Sum, []int{1, 1}}, types(floatType(2, 3)), "axes"},
		{Reduce{ArgMax, []int{0}}, types(floatType(0)), "one axis with elements"},
		{Concat{0}, types(floatType(2, 3), floatType(2, 4)), "cannot join"},
		{Gather{0}, types(floatType(2), floatType(2)), "indices"},
		{Scatter{Sum}, types(floatType(2), indices, floatType(2)), "cannot scatter"},
		{Reshape{sym.Dims(5)}, types(floatType(2, 3)), "cannot reshape"},
		{Transpose{[]int{0, 0}}, types(floatType(2, 3)), "not an order"},
		{Slice{sym.Ints(1), []int{2}, sym.Dims(3)}, types(floatType(5)), "cannot slice"},
		{Slice{sym.Ints(1), []int{math.MinInt}, sym.Dims(2)}, types(floatType(5)), "cannot slice"},
		{Broadcast{sym.Dims(4)}, types(floatType(2)), "cannot broadcast"},
		{Pad{sym.Ints(-1), sym.Ints(0)}, types(floatType(2), floatType()), "cannot pad"},
		{Conv{NewWindow(3), 1}, types(floatType(1, 2, 2), floatType(4, 2, 3)), "larger than the padded input"},
		{Conv{NewWindow(1), 2}, types(floatType(1, 2, 2), floatType(3, 1, 1)), "do not fit"},
		{Pool{NewWindow(0), Max}, types(floatType(1, 2, 2)), "does not fit"},
		{Map{Expr{OperandStep(tensor.Int64, 0), {Op: Exp, DType: tensor.Int64}}}, types(indices), "exp is not defined"},
		{Map{Identity(tensor.Float32)}, types(floatType(2), floatType(1, 2)), "differ in rank"},
		{Softmax{0}, types(indices), "takes floats"},
	} {
		_, err := c.op.Infer(c.in)
		require.ErrorContains(t, err, c.message, "%+v", c.op)
	}
}

func TestCatchTurnsOnlyBuildFailuresIntoErrors(t *testing.T) {
	b := NewBuilder("", nil)
	err := Catch(func() { b.Add(b.Input("x", floatType(2)), b.Input("y", floatType(3))) })
	require.ErrorContains(t, err, "do not broadcast")
	err = Catch(func() { b.Broadcast(b.Input("x", floatType(1)), sym.Dims(1<<40)) })
	require.ErrorContains(t, err, "past the limit")
	require.PanicsWithValue(t, "bug", func() { _ = Catch(func() { panic("bug") }) })
}

// tanhOfExp also builds a node that nothing reads.
func tanhOfExp() *Graph {
	b := NewBuilder("f", nil)
	x := b.Input("x", floatType(2))
	b.Apply(Neg, x)
	b.Sources = []string{"first"}
	y := b.Apply(Exp, x)
	b.Sources = []string{"second"}
	z := b.Apply(Tanh, y)
	z.Name = "z"
	return b.Finish([]*Value{z, z}, nil)
}

func TestRewriteCarriesUsesNamesAndSources(t *testing.T) {
	g := tanhOfExp()
	clone := g.Clone()
	require.NoError(t, g.Rewrite(nil, func(b *Builder, n *Node) []*Value {
		if n.Label() != "second" {
			return nil
		}
		return []*Value{b.Apply(Sigmoid, g.Inputs[0])}
	}))
	require.NoError(t, g.Verify())
	require.Equal(t, `graph "f"(%0: float32[2]) {
  %1: float32[2] = Map{sigmoid($0)}(%0)  // ["first" "second"]
  return %1, %1
}
`, g.String())
	require.Equal(t, "z", g.Outputs[0].Name)
	require.Equal(t, []int{1, 2}, []int{g.Inputs[0].Uses(), g.Outputs[0].Uses()})
	require.Equal(t, tanhOfExp().String(), clone.String())
}

func TestRewriteRefusesAnotherType(t *testing.T) {
	err := tanhOfExp().Rewrite(nil, func(b *Builder, n *Node) []*Value {
		return []*Value{b.Cast(n.Inputs[0], tensor.Int8)}
	})
	require.ErrorContains(t, err, `node "first": replacements are [int8[2]]`)
}

func TestVerifyFindsBrokenGraphs(t *testing.T) {
	for message, damage := range map[string]func(g *Graph){
		"read before it is computed": func(g *Graph) { slices.Reverse(g.Nodes) },
		"is not computed":            func(g *Graph) { g.Nodes = g.Nodes[:1] },
		"belongs to another node":    func(g *Graph) { g.Nodes = append(g.Nodes, g.Nodes[1]) },
		"outputs are":                func(g *Graph) { g.Outputs[0].Type = floatType(3) },
		"outside its storage": func(g *Graph) {
			g.Outputs[0].Place = &Place{g.Inputs[0], sym.Layout{Shape: sym.Dims(2), Strides: sym.Ints(2)}}
		},
	} {
		body := tanhOfExp()
		b := NewBuilder("outer", nil)
		g := b.Finish(b.Node(Call{Body: body}, b.Input("x", floatType(2))), nil)
		require.NoError(t, g.Verify())
		damage(body)
		require.ErrorContains(t, g.Verify(), message)
	}
}

func TestExprAppendSharesSteps(t *testing.T) {
	exp := Expr{OperandStep(tensor.Float32, 0), {Op: Exp, DType: tensor.Float32}}
	e := Identity(tensor.Float32)
	first, second := e.Append(exp, func(int) int { return 0 }), e.Append(exp, func(int) int { return 0 })
	e.Add(Step{Op: Mul, DType: tensor.Float32, Args: [3]int{first, second}})
	require.Equal(t, "t1=exp($0); mul(t1, t1)", e.String())
	_, isSingle := e.Single()
	require.False(t, isSingle)
	op, _ := exp.Single()
	require.Equal(t, Exp, op)
}

func TestDotKeepsNamesAsText(t *testing.T) {
	b := NewBuilder("g", nil)
	x := b.Input(`x\`, floatType())
	b.Sources = []string{"\"]\n&lt;é"}
	require.Equal(t, `digraph {
label="g"
node [shape=box]
n1 [shape=ellipse label="x\\"]
n1 -> n2 [label="float32[]"]
n2 [shape=box label="Map{add($0, $1)}\n\"]�&amp;lt;é\n2"]
n2 -> n3 [label="float32[]"]
n3 [shape=ellipse label="y"]
}
`, b.Finish([]*Value{b.Add(x, b.Scalar(x, 2))}, []string{"y"}).Dot())
}
