package decide

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// TraitsOf lists the ways in which a graph's layers are not plain float32. Such layers have kernels and costs of their
// own, which change what pays at their neighbours too, and few features tell of them. Policies record these names.
func TraitsOf(g *graph.Graph) (traits []string) {
	note := func(trait string) {
		if !slices.Contains(traits, trait) {
			traits = append(traits, trait)
		}
	}
	_ = g.Walk(func(body *graph.Graph) error {
		for _, n := range body.Nodes {
			switch info := n.Info(); {
			case info.Quantizing:
				note("quantised layers")
			case info.Product && n.Output().DType != tensor.Float32:
				note(n.Output().DType.String() + " layers")
			}
			if slices.ContainsFunc(n.Inputs, isHalf) {
				note("16-bit floats")
			}
		}
		return nil
	})
	return traits
}

func isHalf(v *graph.Value) bool {
	return v.DType.IsHalf() || v.Constant() != nil && v.Constant().Half != 0
}
