package lower

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/cpu/schedule"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// This file holds what a call needs besides its parameters when its extents are open.

// unlessEmpty returns tasks, or 0 in a run where the node's result has no elements.
func unlessEmpty(tasks sym.Int, n *graph.Node) sym.Int {
	return sym.Mul(tasks, sym.Min(n.Output().Count(), 1))
}

// guardAgainstEmptyInputs keeps from the plan any run in which a result must be made from no elements, as a sum over an
// empty axis is. Such a node needs another kernel, which it gets in a plan where that extent is a constant.
func guardAgainstEmptyInputs(n *graph.Node) {
	switch n.Op.(type) {
	case graph.Scatter, graph.Gather: // with no updates the first copies, and with no data the second fails
		return
	}
	results := n.Output().Count()
	for _, v := range n.Inputs {
		for _, extent := range v.Shape {
			emptiesResult := func(other sym.Int) bool { return sym.Same(other, extent) }
			isHarmless := extent.IsConst() || slices.ContainsFunc(n.Output().Shape, emptiesResult)
			if !isHarmless && !results.HasFactor(extent) {
				sym.Equal(extent, 0)
			}
		}
	}
}

// threads returns those that a call uses. The option was chosen for the usual shapes, so a call on open ones takes
// fewer threads when it has much less to do, and more when it has much more.
func (l *lowerer) threads(n *graph.Node, option *schedule.Option) sym.Int {
	var elements sym.Int
	for _, v := range slices.Concat(n.Outputs, n.Inputs) {
		if !v.Shape.IsConst() {
			elements = sym.Add(elements, v.Count())
		}
	}
	if elements.IsConst() || l.decider.Threads == 1 {
		return sym.Of(option.Threads)
	}
	usual := elements.Usual()
	share := int(float64(usual)*kind.CyclesWorthAThread/(option.Cycles*float64(option.Threads))) + 1
	if option.Threads > 1 {
		share = min(share, max(usual/(option.Threads-1), 1))
	} else {
		share = max(share, 2*usual)
	}
	return sym.Min(sym.Add(sym.Div(elements, share), 1), l.decider.Threads)
}
