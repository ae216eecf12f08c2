package kind

import (
	"github.com/nnc/nnc/compiler/internal/base/target"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// RoughCycles estimates a node's time before any schedule is known.
func RoughCycles(t *target.Target, n *graph.Node) float64 {
	switch n.Op.(type) {
	case graph.Constant, graph.View, graph.Concat:
		return 0
	}
	if bodies := graph.Bodies(n.Op); bodies != nil {
		cycles := 0.0
		for _, body := range bodies {
			cycles += ExpectedRuns(n) * RoughCyclesOf(t, body)
		}
		return cycles
	}
	if t.Device != nil {
		elements := Traffic(n) / n.Output().DType.Size()
		return deviceCallCycles + float64(Flops(n))/2 + deviceElementCycles*float64(elements)
	}
	return callCycles + float64(Flops(n))/flopsPerCycle(t, n) + StreamCycles(Traffic(n)) + interleavingCycles(n)
}

// interleavingCycles is for a Map that turns a few planes of floats into pixels of codes.
func interleavingCycles(n *graph.Node) float64 {
	const perElement, fewPlanes = 6, 4
	y := n.Output()
	if _, isMap := n.Op.(graph.Map); !isMap || y.Place == nil || y.Rank() < 3 || !graph.IsCode(y.DType) {
		return 0
	}
	if x := n.Inputs[0]; x.DType == y.DType || x.Place == nil || x.Place.IsContiguous(1) || !y.Place.IsContiguous(1) ||
		y.Shape[1].Usual() > fewPlanes {
		return 0
	}
	return perElement * float64(y.Shape.Usual().Count())
}

// RoughCyclesOf is RoughCycles for a whole graph.
func RoughCyclesOf(t *target.Target, g *graph.Graph) (cycles float64) {
	for _, n := range g.Nodes {
		cycles += RoughCycles(t, n)
	}
	return cycles
}

func flopsPerCycle(t *target.Target, n *graph.Node) float64 {
	family, rate := Of(n), float64(scalarFlopsPerCycle)
	f := &families[family]
	if f.vectorSpeedup > 0 && (family.IsTuned() || n.Output().DType == tensor.Float32) {
		rate *= f.vectorSpeedup * float64(t.Lanes)
	}
	if f.multipliesCodes && IsInteger(n) {
		rate *= 2
	}
	return rate
}

// ExpectedRuns guesses how often each of a node's bodies runs.
func ExpectedRuns(n *graph.Node) float64 {
	const unknownTrips, mostTrips = 16, 1 << 16
	switch n.Op.(type) {
	case graph.If:
		return 0.5
	case graph.Loop:
		if limit := n.Inputs[0].Constant(); limit != nil && limit.Int(0) <= mostTrips {
			return max(limit.Float(0), 1)
		}
		if limit, ok := graph.ProducedBy[graph.Numbers](n.Inputs[0]); ok && limit.Values[0].Usual() <= mostTrips {
			return float64(max(limit.Values[0].Usual(), 1))
		}
		return unknownTrips
	}
	return 1
}

// StreamCycles is the time to read or write bytes once, in order.
func StreamCycles(bytes int) float64 { return float64(bytes) / streamBandwidth }

// RoundTripShare is the time to store bytes and load them again, over that of so much arithmetic.
func RoundTripShare(bytes, flops int) float64 {
	return flopsPerMovedByte * float64(bytes) / float64(flops)
}

// CopiesPerSharedKernel is how many baked copies take about the room of the family's shared kernel.
func (f Family) CopiesPerSharedKernel() int { return families[f].sharing.copies }

// SharingSlowdown estimates the time that run-time extents add, as a fraction. It is loop overhead, so a short
// innermost loop feels it most.
func (f Family) SharingSlowdown(inner int) float64 {
	s := families[f].sharing
	return s.slowdown + s.overhead/float64(inner+8)
}
