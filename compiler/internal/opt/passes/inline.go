package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
	"github.com/nnc/nnc/compiler/internal/opt/decide"
	"github.com/nnc/nnc/compiler/internal/opt/kind"
)

// inlineFunctions opens the model's own functions, where so advised. One that is kept is compiled on its own.
func inlineFunctions(c *Config, g *graph.Graph) error {
	return inlineAdvised(c, g, func(n *graph.Node) (*decide.CallSite, bool) {
		if call, ok := n.Op.(graph.Call); ok {
			return &decide.CallSite{Family: kind.Function, BodyNodes: len(call.Body.Nodes)}, false
		}
		return nil, false
	})
}

// inlineComposites opens the composites that have no kernel, and the others where so advised.
func inlineComposites(c *Config, g *graph.Graph) error {
	return inlineAdvised(c, g, func(n *graph.Node) (*decide.CallSite, bool) {
		if !n.Info().Composite {
			return nil, false
		}
		site := &decide.CallSite{Family: kind.Normalization}
		var axes []int
		switch op := n.Op.(type) {
		case graph.Pad:
			return nil, true
		case graph.Softmax:
			axes, site.BodyNodes = []int{op.Axis}, 5
		case graph.Normalize:
			axes, site.BodyNodes = op.Axes, 6+2*oneIf(op.Centered)
		default:
			return nil, false
		}
		if n.Output().DType != tensor.Float32 {
			return nil, true
		}
		site.Inner = tensor.Permute(n.Output().Shape, axes).Usual().Count()
		site.OuterAxes = len(axes) > 0 && axes[len(axes)-1] != n.Output().Rank()-1
		return site, false
	})
}

// inlineAdvised expands the nodes for which describe says so, and asks about those that it describes.
func inlineAdvised(c *Config, g *graph.Graph, describe func(*graph.Node) (site *decide.CallSite, must bool)) error {
	isDescribed := func(n *graph.Node) bool {
		site, must := describe(n)
		return site != nil || must
	}
	if !slices.ContainsFunc(g.Nodes, isDescribed) {
		return nil
	}
	mapReaders := map[*graph.Value]int{}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if isMap(n) && v.Node != nil && v.Node.Info().Composite {
				mapReaders[v]++
			}
		}
	}
	return g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		site, inline := describe(n)
		if site != nil {
			for _, v := range n.Inputs {
				site.FusableInputs += oneIf(isMap(v.Node))
			}
			for _, v := range n.Outputs {
				site.Elements += usualCount(v)
				site.FusableUses += mapReaders[v]
			}
			decision, err := c.Decider.Inline(n.Label()+" ("+graph.OpName(n.Op)+")", site)
			if err != nil {
				graph.Failf("%w", err)
			}
			n.Sites, inline = append(n.Sites, decision.ID()), decision.Index == 1
		}
		if !inline {
			return nil
		}
		outputs := n.Op.(graph.Composite).Expand(b, n.Inputs)
		for _, v := range outputs {
			if v.Node != nil {
				v.Node.Sites = append(v.Node.Sites, n.Sites...)
			}
		}
		return outputs
	})
}

func isMap(n *graph.Node) bool {
	if n == nil {
		return false
	}
	_, ok := n.Op.(graph.Map)
	return ok
}
