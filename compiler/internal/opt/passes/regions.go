package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// specializeRegions replaces an If on a constant by its branch, and moves the constant inputs of regions into their
// bodies, where they fold and where kernels can pack them.
func specializeRegions(c *Config, g *graph.Graph) error {
	return g.Rewrite(c.Folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
		if _, isIf := n.Op.(graph.If); isIf && n.Inputs[0].Constant() != nil {
			taken := graph.Bodies(n.Op)[1-n.Inputs[0].Constant().Int(0)]
			args := n.Inputs[1:]
			return b.Splice(bindConstants(c, b, taken, args), slices.DeleteFunc(slices.Clone(args), isConstant))
		}
		region, isRegion := n.Op.(graph.Region)
		if !isRegion || !slices.ContainsFunc(n.Inputs[region.Steering():], isConstant) {
			return nil
		}
		bodies, first := region.Bodies(), region.Steering()
		for i, body := range bodies {
			bodies[i] = bindConstants(c, b, body, n.Inputs[first:])
		}
		rest := slices.DeleteFunc(slices.Clone(n.Inputs[first:]), isConstant)
		return b.Node(region.WithBodies(bodies), slices.Concat(n.Inputs[:first], rest)...)
	})
}

func isConstant(v *graph.Value) bool { return v.Constant() != nil }

// bindConstants returns a copy of body that holds the constants among args, which stand for its last inputs.
func bindConstants(c *Config, outer *graph.Builder, body *graph.Graph, args []*graph.Value) *graph.Graph {
	b := outer.Nested(body.Name)
	inputs := make([]*graph.Value, len(body.Inputs))
	for i, v := range body.Inputs {
		if arg := i - (len(inputs) - len(args)); arg >= 0 && isConstant(args[arg]) {
			inputs[i] = b.Constant(args[arg].Constant())
			inputs[i].Name = args[arg].Name
		} else {
			inputs[i] = b.Input(v.Name, v.Type)
		}
	}
	bound := b.Finish(b.Splice(body, inputs), body.OutputNames)
	if err := specializeRegions(c, bound); err != nil {
		graph.Failf("%w", err)
	}
	return bound
}
