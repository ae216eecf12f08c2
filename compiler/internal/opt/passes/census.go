package passes

import (
	"github.com/nnc/nnc/compiler/internal/cpu/cgen"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
)

// A processor does about this many operations in the time that it takes to store a byte and load it again.
const flopsPerMovedByte = 2

// A census is what the features of an edge need to know of the whole graph.
type census struct {
	families      map[decide.Family]int
	layers, flops int
}

func takeCensus(c *Config, g *graph.Graph) census {
	s := census{families: map[decide.Family]int{}, flops: 1}
	if c.Decider.ShareKernels {
		return s // no advisor is asked
	}
	for _, n := range g.Nodes {
		if len(n.Inputs) > 0 {
			s.families[cgen.FamilyOf(n)]++
			s.layers += oneIf(cgen.KindOf(n) != cgen.Untuned)
			s.flops += cgen.Flops(n)
		}
	}
	return s
}

// place fills in where an edge stands among the graph's nodes.
func (s census) place(edge *decide.Edge) *decide.Edge {
	edge.Share = flopsPerMovedByte * float64(edge.Bytes) / float64(s.flops)
	edge.AlikeProducers, edge.ModelLayers = s.families[edge.Producer], s.layers
	return edge
}
