package onnx

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

func init() {
	defineMulti("If", 1, ifThenElse)
}

// ifThenElse keeps both branches if it can. They may differ in shape, though, and one that the inputs at hand never
// take may not even be valid for their shapes. Then the condition must be known, and only its branch is imported.
// So it is if the condition follows from shapes, which are then guarded.
func ifThenElse(b *builder, n *node) []value {
	condition := b.Cast(b.Single(n.input(0)), tensor.Bool)
	taken, other := n.subgraph("then_branch"), n.subgraph("else_branch")
	if _, isCalculated := b.Calculate(condition); !isCalculated {
		var results []binding
		if graph.Catch(func() { results = ifRegion(b, n, condition, taken, other) }) == nil {
			return n.results(results...)
		}
	}
	if b.Known(condition).Int(0) == 0 {
		taken = other
	}
	return n.results(n.runSubgraph(b.InLine(), taken)...)
}

func ifRegion(b *builder, n *node, condition value, branches ...*body) []binding {
	captured := valuesIn(n.scope.lookUpAll(slices.Concat(branches[0].captures, branches[1].captures))...)
	var graphs [2]*graph.Graph
	var results [2][]binding
	var args []value
	for i, branch := range branches {
		r := b.NewRegion(branch.name)
		for _, v := range captured {
			r.Pass(v)
		}
		results[i] = n.runSubgraph(r, branch)
		graphs[i], args = r.Finish(valuesIn(results[i]...), nil), r.Args
	}
	if !sameTypes(results[0], results[1], sym.Type.Same) {
		failf("%w", ops.ErrNotStatic)
	}
	op := graph.If{Then: graphs[0], Else: graphs[1]}
	return rebound(results[0], b.Node(op, append([]value{condition}, args...)...))
}
