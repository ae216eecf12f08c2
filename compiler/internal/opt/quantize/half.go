package quantize

import (
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// leastHalfTable is the size from which a table is worth a step that widens the rows it gives.
const leastHalfTable = 1 << 12

// toHalf gives the layers' weights 16 bits. A table is converted here. The weights of a product are only marked, and
// are rounded as they are packed, so that no copy of them stays in memory. A depthwise layer has too few to matter.
func (q *Quantizer) toHalf(g *graph.Graph, dtype tensor.DType, onlyExact bool, keeps func(*graph.Node) bool) error {
	return g.Walk(func(body *graph.Graph) error {
		return body.Rewrite(nil, func(b *graph.Builder, n *graph.Node) []*graph.Value {
			at, build := 1, markHalf
			switch {
			case keeps(n):
				return nil
			case isGather(n) && n.Inputs[0].Count().Usual() >= leastHalfTable:
				at, build = 0, convertToHalf
			case isGather(n) || !isLayer(n) || obstacle(n) != "" || isDepthwise(n):
				return nil
			}
			source := n.Inputs[at].Constant()
			if source == nil || source.DType != tensor.Float32 || source.Half != 0 {
				return nil
			}
			narrow := q.halves.get(source, fmt.Sprint(at, dtype, onlyExact), func() *tensor.Tensor {
				if !suitsHalf(source, n, dtype, onlyExact) {
					return nil
				}
				return build(source, dtype)
			})
			if narrow == nil {
				return nil
			}
			inputs := slices.Clone(n.Inputs)
			inputs[at] = b.Constant(narrow)
			inputs[at].Name = n.Inputs[at].Name
			return []*graph.Value{b.Cast(b.Node(n.Op, inputs...)[0], tensor.Float32)}
		})
	})
}

func isDepthwise(n *graph.Node) bool {
	op, isConv := n.Op.(graph.Conv)
	return isConv && op.Groups > 1 && sym.Equal(op.Groups, n.Inputs[0].Shape[1])
}

func markHalf(w *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	return &tensor.Tensor{Type: w.Type, Data: w.Data, Half: dtype}
}

func convertToHalf(w *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	converted := tensor.New(dtype, w.Shape)
	bits := tensor.Elements[uint16](converted)
	for i, x := range tensor.Elements[float32](w) {
		bits[i] = dtype.Narrow(x)
	}
	return converted
}

// suitsHalf reports whether the type's range holds the weights, or with onlyExact, whether it holds their very values.
func suitsHalf(w *tensor.Tensor, n *graph.Node, dtype tensor.DType, onlyExact bool) bool {
	elements := tensor.Elements[float32](w)
	if onlyExact {
		return !slices.ContainsFunc(elements, func(x float32) bool { return dtype.Widen(dtype.Narrow(x)) != x })
	}
	var peak float32
	for _, x := range elements {
		if size := float32(math.Abs(float64(x))); size > peak && size <= math.MaxFloat32 {
			peak = size
		}
	}
	// Under this, float16 has fewer digits than bfloat16 for the largest weight.
	const leastPeak = 0x1p-16
	if isNotFinite(dtype.Widen(dtype.Narrow(peak))) || dtype == tensor.Float16 && peak > 0 && peak < leastPeak {
		slog.Warn(fmt.Sprintf(
			"the weights of node %q stay float32, since their size of %g is outside the range of %v",
			n.Label(), peak, dtype))
		return false
	}
	return true
}
