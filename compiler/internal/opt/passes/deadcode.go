package passes

import (
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
)

// removeDeadCode drops the nodes that no output needs, the unread results of If and Call,
// and the inputs that no body reads.
func removeDeadCode(_ *Config, g *graph.Graph) error {
	g.Prune()
	for _, n := range g.Nodes {
		region, isRegion := n.Op.(graph.Region)
		if !isRegion {
			continue
		}
		bodies := region.Bodies()
		// A Loop's results stay: carried ones feed its body, and stacked ones bound its count.
		if _, isLoop := n.Op.(graph.Loop); !isLoop {
			read := make([]bool, len(n.Outputs))
			for i, v := range n.Outputs {
				read[i] = v.Uses() > 0
			}
			n.Outputs = keepLast(n.Outputs, read)
			for _, body := range bodies {
				body.Outputs, body.OutputNames = keepLast(body.Outputs, read), keepLast(body.OutputNames, read)
				body.Prune()
			}
		}
		read := make([]bool, len(n.Inputs)-region.Steering())
		for _, body := range bodies {
			for i, v := range body.Inputs[len(body.Inputs)-len(read):] {
				read[i] = read[i] || v.Uses() > 0
			}
		}
		n.Inputs = keepLast(n.Inputs, read)
		for _, body := range bodies {
			body.Inputs = keepLast(body.Inputs, read)
		}
	}
	g.Prune()
	return nil
}

// keepLast filters the last len(keep) elements of a list into a new one.
func keepLast[T any](list []T, keep []bool) []T {
	first := len(list) - len(keep)
	kept := slices.Clone(list[:first])
	for i, element := range list[first:] {
		if keep[i] {
			kept = append(kept, element)
		}
	}
	return kept
}
