package arrange

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/band"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// statistics takes apart the normalisations that need all rows at once, and more than so many bytes. Their sums can
// then be made as bands pass, and their last pass can join the layers after it.
func (s *survey) statistics(goal int) []rewrite {
	var works []band.Work
	for at, step := range s.Steps {
		op, normalizes := graph.AsFused(step.Node).Anchor.(graph.Normalize)
		if normalizes && step.Rows == 0 && !step.IsOpen() && s.wholes[at].least > goal {
			works = append(works, inPasses(step.Work, op)...)
		} else {
			works = append(works, step.Work)
		}
	}
	if len(works) == len(s.Steps) {
		return nil
	}
	return []rewrite{{"statistics", works}}
}

func inPasses(w band.Work, op graph.Normalize) (passes []band.Work) {
	const float = tensor.Float32
	x, order := w.Inputs[0], w.Inputs[0].Place.Order()
	shape := slices.Clone(x.Shape)
	for _, axis := range op.Axes {
		shape[axis] = sym.Of(1)
	}
	pass := func(name string, op graph.Op, shape sym.Shape, in ...*graph.Value) *graph.Value {
		out := stored(x, sym.Ordered(shape, order))
		passes = append(passes, workOf(w.Name+" ("+name+")", w.Node, op, out, in...))
		return out
	}
	then := func(e graph.Expr, op graph.ScalarOp, other graph.Step) graph.Expr {
		e, result := slices.Clone(e), len(e)-1
		operand := e.Add(other)
		return append(e, graph.Step{Op: op, DType: float, Args: [3]int{result, operand}})
	}
	mean := graph.Reduce{Kind: graph.Mean, Axes: op.Axes}
	// The statistics follow the epilogue's own operands, which so keep their numbers.
	inputs, centring, centred, terms := slices.Clone(
		w.Inputs,
	), graph.Identity(
		float,
	), graph.Identity(
		float,
	), w.Inputs[:1:1]
	if op.Centered {
		centring, centred = then(centring, graph.Sub, graph.OperandStep(float, 1)),
			then(centred, graph.Sub, graph.OperandStep(float, len(inputs)))
		inputs = append(inputs, pass("mean", mean, shape, x))
		terms = append(terms, inputs[len(inputs)-1])
	}
	squares := pass("squares", graph.Map{Expr: then(centring, graph.Mul, centring[len(centring)-1])}, x.Shape, terms...)

	factor := then(graph.Identity(float), graph.Add, graph.LiteralStep(float, float64(float32(op.Epsilon))))
	factor = append(factor, graph.Step{Op: graph.Sqrt, DType: float, Args: [3]int{len(factor) - 1}})
	one, root := factor.Add(graph.LiteralStep(float, 1)), slices.IndexFunc(factor, isRoot)
	factor = append(factor, graph.Step{Op: graph.Div, DType: float, Args: [3]int{one, root}})
	scaled := then(centred, graph.Mul, graph.OperandStep(float, len(inputs)))
	inputs = append(inputs, pass("variance", graph.Fused{Anchor: mean, Arity: 1, Epilogue: factor}, shape, squares))

	last := graph.Map{Expr: scaled.Then(graph.AsFused(w.Node).Epilogue)}
	return append(passes, workOf(w.Name, w.Node, last, w.Output(), inputs...))
}

func isRoot(s graph.Step) bool { return s.Op == graph.Sqrt }
