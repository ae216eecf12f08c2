package onnx

import (
	"errors"

	"github.com/nnc/nnc/compiler/internal/front/ops"
	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// runSubgraph imports one of n's subgraphs, given the region's own bindings for its inputs.
func (n *node) runSubgraph(r *region, g *body, inputs ...binding) []binding {
	if len(inputs) != len(g.inputs) {
		failf("the graph %q takes %d inputs, not %d", g.name, len(g.inputs), len(inputs))
	}
	names := make(map[string]binding, len(g.lastRead))
	for i, name := range g.inputs {
		names[name] = inputs[i]
	}
	for _, name := range g.captures {
		names[name] = n.scope.lookUp(name).mapped(r.Pass)
	}
	return run(r.Builder, g, n.scope.frame, names)
}

// regionOrInLine tries the first way to import a node, and takes the second if a shape inside is not static.
// Inside a region the second way is tried only if retry is set, since a stage cannot end there either.
func regionOrInLine(b *builder, retry bool, asRegion, inLine func() []binding) (results []binding) {
	err := graph.Catch(func() { results = asRegion() })
	if errors.Is(err, ops.ErrNotStatic) && (retry || !b.InRegion()) {
		return inLine()
	}
	if err != nil {
		failf("%w", err)
	}
	return results
}
