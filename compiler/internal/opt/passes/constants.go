package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// foldConstants evaluates the nodes whose inputs are all constants.
func foldConstants(c *Config, g *graph.Graph) error {
	return g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) (constants []*graph.Value) {
		if isFoldable(n) {
			for _, t := range c.Folder.Fold(n) {
				constants = append(constants, b.Constant(t))
			}
		}
		return constants
	})
}

func isFoldable(n *graph.Node) bool {
	_, isLeaf := n.Op.(graph.Constant)
	varies := func(v *graph.Value) bool { return !isConstant(v) }
	return !isLeaf && !slices.ContainsFunc(n.Inputs, varies) && !n.IsOpen()
}
