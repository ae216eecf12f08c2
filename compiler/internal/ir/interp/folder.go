package interp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/ir/graph"
	"github.com/nnc/nnc/compiler/internal/ir/tensor"
)

// Limits on what is computed at compile time, in elements.
const (
	maxBroadcast = 1 << 10 // a larger Broadcast stays a view, which costs no memory
	maxGrowth    = 1 << 22 // by which a folded result may exceed its inputs
	maxForced    = 1 << 28 // the same, for Force
)

// Folder is a graph.Folder that remembers its large results: folding the same operator over the same weights again
// gives the same pointer at no cost. It is safe for concurrent use. Keep one for each model.
type Folder struct{ memo *memo }

// NewFolder returns a Folder that remembers nothing yet.
func NewFolder() *Folder { return &Folder{newMemo()} }

// Fold implements graph.Folder. It leaves for run time what would fail, what might not end, and what would turn
// small constants into a huge one. It also leaves 8-bit weights as they are, for the pass that makes integer products.
func (f *Folder) Fold(n *graph.Node) []*tensor.Tensor {
	_, isBroadcast := n.Op.(graph.Broadcast)
	if isBroadcast && n.Output().Count().Example() > maxBroadcast || !isBounded(n) {
		return nil
	}
	_, isInBlocks := n.Op.(graph.Unblock)
	_, dequantizes := n.Op.(graph.Dequantize)
	if dequantizes && graph.IsCode(n.Inputs[0].DType) && n.Output().Rank() > 1 || isInBlocks {
		return nil
	}
	in := make([]*tensor.Tensor, len(n.Inputs))
	for i, v := range n.Inputs {
		in[i] = v.Constant()
	}
	results, err := f.memo.evaluate(context.Background(), n, in)
	if err != nil {
		return nil
	}
	return results
}

func isBounded(n *graph.Node) bool {
	if _, isConstant := n.Op.(graph.Constant); isConstant {
		return true
	}
	if info := n.Info(); info.Unbounded || info.Random || growth(n) > maxGrowth {
		return false
	}
	return !slices.ContainsFunc(graph.Bodies(n.Op), func(body *graph.Graph) bool {
		return slices.ContainsFunc(body.Nodes, func(inner *graph.Node) bool { return !isBounded(inner) })
	})
}

func growth(n *graph.Node) int {
	elements := 0
	for _, v := range n.Outputs {
		elements += v.Count().Example()
	}
	for _, v := range n.Inputs {
		elements -= v.Count().Example()
	}
	return elements
}

// ErrNotConstant is Force's answer for a value that depends on an input of its graph, or on an open shape.
var ErrNotConstant = errors.New("the value depends on an input")

// Force computes a value that depends only on constants, even through nodes that Fold left for run time.
func (f *Folder) Force(ctx context.Context, v *graph.Value) (*tensor.Tensor, error) {
	if t := v.Constant(); t != nil {
		return t, nil
	}
	nodes, ok := ancestors(v)
	if !ok {
		return nil, ErrNotConstant
	}
	known := values{}
	for _, n := range nodes {
		if len(n.Inputs) > 0 && growth(n) > maxForced {
			return nil, fmt.Errorf("node %q: %v is too large to compute at compile time", n.Label(), n.Output().Type)
		}
		results, err := f.memo.evaluate(ctx, n, known.of(n.Inputs))
		if err != nil {
			return nil, fmt.Errorf("node %q: %w", n.Label(), err)
		}
		for i, output := range n.Outputs {
			known[output] = results[i]
		}
	}
	return known[v], nil
}

// ancestors returns the nodes that compute v, in order, unless it depends on an input, an open shape or chance.
func ancestors(v *graph.Value) (nodes []*graph.Node, ok bool) {
	seen := map[*graph.Node]bool{}
	var readsInput func(*graph.Value) bool
	readsInput = func(v *graph.Value) bool {
		if v.Node == nil || seen[v.Node] {
			return v.Node == nil
		}
		seen[v.Node] = true
		if v.Node.IsRandom() || v.Node.IsOpen() || slices.ContainsFunc(v.Node.Inputs, readsInput) {
			return true
		}
		nodes = append(nodes, v.Node)
		return false
	}
	ok = !readsInput(v)
	return nodes, ok
}
