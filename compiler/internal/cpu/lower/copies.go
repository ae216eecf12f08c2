package lower

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// copyKey is the same for the equal bands of a layer.
type copyKey struct {
	label string
	flops int
}

func nodeKey(n *graph.Node) copyKey { return copyKey{n.Label(), kind.Flops(n)} }

func countCopies(g *graph.Graph) map[copyKey]int {
	copies := map[copyKey]int{}
	for _, n := range g.Nodes {
		if kind.IsImage(n) {
			copies[nodeKey(n)]++
		}
	}
	return copies
}
