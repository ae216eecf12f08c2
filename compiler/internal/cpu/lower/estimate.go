package lower

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// expectedRuns guesses how often each of a node's bodies runs.
func expectedRuns(n *graph.Node) float64 {
	const unknownTrips, mostTrips = 16, 1 << 16
	switch n.Op.(type) {
	case graph.If:
		return 0.5
	case graph.Loop:
		if limit := n.Inputs[0].Constant(); limit != nil && limit.Int(0) <= mostTrips {
			return max(limit.Float(0), 1)
		}
		return unknownTrips
	}
	return 1
}

// roughCycles estimates a node's time before any schedule is known.
func (l *lowerer) roughCycles(n *graph.Node) float64 {
	switch n.Op.(type) {
	case graph.Constant, graph.View, graph.Concat:
		return 0
	}
	if bodies := graph.Bodies(n.Op); bodies != nil {
		cycles := 0.0
		for _, body := range bodies {
			cycles += expectedRuns(n) * l.roughCyclesOf(body)
		}
		return cycles
	}
	flopsPerCycle := 2.0
	switch family := cgen.FamilyOf(n); {
	case cgen.KindOf(n) != cgen.Untuned:
		flopsPerCycle *= 1.8 * float64(l.decider.Target.Lanes)
		if cgen.IsInteger(n) && (family == decide.MatrixProduct || family == decide.Convolution) {
			flopsPerCycle *= 2
		}
	case family != decide.Other && n.Output().DType == tensor.Float32:
		flopsPerCycle *= float64(l.decider.Target.Lanes)
	}
	return callCycles + float64(cgen.Flops(n))/flopsPerCycle + float64(cgen.Traffic(n))/streamedBytesPerCycle
}

const (
	callCycles            = 30
	streamedBytesPerCycle = 32
)

func (l *lowerer) roughCyclesOf(g *graph.Graph) (cycles float64) {
	for _, n := range g.Nodes {
		cycles += l.roughCycles(n)
	}
	return cycles
}

// copyKey is the same for the equal bands of a layer.
type copyKey struct {
	label string
	flops int
}

func nodeKey(n *graph.Node) copyKey { return copyKey{n.Label(), cgen.Flops(n)} }

func countCopies(g *graph.Graph) map[copyKey]int {
	copies := map[copyKey]int{}
	for _, n := range g.Nodes {
		if cgen.KindOf(n).IsImage() {
			copies[nodeKey(n)]++
		}
	}
	return copies
}
