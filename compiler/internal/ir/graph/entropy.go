package graph

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Entropy has no inputs, and gives a new uint64 from the system each time that it runs. It is
// not a function of its inputs, so it must not be folded, nor computed twice. Stream tells one from another.
type Entropy struct {
	Stream     int
	CountsRuns bool // it gives the number of runs before this one instead
}

// Infer implements Op.
func (Entropy) Infer(in []sym.Type) ([]sym.Type, error) {
	return result(tensor.Uint64, nil), arity(in, 0)
}

// IsRandom reports whether a node's operator is Random, or any in its bodies is.
func (n *Node) IsRandom() bool {
	hasRandom := func(body *Graph) bool { return slices.ContainsFunc(body.Nodes, (*Node).IsRandom) }
	return n.Info().Random || slices.ContainsFunc(Bodies(n.Op), hasRandom)
}

// FixEntropy turns each Entropy into a constant, so that two ways of running a graph can be compared.
func (g *Graph) FixEntropy() {
	_ = g.Walk(func(body *Graph) error {
		for _, n := range body.Nodes {
			if op, isEntropy := n.Op.(Entropy); isEntropy {
				n.Op = Constant{tensor.Of(nil, []uint64{uint64(op.Stream)})}
			}
		}
		return nil
	})
}
