package quantize

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/sym"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// layer is a convolution, a matrix product or a look-up in a table of embeddings.
type layer struct {
	node     *graph.Node
	id       LayerID
	form     Form
	whyFloat string // empty if it can be quantised

	// A table has none of these, nor has a layer that cannot be quantised.
	input   *graph.Value   // what is quantised: the first operand, ahead of any padding with zeros
	axis    int            // of the input's channels
	lineage []*graph.Value // the named values whose range is the input's, nearest first
}

func (l *layer) isTable() bool { return isGather(l.node) }

func isGather(n *graph.Node) bool {
	_, ok := n.Op.(graph.Gather)
	return ok
}

func (l *layer) weights() *graph.Value {
	if l.isTable() {
		return l.node.Inputs[0]
	}
	return l.node.Inputs[1]
}

// openFunctions inlines the model's own functions, so that their tensors can be read.
func openFunctions(g *graph.Graph, folder graph.Folder) error {
	isCall := func(n *graph.Node) bool {
		_, ok := n.Op.(graph.Call)
		return ok
	}
	for slices.ContainsFunc(g.Nodes, isCall) {
		if err := g.Rewrite(folder, func(b *graph.Builder, n *graph.Node) []*graph.Value {
			if isCall(n) {
				return n.Op.(graph.Call).Expand(b, n.Inputs)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// findLayers lists g's layers in order.
// It names an input that lies inside one of the model's operators after that node.
func findLayers(g *graph.Graph) (layers []*layer) {
	unnamed := map[string]int{}
	for _, n := range g.Nodes {
		for _, body := range graph.Bodies(n.Op) {
			_ = body.Walk(func(inner *graph.Graph) error {
				for _, n := range inner.Nodes {
					if isLayer(n) {
						layers = append(layers, &layer{node: n, whyFloat: "it is inside a loop or a branch"})
					}
				}
				return nil
			})
		}
		if !isLayer(n) {
			continue
		}
		l := &layer{node: n, whyFloat: obstacle(n)}
		if layers = append(layers, l); l.whyFloat != "" || l.isTable() {
			continue
		}
		l.findInput()
		if l.lineage = lineageOf(l.input); l.lineage == nil {
			l.input.Name, l.lineage = fmt.Sprintf("%s:input%d", n.Label(), unnamed[n.Label()]), []*graph.Value{l.input}
			unnamed[n.Label()]++
		}
	}
	return layers
}

// A smaller table saves nothing worth its error, and one with shorter rows is seldom of embeddings.
const leastTable, leastTableRow = 1 << 16, 32

func isLayer(n *graph.Node) bool {
	if n.Info().Product {
		weights := underViews(n.Inputs[1])
		_, isQuantized := graph.ProducedBy[graph.Dequantize](weights)
		return n.Output().DType.IsFloat() && (!isQuantized || weights.Node.Inputs[0].Constant() == nil)
	}
	switch op := n.Op.(type) {
	case graph.Attention:
		return true
	case graph.Gather:
		table := n.Inputs[0].Constant()
		return op.Axis == 0 && table != nil && table.DType == tensor.Float32 && table.Rank() == 2 &&
			table.Count() >= leastTable && table.Shape[1] >= leastTableRow
	}
	return false
}

func underViews(v *graph.Value) *graph.Value {
	for v.Node != nil && v.Node.Info().View {
		v = v.Node.Inputs[0]
	}
	return v
}

// obstacle says why no integer kernel computes a layer, if none does.
func obstacle(n *graph.Node) string {
	if isGather(n) {
		return ""
	}
	x, w := n.Inputs[0], n.Inputs[1]
	_, isProduct := n.Op.(graph.MatMul)
	_, isAttention := n.Op.(graph.Attention)
	switch {
	case x.DType != tensor.Float32:
		return "it computes in " + x.DType.String()
	case isAttention || x.Constant() == nil && w.Constant() == nil:
		return "it multiplies two computed tensors"
	case x.Constant() != nil:
		return "its weights are the left operand"
	case x.Shape.IsEmpty():
		return "its input is empty"
	case isProduct && w.Constant().Shape[:w.Rank()-2].Count() > 1:
		return "its weights are a batch of matrices"
	case !isProduct && w.Rank() > 4:
		return "it convolves over more than two axes"
	}
	return ""
}

// findInput looks through the padding that a later pass moves into a convolution's window.
func (l *layer) findInput() {
	l.input, l.axis = l.node.Inputs[0], 1
	if _, isProduct := l.node.Op.(graph.MatMul); isProduct {
		l.axis = l.input.Rank() - 1
		return
	}
	v, axis := l.input, l.axis
	if transpose, ok := graph.ProducedBy[graph.Transpose](v); ok {
		v, axis = v.Node.Inputs[0], transpose.Perm[axis]
	}
	_, isPadded := graph.ProducedBy[graph.Pad](v)
	if isPadded && sym.Same(v.Shape[axis], v.Node.Inputs[0].Shape[axis]) && v.Node.Inputs[0].Constant() == nil {
		if fill := v.Node.Inputs[1].Constant(); fill != nil && fill.Float(0) == 0 {
			l.input, l.axis = v.Node.Inputs[0], axis
		}
	}
}

// lineageOf goes past the first name,
// since a Reshape that does nothing at some batch size is then not there to bear one.
func lineageOf(v *graph.Value) (named []*graph.Value) {
	for {
		if v.Name != "" {
			named = append(named, v)
		}
		view, isView := graph.ProducedBy[graph.View](v)
		if _, isSlice := view.(graph.Slice); !isView || isSlice {
			return named
		}
		v = v.Node.Inputs[0]
	}
}

// averaged lists the named images that only a mean or an average pool reads.
func averaged(g *graph.Graph) (images []*graph.Value) {
	for _, n := range g.Nodes {
		reduce, isReduce := n.Op.(graph.Reduce)
		pool, isPool := n.Op.(graph.Pool)
		if isReduce && reduce.Kind == graph.Mean || isPool && pool.Kind == graph.Sum {
			if x := n.Inputs[0]; x.DType == tensor.Float32 && x.Rank() > 2 && x.Name != "" && x.Uses() == 1 {
				images = append(images, x)
			}
		}
	}
	return images
}
