package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
)

// keepReducedAxes moves the arithmetic on sums and means ahead of the Reshapes that drop their reduced axes.
// JAX and TensorFlow compute statistics without those axes and then put them back, and the two Reshapes now cancel.
func keepReducedAxes(c *Config, g *graph.Graph) error {
	isReduced := map[*graph.Value]bool{} // such a Map is part of a further statistic, such as a variance
	for _, n := range g.Nodes {
		if _, ok := n.Op.(graph.Reduce); ok {
			isReduced[n.Inputs[0]] = true
		}
	}
	isStatistic := map[*graph.Value]bool{}
	return rewriteValues(c, g, func(b *graph.Builder, v *graph.Value) *graph.Value {
		if op, ok := v.Node.Op.(graph.Reduce); ok {
			isStatistic[v] = op.Kind == graph.Sum || op.Kind == graph.Mean
		}
		if !isMap(v.Node) || isReduced[v] {
			return nil
		}
		var shape sym.Shape
		in := slices.Clone(v.Node.Inputs)
		for i, operand := range in {
			if isConstant(operand) && isSingle(operand) {
				continue
			}
			if _, ok := graph.ProducedBy[graph.Reshape](operand); !ok || !operand.Shape.Same(v.Shape) {
				return nil
			}
			if in[i] = operand.Node.Inputs[0]; !isStatistic[in[i]] || shape != nil && !shape.Same(in[i].Shape) {
				return nil
			}
			shape = in[i].Shape
		}
		if shape == nil {
			return nil
		}
		for i, operand := range in {
			if isConstant(operand) {
				in[i] = b.Reshape(operand, sym.Ones(len(shape)))
			}
		}
		statistic := b.Node(v.Node.Op, in...)[0]
		isStatistic[statistic] = true
		return b.Reshape(statistic, v.Shape)
	})
}
