package quantize

import (
	"fmt"
	"log/slog"

	"github.com/nnc/nnc/compiler/internal/graph"
	"github.com/nnc/nnc/compiler/internal/tensor"
)

// toHalf rounds the layers' weights to values of the 16-bit type. They stay float32 in the graph, where nothing computes
// in 16 bits; the backend sees that they fit, and stores them narrow.
func (q *Quantizer) toHalf(g *graph.Graph, keeper keeper) error {
	return g.Walk(func(body *graph.Graph) error {
		return body.Rewrite(nil, func(b *graph.Builder, n *graph.Node) []*graph.Value {
			if !isLayer(n) && !isGather(n) || keeper.keeps(n) {
				return nil
			}
			for i, v := range n.Inputs {
				if w := v.Constant(); w != nil && w.DType == tensor.Float32 && i < 2 && (!isGather(n) || w.Count() >= tensor.LeastNarrowed) {
					if narrow := q.halves.get(w, "", func() *tensor.Tensor { return roundToHalf(w, q.config.WeightType, n) }); narrow != nil {
						n.Inputs[i] = b.Constant(narrow)
						n.Inputs[i].Name = v.Name
					}
				}
			}
			return nil
		})
	})
}

// roundToHalf returns nil for weights that need no rounding, and for those beyond the type's range.
func roundToHalf(w *tensor.Tensor, dtype tensor.DType, n *graph.Node) *tensor.Tensor {
	if w.FitsHalf(dtype) {
		return nil
	}
	result := tensor.New(tensor.Float32, w.Shape)
	narrowed := tensor.Elements[float32](result)
	var squares, errors float64
	for i, x := range tensor.Elements[float32](w) {
		if narrowed[i] = dtype.Widen(dtype.Narrow(x)); !isNotFinite(x) {
			lost := float64(narrowed[i] - x)
			squares, errors = squares+float64(x)*float64(x), errors+lost*lost
		}
	}
	// Rounding alone loses at most 0.4%, in bfloat16.
	const mostLost = 0.01
	if errors > mostLost*mostLost*squares {
		slog.Warn(fmt.Sprintf("the weights of node %q stay float32: they are too large or too small for %v", n.Label(), dtype))
		return nil
	}
	return result
}
