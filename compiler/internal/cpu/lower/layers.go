package lower

import (
	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// layers tells a schedule's features how many others could share its kernel. The parts of a batch count once.
type layers struct {
	byLabel map[string]layer
	alike   map[likeness]int
	copies  map[string]int // the parts of a batch
}

type layer struct {
	likeness
	position int // among those that are alike, from 1
}

type likeness struct {
	family   kind.Family
	epilogue string
}

func listLayers(g *graph.Graph) layers {
	list := layers{map[string]layer{}, map[likeness]int{}, map[string]int{}}
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			if kind.IsImage(n) {
				list.copies[n.Label()]++
			}
			if _, isKnown := list.byLabel[n.Label()]; !isKnown && kind.IsTuned(n) {
				like := likeness{kind.Of(n), string(graph.AsFused(n).Epilogue.AppendKey(nil))}
				list.alike[like]++
				list.byLabel[n.Label()] = layer{like, list.alike[like]}
			}
		}
		return nil
	})
	return list
}

// place fills in where n stands among the model's layers.
func (l layers) place(n *graph.Node, loops *decide.Loops) {
	found := l.byLabel[n.Label()]
	loops.ModelLayers, loops.AlikeLayers = len(l.byLabel), l.alike[found.likeness]
	loops.AlikeLeft = loops.AlikeLayers - found.position
}
