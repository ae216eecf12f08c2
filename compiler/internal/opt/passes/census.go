package passes

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// A census is what the features of an edge need to know of the whole graph.
type census struct {
	families      map[kind.Family]int
	layers, flops int
	largestBytes  int // of a value that is computed
}

func takeCensus(c *Config, g *graph.Graph) census {
	s := census{families: map[kind.Family]int{}, flops: 1}
	if c.Decider.ShareKernels {
		return s // no advisor is asked
	}
	for _, n := range g.Nodes {
		if len(n.Inputs) > 0 {
			s.families[kind.Of(n)]++
			s.layers += oneIf(kind.IsTuned(n))
			s.flops += kind.Flops(n)
			for _, v := range n.Outputs {
				s.largestBytes = max(s.largestBytes, usualBytes(v))
			}
		}
	}
	return s
}

// place fills in where an edge stands among the graph's nodes.
func (s census) place(edge *decide.Edge) *decide.Edge {
	edge.Share = kind.RoundTripShare(edge.Bytes, s.flops)
	edge.AlikeProducers, edge.ModelLayers = s.families[edge.Producer], s.layers
	edge.LargestBytes = s.largestBytes
	return edge
}
